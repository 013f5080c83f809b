"""The calibration slope: a Cox regression of the outcome on the predicted risk alone."""

import numpy as np
from numpy.typing import ArrayLike

from pyro_survlda.metrics.concordance import Influence
from pyro_survlda.risk.outcomes import Outcomes, read_numbers

_MAX_STEPS = 30


def calibration_slope(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """The Cox coefficient of `risk`, with Efron's ties.

    For a log hazard, 1 is right, less means that the risks are too extreme, and more that they
    are too timid. The parameters are those of `harrell_concordance`.

    Returns
    -------
    float
        NaN if there is no finite slope: no events, a constant risk or a perfect ordering.
    """
    outcomes = Outcomes.read(time, event, entry, strata, weights)
    return slope_influence(outcomes, read_numbers("risk", risk, len(outcomes)))[0]


def slope_influence(outcomes: Outcomes, risk: np.ndarray) -> Influence:
    """The slope by Newton's method, and the influences that give its robust variance."""
    counted = outcomes.weights > 0
    outcomes, risk = outcomes[counted], risk[counted]
    if outcomes.event.any() and np.ptp(risk) > 0:
        likelihood = _OneCovariateCox(outcomes, (risk - risk.mean()) / risk.std())
        slope, low, high = 0.0, -np.inf, np.inf
        for _ in range(_MAX_STEPS):
            scores, information = likelihood.derivatives(slope)
            if not information > 1e-9 * outcomes.weights.mean():
                break
            step = scores.sum() / information
            if abs(step) < 1e-9:
                return float((slope + step) / risk.std()), scores / information / risk.std()
            # A skewed risk makes Newton overshoot, so it is kept inside what is known.
            low, high = (slope, high) if step > 0 else (low, slope)
            slope += np.clip(step, -1 - abs(slope), 1 + abs(slope))
            if not low < slope < high:
                slope = (low + high) / 2
    return np.nan, np.full(len(risk), np.nan)


class _OneCovariateCox:
    def __init__(self, outcomes: Outcomes, covariate: np.ndarray) -> None:
        from scipy.sparse import csr_array

        self._covariate, self._weights = covariate, outcomes.weights
        self._events = np.flatnonzero(outcomes.event)
        times, time_rank = np.unique(outcomes.time, return_inverse=True)
        base = outcomes.strata * len(times)
        exits = base + time_rank
        entries = base + np.searchsorted(times, outcomes.start, side="right")
        # A tie is the events of one stratum at one time.
        ties, self._tie, self._tie_size = np.unique(
            exits[self._events], return_inverse=True, return_counts=True
        )
        place = np.argsort(np.argsort(self._tie))
        first_place = np.cumsum(self._tie_size) - self._tie_size
        self._fraction = (place - first_place[self._tie]) / self._tie_size[self._tie]

        # Each subject is at risk for a range of ties, held as nodes of a segment tree. Sums over
        # risk sets then only add, where differences of running sums would lose small hazards.
        size = len(ties)
        start, stop = np.searchsorted(ties, [entries, exits + 1]) + size
        nodes, subjects = [], []
        for _ in range((2 * size).bit_length()):
            for node, taken in ((start, start & 1), (stop - 1, stop & 1)):
                subjects.append(np.flatnonzero(taken & (start < stop)))
                nodes.append(node[subjects[-1]])
            start, stop = (start + 1) >> 1, stop >> 1
        cells = np.concatenate(subjects), np.concatenate(nodes)
        self._nodes = csr_array((np.ones(len(cells[0])), cells), (len(outcomes), 2 * size))
        # (levels, ties); paths that end early continue in node 0, which is empty.
        self._paths = np.arange(size, 2 * size) >> np.arange((2 * size).bit_length())[:, None]

    def derivatives(self, slope: float) -> tuple[np.ndarray, float]:
        """Each subject's share of the score, and the information."""
        x, events = self._covariate, self._events
        hazard = self._weights * np.exp(slope * x - (slope * x).max())
        total, first, second = (self._sum_at_risk(hazard * x**power) for power in range(3))
        if not (total > 1e-300).all():
            return np.zeros(len(x)), np.nan
        mean = first / total
        tie_size = self._tie_size[self._tie]
        mass = self._sum_tied(self._weights[events]) / tie_size
        scores = hazard * (self._sum_met(mass * mean / total) - x * self._sum_met(mass / total))
        scores[events] += self._weights[events] * (x[events] - self._sum_tied(mean) / tie_size)
        return scores, float(mass @ (second / total - mean**2))

    def _sum_tied(self, of_events: np.ndarray) -> np.ndarray:
        return np.bincount(self._tie, of_events)[self._tie]

    def _sum_at_risk(self, of_subjects: np.ndarray) -> np.ndarray:
        """Sum over each event's risk set, less Efron's fraction of the tied events."""
        whole = (of_subjects @ self._nodes)[self._paths].sum(axis=0)[self._tie]
        return whole - self._fraction * self._sum_tied(of_subjects[self._events])

    def _sum_met(self, of_events: np.ndarray) -> np.ndarray:
        """The transpose of `_sum_at_risk`: sum over the events each subject is at risk for."""
        of_ties = np.tile(np.bincount(self._tie, of_events), len(self._paths))
        met = self._nodes @ np.bincount(self._paths.ravel(), of_ties, self._nodes.shape[1])
        met[self._events] -= self._sum_tied(self._fraction * of_events)
        return met
