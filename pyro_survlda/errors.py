"""Refusals and warnings. Their facts are fields, so that nothing needs to read their wording."""

import sys
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """An option that a message names, perhaps with a value. Each interface spells it its way."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class _Message(Exception):
    """A sentence, given as its text and the options that it names, in order.

    Attributes
    ----------
    options : the names of the options that it is about, or that would mend it.
    column : the column that it is about, if there is one.
    """

    def __init__(self, *parts: str | Option, column: Hashable = None) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts, self.column = parts, column
        self.options = tuple(part.name for part in parts if isinstance(part, Option))

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """The sentence, with each option as `spell` writes it."""
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)


class InputError(_Message, ValueError):
    """The data or an option cannot be used as given."""


class SurvLDAWarning(_Message, UserWarning):
    """The work goes on, but something deserves a look."""


def warn(*parts: str | Option, column: Hashable = None) -> None:
    """Give a `SurvLDAWarning` at the user's own line, however deep in the package it arises."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_INNER_MODULES):
        frame, level = frame.f_back, level + 1
    warnings.warn(SurvLDAWarning(*parts, column=column), stacklevel=level)


_INNER_MODULES = ("pyro_survlda.", "contextlib")  # the second wraps decorated methods
