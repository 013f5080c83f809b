"""The sizes and scales that priors are written in."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyro_survlda.tensors.cohort import Cohort
from pyro_survlda.tensors.word_columns import WordColumns

# Values of the model's global sites by name, each (..., replicas, 1, *event shape).
Sites = dict[str, Tensor]

_LOGIT_SCALE, _RARE = 2.0, 100
_SEED_SCALE = 0.25
_SEED_LIFT = 2.0  # a seed word is expected to be e² times as frequent in its topic


@dataclass(frozen=True, eq=False)
class Layout:
    """What a model knows of its training cohort besides the learned sites.

    Attributes
    ----------
    word_totals : (words,) how often each word occurred.
    time_grid : float64 deciles of the event times, distinct and positive.
    shortest_time : what a time of 0 counts as where its logarithm is needed.
    time_step : how finely times were recorded: the lower quartile of the gaps between them.
    follow_up_ends : (strata,) the last time observed in each; None where a file does not say.
    seeds : (topics, words), 1 where a guided topic should favour a word.
    word_columns : (words,) the column of each, where a column gives one word; None for a bag.
    word_is_range : (words,) for a table, whether each is one of a number's ranges, in order.
    has_classes : whether the topics start from latent classes.
    """

    n_topics: int
    word_totals: Tensor
    time_grid: Tensor
    shortest_time: float
    alpha: float = 1.0
    n_strata: int = 1
    n_causes: int = 1
    n_adjusters: int = 0
    n_prevalence: int = 0
    n_content: int = 0
    seeds: Tensor | None = None
    follow_up_ends: np.ndarray | None = None
    word_columns: Tensor | None = None
    word_is_range: Tensor | None = None
    has_classes: bool = False
    time_step: float = 0.0

    @classmethod
    def of(cls, cohort: Cohort, n_topics: int, alpha: float = 1.0) -> "Layout":
        """Measure a training cohort."""
        time, cause = cohort.outcomes.time.cpu().numpy(), cohort.outcomes.cause.cpu().numpy()
        shortest = float(time[time > 0].min() / 2) if (time > 0).any() else 1.0
        deciles = np.quantile(time[cause > 0], np.linspace(0.1, 1, 10), method="inverted_cdf")
        totals = np.asarray(cohort.counts.sum(0), dtype=np.float32).ravel()
        terms = cohort.adjusters, cohort.prevalence, cohort.content
        n_adjusters, n_prevalence, n_content = (0 if t is None else t.shape[1] for t in terms)
        strata = np.zeros(len(time), int) if cohort.strata is None else cohort.strata.cpu().numpy()
        ends = np.zeros(strata.max() + 1)
        np.maximum.at(ends, strata, time)
        return cls(
            n_topics=n_topics,
            word_totals=torch.as_tensor(totals, device=cohort.device),
            time_grid=torch.as_tensor(np.unique(deciles.clip(min=shortest)), device=cohort.device),
            shortest_time=shortest,
            alpha=alpha,
            n_strata=len(ends),
            n_causes=int(cause.max()),
            n_adjusters=n_adjusters,
            n_prevalence=n_prevalence,
            n_content=n_content,
            follow_up_ends=ends,
            time_step=float(np.quantile(np.diff(np.union1d(time, [0, shortest * 2])), 0.25)),
        )

    @property
    def n_words(self) -> int:
        return len(self.word_totals)

    @property
    def may_have_classes(self) -> bool:
        """Latent classes are for tables, and would take a `content_by` wording for a syndrome."""
        return self.word_columns is not None and not self.n_content

    @property
    def prior_scale(self) -> float:
        """The sd of a log weight, from the Laplace approximation to a Dirichlet(alpha)."""
        return math.sqrt((self.n_topics - 1) / (self.alpha * self.n_topics))

    @cached_property
    def background(self) -> Tensor:
        """(words,) log frequencies in the training cohort."""
        smoothed = self.word_totals + 0.5
        return (smoothed / smoothed.sum()).log()

    @cached_property
    def columns(self) -> WordColumns:
        """A bag of words is one column."""
        one = torch.zeros_like(self.word_totals, dtype=torch.long)
        return WordColumns(one if self.word_columns is None else self.word_columns)

    @cached_property
    def column_shares(self) -> Tensor:
        """(words,): the share of the training words that each word's column gave."""
        return self.columns.of_column(self.background.exp())

    def log_ratios(self, topic_logits: Tensor) -> Tensor:
        """(..., words): how much likelier each word is than in the cohort, within its column."""
        log_softmax = self.columns.log_softmax
        return log_softmax(topic_logits) - log_softmax(self.background.to(topic_logits))

    def ranking(self, topic_logits: Tensor) -> Tensor:
        """(..., words): the words' positions, from the most to the least telling of a topic.

        A bag's go by their ratio. By that a table's findings of a few subjects would lead, so they
        go by what they add to the topic's divergence from the cohort.
        """
        merit = self.log_ratios(topic_logits)
        if self.word_columns is not None:
            merit = merit * self.columns.log_softmax(topic_logits).exp()
        return merit.masked_fill(self.word_totals == 0, -math.inf).argsort(
            dim=-1, descending=True, stable=True
        )

    @cached_property
    def expected_logits(self) -> Tensor:
        """(topics, words): the background, lifted at the seed words of guided topics."""
        logits = self.background.expand(self.n_topics, -1)
        return logits if self.seeds is None else logits + _SEED_LIFT * self.seeds

    @cached_property
    def logit_scale(self) -> Tensor:
        """The prior sd around `expected_logits`, by word.

        It is tighter for rare words, or a word that five subjects share would lead every list.
        """
        totals = self.word_totals + 1
        scale = _LOGIT_SCALE * (totals / (totals + _RARE)).sqrt()
        return scale if self.seeds is None else torch.where(self.seeds > 0, _SEED_SCALE, scale)

    def to(self, device: torch.device | str) -> "Layout":
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {k: v.to(device) for k, v in parts.items() if torch.is_tensor(v)}
        return replace(self, **moved)

    def zeros(self, *shape: int) -> Tensor:
        """Zeros on the model's device, for the means of priors."""
        return self.word_totals.new_zeros(shape)
