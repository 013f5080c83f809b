"""Outcomes as generated data, from any survival model's cumulative hazards."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.survival.base import SurvivalModel
from pyro_survlda.tensors import Cohort, FollowUp, Layout, Sites

_MOST_JUMPS = 200  # hazards are read at so many, and interpolated between them
_KNOTS_PER_DECILE = 8
_MOST_CELLS = 4_000_000  # replicas x subjects x knots, read at once


@torch.no_grad()
def draw_events(
    survival: SurvivalModel, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
) -> tuple[Tensor, Tensor]:
    """Each subject's first event after entry: its time and its cause, both (replicas, subjects).

    A subject who outlasts the training follow-up has time infinity and cause 0. `sites` includes
    the entries of `baseline`, and the draws come from torch's random state.
    """
    causes = survival.by_cause(sites)
    jumps = [survival.single.jump_times(own).unique() for own in causes]
    knots = [_knots(own, layout) for own in jumps]
    size = max(1, _MOST_CELLS // (len(sites["beta"]) * max(map(len, knots))))
    found = []
    for rows in torch.arange(len(cohort)).split(size):
        part, times = cohort.take(rows), []
        entry = None if part.follow_up is None else part.follow_up.entry
        entry = torch.zeros(len(rows)).double() if entry is None else entry.clamp(min=0)
        for own, grid, steps in zip(causes, knots, jumps, strict=True):
            hazard = survival.cumulative_hazard(own, weights[:, rows], part, layout, grid)
            times.append(_invert(hazard, grid, steps, entry))
        found.append(torch.stack(times))
    by_cause = torch.cat(found, -1)  # (causes, replicas, subjects)
    time = by_cause.amin(0)
    cause = ((by_cause == time) * (1 + torch.rand_like(by_cause))).argmax(0)  # ties go by lot
    return time, (cause + 1) * time.isfinite()


def censor(time: Tensor, cause: Tensor, observed: FollowUp) -> tuple[Tensor, Tensor]:
    """(replicas, subjects) events, under the censoring of the observed subjects.

    One who was censored is censored at that time again. For one who had an event, the time is
    drawn from the Kaplan-Meier curve of censoring, given that it came no earlier than that event.
    """
    exits, is_censored = observed.time, observed.cause == 0
    ends, n_censored = exits[is_censored].unique(return_counts=True)
    # Events come first in a tie, so they are no longer at risk of censoring.
    at_risk = len(exits) - torch.searchsorted(exits.sort().values, ends, right=True) + n_censored
    if observed.entry is not None:
        at_risk = at_risk - len(exits) + torch.searchsorted(observed.entry.sort().values, ends)
    hazard = -(-n_censored.double() / at_risk).log1p().clamp(min=-100).cumsum(0)
    passed = pad(hazard, (1, 0))[torch.searchsorted(ends, exits.contiguous())]
    reached = passed + hazard.new_empty(time.shape).exponential_()
    drawn = torch.cat([ends, exits.max()[None]])[torch.searchsorted(hazard, reached)]
    end = torch.where(is_censored, exits, drawn)
    return time.minimum(end), cause * (time <= end)


def _knots(jumps: Tensor, layout: Layout) -> Tensor:
    """Where a cumulative hazard is read: at its jumps, or finely up to the end of follow-up."""
    if len(jumps):
        return jumps.flip(0)[:: 1 + len(jumps) // _MOST_JUMPS].flip(0)
    grid = layout.time_grid
    ends = grid[:0] if layout.follow_up_ends is None else grid.new_tensor(layout.follow_up_ends)
    edges = torch.cat([grid, ends.max()[None]]) if len(ends) else grid
    steps = torch.arange(1, _KNOTS_PER_DECILE + 1).to(grid)
    between = torch.lerp(edges[:-1, None], edges[1:, None], steps / _KNOTS_PER_DECILE)
    early = grid[0] / 2 ** (steps - 1)  # where a Weibull hazard is steepest
    return torch.cat([early, between.flatten(), ends]).unique()


def _invert(hazard: Tensor, knots: Tensor, jumps: Tensor, entry: Tensor) -> Tensor:
    """When the (replicas, subjects, knots) hazard since entry reaches an exponential draw."""
    hazard = pad(hazard.double().nan_to_num(0, 1e300), (1, 0)).cummax(-1).values
    knots = pad(knots, (1, 0), value=-1.0 if len(jumps) else 0.0)  # a jump may be at time 0
    if len(jumps):  # a step function has not moved since its last jump
        passed = torch.searchsorted(jumps, entry, right=True) * (entry > 0)
        entry = torch.cat([knots[:1], jumps])[passed]
    knots = knots.expand_as(hazard).contiguous()
    missed = _interpolate(entry.expand(hazard.shape[:-1]), knots, hazard)
    reached = missed + torch.empty_like(missed).exponential_()
    time = _interpolate(reached, hazard, knots).maximum(entry.nextafter(entry + 1))
    time = time.masked_fill(reached >= hazard[..., -1], math.inf)
    if len(jumps):
        return pad(jumps, (0, 1), value=math.inf)[torch.searchsorted(jumps, time)]
    return time


def _interpolate(at: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """One value from each row of the rising (..., knots) `x` and `y`, flat past their ends."""
    at = at.unsqueeze(-1).contiguous()
    high = torch.searchsorted(x, at).clamp(1, x.shape[-1] - 1)
    (x0, x1), (y0, y1) = ((v.gather(-1, high - 1), v.gather(-1, high)) for v in (x, y))
    return torch.lerp(y0, y1, ((at - x0) / (x1 - x0)).nan_to_num(0).clamp(0, 1)).squeeze(-1)
