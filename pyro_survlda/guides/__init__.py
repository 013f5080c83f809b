"""The amortized guide, its starting point and its penalty."""

from pyro_survlda.guides.amortizers import DeepAmortizer, LinearAmortizer, ModuleAmortizer
from pyro_survlda.guides.guide import SurvLDAGuide
from pyro_survlda.guides.kernel import KernelAmortizer
from pyro_survlda.guides.penalty import Penalty
from pyro_survlda.guides.start import start_guide

__all__ = [
    "AMORTIZERS",
    "DeepAmortizer",
    "KernelAmortizer",
    "LinearAmortizer",
    "ModuleAmortizer",
    "Penalty",
    "SurvLDAGuide",
    "start_guide",
]

AMORTIZERS: dict[str, type[LinearAmortizer]] = {
    "kernel": KernelAmortizer,
    "linear": LinearAmortizer,
    "deep": DeepAmortizer,
}
