"""The generative story."""

from dataclasses import dataclass, field, replace
from typing import Any

import pyro
import torch
from pyro.poutine.messenger import Messenger
from torch import Tensor

from pyro_survlda.distributions import WordCounts, sample_normal, topic_softmax
from pyro_survlda.survival import Cox, SurvivalModel
from pyro_survlda.tensors import Cohort, Layout, Sites
from pyro_survlda.topics import TopicModel
from pyro_survlda.topics.by_column import ColumnWords


@dataclass(frozen=True, eq=False)
class SurvLDAModel:
    """A topic model with survival supervision, as a plain Pyro model: call it on a `Cohort`.

    `eta` scales the survival factor. A tensor of several values makes as many independent
    replicas of the whole model, in plate dimension -2. `word_weights`, of shape
    (1 or replicas, 1, words), makes some words count for less, such as those of copied columns.
    """

    layout: Layout
    topics: TopicModel = field(default_factory=TopicModel)
    survival: SurvivalModel = field(default_factory=Cox)
    eta: Tensor | float = 1.0
    word_weights: Tensor | None = None

    def __call__(self, cohort: Cohort) -> None:
        with pyro.plate("replica", self.n_replicas, dim=-2), SubjectWeights(cohort):
            # 1. Each topic has word logits H and a survival coefficient β.
            sites = self.sample_globals()

            # 2. Each subject has logistic-normal topic weights W = softmax(W̃).
            with PenaltyRefund(self.eta), pyro.plate("subject", len(cohort), dim=-1):
                log_weights = pyro.sample("log_weights", self.weights_prior(sites, cohort))
            weights = topic_softmax(log_weights)  # (replicas, subjects, topics)

            # 3. Each of the subject's words is drawn from Categorical(softmax(WᵀH)).
            #    In a table the softmax is over one column's words, so each column gives one.
            rows = cohort.documents
            read = None if rows is None else torch.arange(rows.start, rows.stop)
            with pyro.plate("document", len(cohort), subsample=read, dim=-1):
                counts = self.observed(cohort) if cohort.observe_words else None
                pyro.sample("words", self.words(sites, weights, cohort), obs=counts)

            # 4. The log hazard is βᵀW. Risk sets tie the subjects together, so this is one factor.
            if cohort.follow_up is not None:
                fit = self.survival.log_likelihood(sites, weights, cohort, self.layout)
                pyro.factor("survival", (self.eta * cohort.scale * fit).unsqueeze(-1))

    @property
    def n_replicas(self) -> int:
        return self.eta.numel() if isinstance(self.eta, Tensor) else 1

    def sample_globals(self) -> Sites:
        layout = self.layout
        sites = self.topics.sample(layout) | self.survival.sample(layout)
        if layout.n_prevalence:
            mean = layout.zeros(layout.n_prevalence, layout.n_topics)
            sites["prevalence_effects"] = sample_normal("prevalence_effects", mean, 1.0)
        if layout.n_content:
            mean = layout.zeros(layout.n_content, layout.n_words)
            sites["content_effects"] = sample_normal("content_effects", mean, 1.0)
        return sites

    def weights_prior(self, sites: Sites, cohort: Cohort) -> Any:
        mean = self.layout.zeros(self.layout.n_topics)
        if cohort.prevalence is not None:
            mean = cohort.prevalence @ sites["prevalence_effects"].squeeze(-3)
        return self.topics.weights_prior(sites, mean, self.layout)

    def words(self, sites: Sites, weights: Tensor, cohort: Cohort) -> WordCounts:
        rows, content = cohort.rows_read, None
        if cohort.content is not None:
            content = cohort.content[rows], sites["content_effects"]
        lengths = None if cohort.counts is None else cohort.lengths[rows]
        layout, logits = self.layout, sites["topic_logits"]
        if layout.word_columns is None:
            return self.topics.words(weights[..., rows, :], logits, lengths, content)
        logits = layout.columns.log_softmax(logits)
        bag = self.topics.words(weights[..., rows, :], logits, lengths, content)
        return ColumnWords(bag, layout, None if cohort.observe_words else cohort.counts[rows])

    def observed(self, cohort: Cohort) -> Tensor:
        """The counts of the documents that a call reads, under `word_weights`."""
        counts = cohort.dense_counts()
        return counts if self.word_weights is None else counts * self.word_weights

    def replicas(self, index: Tensor, eta: Tensor | float) -> "SurvLDAModel":
        """A model made of copies of the replicas in `index`."""
        weights = None if self.word_weights is None else of_replicas(self.word_weights, index)
        return replace(self, eta=eta, word_weights=weights)


def of_replicas(values: Tensor, index: Tensor) -> Tensor:
    """Rows of a tensor that has one per replica, or a single one for all."""
    return values if len(values) == 1 else values[index]


class SubjectWeights(Messenger):
    """Scales each per-subject site by the cohort's weights. Unlike `poutine.scale`, it takes 0."""

    def __init__(self, cohort: Cohort) -> None:
        super().__init__()
        scale = cohort.scale if cohort.weights is None else cohort.scale * cohort.weights
        read = scale[:, cohort.rows_read] if isinstance(scale, Tensor) else scale
        self._scales = {"subject": scale, "document": read}

    def _pyro_sample(self, msg: Any) -> None:
        for frame in msg["cond_indep_stack"]:
            if frame.name in self._scales:
                msg["scale"] = msg["scale"] * self._scales[frame.name]


class PenaltyRefund(Messenger):
    """Cancels the penalty of a guide that was fitted at another η, such as a tempered one.

    A guide runs first and cannot see its model. But an ELBO hands the model each replayed site's
    `infer`, in which the guide has noted its η and what it charged.
    """

    def __init__(self, eta: Tensor | float) -> None:
        super().__init__()
        self._eta, self._charged = eta, None

    def _pyro_post_sample(self, msg: Any) -> None:
        self._charged = (msg["infer"] or {}).get("penalty", self._charged)

    def __exit__(self, *details: Any) -> None:
        super().__exit__(*details)
        if self._charged is not None and details[0] is None:
            eta, cost = self._charged
            if eta is not self._eta and torch.as_tensor(eta != self._eta).any():
                pyro.factor("penalty_refund", cost)
