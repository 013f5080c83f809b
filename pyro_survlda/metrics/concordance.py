"""Harrell's, Antolini's and Uno's concordance."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyro_survlda.errors import InputError
from pyro_survlda.metrics.inputs import read_curves
from pyro_survlda.metrics.pairs import Pairs, tally_all
from pyro_survlda.risk.life_table import LifeTable
from pyro_survlda.risk.outcomes import MATCHED_SET, Outcomes, read_numbers

_MANY_SETS = 30  # enough to estimate a variance from the sets' totals

# An estimate, and each subject's influence on it; see `Outcomes.standard_error`.
Influence = tuple[float, np.ndarray]


def harrell_concordance(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """Harrell's C: the share of comparable pairs whose earlier event has the higher risk.

    Each event is compared with the rest of its risk set, including subjects censored at that
    time but not other events at that time. Tied risks score one half, as in R's `concordance`.

    Parameters
    ----------
    time, event : array-like of shape (subjects,)
        The end of follow-up, and 1 for an event or 0 for censoring.
    risk : array-like of shape (subjects,)
        Higher means an earlier event.
    entry : array-like of shape (subjects,), optional
        A subject is at risk at t when `entry < t <= time`.
    strata : array-like of shape (subjects,), optional
        Labels; only subjects with the same label are compared.
    weights : array-like of shape (subjects,), optional
        A pair weighs the product of its two weights.

    Returns
    -------
    float
        NaN if no pair is comparable.
    """
    outcomes = Outcomes.read(time, event, entry, strata, weights)
    pairs = Pairs(outcomes, read_numbers("risk", risk, len(outcomes)))
    return _share(pairs.tally_later(outcomes.weights) @ outcomes.weights, tie_score=0.5)


def antolini_concordance(
    time: ArrayLike,
    event: ArrayLike,
    survival: pd.DataFrame,
    *,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """Antolini's C: the share of pairs whose earlier event has the lower survival at its time.

    This is pycox's `"antolini"` convention: tied predictions score 0, so leave out rows where all
    curves are still 1. A curve is read at the last row at or before the event, or the first row;
    one that ends in NaN is read where it ends.

    Parameters
    ----------
    time, event, entry, strata, weights
        As in `harrell_concordance`.
    survival : DataFrame of shape (times, subjects)
        Predicted survival, indexed by rising times.

    Returns
    -------
    float
        NaN if no pair is comparable.
    """
    outcomes = Outcomes.read(time, event, entry, strata, weights)
    return curve_influence(outcomes, *read_curves(survival, outcomes))[0]


def uno_concordance(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    train_time: ArrayLike,
    train_event: ArrayLike,
    tau: float | None = None,
) -> float:
    """Uno's C: Harrell's, with each event weighted by 1 / G(time)² to undo censoring.

    Parameters
    ----------
    time, event, risk
        As in `harrell_concordance`.
    train_time, train_event : array-like
        The outcomes that give the censoring curve G. Past their follow-up, G keeps its last
        positive value.
    tau : float, optional
        Only events before this time count. Late events have large weights, so this steadies it.

    Returns
    -------
    float
        NaN if no pair is comparable.
    """
    outcomes = Outcomes.read(time, event)
    train = Outcomes.read(train_time, train_event, prefix="train_")
    if tau is not None and not tau > 0:
        raise InputError(f"`tau` must be a positive time, or None for no limit; found {tau}.")
    pairs = Pairs(outcomes, read_numbers("risk", risk, len(outcomes)))
    emphasis = uno_emphasis(outcomes, train, np.inf if tau is None else tau)
    return _share(pairs.tally_later(outcomes.weights) @ emphasis, tie_score=0.5)


def uno_emphasis(outcomes: Outcomes, train: Outcomes, tau: float) -> np.ndarray:
    """The factor on the pairs in which each subject is the earlier event."""
    early = outcomes.time < outcomes.snap(np.array([tau]))
    return LifeTable(train, outcomes.time).censoring_weights(train.weights) ** 2 * early


def risk_influence(
    outcomes: Outcomes, risk: np.ndarray, emphasis: np.ndarray | float = 1.0
) -> Influence:
    """Harrell's C with its influences, or Uno's when given `uno_emphasis`."""
    pairs, weights = Pairs(outcomes, risk), outcomes.weights
    tally = pairs.tally_later(weights) * emphasis + pairs.tally_earlier(weights * emphasis)
    return _influence(outcomes, tally * weights, tie_score=0.5)


def curve_influence(outcomes: Outcomes, grid: np.ndarray, curves: np.ndarray) -> Influence:
    """Antolini's C with its influences."""
    if np.isnan(curves[0]).any():
        return np.nan, np.full(len(outcomes), np.nan)
    if np.isnan(curves[-1]).any():
        curves = pd.DataFrame(curves).ffill().to_numpy()
    time, event, entry, weights = outcomes.time, outcomes.event, outcomes.start, outcomes.weights
    tally = np.zeros((3, len(outcomes)))
    grid_row = (np.searchsorted(grid, time, side="right") - 1).clip(0)
    for members in _groups(np.arange(len(outcomes)), outcomes.strata):
        exits, entries, censored = time[members], entry[members], ~event[members]
        for events in _groups(members[event[members]], grid_row):
            curve = curves[grid_row[events[0]]]
            first, last = time[events].min(), time[events].max()
            # Most subjects outlast all of a row's events, and need no sorting by time.
            throughout = (entries < first) & ((exits > last) | ((exits == last) & censored))
            steady = members[throughout]
            tally[:, events] += tally_all(-curve[events], -curve[steady], weights[steady])
            tally[:, steady] += tally_all(curve[steady], curve[events], weights[events])

            if first < last:
                passing = members[(entries < last) & (exits >= first) & ~throughout]
                part = outcomes[passing]
                part.cause[part.time > last] = 0  # those belong to later rows
                pairs = Pairs(part, -curve[passing])
                tally[:, passing] += pairs.tally_later(part.weights)
                tally[:, passing] += pairs.tally_earlier(part.weights)
    return _influence(outcomes, tally * weights, tie_score=0.0)


def _groups(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    ordered = rows[np.argsort(labels[rows], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(labels[ordered])) + 1) if len(rows) else []


def _share(totals: np.ndarray, tie_score: float) -> float:
    right, tied, comparable = totals
    return float((right + tie_score * tied) / comparable) if comparable > 0 else np.nan


def _influence(outcomes: Outcomes, tally: np.ndarray, tie_score: float) -> Influence:
    """The infinitesimal jackknife, from a tally that holds each pair under both its subjects."""
    estimate = _share(tally.sum(axis=1), tie_score)
    right, tied, comparable = tally
    influence = (right + tie_score * tied - estimate * comparable) / (comparable.sum() / 2)
    sizes = np.bincount(outcomes.strata)
    if np.count_nonzero(sizes) >= _MANY_SETS and sizes.max() <= MATCHED_SET:
        # A pair counted under both its subjects would double the variance of matched pairs. The
        # sets are independent, so each one's first row carries its pairs, once.
        sets, first = np.unique(outcomes.strata, return_index=True)
        totals = np.bincount(outcomes.strata, influence)[sets] / 2
        influence = np.bincount(first, totals, len(outcomes))
    return estimate, influence
