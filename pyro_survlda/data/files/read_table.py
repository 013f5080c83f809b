"""`read_table`: from a path to a frame with one row per subject."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pyro_survlda.data.files.column_types import convert_columns
from pyro_survlda.data.files.delimited import ROW_NAMES, read_delimited
from pyro_survlda.data.files.header import UNNAMED, column_names
from pyro_survlda.data.files.limits import check_shape
from pyro_survlda.data.files.rows import drop_other_rows, drop_sums
from pyro_survlda.data.files.source import load
from pyro_survlda.data.files.typed import check_parquet_size, read_typed
from pyro_survlda.data.files.workbook import (
    check_workbook_size,
    load_sheet,
    restore_dates,
    sheet_rows,
)
from pyro_survlda.data.labels import as_list
from pyro_survlda.errors import InputError


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    text_columns: Sequence[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read a table as it was saved, with its titles, notes and totals left out.

    Parameters
    ----------
    path : path
        A local text, Excel, Parquet, Stata or SAS file, which may be packed as gz, bz2, xz or
        zip. The extension tells the format; any unknown one means text.
    columns : sequence of str
        Names that must be there. They help to find the header, match whatever their case and
        spacing, and come back spelled as given here. All other columns are returned too.
    text_columns : sequence of str
        Like `columns`, but the cells of a text file or sheet stay as typed: for identifiers.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0. The default is the first.
    encoding : str, optional
        Needed for text that is not UTF-8, UTF-16 or Windows-1252.
    separator : str, optional
        One character, or "tab". Found from the first rows by default.
    decimal : {".", ","}, optional
        Needed only where no number in the file settles what 1.234 or 1,234 means.

    Returns
    -------
    DataFrame
        Indexed from 0, or by the row names of a file from R's ``write.table``.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous or too large, or lacks a named column.
    """
    keep = as_list(text_columns)
    wanted = [*dict.fromkeys(as_list(columns) + keep)]
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character such as ';', not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    path = Path(path).expanduser()
    data, kind = load(path)
    if sheet is not None and kind != "workbook":
        raise InputError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")

    if kind == "text":
        rows, marks = read_delimited(
            data, wanted=wanted, keep=keep, encoding=encoding, separator=separator, decimal=decimal
        )
        frame = _subjects(rows, keep, decimal, marks)
    elif kind == "workbook":
        frame = _read_workbook(data, path, sheet, wanted, keep, decimal)
    else:
        with _reading(path, kind):
            if kind == "Parquet":
                check_parquet_size(data)
            frame = read_typed(data, kind, encoding)
        check_shape(*frame.shape)
        _require_rows(frame)
        frame.columns = column_names([*map(str, frame.columns)], wanted)

    if ROW_NAMES in frame:
        frame.index = pd.Index(frame.pop(ROW_NAMES).to_numpy())
    else:
        frame.index = pd.RangeIndex(len(frame))
    return frame


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file in a reader's failure; damaged files raise errors of every class."""
    try:
        yield
    except Exception as error:
        raise InputError(f"Cannot read {path.name} as a {kind} file: {error}") from error


def _read_workbook(
    data: bytes,
    path: Path,
    sheet: str | int | None,
    wanted: list[str],
    keep: list[str],
    decimal: str | None,
) -> pd.DataFrame:
    with _reading(path, "workbook"):
        check_workbook_size(data)
        cells, other_sheets = load_sheet(data, sheet)
    try:
        rows, dates = sheet_rows(cells, wanted, keep)
        frame = _subjects(rows, keep, decimal, set())
    except ValueError as error:
        raise InputError(f"{error}{other_sheets}") from None
    for name in frame.columns.intersection(dates):
        frame[name] = restore_dates(frame[name])
    return frame


def _subjects(
    rows: pd.DataFrame, keep: list[str], decimal: str | None, marks: set[str]
) -> pd.DataFrame:
    rows = drop_other_rows(rows)
    _require_rows(rows)
    frame = drop_sums(convert_columns(rows, keep=keep, decimal=decimal, marks=marks))
    for name in frame.columns:
        if name.startswith(UNNAMED) and frame[name].isna().all():
            del frame[name]
    return frame


def _require_rows(frame: pd.DataFrame) -> None:
    if frame.empty:
        raise InputError("The table has a header but no rows. Export it again with its data.")
