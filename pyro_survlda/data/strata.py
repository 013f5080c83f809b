"""The groups that each have a baseline hazard of their own."""

from typing import Any, Self

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import read_levels
from pyro_survlda.data.labels import (
    as_list,
    as_table,
    load_label,
    quote,
    save_label,
    select_columns,
)
from pyro_survlda.errors import InputError, Option


class UnseenStratum(InputError):
    """Curves were asked for rows whose stratum had no training subjects."""


class Strata:
    """Numbers the combinations of some columns' levels. With no columns, there is one."""

    def __init__(self, columns: Any) -> None:
        self.columns = as_list(columns)

    def fit(self, X: Any) -> Self:
        """Learn the combinations that occur; refuse missing cells."""
        self.column_levels: list[list[str]] = []
        for column in select_columns(X, self.columns, Option("strata")):
            levels = read_levels(column)
            if (gaps := levels.codes < 0).any():
                raise InputError(
                    f"Strata column {column.name!r} is missing in {gaps.sum()} rows, first "
                    f"{quote(column.index[gaps][:5])}. Give them a level, or remove them."
                )
            self.column_levels.append([levels.spellings[i] for i in levels.natural_order()])
        combinations, codes = self._combinations(X)
        if len(combinations) > max(2, len(codes) / 2):
            raise InputError(
                f"Strata {quote(self.columns)} split {len(codes)} subjects into "
                f"{len(combinations)} groups, too few to compare in each. Group the values first."
            )
        self._seen = combinations
        return self

    @property
    def levels(self) -> list[str]:
        """One label per stratum, such as ``site = A, sex = male``, in natural order."""
        return [
            ", ".join(
                f"{label} = {known[i]}"
                for label, known, i in zip(
                    self.columns, self.column_levels, combination, strict=True
                )
            )
            or "all"
            for combination in self._seen
        ]

    def transform(self, X: Any) -> np.ndarray:
        """Each subject's position in `levels` as int64; -1 if unseen in training or missing."""
        position = {combination: i for i, combination in enumerate(self._seen)}
        combinations, codes = self._combinations(X)
        return np.array([position.get(c, -1) for c in combinations], dtype=np.int64)[codes]

    def state(self) -> dict[str, Any]:
        """What `transform` needs, in a form that JSON keeps."""
        return {
            "columns": [save_label(label) for label in self.columns],
            "known": self.column_levels,
            "seen": [list(combination) for combination in self._seen],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        strata = cls([load_label(label) for label in state["columns"]])
        strata.column_levels = state["known"]
        strata._seen = [tuple(combination) for combination in state["seen"]]
        return strata

    def _combinations(self, X: Any) -> tuple[list[tuple[int, ...]], np.ndarray]:
        """The sorted combinations of level positions in ``X``, and which one each row has."""
        combinations: list[tuple[int, ...]] = [()]
        codes = np.zeros(as_table(X).shape[0], dtype=np.int64)
        columns = select_columns(X, self.columns, Option("strata"))
        for column, known in zip(columns, self.column_levels, strict=True):
            levels, width = read_levels(column, known), len(known) + 1
            positions = levels.lookup(levels.positions_in(known, -1), -1).astype(np.int64)
            codes, found = pd.factorize(codes * width + positions + 1, sort=True)
            combinations = [(*combinations[k // width], k % width - 1) for k in found.tolist()]
        return combinations, codes
