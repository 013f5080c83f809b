"""Formats that store their own column names and types: Parquet, Stata and SAS."""

import io

import numpy as np
import pandas as pd

from pyro_survlda.data.files.limits import check_limit, check_shape


def check_parquet_size(data: bytes) -> None:
    """Refuse a Parquet file by its footer, before anything is unpacked."""
    from pyarrow.parquet import read_metadata

    footer = read_metadata(io.BytesIO(data))
    check_shape(footer.num_rows, footer.num_columns)
    groups = map(footer.row_group, range(footer.num_row_groups))
    check_limit("bytes", sum(group.total_byte_size for group in groups))


def read_typed(data: bytes, kind: str, encoding: str | None) -> pd.DataFrame:
    """Read a file of the given kind: "Parquet", "Stata", "sas7bdat" or "xport"."""
    stream = io.BytesIO(data)
    if kind == "Parquet":
        frame = pd.read_parquet(stream)
        stored = [name for name in frame.index.names if name and name not in frame.columns]
        return frame.reset_index(stored) if stored else frame
    if kind == "Stata":
        frame = pd.read_stata(stream)
    elif kind == "sas7bdat":
        frame = pd.read_sas(stream, format=kind, encoding=encoding or "infer")
    else:
        frame = pd.read_sas(stream, format=kind, encoding=encoding or "cp1252")
        # pandas decodes the format's zero as the smallest IBM float.
        frame = frame.replace(16.0**-65, 0.0)
    # Stata and SAS have no missing string other than the empty one.
    for name in frame.columns:
        if frame[name].dtype.kind == "O" and frame[name].dtype != "category":
            frame[name] = frame[name].where(frame[name] != "", np.nan)
    return frame
