"""What a model file holds, and how a fit is rebuilt from it."""

import os
from dataclasses import fields
from typing import Any

import torch

from pyro_survlda.errors import InputError
from pyro_survlda.estimator import options
from pyro_survlda.guides import ModuleAmortizer, Penalty, SurvLDAGuide
from pyro_survlda.guides.guide import GuideInput
from pyro_survlda.inference.refit import Refit
from pyro_survlda.inference.stability import Stability
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.results.file import container as model_file
from pyro_survlda.results.inputs import Inputs
from pyro_survlda.results.result import Result, TopicFigures
from pyro_survlda.tensors import Cohort, Features, Layout

_RECORDS = {"survival": Refit, "stability": Stability, "figures": TopicFigures}
# These describe the machine that trained, not the model.
_LOCAL_PARAMETERS = ("device", "n_jobs")


def save(path: str | os.PathLike[str], result: Result, parameters: dict[str, Any]) -> None:
    if unfit := [name for name, value in result.extras.items() if not _is_plain(value)]:
        raise InputError(f"extras must be plain values and arrays, which {unfit} are not.")
    guide, state = result.guide, _fields(result)
    model, reader = guide.model, _fields(guide.reader)
    parts = {"topics": model.topics, "survival": model.survival, "guide": reader.pop("amortizer")}
    state |= {name: _fields(state[name]) for name in _RECORDS}
    state["inputs"] = result.inputs.state()
    state["guide"] = {
        "layout": _fields(model.layout),
        "reader": reader,
        "values": guide.values(),
        "precision": guide.penalty and guide.penalty.precision,
    }
    if isinstance(parts["guide"], ModuleAmortizer):
        state["guide"]["probe"] = _probe(guide)
    kept = {
        name: value
        for name, value in parameters.items()
        if name not in _LOCAL_PARAMETERS and _is_plain(value)
    }
    components = {option: _describe(option, part) for option, part in parts.items()}
    model_file.write(path, {"result": state, "parameters": kept, "components": components})


def load(path: str | os.PathLike[str], own: dict[str, Any]) -> tuple[Result, dict[str, Any]]:
    if unknown := set(own) - set(options.COMPONENTS):
        raise InputError(f"load takes only topics, survival and guide; got {sorted(unknown)}.")
    content = model_file.read(path)
    state, parameters = content["result"], content["parameters"]
    parts = {}
    for option, saved in content["components"].items():
        parts[option] = _rebuild(option, saved, own.get(option), path)
        parameters.setdefault(option, own.get(option, parts[option]))

    saved = state["guide"]
    layout = Layout(**saved["layout"])
    model = SurvLDAModel(layout, parts["topics"], parts["survival"], state["setting"]["eta"])
    reader = GuideInput(parts["guide"], **saved["reader"])
    state["guide"] = SurvLDAGuide(model, reader, saved["values"], Penalty(saved["precision"]))
    if "probe" in saved and not _gives(state["guide"], saved["probe"]):
        raise InputError(f"This guide is not the network that {path} was fitted with.")
    state |= {name: record(**state[name]) for name, record in _RECORDS.items()}
    state["inputs"] = Inputs.from_state(state["inputs"])
    state["history"] = state["history"].rename_axis("step")
    return Result(**state), parameters


@torch.no_grad()
def _probe(guide: SurvLDAGuide) -> torch.Tensor:
    """The guide's output for two made-up subjects, by which a user's network is known again."""
    features = torch.arange(2 * guide.reader.centre.shape[1]).view(2, -1).sin()
    return guide.log_weights(Cohort(None, Features(features)))


def _gives(guide: SurvLDAGuide, expected: torch.Tensor) -> bool:
    try:
        return torch.allclose(_probe(guide), expected, rtol=1e-3, atol=1e-3)
    except (KeyError, RuntimeError):  # its parameters have other names or shapes
        return False


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _is_plain(value: Any) -> bool:
    try:
        model_file.pack(value, {})
    except TypeError:
        return False
    return True


def _describe(option: str, part: Any) -> dict[str, Any]:
    """A built-in component by name, or a user's by its class, with its plain attributes."""
    names = {kind: name for name, kind in options.COMPONENTS[option][1].items()}
    settings = {name: v for name, v in vars(part).items() if name[0] != "_" and _is_plain(v)}
    return {"name": names.get(type(part)), "class": type(part).__name__, "settings": settings}


def _rebuild(option: str, saved: dict[str, Any], own: Any, path: Any) -> Any:
    if own is None and saved["name"] is None:
        raise InputError(
            f"{path} was fitted with your own {option} ({saved['class']}), and a model file holds "
            f"no code. Pass it again: SurvLDA.load(path, {option}=...)."
        )
    part = options.component(option, saved["name"] if own is None else own)
    if own is not None and type(part).__name__ != saved["class"]:
        raise InputError(f"{path} was fitted with the {option} {saved['class']}, not {own!r}.")
    vars(part).update(saved["settings"])
    return part
