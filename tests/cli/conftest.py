import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyro_survlda import SurvLDA
from pyro_survlda.cli import main

QUICK = ["--topics", 2, "--eta", 10, "--penalty", 1, "--steps", 5]


@dataclass
class Run:
    status: int
    out: str
    err: str
    folder: Path | None = None

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), converters={"id": str})

    @property
    def summary(self):
        assert self.status == 0, self.err
        return json.loads((self.folder / "summary.json").read_text(), parse_constant=pytest.fail)

    @property
    def model(self):
        assert self.status == 0, self.err
        return SurvLDA.load(self.folder / "model.survlda")

    def refuses(self, *phrases):
        assert self.status == 2, self.err
        assert all(phrase in self.err for phrase in phrases), self.err
        assert "Follow-up" not in self.out
        return True


@pytest.fixture(scope="session")
def cli():
    def run(*arguments):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            status = main([*map(str, arguments)])
        out.seek(0)
        return Run(status, out.read(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A frame as a CSV file; a path stays as it is."""

    def save(table):
        if isinstance(table, Path):
            return table
        path = tmp_path_factory.mktemp("data") / "table.csv"
        table.to_csv(path, index=False)
        return path

    return save


@pytest.fixture(scope="session")
def fit(cli, saved, tmp_path_factory):
    """A quick `fit`, with an empty page for the report, which takes longer than the training."""

    def run(table, *flags, out=None):
        out = out or tmp_path_factory.mktemp("results")
        time = [] if "--start" in flags or "--time" in flags else ["--time", "time"]
        quick = QUICK[2:] if "--topics" in flags else QUICK
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(SurvLDA, "report", lambda self, path: path.write_text(""))
            done = cli("fit", saved(table), *time, "--event", "event", "--out", out, *quick, *flags)
        done.folder = out
        return done

    return run


@pytest.fixture(scope="session")
def patients():
    rng, n = np.random.default_rng(0), 120
    sodium = rng.normal(138, 5, n).round()
    return pd.DataFrame(
        {
            "id": [f"{i:04}" for i in range(n)],
            "time": np.ceil(rng.exponential(300 * np.exp((sodium - 138) / 8))),
            "event": (rng.random(n) < 0.7).astype(int),
            "age": rng.normal(60, 12, n).round(),
            "sodium": sodium,
            "sex": rng.choice(["female", "male"], n),
            "stage": rng.choice(["1a", "2a", "2b"], n),
        }
    )


@pytest.fixture(scope="session")
def fitted(fit, patients):
    return fit(patients, "--id", "id")
