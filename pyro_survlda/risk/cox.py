"""Cox's partial likelihood, its derivatives, and the regression that they give."""

import torch
from torch import Tensor

from pyro_survlda.risk.newton import Maximum, maximise
from pyro_survlda.risk.risk_sets import WeightedRiskSets


def partial_log_likelihood(log_risk: Tensor, risk_sets: WeightedRiskSets) -> Tensor:
    """(..., replicas) from (..., replicas, subjects), with each replica under its own weights."""
    if not len(risk_sets.index.events):
        return log_risk.sum(-1) * 0
    columns = log_risk.reshape(-1, log_risk.shape[-1]).T.double().contiguous()
    if risk_sets.weights.shape[1] not in (1, columns.shape[1]):  # vectorised particles
        return torch.stack([partial_log_likelihood(part, risk_sets) for part in log_risk])
    own = columns.index_select(0, risk_sets.index.events) * risk_sets.event_weights
    total = (own - risk_sets.mean_weight * risk_sets.log_denominators(columns)).sum(0)
    return total.view(log_risk.shape[:-1]).to(log_risk.dtype)


class CoxDerivatives:
    """Of the partial likelihood of (subjects, terms) covariates at `beta`, all in float64.

    An (events, 1) `factor` multiplies each event's term, as a coefficient that drifts does.
    """

    def __init__(self, covariates: Tensor, sets: WeightedRiskSets, beta: Tensor) -> None:
        self._covariates, self._sets = covariates, sets
        log_risk = covariates @ beta
        self._hazard = sets.weights * (log_risk - log_risk.max()).exp()[:, None]
        self._total = sets.at_risk(self._hazard).clamp(min=1e-300)
        self._mean = sets.at_risk(self._hazard * covariates) / self._total

    def scores(self, factor: Tensor | float = 1.0) -> Tensor:
        """(subjects, terms): each subject's share of the gradient, or weighted score residual."""
        sets, events, covariates = self._sets, self._sets.index.events, self._covariates
        steps = factor * sets.mean_weight / self._total
        scores = sets.while_at_risk(steps * self._mean) - covariates * sets.while_at_risk(steps)
        mean = sets.index.tied(self._mean) / sets.index.tied(torch.ones_like(steps))
        own = factor * sets.event_weights * (covariates[events] - mean)
        return (self._hazard * scores).index_add(0, events, own)

    def information(self, factor: Tensor | float = 1.0) -> Tensor:
        mass, covariates = factor * self._sets.mean_weight, self._covariates
        expected = self._hazard * self._sets.while_at_risk(mass / self._total)
        return (covariates * expected).T @ covariates - (self._mean * mass).T @ self._mean


def fit_cox(covariates: Tensor, sets: WeightedRiskSets, precision: float = 0.0) -> Maximum:
    """The coefficients, each under a normal prior of this precision."""

    def height(beta: Tensor) -> Tensor:
        return partial_log_likelihood((covariates @ beta)[None], sets) - precision * beta @ beta / 2

    def derivatives(beta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        at, prior = CoxDerivatives(covariates, sets, beta), torch.full_like(beta, precision)
        return height(beta), at.scores().sum(0) - prior * beta, at.information() + prior.diag()

    # The last step squares the error, and closer in the heights differ by round-off alone.
    return maximise(height, derivatives, covariates.new_zeros(covariates.shape[1]), tolerance=1e-4)
