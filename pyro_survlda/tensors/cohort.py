"""The tensors that one call of the model or the guide takes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pyro_survlda.errors import InputError
from pyro_survlda.risk.outcomes import Outcomes, exchanged
from pyro_survlda.risk.risk_sets import RiskSets, WeightedRiskSets
from pyro_survlda.tensors.features import Features
from pyro_survlda.tensors.follow_up import FollowUp, as_arrays

_MOST_CACHED_CELLS = 500_000
_PER_SUBJECT = ("strata", "adjusters", "prevalence", "content")


@dataclass(frozen=True, eq=False)
class Cohort:
    """Subjects as the model sees them.

    Attributes
    ----------
    counts : SciPy CSR matrix, (subjects, words). None will do for a prediction.
    features : what the guide reads. It never holds outcomes.
    follow_up : the outcomes, or None to leave the survival factor out.
    weights : (1 or replicas, subjects). A weight of 0 hides a subject from that replica.
    strata : (subjects,) codes from 0.
    adjusters, prevalence, content : (subjects, terms) covariates of the hazard, of the topic
        weights and of the words.
    documents : the rows whose words this call reads; all by default.
    scale : how many subjects each row stands for, in a minibatch.
    observe_words : False makes the model draw the words anew.
    """

    counts: Any
    features: Features
    follow_up: FollowUp | None = None
    weights: Tensor | None = None
    strata: Tensor | None = None
    adjusters: Tensor | None = None
    prevalence: Tensor | None = None
    content: Tensor | None = None
    documents: range | None = None
    scale: float = 1.0
    observe_words: bool = True
    # Shared between copies that differ only in weights or documents.
    _shared: dict[str, Any] = field(default_factory=dict, repr=False)
    # Shared between copies that differ only in documents.
    _weighted: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_tensors(
        cls, counts: Any, time: Any, event: Any, *, features: Any = None, entry: Any = None
    ) -> "Cohort":
        """Build a cohort from (subjects, words) counts and (subjects,) outcomes.

        The guide reads `features`, which default to `log1p(counts)` with rows of unit length.
        """
        matrix = sparse.csr_matrix(counts if sparse.issparse(counts) else np.asarray(counts))
        matrix = matrix.astype(np.float32)
        n_subjects = matrix.shape[0]
        if n_subjects != len(time):
            raise InputError(f"counts has {n_subjects} rows, but time has {len(time)}.")
        if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
            raise InputError("counts must be finite and not negative.")
        if features is None:
            damped = matrix.log1p()
            norms = np.sqrt(np.asarray(damped.power(2).sum(1))).clip(min=1e-6)
            guide_input = Features(np.empty((n_subjects, 0)), damped.multiply(1 / norms).tocsr())
        else:
            guide_input = Features(np.asarray(features).copy())
        if len(guide_input) != n_subjects or not guide_input.dense.isfinite().all():
            raise InputError("features must be finite, with a row per subject.")
        return cls(matrix, guide_input, FollowUp.of(Outcomes.read(time, event, entry)))

    def __len__(self) -> int:
        return len(self.features)

    @property
    def device(self) -> torch.device:
        return self.features.dense.device

    @property
    def outcomes(self) -> FollowUp:
        """`follow_up`, for code that cannot do without it."""
        if self.follow_up is None:
            raise InputError("This cohort has no outcomes; encode it with its time and event.")
        return self.follow_up

    def checked_outcomes(self) -> Outcomes:
        """The outcomes as arrays, with the strata and the first replica's weights."""
        known = self.outcomes
        parts = known.time, known.cause, known.entry, self.strata, self.subject_weights[0]
        return Outcomes.exact(*as_arrays(*parts, known.cluster), competing=True)

    def resampled_weights(self, n_resamples: int) -> Tensor:
        """(resamples, subjects) of the Bayesian bootstrap, which weighs a cluster as one."""
        draws = self.subject_weights.new_empty(n_resamples, len(self)).exponential_()
        return self.subject_weights * draws[:, self.checked_outcomes().representatives]

    @property
    def lengths(self) -> Tensor:
        """The number of words of each subject."""
        if "lengths" not in self._shared:
            totals = np.asarray(self.counts.sum(1), dtype=np.float32).ravel()
            self._shared["lengths"] = torch.as_tensor(totals, device=self.device)
        return self._shared["lengths"]

    @cached_property
    def rows_read(self) -> slice:
        rows = self.documents or range(len(self))
        return slice(rows.start, rows.stop)

    @cached_property
    def subject_weights(self) -> Tensor:
        """`weights`, or a row of ones."""
        return (
            torch.ones(1, len(self), device=self.device) if self.weights is None else self.weights
        )

    def dense_counts(self) -> Tensor:
        """The counts of the documents that this call reads, as (documents, words)."""
        if len(self) * self.counts.shape[1] > _MOST_CACHED_CELLS:
            return torch.as_tensor(self.counts[self.rows_read].toarray(), device=self.device)
        if "counts" not in self._shared:
            self._shared["counts"] = torch.as_tensor(self.counts.toarray(), device=self.device)
        return self._shared["counts"][self.rows_read]

    def risk_sets(self, ties: str) -> WeightedRiskSets:
        if "risk_sets" not in self._shared:
            self._shared["risk_sets"] = self.outcomes.risk_sets(self.strata)
        if ties not in self._weighted:
            index: RiskSets = self._shared["risk_sets"]
            self._weighted[ties] = index.weigh(self.subject_weights.T, ties)
        return self._weighted[ties]

    def take(
        self, rows: Tensor, device: torch.device | None = None, scale: float = 1.0
    ) -> "Cohort":
        """The given subjects, with risk sets of their own."""
        device = device or self.device
        present = {name: getattr(self, name) for name in _PER_SUBJECT}
        return Cohort(
            counts=None if self.counts is None else self.counts[rows.cpu().numpy()],
            features=self.features.take(rows, device),
            follow_up=None if self.follow_up is None else self.follow_up.take(rows, device),
            weights=None if self.weights is None else self.weights[:, rows].to(device),
            scale=scale,
            observe_words=self.observe_words,
            **{name: part[rows].to(device) for name, part in present.items() if part is not None},
        )

    def reweighted(self, weights: Tensor | None) -> "Cohort":
        return replace(self, weights=weights, _weighted={})

    def of_cause(self, cause: int) -> "Cohort":
        """The same subjects with this cause as the event, and risk sets to match."""
        if cause == 1:
            return self
        key = f"cause {cause}"
        return replace(
            self,
            follow_up=replace(self.outcomes, cause=exchanged(self.outcomes.cause, cause)),
            _shared=self._shared.setdefault(key, {}),
            _weighted=self._weighted.setdefault(key, {}),
        )

    def canonical_order(self) -> Tensor:
        """An order of the subjects that depends on their data alone, and not on their rows."""
        outcomes, weights = self.outcomes, np.random.default_rng(0).random(self.features.width)
        dense, n_dense = self.features.dense.numpy(), self.features.n_dense
        # einsum sums each row on its own, so its rounding does not depend on the row's place.
        key = (
            np.einsum("sf,f->s", dense, weights[:n_dense])
            + self.features.sparse @ weights[n_dense:]
        )
        parts = [outcomes.time, outcomes.cause, outcomes.entry, self.subject_weights[0]]
        parts += [getattr(self, name) for name in _PER_SUBJECT]
        ties = [row for part in parts if part is not None for row in part.reshape(len(self), -1).T]
        return torch.from_numpy(np.lexsort([*(row.numpy() for row in ties), key]))

    def reading(self, documents: range) -> "Cohort":
        """The same subjects, of whom only `documents` have their words read."""
        return replace(self, documents=documents)

    def unobserved(self) -> "Cohort":
        """The same subjects without words or outcomes, for `Predictive` to draw words."""
        return replace(self, observe_words=False, follow_up=None)
