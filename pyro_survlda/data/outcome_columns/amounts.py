"""Columns of times and weights."""

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import read_levels, read_numbers
from pyro_survlda.data.labels import quote
from pyro_survlda.data.words.column_kinds import holds_dates
from pyro_survlda.errors import InputError


class DatesAsTime(InputError):
    """A column of dates was given where durations are needed."""


def read_amounts(column: pd.Series) -> np.ndarray:
    """Times or weights: finite and not negative, NaN where missing."""
    values = _numbers(column)
    refuse_rows((values < 0) | np.isinf(values), column, "is negative or infinite")
    return values


def first_filled(columns: list[pd.Series]) -> pd.Series:
    """Each row's number from the first of the columns that has one."""
    if len(columns) == 1:
        return columns[0]
    values = pd.DataFrame(np.column_stack([*map(_numbers, columns)])).bfill(axis=1)[0]
    name = " or ".join(str(column.name) for column in columns)
    return pd.Series(values.to_numpy(), columns[0].index, name=name)


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype == object and pd.api.types.infer_dtype(column) == "timedelta":
        column = pd.to_timedelta(column)
    if column.dtype.kind == "b":
        raise InputError(f"Column {column.name!r} holds booleans, but numbers are needed.")
    values, unreadable = read_numbers(column, bounds=False)
    if len(unreadable) and (column.dtype.kind == "M" or holds_dates(read_levels(column))):
        raise DatesAsTime(
            f"Column {column.name!r} holds dates, but numbers are needed: subtract the start date."
        )
    if len(unreadable):
        raise InputError(
            f"Column {column.name!r} must hold numbers, but has {quote(unreadable.index)}. "
            "Correct these cells, or leave them empty."
        )
    return values.astype(np.float64)


def refuse_rows(bad: np.ndarray, column: pd.Series, fault: str) -> None:
    if bad.any():
        first = column[bad].iloc[:5]
        rows = ", ".join(f"{label} ({value})" for label, value in first.items())
        raise InputError(
            f"Column {column.name!r} {fault} in {bad.sum()} of {len(bad)} rows, first in rows "
            f"{rows}. Correct or remove these rows."
        )
