"""Formats that store their own column names and types: Parquet, SAS, Stata and SPSS."""

import io

import pandas as pd

from pyro_survlda.data.files.header import column_names
from pyro_survlda.data.files.limits import check_limit, check_shape
from pyro_survlda.data.files.request import Request
from pyro_survlda.data.files.rows import require_rows
from pyro_survlda.data.files.statistical import read_statistical


def read_typed(data: bytes, kind: str, request: Request) -> pd.DataFrame:
    """Read a file that is neither text nor a workbook."""
    is_parquet = kind == "Parquet"
    frame = (
        _parquet(io.BytesIO(data)) if is_parquet else read_statistical(data, kind, request.encoding)
    )
    require_rows(frame.size)
    frame.columns = column_names([*map(str, frame.columns)], request.wanted)
    return frame


def _parquet(stream: io.BytesIO) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    footer = read_metadata(stream)
    check_shape(footer.num_rows, footer.num_columns)
    groups = map(footer.row_group, range(footer.num_row_groups))
    check_limit("bytes", sum(group.total_byte_size for group in groups))
    frame = pd.read_parquet(stream)
    stored = [name for name in frame.index.names if name and name not in frame.columns]
    return frame.reset_index(stored) if stored else frame
