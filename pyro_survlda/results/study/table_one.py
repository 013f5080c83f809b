"""A paper's Table 1, as text that is ready to paste."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.column_use import Use
from pyro_survlda.data.words.columns import UNKNOWN
from pyro_survlda.results import summaries, time_scale
from pyro_survlda.results.causes import cause_name
from pyro_survlda.results.characteristics import Characteristic
from pyro_survlda.results.result import Result, TrainingRecord
from pyro_survlda.results.study.subjects import read_record
from pyro_survlda.risk.curves import event_free

NO_VALUE = "–"
_MOST_GRADES, _MOST_LEVELS, _TERMS_PER_TOPIC = 5, 20, 3
_Row = tuple[str, list[str]]
_Groups = list[np.ndarray]  # the rows of each column's subjects


def describe_topics(result: Result, X: Any, y: Any = None, *, times: Any = None) -> pd.DataFrame:
    """A paper's Table 1, as text: a column per topic, and `all` for all subjects.

    Subjects are grouped by their leading topic, which for training subjects is out of fold. The
    rows give medians with quartiles, counts with their share of the known values, gaps, events,
    and survival at `times`, which default to three round ones. Only survival is weighted.
    """
    return table_one(result, read_record(result, X, y), times)


def table_one(result: Result, record: TrainingRecord, times: Any = None) -> pd.DataFrame:
    if times is None:
        times = time_scale.round_times(result, record.outcomes)
    groups = [*map(np.flatnonzero, record.groups.T), np.arange(len(record.rows))]
    rows = [("Subjects, n (%)", [_count(len(group), len(groups[-1])) for group in groups])]
    for column in record.characteristics:
        rows += _column_rows(column, groups)
    rows += _term_rows(result, record, groups)
    rows += _outcome_rows(result, record, groups, time_scale.read_times(times))
    labels, cells = zip(*rows, strict=True)
    everyone = "all"
    while everyone in result.names:
        everyone += " subjects"
    index = pd.Index(labels, name="characteristic")
    return pd.DataFrame(list(cells), index, [*result.names, everyone])


def _column_rows(column: Characteristic, groups: _Groups) -> Iterator[_Row]:
    values, is_known = column.values, ~np.isnan(column.values)
    known = [group[is_known[group]] for group in groups]
    distinct, counts = np.unique(values[known[-1]], return_counts=True)
    if column.levels is None and len(distinct) > _MOST_GRADES:
        yield f"{column.label}, median (quartiles)", _quartiles(values, known)
    else:
        commonest = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        listed = commonest[commonest != UNKNOWN]
        # Of two values, the second says all.
        for value in listed[1:] if len(distinct) == len(listed) == 2 else listed:
            level = f"{value:g}" if column.levels is None else column.levels[int(value)]
            yield _share_row(f"{column.label} = {level}", values == value, known)
        if len(listed) < len(distinct):
            yield _share_row(f"{column.label}: other values", ~np.isin(values, listed), known)
    if len(known[-1]) < len(groups[-1]):
        yield _share_row(f"{column.label} missing", ~is_known, groups)


def _term_rows(result: Result, record: TrainingRecord, groups: _Groups) -> Iterator[_Row]:
    """Counts and text have too many terms to list, so each topic gives its top few."""
    uses = result.inputs.words.columns["use"]
    top = summaries.top_words(result)
    top = top[top["column"].isin(uses.index[uses.isin([Use.TEXT, Use.COUNTS])])]
    for word in top.groupby("topic").head(_TERMS_PER_TOPIC)["word"].unique():
        present = record.cohort.counts[:, [result.words.get_loc(word)]].toarray()[:, 0] > 0
        yield _share_row(str(word), present, groups)


def _outcome_rows(
    result: Result, record: TrainingRecord, groups: _Groups, times: np.ndarray
) -> Iterator[_Row]:
    competing = len(result.causes) > 1
    for code in range(1, 1 + len(result.causes)):
        cause = cause_name(result, code - 1)
        outcomes = record.cohort.of_cause(code).checked_outcomes()
        yield _share_row(f"Events: {cause}" if competing else "Events", outcomes.event, groups)
        free = np.full((len(groups), 3, len(times)), np.nan)
        for position in np.flatnonzero([len(group) for group in groups]):
            free[position] = event_free(outcomes[groups[position]], times, 0.95)
        shares = 1 - free[:, [0, 2, 1]] if competing else free
        measure = f"Cumulative incidence of {cause}" if competing else "Survival"
        # Whole percentages would hide the differences in a rare outcome.
        digits = int((free[-1, 0] > 0.95).any())
        for time, estimates in zip(times, shares.transpose(2, 0, 1), strict=True):
            label = f"{measure} at {time_scale.moment(result, time)}, % (95% CI)"
            yield label, [_estimate(100 * estimate, digits) for estimate in estimates]


def _share_row(label: str, has: np.ndarray, groups: _Groups) -> _Row:
    return f"{label}, n (%)", [_count(int(has[group].sum()), len(group)) for group in groups]


def _count(count: int, total: int) -> str:
    if not total:
        return NO_VALUE
    percent = f"{100 * count / total:.0f}"
    if 0 < count < total:
        percent = {"0": "<1", "100": ">99"}.get(percent, percent)
    return f"{count:,} ({percent}%)"


def _quartiles(values: np.ndarray, groups: _Groups) -> list[str]:
    """With the decimals that give two figures of the whole cohort's spread, or none if whole."""
    found = [
        np.quantile(values[group], [0.5, 0.25, 0.75]) if len(group) else np.full(3, np.nan)
        for group in groups
    ]
    known = values[groups[-1]]
    spread = found[-1][2] - found[-1][1] or known.std()
    digits = max(0, 1 - int(np.floor(np.log10(spread)))) * bool((known % 1).any())
    return [_with_limits(quartiles, digits) for quartiles in found]


def _estimate(percents: np.ndarray, digits: int) -> str:
    """Before a group's first event and after its last subject's, there are no limits to give."""
    return f"{percents[0]:z.0f}" if np.ptp(percents) == 0 else _with_limits(percents, digits)


def _with_limits(values: np.ndarray, digits: int) -> str:
    if np.isnan(values).any():
        return NO_VALUE
    return "{} ({} to {})".format(*(f"{value:z.{digits}f}" for value in values))
