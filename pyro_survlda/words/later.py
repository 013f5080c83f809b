"""Columns that describe something which happened during follow-up, such as a relapse.

Such a column may say too little about the outcome for `Screen` to object. What shows it up is its
tie to a duration that runs inside the follow-up.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from .columns import FlagColumn, LevelColumn, TableColumn
from .screening import same_time

_MIN_ROWS = 30
_NEARLY_ALL = 0.98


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
                found.setdefault(column.label, f"gives away a later event (the one in {label!r})")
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
