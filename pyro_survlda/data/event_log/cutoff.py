"""Keeping what was recorded during follow-up out of an event log's words."""

from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.event_log.records import Records
from pyro_survlda.data.labels import quote
from pyro_survlda.data.screening.time_copies import tracks_follow_up
from pyro_survlda.errors import InputError, Option, warn

_CUTOFF = Option("cutoff")
_LANDMARK = (
    "Keep those still followed at the cut-off and restart their clock, with ",
    Option("landmark"),
    ".",
)
NEEDS_CUTOFF = (
    "Rows logged during follow-up give the outcome away, so a log needs a cut-off: give ",
    *(Option("time_col"), " and ", _CUTOFF, ". ", *_LANDMARK),
    *(" If the whole log was known before follow-up began, say ", Option("no_cutoff", True), "."),
)


def known_in_time(
    time: pd.Series, cutoff: Any, subjects: pd.Index, subject: np.ndarray
) -> np.ndarray:
    """Which rows are at or before their subject's cut-off."""
    if isinstance(cutoff, pd.Series):
        if not cutoff.index.is_unique:
            raise InputError(_CUTOFF, " lists a subject more than once; give one cut-off each.")
        cutoff = cutoff.reindex(subjects).iloc[subject]
        if len(absent := cutoff.index[cutoff.isna()].unique()):
            raise InputError(_CUTOFF, f" has no value for {quote(absent)}.")
        cutoff = cutoff.set_axis(time.index)
    elif np.ndim(cutoff) or pd.isna(cutoff):
        raise InputError(_CUTOFF, " must be one number or date, or a Series indexed by subject.")
    mismatch = InputError(
        f"Column {time.name!r} ({time.dtype}) cannot be compared with the cut-off. "
        "Make both numbers, or both dates with pandas.to_datetime."
    )
    if time.dtype.kind not in "fiumM" and len(time):  # text would compare by alphabet
        raise mismatch
    try:
        known = (time <= cutoff).to_numpy(dtype=bool, na_value=False)
    except TypeError:
        raise mismatch from None
    if n_undated := time.isna().sum():
        warn(f"Left out {n_undated} rows with no {time.name!r}, as they may be after the cut-off.")
    return known


def require_no_tracking(log: Records, time: np.ndarray) -> None:
    """Refuse a log whose subjects' records end later, or run for longer, the longer their time."""
    if log.when is None or log.when.dtype.kind not in "fiumM":
        return
    by_subject = log.when.groupby(log.subject)
    first, last = by_subject.min().dropna(), by_subject.max().dropna()
    own = time[last.index]
    for reach in (last, last - first):
        if tracks_follow_up(reach.rank().to_numpy(float)[~np.isnan(own)], own[~np.isnan(own)]):
            fault = (
                "The subjects' last records track their follow-up, so the log gives the time away. "
            )
            raise InputError(fault, *_LANDMARK)
