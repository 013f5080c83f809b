import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyro_survlda.reader import days_between


def days(start, end, **options):
    return days_between(pd.DataFrame({"a": start, "b": end}), "a", "b", **options).tolist()


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("2020-01-03", "2020/2/14", 42),
        ("3 Jan 2020", "February 14th, 2020", 42),
        ("03JAN2020:00:00:00", "14-Feb-20", 42),
        ("03.01.2020", "14.02.2020", 42),
        ("1/3/20", "2/14/20", 42),
        ("31/12/99", "1/1/00", 1),
        (20200103, 20200214, 42),
        (43833, "2020-02-14", 42),
        (pd.Timestamp("2020-01-03"), datetime.date(2020, 2, 14), 42),
        ("1/3/2020 12:00 AM", "2/14/2020 6:00 PM", 42.75),
        ("2020-01-03T00:00:00Z", "2020-01-03 18:00:00+06:00", 0.5),
        ("2020-01-03 14:30", "2020-01-03", 0),
        ("01/01/2020", "02/02/2020", 32),
    ],
)
def test_spellings(start, end, expected):
    assert days([start], [end]) == [expected]


def test_missing_dates_and_the_index():
    frame = pd.DataFrame(
        {"a": ["2020-01-01", None, "2020-01-01"], "b": ["2020-01-02"] * 2 + ["[Not Available]"]},
        index=list("xyz"),
    )
    expected = pd.Series([1, np.nan, np.nan], index=frame.index, name="days")
    pd.testing.assert_series_equal(days_between(frame, "a", "b"), expected)
    assert np.isnan(days([None], [None])).all()


def test_the_order_is_asked_for_when_no_date_shows_it():
    with pytest.raises(ValueError, match="01/02/2020.*with day_first"):
        days(["01/02/2020"], ["03/04/2020"])
    assert days(["01/02/2020"], ["03/04/2020"], day_first=True) == [62]
    assert days(["01/02/2020"], ["03/03/2020"], day_first=False) == [61]


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("13/01/2020", "01/14/2020", "'13/01/2020'.* day first.*'01/14/2020'.* month first"),
        ("2020-01-01", "2020-02-30", r"'2020-02-30' \(column 'b', row 0\) is not a date"),
        (2018, 2020, "not a date"),
        ("20-01-03", "21-02-14", "year first or last"),
        ("13/1/1921", "13/1/20", "century"),
        ("2020-03-01", "2020-01-01", "'b' is before 'a' in 1 of 1 rows .row 0: 2020-03-01"),
    ],
)
def test_refusals(start, end, message):
    with pytest.raises(ValueError, match=message):
        days([start], [end])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    start=st.dates(datetime.date(1900, 1, 1), datetime.date(2090, 1, 1)),
    gap=st.integers(0, 20_000),
    spelling=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %B %Y", "%a %b %d, %Y"]),
)
def test_a_planted_gap_comes_back(start, gap, spelling):
    telling = datetime.date(2000, 1, 31).strftime(spelling)
    end = start + datetime.timedelta(gap)
    assert days([start.strftime(spelling), telling], [end.strftime(spelling), telling]) == [gap, 0]
