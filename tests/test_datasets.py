import gzip
import io
import urllib.error
import urllib.request
import zipfile
from unittest.mock import Mock

import pandas as pd
import pytest

from pyro_survlda.datasets import SUPPORT_URL, load_demo, load_support


@pytest.fixture(autouse=True)
def opener(monkeypatch, tmp_path):
    """Stands in for the network, which is down unless a test says otherwise."""
    mock = Mock(side_effect=urllib.error.URLError("offline"))
    monkeypatch.setattr(urllib.request, "urlopen", mock)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return mock


@pytest.fixture
def local_copy(data_dir):
    return data_dir / "support_raw" / "support2.csv.gz"


@pytest.mark.parametrize(("cohort", "number"), [(1, 1), ("2", 2), ("cancer", 3), ("Coma", 4)])
def test_cohorts_equal_the_papers(data_dir, local_copy, cohort, number):
    expected = pd.read_csv(data_dir / f"support{number}" / "data.csv.gz")
    pd.testing.assert_frame_equal(load_support(cohort, local_copy), expected, check_exact=True)


def test_one_download_is_cached_and_a_damaged_cache_is_replaced(opener, local_copy, tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("support2.csv", gzip.decompress(local_copy.read_bytes()))
    opener.side_effect = lambda url, timeout: io.BytesIO(packed.getvalue())
    assert (len(load_support(4)), len(load_support(3)), opener.call_count) == (592, 1413, 1)
    (cached,) = (tmp_path / "pyro-survlda").iterdir()
    cached.write_bytes(b"cut short")
    assert (len(load_support(4)), opener.call_count) == (592, 2)


def test_a_wrong_download_is_not_kept(opener, tmp_path):
    opener.side_effect = lambda url, timeout: io.BytesIO(b"<html>Sign in</html>")
    with pytest.raises(OSError, match="checksum"):
        load_support(1, cache_dir=tmp_path)
    assert not list(tmp_path.iterdir())


def test_offline_says_where_to_get_the_file():
    with pytest.raises(OSError, match=f"offline.*{SUPPORT_URL}.*path="):
        load_support(1)


def test_another_file_or_cohort_is_refused(tmp_path):
    (tmp_path / "support2.csv").write_text("age,death\n60,1\n")
    with pytest.raises(ValueError, match="checksum"):
        load_support(1, tmp_path / "support2.csv")
    with pytest.raises(ValueError, match="1 to 4.*Coma"):
        load_support(5)


def test_demo_has_the_trials_published_counts():
    demo = load_demo()
    assert list(demo)[:2] == ["time", "event"]
    assert (demo.shape, demo["event"].sum()) == ((686, 10), 299)
    assert demo.notna().all().all()
