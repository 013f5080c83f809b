"""The signs that a column was recorded after follow-up began."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Self

import numpy as np

from pyro_survlda.data.words.columns import FlagColumn, LevelColumn, TableColumn


class Sign(Enum):
    """Each one's wording, and whether it is proof. The others fit a very strong predictor too."""

    EVENT_COPY = "the event (it restates it)", True
    NEVER_CENSORED = "the event (hardly anyone censored has {})", True
    SPLITS_TIMES = "the time (having {} splits the events exactly at one time)", True
    TIME_COPY = "the time (rank correlation {})", True
    DURATION = "the time (it is a duration that ends with the follow-up, or within it)", True
    END_POINT = "the time (it is {} plus the time)", True
    LATER_EVENT = "a later event (the one in {})", True
    NEAR_EVENT = "the event (AUC {})", False
    ONLY_WITH_EVENT = "the event (nobody censored has {})", False
    NEAR_TIME = "the time (rank correlation {} among the events)", False


class Leak(NamedTuple):
    sign: Sign
    fact: str = ""

    @property
    def is_proven(self) -> bool:
        return self.sign.value[1]

    @property
    def wording(self) -> str:
        return self.sign.value[0].replace("{}", self.fact)


def surest(*leaks: Leak | None) -> Leak | None:
    """The first that is proven, or else the first."""
    return max(filter(None, leaks), key=lambda leak: leak.is_proven, default=None)


@dataclass(frozen=True)
class Candidate:
    """A column of a table, or of counts, as the screen sees it. Arrays are (subjects,)."""

    label: Hashable
    values: np.ndarray  # numbers, or positions in `levels`
    groups: np.ndarray  # 0 for a gap, and then a level's position or a range of numbers
    filled: np.ndarray  # False for gaps, and for answers such as "not applicable"
    levels: list[str] | None  # None for numbers

    @classmethod
    def of(cls, column: TableColumn, values: np.ndarray) -> Self:
        levels = column.spellings if isinstance(column, FlagColumn) else None
        levels = column.levels if isinstance(column, LevelColumn) else levels
        return cls(column.label, values, column.groups(values), column.filled(values), levels)

    @classmethod
    def of_counts(cls, label: Hashable, counts: np.ndarray) -> Self:
        cuts = np.unique(np.quantile(counts, np.linspace(0, 1, 11)))
        is_flag = np.isin(counts, (0, 1)).all()
        groups = 1 + (counts.astype(int) if is_flag else np.searchsorted(cuts, counts))
        return cls(
            label, counts, groups, np.ones(len(counts), bool), ["0", "1"] if is_flag else None
        )
