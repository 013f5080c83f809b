"""Priors that a component takes as arguments, and that a model file can hold."""

import copy
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import pyro
import pyro.distributions as dist
import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor

from pyro_survlda.arguments import one_of, positive_number
from pyro_survlda.distributions import DiagonalNormal, sample_normal
from pyro_survlda.errors import InputError, Option

_FORMS = dict.fromkeys(("centred", "non-centred", "hierarchical"))
_LOG_SCALE_SD = 0.5  # a learned scale is then within a factor of 2.7 of the given one, 95% of times


@dataclass(frozen=True)
class Prior:
    """The prior of each entry of a site: normal, or Student's t.

    Parameters
    ----------
    scale, mean : of the distribution.
    df : Student's degrees of freedom, or None for a normal.
    form : "centred" samples the site itself. "non-centred" samples `<site>_raw` at a scale of 1,
        and derives the site from it. "hierarchical" is non-centred, and multiplies `scale` by
        `exp(<site>_log_scale)`, which the entries share and whose prior is Normal(0, 0.5).
    """

    scale: float = 1.0
    df: float | None = None
    mean: float = 0.0
    form: str = "centred"

    def __post_init__(self) -> None:
        positive_number("scale", self.scale)
        if self.df is not None:
            positive_number("df", self.df)
        if not isinstance(self.mean, Real) or not math.isfinite(self.mean):
            raise InputError(Option("mean"), f" must be a finite number; got {self.mean!r}.")
        one_of("form", self.form, _FORMS)

    def sample(self, name: str, centre: Tensor, unit: Tensor | float = 1.0) -> Tensor:
        """A global site of `centre`'s shape, where this is the prior of (site - centre) / unit."""
        mean, scale = self._mean_and_scale(centre, unit)
        if self.form == "centred":
            return pyro.sample(name, self._distribution(mean, scale))
        raw = pyro.sample(f"{name}_raw", self._distribution(torch.zeros_like(centre), 1.0))
        if self.form == "hierarchical":
            log_scale = sample_normal(f"{name}_log_scale", centre.new_zeros(1), _LOG_SCALE_SD)
            raw = raw * log_scale.exp()[(..., *[None] * (centre.dim() - 1))]
        return pyro.deterministic(name, mean + scale * raw, event_dim=centre.dim())

    def start(
        self, name: str, value: Tensor, centre: Tensor, unit: Tensor | float = 1.0
    ) -> dict[str, Tensor]:
        """The sampled sites at which `sample` gives `value`."""
        if self.form == "centred":
            return {name: value}
        mean, scale = self._mean_and_scale(centre, unit)
        return {f"{name}_raw": (value - mean) / scale, f"{name}_log_scale": centre.new_zeros(1)}

    def _mean_and_scale(self, centre: Tensor, unit: Tensor | float) -> tuple[Tensor, Any]:
        return centre + self.mean * unit if self.mean else centre, self.scale * unit

    def _distribution(self, mean: Tensor, scale: Tensor | float) -> TorchDistribution:
        if self.df is None:
            return DiagonalNormal(mean, scale, mean.dim())
        return _DiagonalStudent(float(self.df), mean, scale)


def read_prior(option: str, value: Any, default: Prior) -> Prior:
    """A component's argument: a `Prior`, the sd of a normal one, or None for the default."""
    if value is None or isinstance(value, Prior):
        return value or default
    if not isinstance(value, Real):
        raise InputError(
            Option(option),
            " must be a pyro_survlda.priors.Prior, or a number for a normal prior's sd; "
            f"got {value!r}. For another family, override the component's `sample`.",
        )
    return Prior(positive_number(option, value))


class _DiagonalStudent(TorchDistribution):
    """`StudentT(...).to_event()`, whose set-up and gamma functions would be paid at every step."""

    arg_constraints: dict[str, Any] = {}
    has_rsample = True

    def __init__(self, df: float, loc: Tensor, scale: Tensor | float) -> None:
        self.df, self.loc, self.scale = df, loc, scale
        super().__init__(torch.Size(), loc.shape, validate_args=False)

    @property
    def support(self) -> Any:
        return constraints.independent(constraints.real, self.event_dim)

    @property
    def mean(self) -> Tensor:
        return self._stock().mean

    @property
    def variance(self) -> Tensor:
        return self._stock().variance

    def expand(self, batch_shape: Any, _instance: Any = None) -> "_DiagonalStudent":
        expanded = copy.copy(self)
        TorchDistribution.__init__(expanded, torch.Size(batch_shape), self.event_shape, False)
        return expanded

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self._stock().rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        power, width = (self.df + 1) / 2, self.scale * math.sqrt(self.df)
        peak = math.lgamma(power) - math.lgamma(self.df / 2) - math.log(math.pi) / 2
        log_width = width.log() if isinstance(width, Tensor) else math.log(width)
        terms = peak - log_width - power * ((value - self.loc) / width).square().log1p()
        return terms.sum(tuple(range(-self.event_dim, 0))) + terms.new_zeros(self.batch_shape)

    def _stock(self) -> dist.StudentT:
        return dist.StudentT(self.df, self.loc.expand(self.shape()), self.scale)
