"""One sheet of an Excel or OpenDocument workbook."""

import datetime
import io
import re
import zipfile

import pandas as pd

from pyro_survlda.data.files.column_types import tidy
from pyro_survlda.data.files.header import HEAD_ROWS, find_header, header_names
from pyro_survlda.data.files.limits import check_limit
from pyro_survlda.data.files.request import Request
from pyro_survlda.data.files.rows import subjects
from pyro_survlda.errors import InputError, Option

_EXTENT = re.compile(rb'dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,9})"')


def read_workbook(data: bytes, request: Request) -> pd.DataFrame:
    """Return the subjects of one sheet, by row number."""
    _check_size(data)
    sheet = request.sheet
    with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
        sheets = book.sheet_names
        # A name wins over a position, since a sheet can be called "2020".
        by_name = {str(position): name for position, name in enumerate(sheets)}
        by_name |= {name.strip().casefold(): name for name in sheets}
        chosen = sheets[0] if sheet is None else by_name.get(str(sheet).strip().casefold())
        if chosen is None:
            raise InputError(f"The workbook has no sheet {sheet!r}, only {sheets}.")
        cells = book.parse(chosen, header=None, dtype=object, na_filter=False)
    try:
        return _read_cells(cells, request)
    except InputError as error:
        if len(sheets) == 1:
            raise
        hint = f" This is sheet {chosen!r}; choose among {sheets} with ", Option("sheet"), "."
        raise type(error)(*error.parts, *hint, column=error.column) from None


def _check_size(data: bytes) -> None:
    """Refuse a zipped workbook by the sizes that it declares, before anything is unpacked."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_limit("bytes", sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                if extent := _EXTENT.search(part.read(4096)):
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(extent[1])))
                    check_limit("cells in one sheet", width * int(extent[2]))


def _read_cells(cells: pd.DataFrame, request: Request) -> pd.DataFrame:
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any()].rename(index=lambda row: row + 1)
    head = [[tidy(str(cell)) for cell in row] for row in cells.iloc[:HEAD_ROWS].to_numpy()]
    position = find_header(head, request.wanted)
    names = header_names(head[position], cells.index[position], request.wanted)
    body = cells.iloc[position + 1 :].set_axis(names, axis=1)
    texts = {name: body[name].map(str if name in request.keep else _as_text) for name in names}
    frame = subjects(pd.DataFrame(texts, dtype=object), request, set())
    for name in frame.columns.difference(request.keep):
        if any(isinstance(cell, datetime.date) for cell in body[name]):
            dates = pd.to_datetime(frame[name], format="%Y-%m-%d %H:%M:%S", errors="coerce")
            if (dates.notna() | frame[name].isna()).all():
                frame[name] = dates
    return frame


def _as_text(cell: object) -> str:
    # A stored 1.234 gets a fourth decimal, so that it cannot be taken for 1234.
    if isinstance(cell, float) and str(cell)[-4:-3] == "." and "e" not in str(cell):
        return f"{cell}0"
    return str(cell)
