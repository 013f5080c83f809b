"""Correlated topics."""

import math

import pyro.distributions as dist
import torch
from pyro.distributions import TorchDistribution
from torch import Tensor

from pyro_survlda.distributions import sample_normal
from pyro_survlda.tensors import Layout, Sites
from pyro_survlda.topics.mixture import Mixture

_OWN_VARIANCE = 0.1  # keeps the covariance away from singular


class Correlated(Mixture):
    """Classical LDA with a learned covariance among topics (Blei and Lafferty 2006)."""

    def sample(self, layout: Layout) -> Sites:
        # A full square root, since a triangular one would not survive reordering the topics.
        root = sample_normal("covariance_root", _identity(layout), 0.5)
        return super().sample(layout) | {"covariance_root": root}

    def weights_prior(self, sites: Sites, mean: Tensor, layout: Layout) -> TorchDistribution:
        factor = torch.linalg.cholesky(_covariance(sites, layout))
        return _SubjectsNormal(mean, scale_tril=factor, validate_args=False)

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        # Adding a constant to every log weight changes nothing, so only centred ones are reported.
        centring = _identity(layout) - 1 / layout.n_topics
        covariance = centring @ _covariance(sites, layout) @ centring
        spread = covariance.diagonal().sqrt()
        return {
            "covariance": (covariance, ("topic", "topic")),
            "correlation": (covariance / spread / spread[:, None], ("topic", "topic")),
        }


class _SubjectsNormal(dist.MultivariateNormal):
    """Its subjects (batch dimension -1) share a covariance, so one product whitens them all."""

    def log_prob(self, value: Tensor) -> Tensor:
        factor = self.scale_tril[..., :1, :, :]  # (..., 1, topics, topics)
        gaps = torch.linalg.inv(factor).squeeze(-3) @ (value.mT - self.loc.mT)
        log_volume = (factor.diagonal(dim1=-2, dim2=-1).log() + 0.5 * math.log(2 * math.pi)).sum(-1)
        return -0.5 * gaps.square().sum(-2) - log_volume


def _identity(layout: Layout) -> Tensor:
    return torch.eye(layout.n_topics, device=layout.word_totals.device)


def _covariance(sites: Sites, layout: Layout) -> Tensor:
    root = sites["covariance_root"]
    shared = (1 - _OWN_VARIANCE) * root @ root.mT
    return layout.prior_scale**2 * (shared + _OWN_VARIANCE * _identity(layout))
