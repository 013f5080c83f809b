"""Checking what the metrics are given."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyro_survlda.errors import InputError


@dataclass(frozen=True)
class Outcomes:
    """Checked outcomes. A subject is at risk at t when `entry < t <= time`."""

    time: np.ndarray
    event: np.ndarray
    entry: np.ndarray  # minus infinity without delayed entry
    strata: np.ndarray  # codes from 0
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(**{name: values[rows] for name, values in vars(self).items()})


def read_outcomes(
    time: ArrayLike,
    event: ArrayLike,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    prefix: str = "",
) -> Outcomes:
    """Check the outcome arguments, whose names start with `prefix` in messages."""
    exits = read_numbers(f"{prefix}time", time)
    size = len(exits)
    if size == 0:
        raise InputError(f"`{prefix}time` is empty; give at least one subject.")
    _refuse(f"{prefix}time", exits, exits < 0, "must not be negative")
    events = read_numbers(f"{prefix}event", event, size)
    _refuse(f"{prefix}event", events, (events != 0) & (events != 1), "must be 1 or 0 (censored)")

    entries = np.full(size, -np.inf) if entry is None else read_numbers("entry", entry, size)
    _refuse("entry", entries, entries >= exits, "must be before `time`")
    masses = np.ones(size) if weights is None else read_numbers("weights", weights, size)
    _refuse("weights", masses, masses < 0, "must not be negative")
    if not masses.any():
        raise InputError("`weights` are all 0; give at least one subject a positive weight.")

    codes = np.zeros(size, dtype=np.intp)
    if strata is not None:
        labels = np.asarray(strata, dtype=None if hasattr(strata, "dtype") else object)
        _check_shape("strata", labels, size)
        codes = pd.factorize(labels)[0]
        _refuse("strata", labels, codes < 0, "must not be missing")
    return Outcomes(exits, events == 1, entries, codes, masses)


def read_numbers(
    name: str, values: ArrayLike, size: int | None = None, *, gaps: bool = False
) -> np.ndarray:
    """Return one finite float per subject; with `gaps`, missing values pass as NaN."""
    numbers = _as_floats(name, values)
    _check_shape(name, numbers, size)
    _refuse(name, numbers, np.isinf(numbers) if gaps else ~np.isfinite(numbers), "must be finite")
    return numbers


def read_curves(survival: pd.DataFrame, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the times of a frame of curves, and its values as (times, subjects)."""
    if not isinstance(survival, pd.DataFrame) or survival.shape[1] != size or survival.empty:
        raise InputError(
            f"`survival` must be a frame with a row per time and {size} columns, one per subject; "
            f"found a {type(survival).__name__} of shape {np.shape(survival)}."
        )
    grid = read_numbers("survival.index", survival.index)
    _refuse("survival.index", grid, np.diff(grid, prepend=-np.inf) <= 0, "must be rising times")
    curves = _as_floats("survival", survival)
    lowest, highest = curves.min(), curves.max()
    if not (lowest >= -1e-6 and highest <= 1 + 1e-6):  # float32 sums overshoot a little
        raise InputError(
            f"`survival` must hold probabilities; found values from {lowest} to {highest}."
        )
    return grid, curves


def check_prob(prob: float) -> None:
    if not 0 < prob < 1:
        raise InputError(f"`prob` must be between 0 and 1, such as 0.95; found {prob}.")


def _as_floats(name: str, values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind in "mM":
        raise InputError(f"`{name}` holds {array.dtype}; convert it to numbers, such as days.")
    if array.dtype == object:
        array = np.where(pd.isna(array), np.nan, array)
    try:
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold numbers: {error}.") from None


def _check_shape(name: str, values: np.ndarray, size: int | None) -> None:
    if values.ndim != 1 or size not in (None, len(values)):
        wanted = "one dimension" if size is None else f"one value for each of {size} subjects"
        raise InputError(f"`{name}` must have {wanted}; found shape {values.shape}.")


def _refuse(name: str, values: np.ndarray, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        rows = np.flatnonzero(wrong)[:5]
        raise InputError(
            f"`{name}` {rule}; found {values[rows].tolist()} at positions {rows.tolist()} "
            f"({wrong.sum()} in all). Correct or drop them."
        )
