"""The risk of a wide table, whose topics read too few of its columns to carry it.

Each feature's effect has two variances added together: its own, which is large for the few columns
that stand out, and an even share of a whole, as in a ridge.
"""

import torch
from torch import Tensor

from pyro_survlda.guides.centring import CentredFeatures
from pyro_survlda.inference.cross_validated_cox import fit_folds
from pyro_survlda.inference.folds import N_FOLDS, hidden_by_design
from pyro_survlda.inference.relevance import are_ramps
from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.tensors import Cohort, Sites

# A multiple of the columns' own variances, and the variance of log risk that is shared evenly.
# From 1 to 10, the latter moves concordance by under 0.006.
_PRIORS = ((3, 3), (3, 0), (1, 0))
# A loose prior ranks subjects better than the likeliest one does, so its scores are shrunk after.
_SHRINKAGES = (0.2, 0.35, 0.6, 1.0)
_HEAD_START = 2.0  # held-out nats: for the even share among measurements, against it among flags
# Fitted freely beside the score, topics cost 0.02 of concordance in cohorts of 70 to 330.
_TOPIC_SD, _SLOPE_SD = 0.1, 0.35


def fit_wide(
    cohort: Cohort, folds: Tensor, features: CentredFeatures, variances: Tensor
) -> tuple[Tensor, Tensor]:
    """Out-of-fold risks, and (designs, features) loadings, given each design's own variances."""
    own, even = variances.new_tensor(_PRIORS).T[..., None, None]
    found = fit_folds(cohort, folds, [features], [own * variances + even / features.variance.sum()])
    shrinkages, designs = variances.new_tensor(_SHRINKAGES), torch.arange(N_FOLDS + 1).to(folds)
    loadings, hidden = found.coefficients[0], hidden_by_design(folds)
    scores = features.project(loadings).take_along_dim(folds[None, None], 1)[:, 0]
    # (priors, shrinkages, subjects); the part of `adjust_for` is not shrunk
    risks = found.risks[:, None] + (shrinkages[:, None] - 1) * scores[:, None]
    sets = cohort.reweighted(hidden * cohort.subject_weights).risk_sets("breslow")
    fits = partial_log_likelihood(risks.flatten(0, 1)[:, None].expand(-1, len(hidden), -1), sets)
    # Each design chooses by the folds that it saw, so its own fold flatters no choice.
    merit = (fits.sum(1, keepdim=True) - fits).unflatten(0, risks.shape[:2])
    are_measured = are_ramps(cohort.features).float().mean() > 0.5
    merit += _HEAD_START * ((even > 0) == are_measured)
    best = merit.flatten(0, 1).argmax(0)
    prior, shrinkage = best // len(shrinkages), best % len(shrinkages)
    held_out = (risks[prior, shrinkage] * hidden).sum(0)
    return held_out, loadings[prior, designs] * shrinkages[shrinkage, None]


def restraint(by_cause: list[Sites]) -> Tensor:
    """(replicas,): a log prior that each cause's risk is near its own score, the last terms."""
    cost = torch.zeros(())
    for cause, sites in enumerate(by_cause):
        slopes = sites["adjustment"][:, 0, -len(by_cause) :]
        gaps = slopes - torch.eye(len(by_cause)).to(slopes)[cause]
        cost = cost + (gaps / _SLOPE_SD).square().sum(1)
        cost = cost + (sites["beta"][:, 0] / _TOPIC_SD).square().sum(1)
    return -cost / 2
