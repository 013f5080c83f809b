"""The censoring-weighted Brier score and its integral."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyro_survlda.errors import InputError
from pyro_survlda.metrics.inputs import read_curves
from pyro_survlda.risk.life_table import LifeTable
from pyro_survlda.risk.outcomes import Outcomes


def brier_score(
    time: ArrayLike,
    event: ArrayLike,
    survival: pd.DataFrame,
    *,
    train_time: ArrayLike,
    train_event: ArrayLike,
    competing: bool = False,
) -> np.ndarray:
    """The mean squared error of predicted survival, weighted to undo censoring.

    At time t, an event up to t weighs 1 / G(its time), and a subject followed past t 1 / G(t).

    Parameters
    ----------
    time, event : array-like of shape (subjects,)
        The end of follow-up, and 1 for an event or 0 for censoring.
    survival : DataFrame of shape (times, subjects)
        Predicted survival, indexed by rising times.
    train_time, train_event : array-like
        The outcomes that give the Kaplan-Meier censoring curve G. Past their follow-up, G keeps
        its last positive value; scores at such times are too low.
    competing : bool
        Whether `event` may also hold 2 and up, for competing events. `survival` is then 1 less
        the cumulative incidence, and the Brier score counts such a subject as free of the event.

    Returns
    -------
    ndarray of shape (times,)
    """
    outcomes = Outcomes.read(time, event, competing=competing)
    train = Outcomes.read(train_time, train_event, competing=competing, prefix="train_")
    errors = SquaredErrors(outcomes, train, *read_curves(survival, outcomes))
    return errors.average(outcomes.weights[None], train.weights[None])[0]


def integrated_brier_score(
    time: ArrayLike,
    event: ArrayLike,
    survival: pd.DataFrame,
    *,
    train_time: ArrayLike,
    train_event: ArrayLike,
    competing: bool = False,
) -> float:
    """The Brier score averaged over the times of `survival`, by the trapezoid rule.

    The parameters are those of `brier_score`; `survival` needs at least two rows.
    """
    scores = brier_score(
        time, event, survival, train_time=train_time, train_event=train_event, competing=competing
    )
    if len(scores) < 2:
        raise InputError("`survival` has one row; give at least two times to integrate over.")
    return float(average_over_time(scores, survival.index.to_numpy(float)))


def average_over_time(scores: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The trapezoid mean over the last dimension."""
    return (scores[..., 1:] + scores[..., :-1]) @ np.diff(grid) / (2 * (grid[-1] - grid[0]))


class SquaredErrors:
    """The errors of a set of curves, ready to be averaged under many weightings."""

    def __init__(
        self, outcomes: Outcomes, train: Outcomes, grid: np.ndarray, curves: np.ndarray
    ) -> None:
        self._censoring = LifeTable(train, np.concatenate([outcomes.time, grid]))
        ended = outcomes.time <= grid[:, None]  # (times, subjects)
        self._of_cases = (curves - ~outcomes.event) ** 2 * (ended & (outcomes.cause > 0))
        self._of_controls = (1 - curves) ** 2 * (~ended & (outcomes.start < grid[:, None]))

    def average(self, weights: np.ndarray, train_weights: np.ndarray) -> np.ndarray:
        """Brier scores (draws, times) under weights (draws, subjects)."""
        inverse = np.stack([self._censoring.censoring_weights(draw) for draw in train_weights])
        at_exit, at_grid = np.split(inverse, [weights.shape[1]], axis=1)
        total = (weights * at_exit) @ self._of_cases.T + at_grid * (weights @ self._of_controls.T)
        return total / weights.sum(axis=1, keepdims=True)
