"""Accelerated failure time models: log T = location + scale · Z."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from pyro_survlda.errors import InputError, Option
from pyro_survlda.priors import Prior, read_prior
from pyro_survlda.risk.outcomes import Outcomes
from pyro_survlda.survival.base import SurvivalModel, of_stratum
from pyro_survlda.tensors import Cohort, Layout, Sites
from pyro_survlda.tensors.follow_up import as_arrays

# Events close together in time would otherwise start the censored subjects far out in the tail.
_LEAST_UNIT = 0.5


class AcceleratedFailureTime(SurvivalModel):
    """The base of the three families, which give the distribution of Z.

    The risk is minus the topics' shift of log time, in units of `scale`. For the Weibull family
    that is the log hazard ratio. Each stratum has its own intercept and scale.

    Parameters
    ----------
    baseline_prior : of the intercept: the location less the middle log event time, over `scale`.
    log_scale_prior : of the log of `scale` over the spread of the log event times.
    """

    honours = frozenset({"entry", "strata", "adjust_for"})
    median_of_z: ClassVar[float] = 0.0
    baseline_prior, log_scale_prior = Prior(2.0, df=4), Prior(0.5, df=4)

    def __init__(
        self,
        *,
        baseline_prior: Prior | float | None = None,
        log_scale_prior: Prior | float | None = None,
        **priors: Any,
    ) -> None:
        super().__init__(**priors)
        self.baseline_prior = read_prior("baseline_prior", baseline_prior, self.baseline_prior)
        self.log_scale_prior = read_prior("log_scale_prior", log_scale_prior, self.log_scale_prior)

    @staticmethod
    @abstractmethod
    def log_density(z: Tensor) -> Tensor: ...

    @staticmethod
    @abstractmethod
    def log_survival(z: Tensor) -> Tensor: ...

    @classmethod
    def log_likelihood_rows(
        cls, location: Tensor, scale: Tensor, time: Tensor, event: Tensor, entry: Tensor | None
    ) -> Tensor:
        log_time = time.log()
        z = (log_time - location) / scale
        density = cls.log_density(z) - scale.log() - log_time
        rows = torch.where(event.bool(), density, cls.log_survival(z))
        if entry is None:
            return rows
        late = entry > 0
        z_entry = (torch.where(late, entry, time).log() - location) / scale
        return rows - cls.log_survival(z_entry).masked_fill(~late, 0)

    def sample(self, layout: Layout) -> Sites:
        zeros = layout.zeros(layout.n_strata)
        return super().sample(layout) | {
            "intercept": self.baseline_prior.sample("intercept", zeros),
            "log_scale": self.log_scale_prior.sample("log_scale", zeros),
        }

    def pointwise_log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor:
        outcomes = cohort.outcomes
        time = outcomes.time.masked_fill(outcomes.time == 0, layout.shortest_time)
        location, scale = self._location_and_scale(sites, weights, cohort, layout)
        return self.log_likelihood_rows(location, scale, time, outcomes.event, outcomes.entry)

    def cumulative_hazard(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        location, scale = self._location_and_scale(sites, weights, cohort, layout)
        return -self.log_survival((times.log() - location[..., None]) / scale[..., None])

    def median(self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout) -> Tensor:
        location, scale = self._location_and_scale(sites, weights, cohort, layout)
        return (location + scale * self.median_of_z).exp()[0]

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        scale = _log_time_units(layout)[1] * sites["log_scale"].exp()
        return {"scale": (scale, ("stratum",)), "shape": (1 / scale, ("stratum",))}

    def _location_and_scale(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> tuple[Tensor, Tensor]:
        centre, unit = _log_time_units(layout)
        scale = unit * of_stratum(sites["log_scale"], cohort).double().exp()
        shift = of_stratum(sites["intercept"], cohort) - self.risk(sites, weights, cohort)
        return centre + scale * shift, scale


class Weibull(AcceleratedFailureTime):
    """Z has the minimum extreme value distribution."""

    median_of_z = math.log(math.log(2))

    @staticmethod
    def log_density(z: Tensor) -> Tensor:
        return z - z.exp()

    @staticmethod
    def log_survival(z: Tensor) -> Tensor:
        return -z.exp()


class LogNormal(AcceleratedFailureTime):
    """Z is normal."""

    @staticmethod
    def log_density(z: Tensor) -> Tensor:
        return -0.5 * (z.square() + math.log(2 * math.pi))

    @staticmethod
    def log_survival(z: Tensor) -> Tensor:
        return torch.special.log_ndtr(-z)


class LogLogistic(AcceleratedFailureTime):
    """Z is logistic."""

    @staticmethod
    def log_density(z: Tensor) -> Tensor:
        return z + 2 * logsigmoid(-z)

    @staticmethod
    def log_survival(z: Tensor) -> Tensor:
        return logsigmoid(-z)


FAMILIES: dict[str, type[AcceleratedFailureTime]] = {
    "weibull": Weibull,
    "lognormal": LogNormal,
    "loglogistic": LogLogistic,
}


def aft_log_likelihood(
    family: str,
    location: Tensor,
    scale: Tensor | float,
    time: Tensor,
    event: Tensor,
    *,
    entry: Tensor | None = None,
) -> Tensor:
    """One log-likelihood per row, of `log T = location + scale · Z`.

    A row is the log density of T at an event, or its log survival when censored, less the log
    survival at `entry`.

    Parameters
    ----------
    family : "weibull", "lognormal" or "loglogistic"
    location, scale : broadcast against (..., subjects). The result has the type of `location`, and
        is differentiable in both.
    time, event, entry : (subjects,). An entry of 0 subtracts nothing.
    """
    if family not in FAMILIES:
        raise InputError(
            Option("family"), f" must be one of {', '.join(FAMILIES)}, not {family!r}."
        )
    Outcomes.exact(*as_arrays(time, event, entry))
    scale = torch.as_tensor(scale, dtype=torch.float64, device=location.device)
    if not ((time > 0).all() and (scale > 0).all()):
        raise InputError("time and scale must be positive.")
    # In the far tails, float32 loses the normal's gradient and the difference that entry makes.
    entry = None if entry is None else entry.double()
    rows = FAMILIES[family].log_likelihood_rows(
        location.double(), scale, time.double(), event, entry
    )
    return rows.to(torch.promote_types(location.dtype, torch.float32))


def _log_time_units(layout: Layout) -> tuple[float, float]:
    """The middle and spread of log event times, so that one prior suits days and years alike."""
    logs = layout.time_grid.log()
    return float(logs.mean()), max(float(logs.std(correction=0)), _LEAST_UNIT)
