"""What a column's cells say, whichever dtype holds them.

Text is interpreted once per distinct value, so the cost per row is one ``factorize``.
"""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.cells import numbers
from pyro_survlda.data.cells.gaps import is_gap, is_no_value, na_is_level
from pyro_survlda.errors import InputError

_NUMBER_IN_TEXT = re.compile(r"((?:(?<!\w)-)?\d+(?:\.\d+)?)")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_NOTHING = pd.Series([], dtype=np.int64)  # shared, as making one per column slows a wide table
FLAGS = {"1": 1, "yes": 1, "y": 1, "true": 1, "0": 0, "no": 0, "n": 0, "false": 0}


def min_subjects(n: int) -> int:
    """How many of ``n`` subjects must share a level or term for it to be learned and saved."""
    return min(5, max(2, n // 20))


def spell(value: Any) -> str:
    """A cell as text without stray spaces; 2, 2.0 and "2.0" are all "2"."""
    text = " ".join(str(value).split())
    if not text.isascii():  # not NFKC, which would turn 10² into 102
        text = unicodedata.normalize("NFC", text).translate(_FULL_WIDTH)
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text


def fold(value: Any) -> str:
    """The key under which spellings of one value meet: ``MALE``, ``male.`` and ``ｍａｌｅ``."""
    return _key(spell(value))


def _key(spelling: str) -> str:
    has_full_stop = spelling.endswith(".") and spelling[-2:-1].isalpha()
    return (spelling[:-1] if has_full_stop else spelling).casefold()


def natural_key(text: str) -> list[Any]:
    """A sort key that puts ``stage 2`` before ``stage 10``."""
    return [float(part) if i % 2 else part for i, part in enumerate(_NUMBER_IN_TEXT.split(text))]


def is_plain_number(dtype: Any) -> bool:
    """Whether a column of this dtype needs no reading, so that many can be copied at once."""
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def stored_numbers(column: pd.Series) -> np.ndarray | None:
    """The values of a numeric, boolean or timedelta (as days) column; None for other dtypes."""
    dtype = column.dtype
    if is_plain_number(dtype):
        return column.to_numpy(np.float32 if dtype == np.float16 else None)
    if dtype.kind == "m":
        column = column.astype("timedelta64[us]") / pd.Timedelta(days=1)
    elif dtype.kind not in "fiub":
        return None
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


@dataclass(frozen=True)
class Levels:
    """A column as codes into its distinct values, which are folded for case and spaces."""

    codes: np.ndarray  # (rows,), -1 where missing
    keys: list[str]
    spellings: list[str]  # the commonest spelling of each key
    counts: np.ndarray

    def lookup(self, per_level: Any, missing: float) -> np.ndarray:
        """Spread one value per level over the rows."""
        return np.append(per_level, missing)[self.codes]

    def positions_in(self, known: list[str], unknown: float) -> list[float]:
        """For each level, its position among the spellings ``known``."""
        position = {fold(spelling): i for i, spelling in enumerate(known)}
        return [position.get(key, unknown) for key in self.keys]

    def natural_order(self, among: list[int] | None = None) -> list[int]:
        """The numbers of the levels, or of some, sorted as a reader would."""
        chosen = range(len(self.keys)) if among is None else among
        return sorted(chosen, key=lambda i: (natural_key(self.keys[i].casefold()), self.keys[i]))


def read_levels(
    column: pd.Series, known: list[str] | None = None, *, verbatim: bool = False
) -> Levels:
    """Read any column as labels. If ``verbatim``, case matters and ``Na`` is no gap.

    The levels ``known`` from training are never gaps, whichever others a batch holds.
    """
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise InputError(
            f"Column {column.name!r} holds lists or other containers; "
            "give one value per cell, or exclude it."
        ) from None
    counts = np.bincount(codes[codes >= 0])
    # A float32 prints as typed only while it stays a NumPy scalar.
    spelled = [spell(value) for value in np.asarray(distinct)]
    if known is None:
        known = ["NA"] if "NA" in spelled and na_is_level(spelled) else []
    merged = np.full(len(spelled) + 1, -1)
    position: dict[str, int] = {}
    spellings = []
    # Ties go by spelling, so that the order of the rows decides nothing.
    for i in np.lexsort((np.array(spelled, dtype=object), -counts)).tolist():
        key = spelled[i] if verbatim else _key(spelled[i])
        if not key or (is_gap(spelled[i]) and not verbatim and spelled[i] not in known):
            continue
        if key not in position:
            position[key] = len(position)
            spellings.append(spelled[i])
        merged[i] = position[key]
    codes = merged[codes]
    return Levels(codes, list(position), spellings, np.bincount(codes[codes >= 0]))


@dataclass(frozen=True)
class ParsedLevels:
    """Each level of a column read as a number."""

    values: np.ndarray  # NaN where the level is no number; ``<5`` is just under 5
    is_bound: np.ndarray  # such as ``<5``
    is_other: np.ndarray  # neither a number nor a way to write "missing"


def parse_levels(levels: Levels) -> ParsedLevels:
    """Read each level as a number, where it is one."""
    cells = levels.spellings
    matches = [*map(numbers.NUMBER.fullmatch, cells)]
    others = (cell for cell, match in zip(cells, matches, strict=True) if not match)
    # Most columns are spelled plainly already, and need no second look.
    if not all(map(is_no_value, others)) and numbers.holds_numbers(cells):
        parsed = [*map(numbers.parse_number, cells)]
        plain = numbers.respell(cells, parsed, numbers.only_mark(numbers.proven_marks(parsed)))
        matches = [*map(numbers.NUMBER.fullmatch, plain)]
    values = np.full(len(cells), np.nan)
    is_bound, is_other = np.zeros((2, len(values)), dtype=bool)
    for i, (key, match) in enumerate(zip(levels.keys, matches, strict=True)):
        if match:
            values[i], is_bound[i] = float(match[2]), match[1] is not None
            if match[1] == "<":  # by a step that float32 keeps, so that a cut at 5 leaves it below
                values[i] -= 2e-7 * (abs(values[i]) or 1)
        elif key in ("true", "false"):
            values[i] = FLAGS[key]
        else:
            is_other[i] = not is_no_value(key)
    return ParsedLevels(values, is_bound, is_other)


def read_numbers(column: pd.Series, *, bounds: bool = True) -> tuple[np.ndarray, pd.Series]:
    """Any column as numbers, NaN for gaps and unreadable text; and a `tally` of that text."""
    values = stored_numbers(column)
    if values is not None:
        return values, _NOTHING
    levels = read_levels(column)
    parsed = parse_levels(levels)
    bad = parsed.is_other if bounds else parsed.is_other | parsed.is_bound
    return levels.lookup(np.where(bad, np.nan, parsed.values), np.nan), tally(levels, bad)


def tally(levels: Levels, chosen: np.ndarray) -> pd.Series:
    """The number of rows at each chosen level, by spelling."""
    if not chosen.any():
        return _NOTHING
    return pd.Series(levels.counts[chosen], [levels.spellings[i] for i in np.flatnonzero(chosen)])
