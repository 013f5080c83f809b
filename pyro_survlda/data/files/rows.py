"""Rows that are no subjects: units, repeated headers, notes and totals.

Frames here are indexed by line number, and their object columns hold only strings.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.gaps import is_no_value
from pyro_survlda.data.cells.numbers import parse_number
from pyro_survlda.data.files.column_types import convert_columns, tidy
from pyro_survlda.data.files.header import HEAD_ROWS, UNNAMED, Row
from pyro_survlda.data.files.request import Request
from pyro_survlda.errors import InputError, warn

_NOTE = re.compile(
    r"#\s|##|\*|†|```|\(\d+ rows?\b|(?:notes?|sources?|abbreviations?)\b.{0,20}:"
    r"|(?:exported|generated|printed|end of)\b",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"(?:(?:grand )?totals?|totale|totaal|sum|summe|gesamt|mean|average|median|sd|min|max|count)"
    r" ?(?:\(.*\))?:?",
    re.IGNORECASE,
)


def report_left_out(lines: Sequence[int], what: str, unit: str = "line") -> None:
    """Warn that these lines are not read as subjects."""
    if len(lines):
        shown = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
        warn(f"Left out {unit} {shown}: {what}.")


def is_note(row: Row, *, after_gap: bool) -> bool:
    """Tell whether a row below the table is prose. `after_gap`: an empty row stands above it."""
    cells = [cell for cell in row if cell]
    if not cells or parse_number(cells[0]):
        return False
    return bool(_NOTE.match(cells[0])) or (after_gap and " " in cells[0])


def require_rows(count: int) -> None:
    """Refuse a table with nothing below its header."""
    if not count:
        raise InputError("The table has a header but no rows. Export it again with its data.")


def subjects(frame: pd.DataFrame, request: Request, marks: set[str]) -> pd.DataFrame:
    """Leave out the other rows, and type the columns. `marks` are the decimal marks seen."""
    frame = _leave_out(frame, _repeated_headers(frame), "the header again")
    require_rows(len(frame))
    if len(frame) > 2 and _starts_with_units(frame):
        frame = _leave_out(frame, frame.index[:1], "units or labels below the header")
    while min(frame.shape) > 1 and _ends_with_footer(frame):
        frame = _leave_out(frame, frame.index[-1:], "a note or summary below the table")
    frame = convert_columns(frame, request, marks)
    if len(frame) > 3 and _ends_with_sums(frame):
        frame = _leave_out(frame, frame.index[-1:], "the sums of the columns")
    for name in [n for n in frame if n.startswith(UNNAMED) and frame[n].isna().all()]:
        del frame[name]  # in place, since a copy of a large table would set the peak of memory
    return frame


def _leave_out(frame: pd.DataFrame, lines: pd.Index, what: str) -> pd.DataFrame:
    report_left_out(lines, what)
    return frame.drop(index=lines) if len(lines) else frame


def _ends_with_sums(frame: pd.DataFrame) -> bool:
    """Tell whether each number of the last row is its column's sum, in two telling cases."""
    telling = 0
    for _, column in frame.items():
        if column.dtype.kind in "if" and pd.notna(last := column.iloc[-1]):
            above = column.iloc[:-1]
            if not np.isclose(above.sum(), last, rtol=1e-4):  # as typed, a sum is rounded
                return False
            telling += last > above.max()
    return telling >= 2


def _texts(cells: pd.Series) -> Row:
    return ["" if pd.isna(cell) else tidy(str(cell)) for cell in cells.tolist()]


def _repeated_headers(frame: pd.DataFrame) -> pd.Index:
    named = [name for name in frame.columns if not name.startswith(UNNAMED)][:5]
    if len(named) < 2 or (frame.dtypes[named] != "object").any():
        return frame.index[:0]
    lines = frame.index
    for name in named:
        lines = lines[frame.loc[lines, name].map(tidy).str.casefold() == name.strip().casefold()]
    return lines


def _starts_with_units(frame: pd.DataFrame) -> bool:
    first = _texts(frame.iloc[0])
    if any(map(parse_number, first)):
        return False
    if set(first) == {"", "-"}:
        return True
    words = [
        (cell, frame.iloc[1:HEAD_ROWS, position])
        for position, cell in enumerate(first)
        if not is_no_value(cell.strip("[]"))
    ]
    # A word that comes again below is a level, and the row is a subject's.
    if any(cell in _texts(below) for cell, below in words):
        return False
    return any(_all_numbers(below) for _, below in words)


def _all_numbers(column: pd.Series) -> bool:
    cells = [cell for cell in set(_texts(column)) if not is_no_value(cell)]
    return bool(cells) and all(map(parse_number, cells))


def _ends_with_footer(frame: pd.DataFrame) -> bool:
    last = _texts(frame.iloc[-1])
    filled = [position for position, cell in enumerate(last) if cell]
    if not filled:
        return False
    label, column = last[filled[0]], frame.iloc[:-1, filled[0]]
    above = column.iloc[:HEAD_ROWS]
    if len(filled) == 1 and not any(" " in cell for cell in _texts(above.iloc[: len(above) // 2])):
        prose = len(label.split()) > 2 or frame.index[-1] - frame.index[-2] > 1
        if is_note(last, after_gap=prose):
            return True
    if not _SUMMARY.fullmatch(label) or label in set(_texts(column)):
        return False
    # In a column of levels, "Total" can be a kind of surgery; its sums then decide.
    return above.is_unique or _all_numbers(above) or not any(_texts(above))
