import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines.utils import concordance_index

from pyro_survlda import SurvLDA, simulate

CALLS = [
    "transform",
    "predict",
    "predict_words",
    "predict_median",
    "predict_survival_function",
    "predict_cumulative_hazard",
    "predict_cumulative_incidence",
    "predict_survival_interval",
]


def breslow(time, event, risk, times):
    steps = [1 / np.exp(risk[time >= moment]).sum() for moment in time[event]]
    return np.array([np.sum(steps, where=time[event] <= moment) for moment in times])


@pytest.fixture(scope="module")
def topics_only(quick, table):
    return quick(direct=False).fit(table)


def test_risk_is_weights_times_coefficients(topics_only, table):
    model = topics_only
    weights = model.transform(table)
    assert weights.index.equals(table.index) and weights.columns.equals(model.summary().index)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(model.predict(table), weights @ model.summary()["coef"], atol=1e-9)


@given(rows=st.lists(st.integers(0, 299), min_size=1, max_size=5), order=st.permutations(range(16)))
@settings(derandomize=True, max_examples=10, deadline=None)
def test_any_rows_and_column_order_give_the_full_batchs_prediction(model, table, rows, order):
    part = table.iloc[rows, order].assign(unrelated="x")
    np.testing.assert_allclose(model.predict(part), model.predict(table)[rows], atol=1e-5)


def test_curves_are_breslows_on_the_out_of_fold_weights(topics_only, table):
    model = topics_only
    times, risk = (
        [2.0, 0.0, 0.3, table["time"].max()],
        (model.oof_weights_ @ model.summary()["coef"]).to_numpy(),
    )
    baseline = breslow(table["time"].to_numpy(), table["event"].to_numpy() == 1, risk, times)
    expected = np.outer(baseline, np.exp(model.predict(table)))
    curves = model.predict_survival_function(table, times)
    assert curves.index.tolist() == times and curves.columns.equals(table.index)
    np.testing.assert_allclose(curves, np.exp(-expected), rtol=1e-6)
    np.testing.assert_allclose(model.predict_cumulative_hazard(table, times), expected, rtol=1e-6)
    np.testing.assert_allclose(model.predict_cumulative_incidence(table, times), 1 - curves)


def test_the_median_is_where_the_curve_reaches_a_half_or_infinite(quick, table):
    data = table.assign(event=table["event"] * (table["time"] < 0.7))
    model = quick().fit(data)
    below = model.predict_survival_function(data, np.sort(data["time"])) <= 0.5
    medians = model.predict_median(data)
    np.testing.assert_array_equal(medians, below.idxmax().where(below.any(), np.inf))
    assert 0 < np.isinf(medians).mean() < 1


def test_word_probabilities_beat_the_background(counts_model, counts):
    probabilities, X = counts_model.predict_words(counts), counts.filter(like="w")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    gain = (X * np.log(probabilities / (X.sum() / X.sum().sum()))).sum().sum() / X.sum().sum()
    assert gain > 0.05


def test_50000_curves_take_little_more_memory_than_their_bounded_grid(quick):
    data = simulate(50_000, 2, n_features=6, length=10).data
    model = quick(words="counts", n_topics=2, n_steps=2).fit(data.head(3000))
    tracemalloc.start()
    try:
        curves = model.predict_survival_function(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert curves.shape == (200, 50_000) and peak < 1.5 * curves.size * 8
    np.testing.assert_allclose(
        curves[49_999], model.predict_survival_function(data.tail(1))[49_999], atol=1e-6
    )
    with pytest.raises(ValueError, match="past the limit"):
        model.predict_survival_function(data, data["time"])


@pytest.mark.parametrize("call", CALLS)
def test_no_rows_give_an_empty_result(model, counts_model, stratified, table, counts, call):
    for fitted, data in (model, table), (counts_model, counts), (stratified, table):
        assert getattr(fitted, call)(data.head(0)).size == 0


@pytest.mark.parametrize("call", [*CALLS, "score", "evaluate", "encode", "to_arviz"])
def test_an_absent_column_and_an_unfitted_model_are_refused(model, table, call):
    with pytest.raises(ValueError, match="no column 'age'"):
        getattr(model, call)(table.drop(columns="age"))
    with pytest.raises(ValueError, match="not been fitted"):
        getattr(SurvLDA(), call)(table)


def test_an_unseen_stratum_has_a_risk_but_no_curve(stratified, table):
    new = table.head(3).assign(x0="elsewhere")
    np.testing.assert_array_equal(stratified.predict(new), stratified.predict(table.head(3)))
    for call in CALLS[3:]:
        with pytest.raises(ValueError, match="'p0'.*stratum"):
            getattr(stratified, call)(new)


@pytest.mark.parametrize(("column", "value"), [("x1", "new"), ("age", 25_000), ("age", np.nan)])
def test_surprising_values_are_named_and_give_finite_risks(model, table, column, value):
    with pytest.warns(UserWarning, match=f"'{column}'"):
        assert np.isfinite(model.predict(table.assign(**{column: value}))).all()


@pytest.mark.parametrize(
    "times", [[], [-1], [np.nan], [[1, 2]], "soon", pd.to_timedelta([3], unit="D")], ids=repr
)
def test_bad_times_are_refused(model, table, times):
    with pytest.raises(ValueError, match="times must be"):
        model.predict_survival_function(table, times)


def test_score_is_harrells_concordance(model, table):
    expected = concordance_index(table["time"], -model.predict(table), table["event"])
    assert model.score(table) == pytest.approx(expected)


def test_evaluate_compares_with_a_score_given_in_any_form(model, table):
    data = table.assign(time=table["time"].mask(table.index == "p3"))
    with pytest.warns(UserWarning, match="Left out 1"):
        forms = "age", data["age"][::-1], data["age"].to_numpy()
        first, *others = (model.evaluate(data, times=[1, 0.5], compare=form) for form in forms)
    for other in others:
        pd.testing.assert_frame_equal(other, first)
    assert first.columns.tolist() == ["metric", "time", "estimate", "lower", "upper"]
    kept, estimates = table.drop("p3"), first.set_index("metric")["estimate"]
    gain = model.score(kept) - concordance_index(kept["time"], -kept["age"], kept["event"])
    assert estimates["concordance_difference"] == pytest.approx(gain)
    assert first.query("metric == 'brier'")["time"].tolist() == [0.5, 1]
    with pytest.raises(ValueError, match="by label"):
        model.evaluate(table, compare=table["age"].reset_index(drop=True))
