"""The words of one item of an event log."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import fold
from pyro_survlda.data.event_log.records import Records
from pyro_survlda.data.words.bins import Bins
from pyro_survlda.data.words.people import holds_names


@dataclass(frozen=True)
class Item:
    """One item's words: its bins, its text values, then the bare item."""

    name: str
    bins: Bins | None
    levels: list[str]
    is_code: bool

    @classmethod
    def learn(cls, log: Records, rows: np.ndarray, bins: Bins | int, least: int) -> Self:
        """`bins` are the user's, or how many to learn. A word needs `least` subjects."""
        subject, number, text = log.subject[rows], log.number[rows], log.text[rows]
        is_number, is_text = ~np.isnan(number), text >= 0
        cuts = bins if isinstance(bins, Bins) else None
        if isinstance(bins, int) and len(pd.unique(subject[is_number])) >= least:
            cuts = Bins.learn(np.sort(number[is_number]), bins)
        pairs = np.unique(text[is_text] * len(log.subjects) + subject[is_text])
        found, n_subjects = np.unique(pairs // len(log.subjects), return_counts=True)
        common = log.texts.natural_order(found[n_subjects >= least].tolist())
        is_code = len(pd.unique(subject[~is_number & ~is_text])) >= least
        name = log.items.spellings[log.items.codes[rows[0]]]
        commonest = [log.texts.spellings[i] for i in found[np.argsort(-n_subjects, kind="stable")]]
        is_private = len(common) > 0 and holds_names(name, commonest, len(pairs))
        levels = [] if is_private else [log.texts.spellings[i] for i in common]
        return cls(name, cuts, levels, is_code)

    def words(self) -> list[str]:
        binned = self.bins.words(self.name) if self.bins else []
        return binned + [f"{self.name} = {v}" for v in self.levels] + [self.name] * self.is_code

    def state(self) -> dict[str, Any]:
        bins = self.bins and self.bins.state()
        return {"name": self.name, "bins": bins, "levels": self.levels, "is_code": self.is_code}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        bins = state["bins"] and Bins.from_state(state["bins"])
        return cls(state["name"], bins, state["levels"], state["is_code"])

    def word_codes(self, log: Records, rows: np.ndarray) -> np.ndarray:
        number, text = log.number[rows], log.text[rows]
        codes = self.bins.codes(number) if self.bins else np.full(len(rows), -1)
        first = len(self.bins.only) if self.bins else 0
        if self.levels:
            position = {fold(level): first + i for i, level in enumerate(self.levels)}
            found, which = np.unique(text[text >= 0], return_inverse=True)
            codes[text >= 0] = np.array([position.get(log.texts.keys[i], -1) for i in found])[which]
        if self.is_code:
            codes[np.isnan(number) & (text < 0)] = first + len(self.levels)
        return codes
