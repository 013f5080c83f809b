"""The forms in which `fit` takes features and outcomes."""

import dataclasses
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import sparse

from pyro_survlda import EventWords, simulate

OUTCOME = ["time", "event"]


@pytest.fixture(scope="module")
def reference(quick, table):
    return quick().fit(table)


def test_every_form_of_the_outcome_gives_the_same_fit(quick, table, reference):
    X, y = table.drop(columns=OUTCOME), table[OUTCOME]
    records = np.rec.fromarrays([y["event"] == 1, y["time"]], names=["died", "days"])
    coded = X.assign(days=y["time"], status=np.where(y["event"], "Dead", "Alive"))
    named = {"duration_col": "days", "event_col": "status", "event_value": "Dead"}
    for data, outcome, options in (X, y[::-1], {}), (X, records, {}), (coded, None, named):
        model = quick().fit(data, outcome, **options)
        np.testing.assert_array_equal(model.predict(X), reference.predict(X))
        assert model.score(data, outcome) == reference.score(table)


def test_on_read_reports_the_rows_that_are_kept(quick, table):
    data, seen = table.assign(time=table["time"].mask(table.index.isin(["p0", "p5"]))), []
    with pytest.warns(UserWarning, match="Left out 2 of 300"):
        model = quick().fit(data, on_read=seen.append)
    [read], kept = seen, data.dropna(subset="time")
    assert (read.n_subjects, read.n_events) == (298, kept["event"].sum())
    assert read.n_words == model.topic_words_.shape[1]
    np.testing.assert_array_equal(read.time, kept["time"])
    pd.testing.assert_frame_equal(read.columns, model.columns_)
    assert model.oof_weights_.index.equals(kept.index)
    with pytest.raises(dataclasses.FrozenInstanceError):
        read.n_events = 0


def test_leaks_identifiers_and_constants_are_left_out_and_named(quick, table, reference):
    data = table.assign(vital=np.where(table["event"], "dead", "living"), id=table.index, site=1)
    with pytest.warns(UserWarning, match="Left out: 'vital' gives away"):
        model = quick().fit(data)
    assert (model.columns_.loc[["vital", "id", "site"], "use"] == "left out").all()
    np.testing.assert_array_equal(model.predict(table), reference.predict(table))


def test_the_scale_of_weights_has_no_effect(quick, table, reference):
    model = quick().fit(table.assign(w=1000.0), weights_col="w")
    pd.testing.assert_frame_equal(model.summary(), reference.summary(), atol=1e-4)


def test_weights_and_entry_reach_the_coefficients(quick, table):
    random = np.random.default_rng(0)
    data = table.assign(
        w=np.where(table["age"] > 55, 3.0, 1.0), start=table["time"] * random.uniform(0, 0.9, 300)
    )
    model = quick(n_topics=2).fit(data, weights_col="w", entry_col="start")
    frame = data[[*OUTCOME, "w", "start"]].assign(x=model.oof_weights_["topic_1"])

    def lifelines(**options):
        fitter = CoxPHFitter().fit(frame, "time", "event", formula="x", **options)
        return fitter.params_["x"]

    coef = model.summary()["coef"]
    gap, expected = coef.iloc[1] - coef.iloc[0], lifelines(weights_col="w", entry_col="start")
    assert gap == pytest.approx(expected, rel=0.02)  # the prior shrinks it slightly
    for ignoring_one in lifelines(weights_col="w"), lifelines(entry_col="start"):
        assert abs(gap - expected) < abs(gap - ignoring_one)
    np.testing.assert_allclose(
        model.summary()["mean_weight"].iloc[1], np.average(frame["x"], weights=frame["w"])
    )


def test_the_baseline_steps_by_a_half_when_one_of_three_has_not_entered(quick):
    y = pd.DataFrame({"entry": [0, 0, 3], "time": [2, 4, 5], "event": 1})
    model = quick(words="counts", n_topics=2).fit(np.ones((3, 2)), y)
    hazard = model.predict_cumulative_hazard(np.ones((1, 2)), [1.9, 2])
    np.testing.assert_allclose(hazard[0], [0, 0.5], atol=1e-3)


def test_dense_and_sparse_counts_give_the_same_fit(quick, counts):
    X, y = counts.drop(columns=OUTCOME), counts[OUTCOME]
    dense, scattered = quick(words="counts").fit(X, y), quick().fit(sparse.coo_array(X), y)
    np.testing.assert_array_equal(scattered.predict(sparse.csc_matrix(X)), dense.predict(X))
    assert dense.predict_words(X).columns.tolist() == X.columns.tolist()


def test_sparse_counts_are_never_dense(quick):
    n_subjects, n_words, random = 20_000, 2000, np.random.default_rng(0)
    cells = np.arange(n_subjects).repeat(3), random.integers(n_words, size=3 * n_subjects)
    X = sparse.csr_matrix((np.ones(3 * n_subjects), cells))
    y = pd.DataFrame({"time": random.integers(1, 50, n_subjects), "event": 1})
    tracemalloc.start()  # it sees NumPy's arrays, which is what SciPy would make dense
    try:
        quick(n_topics=2, n_steps=2).fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < n_subjects * n_words


def test_text_beside_a_table_carries_risk(quick):
    cohort = simulate(300, 2, n_features=20, beta=[-2, 2])
    counts = cohort.data.drop(columns=OUTCOME)
    notes = [" ".join(counts.columns.repeat(row)) for row in counts.to_numpy()]
    data = cohort.data[OUTCOME].assign(note=notes, ward=list("abc") * 100)
    model = quick(n_topics=2, text=["note"], n_steps=30).fit(data)
    assert set(model.vocabulary_["column"]) == {"note", "ward"}
    assert np.corrcoef(model.predict(data), cohort.weights @ cohort.beta)[0, 1] > 0.7


def test_an_event_log_goes_straight_into_fit(quick, counts):
    cells = counts.drop(columns=OUTCOME).stack()
    log = cells.index.repeat(cells).to_frame(index=False, name=["subject", "item"])
    X = EventWords(no_cutoff=True).fit_transform(log.sample(frac=1, random_state=0))
    model = quick(words="counts", n_steps=30).fit(X, counts[OUTCOME])
    assert model.cv_concordance_ > 0.6
    assert set(model.topic_words_.columns) <= set(counts.columns)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["same"] * 40),
        pd.MultiIndex.from_product([["a", "b"], range(20)]),
        pd.date_range("2020-01-01", periods=40, tz="UTC"),
    ],
    ids=["repeated", "two levels", "dates"],
)
def test_odd_indexes_and_labels_come_back_as_given(quick, table, index, tmp_path):
    labels = ["time", "event", 1, "1", ("a", 2), "<b>é\n"]
    data = (
        table.iloc[:40, :6].set_axis(index).set_axis(pd.Index(labels, tupleize_cols=False), axis=1)
    )
    model = quick().fit(data)
    for result in model.transform(data), model.oof_risk_, model.predict_median(data):
        assert result.index.equals(index)
    assert model.predict_survival_function(data).columns.equals(index)
    assert model.predict_survival_interval(data, [1])["subject"].tolist() == index.tolist()
    assert model.to_arviz(data, draws=2).posterior.indexes["subject"].is_unique
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model")
    assert loaded.columns_.index.tolist() == labels
    np.testing.assert_array_equal(loaded.predict(data), model.predict(data))
