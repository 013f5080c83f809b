"""The filled cells of a sheet, at a cost that follows their number and not their distance.

calamine is several times faster than openpyxl, but builds the whole rectangle around the cells:
half a terabyte for one stray cell in the far corner.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from typing import IO, Any

from pyro_survlda.data.files.limits import check_limit

Cells = dict[int, dict[int, Any]]  # by row number, then by column
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_EMPTY_ROWS = re.compile(
    rb'rows-repeated="\d{3,}"'
    rb"(?=[^>]*>\s*(?:<table:table-cell(?![^>]*value)[^>]*/>\s*)*</table:table-r)"
)
_EMPTY_CELLS = 2_000_000  # that calamine may build, at 32 bytes each


class Workbook:
    """The sheets of a file in any workbook format."""

    def __init__(self, data: bytes) -> None:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        self._data, self._is_scattered = data, False
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_limit("bytes", sum(part.file_size for part in archive.infolist()))
                parts = [name for name in archive.namelist() if re.search(r"sheets/.*xml$", name)]
                self._is_scattered = any(_is_scattered(archive.open(name)) for name in parts)
                if "content.xml" in archive.namelist():
                    data = _without_long_gaps(archive)
        self._book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.first_visible = min(sheets, key=lambda s: s.visible != SheetVisibleEnum.Visible).name

    def cells(self, name: str) -> Cells:
        """The cells of a sheet that hold more than spaces."""
        rows, n_filled = {}, 0
        for number, row in enumerate(self._rows(name), 1):
            if row.count("") < len(row) and (filled := _filled(row)):
                rows[number] = filled
                n_filled += len(filled)
                check_limit("cells in one sheet", n_filled)
        return rows

    def _rows(self, name: str) -> Iterable[Sequence[Any]]:
        if not self._is_scattered:
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=False)
            return sheet.iter_rows() if sheet.height else []
        import openpyxl

        streamed = openpyxl.load_workbook(io.BytesIO(self._data), read_only=True, data_only=True)[
            name
        ]
        streamed.reset_dimensions()  # or each row is padded to the farthest column
        return streamed.iter_rows(values_only=True)


def _without_long_gaps(archive: zipfile.ZipFile) -> bytes:
    """An OpenDocument file, which openpyxl cannot read, with each long run of empty rows as one."""
    with zipfile.ZipFile(shortened := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, _EMPTY_ROWS.sub(b'rows-repeated="1"', archive.read(name)))
    return shortened.getvalue()


def _filled(row: Sequence[Any]) -> dict[int, Any]:
    return {
        column: cell
        for column, cell in enumerate(row)
        if cell is not None and (not isinstance(cell, str) or cell.strip())
    }


def _is_scattered(xml: IO[bytes]) -> bool:
    """Whether the rectangle around a sheet's filled cells is mostly empty, and large."""
    letters, height, n_filled, rest = {b"A"}, 0, 0, b""
    while piece := xml.read(2**22):
        text, _, rest = (rest[:1000] + piece).rpartition(b"<")
        if found := _FILLED_CELL.findall(text):
            letters.update(column for column, _ in found)
            height, n_filled = max(height, int(found[-1][1])), n_filled + len(found)
            check_limit("rows", height)
            check_limit("cells in one sheet", n_filled)
    width = max(sum((c - 64) * 26**i for i, c in enumerate(name[::-1])) for name in letters)
    return height * width > 2 * n_filled + _EMPTY_CELLS
