import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pyro_survlda.data.outcome_columns import OutcomeSpec, read_outcomes

pytestmark = pytest.mark.filterwarnings("error")


def table(**columns):
    return pd.DataFrame({"time": [2.0, 4, 5, 7], "event": [1, 0, 0, 1], "x": 3.0} | columns)


def read(X, y=None, fitting=True, **spec):
    return read_outcomes(X, y, OutcomeSpec(**spec), require_events=fitting)


@pytest.mark.parametrize("dtype", [None, object, "category", "string", "string[pyarrow]"])
@pytest.mark.parametrize(
    "events",
    [
        [True, False, False, True],
        [1, 0, 0, 1],
        [1.0, 0.0, 0.0, 1.0],
        [" Yes", "no ", "NO", "yes"],
        ["TRUE", "false", " False", "true"],
        ["1:DECEASED", "0:LIVING", "0:LIVING", "1:DECEASED"],
    ],
)
def test_plain_events_are_read(events, dtype):
    column = pd.Series(events) if dtype is None else pd.Series(events).astype(dtype)
    outcomes = read(table(event=column))
    assert outcomes.event.tolist() == [True, False, False, True]
    assert outcomes.source_columns == ("time", "event")


@pytest.mark.parametrize(
    ("name", "values", "event_value", "found"),
    [
        ("status", [2, 1, 1, 2], "2", "'1', '2'"),
        ("status", [2.0, 1.0, 1.0, 2.0], "2", "'1', '2'"),
        ("status", ["2", "1", "1", "2.0"], 2, "'1', '2'"),
        ("status", ["Dead", "Alive", "Alive", "dead "], " DEAD", "'Alive', 'Dead'"),
        ("status", [1, 0, 0, 2], [1, 2], "'0', '1', '2'"),
        ("censored", [0, 1, 1, 0], 0, "'0', '1'"),
        ("is_alive", [False, True, True, False], 0, "'False', 'True'"),
    ],
)
def test_ambiguous_events_need_event_value(name, values, event_value, found):
    X = table(**{name: values})
    with pytest.raises(ValueError, match=f"'{name}' has {found}.*event_value"):
        read(X, event_col=name)
    assert read(X, event_col=name, event_value=event_value).cause.tolist() == [1, 0, 0, 1]


def test_an_event_value_that_never_occurs_is_refused_only_in_fit():
    X = table(event=["Alive"] * 4)
    with pytest.raises(ValueError, match="'Dead' never occurs.*'Alive'"):
        read(X, event_value="Dead")
    assert not read(X, fitting=False, event_value="Dead").event.any()


def test_competing_values_are_numbered_in_the_order_given():
    X = table(event=["home", "died", "lost", "moved"])
    outcomes = read(X, event_value="home", competing_value=["moved", "died"])
    assert outcomes.cause.tolist() == [1, 3, 0, 2]
    assert outcomes.event.tolist() == [True, False, False, False]
    assert read(table(event=[0, 1, 2, 1]), competing_value=2).cause.tolist() == [0, 1, 2, 1]
    with pytest.raises(ValueError, match="given twice"):
        read(X, event_value="home", competing_value="HOME")


@pytest.mark.parametrize(
    ("columns", "spec", "message"),
    [
        ({"event": 0}, {}, "'event' has no events"),
        ({"time": [1, -2, 3, 4]}, {}, r"'time' is negative.*rows 1 \(-2\)"),
        ({"time": [1, 2, np.inf, 4]}, {}, r"infinite.*rows 2 \(inf\)"),
        ({"time": ["1", "2 days", ">3", "4"]}, {}, "'2 days', '>3'"),
        ({"time": pd.date_range("2020", periods=4)}, {}, "dates.*subtract"),
        ({"time": np.nan}, {}, "Every row has a missing"),
        ({"a": [0, 4, 6, 0]}, {"entry_col": "a"}, r"'a' is not before 'time'.*1 \(4\), 2 \(6\)"),
        ({"w": [1, -1, 1, 1]}, {"weights_col": "w"}, "'w' is negative"),
        ({"w": [1, None, 1, 1]}, {"weights_col": "w"}, "'w' is missing"),
        ({"w": 0}, {"weights_col": "w"}, "weight of 0"),
        ({}, {"duration_col": "Tiem"}, "duration_col.*'Tiem'.*Did you mean 'time'"),
        ({}, {"duration_col": "event"}, "two parts"),
    ],
)
def test_refusals_name_the_fault(columns, spec, message):
    with pytest.raises(ValueError, match=message):
        read(table(**columns), **spec)


