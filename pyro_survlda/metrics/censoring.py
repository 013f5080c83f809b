"""The chance of being under observation, which censoring-weighted measures divide by."""

import numpy as np

from pyro_survlda.risk.outcomes import Outcomes


class Censoring:
    """The Kaplan-Meier censoring curve G of a cohort, read at fixed times.

    Events leave before censorings at a tied time, and G is taken at t, not just before it. Where
    G would drop to 0, at the end of follow-up, it keeps its last value. With delayed entry it is
    the share at risk over the Kaplan-Meier survival, so it also counts those yet to enter.
    """

    def __init__(self, outcomes: Outcomes, times: np.ndarray) -> None:
        self._event = outcomes.event
        knots, index = np.unique(np.concatenate([outcomes.time, times]), return_inverse=True)
        self._size = len(knots)
        self._exit, self._asked = index[: len(outcomes)], index[len(outcomes) :]
        self._entry = np.searchsorted(knots, outcomes.start, side="right")

    def inverse(self, weights: np.ndarray) -> np.ndarray:
        """Return 1 / G at the times, for subjects with these weights."""
        share = weights / weights.sum()
        events = np.bincount(self._exit, share * self._event, self._size)
        censored = np.bincount(self._exit, share * ~self._event, self._size)
        entering = np.bincount(self._entry, share, self._size)
        staying = np.cumsum(entering - events - censored)
        staying[staying < share[share > 0].min() / 2] = 0  # rounding error of an empty risk set
        at_risk = staying + events + censored
        observed = at_risk > 0
        hazard = np.divide(events, at_risk, out=np.zeros(self._size), where=observed)
        survival = np.cumprod(1 - hazard)
        before = np.concatenate([[1.0], survival[:-1]])
        inverse = np.divide(before, at_risk, out=np.ones(self._size), where=observed)
        np.divide(survival, staying, out=inverse, where=staying > 0)
        latest_observed = np.maximum.accumulate(np.arange(self._size) * observed)
        return inverse[latest_observed[self._asked]]
