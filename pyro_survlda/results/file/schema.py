"""What a model file holds, key by key, and how a result is rebuilt from it.

The keys are the format: renaming a field in the code must leave them as they are. To add or change
a key, raise the version with a step in `migrations.py`.
"""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import torch

from pyro_survlda.components import COMPONENTS, component, name_of
from pyro_survlda.errors import InputError
from pyro_survlda.guides import ModuleAmortizer, Penalty, SurvLDAGuide
from pyro_survlda.guides.guide import GuideInput
from pyro_survlda.inference.direct import DirectTerm
from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.inference.refit import Refit
from pyro_survlda.inference.risk_error import RiskError
from pyro_survlda.inference.stability import Stability
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.priors import Prior
from pyro_survlda.results.file import container
from pyro_survlda.results.inputs import Inputs
from pyro_survlda.results.result import CauseFigures, Result, TopicFigures
from pyro_survlda.survival.cause_specific import for_causes
from pyro_survlda.tensors import Cohort, Features, Layout

# These describe the machine that trained, not the model.
_LOCAL_PARAMETERS = ("device", "n_jobs")


@dataclass(frozen=True)
class _Section:
    """The keys under which a record is saved. A key written `key:field` names its field apart."""

    build: Callable[..., Any]
    keys: str

    def write(self, record: Any) -> dict[str, Any]:
        return {key: getattr(record, field) for key, field in self._fields()}

    def read(self, saved: dict[str, Any], **others: Any) -> Any:
        return self.build(**{field: saved[key] for key, field in self._fields()} | others)

    def _fields(self) -> list[tuple[str, str]]:
        return [(key.split(":")[0], key.split(":")[-1]) for key in self.keys.split()]


_RESULT = _Section(
    Result,
    "names eta penalty seed n_subjects n_events cv_concordance cv_error topic_share "
    "mean_risk times baseline spread_baseline cv_results history time_unit landmark extras",
)
_RECORDS = {
    "survival": _Section(Refit, "sites reach:scales"),
    "topic_survival": _Section(Refit, "sites reach:scales"),
    "stability": _Section(Stability, "similarity overlap word_ranks"),
    "figures": _Section(
        TopicFigures,
        "coef coef_spread mean_weight sd_weight n_dominant typical_weights "
        "within_covariance share_dominant share_rest share_all agreement",
    ),
}
_RISK_ERROR = _Section(RiskError, "variance centre relevance mean_risks")
_CAUSE = _Section(CauseFigures, "coef coef_spread mean_risk n_events")
_LAYOUT = _Section(
    Layout,
    "n_topics word_totals time_grid shortest_time time_step alpha seeds follow_up_ends "
    "word_columns word_is_range has_classes "
    "n_strata n_causes n_adjusters n_prevalence n_content",
)
_GUIDE_INPUT = _Section(GuideInput, "centre typical_length has_words basis order")


@one_thread()
def save(path: str | os.PathLike[str], result: Result, parameters: dict[str, Any]) -> None:
    if unfit := [name for name, value in result.extras.items() if not container.holds(value)]:
        raise InputError(f"extras must be plain values and arrays, which {unfit} are not.")
    guide, model = result.guide, result.model
    parts = {
        "topics": model.topics,
        "survival": model.survival.single,
        "guide": guide.input.amortizer,
    }
    state = _RESULT.write(result)
    state |= {key: section.write(getattr(result, key)) for key, section in _RECORDS.items()}
    state["competing"] = [_CAUSE.write(cause) for cause in result.competing]
    state["direct"] = result.direct and result.direct.parameters
    state["risk_error"] = result.risk_error and _RISK_ERROR.write(result.risk_error)
    state["inputs"] = result.inputs.state()
    state["guide"] = {
        "layout": _LAYOUT.write(model.layout),
        "input": _GUIDE_INPUT.write(guide.input),
        "word_weights": model.word_weights,
        "values": guide.values(),
        "precision": guide.penalty and guide.penalty.precision,
    }
    if isinstance(parts["guide"], ModuleAmortizer):
        state["guide"]["probe"] = _probe(guide)
    kept = {
        name: value
        for name, value in parameters.items()
        if name not in _LOCAL_PARAMETERS and container.holds(value)
    }
    components = {option: _describe(part) for option, part in parts.items()}
    container.write(path, {"result": state, "parameters": kept, "components": components})


