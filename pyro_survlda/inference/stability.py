"""How often a topic comes back when subjects are resampled and the start changes."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from pyro_survlda.guides import SurvLDAGuide, start_guide
from pyro_survlda.guides.rough_topics import class_model, sample_of
from pyro_survlda.inference.alignment import match, word_profiles
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.training.schedule import only_polishes
from pyro_survlda.inference.workers.pool import Workers
from pyro_survlda.tensors import Cohort

_N_REFITS = 10
_LARGE_VOCABULARY = 1000  # past it the refits would be most of a fit's time, so they are halved
_SAME_WORDS = 0.8
_SAME_SUBJECTS = 0.5  # below it, more of the subjects differ than agree


@dataclass(frozen=True)
class Stability:
    """The refits' counterparts of each topic.

    Attributes
    ----------
    similarity : (refits, topics), the correlation of the two topics' word profiles.
    overlap : (refits, topics), Jaccard's index of the subjects in whom the two lead.
    word_ranks : (refits, topics, words), each word's place among the top words, from 0.
    """

    similarity: Tensor
    overlap: Tensor
    word_ranks: Tensor

    @property
    def of_topics(self) -> Tensor:
        returned = (self.similarity >= _SAME_WORDS) & (self.overlap >= _SAME_SUBJECTS)
        return returned.double().mean(0)

    def of_words(self, n: int) -> Tensor:
        """(topics, words): how often a word is among the top `n` of the topic's counterpart."""
        return (self.word_ranks < n).double().mean(0)


def measure_stability(
    problem: Problem, guide: SurvLDAGuide, n_spare: int, workers: Workers
) -> Stability:
    layout = guide.model.layout
    n_refits = _N_REFITS // 2 if layout.n_words > _LARGE_VOCABULARY else _N_REFITS
    blocks = problem.batches.blocks(n_refits, layout.n_topics)
    parts = workers.map(_compare, [(guide, n_spare, block) for block in blocks])
    return Stability(*map(torch.cat, zip(*parts, strict=True)))


def _compare(
    problem: Problem, guide: SurvLDAGuide, n_spare: int, block: range
) -> tuple[Tensor, ...]:
    """The fields of `Stability`, for a block of refits."""
    layout = guide.model.layout
    with isolated(problem.seed + 1 + block.start, problem.cohort.device):
        cohort = problem.cohort.reweighted(problem.cohort.resampled_weights(len(block)))
        sample = sample_of(cohort)
        logits, scores = _refit(problem, guide, n_spare, cohort, sample)
        reference = word_profiles(guide.estimates()["topic_logits"][0, 0], layout)
        order, similarity = match(reference, word_profiles(logits, layout))
        ours, theirs = (
            one_hot(own.argmax(-1), layout.n_topics).bool()  # (refits, subjects, topics)
            for own in (guide.log_weights(sample), scores.take_along_dim(order[:, None], -1))
        )
    overlap = (ours & theirs).sum(1) / (ours | theirs).sum(1).clamp(min=1)
    return (
        similarity,
        overlap,
        layout.ranking(logits.take_along_dim(order[..., None], 1)).argsort(-1).int(),
    )


def _refit(
    problem: Problem, guide: SurvLDAGuide, n_spare: int, cohort: Cohort, sample: Cohort
) -> tuple[Tensor, Tensor]:
    """Under each row of the cohort's weights: the topics' logits, and the sample's log weights."""
    weights, layout, eta = cohort.subject_weights, guide.model.layout, float(guide.model.eta)
    model = problem.model(layout.n_topics, eta)
    model = model.replicas(torch.tensor([-1]), weights.new_full((len(weights),), eta))
    if only_polishes(model):  # the classes can then stand for the topics
        em = class_model(model, sample, sample.subject_weights)
        classes = em.fit(layout.n_topics + n_spare)
        return classes.log_probs, em.scores(classes).mT
    has_words = guide.input.has_words
    refits = start_guide(model, cohort, problem.amortizer, has_words=has_words, independent=True)
    refits.penalty = guide.penalty
    problem.training.run(refits, problem.batches, weights)
    return refits.estimates()["topic_logits"][:, 0], refits.log_weights(sample).detach()
