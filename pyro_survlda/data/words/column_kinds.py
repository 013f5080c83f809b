"""Deciding what a training column is: numbers, a flag, labels, prose, or nothing to learn from."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.dates import is_date
from pyro_survlda.data.cells.gaps import is_mark
from pyro_survlda.data.cells.levels import (
    FLAGS,
    Levels,
    min_subjects,
    parse_levels,
    read_levels,
    stored_numbers,
    tally,
)
from pyro_survlda.data.cells.numbers import NUMBER, parse_number
from pyro_survlda.data.column_use import Reason, Why
from pyro_survlda.data.labels import quote
from pyro_survlda.data.words.bins import FEW_VALUES
from pyro_survlda.data.words.columns import (
    FlagColumn,
    LevelColumn,
    NumericColumn,
    TableColumn,
    flag_values,
    gaps_are_common,
    require_finite,
)
from pyro_survlda.data.words.identifiers import whole_number_code
from pyro_survlda.data.words.people import holds_names
from pyro_survlda.data.words.tokens import count_words
from pyro_survlda.errors import InputError, Option

_NUMBER_PAIR = re.compile(r"\d+(\.\d+)? ?/ ?\d+(\.\d+)?")
_PROSE_WORDS = 6  # names and the answers of a form are shorter
_PERSONAL_NAME = re.compile(r"(^|[^a-z])(name|address)($|[^a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Finding:
    """A fitted column with its training values, or prose, or the reason to leave it out."""

    column: TableColumn | None = None
    values: np.ndarray | None = None
    reason: Reason | None = None
    is_prose: bool = False


def examine(
    column: pd.Series, *, cuts: Any = None, categorical: bool = False, wanted: bool = False
) -> Finding:
    """Find a column's kind and fit it.

    ``cuts`` and ``categorical`` fix the kind. A ``wanted`` column is never taken for
    people's names, nor are its numbers for an identifier or a date.
    """
    label = column.name
    if column.dtype.kind == "M" and not categorical and cuts is None:
        return _unusable(Why.DATE)
    numbers = None if categorical else stored_numbers(column)
    if numbers is not None:
        spellings = ["false", "true"] if column.dtype.kind == "b" else ["0", "1"]
        return _examine_numbers(column, numbers, spellings, cuts, wanted)

    levels = read_levels(column)
    if not levels.keys:
        return _unusable(Why.EMPTY)
    if categorical:
        return _examine_labels(label, levels)
    answers = [key for key in levels.keys if not is_mark(key)]
    if cuts is None and len(answers) > 1 and set(answers) <= FLAGS.keys():
        # Levels come commonest first, so the commonest spelling of each answer wins.
        spelling = {FLAGS[key]: key for key in reversed(answers)}
        values = levels.lookup(flag_values(levels), np.nan)
        return _examine_numbers(column, values, [spelling.get(i, "") for i in (0, 1)], None, wanted)
    if not wanted and holds_names(label, levels.spellings, levels.counts.sum()):
        return _unusable(Why.NAMES)
    if cuts is None and _is_prose(label, levels):
        return Finding(is_prose=True)
    if cuts is None and holds_dates(levels):
        return _unusable(Why.DATE)
    numbers = numbers_among(label, levels, insist=cuts is not None)
    if numbers is not None:
        return _examine_numbers(column, numbers, ["0", "1"], cuts, wanted)
    n_present = levels.counts.sum()
    if len(levels.keys) > 0.5 * n_present and (
        len(levels.keys) > 20 or len(levels.keys) == n_present > 2
    ):
        if _share_matching(_NUMBER_PAIR.fullmatch, levels) > 0.8:
            pair = quote(levels.spellings[:1])
            return _unusable(Why.TWO_NUMBERS, cell=pair)
        return _unusable(Why.IDENTIFIER, sign="most rows have a value of their own")
    return _examine_labels(label, levels)


def names_people(column: pd.Series) -> bool:
    """Whether text cells are names, or are short and each subject's own, as rare names are."""
    levels = read_levels(column)
    if not levels.keys:
        return False
    n_rows = levels.counts.sum()
    is_own = len(levels.keys) > n_rows / 2 and not _is_prose(column.name, levels)
    return bool(is_own or holds_names(column.name, levels.spellings, n_rows))


