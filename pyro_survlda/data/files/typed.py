"""Formats that store their own column names and types: Parquet, Stata and SAS."""

import io

import numpy as np
import pandas as pd

from pyro_survlda.data.files.header import column_names
from pyro_survlda.data.files.limits import check_limit, check_shape
from pyro_survlda.data.files.request import Request
from pyro_survlda.data.files.rows import require_rows


def read_typed(data: bytes, kind: str, request: Request) -> pd.DataFrame:
    """Read a file of the given kind: "Parquet", "Stata", "sas7bdat" or "xport"."""
    stream = io.BytesIO(data)
    frame = _parquet(stream) if kind == "Parquet" else _statistical(stream, kind, request.encoding)
    check_shape(*frame.shape)
    require_rows(frame.size)
    return frame.set_axis(column_names([*map(str, frame.columns)], request.wanted), axis=1)


def _parquet(stream: io.BytesIO) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    footer = read_metadata(stream)
    check_shape(footer.num_rows, footer.num_columns)
    groups = map(footer.row_group, range(footer.num_row_groups))
    check_limit("bytes", sum(group.total_byte_size for group in groups))
    frame = pd.read_parquet(stream)
    stored = [name for name in frame.index.names if name and name not in frame.columns]
    return frame.reset_index(stored) if stored else frame


def _statistical(stream: io.BytesIO, kind: str, encoding: str | None) -> pd.DataFrame:
    if kind == "Stata":
        frame = pd.read_stata(stream)
    elif kind == "sas7bdat":
        frame = pd.read_sas(stream, format=kind, encoding=encoding or "infer")
    else:
        frame = pd.read_sas(stream, format=kind, encoding=encoding or "cp1252")
        # pandas decodes the format's zero as the smallest IBM float.
        frame = frame.replace(16.0**-65, 0.0)
    # Stata and SAS have no missing string other than the empty one.
    return frame.replace("", np.nan)
