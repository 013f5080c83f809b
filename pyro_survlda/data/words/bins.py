"""Where to cut a numeric variable into words, and where to bend its ramps."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from pyro_survlda.data.cells.levels import min_subjects
from pyro_survlda.errors import InputError, Option

FEW_VALUES = 10  # up to this many distinct values, each is a word
N_RAMPS = 5
_HEAVY_SHARE = 0.25  # a value this common is a bin of its own
_ROUNDING_SHARE = 0.075  # of a bin's rows may change bin so that a cut reads well


@lru_cache(maxsize=4096)  # rounded cuts recur, within a column and across a wide table
def show(number: float) -> str:
    """The shortest text that reads back as the same float32."""
    single = np.float32(number + 0.0)
    if single == 0 or 1e-5 <= abs(single) < 1e12:
        return np.format_float_positional(single, trim="-")
    return np.format_float_scientific(single, trim="-")


@dataclass(frozen=True)
class Bins:
    """Intervals that are closed on the left. Values are compared as float32."""

    cuts: list[float]
    only: list[float | None]  # per bin, its value if it stands for a single one

    @classmethod
    def given(cls, name: Any, cuts: Any) -> Self:
        """The user's cut points for the variable ``name``."""
        try:
            points = np.atleast_1d(np.asarray(cuts, dtype=np.float32))
        except (TypeError, ValueError):
            points = np.empty(0, dtype=np.float32)
        points = points[~np.isinf(points)]  # the outer bins are open anyway
        is_list = np.ndim(points) == 1 and len(points) and not np.isscalar(cuts)
        if not is_list or np.isnan(points).any() or (np.diff(points) <= 0).any():
            wanted = "must be a list of rising cut points, such as [135, 145]"
            raise InputError(Option("bins"), f" for {name!r} {wanted}; got {cuts!r}.")
        return cls(points.tolist(), [None] * (len(points) + 1))

    @classmethod
    def learn(cls, ordered: np.ndarray, n_bins: int = 5) -> Self:
        """About ``n_bins`` equally filled bins for sorted float32 values without gaps."""
        n, least = len(ordered), min_subjects(len(ordered))
        edges = _run_edges(ordered)
        common = _common_values(edges, 2 * n_bins)
        if len(common):
            starts = dict.fromkeys(edges[np.union1d(common, common + 1)].tolist(), 0)
        else:
            heavy, rest, n_bins = _split_off_ties(ordered, edges, n_bins)
            targets = rest[len(rest) * np.arange(1, n_bins) // n_bins]
            slack = int(_ROUNDING_SHARE * len(rest) / n_bins)
            starts = dict.fromkeys(np.searchsorted(ordered, targets).tolist(), slack)
            starts |= dict.fromkeys([*edges[heavy].tolist(), *edges[heavy + 1].tolist()], 0)

        cuts, bounds = [], [0]
        for start in sorted(starts.keys() - {0, n}):
            cut = _roundest_cut(ordered, start, starts[start])
            below = int(ordered.searchsorted(np.float32(cut)))
            if min(below - bounds[-1], n - below) >= least:
                cuts.append(cut)
                bounds.append(below)
        only = [
            _only_value(ordered[a], ordered[b - 1])
            for a, b in zip(bounds, [*bounds[1:], n], strict=True)
        ]
        # After ``x = 0``, ``0 < x`` reads better than ``0.013 ≤ x``, and leaves no hole.
        for i, cut in enumerate(cuts):
            if (value := only[i]) is not None and only[i + 1] is None and not cut.is_integer():
                cuts[i] = min(cut, _just_above(value))
        return cls(cuts, only)

    def state(self) -> dict[str, Any]:
        return {"cuts": self.cuts, "only": self.only}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["cuts"], state["only"])

    def words(self, name: Any) -> list[str]:
        """One readable word per bin."""
        if not self.cuts and self.only[0] is None:
            return [f"{name} recorded"]
        words = []
        for i, value in enumerate(self.only):
            before = self.only[i - 1] if i else None
            is_open = before is not None and self.cuts[i - 1] == _just_above(before)
            if value is not None:
                words.append(f"{name} = {show(value)}")
            elif i == 0:
                words.append(f"{name} < {show(self.cuts[0])}")
            else:
                low = show(before if before is not None and is_open else self.cuts[i - 1])
                if i == len(self.cuts):
                    words.append(f"{name} {'>' if is_open else '≥'} {low}")
                else:
                    words.append(f"{low} {'<' if is_open else '≤'} {name} < {show(self.cuts[i])}")
        return words

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Each value's bin; -1 for a gap, or where the bin's word would be untrue."""
        codes = count_cuts_below(values, self.cuts)
        codes[~np.isfinite(values)] = -1
        for i, value in enumerate(self.only):
            if value is not None:
                codes[(codes == i) & (values != np.float32(value))] = -1
        return codes


def rounded_thirds(ordered: np.ndarray, n_present: np.ndarray, least: int) -> np.ndarray:
    """(columns, 2) cuts for sorted (columns, subjects) values, of which (columns, 1) are no gaps.

    A cut is NaN where ties would leave a bin with under ``least`` subjects.
    """
    # The lowest value, which is often 0 for "not detected", stays in one bin.
    starts = np.maximum(n_present * [1, 2] // 3, (ordered == ordered[:, :1]).sum(1, keepdims=True))
    slack = (_ROUNDING_SHARE * n_present / 3).astype(int)
    low, exact, high = (
        np.take_along_axis(ordered, (starts + shift).clip(0, n_present - 1), 1).astype(float)
        for shift in (-slack - 1, 0, slack)
    )
    cuts, coarsest = exact, np.floor(np.log10(np.fmax(-low, high))) + 1
    for n_digits in range(7, -1, -1):  # the roundest comes last, and stays
        unit = 10 ** (coarsest - n_digits)
        for steps in (np.round(exact / unit) - 1, np.round(exact / unit)):
            cut = (steps * unit).astype(np.float32)
            cuts = np.where((low < cut) & (cut <= high), cut, cuts)
    below = (ordered[:, None] < cuts[..., None].astype(np.float32)).sum(2)
    sizes = np.minimum(np.diff(below, prepend=0), n_present - below)
    return np.where(sizes >= least, cuts, np.nan)


def count_cuts_below(values: np.ndarray, cuts: list[float]) -> np.ndarray:
    """``searchsorted`` from the right, several times faster for a handful of cuts."""
    is_below = np.array(cuts, dtype=np.float32)[:, None] <= values
    return is_below.sum(0, dtype=np.uint8 if len(cuts) < 256 else np.int32).astype(np.int32)


def learn_knots(ordered: np.ndarray) -> list[float]:
    """The ends of the ramps, for sorted float32 values that are not all equal."""
    edges = _run_edges(ordered)
    common = _common_values(edges, FEW_VALUES)
    if len(common):
        return ordered[edges[common]].tolist()
    heavy, rest, n_ramps = _split_off_ties(ordered, edges, N_RAMPS)
    points = sorted(
        set(np.interp(_knot_shares(n_ramps) * (len(rest) - 1), np.arange(len(rest)), rest))
    )
    # Three digits of the distance to the next knot keep the shape, and no subject's exact value.
    gaps = [b - a for a, b in pairwise(points)] or [abs(points[0]) + 1]
    nearest = map(min, [*gaps, math.inf], [math.inf, *gaps])
    rounded = [
        round(p, 2 - math.floor(math.log10(g))) for p, g in zip(points, nearest, strict=False)
    ]
    return sorted({*np.array(rounded, dtype=np.float32).tolist(), *ordered[edges[heavy]].tolist()})


@cache
def _knot_shares(n_ramps: int) -> np.ndarray:
    """Closer in the tails, where risk changes fastest: 1, 10, 35, 65, 90 and 99% for five ramps."""
    even = np.arange(n_ramps + 1) / n_ramps
    return np.clip(3 * even**2 - 2 * even**3, 0.01, 0.99)


def _only_value(low: np.float32, high: np.float32) -> float | None:
    """A bin's single value, if it has one that reads well."""
    return float(low) if low == high == np.float32(f"{low:.6g}") else None


