"""A starting point for the guide, from the words alone."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.distributions import biject_to

from pyro_survlda.guides.amortizers import LinearAmortizer, Parameters
from pyro_survlda.guides.centring import CentredFeatures, fit_centre
from pyro_survlda.guides.guide import GuideInput, SurvLDAGuide
from pyro_survlda.guides.latent_classes import Classes
from pyro_survlda.guides.rough_topics import RoughTopics, from_classes, from_clusters, sample_of
from pyro_survlda.guides.sites import global_priors
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Cohort


def start_guide(
    model: SurvLDAModel,
    cohort: Cohort,
    amortizer: LinearAmortizer | None = None,
    *,
    has_words: Tensor | None = None,
    classes: Classes | None = None,
    independent: bool = False,
) -> SurvLDAGuide:
    """An untrained guide. Outcomes play no part in it, and it draws from torch's random state.

    A table's topics start as latent classes, and a bag's as clusters of subjects.

    Parameters
    ----------
    has_words : (1 or replicas, features), those that the topics are read from; all by default.
    classes : the latent classes, if they have been found already.
    independent : give each replica a start of its own, from its row of `cohort.weights`.
    """
    typical_length = float(cohort.lengths.log1p().mean())
    if has_words is None:
        has_words = torch.ones(1, cohort.features.width, dtype=torch.bool, device=cohort.device)
    amortizer, centre = amortizer or LinearAmortizer(), fit_centre(cohort)
    features = CentredFeatures(sample_of(cohort), centre)
    guide_input = GuideInput(
        amortizer, centre, typical_length, has_words, amortizer.basis(features)
    )
    weights = features.cohort.subject_weights
    weights = weights if independent else weights.amax(0).expand(len(has_words), -1)
    if model.layout.has_classes:
        rough = from_classes(model, features, has_words, weights, classes)
    else:
        masks = has_words.expand(len(weights), -1)
        rough = [
            from_clusters(model.layout, features, *own) for own in zip(masks, weights, strict=True)
        ]
    priors = global_priors(model)
    starts = [_parameters(model, priors, guide_input, topics) for topics in rough]
    values = {name: torch.stack([start[name] for start in starts]) for name in starts[0]}
    values = {name: v.expand(model.n_replicas, *v.shape[1:]) for name, v in values.items()}
    return SurvLDAGuide(model, guide_input, values)


def _parameters(
    model: SurvLDAModel, priors: dict[str, Any], guide_input: GuideInput, rough: RoughTopics
) -> Parameters:
    layout = model.layout
    given = model.topics.start(layout, rough.logits)
    network = guide_input.amortizer.start(rough.loadings, guide_input.basis)
    values = {f"amortizer_{name}": v for name, v in (network | {"offset": rough.offset}).items()}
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
