"""Reading the files that the flags name."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from pyro_survlda.errors import InputError
from pyro_survlda.reader import read_table

_ABSENT = "Header: the data has no column "


class AbsentColumn(InputError):
    """A file lacks a column that was asked for."""


def read_file(
    path: Path,
    sheet: str | None,
    args: Namespace,
    wanted: Mapping[str, str],
    as_typed: Iterable[str | None],
) -> pd.DataFrame:
    """A table whose index is R's row names, or else counts the rows of data from 1.

    `wanted` maps each column that must be there to what asks for it.
    """
    try:
        table = read_table(
            path,
            columns=list(wanted),
            text_columns=[name for name in as_typed if name],
            sheet=sheet,
            encoding=args.encoding,
            separator=args.separator,
            decimal=args.decimal,
        )
    except ValueError as error:
        rest = str(error).removeprefix(_ABSENT)
        if asker := next((why for name, why in wanted.items() if rest.startswith(repr(name))), ""):
            raise AbsentColumn(f"{asker}: {path} has no column {rest}") from None
        if path != args.file and path.name not in rest:
            raise InputError(f"{path}: {error}") from None
        raise
    if isinstance(table.index, pd.RangeIndex) or not table.index.is_unique:
        table.index = pd.RangeIndex(1, len(table) + 1)
    return table.rename_axis("row")


def identified(results: pd.DataFrame, table: pd.DataFrame, id_col: str | None) -> pd.DataFrame:
    """Results for some rows of the table, indexed by their identifier if there is one."""
    return results if id_col is None else results.set_index(table.loc[results.index, id_col])
