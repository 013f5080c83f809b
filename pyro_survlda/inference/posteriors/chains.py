"""What every method is asked for, and what it gives back."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.inference.alignment import match, word_profiles
from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.posteriors.site_values import global_sites, site_dims
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Cohort, Sites


@dataclass(frozen=True)
class Draws:
    """One chain. Every tensor's first dimension runs over the draws.

    Attributes
    ----------
    beta : (draws, topics), centred.
    weights : (draws, subjects, topics).
    sites : every global site, latent or derived, as (draws, 1, ...).
    statistics : a Markov chain's, under ArviZ's names.
    """

    beta: Tensor
    weights: Tensor
    sites: Sites
    statistics: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Request:
    """A setting of None is left to the method."""

    guide: SurvLDAGuide
    cohort: Cohort
    seed: int
    n_draws: int
    n_chains: int
    n_warmup: int | None = None
    target_accept: float | None = None
    max_tree_depth: int | None = None

    @cached_property
    def untempered(self) -> SurvLDAModel:
        return replace(self.guide.model, eta=1.0)

    @torch.no_grad()
    def start(self) -> Sites:
        """The fit's latent sites."""
        sites = self.guide.sites() | {"log_weights": self.guide.log_weights(self.cohort)}
        return {name: value.detach().clone() for name, value in sites.items()}

    def of_latent(self, latent: Sites) -> Draws:
        """Aligned draws from those of the latent sites, each with draws in place of replicas."""
        latent = dict(latent)
        weights = topic_softmax(latent.pop("log_weights"))
        return self.aligned(latent, weights, self.cohort.subject_weights)

    @torch.no_grad()
    def aligned(self, sites: Sites, weights: Tensor, case_weights: Tensor) -> Draws:
        """Give every draw the fit's topic labels."""
        model = self.guide.model
        sites = global_sites(model, len(weights), sites)
        reference = word_profiles(self.guide.estimates()["topic_logits"][0, 0], model.layout)
        order, _ = match(reference, word_profiles(sites["topic_logits"][:, 0], model.layout))
        beta = topic_effects(model.survival, sites, weights, case_weights).gather(1, order)
        for name, dims in site_dims(model).items():
            for axis in (axis for axis, dim in enumerate(dims, 2) if dim == "topic"):
                shape = [len(order), *[1] * (sites[name].dim() - 1)]
                shape[axis] = -1
                sites[name] = sites[name].take_along_dim(order.view(shape), axis)
        return Draws(beta, weights.take_along_dim(order[:, None], -1), sites)
