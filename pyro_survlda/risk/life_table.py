"""Who is at risk, leaves and is censored at each time, indexed once for many weightings."""

import numpy as np

from pyro_survlda.risk.outcomes import Outcomes


class LifeTable:
    """A cohort's counts at its distinct exit times and at `times`, which are together the knots.

    At a tied time, events of every cause leave before those who are censored.

    Attributes
    ----------
    first, last : (subjects,) the first and last knot at which each is at risk.
    asked : the knot of each of `times`.
    """

    def __init__(self, outcomes: Outcomes, times: np.ndarray) -> None:
        times = outcomes.snap(times)
        knots, index = np.unique(np.concatenate([outcomes.time, times]), return_inverse=True)
        self._size, self._failed = len(knots), outcomes.cause > 0
        self.last, self.asked = index[: len(outcomes)], index[len(outcomes) :]
        self.first = np.searchsorted(knots, outcomes.start, side="right")

    def leaving(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.last, weights, self._size)

    def counts(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each knot, the weight that has an event, that is censored, and that stays."""
        events, censored = (self.leaving(weights * part) for part in (self._failed, ~self._failed))
        staying = np.cumsum(np.bincount(self.first, weights, self._size) - events - censored)
        staying[staying < weights[weights > 0].min() / 2] = 0  # round-off in an empty risk set
        return events, censored, staying

    def censoring_weights(self, weights: np.ndarray) -> np.ndarray:
        """1 / G at `times`, where G is the Kaplan-Meier curve of censoring.

        G is taken at t, not just before it. Where it would drop to 0, at the end of follow-up, it
        keeps its last value. With delayed entry it is the share at risk over the Kaplan-Meier
        survival, so it also counts those yet to enter.
        """
        events, censored, staying = self.counts(weights / weights.sum())
        at_risk = staying + events + censored
        survival = np.cumprod(1 - ratio(events, at_risk))
        before = np.concatenate([[1.0], survival[:-1]])
        inverse = np.divide(before, at_risk, out=np.ones(self._size), where=at_risk > 0)
        np.divide(survival, staying, out=inverse, where=staying > 0)
        latest_observed = np.maximum.accumulate(np.arange(self._size) * (at_risk > 0))
        return inverse[latest_observed[self.asked]]


def censoring_hazard(outcomes: Outcomes) -> np.ndarray:
    """Per subject, Nelson-Aalen's cumulative hazard of censoring over their time at risk.

    Summed over a group, it is the number censored that the group's times lead one to expect.
    """
    table = LifeTable(outcomes, np.empty(0))
    _, censored, staying = table.counts(np.ones(len(outcomes)))
    hazard = np.append(0, ratio(censored, censored + staying).cumsum())
    return hazard[table.last + (outcomes.cause == 0)] - hazard[table.first]


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """0 where there is no whole, as in an empty risk set."""
    return np.divide(part, whole, out=np.zeros(len(whole)), where=whole > 0)
