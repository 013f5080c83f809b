"""Rough topics to start from: latent classes for a table, and clusters for a bag of words."""

from typing import NamedTuple

import scipy
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.guides.centring import CentredFeatures
from pyro_survlda.guides.clustering import k_means
from pyro_survlda.guides.latent_classes import Classes, LatentClassModel
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Cohort, Features, Layout

_SAMPLE_SIZE = 3000
_SMOOTHING = 10  # occurrences of each word, spread over the topics
# A subject's weights start a little softer than their class posterior, and topics a little further
# out than the classes. Softer still, training bends them towards the risk and fewer come back.
_TEMPERATURE, _SHARPNESS = 1.2, 1.1


class RoughTopics(NamedTuple):
    """Log weights are `loadings @ centred features + offset`; `logits` is (topics, words)."""

    loadings: Tensor
    offset: Tensor
    logits: Tensor


def sample_of(cohort: Cohort) -> Cohort:
    """Enough random subjects to start from: the average word then occurs twenty times."""
    size = 20 * cohort.counts.shape[1] / float(cohort.lengths.log1p().mean().exp())
    return cohort.take(torch.randperm(len(cohort))[: max(_SAMPLE_SIZE, int(size))])


def class_model(model: SurvLDAModel, sample: Cohort, weights: Tensor) -> LatentClassModel:
    counts = sample.dense_counts()
    word_weights = counts.new_ones(1, 1, 1) if model.word_weights is None else model.word_weights
    return LatentClassModel(counts, model.layout.columns, weights, word_weights)


def from_classes(
    model: SurvLDAModel,
    features: CentredFeatures,
    has_words: Tensor,
    weights: Tensor,
    classes: Classes | None,
) -> list[RoughTopics]:
    """A start for each row of (replicas, subjects) weights.

    A class's log posterior is linear in the words, so a regression on the features gives the guide.
    """
    layout, em = model.layout, class_model(model, features.cohort, weights)
    classes = classes or em.fit(layout.n_topics)
    if layout.seeds is not None:
        members, seeded = em.members(classes), (layout.seeds @ em.counts.T).clamp(max=1)
        order = torch.stack([_matched(normalize(seeded), normalize(own)) for own in members])
        members = members.take_along_dim(order[..., None], 1)
        classes = em.improved(torch.where(seeded.any(1, keepdim=True), seeded, members), 2)
    scores = em.scores(classes)
    scores = (scores - scores.mean(1, keepdim=True)) / _TEMPERATURE
    dense, loadings = features.to_dense(), []
    for used, targets in zip(has_words, scores.chunk(len(has_words)), strict=True):
        design = dense[:, used]
        gram = design.T @ design
        gram.diagonal().mul_(1.001).add_(0.1)
        solved = torch.cholesky_solve(
            (targets.flatten(0, 1) @ design).T, torch.linalg.cholesky(gram)
        )
        loadings.append(dense.new_zeros(*targets.shape[:2], len(used)))
        loadings[-1][..., used] = solved.T.unflatten(0, targets.shape[:2])
    logits = layout.background + _SHARPNESS * layout.log_ratios(classes.log_probs) * (
        em.word_weights > 0
    )
    return list(map(RoughTopics, torch.cat(loadings), scores.mean(-1), logits))


def from_clusters(
    layout: Layout, features: CentredFeatures, has_words: Tensor, weight: Tensor
) -> RoughTopics:
    """k-means on the directions of the subjects in the features' principal components."""
    sample, weight = features.cohort, weight / weight.sum()
    counts = Features(weight.new_empty(len(sample), 0), sample.counts)
    # Twice the axes that the topics span find pathology reports' rarer cancers: 0.03 more NMI.
    axes, _ = features.principal_axes(has_words, weight, 2 * layout.n_topics)
    scores = features.project(axes)
    labels = k_means(normalize(scores.T), min(layout.n_topics, len(weight)), 10, weight)
    centres = (one_hot(labels, layout.n_topics).T * weight) @ scores.T
    centres = normalize(centres + 1e-4 * torch.randn_like(centres))  # tells empty ones apart
    if layout.seeds is not None:  # a guided topic points at the subjects who have its words
        wanted = normalize((counts.project(layout.seeds) * weight) @ scores.T)
        centres = torch.where(
            wanted.any(1, keepdim=True), wanted, centres[_matched(wanted, centres)]
        )

    loadings = (centres - centres.mean(0)) @ axes
    log_weights = features.project(loadings)  # (topics, subjects)
    stretch = layout.prior_scale / (log_weights.square() @ weight).mean().sqrt().clamp(min=1e-3)
    totals = counts.total(topic_softmax((log_weights * stretch).T).T * weight * len(sample))
    shares = (totals.sum(1, keepdim=True) + 1) / (totals.sum() + layout.n_topics)
    deviations = (totals / shares + _SMOOTHING).log()
    # Subjects are mixtures, so a pure topic lies further out than those who lean towards it.
    logits = layout.background + 3 * (deviations - deviations.mean(0))
    return RoughTopics(loadings * stretch, layout.zeros(layout.n_topics), logits)


def _matched(wanted: Tensor, found: Tensor) -> Tensor:
    """For each row of `wanted`, a row of `found` of its own that is like it."""
    order = scipy.optimize.linear_sum_assignment((wanted @ found.T).cpu(), maximize=True)[1]
    return torch.as_tensor(order, device=found.device)
