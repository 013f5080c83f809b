"""Data at the edges gives a finite fit, or a refusal before any training."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pyro_survlda import SurvLDA, simulate


def assert_finite_fit(model, X):
    weights = model.transform(X)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert np.isfinite(model.predict(X)).all() and np.isfinite(model.oof_risk_).all()
    for frame in model.summary(), model.top_words(), model.predict_survival_interval(X):
        assert np.isfinite(frame.select_dtypes("number")).all(axis=None)
    curves = model.predict_survival_function(X).to_numpy()
    assert ((curves >= 0) & (curves <= 1)).all() and (np.diff(curves, axis=0) <= 0).all()
    assert 0 <= model.cv_concordance_ <= 1


def never(read):
    pytest.fail("training was about to start")


def with_cell(frame, column, value):
    return frame.assign(**{column: [value, *frame[column][1:]]})


HARD_COUNTS = {
    "one event": lambda d: d.assign(event=(d.index == 3).astype(int)),
    "no censoring": lambda d: d.assign(event=1),
    "time 0": lambda d: d.assign(time=d["time"].where(d.index % 5 > 0, 0)),
    "every time 0": lambda d: d.assign(time=0.0),
    "heavy ties": lambda d: d.assign(time=1 + (d["time"] > 0.5)),
    "huge times": lambda d: d.assign(time=d["time"] * 1e15),
    "two rows": lambda d: d.head(2).assign(event=1),
    "empty documents": lambda d: d.assign(**d.filter(like="w").mul(d.index % 2, axis=0)),
    "a count of a million": lambda d: with_cell(d, "w0", 10**6),
    "a word that never occurs": lambda d: d.assign(w0=0),
    "identical documents": lambda d: d.assign(**dict.fromkeys(d.filter(like="w"), 2)),
    "as many words as topics": lambda d: d.iloc[:, :5],
    "a single word": lambda d: d[["time", "event", "w1"]],
}


@pytest.mark.parametrize("change", HARD_COUNTS.values(), ids=HARD_COUNTS)
def test_hard_counts_give_a_finite_fit(quick, counts, change):
    data = change(counts.head(60))
    assert_finite_fit(quick(words="counts").fit(data), data)


def test_three_tiny_documents_one_of_them_empty(quick):
    X = np.array([[3, 0, 0], [0, 1, 1], [0, 0, 0]])
    y = pd.DataFrame({"time": [1, 2, 3], "event": [1, 1, 0]})
    assert_finite_fit(quick(words="counts", n_topics=2).fit(X, y), X)


@pytest.mark.parametrize("column", ["age", "x0"])
def test_a_single_column(quick, table, column):
    data = table[["time", "event", column]]
    assert_finite_fit(quick().fit(data), data)


def test_more_topics_than_words_or_subjects(quick, counts):
    data = counts.iloc[:6, :6].assign(event=1)
    model = quick(words="counts", n_topics=8).fit(data)
    assert model.n_topics_ == 8
    assert_finite_fit(model, data)


def test_nine_rows_train_with_the_whole_search(counts):
    data = counts.head(9).assign(event=[1, 1, 0, 1, 1, 0, 1, 0, 1])
    assert_finite_fit(SurvLDA(words="counts").fit(data), data)


def test_a_last_batch_of_one_and_batches_without_events(quick):
    data = simulate(8193, 2, n_features=6, length=5).data
    data["event"] = (data.index == data["time"].idxmin()).astype(int)
    assert_finite_fit(quick(words="counts", n_topics=2, n_steps=4).fit(data), data.head(20))


def test_too_few_events_to_search_says_how_many_are_needed(counts):
    data = counts.assign(event=(counts.index < 2).astype(int))
    with pytest.raises(ValueError, match="has 2 events.*at least 5"):
        SurvLDA(words="counts").fit(data)


def test_surplus_topics_are_reported(quick):
    data = simulate(400, 2, n_features=30).data
    with pytest.warns(UserWarning, match="Fewer topics may do"):
        model = quick(words="counts", n_topics=8, n_steps=None).fit(data)
    assert model.summary()["note"].str.match("unused|duplicate of topic_").sum() >= 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(event=0), "'event' has no events"),
        (lambda d: d.assign(event=d["event"] + 1), "event_value"),
        (lambda d: with_cell(d, "time", -1), "'time' is negative"),
        (lambda d: with_cell(d, "w3", -1), "'w3' has -1"),
        (lambda d: with_cell(d, "w3", np.nan), "'w3' has nan"),
        (lambda d: d.drop(columns="time"), "duration_col"),
        (lambda d: d.head(0), "no rows"),
        (lambda d: d.head(1).assign(event=1), "at least 2"),
    ],
)
def test_bad_data_is_refused_before_training(quick, counts, change, message):
    with pytest.raises(ValueError, match=message):
        quick(words="counts").fit(change(counts), on_read=never)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *[("n_topics", bad) for bad in (1, 2.5, [], "many", 201, None)],
        *[("eta", bad) for bad in (-1, np.nan, np.inf, [1, "a"])],
        ("penalty", -1),
        ("alpha", 0),
        ("selection", "best"),
        ("topics", "nmf"),
        ("survival", object()),
        ("guide", 3),
        ("words", "text"),
        ("elbo", "trace"),
        ("optimizer", "adam"),
        ("n_steps", 0),
        ("random_state", -1),
        ("device", "cuda:99"),
        ("device", "abacus"),
        ("strata", ["time"]),
        ("adjust_for", ["absent"]),
        ("seed_words", {"old": ["no such word"]}),
    ],
)
def test_a_bad_parameter_is_named_before_training(quick, table, option, value):
    with pytest.raises(ValueError, match=option):
        quick(**{option: value}).fit(table, on_read=never)


@pytest.mark.parametrize(
    ("shape", "n_topics"), [((10, 10**9), 3), ((10, 400_000), 100), ((10**6, 10), 200)]
)
def test_a_fit_past_the_limits_is_refused_on_its_shape_alone(quick, shape, n_topics):
    with pytest.raises(ValueError, match="past the limit"):
        quick(n_topics=n_topics).fit(sparse.coo_matrix(shape))
