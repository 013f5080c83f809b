"""How often a topic comes back when subjects are resampled and the start changes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pyro_survlda.guides import SurvLDAGuide, start_guide
from pyro_survlda.inference.alignment import match, word_profiles
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.workers.pool import Workers

_N_REFITS = 10
_LARGE_VOCABULARY = 1000  # past it the refits would be most of a fit's time, so they are halved
_SAME_TOPIC = 0.8


@dataclass(frozen=True)
class Stability:
    """The refits' counterparts of each topic.

    Attributes
    ----------
    similarity : (refits, topics), the correlation of the two topics' word profiles.
    word_ranks : (refits, topics, words), each word's place by relative frequency, from 0.
    """

    similarity: Tensor
    word_ranks: Tensor

    @property
    def of_topics(self) -> Tensor:
        return (self.similarity >= _SAME_TOPIC).double().mean(0)

    def of_words(self, n: int) -> Tensor:
        """(topics, words): how often a word is among the top `n` of the topic's counterpart."""
        return (self.word_ranks < n).double().mean(0)


def measure_stability(problem: Problem, guide: SurvLDAGuide, workers: Workers) -> Stability:
    layout = guide.model.layout
    n_refits = _N_REFITS // 2 if layout.n_words > _LARGE_VOCABULARY else _N_REFITS
    blocks = problem.batches.blocks(n_refits, layout.n_topics)
    logits = torch.cat(workers.map(_refit_topics, [(guide, block) for block in blocks]))
    reference = word_profiles(guide.estimates()["topic_logits"][0, 0], layout)
    order, similarity = match(reference, word_profiles(logits, layout))
    matched = logits[torch.arange(n_refits)[:, None], order] - layout.background
    return Stability(similarity, matched.argsort(dim=-1, descending=True).argsort(dim=-1).int())


def _refit_topics(problem: Problem, guide: SurvLDAGuide, block: range) -> Tensor:
    cohort, fitted = problem.cohort, guide.model
    with isolated(problem.seed + 1 + block.start, cohort.device):
        weights = cohort.resampled_weights(len(block))
        eta = weights.new_full((len(block),), float(fitted.eta))
        model = problem.model(fitted.layout.n_topics, eta)
        refits = start_guide(
            model,
            cohort.reweighted(weights),
            problem.amortizer,
            has_words=problem.has_words,
            independent=True,
        )
        refits.penalty = guide.penalty
        problem.training.run(refits, problem.batches, weights)
        return refits.estimates()["topic_logits"][:, 0]
