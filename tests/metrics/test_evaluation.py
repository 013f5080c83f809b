"""Intervals, delayed entry, weights and refusals, on cohorts with a known hazard."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from pyro_survlda import metrics

GRID = np.array([0.25, 0.5, 1.0])


def cohort(size, seed=0, censoring=0.5):
    random = np.random.default_rng(seed)
    risk = random.normal(size=size)
    death = random.exponential(np.exp(-risk))
    leaving = random.exponential(1 / censoring, size)
    curves = pd.DataFrame(np.exp(-np.outer(GRID, np.exp(risk))), index=GRID)
    return np.minimum(death, leaving), death <= leaving, risk, curves


def take(data, rows):
    time, event, risk, curves = data
    return time[rows], event[rows], risk[rows], curves.iloc[:, rows]


def evaluate(*data, **options):
    return metrics.evaluate_predictions(*data, **options).set_index("metric")


def test_the_table_holds_the_single_metrics():
    time, event, risk, curves = cohort(300)
    found = evaluate(time, event, risk, curves)["estimate"]
    own = {"train_time": time, "train_event": event}
    expected = [
        metrics.harrell_concordance(time, event, risk),
        metrics.antolini_concordance(time, event, curves),
        metrics.uno_concordance(time, event, risk, tau=1, **own),
        *metrics.brier_score(time, event, curves, **own),
        metrics.integrated_brier_score(time, event, curves, **own),
        metrics.calibration_slope(time, event, risk),
    ]
    assert found.to_numpy() == pytest.approx(expected)


def test_intervals_cover_the_values_of_a_large_cohort():
    def with_comparison(size, seed):
        time, event, risk, curves = cohort(size, seed)
        noisy = risk + np.random.default_rng([seed, 1]).normal(size=size)
        return evaluate(time, event, risk, curves, compare=noisy, prob=0.9)

    truth = with_comparison(30_000, 1000)["estimate"]
    tables = [with_comparison(250, seed) for seed in range(100)]
    coverage = np.mean([(t["lower"] < truth) & (truth < t["upper"]) for t in tables], axis=0)
    assert truth["calibration_slope"] == pytest.approx(1, abs=0.03)
    assert coverage.min() >= 0.8
    assert 0.86 <= coverage.mean() <= 0.94


def test_delayed_entry_is_undone():
    data = cohort(20_000)
    entry = np.random.default_rng(1).uniform(-0.3, 0.8, 20_000)
    seen = np.flatnonzero(entry < data[0])
    weighted = ["uno_concordance", "brier", "integrated_brier", "calibration_slope"]
    truth = evaluate(*data).loc[weighted, "estimate"].to_numpy()
    honoured = evaluate(*take(data, seen), entry=entry[seen]).loc[weighted, "estimate"].to_numpy()
    ignored = evaluate(*take(data, seen)).loc[weighted, "estimate"].to_numpy()
    assert honoured == pytest.approx(truth, rel=0.03)
    assert ignored != pytest.approx(truth, rel=0.1)


def test_whole_weights_are_repeated_rows_and_their_scale_is_free():
    data = cohort(200)
    weights = np.random.default_rng(1).integers(0, 4, 200)
    weighted = evaluate(*data, weights=weights)
    repeated = evaluate(*take(data, np.repeat(np.arange(200), weights)))
    # The slope differs, since Efron's rule takes repeated rows for ties.
    pd.testing.assert_series_equal(weighted["estimate"][:-1], repeated["estimate"][:-1])
    pd.testing.assert_frame_equal(weighted, evaluate(*data, weights=weights / 1000))


def test_a_score_with_gaps_is_compared_on_the_subjects_who_have_it():
    time, event, risk, curves = cohort(200)
    score = pd.Series(risk, dtype="Float64").mask(risk > 0.5)
    table = evaluate(time, event, risk, curves, compare=score)
    assert table.loc["concordance_difference", ["estimate", "lower", "upper"]].tolist() == [0, 0, 0]
    expected = metrics.harrell_concordance(*take((time, event, risk, curves), risk <= 0.5)[:3])
    assert table.loc["compared_concordance", "estimate"] == pytest.approx(expected)


def test_no_brier_score_is_given_past_follow_up():
    time, event, risk, curves = cohort(200)
    table = evaluate(time.clip(max=0.7), event & (time < 0.7), risk, curves)
    assert table.loc["brier", "estimate"].isna().tolist() == [False, False, True]
    assert table.loc["integrated_brier", "time"] == 0.5


@pytest.mark.filterwarnings("error")
def test_a_cohort_without_events_has_no_concordance():
    time, event, risk, curves = cohort(20)
    table = evaluate(time, event & False, risk, curves)
    assert table.loc[["concordance", "antolini_concordance"], "estimate"].isna().all()


@pytest.mark.parametrize("cluster", [None, np.arange(400) // 2])
def test_matched_pairs_get_the_binomial_interval(cluster):
    time, _, risk, curves = cohort(400)
    table = evaluate(time, np.ones(400), risk, curves, strata=np.arange(400) // 2, cluster=cluster)
    share, upper = table.loc["concordance", ["estimate", "upper"]]
    assert upper - share == pytest.approx(1.959964 * np.sqrt(share * (1 - share) / 200))


def test_the_bootstrap_agrees_with_the_jackknife():
    time, event, risk, curves = cohort(400)
    table = evaluate(time, event, risk, curves)[["lower", "upper"]]
    found = metrics.bootstrap_interval(metrics.harrell_concordance, time, event, risk, draws=400)
    assert found == pytest.approx(table.loc["concordance"].tolist(), abs=0.006)
    brier = partial(metrics.brier_score, train_time=time, train_event=event)
    found = metrics.bootstrap_interval(brier, time, event, curves, draws=400)
    assert np.transpose(found) == pytest.approx(table.loc["brier"].to_numpy(), abs=0.006)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": [1, -2, 3]}, r"`time` must not be negative; found \[-2.0\] at positions \[1\]"),
        ({"time": pd.to_timedelta([1, 2, 3], "D")}, "`time` holds timedelta"),
        ({"event": [1, 2, 2]}, "`event` must be 1 or 0"),
        ({"event": ["Dead", "Alive", "Dead"]}, "`event` must hold numbers"),
        ({"risk": [1, np.nan, 3]}, "`risk` must be finite"),
        ({"risk": [1, 2]}, "`risk` must have one value for each of 3 subjects"),
        ({"entry": [0, 2, 0]}, "`entry` must be before `time`"),
        ({"strata": ["a", None, "b"]}, "`strata` must not be missing"),
        ({"weights": [0, 0, 0]}, "`weights` are all 0"),
        ({"survival": pd.DataFrame(np.ones((3, 2)))}, "a row per time and 3 columns"),
        ({"survival": pd.DataFrame(np.ones((2, 3)), index=[2, 1])}, "must be rising times"),
        ({"survival": pd.DataFrame([[0.5, 2, np.nan]])}, "must hold probabilities"),
        ({"survival": pd.DataFrame([[0.5, np.nan, 0.5], [0.4] * 3])}, "a gap within a curve"),
        ({"compare": [None] * 3}, "`compare` is missing for every subject"),
        ({"prob": 95}, "prob must be between 0 and 1"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"time": [1, 2, 3], "event": [1, 1, 0], "risk": [3, 1, 2]}
    with pytest.raises(ValueError, match=message):
        metrics.evaluate_predictions(**good | {"survival": pd.DataFrame([[0.5] * 3])} | change)
