"""The ways in which a cell says that it has no value."""

import re
from collections.abc import Iterable

# What programs write for a gap: R, pandas, databases, spreadsheets and the GDC's exports.
GAPS = {"", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null", r"\N", "'--"}
GAPS |= {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
# What they write among numbers. Among labels, these can be levels.
NUMBER_GAPS = GAPS | {".", "--", "?", "None", "na"}
_GAPS_IN_ANY_CASE = {"na", "n/a", "#n/a", "<na>", "nan", "null", "[not available]"}
_MARK = re.compile(r"'?[-–—.?*_ ]+")
_EXCUSE = re.compile(
    r"\[[a-z ]+\]|#[a-z/0]+[!?]|\.[a-z]|none|_?missing|unk(nown)?|blank(\(s\))?|pending"
    r"|refused|do(n'?t| not) know|n\.?[ad]\.?|not (?!at all).*",
    re.IGNORECASE,
)
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}


def is_gap(cell: str) -> bool:
    """Whether the cell is a gap in a column of any kind."""
    return cell in GAPS or cell.casefold().removesuffix(".") in _GAPS_IN_ANY_CASE


def is_mark(cell: str) -> bool:
    """Whether the cell only holds a place, as a dot or a dash does."""
    return bool(_MARK.fullmatch(cell))


def is_no_value(cell: str) -> bool:
    """Whether the cell is a gap among numbers or dates. Among labels, ``unknown`` is a level."""
    return is_gap(cell) or is_mark(cell) or bool(_EXCUSE.fullmatch(cell))


def na_is_level(cells: Iterable[str]) -> bool:
    """Whether ``NA`` is North America or Namibia, as it is among regions or two-letter codes."""
    others = {cell for cell in cells if not is_gap(cell)}
    is_code = re.compile("[A-Z]{2}").fullmatch
    return bool(others & _REGIONS) or (bool(others - {"NO"}) and all(map(is_code, others)))
