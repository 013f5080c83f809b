"""The three kinds of table column: numbers, flags and labels.

Each reads its cells as one float32 per row: the number, 0/1, or the level's position.
NaN is a missing cell, and `UNKNOWN` a value that training gives no meaning to.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.gaps import is_no_value
from pyro_survlda.data.cells.levels import (
    FLAGS,
    Levels,
    min_subjects,
    read_levels,
    read_numbers,
    stored_numbers,
    tally,
)
from pyro_survlda.data.column_use import Use
from pyro_survlda.data.labels import load_label, quote, save_label
from pyro_survlda.data.words.bins import Bins, count_cuts_below, learn_knots
from pyro_survlda.errors import InputError

UNKNOWN = -np.inf
MAX_LEVELS = 200  # each is a dense feature
_COMMON_GAP_SHARE = 0.02  # so that a few stray gaps in a large table make no word
LARGEST = 1e30  # differences of such numbers still fit in float32


@dataclass
class TableColumn:
    """What the kinds share."""

    use: ClassVar[Use]
    label: Hashable
    n_rows: int  # in training
    n_missing: int
    means: list[float]  # per feature; a missing or unknown cell takes these

    in_bag: bool = field(default=False, kw_only=True)  # makes the published model's words

    @property
    def has_common_gaps(self) -> bool:
        """Whether gaps were common enough for a feature of their own."""
        return gaps_are_common(self.n_missing, self.n_rows)

    @property
    def missing_is_word(self) -> bool:
        """Outside a bag, only for a box that is ticked or left empty, where a gap is an answer."""
        return self.has_common_gaps and (self.in_bag or len(self._value_words()) == 1)

    def words(self) -> list[str]:
        """The column's words, in natural order."""
        return self._value_words() + [f"{self.label} missing"] * self.missing_is_word

    def word_codes(self, values: np.ndarray) -> np.ndarray:
        """Each row's position in `words`, or -1."""
        codes = self._value_codes(values)
        if self.missing_is_word:
            codes[np.isnan(values)] = len(self._value_words())
        return codes

    def groups(self, values: np.ndarray) -> np.ndarray:
        """A small whole number per row for the leak screen; 0 where there is no value."""
        return np.where(np.isfinite(values), values + 1, 0).astype(np.int32)

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Which rows have an answer."""
        return ~np.isnan(values)

    def read(self, column: pd.Series, notes: list[str]) -> np.ndarray:
        """The cells as numbers. What deserves a warning is added to ``notes``."""
        raise NotImplementedError

    def _value_words(self) -> list[str]:
        raise NotImplementedError

    def _value_codes(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _note_unknown(self, rows: pd.Series, notes: list[str]) -> None:
        notes.append(
            f"Column {self.label!r} has {rows.sum()} rows with a level unseen or rare in training "
            f"({quote(rows.index)}); they get no word."
        )


@dataclass
class NumericColumn(TableColumn):
    """Bins as words, and ramps between the knots as features."""

    use = Use.NUMERIC
    knots: list[float]
    bins: Bins
    plausible: list[float]  # a value outside this range suggests other units

    @classmethod
    def fit(cls, label: Hashable, values: np.ndarray, ordered: np.ndarray, cuts: Any) -> Self:
        """Learn from the values, those present in sorted order, and the user's cuts or None."""
        knots = learn_knots(ordered)
        ends = np.array(knots, dtype=np.float32)[:, None]
        clipped = np.minimum(np.maximum(ordered, ends[:-1]), ends[1:]).mean(1, dtype=np.float64)
        means = [
            (m - a) / (b - a) for m, a, b in zip(clipped.tolist(), knots, knots[1:], strict=False)
        ]
        low, high = float(ordered[0]), float(ordered[-1])
        reach = 2 * (high - low)
        digits = 1 - math.floor(math.log10(reach))
        floor = round(low - reach, digits)
        if low > 0 and knots[0] > low:  # a positive measurement, where a score could well be 0
            floor = max(floor, float(f"{low / 10:.0e}"))
        bins = Bins.learn(ordered) if cuts is None else Bins.given(label, cuts)
        plausible = [floor, round(high + reach, digits)]
        return cls(label, len(values), len(values) - len(ordered), means, knots, bins, plausible)

    def read(self, column: pd.Series, notes: list[str]) -> np.ndarray:
        values, unreadable = read_numbers(column)
        if len(unreadable):
            problem = (
                f"Column {self.label!r} is numeric, but {unreadable.sum()} cells are not "
                f"({quote(unreadable.index)})"
            )
            if unreadable.sum() > max(1, len(values) / 2):
                raise InputError(f"{problem}. Write them as plain numbers.")
            notes.append(f"{problem}; they count as missing.")
        return values

    def groups(self, values: np.ndarray) -> np.ndarray:
        cuts = sorted({*self.knots[1:], *self.bins.cuts})
        return count_cuts_below(values, cuts) + ~np.isnan(values)

    def _value_words(self) -> list[str]:
        return self.bins.words(self.label)

    def _value_codes(self, values: np.ndarray) -> np.ndarray:
        return self.bins.codes(values)


