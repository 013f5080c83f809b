"""Topic models with survival supervision, in Pyro."""

import sys
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyro_survlda.errors import InputError, SurvLDAWarning

if TYPE_CHECKING:
    from pyro_survlda.data.event_log.landmark import landmark
    from pyro_survlda.data.event_log.words import EventWords
    from pyro_survlda.estimator import SurvLDA
    from pyro_survlda.estimator.comparison import compare_models, log_scores
    from pyro_survlda.guides import SurvLDAGuide, start_guide
    from pyro_survlda.model import SurvLDAModel
    from pyro_survlda.priors import Prior
    from pyro_survlda.reader import read_table
    from pyro_survlda.simulation import simulate
    from pyro_survlda.survival.aft import aft_log_likelihood
    from pyro_survlda.survival.cox import cox_log_likelihood
    from pyro_survlda.tensors import Cohort, Layout

__all__ = [
    "Cohort",
    "EventWords",
    "InputError",
    "Layout",
    "Prior",
    "SurvLDA",
    "SurvLDAGuide",
    "SurvLDAModel",
    "SurvLDAWarning",
    "aft_log_likelihood",
    "compare_models",
    "cox_log_likelihood",
    "landmark",
    "log_scores",
    "read_table",
    "simulate",
    "start_guide",
]

# Names load on first use, so that `pyro-survlda --help` does not wait for torch.
_HOMES = {
    "Cohort": "tensors",
    "EventWords": "data.event_log.words",
    "Layout": "tensors",
    "Prior": "priors",
    "SurvLDA": "estimator",
    "SurvLDAGuide": "guides",
    "SurvLDAModel": "model",
    "aft_log_likelihood": "survival.aft",
    "compare_models": "estimator.comparison",
    "cox_log_likelihood": "survival.cox",
    "landmark": "data.event_log.landmark",
    "log_scores": "estimator.comparison",
    "read_table": "reader",
    "simulate": "simulation",
    "start_guide": "guides",
}
_SUBMODULES = ("datasets", "metrics")

if "ipykernel" in sys.modules:
    # Pyro imports this, and in a notebook without ipywidgets it warns of a bar that we never show.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        import_module("tqdm.auto")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
