"""Times as a reader wants them: round, and with their unit."""

from typing import Any

import numpy as np

from pyro_survlda.errors import InputError
from pyro_survlda.results.result import Result
from pyro_survlda.risk.outcomes import Outcomes

_PER_YEAR = {"day": 365.25, "week": 365.25 / 7, "month": 12.0}
# By the first digit of the last time: 1, 3 and 5 years, or 2, 5 and 10.
_ROUND_SETS = {1: (0.2, 0.5, 1), 2: (0.5, 1, 2), 3: (1, 2, 3), 5: (1, 3, 5)}
_STILL_FOLLOWED = 0.1  # the usual advice is to end a Kaplan-Meier curve about here


def read_times(times: Any) -> np.ndarray:
    try:
        grid = np.atleast_1d(times)
        # NumPy would read a date or a time span as a count of nanoseconds.
        grid = grid.astype(float) if grid.dtype.kind not in "mM" else np.array([np.nan])
    except (TypeError, ValueError):
        grid = np.array([np.nan])
    if grid.ndim != 1 or not len(grid) or not (np.isfinite(grid) & (grid >= 0)).all():
        raise InputError(f"times must be finite numbers, none negative; got {times!r}.")
    return grid


def round_times(result: Result, outcomes: Outcomes) -> np.ndarray:
    """Three round times within these subjects' follow-up and the model's; in years if they fit."""
    end = min(np.quantile(outcomes.time, 1 - _STILL_FOLLOWED), result.times[-1])
    start = float(outcomes.start.min().clip(min=0))
    if end <= start:
        return np.array([outcomes.time.max()])
    year = _year(result)
    unit = year if year and end - start >= 2 * year else 1.0
    span = (end - start) / unit
    size = 10 ** np.floor(np.log10(span))
    steps = _ROUND_SETS[max(digit for digit in _ROUND_SETS if digit <= span / size + 1e-9)]
    times = unit * size * (start / unit // size + np.array(steps))
    return np.array([float(f"{time:.6g}") for time in (times.round() if unit > 1 else times)])


def axis_label(result: Result) -> str:
    """Without a `time_unit`, the time column's name is the best guide to it."""
    named = " or ".join(c for c in result.inputs.spec.durations if isinstance(c, str))
    unit = result.time_unit or (f"as in {named}" if named.casefold() not in ("", "time") else "")
    return "Time" + " from the landmark" * bool(result.landmark) + f" ({unit})" * bool(unit)


def duration(result: Result, time: float) -> str:
    """Such as `5 years`, `400 days`, or the bare number where the unit is not known."""
    if result.time_unit is None:
        return rounded(time)
    year = _year(result)
    if year and (years := round(time / year)) and abs(time - years * year) <= year / 365:
        return f"{years} year{'s' * (years > 1)}"
    return f"{rounded(time)} {result.time_unit.removesuffix('s' * int(time == 1))}"


def moment(result: Result, time: float) -> str:
    """What follows "at": `5 years`, or `time 400`."""
    return "time " * (result.time_unit is None) + duration(result, time)


def rounded(value: float) -> str:
    """Four significant figures or a whole number, with no exponent."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return np.format_float_positional(value, precision=4, fractional=False, trim="-")


def _year(result: Result) -> float | None:
    return _PER_YEAR.get((result.time_unit or "").casefold().removesuffix("s"))