def _just_above(value: float) -> float:
    """The next float32, passing over the denormals, which a processor may be set to read as 0."""
    if value == 0:
        return float(np.finfo(np.float32).tiny)
    return float(np.nextafter(np.float32(value), np.float32(np.inf)))


def _run_edges(ordered: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and the end of the last."""
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))


def _common_values(edges: np.ndarray, few: int) -> np.ndarray:
    """The runs that are shared by enough subjects if the variable is discrete, or else none."""
    n_values, n = len(edges) - 1, int(edges[-1])
    if n_values <= max(2, min(few, n // 3)):
        common = np.flatnonzero(np.diff(edges) >= min_subjects(n))
        if len(common) > 1:
            return common
    return np.empty(0, dtype=int)


def _split_off_ties(
    ordered: np.ndarray, edges: np.ndarray, n_bins: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """The runs that hold a large share, the other values, and how many bins those deserve."""
    sizes = np.diff(edges)
    is_heavy = sizes >= max(_HEAVY_SHARE * len(ordered), 3)
    if not is_heavy.any() or is_heavy.all():
        return np.empty(0, dtype=int), ordered, n_bins
    rest = ordered[np.repeat(~is_heavy, sizes)]
    deserved = max(round(n_bins * len(rest) / len(ordered)), min(3, n_bins - 1, len(rest) // 30), 1)
    return np.flatnonzero(is_heavy), rest, deserved


def _roundest_cut(ordered: np.ndarray, start: int, slack: int) -> float:
    """The number of fewest digits that has ``start`` values below it, give or take ``slack``."""
    exact = float(ordered[start])
    low, high = ordered[max(start - slack - 1, 0)], ordered[min(start + slack, len(ordered) - 1)]
    coarsest = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
    for digits in range(coarsest, coarsest + 9):
        nearest = round(exact, digits)
        for cut in (nearest, round(nearest - 10.0**-digits, digits)):
            if low < np.float32(cut) <= high:
                return float(np.float32(cut))
    return exact
