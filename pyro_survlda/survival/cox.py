"""The Cox model: its likelihood, and its curves from a baseline on the same risk sets."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.errors import InputError
from pyro_survlda.risk.baseline import baseline_steps, martingale_residuals
from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.risk.outcomes import SAME_TIME, Outcomes
from pyro_survlda.risk.risk_sets import RiskSets
from pyro_survlda.survival.base import SurvivalModel, within_follow_up
from pyro_survlda.tensors import Cohort, Layout, Sites
from pyro_survlda.tensors.follow_up import as_arrays


def cox_log_likelihood(
    log_risk: Tensor,
    time: Tensor,
    event: Tensor,
    *,
    entry: Tensor | None = None,
    strata: Tensor | None = None,
    weights: Tensor | None = None,
    ties: str = "efron",
) -> Tensor:
    """The Cox partial log-likelihood, summed over subjects.

    Parameters
    ----------
    log_risk : (..., subjects). The result has its leading dimensions, and is differentiable in it.
    time, event : (subjects,). Times tie only when they are equal in float64.
    entry : (subjects,). A subject is at risk at `t` when `entry < t <= time`.
    strata : (subjects,) codes. Each stratum has risk sets of its own.
    weights : (subjects,) case weights, as in R's `coxph`.
    ties : "efron" or "breslow".
    """
    _check_ties(ties)
    log_risk = log_risk if log_risk.is_floating_point() else log_risk.double()
    size = len(Outcomes.exact(*as_arrays(time, event, entry, strata, weights)))
    if log_risk.shape[-1:] != (size,):
        raise InputError(f"log_risk has shape {tuple(log_risk.shape)}, but time has {size} values.")
    weights = torch.ones_like(time) if weights is None else weights
    risk_sets = RiskSets(time, event, entry, strata).weigh(weights[:, None], ties)
    return partial_log_likelihood(log_risk.unsqueeze(-2), risk_sets).squeeze(-1)


class Cox(SurvivalModel):
    """Proportional hazards with a free baseline per stratum."""

    honours = frozenset({"entry", "strata", "adjust_for"})
    most_strata = math.inf

    def __init__(self, ties: str = "efron", **priors: Any) -> None:
        super().__init__(**priors)
        self.ties = _check_ties(ties)

    def log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor:
        return partial_log_likelihood(
            self.risk(sites, weights, cohort), cohort.risk_sets(self.ties)
        )

    def baseline(self, sites: Sites, weights: Tensor, cohort: Cohort) -> Sites:
        """The cumulative hazard at a risk of 0 and its variance, by stratum and event time."""
        log_risk = self.risk(sites, weights, cohort).T.double().contiguous()
        index, case_weights = cohort.risk_sets(self.ties).index, cohort.subject_weights.T
        steps, variances = baseline_steps(log_risk, index, case_weights)
        if cohort.outcomes.cluster is not None:  # widen by the clusters' design effect
            residuals = martingale_residuals(log_risk[:, :1], index, case_weights)[:, 0]
            together = cohort.checked_outcomes().standard_error(*as_arrays(residuals)) ** 2
            variances = variances * together / residuals.square().sum().clamp(min=1e-12)
        sizes = index.strata.unique_consecutive(return_counts=True)[1].tolist()
        sizes = sizes or [0]  # a competing cause may have no events in a fold, or a new cohort

        def accumulate(values: Tensor) -> Tensor:
            return torch.cat([part.cumsum(0) for part in values.split(sizes)])

        return {
            "baseline_time": index.times,
            "baseline_stratum": index.strata,
            "baseline_hazard": accumulate(steps).T.contiguous(),
            "baseline_variance": accumulate(variances[:, 0]),
        }

    def cumulative_hazard(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        baseline = _read_steps(sites["baseline_hazard"], sites, cohort, times)
        baseline = within_follow_up(baseline, cohort, layout, times)
        return self.risk(sites, weights, cohort).exp().unsqueeze(-1) * baseline

    def median(self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout) -> Tensor:
        needed = math.log(2) * (-self.risk(sites, weights, cohort)[0]).exp()
        level_of, spans = _spans(sites, cohort)
        medians = torch.empty_like(needed)
        for level, (low, high) in enumerate(spans):
            rows = (level_of == level).expand(len(needed))
            position = torch.searchsorted(sites["baseline_hazard"][0, low:high], needed[rows])
            medians[rows] = pad(sites["baseline_time"][low:high], (0, 1), value=math.inf)[position]
        return medians

    def jump_times(self, sites: Sites) -> Tensor:
        return sites["baseline_time"]

    def baseline_variance(self, sites: Sites, cohort: Cohort, times: Tensor) -> Tensor:
        relative = sites["baseline_variance"] / sites["baseline_hazard"][0].square()
        return _read_steps(relative, sites, cohort, times)


def _read_steps(steps: Tensor, sites: Sites, cohort: Cohort, times: Tensor) -> Tensor:
    """Read (..., event times) steps in each subject's stratum: (..., subjects or 1, times)."""
    level_of, spans = _spans(sites, cohort)
    padded, curves = pad(steps, (1, 0)), []
    times = times * (1 + SAME_TIME)
    for low, high in spans:
        passed = torch.searchsorted(sites["baseline_time"][low:high], times, right=True)
        curves.append(padded[..., (passed + low) * (passed > 0)])
    return torch.stack(curves, -2)[..., level_of, :]


def _spans(sites: Sites, cohort: Cohort) -> tuple[Tensor, list[list[int]]]:
    """Each subject's stratum among those present, and where each of those lies in the baseline."""
    strata = torch.zeros(1, dtype=torch.long) if cohort.strata is None else cohort.strata
    levels, level_of = strata.unique(return_inverse=True)
    bounds = torch.searchsorted(sites["baseline_stratum"], torch.stack([levels, levels + 1], 1))
    return level_of, bounds.tolist()


def _check_ties(ties: str) -> str:
    if ties not in ("efron", "breslow"):
        raise InputError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
    return ties
