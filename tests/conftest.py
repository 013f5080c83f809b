import json
import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public cohorts, which is not part of the repository."""
    folder = Path(os.environ.get("SURVLDA_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public cohorts are absent; set SURVLDA_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def oracle():
    return json.loads((ROOT / "tests" / "oracle" / "survival_oracle.json").read_text())
