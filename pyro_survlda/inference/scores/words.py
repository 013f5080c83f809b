"""The log probability of a subject's words, with their topic weights integrated out."""

import math
from collections.abc import Callable

import pyro.distributions as dist
import torch
from torch import Tensor

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.tensors import Cohort

_NEWTON_STEPS = 8
_STEP_SIZES = (0.0, 0.03, 0.1, 0.3, 1.0)
_N_DRAWS, _DRAWS_AT_ONCE = 256, 16
_PROPOSAL_DF = 6.0  # heavier tails than the posterior's keep the importance weights bounded

LogDensity = Callable[[Tensor], Tensor]


def word_scores(guide: SurvLDAGuide, cohort: Cohort) -> Tensor:
    """(subjects,) under a one-replica guide's topics, by importance sampling.

    The guide's own weights were read off these words, so scoring under them would favour more
    topics. They only start the search for each subject's posterior, which gives the proposal.
    """
    model, sites, counts = guide.model, guide.estimates(), cohort.dense_counts()
    prior = model.weights_prior(sites, cohort)

    def log_joint(log_weights: Tensor) -> Tensor:
        """(draws, subjects) from (draws, subjects, topics)."""
        log_weights = log_weights[:, None]
        words = model.words(sites, topic_softmax(log_weights), cohort)
        return (prior.log_prob(log_weights) + words.log_prob(counts))[:, 0].nan_to_num(-math.inf)

    centre, covariance = _laplace(log_joint, guide.log_weights(cohort).detach()[0])
    with torch.no_grad():
        draws, ratios = _weighted_draws(log_joint, centre, covariance)
        # A weight near 0 skews the posterior, so move the proposal towards the draws' moments.
        shares = ratios.softmax(0)[..., None]
        gaps = draws - (mean := (shares * draws).sum(0))
        spread = torch.einsum("dsi,dsj->sij", shares * gaps, gaps)
        _, ratios = _weighted_draws(log_joint, mean, (covariance + spread) / 2)
    return ratios.double().logsumexp(0) - math.log(_N_DRAWS)


def _laplace(log_joint: LogDensity, point: Tensor) -> tuple[Tensor, Tensor]:
    """Each subject's mode and inverse curvature. Subjects are independent, so they step at once."""
    sizes = point.new_tensor(_STEP_SIZES)[:, None, None]
    for _ in range(_NEWTON_STEPS):
        copies = point.expand(point.shape[1], -1, -1).clone().requires_grad_()  # one per topic
        [slopes] = torch.autograd.grad(log_joint(copies).sum(), copies, create_graph=True)
        [bends] = torch.autograd.grad(slopes.diagonal(dim1=0, dim2=2).sum(), copies)
        values, axes = torch.linalg.eigh(bends.transpose(0, 1))
        covariance = axes / values.abs().clamp(min=0.1)[:, None] @ axes.mT
        with torch.no_grad():
            tried = point + sizes * (covariance @ slopes[0, ..., None])[..., 0]
            point = tried.take_along_dim(log_joint(tried).argmax(0)[None, :, None], 0)[0]
    return point, covariance


def _weighted_draws(
    log_joint: LogDensity, centre: Tensor, covariance: Tensor
) -> tuple[Tensor, Tensor]:
    root = torch.linalg.cholesky(covariance.double()).to(centre)
    proposal = dist.MultivariateStudentT(_PROPOSAL_DF, centre, root, validate_args=False)
    draws = proposal.sample((_N_DRAWS,))
    ratios = [log_joint(part) - proposal.log_prob(part) for part in draws.split(_DRAWS_AT_ONCE)]
    return draws, torch.cat(ratios)
