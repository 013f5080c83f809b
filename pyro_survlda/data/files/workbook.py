"""One sheet of an Excel or OpenDocument workbook."""

import datetime
import io
import re
import zipfile
from collections.abc import Sequence

import pandas as pd

from pyro_survlda.data.files.column_types import tidy
from pyro_survlda.data.files.header import HEAD_ROWS, find_header, header_names
from pyro_survlda.data.files.limits import check_limit

_EXTENT = re.compile(rb'dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,9})"')


def load_sheet(data: bytes, sheet: str | int | None) -> tuple[pd.DataFrame, str]:
    """Return a sheet's cells, and a hint that names the other sheets."""
    with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
        sheets = book.sheet_names
        # A name wins over a position, since a sheet can be called "2020".
        by_name = {str(position): name for position, name in enumerate(sheets)}
        by_name |= {name.strip().casefold(): name for name in sheets}
        chosen = sheets[0] if sheet is None else by_name.get(str(sheet).strip().casefold())
        if chosen is None:
            raise LookupError(f"it has no sheet {sheet!r}, only {sheets}")
        cells = book.parse(chosen, header=None, dtype=object, na_filter=False)
    hint = f" This is sheet {chosen!r}; choose among {sheets} with sheet= (--sheet)."
    return cells, hint if len(sheets) > 1 else ""


def check_workbook_size(data: bytes) -> None:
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


def sheet_rows(
    cells: pd.DataFrame, wanted: Sequence[str], keep: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows below the header as strings by row number, and the columns of dates."""
    cells = cells.loc[:, (cells != "").any()]
    head = [[tidy(str(cell)) for cell in row] for row in cells.iloc[:HEAD_ROWS].to_numpy()]
    position = find_header(head, wanted)
    names = header_names(head[position], position + 1, wanted)
    columns, dates = {}, []
    for name, column in zip(names, cells.to_numpy()[position + 1 :].T, strict=True):
        columns[name] = [*map(str if name in keep else _as_text, column)]
        if name not in keep and any(isinstance(cell, datetime.date) for cell in column):
            dates.append(name)
    return pd.DataFrame(columns, index=cells.index[position + 1 :] + 1, dtype=object), dates


def restore_dates(column: pd.Series) -> pd.Series:
    """Return the column as dates, unless text that is no date stands among them."""
    dates = pd.to_datetime(column, format="%Y-%m-%d %H:%M:%S", errors="coerce")
    return dates if (dates.notna() | column.isna()).all() else column


def _as_text(cell: object) -> str:
    # A stored 1.234 gets a fourth decimal, so that it cannot be taken for 1234.
    if isinstance(cell, float) and str(cell)[-4:-3] == "." and "e" not in str(cell):
        return f"{cell}0"
    return str(cell)
