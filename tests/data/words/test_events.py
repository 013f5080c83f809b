import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from pyro_survlda import EventWords, landmark

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def log(rng):
    n = 3000
    return pd.DataFrame(
        {
            "subject": rng.integers(100, size=n),
            "hours": rng.uniform(0, 48, n),
            "item": rng.choice(["HR", "Na"], n),
            "value": rng.normal(100, 20, n).round(),
        }
    )


def whole_log(**options):
    return EventWords(no_cutoff=True, **options)


def dense(counts):
    return counts.sparse.to_dense()


def test_counts_equal_a_crosstab(log):
    words = whole_log(bins={"HR": [60, 100]})
    counts = dense(words.fit_transform(log)).sort_index()
    assert list(counts)[:3] == ["HR < 60", "60 ≤ HR < 100", "HR ≥ 100"]
    assert list(counts) == list(words.get_feature_names_out())
    rates = log[log["item"] == "HR"]
    expected = pd.crosstab(rates["subject"], np.digitize(rates["value"], [60, 100]))
    np.testing.assert_array_equal(counts.iloc[:, :3], expected)
    np.testing.assert_allclose(counts.iloc[:, 3:].sum() / (len(log) - len(rates)), 0.2, atol=0.04)
    assert clone(words).set_params(n_bins=3).fit_transform(log).shape == (100, 6)


def test_codes_text_values_and_rare_items(through_json):
    rows = [(s, "I50", None) for s in range(6)] + [(0, "rare", None)] * 9
    rows += [(s, "culture", v) for s in range(6) for v in ("Positive", "positive ", "negative")]
    log = pd.DataFrame([*rows, (0, "culture", "odd")], columns=["subject", "item", "value"])
    counts = dense(through_json(whole_log().fit(log)).transform(log))
    assert counts.loc[0].to_dict() == {"culture = negative": 1, "culture = Positive": 2, "I50": 1}
    assert list(whole_log().fit_transform(log[["subject", "item"]])) == ["culture", "I50"]
    assert "rare" in whole_log(value_col=None, min_subjects=1).fit_transform(log)


def test_item_names_are_taken_as_written():
    log = pd.DataFrame({"subject": np.repeat(range(5), 4), "item": ["Na", "CO", "Co", None] * 5})
    with pytest.warns(UserWarning, match="5 rows with no 'item'"):
        assert list(whole_log().fit_transform(log)) == ["CO", "Co", "Na"]


@pytest.mark.parametrize("by_subject", [False, True])
def test_the_future_changes_neither_words_nor_counts(log, by_subject, through_json):
    cutoff = pd.Series(np.linspace(10, 40, 100))[::-1] if by_subject else 24
    late = log["hours"] > (log["subject"].map(cutoff) if by_subject else cutoff)
    future = log.assign(value=log["value"].mask(late, 1e4), item=log["item"].mask(late, "died"))
    words, subjects = EventWords(time_col="hours", cutoff=cutoff), range(100)
    expected = dense(whole_log().fit_transform(log[~late], subjects=subjects))
    pd.testing.assert_frame_equal(dense(words.fit_transform(future, subjects=subjects)), expected)
    loaded = through_json(words)
    if by_subject:
        assert loaded.cutoff is None
        loaded.set_params(cutoff=cutoff)
    pd.testing.assert_frame_equal(dense(loaded.transform(future, subjects)), expected)


def test_dates_and_undated_rows(log, through_json):
    start = pd.Timestamp("2020-01-01")
    log["when"] = (start + pd.to_timedelta(log["hours"], unit="h")).mask(log.index < 7)
    words = EventWords(time_col="when", cutoff=start + pd.Timedelta(days=1))
    with pytest.warns(UserWarning, match="7 rows with no 'when'"):
        counts = through_json(words.fit(log)).transform(log)
    assert dense(counts).sum().sum() == (log["hours"][7:] <= 24).sum()


def test_subjects_set_the_rows_and_go_straight_into_an_encoder(log, encode):
    words = whole_log().fit(log)
    counts = words.transform(log, subjects=[7, 1000, 3])
    assert counts.index.tolist() == [7, 1000, 3]
    sizes = log["subject"].value_counts()
    assert dense(counts).sum(axis=1).tolist() == [sizes[7], 0, sizes[3]]
    read = encode(words.transform(log), words="counts").read(counts).counts()
    np.testing.assert_array_equal(read.toarray(), dense(counts))
    assert not dense(words.transform(log[:0], subjects=[1, 2])).to_numpy().any()
    with pytest.warns(UserWarning, match="None of the subjects"):
        words.transform(log, subjects=["7"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_col": "hours"}, "needs a cut-off"),
        ({"no_cutoff": False}, "needs a cut-off.*landmark.*no_cutoff=True"),
        ({"no_cutoff": True, "cutoff": 24}, "contradicts"),
        ({"cutoff": 24}, "needs a cut-off"),
        ({"time_col": "item", "cutoff": "24"}, "cannot be compared"),
        ({"time_col": "hours", "cutoff": pd.Series({0: 24})}, "has no value for"),
        ({"time_col": "hours", "cutoff": -1}, "No item occurs"),
        ({"value_col": "values"}, "value_col.*Did you mean 'value'"),
        ({"bins": {"K": [3.5]}}, "no item 'K'"),
        ({"n_bins": 1}, "n_bins must be"),
    ],
)
def test_refusals(log, options, message):
    with pytest.raises(ValueError, match=message):
        EventWords(**{"no_cutoff": not {"time_col", "cutoff"} & {*options}} | options).fit(log)


def test_every_icu_measurement_is_one_word(data_dir):
    log = pd.read_csv(data_dir / "icu" / "events.csv.gz")
    counts = dense(EventWords(time_col="hours", cutoff=24).fit_transform(log))
    expected = log[log["hours"] <= 24].groupby("subject").size()
    np.testing.assert_array_equal(counts.sum(axis=1)[expected.index], expected)


def test_a_landmark_keeps_those_still_followed_and_restarts_their_clock():
    data = pd.DataFrame({"time": [1, 2, 5, None, 9], "entry": [0, 0, 1, 0, 4]}, list("abcde"))
    expected = pd.DataFrame({"time": [3, None, 7], "entry": [0.0, 0, 2]}, list("cde"))
    pd.testing.assert_frame_equal(landmark(data, 2), expected)
    both = landmark(data.assign(seen=6), 2, duration_col=["time", "seen"])
    assert both["time"].tolist() == [3, 4, 7]
    with pytest.raises(ValueError, match="Nobody is followed past.*longest time is 9"):
        landmark(data, 48)


@pytest.mark.parametrize("options", [{"cutoff": 100}, {"cutoff": 40}, {"no_cutoff": True}])
def test_a_log_that_ends_with_the_follow_up_needs_a_landmark(rng, options):
    y = pd.DataFrame({"time": rng.exponential(200, 500), "event": 1}, np.arange(500)[::-1])
    log = pd.DataFrame({"subject": rng.integers(500, size=50_000), "item": "visit"})
    log["day"] = rng.uniform(0, 400, len(log))
    log = log[log["day"] < log["subject"].map(y["time"])]
    with pytest.raises(ValueError, match="last records track their follow-up.*landmark"):
        EventWords(time_col="day", **options).fit(log, y)
    followed = landmark(y, 100)
    counts = EventWords(time_col="day", cutoff=100).fit_transform(log, followed)
    expected = log.query("day <= 100").groupby("subject").size()[followed.index]
    pd.testing.assert_series_equal(
        dense(counts)["visit"], expected, check_names=False, check_dtype=False
    )
