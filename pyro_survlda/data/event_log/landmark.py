"""Predicting from a later moment than the start of follow-up."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.arguments import positive_number
from pyro_survlda.data.labels import select_columns
from pyro_survlda.data.outcome_columns import OutcomeSpec
from pyro_survlda.data.outcome_columns.amounts import first_filled, read_amounts
from pyro_survlda.errors import InputError, Option

_STAMP = "pyro_survlda_landmark"


def landmark(
    data: pd.DataFrame,
    at: float,
    *,
    duration_col: Hashable | list[Hashable] = "time",
    entry_col: Hashable = None,
) -> pd.DataFrame:
    """The subjects who were still followed at the time ``at``, with the clock restarted there.

    Whatever was recorded up to then precedes their new follow-up, and may be used to predict it.
    The frame's `attrs` keep the time, so that a model fitted to it can report it.

    Parameters
    ----------
    data : a frame with a row per subject. Its other columns are kept as they are.
    at : in the unit of the durations.
    duration_col, entry_col : as in `SurvLDA.fit`. A column named ``entry`` is the default entry.
    """
    if entry_col is None and "entry" in data:
        entry_col = "entry"
    return restart_clock(data, at, duration_col, entry_col)


def restart_clock(
    data: pd.DataFrame, at: float, duration_col: Hashable | list[Hashable], entry_col: Hashable
) -> pd.DataFrame:
    """`landmark`, changing only the columns that are named."""
    at = positive_number("at", at, or_zero=True)
    labels = OutcomeSpec(duration_col).durations
    time = read_amounts(first_filled(select_columns(data, labels, Option("duration_col"))))
    if not (time > at).any():
        longest = np.fmax.reduce(time, initial=0)
        raise InputError(
            f"Nobody is followed past the landmark at {at:g}; the longest time is {longest:g}. "
            "Give the landmark in the unit of the times."
        )
    is_kept = ~(time <= at)  # `fit` judges the gaps
    followed = data[is_kept].copy()
    for label in labels:
        followed[label] = time[is_kept] - at
    if entry_col is not None:
        [entry] = select_columns(followed, [entry_col], Option("entry_col"))
        followed[entry_col] = np.maximum(read_amounts(entry) - at, 0)
    followed.attrs[_STAMP] = (landmark_of(data) or 0) + at
    return followed


def landmark_of(*tables: Any) -> float | None:
    """The time at which `landmark` restarted the clock of the first of these that it made."""
    frames = (table for table in tables if isinstance(table, pd.DataFrame))
    return next((frame.attrs[_STAMP] for frame in frames if _STAMP in frame.attrs), None)
