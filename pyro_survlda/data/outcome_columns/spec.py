"""Which columns hold the outcome, and which values mean what."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from pyro_survlda.data.labels import load_label, save_label

OPTIONS = {
    "time": "duration_col",
    "event": "event_col",
    "entry": "entry_col",
    "weight": "weights_col",
}


@dataclass(frozen=True)
class OutcomeSpec:
    """Where the outcome is in a table, and which values mean what."""

    duration_col: Hashable = None
    event_col: Hashable = None
    event_value: Any = None
    entry_col: Hashable = None
    weights_col: Hashable = None
    competing_value: Any = None

    @property
    def columns(self) -> list[Hashable]:
        """The columns of ``X`` that are named."""
        named = (getattr(self, option) for option in OPTIONS.values())
        return [label for label in named if label is not None]

    def state(self) -> dict[str, Any]:
        """The fields, in a form that JSON keeps."""
        state = {option: save_label(getattr(self, option)) for option in OPTIONS.values()}
        for option in ("event_value", "competing_value"):
            value = getattr(self, option)
            many = pd.api.types.is_list_like(value)
            state[option] = [save_label(v) for v in value] if many else save_label(value)
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        time, event, entry, weight = (load_label(state[option]) for option in OPTIONS.values())
        return cls(time, event, state["event_value"], entry, weight, state["competing_value"])
