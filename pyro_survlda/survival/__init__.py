"""Survival models: how topic weights give outcomes."""

from pyro_survlda.survival.aft import FAMILIES, LogLogistic, LogNormal, Weibull
from pyro_survlda.survival.base import SurvivalModel
from pyro_survlda.survival.cox import Cox
from pyro_survlda.survival.deephit import DeepHit
from pyro_survlda.survival.deepsurv import DeepSurv
from pyro_survlda.survival.piecewise import Piecewise

__all__ = [
    "SURVIVAL_MODELS",
    "Cox",
    "DeepHit",
    "DeepSurv",
    "LogLogistic",
    "LogNormal",
    "Piecewise",
    "SurvivalModel",
    "Weibull",
]

SURVIVAL_MODELS: dict[str, type[SurvivalModel]] = {
    "cox": Cox,
    **FAMILIES,
    "piecewise": Piecewise,
    "deepsurv": DeepSurv,
    "deephit": DeepHit,
}
