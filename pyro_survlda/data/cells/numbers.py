"""Numbers as they are spelled: decimal and thousands marks, signs and units."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_CURRENCY = "[$€£¥₹]"
_CELL = re.compile(
    rf"(?P<bound>[<>≤≥~]=? ?)?(?P<open>\()?(?P<sign>[-+])?(?P<currency>{_CURRENCY} ?)?"
    r"(?P<inner_sign>-)?(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,40}[0-9])?\.?)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3})?(?P<minus>-)?"
    rf"(?P<unit> ?(?:%|{_CURRENCY}|°[CF]|[kmμ]g|[cm]m|m[lL])| [^\W\d][\w/]{{0,11}})?"
    r"(?(open)\))"
)
_SIGNS = str.maketrans("−–’", "--'")


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{thousands}' ])(?:\d{{2,3}}\1)*\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d*)(?:[{decimal}]\d*)?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class Number(NamedTuple):
    """A cell that holds one number."""

    readings: dict[str, str]  # decimal mark -> the signed number as Python spells it
    bound: str  # the "<" of "<5"
    unit: str

    @property
    def ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def parse_number(cell: str) -> Number | None:
    """Return every way to read the cell as a number, or None where there is none."""
    if not cell.isascii():
        # Superscripts would otherwise fold into digits, and 10³ become 103.
        if any(unicodedata.category(character) == "No" for character in cell):
            return None
        cell = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    match = _CELL.fullmatch(cell)
    if not match:
        return None
    negative = match["sign"] == "-" or match["open"] or match["minus"] or match["inner_sign"]
    sign, digits, exponent = "-" if negative else "", match["digits"], match["exponent"] or ""
    readings = {
        mark: sign + digits.translate(_TO_PLAIN[mark]) + exponent
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(digits) and not (exponent and set(digits) & set(".,") - {mark})
    }
    unit = (match["currency"] or match["unit"] or "").strip()
    return Number(readings, match["bound"] or "", unit) if readings else None


def proven_marks(numbers: Iterable[Number | None]) -> set[str]:
    """Return the decimal marks without which some of these numbers cannot be read."""
    return {mark for n in numbers if n and len(n.readings) == 1 for mark in n.readings}


def only_mark(marks: set[str]) -> str | None:
    """Return the decimal mark if the evidence names exactly one."""
    return next(iter(marks)) if len(marks) == 1 else None
