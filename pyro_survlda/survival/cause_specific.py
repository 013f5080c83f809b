"""Competing risks under any survival model: a copy of it for each cause, on shared topics."""

from collections.abc import Iterator
from typing import Any

import torch
from pyro.poutine.messenger import Messenger
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.survival.base import SurvivalModel
from pyro_survlda.tensors import Cohort, Layout, Sites

# Against every jump of 5000 subjects, incidence is then within 2e-4, and 5e-3 in the last tenth.
MOST_INTERVALS = 1000


def for_causes(survival: SurvivalModel, n_causes: int) -> SurvivalModel:
    """A model of so many causes, from one that may know only the event."""
    is_enough = n_causes == 1 or "competing_value" in survival.honours
    return survival if is_enough else CauseSpecific(survival, n_causes)


class CauseSpecific(SurvivalModel):
    """Each cause has the hazard that `single` gives it, with the other causes as censoring.

    The event's sites keep their names, and a competing cause's end in its code: `beta_cause2`.
    Risks, cumulative hazards and medians are the event's.
    """

    def __init__(self, single: SurvivalModel, n_causes: int) -> None:
        self._single, self.resampled = single, single.resampled
        self._suffixes = ["", *(f"_cause{cause}" for cause in range(2, n_causes + 1))]

    @property
    def single(self) -> SurvivalModel:
        return self._single

    def sample(self, layout: Layout) -> Sites:
        parts = []
        for suffix in self._suffixes:
            with _Suffixed(suffix):
                parts.append(self.single.sample(layout))
        return self._joined(parts)

    def by_cause(self, sites: Sites) -> list[Sites]:
        found = [sites]
        for suffix in self._suffixes[1:]:
            names = {name: name.removesuffix(suffix) for name in sites if name.endswith(suffix)}
            names |= {plain: name for name, plain in names.items()}
            found.append({name: sites[names.get(name, name)] for name in sites})
        return found

    def log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor:
        fits = [
            self.single.log_likelihood(own, weights, seen, layout)
            for own, seen in self._each(sites, cohort)
        ]
        return torch.stack(fits).sum(0)

    def pointwise_log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor | None:
        causes = [
            rows
            for own, seen in self._each(sites, cohort)
            if (rows := self.single.pointwise_log_likelihood(own, weights, seen, layout))
            is not None
        ]
        return torch.stack(causes).sum(0) if causes else None

    def topic_scores(self, sites: Sites, weights: Tensor) -> Tensor:
        return torch.cat([self.single.topic_scores(own, weights) for own in self.by_cause(sites)])

    def baseline(self, sites: Sites, weights: Tensor, cohort: Cohort) -> Sites:
        causes = self._each(sites, cohort)
        return self._joined([self.single.baseline(own, weights, seen) for own, seen in causes])

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        return self._joined([self.single.describe(own, layout) for own in self.by_cause(sites)])

    def cumulative_incidence(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        """Aalen and Johansen's sum: in each interval, the causes share those still free of all."""
        causes = self.by_cause(sites)
        jumps = [self.single.jump_times(own) for own in causes]
        knots = _knots(torch.cat(jumps), layout, times.max())
        grid, asked = torch.cat([times, knots]).unique(return_inverse=True)
        hazards = [self.single.cumulative_hazard(v, weights, cohort, layout, grid) for v in causes]
        steps = pad(torch.stack(hazards, 1).clamp(max=1e300), (1, 0)).diff()
        if len(jumps[0]):  # causes that jump at one time draw on the same subjects: chances add
            steps = -(-steps).expm1()
            leaving = steps.sum(1, keepdim=True).clamp(max=1)
        else:
            leaving = -(-steps.sum(1, keepdim=True)).expm1()
        free = pad((1 - leaving[..., :-1]).cumprod(-1), (1, 0), value=1.0)
        shared_out = free * leaving / steps.sum(1, keepdim=True).clamp(min=1e-300)
        return (steps * shared_out).cumsum(-1)[..., asked[: len(times)]].clamp(max=1)

    def topic_risk(self, sites: Sites, weights: Tensor) -> Tensor:
        return self.single.topic_risk(sites, weights)

    def risk(self, sites: Sites, weights: Tensor, cohort: Cohort) -> Tensor:
        return self.single.risk(sites, weights, cohort)

    def cumulative_hazard(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        return self.single.cumulative_hazard(sites, weights, cohort, layout, times)

    def median(self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout) -> Tensor:
        return self.single.median(sites, weights, cohort, layout)

    def baseline_variance(self, sites: Sites, cohort: Cohort, times: Tensor) -> Tensor | float:
        return self.single.baseline_variance(sites, cohort, times)

    def _each(self, sites: Sites, cohort: Cohort) -> Iterator[tuple[Sites, Cohort]]:
        for cause, own in enumerate(self.by_cause(sites), 1):
            yield own, cohort.of_cause(cause)

    def _joined(self, parts: list[dict[str, Any]]) -> dict[str, Any]:
        pairs = zip(self._suffixes, parts, strict=True)
        return {name + suffix: value for suffix, part in pairs for name, value in part.items()}


class _Suffixed(Messenger):
    """Adds to the name of every site. Pyro's own `scope` puts in a slash, which netCDF refuses."""

    def __init__(self, suffix: str) -> None:
        super().__init__()
        self._suffix = suffix

    def _pyro_sample(self, msg: Any) -> None:
        msg["name"] += self._suffix


def _knots(jumps: Tensor, layout: Layout, end: Tensor) -> Tensor:
    """Where the intervals end: at the baselines' jumps, or evenly in log time if they have none."""
    if len(jumps):
        knots = jumps.unique()
        knots = knots[:: 1 + len(knots) // MOST_INTERVALS]
    else:
        first = layout.shortest_time / 10
        powers = torch.linspace(0, 1, MOST_INTERVALS, dtype=end.dtype)
        knots = first * (end.clamp(min=float(layout.time_grid[-1])) / first) ** powers
    return knots[knots < end]
