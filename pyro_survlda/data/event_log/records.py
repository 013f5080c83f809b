"""Reading the rows of an event log that count."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import Levels, parse_levels, read_levels, stored_numbers
from pyro_survlda.data.labels import quote
from pyro_survlda.data.words.columns import require_finite
from pyro_survlda.errors import InputError, warn


@dataclass(frozen=True)
class Records:
    """The rows of an event log that count, one entry each."""

    subjects: pd.Index
    subject: np.ndarray  # positions in subjects
    items: Levels
    number: np.ndarray  # float32, NaN where the value is text or absent
    text: np.ndarray  # positions in texts, -1 where the value is a number or absent
    texts: Levels
    when: pd.Series | None

    @classmethod
    def read(
        cls,
        subjects: pd.Index,
        subject: np.ndarray,
        items: pd.Series,
        values: pd.Series,
        when: pd.Series | None,
    ) -> Self:
        number, text = stored_numbers(values), np.full(len(values), -1)
        texts = read_levels(values if number is None else values.iloc[:0])
        if number is None:
            parsed = parse_levels(texts)
            is_text = parsed.is_bound | np.isnan(parsed.values)
            number = texts.lookup(np.where(is_text, np.nan, parsed.values), np.nan)
            text = texts.lookup(np.where(is_text, np.arange(len(is_text)), -1), -1)
        require_finite(values.name, 0, np.fmax.reduce(np.abs(number), initial=0))
        named = read_levels(items, verbatim=True)
        if n_unnamed := np.count_nonzero(named.codes < 0):
            warn(f"Left out {n_unnamed} rows with no {items.name!r}.")
        return cls(subjects, subject, named, number.astype(np.float32), text, texts, when)

    def by_item(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each item's number and rows, in natural order."""
        codes = self.items.codes + 1
        # NumPy sorts 16-bit integers by radix, in linear time.
        order = np.argsort(codes.astype(np.min_scalar_type(len(self.items.keys))), kind="stable")
        ends = np.cumsum(np.bincount(codes, minlength=len(self.items.keys) + 1))
        for item in self.items.natural_order():
            yield item, order[ends[item] : ends[item + 1]]


def locate_subjects(column: pd.Series, subjects: Any) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the subjects wanted, or -1; and those subjects."""
    codes, found = pd.factorize(column)
    if (codes < 0).any():
        raise InputError(f"Column {column.name!r} is missing in {np.sum(codes < 0)} rows; fill it.")
    found = pd.Index(np.asarray(found), name=column.name)
    if subjects is None:
        return codes, found
    wanted = pd.Index(subjects)
    if not wanted.is_unique:
        raise InputError(f"subjects lists {quote(wanted[wanted.duplicated()])} more than once.")
    positions = wanted.get_indexer(found)
    if len(found) and (positions < 0).all():
        warn(
            f"None of the subjects ({quote(wanted, 3)}) is in column {column.name!r} "
            f"({quote(found, 3)}), so every count is 0."
        )
    return positions[codes], wanted
