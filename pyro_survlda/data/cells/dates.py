"""Dates as they are spelled, and follow-up time from two of them."""

import datetime
import re

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.gaps import is_no_value
from pyro_survlda.data.cells.levels import spell
from pyro_survlda.data.labels import require_columns
from pyro_survlda.errors import InputError, Option

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: month for month, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, None)}
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_NAME = f"(?P<name>{'|'.join(_MONTH)})"
_CLOCK = (
    r"(?:(?:t|:|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_SPELLINGS = [
    re.compile(r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?" + date + _CLOCK)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?P<first>\d\d?)[-/.] ?(?P<second_part>\d\d?)[-/.] ?{_YEAR}",
        rf"{_DAY}[-/. ]*{_NAME}[-/., ]*{_YEAR}",
        rf"{_NAME}[-/. ]+{_DAY}[-/., ]+{_YEAR}",
        rf"(?P<year>\d{{4}})[-/. ]{_NAME}[-/. ]{_DAY}",
    )
]
_MONTH_ALONE = re.compile(rf"(?:19|20)\d\d-(?:0\d|1[012])|{_NAME}\.?[- ]\d{{4}}")
# Spreadsheets count days from here. Four-digit numbers are refused, as they may be years.
_EPOCH, _SERIAL = datetime.datetime(1899, 12, 30), re.compile(r"\d{5}(?:\.\d+)?")
_SHORT_YEARS_SPAN = 60  # years; dates further apart may include births, a century earlier


def is_date(cell: str) -> bool:
    """Whether the cell is written as a date or a month, and not as a plain number."""
    return not cell.isdigit() and bool(_parts(cell) or _MONTH_ALONE.fullmatch(cell.lower()))


def days_between(
    frame: pd.DataFrame, start_col: str, end_col: str, *, day_first: bool | None = None
) -> pd.Series:
    """Return the days from each row's start date to its end date.

    Parameters
    ----------
    frame : DataFrame
    start_col, end_col : str
        Columns of dates, of text in any usual spelling, or of a spreadsheet's day numbers.
    day_first : bool, optional
        Whether 03/01/2020 is 3 January. By default it is the one order in which all the dates
        of both columns exist.

    Returns
    -------
    Series
        Floats in the frame's index, missing where either date is.

    Raises
    ------
    InputError
        If a cell is no date, the order or century is unclear, or an end precedes its start.
    """
    require_columns([start_col, end_col], frame.columns, "Dates")
    both = pd.concat([frame[start_col].astype(object), frame[end_col].astype(object)])
    codes, distinct = pd.factorize(both.to_numpy())
    cells = [*map(spell, distinct)]

    def where(code: int) -> str:
        column, row = divmod(int(np.argmax(codes == code)), len(frame))
        return f"{cells[code]!r} (column {(start_col, end_col)[column]!r}, row {frame.index[row]})"

    parts = [_parts(cell) for cell in cells]
    present = np.array([not is_no_value(cell) for cell in cells], dtype=bool)
    readings = {
        order: np.array([_day(*pair, order) for pair in zip(cells, parts, strict=True)])
        for order in ((True, False) if day_first is None else (day_first,))
    }
    failures = [present & np.isnan(days) for days in readings.values()]
    if (never := np.logical_and.reduce(failures)).any():
        order = {None: "", True: " with the day first", False: " with the month first"}[day_first]
        raise InputError(
            f"{where(int(never.argmax()))} is not a date{order}. Write it like 2020-01-31, "
            "or leave the cell empty."
        )
    valid = [d for d, failed in zip(readings.values(), failures, strict=True) if not failed.any()]
    if not valid:
        raise InputError(
            f"{where(int(failures[1].argmax()))} has the day first, but "
            f"{where(int(failures[0].argmax()))} has the month first. Write all dates one way."
        )
    if (differs := present & (valid[0] != valid[-1])).any():
        raise InputError(
            f"{where(int(differs.argmax()))} can have the day or the month first, and no other "
            "date tells which. Say which with ",
            Option("day_first"),
            ".",
        )
    short = next((i for i, found in enumerate(parts) if found and len(found["year"]) == 2), None)
    if short is not None and day_first is None and re.match(r"\d\d-\d\d-", cells[short]):
        raise InputError(
            f"{where(short)} can have the year first or last. Write years with four digits, "
            "or if the year is last, give ",
            Option("day_first"),
            ".",
        )
    if short is not None and np.ptp(valid[0][present]) > _SHORT_YEARS_SPAN * 365.25:
        raise InputError(
            f"{where(short)} has a two-digit year, and the dates span too long to tell its "
            "century. Write years with four digits."
        )

    # The code of a missing cell is -1, which picks the appended NaN.
    start, end = np.append(valid[0], np.nan)[codes].reshape(2, -1)
    # An end with no time of day is not before a start on the same day.
    days = np.where((end < start) & (end == np.floor(start)), 0.0, end - start)
    if (backwards := days < 0).any():
        rows = frame.loc[backwards, [start_col, end_col]].head(3)
        shown = "; ".join(f"row {row}: {a} to {b}" for row, a, b in rows.itertuples())
        raise InputError(
            f"{end_col!r} is before {start_col!r} in {backwards.sum()} of {len(days)} rows "
            f"({shown}). Correct those dates, or swap the two columns."
        )
    return pd.Series(days.round(8), index=frame.index, name="days")


def _parts(cell: str) -> dict[str, str] | None:
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(cell.lower()):
            return {name: part for name, part in match.groupdict().items() if part}
    return None


def _day(cell: str, parts: dict[str, str] | None, day_first: bool) -> float:
    """Return the date in days since `_EPOCH`, or NaN if there is no such date."""
    if parts is None:
        return float(cell) if _SERIAL.fullmatch(cell) else np.nan
    if "first" in parts:
        day, month = map(int, (parts["first"], parts["second_part"])[:: 1 if day_first else -1])
    else:
        day = int(parts["day"])
        month = _MONTH[parts["name"]] if "name" in parts else int(parts["month"])
    year, hour = int(parts["year"]), int(parts.get("hour", 0))
    if len(parts["year"]) == 2:
        this_year = datetime.date.today().year
        year = this_year - (this_year - year) % 100
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        moment = datetime.datetime(year, month, day, hour, int(parts.get("minute", 0)))
    except ValueError:
        return np.nan
    zone = parts.get("zone", "+0")
    offset = int(zone) * 3600 + int(zone[0] + parts.get("zone_minutes", "0")) * 60
    return ((moment - _EPOCH).total_seconds() + float(parts.get("second", 0)) - offset) / 86400
