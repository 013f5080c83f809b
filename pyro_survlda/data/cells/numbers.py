"""Numbers as they are spelled: decimal and thousands marks, signs and units."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyro_survlda.data.cells.gaps import is_no_value

_BOUND = "[<>≤≥~]=?"
# A number as Python spells it, after its bound. `respell` brings the other spellings to this.
NUMBER = re.compile(
    rf"({_BOUND})? ?([-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?))", re.IGNORECASE
)
_CURRENCY = "[$€£¥₹]"
_CELL = re.compile(
    rf"(?P<bound>{_BOUND} ?)?(?P<open>\()?(?P<sign>[-+])?(?P<currency>{_CURRENCY} ?)?"
    r"(?P<inner_sign>-)?(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,40}[0-9])?\.?)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3})?(?P<minus>-)?"
    rf"(?P<unit> ?(?:%|{_CURRENCY}|°[CF]|[kmμ]g|[cm]m|m[lL])| [^\W\d][\w/]{{0,11}})?"
    r"(?(open)\))"
)
_SIGNS = str.maketrans("−–’", "--'")
_SPELLINGS = {
    mark: re.compile(rf"(?:[1-9]\d{{0,2}}([{group}' ])(?:\d{{2,3}}\1)*\d{{3}}|\d*)(?:[{mark}]\d*)?")
    for mark, group in (".,", ",.")
}
_TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_DIGIT = re.compile(r"\d")
_LIST = re.compile(r"\d+(?:,\d+){2,}")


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


def spread(cells: Sequence[str], count: int = 200) -> Sequence[str]:
    """Return about `count` cells from all over the sequence, so that judging it costs little."""
    return cells[:: max(1, len(cells) // count)]


def holds_numbers(cells: Sequence[str]) -> bool:
    """Tell whether most of the distinct cells that have a digit are numbers."""
    sample = spread([*filter(_DIGIT.search, cells)])
    others = [cell for cell in sample if not parse_number(cell)]
    # Beside "1,2,3", the cell "1,2" is a list of choices too.
    return 2 * len(others) < len(sample) and not any(map(_LIST.fullmatch, others))


def proven_marks(numbers: Iterable[Number | None]) -> set[str]:
    """Return the decimal marks without which some of these numbers cannot be read."""
    return {mark for n in numbers if n and len(n.readings) == 1 for mark in n.readings}


def only_mark(marks: set[str]) -> str | None:
    """Return the decimal mark if the evidence names exactly one."""
    return next(iter(marks)) if len(marks) == 1 else None


def respell(cells: Sequence[str], numbers: Sequence[Number | None], mark: str | None) -> list[str]:
    """Return a column's cells with its numbers spelled plainly, less a unit that all share.

    `numbers` are the parsed cells. With no decimal `mark`, an ambiguous cell stays as it is.
    """
    found = [number for number in numbers if number]
    # Single digits beside words are grades ("1-", "2+", "trace"), which stay as they were typed.
    if all(len(plain.lstrip("-")) == 1 for n in found for plain in n.readings.values()) and not all(
        number or is_no_value(cell) for number, cell in zip(numbers, cells, strict=True)
    ):
        return list(cells)
    one_unit = len({number.unit.removesuffix("s") for number in found}) == 1

    def plainly(cell: str, number: Number | None) -> str:
        if number is None or (mark is None and number.ambiguous):
            return cell
        plain = number.readings.get(mark or ".") or next(iter(number.readings.values()))
        return f"{number.bound}{plain} {'' if one_unit else number.unit}".rstrip()

    return [*map(plainly, cells, numbers)]
