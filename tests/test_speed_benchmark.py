import json

import pandas as pd
import pytest

from experiments.speed import __main__ as speed
from experiments.speed import cohorts, scale, timing
from experiments.speed.targets import compare

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("row", ["xgboost", "replicas", "tomotopy", "curves"])
def test_both_sides_of_a_comparison_are_measured(row):
    pytest.importorskip("tomotopy")
    line = compare(row, True, lambda job: timing.measure(**json.loads(job)))
    assert line["ratio"] == line["seconds"] / line["peer_seconds"]
    assert 0.4 < line["concordance"] < 0.9 and 0.4 < line["peer_concordance"] < 0.9


def test_documents_have_forty_words():
    counts, outcomes, *_ = cohorts.documents(300, quick=True)
    assert counts.shape[0] == len(outcomes) and (counts.sum(1) == 40).all()


def test_whole_cohort_risk_sets_are_another_fit():
    minibatch, whole, truth = scale.risk_sets(quick=True)
    assert minibatch["topic_0"] != whole["topic_0"]
    assert whole["concordance"] == pytest.approx(minibatch["concordance"], abs=0.02)
    assert truth["concordance"] > 0.6


def test_a_run_replaces_only_its_own_rows(tmp_path):
    old = {"work": ["old", "kept"], "row": ["help", "table"], "hardware": "an abacus"}
    speed.save(tmp_path, "peers", pd.DataFrame(old))
    assert speed.main(["--quick", "--only", "help", "--out", str(tmp_path)]) == 0
    assert pd.read_csv(tmp_path / "speed_peers.csv")["work"].tolist() == [
        "kept",
        "pyro-survlda --help",
    ]
    assert "cores" in (tmp_path / "speed_peers.md").read_text()