@dataclass
class FlagColumn(TableColumn):
    """One feature. In a bag of words, "no" is a word only where it is the minority."""

    use = Use.FLAG
    knots: ClassVar[list[float]] = [0.0, 1.0]
    spellings: list[str]  # of no and yes

    @classmethod
    def fit(cls, label: Hashable, values: np.ndarray, spellings: list[str]) -> Self:
        """Learn from values that are 0, 1 or NaN."""
        n_missing = int(np.count_nonzero(np.isnan(values)))
        share = int(np.count_nonzero(values == 1)) / (len(values) - n_missing)
        return cls(label, len(values), n_missing, [share], spellings)

    def read(self, column: pd.Series, notes: list[str]) -> np.ndarray:
        values = stored_numbers(column)
        if values is not None:
            return values
        levels = read_levels(column)
        flags = flag_values(levels)
        if np.isinf(flags).any():
            self._note_unknown(tally(levels, np.isinf(flags)), notes)
        return levels.lookup(flags, np.nan)

    def mark_unknown(self, values: np.ndarray, notes: list[str]) -> None:
        """Make `UNKNOWN` the numbers that are neither 0 nor 1."""
        odd = (values != 0) & (values != 1) & (values > UNKNOWN)
        if odd.any():
            self._note_unknown(pd.Series(values[odd]).value_counts(), notes)
            values[odd] = UNKNOWN

    @property
    def _no_is_word(self) -> bool:
        return not self.in_bag or self.means[0] > 0.5

    def _value_words(self) -> list[str]:
        return [f"{self.label} = {s}" for s in self.spellings[not self._no_is_word :]]

    def _value_codes(self, values: np.ndarray) -> np.ndarray:
        codes = (values == 1).astype(np.int32) - 1
        if self._no_is_word:
            codes += np.isfinite(values)
        return codes


@dataclass
class LevelColumn(TableColumn):
    """A word and a feature per level. Rare levels are not kept, and so count as unseen."""

    use = Use.CATEGORICAL
    levels: list[str]
    n_rare: int  # training rows at a level that is not kept

    @classmethod
    def fit(cls, label: Hashable, levels: Levels) -> Self:
        """Learn the common levels."""
        n, n_present = len(levels.codes), int(levels.counts.sum())
        common = levels.natural_order(np.flatnonzero(levels.counts >= min_subjects(n)).tolist())
        commonest = set(sorted(common, key=lambda i: -levels.counts[i])[:MAX_LEVELS])
        kept = [i for i in common if i in commonest]
        counts = levels.counts[kept]
        spellings = [levels.spellings[i] for i in kept]
        n_rare = n_present - int(counts.sum())
        return cls(label, n, n - n_present, (counts / n_present).tolist(), spellings, n_rare)

    def positions(self, levels: Levels) -> np.ndarray:
        """Each row's level as a number."""
        return levels.lookup(levels.positions_in(self.levels, UNKNOWN), np.nan)

    def filled(self, values: np.ndarray) -> np.ndarray:
        blanks = [i for i, level in enumerate(self.levels) if is_no_value(level)]
        return ~np.isnan(values) & ~np.isin(values, blanks)

    def read(self, column: pd.Series, notes: list[str]) -> np.ndarray:
        levels = read_levels(column, self.levels)
        unknown = tally(levels, np.isinf(levels.positions_in(self.levels, UNKNOWN)))
        # The training table's own rare levels are no news.
        if len(unknown) and (len(column), unknown.sum()) != (self.n_rows, self.n_rare):
            self._note_unknown(unknown, notes)
        return self.positions(levels)

    def _value_words(self) -> list[str]:
        return [f"{self.label} = {level}" for level in self.levels]

    def _value_codes(self, values: np.ndarray) -> np.ndarray:
        return self.groups(values) - 1


def gaps_are_common(n_missing: int, n_rows: int) -> bool:
    """Whether being missing is worth a word."""
    return n_missing >= max(min_subjects(n_rows), _COMMON_GAP_SHARE * n_rows)


def flag_values(levels: Levels) -> np.ndarray:
    """Per level: 1 for yes, 0 for no, NaN for a gap, `UNKNOWN` for anything else."""
    values = [FLAGS.get(key, np.nan if is_no_value(key) else UNKNOWN) for key in levels.keys]
    return np.array(values, dtype=np.float32)


def require_finite(label: Hashable, low: float, high: float) -> None:
    """Refuse a column whose least or greatest value is infinite."""
    if low < -LARGEST or high > LARGEST:
        raise InputError(
            f"Column {label!r} has infinite values (or beyond {LARGEST:g}). "
            "Replace them with a number, or leave them empty."
        )


def save_column(column: TableColumn) -> dict[str, Any]:
    """A column in a form that JSON keeps."""
    state = {"use": column.use.value, "label": save_label(column.label), "means": column.means}
    state |= {"n_rows": column.n_rows, "n_missing": column.n_missing}
    match column:
        case NumericColumn(knots=knots, bins=bins, plausible=plausible):
            state |= {"knots": knots, "bins": bins.state(), "plausible": plausible}
        case FlagColumn(spellings=spellings):
            state |= {"spellings": spellings}
        case LevelColumn(levels=levels, n_rare=n_rare):
            state |= {"levels": levels, "n_rare": n_rare}
    return state


def load_column(state: dict[str, Any]) -> TableColumn:
    shared = load_label(state["label"]), state["n_rows"], state["n_missing"], state["means"]
    if state["use"] == Use.NUMERIC:
        bins = Bins.from_state(state["bins"])
        return NumericColumn(*shared, state["knots"], bins, state["plausible"])
    if state["use"] == Use.FLAG:
        return FlagColumn(*shared, state["spellings"])
    return LevelColumn(*shared, state["levels"], state["n_rare"])
