"""Names and numbers as they are shown."""

import textwrap
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.textpath import text_to_path

# Matplotlib's own font lacks Chinese, Japanese, Korean and the Indic scripts.
_WIDER_FONTS = (
    "Noto Sans CJK JP",
    "PingFang SC",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Arial Unicode MS",
)
# Controls and direction overrides, which would break an SVG file or reorder the text near them.
_UNSHOWN = dict.fromkeys(
    [*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A), 0xFFFE, 0xFFFF],
    " ",
)


def label(name: Any, most: int) -> str:
    """A user's name on one line of at most `most` letters.

    The cut is in the middle, since a word such as `3 ≤ name < 5` has its values at both ends.
    """
    text = str(name).translate(_UNSHOWN).encode(errors="replace").decode()
    most = _letters_in(most, text)
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def wrapped(name: Any, width: int, n_lines: int) -> str:
    """A user's name on about `n_lines` lines of `width` letters."""
    text = label(name, width * n_lines)
    return textwrap.fill(text, _letters_in(width, text))


def literal(size: float = 9) -> dict[str, Any]:
    """Text properties under which `$` and `\\` mean nothing, and any installed script shows."""
    family = [*rcParams["font.family"], *_installed_fonts()]
    return {"parse_math": False, "usetex": False, "fontsize": size, "fontfamily": family}


def inches(texts: Sequence[str], size: float = 9) -> float:
    """The width of the widest line among these texts."""
    font = font_manager.FontProperties(family=literal()["fontfamily"], size=size)
    lines = [line for text in texts for line in text.split("\n")]
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in lines) / 72


def signed(value: float, digits: int = 2) -> str:
    return f"{value:+.{digits}f}".replace("-", "−")


def ratio(estimate: float, lower: float, upper: float) -> str:
    """A hazard ratio and its interval, with more digits where two would show only `1.00`."""
    if not np.isfinite([estimate, lower, upper]).all():
        return "not estimable"
    digits = next((d for d in range(2, 9) if upper - lower >= 3 * 10.0**-d), 2)
    shown = [f"{v:.{digits}f}" if v < 1000 else f"{v:.2g}" for v in (estimate, lower, upper)]
    return "{} ({} to {})".format(*shown)


def _letters_in(width: int, text: str) -> int:
    """East Asian letters are nearly twice as wide as Latin ones."""
    wide = any(unicodedata.east_asian_width(letter) in "WF" for letter in text[:width])
    return width * 5 // 9 if wide else width


@cache
def _installed_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _WIDER_FONTS if name in installed]
