"""Each outcome's log score under a fit that never saw it, on a scale that all models share."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.inference.refit import Restraint, refit, refit_with_scores
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.survival import SurvivalModel
from pyro_survlda.survival.intervals import piecewise_log_likelihood, time_spent
from pyro_survlda.tensors import Cohort, Layout, Sites

# The last few events are left out, since a Cox baseline's steps there rest on a few subjects.
_CUTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_POOLED_SHARE = 0.01  # of every hazard, so that a step function with no step here is not -inf


def survival_scores(
    guide: SurvLDAGuide, weights: Tensor, cohort: Cohort, folds: Tensor, restraint: Restraint | None
) -> Tensor:
    """(subjects,), from the survival model refitted to the other folds' out-of-fold `weights`.

    Each model's hazard of each cause is averaged between common cuts, and the outcome is scored
    under those constant hazards. That is a proper score, and needs only cumulative hazards.
    """
    survival, layout, outcomes = guide.model.survival, guide.model.layout, cohort.outcomes
    cuts = np.quantile(outcomes.time[outcomes.cause > 0], _CUTS, method="inverted_cdf")
    scale = replace(layout, time_grid=torch.tensor(cuts).clamp(min=layout.shortest_time).unique())
    followed = replace(outcomes, cause=outcomes.cause * (outcomes.time <= scale.time_grid[-1]))
    cohort = replace(cohort, follow_up=replace(outcomes, cluster=None))  # no interval is needed
    rates = weights.new_empty(layout.n_causes, len(scale.time_grid), len(cohort))
    for fold in folds.unique():
        seen, hidden = (folds != fold).nonzero()[:, 0], (folds == fold).nonzero()[:, 0]
        sites = _refitted(guide, weights[seen], cohort.take(seen), restraint)
        strata = torch.zeros_like(hidden) if cohort.strata is None else cohort.strata[hidden]
        for stratum in strata.unique().tolist():
            rows = hidden[strata == stratum]
            assert layout.follow_up_ends is not None
            edges = scale.time_grid.clamp(max=layout.follow_up_ends[stratum])
            rates[..., rows] = _mean_rates(
                survival, sites, weights[rows], cohort.take(rows), layout, edges
            )
    scored = replace(cohort, follow_up=followed, _shared={}, _weighted={})
    causes = [_score(own, scored.of_cause(code), scale) for code, own in enumerate(rates, 1)]
    return torch.stack(causes).sum(0)


def _refitted(
    guide: SurvLDAGuide, weights: Tensor, cohort: Cohort, restraint: Restraint | None
) -> Sites:
    n_terms = 0 if cohort.adjusters is None else cohort.adjusters.shape[1]
    fit = refit_with_scores if n_terms > guide.model.layout.n_adjusters else refit
    found = fit(guide, weights.float(), Batches.sized_for(cohort), restraint)
    sites = {name: value[:1].detach() for name, value in found.sites.items()}
    return sites | guide.model.survival.baseline(sites, weights[None], cohort)


def _mean_rates(
    survival: SurvivalModel,
    sites: Sites,
    weights: Tensor,
    cohort: Cohort,
    layout: Layout,
    edges: Tensor,
) -> Tensor:
    """(causes, intervals, subjects)"""
    hazards = [
        survival.cumulative_hazard(own, weights[None], cohort, layout, edges)[0]
        for own in survival.by_cause(sites)
    ]
    widths = pad(edges, (1, 0)).diff().clamp(min=1e-300)
    return (pad(torch.stack(hazards), (1, 0)).diff().clamp(min=0) / widths).mT


def _score(rates: Tensor, cohort: Cohort, scale: Layout) -> Tensor:
    outcomes, cuts, counted = cohort.outcomes, scale.time_grid, cohort.subject_weights[0].double()
    exposure = time_spent(outcomes.time.clamp(min=scale.shortest_time), cuts)
    if outcomes.entry is not None:
        exposure = exposure - time_spent(outcomes.entry, cuts)
    events = torch.searchsorted(cuts, outcomes.time).bincount(
        outcomes.event * counted, len(cuts) + 1
    )
    pooled = (events / (exposure @ counted).clamp(min=1e-300))[:-1, None]
    log_rates = torch.lerp(rates, pooled, _POOLED_SHARE).clamp(min=1e-300).log()
    # Nothing after the last cut is scored.
    log_rates = pad(log_rates, (0, 0, 0, 1), value=math.log(1e-300))
    return piecewise_log_likelihood(log_rates, outcomes, scale)
