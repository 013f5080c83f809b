"""DeepHit."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.distributions import sample_normal
from pyro_survlda.survival.base import SurvivalModel
from pyro_survlda.survival.network import run_network, sample_network
from pyro_survlda.tensors import Cohort, Layout, Sites


class DeepHit(SurvivalModel):
    """Discrete time, competing risks and a ranking loss (Lee et al. 2018).

    Time is cut at the deciles of the event times. The joint distribution of interval and cause is
    written through each interval's odds of each cause, which lets the network's prior shrink it
    towards effects that are constant in time. The risk is the event's mean log odds.

    Parameters
    ----------
    ranking : the weight of the ranking loss, per event.
    temperature : the difference in incidence over which a pair's loss falls by a factor of e.
    """

    honours = frozenset({"entry", "strata", "adjust_for", "competing_value"})
    resampled = True

    def __init__(self, n_hidden: int = 8, ranking: float = 0.1, temperature: float = 0.25) -> None:
        self.n_hidden, self.ranking, self.temperature = n_hidden, ranking, temperature

    def sample(self, layout: Layout) -> Sites:
        n_causes, n_intervals = layout.n_causes, len(layout.time_grid)
        odds = layout.zeros(n_causes * n_intervals, layout.n_strata) - 2
        sites = super().sample(layout) | {"log_odds": sample_normal("log_odds", odds, 3.0)}
        if n_causes > 1:
            mean = layout.zeros(n_causes - 1, layout.n_topics)
            sites["competing_beta"] = sample_normal("competing_beta", mean, 2.0)
        if n_causes > 1 and layout.n_adjusters:
            mean = layout.zeros(n_causes - 1, layout.n_adjusters)
            sites["competing_adjustment"] = sample_normal("competing_adjustment", mean, 2.0)
        return sites | sample_network(layout, self.n_hidden, len(odds), output_scale=0.15)

    def topic_risk(self, sites: Sites, weights: Tensor) -> Tensor:
        n_causes = 1 + sites["competing_beta"].shape[-2] if "competing_beta" in sites else 1
        outputs = sites["output_weights"].unflatten(-2, (n_causes, -1))[..., 0, :, :]
        averaged = sites | {"output_weights": outputs.mean(-2, keepdim=True)}
        return super().topic_risk(sites, weights) + run_network(averaged, weights).squeeze(-2)

    def log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor:
        log_odds, hazard = self._hazards(sites, weights, cohort, layout)
        happened, exposure, outlasted = _intervals(cohort, layout, weights.dtype)
        rows = (log_odds * happened).sum((-3, -2)) - (hazard * exposure).sum(-2)
        fit = (rows * cohort.subject_weights).sum(-1)
        if not self.ranking:
            return fit
        # A pair's loss exp((F_j - F_i) / temperature) factorises, so no pair is ever formed.
        odds = (_incidence(log_odds, hazard) / self.temperature).exp()
        counted = cohort.subject_weights[:, None, None]
        cases, controls = happened * counted, outlasted * counted
        mean_control = (odds * controls).sum(-1) / controls.sum(-1).clamp(min=1e-6)
        return fit - self.ranking * ((cases / odds).sum(-1) * mean_control).sum((-2, -1))

    def cumulative_hazard(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        log_odds, hazard = self._hazards(sites, weights, cohort, layout)
        return (hazard * log_odds.softmax(-3)[..., 0, :, :]).mT @ _elapsed(times, layout)

    def cumulative_incidence(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        log_odds, hazard = self._hazards(sites, weights, cohort, layout)
        reached = (hazard - hazard.cumsum(-2)).exp().unsqueeze(-3) * log_odds.softmax(-3)
        failed = -(-hazard.unsqueeze(-1) * _elapsed(times, layout).unsqueeze(-2)).expm1()
        return torch.einsum("rcin,rint->rcnt", reached, failed)

    def _hazards(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> tuple[Tensor, Tensor]:
        """Log odds (..., causes, intervals, subjects), and all causes' hazard in each interval."""
        baseline = sites["log_odds"].squeeze(-3)
        if cohort.strata is not None:
            baseline = baseline.index_select(-1, cohort.strata)
        log_odds = (baseline + run_network(sites, weights)).unflatten(-2, (layout.n_causes, -1))
        linear = super().topic_risk(sites, weights) + self.adjustment(sites, cohort)
        linear = linear.unsqueeze(-2)
        if layout.n_causes > 1:
            others = sites["competing_beta"].squeeze(-3) @ weights.mT
            if cohort.adjusters is not None:
                terms = cohort.adjusters.T.to(others)
                others = others + sites["competing_adjustment"].squeeze(-3) @ terms
            linear = torch.cat([linear, others], -2)
        log_odds = (log_odds + linear.unsqueeze(-2)).clamp(max=30)
        return log_odds, (1 + log_odds.exp().sum(-3)).log()


def _incidence(log_odds: Tensor, hazard: Tensor) -> Tensor:
    """Each cause's cumulative incidence at the end of each interval."""
    summing = hazard.new_ones(hazard.shape[-2], hazard.shape[-2]).tril()
    return summing @ (log_odds - (summing @ hazard).unsqueeze(-3)).exp()


def _elapsed(times: Tensor, layout: Layout) -> Tensor:
    """(intervals, times): how much of each interval has passed."""
    edges = pad(layout.time_grid, (1, 0))[:, None]
    return ((times - edges[:-1]) / edges.diff(dim=0)).clamp(0, 1)


def _intervals(cohort: Cohort, layout: Layout, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Each subject's event (causes, intervals, subjects), time at risk, and intervals outlasted."""
    outcomes = cohort.outcomes
    intervals = torch.arange(len(layout.time_grid), device=cohort.device)[:, None]
    causes = torch.arange(1, layout.n_causes + 1, device=cohort.device)[:, None, None]
    last = torch.searchsorted(layout.time_grid, outcomes.time.contiguous())
    happened = (intervals == last) & (causes == outcomes.cause)
    exposure = torch.where(happened.any(0), 1.0, _elapsed(outcomes.time, layout))
    if outcomes.entry is not None:
        exposure = exposure - _elapsed(outcomes.entry, layout)
    outlasted = (intervals < last) & (exposure > 0)
    return happened.to(dtype), exposure.to(dtype), outlasted.to(dtype)
