"""Columns of typed-in text to numbers, booleans or tidy labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.gaps import GAPS, NUMBER_GAPS, na_is_level
from pyro_survlda.data.cells.numbers import (
    holds_numbers,
    only_mark,
    parse_number,
    proven_marks,
    respell,
    spread,
)
from pyro_survlda.data.files.request import Request
from pyro_survlda.errors import InputError, Option

# Read as a number, such a code would lose its leading zeros or its last digits.
CODE = re.compile(r"^(?:0[0-9]+|[0-9]{16,})$", re.MULTILINE)
_MARK_SAMPLE = 10  # cells per column; a file can have many thousands of columns
_MAY_BE_THOUSANDS = re.compile(r"\.\d{3}$")
_BOOLEANS = {"true": True, "false": False}


def tidy(cell: str) -> str:
    """Remove the differences that nobody sees: outer spaces and Unicode's twin spellings."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\ufeff", "")
    return cell.strip()


def decimal_marks(columns: Iterable[Sequence[str]]) -> set[str]:
    """Return the decimal marks that a sample of the numeric columns proves."""
    marks: set[str] = set()
    for cells in map(spread, columns):
        marked = [cell for cell in cells if "." in cell or "," in cell]
        if marked and holds_numbers(spread(cells, _MARK_SAMPLE)):
            marks |= proven_marks(map(parse_number, spread(marked, _MARK_SAMPLE)))
    return marks


def convert_columns(frame: pd.DataFrame, request: Request, marks: set[str]) -> pd.DataFrame:
    """Give each column of strings its type. `marks` are the decimal marks seen in the others."""
    keep = request.keep
    # Each distinct cell is looked at once, which is what keeps columns of labels fast.
    distinct = {}
    for name in frame.columns[frame.dtypes == "object"]:
        codes, cells = pd.factorize(frame[name].to_numpy())
        distinct[name] = codes, [*map(tidy, cells)]
    marks = marks | decimal_marks(cells for n, (_, cells) in distinct.items() if n not in keep)

    columns = dict(frame.items())
    for name, (codes, cells) in distinct.items():
        if name in keep:
            values = _without({""}, cells)
        elif holds_numbers(cells) and not any(map(CODE.match, cells)):
            values = _numbers(cells, frame[name], request.decimal, marks)
        else:
            values = _labels(cells)
        columns[name] = pd.Series(values[codes], index=frame.index)
    return pd.DataFrame(columns, copy=False)


def _numbers(cells: list[str], column: pd.Series, mark: str | None, marks: set[str]) -> np.ndarray:
    """Return numbers, or text with each number spelled plainly if other cells stand among them."""
    if not any(map(_MAY_BE_THOUSANDS.search, cells)):
        with suppress(ValueError):  # plain numbers need no grammar, which is five times slower
            return pd.to_numeric(_without(NUMBER_GAPS, cells))
    numbers = [*map(parse_number, cells)]
    mark = mark or only_mark(proven_marks(numbers) or marks)
    for cell, number in zip(cells, numbers, strict=True):
        if mark is None and number and number.ambiguous:
            point, comma = (float(number.readings[mark]) for mark in ".,")
            raise InputError(
                f"Line {column.map(tidy).eq(cell).idxmax()}, column {column.name!r}: {cell!r} is "
                f"{point:g} with a decimal point and {comma:g} with a decimal comma. "
                "Say which with ",
                Option("decimal", "."),
                " or ",
                Option("decimal", ","),
                ".",
                column=column.name,
            )
    plain = respell(cells, numbers, mark)
    try:
        return pd.to_numeric(_without(NUMBER_GAPS, plain))
    except ValueError:
        return _labels(plain)


def _labels(cells: list[str]) -> np.ndarray:
    present = [cell for cell in cells if cell not in GAPS]
    if not present:
        return np.full(len(cells), np.nan)
    if all(cell.lower() in _BOOLEANS for cell in present):
        flags = [_BOOLEANS.get(cell.lower(), np.nan) for cell in cells]
        return np.array(flags, dtype=bool if len(present) == len(cells) else object)
    return _without(GAPS - {"NA"} if "NA" in cells and na_is_level(present) else GAPS, cells)


def _without(gaps: set[str], cells: list[str]) -> np.ndarray:
    return np.array([np.nan if cell in gaps else cell for cell in cells], dtype=object)
