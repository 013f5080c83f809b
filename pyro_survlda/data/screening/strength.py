"""How well one column alone predicts the outcome. It is shown, and is never a reason to drop it."""

import numpy as np
import scipy
from scipy import sparse

from pyro_survlda.risk.outcomes import Outcomes

_N_FOLDS = 5


class Strength:
    """Concordance, and the AUC for the event; 0.5 is chance.

    Both sum a centred target times the subject's signed rank. That is the Mann-Whitney statistic
    for the AUC. For concordance it is exact with two groups, and a little low with more.
    """

    def __init__(self, outcomes: Outcomes, order: np.ndarray) -> None:
        """``order`` sorts the rows by event and then by time, so dealing it balances the folds."""
        event, n = outcomes.event, len(outcomes)
        self._fold = np.empty(n, dtype=np.intp)
        self._fold[order] = np.arange(n) % _N_FOLDS
        # Gehan's score: how many a subject surely precedes, less how many surely precede it.
        step = 2 * np.unique(outcomes.time, return_inverse=True)[1] + ~event
        events_at = np.bincount(step, event)
        precedes = event * (n - np.cumsum(np.bincount(step)))[step]
        gehan = precedes - (np.cumsum(events_at) - events_at)[step]
        self._targets = np.array([gehan, event - event.mean()])  # (2, subjects)
        pairs = np.array([precedes.sum(), event.sum() * (~event).sum() / n])
        self._scale = 1 / (2 * np.where(pairs > 0, pairs, np.nan))

    def of_groups(self, columns: list[np.ndarray]) -> np.ndarray:
        """(columns, 2), with each fold's groups of rows ranked by the other folds."""
        widths = np.array([groups.max() + 1 for groups in columns])
        lead = np.empty((len(columns), 2))
        for width in np.unique(widths).tolist():
            alike = np.flatnonzero(widths == width)
            totals = np.empty((3, len(alike), _N_FOLDS * width))
            for i, j in enumerate(alike):
                cell = self._fold * width + columns[j]
                for total, target in zip(totals, [None, *self._targets], strict=True):
                    total[i] = np.bincount(cell, target, _N_FOLDS * width)
            totals = totals.reshape(3, -1, _N_FOLDS, width)
            sizes, sums = totals[0], totals[1:]
            shares = sizes / np.maximum(sizes.sum(-1, keepdims=True), 1)
            sums -= shares * sums.sum(-1, keepdims=True)
            others = sizes.sum(-2, keepdims=True) - sizes
            # Rounded, so that the order of summation cannot break a tie.
            score = ((sums.sum(-2, keepdims=True) - sums) / (others + 1)).round(8)
            rank = sum(np.sign(score - score[..., [g]]) * shares[..., [g]] for g in range(width))
            lead[alike] = (sums * rank).sum((2, 3)).T
        return self._as_shares(lead)

    def of_terms(self, features: sparse.csr_matrix) -> np.ndarray:
        """(2,), with each fold's notes ranked by their terms' covariance with the target."""
        lead = np.zeros(2)
        for fold in np.unique(self._fold):
            held = self._fold == fold
            for i, target in enumerate(self._targets):
                rest = np.where(held, 0, target - target[~held].mean())
                ranks = scipy.stats.rankdata((features @ (features.T @ rest))[held].round(6))
                lead[i] += 2 * target[held] @ (ranks - ranks.mean()) / len(ranks)
        return self._as_shares(lead)

    def of_marks(self, marks: sparse.csr_matrix) -> np.ndarray:
        """(columns, 2) for columns of 0 and 1, which leave only a direction to be learned."""
        return self._as_shares(np.abs(marks.T @ self._targets.T))

    def _as_shares(self, lead: np.ndarray) -> np.ndarray:
        return np.clip(0.5 + lead * self._scale, 0, 1)