def test_no_outcome_at_all():
    with pytest.raises(ValueError, match="duration_col and event_col, or pass y"):
        read(np.ones((4, 2)))


def test_missing_outcomes_are_left_out_and_counted():
    X = table(time=["2", "[Not Available]", "5", "7"], event=[1, 1, None, 0])
    with pytest.warns(UserWarning, match="2 of 4 rows"):
        outcomes = read(X)
    assert outcomes.rows.tolist() == [0, 3]
    assert outcomes.time.tolist() == [2, 7]


def test_time_zero_ties_entry_and_weights():
    assert read(table(time=0, event=[1, 0, 0, 0])).time.tolist() == [0] * 4
    outcomes = read(table(a=[0, 0, 3, 1], w=[2, 0, 1, 0.5]), entry_col="a", weights_col="w")
    assert outcomes.rows.tolist() == [0, 2, 3]
    assert (outcomes.entry.tolist(), outcomes.weights.tolist()) == ([0, 3, 1], [2, 1, 0.5])
    assert set(outcomes.source_columns) == {"time", "event", "a", "w"}


def test_timedeltas_become_days():
    X = table(time=pd.to_timedelta([12, 24, 36, 48], unit="h"))
    assert read(X).time.tolist() == [0.5, 1, 1.5, 2]


@pytest.mark.parametrize("X", [np.ones((4, 2)), sparse.eye(4, format="csr"), table()[["x"]]])
@pytest.mark.parametrize("order", [1, -1])
def test_structured_y_with_any_field_names(X, order):
    fields = [("cens", [True, False, False, True]), ("days", [2.0, 4, 5, 7])][::order]
    y = np.rec.fromarrays([values for _, values in fields], names=[name for name, _ in fields])
    outcomes = read(X, y)
    assert (outcomes.time.tolist(), outcomes.cause.tolist()) == ([2, 4, 5, 7], [1, 0, 0, 1])


def test_a_frame_y_is_aligned_by_label_or_refused():
    X = pd.DataFrame({"x": [1, 2, 3]}, index=["p1", "p2", "p3"])
    y = pd.DataFrame({"time": [30, 10, 20], "event": [1, 0, 1]}, index=["p3", "p1", "p2"])
    assert read(X, y).time.tolist() == [10, 20, 30]
    assert read(X.to_numpy(), y).time.tolist() == [30, 10, 20]
    with pytest.raises(ValueError, match="matched by label"):
        read(X, y.reset_index(drop=True))
    with pytest.raises(ValueError, match="3 rows but y has 2"):
        read(X, y[:2])
    with pytest.raises(ValueError, match="Pass a frame"):
        read(X, y["time"])


@pytest.mark.parametrize("events", [[1, 0, 0, 1], [True, False, False, True]])
@pytest.mark.parametrize(("column", "value"), [("status", "Dead"), ("censored", 0)])
def test_y_wins_over_the_columns_and_codes_of_a_fit(events, column, value):
    spec = {"duration_col": "days", "event_col": column, "event_value": value, "entry_col": "a"}
    outcomes = read(table()[["x"]], table(event=events), fitting=False, **spec)
    assert outcomes.cause.tolist() == [1, 0, 0, 1]


