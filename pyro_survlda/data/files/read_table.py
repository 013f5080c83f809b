"""`read_table`: from a path to a frame with one row per subject."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pyro_survlda.data.files.delimited import ROW_NAMES, read_delimited
from pyro_survlda.data.files.request import Request
from pyro_survlda.data.files.source import load
from pyro_survlda.data.files.typed import read_typed
from pyro_survlda.data.files.workbook import read_workbook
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
        A local text, Excel, Parquet, SAS, Stata or SPSS file, which may be packed as gz, bz2, xz
        or zip. The extension tells the format; any unknown one means text.
    columns : sequence of str
        Names that must be there. They help to find the header, match whatever their case and
        spacing, and come back spelled as given here. All other columns are returned too.
    text_columns : sequence of str
        Like `columns`, but the cells of a text file or sheet stay as typed: for identifiers.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0. The default is the first visible one.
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
    InputError
        If the file is damaged, ambiguous or too large, or lacks a named column.
    """
    keep = as_list(text_columns)
    wanted = [*dict.fromkeys(as_list(columns) + keep)]
    separator = "\t" if separator in ("tab", r"\t") else separator
    request = Request(wanted, keep, sheet, encoding, separator, decimal)
    path = Path(path).expanduser()
    data, kind = load(path)
    if sheet is not None and kind != "workbook":
        raise InputError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")
    try:
        if kind == "text":
            frame = read_delimited(data, request)
        elif kind == "workbook":
            frame = read_workbook(data, request)
        else:
            frame = read_typed(data, kind, request)
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:  # damaged files raise errors of every class
        raise InputError(f"Cannot read {path.name} as a {kind} file: {error}") from error
    frame.index = frame.pop(ROW_NAMES).to_numpy() if ROW_NAMES in frame else range(len(frame))
    return frame
