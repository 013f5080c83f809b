"""Time cut into intervals, with a constant hazard in each and effects that vary smoothly."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.priors import Prior
from pyro_survlda.tensors import FollowUp, Layout

N_SHAPES = 3
# The narrow peak holds a change near 0 unless it is about two standard errors, and the heavy
# tails then let it be as large as the data say.
CHANGE_PRIOR = Prior(0.25, df=2)


@cache
def shapes(n_intervals: int) -> Tensor:
    """(intervals, shapes): a level, a trend and a hump; the last two average to zero.

    With a term per interval instead, an effect that holds at all times would pay its prior in each.
    """
    order = torch.arange(N_SHAPES, dtype=torch.float64)
    middles = (torch.arange(n_intervals)[:, None] + 0.5) / n_intervals
    return (math.pi * middles * order).cos() / order.clamp(min=1) * (order < n_intervals)


def time_spent(times: Tensor, cuts: Tensor) -> Tensor:
    """(cuts + 1, times): how long each interval has lasted. The last one has no end."""
    starts, ends = pad(cuts, (1, 0))[:, None], pad(cuts, (0, 1), value=math.inf)[:, None]
    return (times.minimum(ends) - starts).clamp(min=0)


def piecewise_log_likelihood(log_rates: Tensor, outcomes: FollowUp, layout: Layout) -> Tensor:
    """(..., subjects) from (..., intervals, subjects) log hazards, cut at `layout.time_grid`.

    An event is taken to have come within the `time_step` before its time, or with times in whole
    years the curves would lie far above Kaplan-Meier's. For fine times this is the density.
    """
    cuts = layout.time_grid
    time = outcomes.time.masked_fill(outcomes.time == 0, layout.shortest_time)
    entry = torch.zeros_like(time) if outcomes.entry is None else outcomes.entry
    last = torch.searchsorted(cuts, time)
    step = (time - entry.maximum(pad(cuts, (1, 0))[last])).clamp(0, layout.time_step)
    # A competing event ended the time at risk halfway through that step, on average.
    free_until = time - step * (outcomes.event + (outcomes.cause > 1) / 2)
    exposure = (time_spent(free_until, cuts) - time_spent(entry, cuts)).to(log_rates)
    own = log_rates.gather(-2, last.expand(*log_rates.shape[:-2], 1, -1)).squeeze(-2)
    within = (own.exp() * step.to(own)).clamp(min=1e-10)
    ending = own + (-(-within).expm1() / within).log()
    return ending * outcomes.event - (log_rates.exp() * exposure).sum(-2)
