"""Columns of typed-in text to numbers, booleans or tidy labels."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.numbers import Number, only_mark, parse_number, proven_marks
from pyro_survlda.errors import InputError

_SHEET_ERRORS = {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null"} | _SHEET_ERRORS
# These are gaps among numbers, but can be real levels among labels.
MISSING_NUMBER = MISSING | {".", "None", "na"}
# Read as a number, such a code would lose its leading zeros or its last digits.
CODE = re.compile(r"^(?:0[0-9]+|[0-9]{16,})$", re.MULTILINE)
_DIGIT = re.compile(r"\d")
_LIST = re.compile(r"\d+(?:,\d+){2,}")
_BOOLEANS = {"true": True, "false": False}
_SAMPLE_CELLS = 200


def tidy(cell: str) -> str:
    """Remove the differences that nobody sees: outer spaces and Unicode's twin spellings."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\ufeff", "")
    return cell.strip()


def spread(items: Sequence[str], count: int) -> Sequence[str]:
    """Return about `count` items from all over the sequence, or all of a short one."""
    return items[:: max(1, len(items) // count)]


def holds_numbers(cells: Sequence[str]) -> bool:
    """Tell whether most of the distinct cells that have a digit are numbers."""
    sample = spread([*filter(_DIGIT.search, cells)], _SAMPLE_CELLS)
    others = [cell for cell in sample if not parse_number(cell)]
    # Beside "1,2,3", the cell "1,2" is a list of choices too.
    return 2 * len(others) < len(sample) and not any(map(_LIST.fullmatch, others))


def decimal_marks(columns: Iterable[Sequence[str]]) -> set[str]:
    """Return the decimal marks that a sample of the numeric columns proves."""
    marks: set[str] = set()
    for cells in columns:
        sample = spread(cells, _SAMPLE_CELLS)
        marked = [cell for cell in sample if "." in cell or "," in cell][:20]
        if marked and holds_numbers(sample[:20]):
            marks |= proven_marks(map(parse_number, marked))
    return marks


def convert_columns(
    frame: pd.DataFrame, *, keep: Collection[str], decimal: str | None, marks: set[str]
) -> pd.DataFrame:
    """Give each column of strings its type.

    The frame's index holds line numbers. Columns in `keep` stay text. `decimal` is the
    caller's decimal mark, and `marks` are those already seen elsewhere in the file.
    """
    # Each distinct cell is looked at once, which is what keeps columns of labels fast.
    distinct = {}
    for name in frame.columns[frame.dtypes == "object"]:
        codes, cells = pd.factorize(frame[name].to_numpy())
        distinct[name] = codes, [*map(str.strip if all(map(str.isascii, cells)) else tidy, cells)]
    marks = marks | decimal_marks(cells for n, (_, cells) in distinct.items() if n not in keep)

    columns = dict(frame.items())
    for name, (codes, cells) in distinct.items():
        if name in keep:
            values = np.array([cell or np.nan for cell in cells], dtype=object)
        elif holds_numbers(cells) and not any(map(CODE.match, cells)):
            numbers = [parse_number(cell) for cell in cells]
            mark = decimal or only_mark(proven_marks(numbers) or marks)
            if mark is None:
                _refuse_ambiguous(numbers, cells, codes, frame[name])
            values = _numbers(numbers, cells, mark or ".")
        else:
            values = _labels(cells)
        columns[name] = pd.Series(values[codes], index=frame.index)
    return pd.DataFrame(columns, copy=False)


def _refuse_ambiguous(
    numbers: list[Number | None], cells: list[str], codes: np.ndarray, column: pd.Series
) -> None:
    for code, number in enumerate(numbers):
        if number and number.ambiguous:
            point, comma = (float(number.readings[mark]) for mark in ".,")
            raise InputError(
                f"Line {column.index[codes == code][0]}, column {column.name!r}: {cells[code]!r} "
                f"is {point:g} with a decimal point and {comma:g} with a decimal comma. "
                "Say which with decimal='.' or decimal=',' (--decimal)."
            )


def _numbers(numbers: list[Number | None], cells: list[str], mark: str) -> np.ndarray:
    """Return numbers, or text with each number spelled plainly if other cells stand among them."""
    one_unit = len({number.unit.removesuffix("s") for number in numbers if number}) == 1
    values: list[str | float] = []
    all_numbers = True
    for number, cell in zip(numbers, cells, strict=True):
        if number:
            plain = number.readings.get(mark) or next(iter(number.readings.values()))
            unit = "" if one_unit else number.unit
            values.append(f"{number.bound}{plain} {unit}".rstrip())
            all_numbers &= not (number.bound or unit)
        elif cell in MISSING_NUMBER:
            values.append(np.nan)
        else:
            values.append(cell)
            all_numbers &= cell.lower().lstrip("+-") in ("inf", "infinity")
    if all_numbers:
        return pd.to_numeric(np.array(values, dtype=object))
    # Single digits beside words are grades ("None", "1-", "2+"), which stay as they were typed.
    if all(len(r.lstrip("-")) == 1 for n in numbers if n for r in n.readings.values()):
        return _labels(cells)
    return np.array(values, dtype=object)


def _labels(cells: list[str]) -> np.ndarray:
    present = [cell for cell in cells if cell not in MISSING]
    if not present:
        return np.full(len(cells), np.nan)
    if all(cell.lower() in _BOOLEANS for cell in present):
        flags = [_BOOLEANS.get(cell.lower(), np.nan) for cell in cells]
        return np.array(flags, dtype=bool if len(present) == len(cells) else object)
    # Among other two-letter codes, NA is North America or Namibia.
    among_codes = len(present) > 1 and all(re.fullmatch("[A-Z]{2}", cell) for cell in present)
    missing = MISSING - {"NA"} if among_codes else MISSING
    return np.array([np.nan if cell in missing else cell for cell in cells], dtype=object)
