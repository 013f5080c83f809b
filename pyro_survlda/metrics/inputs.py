"""Checking what the metrics are given."""

import numpy as np
import pandas as pd

from pyro_survlda.errors import InputError
from pyro_survlda.risk.outcomes import Outcomes, as_floats, read_numbers, refuse


def read_curves(survival: pd.DataFrame, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Return the times of a frame of curves, and its values as (times, subjects).

    A curve may end in NaN, as a Cox model's does past the end of its follow-up.
    """
    size = len(outcomes)
    if not isinstance(survival, pd.DataFrame) or survival.shape[1] != size or survival.empty:
        raise InputError(
            f"`survival` must be a frame with a row per time and {size} columns, one per subject; "
            f"found a {type(survival).__name__} of shape {np.shape(survival)}."
        )
    grid = read_numbers("survival.index", survival.index)
    refuse("survival.index", grid, np.diff(grid, prepend=-np.inf) <= 0, "must be rising times")
    curves = as_floats("survival", survival)
    unknown = np.isnan(curves)
    if (unknown[:-1] & ~unknown[1:]).any():
        raise InputError("`survival` must hold probabilities; found a gap within a curve.")
    lowest, highest = np.fmin.reduce(curves, None), np.fmax.reduce(curves, None)
    if lowest < -1e-6 or highest > 1 + 1e-6:  # float32 sums overshoot a little
        raise InputError(
            f"`survival` must hold probabilities; found values from {lowest} to {highest}."
        )
    return outcomes.snap(grid), curves