def test_a_named_weight_column_counts_beside_y():
    X = pd.DataFrame({"w": [1, 2, 3, 4]})
    assert read(X, table(), weights_col="w").weights.tolist() == [1, 2, 3, 4]


def test_copies_of_y_in_x_are_no_features(rng):
    y = pd.DataFrame({"time": rng.random(50), "event": rng.random(50) < 0.5, "weight": 1.0})
    X = pd.DataFrame({"days": y["time"], "event": y["event"] * 1, "weight": rng.normal(70, 9, 50)})
    assert set(read(X, y).source_columns) == {"days", "event"}


@pytest.mark.parametrize("name", ["CNSR", "OS_CNSR", "cen", "Zensiert", "删失", "event_free"])
def test_a_flag_of_censoring_is_not_taken_as_the_event(name):
    X = table(**{name: [0, 1, 1, 0]})
    with pytest.raises(ValueError, match="without the event.*event_value"):
        read(X, event_col=name)
    assert read(X, event_col=name, event_value=0).cause.tolist() == [1, 0, 0, 1]


def test_censoring_may_be_said_by_a_label_or_by_a_field():
    y = np.rec.fromarrays([[False, True, True, False], [2.0, 4, 5, 7]], names="CNSR,AVAL")
    for X, given in ((table(event=["0:Dead", "1:Alive"] * 2), None), (np.ones((4, 1)), y)):
        with pytest.raises(ValueError, match="without the event"):
            read(X, given)
    assert read(np.ones((4, 1)), y, event_value=False).cause.tolist() == [1, 0, 0, 1]


def test_several_values_that_count_as_censored_are_named():
    X = table(event=["Dead", "Alive", "Deceased", "Dead"])
    with pytest.warns(UserWarning, match="Counted as censored: 'Alive', 'Deceased'"):
        assert read(X, event_value="Dead").censored_values == ("Alive", "Deceased")
    assert read(X, event_value="Dead", competing_value=[]).event.sum() == 2


def test_the_time_is_the_first_column_that_is_filled_in(through_json):
    X = table(died=[2, None, "[Not Available]", 7], seen=[-1, 4, 5, 3])
    spec = OutcomeSpec(["died", "seen"])
    for outcomes in (read_outcomes(X, None, spec), read_outcomes(X, X.drop(columns="time"), spec)):
        assert outcomes.time.tolist() == [2, 4, 5, 7]
        assert {"died", "seen"} <= set(outcomes.source_columns)
    assert through_json(spec) == spec


def test_gaps_that_follow_the_outcome_are_refused(rng):
    X = pd.DataFrame({"time": rng.exponential(size=400), "event": rng.integers(2, size=400)})
    some, is_event = rng.random(400) < 0.3, X["event"] == 1
    for column, gaps, message in [
        ("time", ~is_event, "100% of the censored"),
        ("time", is_event, "100% of those with an event"),
        ("time", ~is_event & some, "censored subjects and for 0%"),
        ("event", ~is_event, "blank means censored"),
        ("event", (X["time"] > 1) & ~some, "times are unlike"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(X.assign(**{column: X[column].mask(gaps)}))
    for column in X:
        with pytest.warns(UserWarning, match=f"Left out {some.sum()} of 400"):
            read(X.assign(**{column: X[column].mask(some)}))


def test_spec_round_trip(through_json):
    spec = OutcomeSpec(("os", "days"), np.int64(3), [1, "Dead"], competing_value=np.int64(2))
    assert through_json(spec) == spec
    assert spec.columns == [("os", "days"), 3]


def test_new_data_in_another_coding_is_refused_and_not_all_censored():
    spec, X = OutcomeSpec(event_value="Dead"), pd.DataFrame({"time": [1, 2, 3]})
    with pytest.raises(ValueError, match="'0', '1', but not the model's event_value='Dead'"):
        read_outcomes(X.assign(event=[1, 0, 1]), None, spec, require_events=False)
    assert not read_outcomes(X.assign(event="Alive"), None, spec, require_events=False).event.any()
