"""Columns that describe something which happened during follow-up, such as a relapse.

Such a column may say too little about the outcome for `Screen` to object. What shows it up is its
tie to another column: a duration that runs inside the follow-up, or the moment that began.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from pyro_survlda.data.screening.leaks import same_time
from pyro_survlda.data.words.columns import FlagColumn, LevelColumn, NumericColumn, TableColumn

_MIN_ROWS = 30
_NEARLY_ALL = 0.98
_PROBES = 9


def companions(
    durations: dict[Hashable, np.ndarray],
    columns: Sequence[tuple[TableColumn, np.ndarray]],
    time: np.ndarray,
) -> dict[Hashable, str]:
    """What each column gives away, for those of ``columns`` that go with one of ``durations``."""
    found: dict[Hashable, str] = {}
    for label, duration in durations.items():
        filled, lasts = ~np.isnan(duration), same_time(duration, time)
        # A duration that is filled in only where its event happened seldom lasts to the end.
        is_occurrence = filled.mean() <= 0.75 and lasts[filled].mean() <= 0.25
        for column, values in columns:
            two_valued = isinstance(column, FlagColumn) or (
                isinstance(column, LevelColumn) and len(column.levels) == 2
            )
            sides = [values == 0, values == 1] if two_valued else []
            if _tells(sides, lasts, filled) or (
                is_occurrence
                and (
                    _tells(sides, filled, np.ones_like(filled))
                    or _lies_within(column.filled(values), filled)
                )
            ):
                found.setdefault(column.label, f"a later event (the one in {label!r})")
    return found


def end_points(
    columns: Sequence[tuple[TableColumn, np.ndarray]], time: np.ndarray
) -> dict[Hashable, str]:
    """The columns that are another one plus the time, as an end date or an age at exit is."""
    numeric = [(c.label, v) for c, v in columns if isinstance(c, NumericColumn)]
    found: dict[Hashable, str] = {}
    if len(time) < _MIN_ROWS or len(numeric) < 2:
        return found
    # Sums over a few rows, sorted, find each column's one candidate without trying all pairs.
    rows = np.linspace(0, len(time) - 1, _PROBES).astype(int)
    weights = np.sqrt(np.arange(2, 2 + _PROBES))
    sums = np.array([values[rows] for _, values in numeric]) @ weights
    order, sought = np.argsort(sums), sums - time[rows] @ weights
    slack = 1e-6 * np.abs(sums)
    starts = order[np.searchsorted(sums[order], sought - slack).clip(max=len(sums) - 1)]
    for end in np.flatnonzero(np.abs(sums[starts] - sought) <= slack):
        (label, later), (start, earlier) = numeric[end], numeric[starts[end]]
        if label != start and same_time(earlier + time, np.abs(later)).mean() >= _NEARLY_ALL:
            found[label] = f"the time (it is {start!r} plus the time)"
    return found


def _tells(sides: list[np.ndarray], mark: np.ndarray, among: np.ndarray) -> bool:
    """Whether one side nearly always has the mark, and the other mostly lacks it."""
    marks = [mark[side & among] for side in sides]
    if not marks or min(map(len, marks)) < _MIN_ROWS:
        return False
    low, high = sorted(side.mean() for side in marks)
    return bool(high >= _NEARLY_ALL and low <= 0.5 * mark[among].mean())


def _lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether the rows of ``inner`` are nearly all in ``outer``."""
    return bool(inner.sum() >= _MIN_ROWS and outer[inner].mean() >= _NEARLY_ALL)
