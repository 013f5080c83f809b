"""Reading the files that the flags name."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from pyro_survlda.data.files.header import AbsentColumn
from pyro_survlda.errors import InputError
from pyro_survlda.reader import read_table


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
    except AbsentColumn as error:
        asker = wanted.get(str(error.column), "A column is absent")
        raise AbsentColumn(f"{asker}: {path}", *error.parts[1:]) from None
    except InputError as error:
        raise (error if path == args.file else InputError(f"{path}: ", *error.parts)) from None
    if isinstance(table.index, pd.RangeIndex) or not table.index.is_unique:
        table.index = pd.RangeIndex(1, len(table) + 1)
    return table.rename_axis("row")


def identified(results: pd.DataFrame, table: pd.DataFrame, id_col: str | None) -> pd.DataFrame:
    """Results for some rows of the table, indexed by their identifier if there is one."""
    return results if id_col is None else results.set_index(table.loc[results.index, id_col])
