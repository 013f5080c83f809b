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
    "cluster": "cluster_col",
}


@dataclass(frozen=True)
class OutcomeSpec:
    """Where the outcome is in a table, and which values mean what."""

    duration_col: Hashable | list[Hashable] = None  # of a list, the first that is filled in
    event_col: Hashable = None
    event_value: Any = None
    entry_col: Hashable = None
    weights_col: Hashable = None
    competing_value: Any = None
    cluster_col: Hashable = None

    @property
    def durations(self) -> list[Hashable]:
        """A tuple is one label, as in a frame with two rows of headers."""
        given = self.duration_col
        return list(given) if isinstance(given, list | pd.Index) else [given] * (given is not None)

    def labels(self, role: str) -> list[Hashable]:
        """The columns that are named for one part of the outcome."""
        label = getattr(self, OPTIONS[role])
        return self.durations if role == "time" else [label] * (label is not None)

    @property
    def columns(self) -> list[Hashable]:
        return [label for role in OPTIONS for label in self.labels(role)]

    def state(self) -> dict[str, Any]:
        """The fields, in a form that JSON keeps."""
        state: dict[str, Any] = {
            role: [save_label(label) for label in self.labels(role)] for role in OPTIONS
        }
        for option in ("event_value", "competing_value"):
            value = getattr(self, option)
            many = pd.api.types.is_list_like(value)
            state[option] = [save_label(v) for v in value] if many else save_label(value)
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        named = {OPTIONS[role]: [*map(load_label, state[role])] for role in OPTIONS}
        columns: dict[str, Any] = {
            o: labels if labels[1:] else labels[0] for o, labels in named.items() if labels
        }
        return cls(
            **columns, event_value=state["event_value"], competing_value=state["competing_value"]
        )