@one_thread()
def load(path: str | os.PathLike[str], own: dict[str, Any]) -> tuple[Result, dict[str, Any]]:
    """The result, and the estimator's parameters. `own` holds the user's own components."""
    if unknown := set(own) - set(COMPONENTS):
        raise InputError(f"load takes only topics, survival and guide; got {sorted(unknown)}.")
    content = container.read(path)
    state, parameters, parts = content["result"], content["parameters"], {}
    for option, saved in content["components"].items():
        parts[option] = _rebuild(option, saved, own.get(option), path)
        parameters.setdefault(option, own.get(option, parts[option]))

    saved = state["guide"]
    layout = _LAYOUT.read(saved["layout"])
    survival = for_causes(parts["survival"], layout.n_causes)
    guide = SurvLDAGuide(
        SurvLDAModel(layout, parts["topics"], survival, state["eta"], saved["word_weights"]),
        _GUIDE_INPUT.read(saved["input"], amortizer=parts["guide"]),
        saved["values"],
        None if saved["precision"] is None else Penalty(saved["precision"]),
    )
    if "probe" in saved and not _gives(guide, saved["probe"]):
        raise InputError(f"This guide is not the network that {path} was fitted with.")
    result = _RESULT.read(
        state,
        guide=guide,
        direct=state["direct"] and DirectTerm(state["direct"], guide.input.centre),
        risk_error=state["risk_error"] and _RISK_ERROR.read(state["risk_error"]),
        competing=[_CAUSE.read(cause) for cause in state["competing"]],
        inputs=Inputs.from_state(state["inputs"]),
        history=state["history"].rename_axis("step"),
        **{key: section.read(state[key]) for key, section in _RECORDS.items()},
    )
    return result, parameters


@torch.no_grad()
def _probe(guide: SurvLDAGuide) -> torch.Tensor:
    """The guide's output for two made-up subjects, by which a user's network is known again."""
    features = torch.arange(2 * guide.input.centre.shape[1]).view(2, -1).sin()
    return guide.log_weights(Cohort(None, Features(features)))


def _gives(guide: SurvLDAGuide, expected: torch.Tensor) -> bool:
    try:
        return torch.allclose(_probe(guide), expected, rtol=1e-3, atol=1e-3)
    except (KeyError, RuntimeError):  # its parameters have other names or shapes
        return False


def _describe(part: Any) -> dict[str, Any]:
    """A built-in component by name, or a user's by its class, with its public attributes."""
    settings = {name: v for name, v in vars(part).items() if name[0] != "_" and container.holds(v)}
    priors = {name: asdict(v) for name, v in vars(part).items() if isinstance(v, Prior)}
    return {
        "name": name_of(part),
        "class": type(part).__name__,
        "settings": settings,
        "priors": priors,
    }


def _rebuild(option: str, saved: dict[str, Any], own: Any, path: Any) -> Any:
    if own is None and saved["name"] is None:
        raise InputError(
            f"{path} was fitted with your own {option} ({saved['class']}), and a model file holds "
            f"no code. Pass it again: SurvLDA.load(path, {option}=...)."
        )
    part = component(option, saved["name"] if own is None else own)
    if own is not None and type(part).__name__ != saved["class"]:
        raise InputError(f"{path} was fitted with the {option} {saved['class']}, not {own!r}.")
    vars(part).update(saved["settings"], **{k: Prior(**v) for k, v in saved["priors"].items()})
    return part
