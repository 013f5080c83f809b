"""The swappable parts of a model, by the name of the option that chooses each."""

import copy
from collections.abc import Mapping
from typing import Any

from torch import nn

from pyro_survlda.arguments import one_of
from pyro_survlda.errors import InputError, Option
from pyro_survlda.guides import AMORTIZERS, LinearAmortizer, ModuleAmortizer
from pyro_survlda.survival import SURVIVAL_MODELS, SurvivalModel
from pyro_survlda.topics import TOPIC_MODELS, TopicModel

# Each swappable part: its base class, and the built-in ones by name.
COMPONENTS: dict[str, tuple[type, Mapping[str, type]]] = {
    "topics": (TopicModel, TOPIC_MODELS),
    "survival": (SurvivalModel, SURVIVAL_MODELS),
    "guide": (LinearAmortizer, AMORTIZERS),
}


def component(option: str, value: Any) -> Any:
    """The topic model, survival model or amortizer that an option's value stands for."""
    base, built_in = COMPONENTS[option]
    if isinstance(value, base):
        return copy.deepcopy(value)
    if isinstance(value, str):
        return one_of(option, value, built_in)()
    if base is LinearAmortizer and callable(value) and not isinstance(value, nn.Module):
        return ModuleAmortizer(value)
    builder = ", a function from (n_features, n_topics) to a module" * (base is LinearAmortizer)
    raise InputError(
        Option(option),
        f" must be a name ({', '.join(built_in)}){builder} or an instance of "
        f"{base.__module__}.{base.__name__}; got {value!r}.",
    )


def name_of(part: object) -> str | None:
    """A built-in component's name; None for a user's own."""
    names = {kind: name for _, kinds in COMPONENTS.values() for name, kind in kinds.items()}
    return names.get(type(part))
