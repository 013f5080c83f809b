"""The piecewise-exponential model."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.priors import Prior, read_prior
from pyro_survlda.survival.base import SurvivalModel, of_stratum, sample_sites, within_follow_up
from pyro_survlda.survival.intervals import (
    CHANGE_PRIOR,
    N_SHAPES,
    piecewise_log_likelihood,
    shapes,
    time_spent,
)
from pyro_survlda.tensors import Cohort, Layout, Sites


class Piecewise(SurvivalModel):
    """A constant hazard between the deciles of the event times, and effects that may change.

    An effect is a level, a trend and a hump over the deciles. The risk is the level, which is the
    log hazard ratio averaged over the events.

    Parameters
    ----------
    change_prior : of the trends and humps, of topics and of adjusting terms.
    baseline_prior : of each stratum's mean log cumulative hazard over a decile.
    step_prior : of that logarithm's steps from one decile to the next, a random walk.
    """

    honours = frozenset({"entry", "strata", "adjust_for"})
    effects_change = True
    change_prior = CHANGE_PRIOR
    baseline_prior = Prior(1.5, df=4, mean=-2.5)
    step_prior = Prior(0.4, df=4)

    def __init__(
        self,
        *,
        change_prior: Prior | float | None = None,
        baseline_prior: Prior | float | None = None,
        step_prior: Prior | float | None = None,
        **priors: Any,
    ) -> None:
        super().__init__(**priors)
        self.change_prior = read_prior("change_prior", change_prior, self.change_prior)
        self.baseline_prior = read_prior("baseline_prior", baseline_prior, self.baseline_prior)
        self.step_prior = read_prior("step_prior", step_prior, self.step_prior)

    def sample(self, layout: Layout) -> Sites:
        wanted = {
            "log_rate": (self.baseline_prior, [layout.n_strata]),
            "rate_steps": (self.step_prior, [len(layout.time_grid), layout.n_strata]),
            "topic_changes": (self.change_prior, [N_SHAPES - 1, layout.n_topics]),
            "adjustment_changes": (self.change_prior, [N_SHAPES - 1, layout.n_adjusters]),
        }
        return super().sample(layout) | sample_sites(wanted, layout)

    def topic_scores(self, sites: Sites, weights: Tensor) -> Tensor:
        changes = _topic_changes(sites, weights).movedim(-2, 0)
        return torch.cat([super().topic_scores(sites, weights), changes])

    def pointwise_log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor:
        log_rates = self._log_rates(sites, weights, cohort, layout)
        return piecewise_log_likelihood(log_rates, cohort.outcomes, layout)

    def cumulative_hazard(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        rates = self._log_rates(sites, weights, cohort, layout).double().exp()
        hazard = rates.mT @ time_spent(times, layout.time_grid)
        return within_follow_up(hazard, cohort, layout, times)

    def median(self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout) -> Tensor:
        rates = self._log_rates(sites, weights, cohort, layout)[0].double().exp().T
        starts = pad(layout.time_grid, (1, 0))
        reached = rates @ time_spent(starts, layout.time_grid)  # (subjects, intervals)
        last = (reached < math.log(2)).sum(1, keepdim=True) - 1
        medians = (starts + (math.log(2) - reached) / rates).gather(1, last)[:, 0]
        ends = of_stratum(starts.new_tensor(layout.follow_up_ends)[None], cohort)
        return medians.masked_fill(medians > ends, math.inf)

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        changes = sites["topic_changes"].double()
        effects = sites["beta"] + shapes(len(layout.time_grid))[:, 1:] @ changes
        return {"effects_over_time": (effects - effects.mean(1, keepdim=True), ("until", "topic"))}

    def _log_rates(self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout) -> Tensor:
        """(..., intervals, subjects). A last interval runs on from the last event."""
        n_deciles = len(layout.time_grid)
        decile = torch.arange(n_deciles + 1).clamp(max=n_deciles - 1)
        changes = _topic_changes(sites, weights)
        if cohort.adjusters is not None:
            changes = changes + sites["adjustment_changes"].squeeze(-3) @ cohort.adjusters.T.to(
                changes
            )
        effects = shapes(n_deciles)[decile, 1:].to(changes) @ changes
        effects = effects + self.risk(sites, weights, cohort).unsqueeze(-2)

        walk = pad(sites["rate_steps"].squeeze(-3), (0, 0, 1, 0)).cumsum(-2)
        baseline = sites["log_rate"] + walk - walk[..., :-1, :].mean(-2, keepdim=True)
        # Per width of a decile, so that one prior suits days and years alike.
        widths = pad(layout.time_grid, (1, 0)).diff()[decile, None]
        baseline = baseline - widths.log().to(baseline)
        if cohort.strata is not None:
            baseline = baseline.index_select(-1, cohort.strata)
        return effects.clamp(-30, 30) + baseline  # keeps float32 finite


def _topic_changes(sites: Sites, weights: Tensor) -> Tensor:
    """(..., shapes after the level, subjects). An even mix of topics follows the baseline."""
    return sites["topic_changes"].squeeze(-3) @ (weights.mT - 1 / weights.shape[-1])
