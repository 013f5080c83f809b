"""Rows that are no subjects: units, repeated headers, notes and totals.

Frames here are indexed by line number, and their object columns hold only strings.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.gaps import is_no_value
from pyro_survlda.data.cells.numbers import parse_number
from pyro_survlda.data.files.column_types import tidy
from pyro_survlda.data.files.header import HEAD_ROWS, UNNAMED, Row
from pyro_survlda.errors import warn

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


def report_left_out(lines: Sequence[int], what: str) -> None:
    """Warn that these lines are not read as subjects."""
    if len(lines):
        shown = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
        warn(f"Left out line {shown}: {what}.")


def is_note(row: Row, *, after_gap: bool) -> bool:
    """Tell whether a row below the table is prose. `after_gap`: an empty row stands above it."""
    cells = [cell for cell in row if cell]
    if not cells or parse_number(cells[0]):
        return False
    return bool(_NOTE.match(cells[0])) or (after_gap and " " in cells[0])


def drop_other_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Remove empty rows, repeated headers, a row of units, and notes and summaries at the end."""
    frame = _without(frame, _empty_rows(frame))
    repeated = _repeated_headers(frame)
    report_left_out(repeated, "the header again")
    frame = _without(frame, repeated)
    if len(frame) > 2 and _starts_with_units(frame):
        report_left_out([frame.index[0]], "units or labels below the header")
        frame = frame.iloc[1:]
    while len(frame) > 1 and frame.shape[1] > 1 and _ends_with_footer(frame):
        report_left_out([frame.index[-1]], "a note or summary below the table")
        frame = frame.iloc[:-1]
    return frame


def drop_sums(frame: pd.DataFrame) -> pd.DataFrame:
    """Remove a last row whose every number is the sum of its column, whatever its label."""
    if len(frame) < 4:
        return frame
    telling = 0
    for _, column in frame.items():
        if column.dtype.kind in "if" and pd.notna(last := column.iloc[-1]):
            above = column.iloc[:-1]
            if not np.isclose(above.sum(), last, rtol=1e-4):
                return frame
            telling += last > above.max()
    if telling < 2:
        return frame
    report_left_out([frame.index[-1]], "the sums of the columns")
    return frame.iloc[:-1]


def _without(frame: pd.DataFrame, lines: list[int]) -> pd.DataFrame:
    return frame.drop(index=lines) if lines else frame


def _texts(cells: pd.Series) -> Row:
    return ["" if pd.isna(cell) else tidy(str(cell)) for cell in cells.tolist()]


def _empty_rows(frame: pd.DataFrame) -> list[int]:
    """Find the empty rows of a sheet. Those of a text file never reach the frame."""
    if (frame.dtypes != "object").any():
        return []
    positions = np.arange(len(frame))
    for _, column in frame.items():
        positions = positions[column.to_numpy()[positions] == ""]
    return frame.index[positions].tolist()


def _repeated_headers(frame: pd.DataFrame) -> list[int]:
    named = [name for name in frame.columns if not name.startswith(UNNAMED)][:5]
    if len(named) < 2 or (frame.dtypes[named] != "object").any():
        return []
    lines = frame.index
    for name in named:
        cells = frame.loc[lines, name]
        lines = lines[cells.map(tidy).str.casefold() == name.strip().casefold()]
        if lines.empty:
            break
    return lines.tolist()


def _starts_with_units(frame: pd.DataFrame) -> bool:
    first = _texts(frame.iloc[0])
    if any(map(parse_number, first)):
        return False
    if set(first) == {"", "-"}:
        return True
    words = [
        (cell, frame.iloc[1:HEAD_ROWS, position])
        for position, cell in enumerate(first)
        if not is_no_value(cell)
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
    # In a column of levels, "Total" can be a kind of surgery; `drop_sums` then decides.
    return above.is_unique or _all_numbers(above) or not any(_texts(above))
