"""How much one column alone says about the outcome, and whether that is too much."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pyro_survlda.data.words.bins import FEW_VALUES
from pyro_survlda.data.words.columns import NumericColumn, TableColumn
from pyro_survlda.data.words.counts import weigh
from pyro_survlda.data.words.text import TextColumn
from pyro_survlda.risk.life_table import censoring_hazard
from pyro_survlda.risk.outcomes import Outcomes

_N_FOLDS = 5
_LEAK_AUC, _MIN_PER_CLASS = 0.90, 20
_LEAK_CORRELATION, _MIN_ROWS = 0.80, 50
_MAX_RANKED_ROWS = 2000  # a rank correlation near 0.8 is then known to about 0.01
# Where chance gives this many cases of something, to find next to none is no accident.
_MIN_EXPECTED, _NEXT_TO_NONE = 15, 0.02


@dataclass(frozen=True)
class Verdict:
    """One column's figures; 0.5 means no information."""

    strength: float
    event_auc: float
    leak: str  # what the column gives away, or an empty string
    is_duration: bool  # it is the time to something within the follow-up


class Screen:
    """Scores columns against one set of outcomes, from a table of folds by groups of rows."""

    def __init__(self, outcomes: Outcomes) -> None:
        time, event = outcomes.time, outcomes.event
        n = len(time)
        self._time, self._entry = time, outcomes.entry
        order = np.lexsort((~event, time))
        # Dealing the events and then the censored in time order balances the folds on both.
        self._fold = np.empty(n, dtype=np.int32)
        self._fold[order[np.argsort(event[order], kind="stable")]] = np.arange(n) % _N_FOLDS
        self._n_events = int(event.sum())
        self._smaller_class = min(self._n_events, n - self._n_events)
        self._time_rank = _ranks(time)
        self._sorted_time, self._censored = time[order], ~event
        self._exposure = censoring_hazard(outcomes)

        # Gehan's score: how many a subject surely precedes, less how many surely precede it.
        step = np.unique(2 * self._time_rank + 0.5 * ~event, return_inverse=True)[1]
        events_at = np.bincount(step, event)
        precedes = event * (n - np.cumsum(np.bincount(step)))[step]
        gehan = precedes - (np.cumsum(events_at) - events_at)[step]
        self._targets = [gehan, event.astype(np.float64)]
        self._n_pairs = np.array([precedes.sum(), self._n_events * (n - self._n_events)], float)

    def judge(self, column: TableColumn, values: np.ndarray) -> Verdict:
        """Score a fitted column on its training values."""
        groups = column.groups(values)
        strength, auc = self._out_of_fold(groups)
        if isinstance(column, NumericColumn):
            correlation, n_rows = self._rank_correlation(values)
        else:
            correlation, n_rows = self._correlation_ratio(groups)
        is_duration = isinstance(column, NumericColumn) and self._ends_in_follow_up(values)
        leak = ""
        if self._tells_event(auc):
            leak = f"the event (AUC {auc:.2f})"
        elif (correlation >= _LEAK_CORRELATION and n_rows >= _MIN_ROWS) or (
            correlation >= 0.99 and n_rows >= 15
        ):
            leak = f"the time (rank correlation {correlation:.2f})"
        elif is_duration:
            leak = "the time (it is a duration that ends within the follow-up)"
        elif self._is_never_censored(column, values, groups):
            leak = "the event (it has answers that only those with the event have)"
        return Verdict(strength, auc, leak, is_duration)

    def judge_text(self, text: TextColumn, counts: sparse.csr_matrix) -> Verdict:
        """Score a column of notes, which may have been written when the outcome was known."""
        strength, auc = self._out_of_fold_terms(weigh(counts, text.idf))
        used = counts.sign().T
        expected = used @ self._exposure
        telling = expected * (used @ self._censored <= _NEXT_TO_NONE * expected)
        filled = counts.getnnz(axis=1) > 0
        leak = ""
        if telling.max() >= _MIN_EXPECTED:
            term = text.terms[telling.argmax()]
            leak = f"the event (hardly any censored subject has the term {term!r})"
        elif self._tells_event(auc):
            leak = f"the event (AUC {auc:.2f})"
        elif self._only_with_event(filled):
            leak = "the event (only those with the event have a note)"
        return Verdict(strength, auc, leak, is_duration=False)

    def _tells_event(self, auc: float) -> bool:
        # In a small cohort only an all but exact copy is beyond chance.
        is_copy = auc >= 0.99 and self._smaller_class >= 5 and len(self._time) >= 30
        return is_copy or (auc >= _LEAK_AUC and self._smaller_class >= _MIN_PER_CLASS)

    def _ends_in_follow_up(self, values: np.ndarray) -> bool:
        """Whether the values stay within each subject's own time, but not within the others'."""
        if self._entry is not None:  # whatever precedes entry does so too, and is known in time
            return False
        present = np.flatnonzero(~np.isnan(values))
        rows = present[:: len(present) // _MAX_RANKED_ROWS + 1]
        sample, time = values[rows], self._time[rows]
        expected = np.searchsorted(self._sorted_time, sample).sum() / len(self._time)
        if expected < _MIN_EXPECTED or len(np.unique(sample)) <= FEW_VALUES:
            return False
        lasts = same_time(sample, time)
        # One that everyone has and that seldom lasts, such as a first stay, tells next to nothing.
        if len(present) > 0.75 * len(values) and lasts.mean() < 0.15:
            return False
        n_beyond = np.count_nonzero((sample > time) & ~lasts)
        return bool(n_beyond <= _NEXT_TO_NONE * expected)

    def _is_never_censored(
        self, column: TableColumn, values: np.ndarray, groups: np.ndarray
    ) -> bool:
        """Whether one label, or having any answer, rules out censoring, as a cause of death does.

        A deadly condition does not count, since those who have it die too soon to be censored.
        """
        filled = column.filled(values)
        if not isinstance(column, NumericColumn):
            expected = np.bincount(groups, self._exposure * filled)
            if (expected[np.bincount(groups, self._censored) == 0] >= _MIN_EXPECTED).any():
                return True
        return self._only_with_event(filled)

    def _only_with_event(self, filled: np.ndarray) -> bool:
        return not (self._censored & filled).any() and self._exposure @ filled >= _MIN_EXPECTED

    def _out_of_fold(self, groups: np.ndarray) -> list[float]:
        """Concordance and AUC, when each fold's groups are ranked by the other folds.

        Both sum a centred target times the subject's signed rank. That is the Mann-Whitney
        statistic for the AUC; for concordance it is exact with two groups, and a little low for
        strong columns with more.
        """
        width = int(groups.max()) + 1
        cell, shape = (self._fold * width + groups).astype(np.intp), (_N_FOLDS, width)
        sizes = np.bincount(cell, minlength=_N_FOLDS * width).reshape(shape)
        sums = np.array([np.bincount(cell, t, sizes.size) for t in self._targets]).reshape(
            2, *shape
        )
        fold_sizes = np.maximum(sizes.sum(1, keepdims=True), 1)
        sums -= sizes * sums.sum(2, keepdims=True) / fold_sizes
        score = (sums.sum(1, keepdims=True) - sums) / (sizes.sum(0) - sizes + 1)
        above = np.sign(score[..., :, None] - score[..., None, :])  # (2, folds, width, width)
        lead = np.einsum("tfg,tfgh,fh->t", sums, above, sizes / fold_sizes)
        return self._as_shares(lead)

    def _out_of_fold_terms(self, features: sparse.csr_matrix) -> list[float]:
        """The same two figures, with notes ranked by their terms' covariance with the target."""
        lead = np.zeros(len(self._targets))
        for fold in np.unique(self._fold):
            held = self._fold == fold
            for i, target in enumerate(self._targets):
                rest = np.where(held, 0, target - target[~held].mean())
                ranks = _ranks((features @ (features.T @ rest))[held])
                lead[i] += 2 * target[held] @ (ranks - ranks.mean()) / len(ranks)
        return self._as_shares(lead)

    def _as_shares(self, lead: np.ndarray) -> list[float]:
        pairs = np.where(self._n_pairs > 0, self._n_pairs, np.nan)
        scale = np.array([1, len(self._time)]) / (2 * pairs)
        return np.clip(0.5 + lead * scale, 0, 1).tolist()

    def _rank_correlation(self, values: np.ndarray) -> tuple[float, int]:
        """The size of Spearman's correlation with time, and the rows that have a value."""
        present = np.flatnonzero(~np.isnan(values))
        rows = present[:: len(present) // _MAX_RANKED_ROWS + 1]
        ranks = _ranks(values[rows])
        whole = len(rows) == len(values)
        with_time = _correlation(ranks, self._time_rank if whole else _ranks(self._time[rows]))
        # With age as the time scale, age at entry follows the exit time and yet is known early.
        if self._entry is not None and _correlation(ranks, _ranks(self._entry[rows])) > with_time:
            return 0.0, len(present)
        return with_time, len(present)

    def _correlation_ratio(self, groups: np.ndarray) -> tuple[float, int]:
        """The like for labels: the root of the share of time's rank variance that they explain."""
        sizes = np.bincount(groups)[1:]
        sums = np.bincount(groups, self._time_rank)[1:]
        n, k = int(sizes.sum()), np.count_nonzero(sizes)
        ranks = self._time_rank if n == len(groups) else self._time_rank[groups > 0]
        squares = ranks @ ranks
        total = squares - sums.sum() ** 2 / n
        if total <= 0 or n < 5 * k:
            return 0.0, n
        within = squares - (sums**2 / np.maximum(sizes, 1)).sum()
        return max(0.0, 1 - within / total * (n - 1) / (n - k)) ** 0.5, n


def same_time(values: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Where single-precision values equal the times."""
    return np.abs(values - time) <= 1e-6 * time


def _ranks(values: np.ndarray) -> np.ndarray:
    """Average ranks; scipy.stats would take most of a second to import."""
    _, run, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[run]


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(), b - b.mean()
    norm = np.sqrt((a @ a) * (b @ b))
    return float(abs(a @ b) / norm) if norm else 0.0