def holds_dates(levels: Levels) -> bool:
    """Whether text cells are written as dates."""
    return _share_matching(is_date, levels) > 0.8


def numbers_among(label: Hashable, levels: Levels, *, insist: bool = False) -> np.ndarray | None:
    """The rows as numbers if the text is numbers with a few stray cells, or None for labels."""
    parsed = parse_levels(levels)
    is_number = ~np.isnan(parsed.values)
    n_plain = np.count_nonzero(is_number & ~parsed.is_bound)
    n_numbers, n_other = levels.counts[is_number].sum(), levels.counts[parsed.is_other].sum()
    is_measured = insist or n_plain > min(FEW_VALUES, max(2, len(levels.codes) // 3))
    is_clean = n_plain > 0 and n_other == 0 and not parsed.is_bound.any()
    if is_clean or (is_measured and n_other <= max(1, 0.1 * n_numbers)):
        return levels.lookup(parsed.values, np.nan)
    is_dressed = len(levels.keys) > 20 and _share_matching(_is_dressed, levels) > 0.5
    if insist or is_dressed or (is_measured and n_plain > np.count_nonzero(parsed.is_other)):
        other = tally(levels, parsed.is_other)
        fault = f"{other.sum()} cells are not ({quote(other.index)}). Correct them, or name it in "
        remedy = Option("categorical"), " or ", Option("exclude"), "."
        raise InputError(f"Column {label!r} should be numeric, but {fault}", *remedy)
    return None


def _unusable(why: Why, **facts: str) -> Finding:
    return Finding(reason=Reason(why, **facts))


def _examine_numbers(
    column: pd.Series, numbers: np.ndarray, spellings: list[str], cuts: Any, wanted: bool
) -> Finding:
    label = column.name
    with np.errstate(over="ignore"):
        values = numbers.astype(np.float32)
    n_missing = np.count_nonzero(np.isnan(values))
    n_present = len(values) - n_missing
    if n_present == 0:
        return _unusable(Why.EMPTY)
    n_ones, n_zeros = np.count_nonzero(values == 1), np.count_nonzero(values == 0)
    if cuts is None and n_ones and n_zeros and n_ones + n_zeros == n_present:
        return Finding(FlagColumn.fit(label, values, spellings), values)
    ordered = np.sort(values)[:n_present]
    require_finite(label, ordered[0], ordered[-1])
    if not wanted and (reason := whole_number_code(label, numbers[~np.isnan(values)])):
        return Finding(reason=reason)
    n_unlike = np.count_nonzero(ordered != ordered[n_present // 2])
    if n_unlike < min_subjects(len(values)):
        if gaps_are_common(int(n_missing), len(values)):  # a box that is ticked or left empty
            return _examine_labels(label, read_levels(column))
        return _unusable(Why.NEARLY_CONSTANT if n_unlike else Why.CONSTANT)
    return Finding(NumericColumn.fit(label, values, ordered, cuts), values)


def _examine_labels(label: Hashable, levels: Levels) -> Finding:
    fitted = LevelColumn.fit(label, levels)
    if not fitted.levels:
        return _unusable(Why.ALL_RARE)
    if len(fitted.words()) == 1:
        return _unusable(Why.NEARLY_CONSTANT if fitted.n_rare else Why.CONSTANT)
    return Finding(fitted, fitted.positions(levels).astype(np.float32))


def _share_matching(test: Callable[[str], object], levels: Levels) -> float:
    keys = levels.keys[:200]
    return sum(bool(test(key)) for key in keys) / len(keys)


def _is_dressed(cell: str) -> bool:
    return bool(parse_number(cell)) and not NUMBER.fullmatch(cell)


def _is_prose(label: Hashable, levels: Levels) -> bool:
    """Long cells are prose; so are short phrases that seldom repeat."""
    lengths = [*map(count_words, levels.keys[:200])]
    seldom_repeat = len(levels.keys) > max(5, 0.3 * levels.counts.sum())
    # A short list of answers may well have a few wordy ones.
    n_words = np.mean(lengths) if seldom_repeat or len(lengths) > 20 else min(lengths)
    if len(levels.keys) == 1 or (n_words < _PROSE_WORDS and _PERSONAL_NAME.search(str(label))):
        return False
    return bool(n_words >= _PROSE_WORDS or (n_words >= 2.5 and seldom_repeat))
