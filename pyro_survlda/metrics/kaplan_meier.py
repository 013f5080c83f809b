"""The Kaplan-Meier curve, with delayed entry and sampling weights."""

import numpy as np

from pyro_survlda.risk.outcomes import Outcomes


def kaplan_meier(outcomes: Outcomes, times: np.ndarray, reach: float) -> np.ndarray:
    """(3, times): survival, and Greenwood's limits `reach` standard errors away in log(-log).

    All are NaN past the end of follow-up, unless the curve has reached 0.
    """
    steps = np.unique(outcomes.time[outcomes.event])
    first = np.searchsorted(steps, outcomes.start, side="right")
    stop = np.searchsorted(steps, outcomes.time, side="right")

    def tally(mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each step, the mass that has the event and the mass that stays at risk."""
        size = len(steps) + 1
        change = np.bincount(first, mass, size) - np.bincount(stop - outcomes.event, mass, size)
        return np.bincount(stop, mass * outcomes.event, size)[1:], change.cumsum()[:-1]

    (events, staying), squares = tally(outcomes.weights), tally(outcomes.weights**2)
    staying = staying * (tally(np.ones(len(outcomes)))[1] > 0)  # no rounding error in an empty set
    passed = np.searchsorted(steps, times, side="right")
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        variance = (squares[0] + squares[1] * (events / staying) ** 2) / (events + staying) ** 2
        hazard = np.append(0, np.log1p(events / staying).cumsum())[passed]
        error = np.sqrt(np.append(0, variance.cumsum())[passed]) / hazard
        factor = np.exp(reach * np.where(np.isfinite(error), error, 0))
        curves = np.exp([-hazard, -hazard * factor, -hazard / factor])
    return np.where((times > outcomes.time.max()) & (hazard < np.inf), np.nan, curves)
