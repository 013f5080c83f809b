"""The benchmark's runner, splits, measures and tables, and its quick mode from end to end."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array
from sklearn.model_selection import StratifiedShuffleSplit

from experiments import data, jobs
from experiments.paper import tables, topic_measures
from experiments.paper.__main__ import main
from experiments.paper.methods import BASELINES, PAIRINGS
from experiments.paper.plan import collect, plan, recorded_baselines
from experiments.paper.report import write_report
from experiments.paper.task import Topics
from experiments.paper.trial import run_trial
from pyro_survlda.survival import SURVIVAL_MODELS
from pyro_survlda.topics import TOPIC_MODELS


def planted(size=300):
    random = np.random.default_rng(0)
    dose, group = random.normal(size=size), random.choice(["a", "b"], size)
    death = random.exponential(np.exp(-1.5 * dose - (group == "a")))
    leaving = random.exponential(3, size)
    columns = {"time": np.minimum(death, leaving), "event": (death < leaving).astype(int)}
    noise = np.where(random.random(size) < 0.1, np.nan, random.normal(size=size))
    frame = pd.DataFrame(columns | {"dose": dose, "group": group, "noise": noise})
    return data.Dataset("planted", frame)


def test_a_run_resumes_and_repeats_only_what_changed(tmp_path):
    calls = []

    def job(name, divisor, version=""):
        return jobs.Job(name, lambda: calls.append(name) or 6 / divisor, version)

    assert jobs.run([job("a", 1), job("b", 0), job("c", 2)], cache_dir=tmp_path) == ["b"]
    assert jobs.saved(job("b", 0), tmp_path) is None
    assert jobs.saved(job("c", 2, "new"), tmp_path) == jobs.Saved(3, current=False)
    assert jobs.run([job("a", 1), job("b", 3), job("c", 6, "new")], cache_dir=tmp_path) == []
    assert calls == ["a", "b", "c", "b", "c"]
    assert jobs.saved(job("c", 6, "new"), tmp_path) == jobs.Saved(1, current=True)


def test_only_our_trials_depend_on_the_package_source(monkeypatch):
    before = plan([planted()], 2)
    monkeypatch.setattr(jobs, "package_version", lambda: "edited")
    after = plan([planted()], 2)
    kept = {a.method for a, b in zip(before, after, strict=True) if a.job.version == b.job.version}
    assert kept == set(BASELINES)
    assert len({trial.job.name for trial in before}) == len(before)
    assert len(PAIRINGS) + 1 == len(TOPIC_MODELS) * len(SURVIVAL_MODELS)


def test_a_recorded_baseline_stands_until_it_is_run_again(tmp_path):
    rows = [("ridge", 0), ("ridge", 1), ("ridge", "paper"), ("default", 0)]
    old = pd.DataFrame(rows, columns=["method", "split"]).assign(
        data="planted", seed=0, harrell=0.1
    )
    old.to_csv(tmp_path / "trials.csv", index=False)
    trials = plan([planted()], 2)
    jobs.run([t.job for t in trials if (t.method, t.split) == ("ridge", 1)], cache_dir=tmp_path)
    kept, new = collect(trials, tmp_path, recorded_baselines(tmp_path / "trials.csv")).itertuples()
    assert (kept.method, kept.split, kept.harrell) == ("ridge", 0, 0.1)
    assert new.split == 1 and new.harrell > 0.65


def test_splits_are_scikit_learns():
    dataset = planted()
    splitter = StratifiedShuffleSplit(5, test_size=0.2, random_state=0)
    for number, rows in enumerate(splitter.split(dataset.frame, dataset.frame["event"])):
        assert [list(part.index) for part in dataset.split(number)] == [list(r) for r in rows]


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_finds_a_planted_risk(name):
    result = run_trial(planted(), name, 0, 0)
    assert min(result["harrell"], result["antolini"]) > 0.65
    assert result["integrated_brier"] < 0.23


def test_topic_measures_on_planted_topics():
    words = np.kron(np.eye(2), np.ones(2))  # two topics with two words each
    counts = np.repeat(words, 50, axis=0).astype(int) * 40
    top = topic_measures.top_words(words / 2, csr_array(counts), size=2)
    assert np.sort(top).tolist() == [[0, 1], [2, 3]]
    assert topic_measures.coherence(top, csr_array(counts)) == pytest.approx(1)
    assert topic_measures.coherence(np.array([[0, 2]]), csr_array(counts)) == -1

    frame = pd.DataFrame(counts)
    topics = Topics(pd.DataFrame(words / 2), None, lambda seen: (seen.to_numpy() > 0) / 2 + 1e-12)
    assert topic_measures.word_gain(topics, frame, frame) == pytest.approx(np.log(2))
    assert topic_measures.agreement([["a", "b"], ["c", "d"]], [["d", "c"], ["a", "x"]]) == 0.75
    assert topic_measures.agreement([["a", "b"], ["c", "d"]], [["a", "b"]]) == 0.5


def test_tables_pair_by_split(tmp_path):
    level, gap = np.array([0.6, 0.7, 0.5, 0.65, 0.55]), np.array([1, 2, 3, 2, 2]) / 100
    runs = [
        (cohort, method, split, score, seconds)
        for cohort in ("support1", "support2")
        for method, scores, seconds in [
            ("default", level + gap, 2.0),
            ("ridge", level, 1.0),
            ("sage+cox", level[:1], 6.0),
        ]
        for split, score in enumerate(scores)
    ]
    runs += [("support1", method, "paper", 0.6, 1.0) for method in ("default", "ridge")]
    results = pd.DataFrame(runs, columns=["data", "method", "split", "harrell", "seconds"])
    results = results.assign(antolini=results["harrell"], integrated_brier=0.2, lower=0.5)
    results = results.assign(upper=0.7, seed=0, training_rows=100, current=True)

    found = tables.differences(results).set_index(["measure", "data"]).loc["harrell"]
    error = np.sqrt(gap.var(ddof=1) * (1 / 5 + 1 / 4))
    assert found["difference"].tolist() == pytest.approx([0.02] * 3)
    assert found.loc["support1", "upper"] == pytest.approx(0.02 + stats.t.ppf(0.975, 4) * error)
    assert found.loc["mean", "upper"] == pytest.approx(
        0.02 + stats.t.ppf(0.975, 8) * error / np.sqrt(2)
    )
    pairing = tables.pairings(results).loc["sage+cox"]
    assert pairing[["difference", "time_ratio"]].tolist() == pytest.approx([-0.01, 3])
    # A method that lacks a split gets no overall mean.
    assert tables.means(results.drop(index=5), "harrell")["mean"].isna().tolist() == [False, True]

    write_report(results, tmp_path)
    text = (tmp_path / "README.md").read_text()
    assert "| Published LDA-Cox | 0.636 |" in text
    assert "| Ridge Cox | 0.600 | 0.600 | 0.600 |" in text
    assert (tmp_path / "support_intervals.png").is_file()


def test_a_file_of_ones_own(tmp_path, capsys):
    path = tmp_path / "cohort.csv"
    command = ["--file", str(path), "--cache", str(tmp_path), "--methods", "lasso", "--jobs", "1"]
    planted().frame.to_csv(path, index=False)
    assert main(command) == 0
    assert len(pd.read_csv(tmp_path / "results" / "file_cohort" / "trials.csv")) == 5

    planted().frame.drop(columns="event").to_csv(path, index=False)
    with pytest.raises(SystemExit):
        main(command)
    assert "needs a column named 'event'" in capsys.readouterr().err


def test_quick_mode(tmp_path):
    assert main(["--quick", "--jobs", "1", "--cache", str(tmp_path), "--out", str(tmp_path)]) == 0
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert set(trials["method"]) == {*BASELINES, "default", "sage+weibull"}
    assert trials.loc[trials["method"] == "default", "harrell"].min() > 0.6
    for name in ("README.md", "differences.csv", "topics.csv", "pairings.csv", "gbsg2_topics.png"):
        assert (tmp_path / name).is_file()
