"""A starting point for the guide, from the words alone."""

import math
from typing import Any

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.distributions import biject_to
from torch.nn.functional import normalize, one_hot

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.guides.amortizers import LinearAmortizer, Parameters
from pyro_survlda.guides.centring import CentredFeatures, fit_centre
from pyro_survlda.guides.clustering import k_means
from pyro_survlda.guides.guide import GuideInput, SurvLDAGuide
from pyro_survlda.guides.kernel import KernelAmortizer
from pyro_survlda.guides.sites import global_priors
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Cohort, Features, Layout

_SAMPLE_SIZE = 2000
_SMOOTHING = 10  # occurrences of each word, spread over the topics


def start_guide(
    model: SurvLDAModel,
    cohort: Cohort,
    amortizer: LinearAmortizer | None = None,
    *,
    has_words: Tensor | None = None,
    independent: bool = False,
) -> SurvLDAGuide:
    """A guide whose topics are clusters of subjects in the features' principal components.

    Outcomes play no part. The replicas share one start, or with `independent` each has its own,
    from its own row of `cohort.weights`. It draws from torch's random state.
    """
    typical_length = float(cohort.lengths.log1p().mean())
    if has_words is None:
        has_words = torch.ones(cohort.features.width, dtype=torch.bool, device=cohort.device)
    size = max(_SAMPLE_SIZE, int(20 * model.layout.n_words / math.exp(typical_length)))
    sample = cohort.take(torch.randperm(len(cohort))[:size])
    amortizer, centre = amortizer or KernelAmortizer(), fit_centre(cohort)
    basis = amortizer.basis(CentredFeatures(sample, centre), has_words)
    guide_input = GuideInput(amortizer, centre, typical_length, has_words, basis)
    weights = sample.subject_weights if independent else sample.subject_weights.amax(0)[None]
    priors = global_priors(model)
    starts = [_start_replica(model, priors, sample, guide_input, row) for row in weights]
    values = {name: torch.stack([start[name] for start in starts]) for name in starts[0]}
    values = {name: v.expand(model.n_replicas, *v.shape[1:]) for name, v in values.items()}
    return SurvLDAGuide(model, guide_input, values)


def _start_replica(
    model: SurvLDAModel,
    priors: dict[str, Any],
    sample: Cohort,
    guide_input: GuideInput,
    weight: Tensor,
) -> Parameters:
    layout, features = model.layout, CentredFeatures(sample, guide_input.centre)
    counts = Features(torch.empty(len(sample), 0, device=sample.device), sample.counts)
    weight = weight / weight.sum()
    axes, variances = features.principal_axes(guide_input.has_words, weight, layout.n_topics - 1)
    axes = axes / variances.sqrt()[:, None]
    scores = features.project(axes)
    seeded = None if layout.seeds is None else counts.project(layout.seeds)
    centres = _cluster(scores, weight, layout.n_topics, seeded)

    loadings = centres @ axes
    loadings = loadings - loadings.mean(0)
    log_weights = features.project(loadings)  # (topics, subjects)
    stretch = layout.prior_scale / (log_weights.square() @ weight).sqrt().clamp(min=1e-3)
    loadings, log_weights = loadings * stretch[:, None], log_weights * stretch[:, None]
    logits = _rough_logits(
        counts.total(topic_softmax(log_weights.T).T * weight * len(sample)), layout
    )

    given = model.topics.start(layout, logits)
    network = guide_input.amortizer.start(loadings, guide_input.basis)
    values = {f"amortizer_{name}": value for name, value in network.items()}
    for name, prior in priors.items():
        free = biject_to(prior.support).inv
        if name in given:
            values[f"site_{name}"] = free(given[name])[None]
        else:  # near the prior's middle, but not on it, where a network has no gradient
            draws = free(prior.sample((16,)))[:, 0]
            middle = free(prior.mean)[0] if prior.mean.isfinite().all() else draws.median(0).values
            values[f"site_{name}"] = middle + (draws[0] - middle) * (
                0 if name.startswith("beta") else 0.1
            )
    if layout.n_prevalence:
        values["prevalence_loadings"] = layout.zeros(layout.n_topics, layout.n_prevalence)
    topics = layout.zeros(1, layout.n_topics)
    spread = layout.prior_scale / math.sqrt(1 + math.exp(guide_input.typical_length) / 10)
    return values | {
        "log_spread": topics + math.log(spread),
        "log_spread_beta": topics - 3,
        "length_power": layout.zeros(1, 1) + 0.25,
    }


def _cluster(scores: Tensor, weight: Tensor, n_topics: int, seeded: Tensor | None) -> Tensor:
    """(topics, rank) unit directions. A guided topic has that of the subjects with its words."""
    labels = k_means(normalize(scores.T), min(n_topics, len(weight)), n_runs=4, weight=weight)
    centres = (one_hot(labels, n_topics).T * weight) @ scores.T
    centres = normalize(centres + 1e-4 * torch.randn_like(centres))  # tells empty ones apart
    if seeded is None:
        return centres
    wanted = normalize((seeded * weight) @ scores.T)  # 0 for the free topics
    order = linear_sum_assignment((wanted @ centres.T).cpu(), maximize=True)[1]
    return torch.where(wanted.any(1, keepdim=True), wanted, centres[order])


def _rough_logits(topic_counts: Tensor, layout: Layout) -> Tensor:
    shares = (topic_counts.sum(1, keepdim=True) + 1) / (topic_counts.sum() + layout.n_topics)
    deviations = (topic_counts / shares + _SMOOTHING).log()
    # Subjects are mixtures, so a pure topic lies further out than those who lean towards it.
    return layout.background + 3 * (deviations - deviations.mean(0))
