"""SAS, Stata and SPSS files, through pyreadstat."""

import codecs
import io
import re
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.gaps import is_no_value
from pyro_survlda.data.cells.levels import spell
from pyro_survlda.data.files.limits import LIMITS, check_shape
from pyro_survlda.data.files.source import text_encoding

_READERS = {
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
    "Stata": "read_dta",
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
}
_DAY = 86_400_000
# By program: its first day, and the milliseconds per unit of each display format of dates.
# pyreadstat's own lists lack many formats, and it wraps durations at 24 hours.
_CALENDARS = {
    "SAS": (
        "1960-01-01",
        {
            r"DATETIME|DATEAMPM|MDYAMPM|DT[DMWY]|NLDATM|EURDFDT|(E|B|IS)8601D[NTXZ]": 1000,
            r"DATE|DDMMYY|MMDDYY|YYMM|MMYY|MONYY|YYMON|YYQ|W(EEK|ORD)DAT|JULIAN|NLDATE|EURDF"
            r"|(E|B|IS)8601DA": _DAY,
        },
    ),
    "Stata": ("1960-01-01", {r"%-?t[cC]": 1, r"%-?t?d": _DAY}),
    "SPSS": ("1582-10-14", {r"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR": 1000}),
}
_STATA_PERIODS = {"%tw": 52, "%tm": 12, "%tq": 4, "%th": 2}  # in a year


def read_statistical(data: bytes, kind: str, encoding: str | None) -> pd.DataFrame:
    """Read a file of a kind in `_READERS`. Tagged and user-defined missing values are gaps."""
    import pyreadstat

    read, is_transport = getattr(pyreadstat, _READERS[kind]), kind == "SAS transport"
    options: dict[str, Any] = {"disable_datetime_conversion": True}
    if is_transport:
        options["encoding"] = "latin1"  # it names no encoding, and this one keeps every byte
    elif encoding and kind != "SPSS portable":
        options["encoding"] = codecs.lookup(encoding).name
    about = read(io.BytesIO(data), metadataonly=True, **options)[1]
    width = max(1, about.number_columns)
    row_bytes = max(1, sum(about.variable_storage_width.values()))
    check_shape(_transport_rows(data, row_bytes) if is_transport else about.number_rows or 0, width)
    # Some files do not state their rows, so reading stops one row past the limits.
    most_rows = min(LIMITS["rows"], LIMITS["cells"] // width) + 1
    frame, about = read(io.BytesIO(data), row_limit=most_rows, **options)
    check_shape(*frame.shape)

    texts = [name for name, held in about.readstat_variable_types.items() if held == "string"]
    if is_transport:
        _decode(frame, texts, encoding)
    columns = {}
    for name, column in frame.items():
        if name in texts:
            column = column.mask(column == "")
        elif about.readstat_variable_types[name] == "float":
            column = column.astype(np.float32)  # so that 1.2 prints as it was typed
        else:
            column = _as_dates(pd.to_numeric(column), kind, about.original_variable_types[name])
        columns[name] = _labelled(column, about.variable_value_labels.get(name, {}))
    return pd.DataFrame(columns)


def _transport_rows(data: bytes, row_bytes: int) -> int:
    """The number of rows, which the file does not state; its blank padding may count as some."""
    if data.count(b"HEADER RECORD*******MEMB") > 1:
        raise ValueError("it holds several data sets; export the one that you need")
    rows, left_over = divmod(len(data) - data.index(b"HEADER RECORD*******OBS") - 80, row_bytes)
    if len(data) % 80 or data[len(data) - left_over :].strip(b" \0"):
        raise ValueError("it is cut short, since it does not end with a whole row")
    return rows


def _decode(frame: pd.DataFrame, texts: list[str], encoding: str | None) -> None:
    stored = {cell: cell.encode("latin1") for name in texts for cell in frame[name].unique()}
    encoding = encoding or text_encoding(b"\n".join(stored.values()))
    decoded = {cell: raw.decode(encoding) for cell, raw in stored.items()}
    for name in texts:
        frame[name] = frame[name].map(decoded.get)


def _as_dates(column: pd.Series, kind: str, display: str | None) -> pd.Series:
    """The numbers as dates, if they are shown as such."""
    origin, formats = _CALENDARS[kind.split()[0]]
    display = display or ""
    if periods := _STATA_PERIODS.get(display[:3]):
        years, part = np.divmod(column.to_numpy(float), periods)
        months, days = (0, 7 * part) if periods == 52 else (part * 12 // periods, 0 * part)
        start = np.datetime64(origin, "M") + (12 * years + months).astype("timedelta64[M]")
        return pd.Series(start + days.astype("timedelta64[D]"))
    for pattern, unit in formats.items():
        if re.match(pattern, display):
            elapsed = (column.to_numpy(float) * unit).round().astype("timedelta64[ms]")
            return pd.Series(np.datetime64(origin) + elapsed)
    return column


def _labelled(column: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """The labels of a column of codes; the numbers of a measurement with a few labelled values."""
    if column.dtype.kind != "O":  # the letters among the codes are tagged missing values
        labels = {code: label for code, label in labels.items() if not isinstance(code, str)}
    if not labels or column.dtype.kind == "M":
        return column
    codes = sorted(column.dropna().unique())
    # 0 and 1 start a scale, where "None" is an answer; 99 for "Unknown" is no number.
    no_value = [code for code, label in labels.items() if is_no_value(label) and code not in (0, 1)]
    # A scale with its ends and middle labelled is still a measurement.
    n_unlabelled = sum(code not in labels for code in codes)
    if len(labels) - len(no_value) < 2 or 3 * n_unlabelled >= len(codes):
        return column.mask(column.isin(no_value))
    names = {code: labels.get(code) or spell(code) for code in codes}
    return column.map(names).astype(pd.CategoricalDtype([*dict.fromkeys(names.values())], True))
