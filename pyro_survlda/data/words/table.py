"""All the table columns of a cohort at once: their values, word counts and dense features."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.levels import is_plain_number
from pyro_survlda.data.words.columns import FlagColumn, LevelColumn, NumericColumn, TableColumn
from pyro_survlda.data.words.units import Units
from pyro_survlda.errors import warn

_MAX_NOTES = 10
_BLOCK_CELLS = 2**19
_CACHE_CELLS = 2**17  # a block of this many cells stays in the processor's cache


@dataclass(frozen=True)
class TableValues:
    """The cells of a cohort as numbers."""

    values: np.ndarray  # (columns, subjects), float32
    incomplete: list[int]  # the columns with missing or unknown cells


class Table:
    """Fitted columns. Features are all ramps, then all levels, then the missing indicators."""

    def __init__(
        self, columns: list[TableColumn], is_bag: bool = False, muted: Iterable[int] = ()
    ) -> None:
        self.is_bag = is_bag
        self.columns = columns = [
            column if column.in_bag == is_bag else replace(column, in_bag=is_bag)
            for column in columns
        ]
        sources: list[int] = []
        starts: list[float] = []
        ends: list[float] = []
        self._features: dict[int, slice] = {}
        for j, column in enumerate(columns):
            if isinstance(column, NumericColumn | FlagColumn):
                starts += column.knots[:-1]
                ends += column.knots[1:]
                self._features[j] = slice(len(sources), len(starts))
                sources += [j] * len(column.means)
        levels: list[int] = []
        for j, column in enumerate(columns):
            if isinstance(column, LevelColumn):
                levels += range(len(column.levels))
                self._features[j] = slice(len(sources), len(sources) + len(column.levels))
                sources += [j] * len(column.levels)
        sources += [j for j, column in enumerate(columns) if column.has_common_gaps]
        self.feature_columns = np.array(sources, dtype=np.intp)
        self._starts = np.array(starts, dtype=np.float32)[:, None]
        widths = np.array(ends, dtype=np.float32)[:, None] - self._starts
        self._widths = np.maximum(widths, np.finfo(np.float32).tiny)
        self._levels = np.array(levels, dtype=np.float32)[:, None]
        numeric = {j: c for j, c in enumerate(columns) if isinstance(c, NumericColumn)}
        self._units = Units([*numeric.values()], [*numeric])
        muted = set(muted)
        self.words = [[] if j in muted else column.words() for j, column in enumerate(columns)]

    def mute(self, positions: list[int]) -> None:
        """Let these columns keep their features, but make no words."""
        for j in positions:
            self.words[j] = []

    def read(self, frame: pd.DataFrame) -> TableValues:
        """Read the fitted columns, with at most one warning."""
        notes: list[str] = []
        n = frame.shape[0]
        values = np.empty((len(self.columns), n), dtype=np.float32)
        if values.size == 0:
            return TableValues(values, [])
        self._copy_cells(frame, values, notes)
        for j, column in enumerate(self.columns):
            if isinstance(column, FlagColumn):
                column.mark_unknown(values[j], notes)
        low = values.min(1)
        is_incomplete = ~np.isfinite(low)
        for j in np.flatnonzero(np.isnan(low)).tolist():
            low[j], column = np.fmin.reduce(values[j]), self.columns[j]
            if column.n_missing == 0:
                notes.append(
                    f"Column {column.label!r} is missing in {np.isnan(values[j]).sum()} of {n} "
                    "rows, and never was in training; they take the training average."
                )
        notes += self._units.doubts(values, low, np.fmax.reduce(values, 1))
        if notes:
            more = [f"{len(notes) - _MAX_NOTES} more like these."] * (len(notes) > _MAX_NOTES)
            warn("\n".join(notes[:_MAX_NOTES] + more))
        return TableValues(values, np.flatnonzero(is_incomplete).tolist())

    @np.errstate(over="ignore")
    def _copy_cells(self, frame: pd.DataFrame, values: np.ndarray, notes: list[str]) -> None:
        position = {label: i for i, label in enumerate(frame.columns.tolist())}
        dtypes = frame.dtypes.tolist()
        plain: dict[np.dtype, dict[int, int]] = {}  # by dtype, positions here and in the frame
        for j, column in enumerate(self.columns):
            i = position[column.label]
            if is_plain_number(dtypes[i]) and not isinstance(column, LevelColumn):
                plain.setdefault(dtypes[i], {})[j] = i
            else:
                values[j] = column.read(frame.iloc[:, i], notes)
        # In blocks, since selecting columns copies them, and a row-major table's share cache lines.
        for alike in plain.values():
            targets, sources = np.array([*alike.items()]).T
            step = max(64, _BLOCK_CELLS // len(sources))
            for start in range(0, len(frame), step):
                rows = slice(start, start + step)
                values[targets, rows] = frame.iloc[rows].take(sources, axis=1).to_numpy().T

    @np.errstate(over="ignore")  # far past a narrow ramp; the clip makes it 1
    def features(self, table: TableValues, rows: slice | np.ndarray) -> np.ndarray:
        """The features of some rows: (rows, features), float32, each feature contiguous."""
        values = table.values[:, rows] if isinstance(rows, slice) else table.values.take(rows, 1)
        out = np.empty((len(self.feature_columns), values.shape[1]), dtype=np.float32)
        n_ramps, n_valued = len(self._starts), len(self._starts) + len(self._levels)
        step = max(1, _CACHE_CELLS // max(1, values.shape[1]))
        for start in range(0, n_ramps, step):
            part = slice(start, min(start + step, n_ramps))
            block = out[part]
            np.subtract(values[self.feature_columns[part]], self._starts[part], out=block)
            np.divide(block, self._widths[part], out=block)
            block.clip(0, 1, out=block)
        out[n_ramps:n_valued] = values[self.feature_columns[n_ramps:n_valued]] == self._levels
        out[n_valued:] = np.isnan(values[self.feature_columns[n_valued:]])
        for j in table.incomplete:
            means = np.array(self.columns[j].means, dtype=np.float32)[:, None]
            out[self._features[j], np.flatnonzero(~np.isfinite(values[j]))] = means
        return out.T

    def counts(self, table: TableValues) -> sparse.csr_matrix:
        """A 1 for each word of each subject: (subjects, words), float32."""
        worded = [j for j, words in enumerate(self.words) if words]
        codes = np.empty((len(worded), table.values.shape[1]), dtype=np.int32)
        for row, j in zip(codes, worded, strict=True):
            row[:] = self.columns[j].word_codes(table.values[j])
        offsets = np.cumsum([0, *(len(self.words[j]) for j in worded)], dtype=np.int32)
        has_word = codes >= 0
        codes += offsets[:-1, None]
        indices = codes.T[has_word.T]
        indptr = np.append(0, np.cumsum(has_word.sum(0)))
        ones = np.ones(len(indices), dtype=np.float32)
        return sparse.csr_matrix((ones, indices, indptr), shape=(len(indptr) - 1, offsets[-1]))
