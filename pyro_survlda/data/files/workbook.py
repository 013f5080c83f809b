"""One sheet of an Excel or OpenDocument workbook."""

import datetime
from collections import Counter
from collections.abc import Mapping

import pandas as pd

from pyro_survlda.data.files.column_types import tidy
from pyro_survlda.data.files.header import HEAD_ROWS, find_header, header_names
from pyro_survlda.data.files.limits import check_limit
from pyro_survlda.data.files.request import Request
from pyro_survlda.data.files.rows import report_left_out, subjects
from pyro_survlda.data.files.sheet_cells import Cells, Workbook
from pyro_survlda.errors import InputError, Option


def read_workbook(data: bytes, request: Request) -> pd.DataFrame:
    """Return the subjects of one sheet, by row number."""
    book, sheet = Workbook(data), request.sheet
    # A name wins over a position, since a sheet can be called "2020".
    by_name = {str(position): name for position, name in enumerate(book.names)}
    by_name |= {name.strip().casefold(): name for name in book.names}
    chosen = book.first_visible if sheet is None else by_name.get(str(sheet).strip().casefold())
    if chosen is None:
        raise InputError(f"The workbook has no sheet {sheet!r}, only {book.names}.")
    try:
        return _read_cells(_without_strays(book.cells(chosen)), request)
    except InputError as error:
        if len(book.names) == 1:
            raise
        hint = f" This is sheet {chosen!r}; choose among {book.names} with ", Option("sheet"), "."
        raise type(error)(*error.parts, *hint, column=error.column) from None


def _without_strays(rows: Cells) -> pd.DataFrame:
    """The filled rows and columns, but for lone cells that lie apart, below or to the right."""
    strays = _lone_lines({number: len(row) for number, row in rows.items()})
    report_left_out(strays, "a lone cell below the table")
    for number in strays:
        del rows[number]
    filled = Counter(column for row in rows.values() for column in row)
    aside = _lone_lines(filled)
    touched = [number for number, row in rows.items() if not row.keys().isdisjoint(aside)]
    report_left_out(touched, "a lone cell beside the table", "part of line")
    columns = sorted(filled.keys() - aside)
    check_limit("cells in one sheet", len(rows) * len(columns))
    rows = {number: row for number, row in rows.items() if not row.keys() <= set(aside)}
    grid = [[row.get(column, "") for column in columns] for row in rows.values()]
    return pd.DataFrame(grid, index=[*rows], dtype=object)


def _lone_lines(filled: Mapping[int, int]) -> list[int]:
    """The last rows or columns, from an empty one on, if each has just one filled cell."""
    last = max((line for line, count in filled.items() if count > 1), default=0)
    while last + 1 in filled:
        last += 1
    lone = sorted(line for line in filled if line > last)
    return lone if 2 * len(lone) < len(filled) else []  # or they are a table of one column


def _read_cells(cells: pd.DataFrame, request: Request) -> pd.DataFrame:
    head = [[tidy(_as_typed(cell)) for cell in row] for row in cells.iloc[:HEAD_ROWS].to_numpy()]
    position = find_header(head, request.wanted)
    names = header_names(head[position], cells.index[position], request.wanted)
    body = cells.iloc[position + 1 :].set_axis(names, axis=1)
    texts = {n: body[n].map(_as_typed if n in request.keep else _unambiguous) for n in names}
    frame = subjects(pd.DataFrame(texts, dtype=object), request, set())
    for name in frame.columns.difference(request.keep):
        if any(isinstance(cell, datetime.date) for cell in body[name]):
            dates = pd.to_datetime(frame[name], format="%Y-%m-%d %H:%M:%S", errors="coerce")
            if (dates.notna() | frame[name].isna()).all():
                frame[name] = dates
    return frame


def _as_typed(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return f"{cell} 00:00:00" if type(cell) is datetime.date else str(cell)


def _unambiguous(cell: object) -> str:
    # A stored 1.234 gets a fourth decimal, so that it cannot be taken for 1234.
    text = _as_typed(cell)
    return (
        f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text
    )
