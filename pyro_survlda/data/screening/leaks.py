"""Screening a table's columns, notes and counts for what was recorded after follow-up began."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.screening.evidence import Candidate, Leak, Sign, surest
from pyro_survlda.data.screening.later_endpoints import end_points, endpoint, is_status
from pyro_survlda.data.screening.marks import Marks
from pyro_survlda.data.screening.repeated_subjects import design_effect
from pyro_survlda.data.screening.strength import Strength
from pyro_survlda.data.screening.time_copies import time_copy
from pyro_survlda.data.words.counts import weigh
from pyro_survlda.data.words.text import TextColumn
from pyro_survlda.risk.outcomes import Outcomes

_FALSE_ALARMS = 1e-4  # the chance that one rule blames any column of a table of noise
_NOTABLE = 0.55  # weaker columns of complete numbers or of counts get no closer look, for speed
_MOST_NOTABLE = 200  # by chance alone, a small cohort's columns are often that strong


class Verdict(NamedTuple):
    strength: float
    leak: Leak | None


def fingerprints(columns: list[np.ndarray], bags: list[sparse.csr_matrix], n: int) -> np.ndarray:
    """A number per row that only equal rows share, and whose order says nothing of their values."""
    random, keys = np.random.default_rng(0), np.zeros(n)
    for values in columns:
        keys += random.random() * values.astype(np.float32, copy=False).view(np.int32)
    for counts in bags:
        keys += counts @ random.random(counts.shape[1], np.float32)
    return pd.util.hash_array(keys) / 2**64


def _stand_out(strengths: np.ndarray) -> np.ndarray:
    places = np.argsort(-strengths, kind="stable").argsort()
    return (strengths >= _NOTABLE) & (places < _MOST_NOTABLE)


class Screen:
    """Judges columns against one cohort's outcomes. The order of the rows changes nothing."""

    def __init__(self, outcomes: Outcomes, keys: np.ndarray, n_columns: int) -> None:
        """``keys`` are the rows' `fingerprints`, and ``n_columns`` will be judged."""
        self._outcomes, self._ended = outcomes, outcomes.cause > 0
        self._order = np.lexsort((keys, outcomes.time, outcomes.cause))
        self._strength, self._marks = Strength(outcomes, self._order), Marks(outcomes)
        self._repeats = design_effect(outcomes)
        self._surprise = self._bar(n_columns)

    def columns(
        self, columns: list[Candidate], known: dict[Hashable, np.ndarray]
    ) -> dict[Hashable, Verdict]:
        """``known`` holds the table's other numbers, which may be where a column counts from."""
        if not columns:
            return {}
        outcomes, order, surprise = self._outcomes, self._order, self._surprise
        figures = self._strength.of_groups([column.groups for column in columns])
        is_notable = _stand_out(np.fmax(*figures.T))
        is_timely = _stand_out(figures[:, 0])
        clock = outcomes.time - (0 if outcomes.entry is None else outcomes.entry)
        endpoints = [
            found
            for column, notable in zip(columns, is_notable, strict=True)
            if column.levels is None and (notable or not column.filled.all())
            if (found := endpoint(column, clock, order, surprise))
        ]
        timed = {later.column.label: Leak(Sign.DURATION) for later in endpoints}
        marked = self._marked(columns, figures[:, 1], bool(endpoints))
        leaks: dict[Hashable, Leak | None] = {}
        for column, auc, timely in zip(columns, figures[:, 1].tolist(), is_timely, strict=True):
            label, is_discrete = column.label, column.levels is not None or not column.filled.all()
            copy = time_copy(column, outcomes, order, surprise) if timely else None
            statuses = (e for e in endpoints if is_status(column, e, self._ended, surprise))
            later = next(statuses, None)
            leaks[label] = surest(
                self._event_copy(auc, is_discrete),
                copy,
                timed.get(label),
                marked.get(label),
                later and Leak(Sign.LATER_EVENT, repr(later.column.label)),
            )
        if ends := [c for c in columns if c.levels is None and not leaks[c.label]]:
            leaks |= end_points(ends, known | {c.label: c.values for c in ends}, clock, order)
        return {
            column.label: Verdict(strength, leaks[column.label])
            for column, strength in zip(columns, figures[:, 0].tolist(), strict=True)
        }

    def text(self, text: TextColumn, counts: sparse.csr_matrix) -> Verdict:
        """Notes may have been written when the outcome was known."""
        strength, auc = self._strength.of_terms(weigh(counts, text.idf)).tolist()
        weights, has_note = self._marks.weights, counts.getnnz(axis=1) > 0
        sums = np.vstack([counts.sign().T @ weights, has_note @ weights])
        names = [*(f"the term {term!r}" for term in text.terms), "a note"]
        found = self._marks.judge(sums, names.__getitem__, self._bar(len(names)), auc)
        return Verdict(strength, surest(*found.values(), self._event_copy(auc, False)))

    def counts(self, labels: list[Hashable], counts: sparse.csr_matrix) -> dict[Hashable, Verdict]:
        """All columns are scored at once. The few that stand out are then judged as a table's."""
        mean = np.asarray(counts.sum(axis=0, dtype=float)).ravel() / counts.shape[0]
        is_high = counts.data > mean.astype(np.float32)[counts.indices]
        marks = sparse.csr_matrix(
            (is_high.astype(float), counts.indices, counts.indptr), counts.shape
        )
        figures = self._strength.of_marks(marks)
        marks.data[:] = 1
        sums = marks.T @ self._marks.weights
        found = self._marks.judge(sums, lambda j: repr(labels[j]), self._surprise, figures[:, 1])
        notable = {*np.flatnonzero(_stand_out(np.fmax(*figures.T))).tolist(), *found}
        block = counts[:, sorted(notable)].tocsc()
        closer = [
            Candidate.of_counts(labels[j], block[:, [i]].toarray().ravel())
            for i, j in enumerate(sorted(notable))
        ]
        judged = zip(sorted(notable), self.columns(closer, {}).values(), strict=True)
        leaks = {labels[j]: surest(verdict.leak, found.get(j)) for j, verdict in judged}
        strengths = zip(labels, figures[:, 0].tolist(), strict=True)
        return {label: Verdict(strength, leaks.get(label)) for label, strength in strengths}

    def _bar(self, n_tests: int) -> float:
        """Minus the log of the chance that evidence must beat. Repeated rows repeat it."""
        return float(np.log(max(n_tests, 1) / _FALSE_ALARMS) * self._repeats)

    def _event_copy(self, auc: float, is_discrete: bool) -> Leak | None:
        event = self._outcomes.event
        smaller_class = min(event.sum(), (~event).sum()) / self._repeats if auc >= 0.95 else 0
        # With five in the smaller class of thirty, one column in 70,000 matches by chance.
        if auc >= 0.99 and is_discrete and smaller_class >= 5 and len(event) >= 30:
            return Leak(Sign.EVENT_COPY)
        return Leak(Sign.NEAR_EVENT, f"{auc:.2f}") if smaller_class >= 20 else None

    def _marked(
        self, columns: list[Candidate], aucs: np.ndarray, has_endpoint: bool
    ) -> dict[Hashable, Leak | None]:
        """The leaks in each column's levels, gaps and zeros."""
        weights, n = self._marks.weights, len(self._ended)
        blocks, names, owners = [np.empty((0, weights.shape[1]))], [], []
        for j, column in enumerate(columns):
            groups, levels, label = column.groups, column.levels, column.label
            if levels is None:
                if column.filled.all() and np.count_nonzero(column.values) > 0.75 * n:
                    continue
                groups, levels = column.filled * (1 + (column.values != 0)), ["0", "not 0"]
            members = np.ones(n), groups, np.arange(n + 1)
            blocks += [sparse.csc_matrix(members, (len(levels) + 1, n)) @ weights]
            blocks += [column.filled @ weights]
            names += [f"a gap in {label}", *(f"{label} = {level}" for level in levels)]
            names += [f"an answer for {label}"]
            owners += [j] * (len(levels) + 2)
        is_flag = np.array([len(columns[j].levels or ()) == 2 for j in owners], dtype=bool)
        leaks: dict[Hashable, Leak | None] = {}
        found = self._marks.judge(
            np.vstack(blocks),
            names.__getitem__,
            self._surprise,
            aucs[owners],
            is_flag,
            has_endpoint,
        )
        for i, leak in found.items():
            leaks[columns[owners[i]].label] = surest(leaks.get(columns[owners[i]].label), leak)
        return leaks
