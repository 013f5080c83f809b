"""Grambsch and Therneau's (1994) test of proportional hazards, on exact risk sets.

It is the test of lifelines' `proportional_hazard_test`, with ranked times. lifelines takes the
covariates' variance to be the same in every risk set; here it is computed, which strata and delayed
entry need.
"""

import torch
from torch import Tensor
from torch.linalg import pinv

from pyro_survlda.survival.base import BETA_SCALE
from pyro_survlda.survival.cox import partial_log_likelihood
from pyro_survlda.tensors import Cohort
from pyro_survlda.tensors.risk_sets import WeightedRiskSets


def trend_statistics(covariates: Tensor, cohort: Cohort, contrasts: Tensor) -> Tensor:
    """A chi-squared (1 df) per row of `contrasts`, for a drift of that mix of coefficients in time.

    `covariates` is (subjects, terms) in float64, and `contrasts` is (any, terms).
    """
    sets = cohort.risk_sets("efron")
    fit = _fit_cox(covariates - covariates.mean(0), sets)
    _, moment, sizes = cohort.outcomes.time[sets.index.events].unique(
        return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        return contrasts.new_full((len(contrasts),), torch.nan)
    rank = (sizes.cumsum(0) - sizes / 2).double()[moment, None]
    rank = (rank - rank.mean()) / rank.std()

    # The score for the drift, less the part that the constant coefficients take up.
    flat, mixed = torch.ones_like(rank), fit.information(rank)
    taken = pinv(fit.information(flat), rtol=1e-10, hermitian=True) @ mixed
    scores = fit.scores(rank) - fit.scores(flat) @ taken
    inverse = pinv(fit.information(rank.square()) - mixed @ taken, rtol=1e-10, hermitian=True)
    influence = scores @ inverse @ contrasts.T
    if cohort.weights is None:
        variance = (contrasts @ inverse * contrasts).sum(1)
    else:  # sampling weights need the sandwich
        variance = influence.square().sum(0)
    return influence.sum(0).square() / variance


class _Derivatives:
    """Of the partial likelihood at `beta`, with each event counted by an (events, 1) factor."""

    def __init__(self, covariates: Tensor, sets: WeightedRiskSets, beta: Tensor) -> None:
        self.covariates, self.sets = covariates, sets
        log_risk = covariates @ beta
        self.hazard = sets.weights * (log_risk - log_risk.max()).exp()[:, None]
        self.total = self._at_risk(self.hazard).clamp(min=1e-300)
        self.mean = self._at_risk(self.hazard * covariates) / self.total

    def scores(self, factor: Tensor) -> Tensor:
        """(subjects, terms): each subject's share of the gradient."""
        sets, events = self.sets, self.sets.index.events
        mass = factor * sets.mean_weight / self.total
        scores = self.hazard * (self._met(mass * self.mean) - self.covariates * self._met(mass))
        mean = sets.index.tied(self.mean) / sets.index.tied(torch.ones_like(factor))
        scores[events] += factor * sets.event_weights * (self.covariates[events] - mean)
        return scores

    def information(self, factor: Tensor) -> Tensor:
        mass = factor * self.sets.mean_weight
        second = (self.covariates * self.hazard * self._met(mass / self.total)).T @ self.covariates
        return second - (self.mean * mass).T @ self.mean

    def _at_risk(self, values: Tensor) -> Tensor:
        index, share = self.sets.index, self.sets.efron_share
        sums = index.at_risk(values)
        return sums if share is None else sums - share * index.tied(values[index.events])

    @torch.enable_grad()
    def _met(self, of_events: Tensor) -> Tensor:
        """The transpose of `_at_risk`: sums over the events for which each subject is at risk."""
        probe = of_events.new_zeros(len(self.covariates), of_events.shape[1]).requires_grad_()
        # A scalar, since passing `grad_outputs` makes torch import sympy, which is slow.
        return torch.autograd.grad((self._at_risk(probe) * of_events).sum(), probe)[0]


def _fit_cox(covariates: Tensor, sets: WeightedRiskSets) -> _Derivatives:
    """Newton's method, under the model's own weak prior, which keeps a perfect split finite."""
    beta, flat = covariates.new_zeros(covariates.shape[1]), torch.ones_like(sets.mean_weight)
    prior = torch.eye(len(beta), dtype=beta.dtype) / BETA_SCALE**2

    def height(point: Tensor) -> Tensor:
        return partial_log_likelihood((covariates @ point)[None], sets) - point @ prior @ point / 2

    for _ in range(30):
        fit = _Derivatives(covariates, sets, beta)
        gradient = fit.scores(flat).sum(0) - prior @ beta
        step = torch.linalg.solve(fit.information(flat) + prior, gradient)
        if step @ gradient < 1e-4:
            break
        start = height(beta)
        while height(beta + step) < start:
            step = step / 2
        beta = beta + step
    return fit
