"""What each input column is used for, and why one is left out."""

from collections.abc import Callable, Hashable, Mapping
from enum import Enum, StrEnum
from math import nan
from string import Formatter
from typing import NamedTuple

import pandas as pd

from pyro_survlda.data.labels import label_array
from pyro_survlda.errors import Option


class Use(StrEnum):
    """The values are those of `columns_` and of model files."""

    NUMERIC = "numeric"
    FLAG = "flag"
    CATEGORICAL = "categorical"
    TEXT = "text"
    COUNTS = "counts"
    LEFT_OUT = "left out"
    OUTCOME = "outcome"
    CLUSTER = "cluster"
    STRATA = "strata"
    ADJUST_FOR = "adjust_for"
    PREVALENCE_BY = "prevalence_by"
    CONTENT_BY = "content_by"

    @property
    def is_reserved(self) -> bool:
        """Whether an option set the column aside before any words were made."""
        return self not in (
            Use.NUMERIC,
            Use.FLAG,
            Use.CATEGORICAL,
            Use.TEXT,
            Use.COUNTS,
            Use.LEFT_OUT,
        )


class Why(Enum):
    """The kinds of reason, with their wording. A name in braces is a fact, or else an option."""

    AS_SAVED = "{wording}"
    NOT_CHOSEN = "not in {features}"
    EXCLUDED = "in {exclude}"
    EMPTY = "empty"
    CONSTANT = "constant"
    NEARLY_CONSTANT = "constant but for rare values"
    ALL_RARE = "no value is shared by enough subjects"
    NO_TERMS = "text with no term shared by enough subjects"
    DATE = "a date"
    IDENTIFIER = "an identifier: {sign}"
    NAMES = "an identifier: it reads as people's names; if it is not, name it in {keep}"
    TWO_NUMBERS = "two numbers in a cell, as in {cell}; give each a column"
    LEAK = "gives away {what}; if it was known at the start, name it in {keep}"
    KEPT_LEAK = "gives away {what}, but is in {remedy}"
    PROSE = "reads as prose"
    CROWD = "makes no word: one of very many columns, it still counts in the risk"
    SUBJECT_ID = "the identifier"
    FOLLOW_UP_DATE = "a date that gives the follow-up time"
    BESIDE_LOG = "the words come from {log}; see {adjust_for}"


class Reason:
    """A kind of reason and its facts. `parts` is its sentence, as errors and warnings take it."""

    def __init__(self, why: Why, **facts: str | Option) -> None:
        self.why, self.facts = why, facts

    @property
    def parts(self) -> list[str | Option]:
        parts: list[str | Option] = []
        for text, name, _, _ in Formatter().parse(self.why.value):
            parts += [text, self.facts.get(name, Option(name))] if name else [text]
        return parts

    def spelled(self, spell: Callable[[Option], str] = str) -> str:
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)


class ColumnUse(NamedTuple):
    use: Use
    reason: Reason | None = None
    strength: float = nan  # the column's own concordance

    def wording(self, spell: Callable[[Option], str] = str) -> str:
        return self.reason.spelled(spell) if self.reason else ""


def left_out(why: Why) -> ColumnUse:
    return ColumnUse(Use.LEFT_OUT, Reason(why))


def use_table(
    uses: Mapping[Hashable, ColumnUse], spell: Callable[[Option], str] = str
) -> pd.DataFrame:
    """`use`, `reason` and `strength` by column, as plain text and numbers."""
    rows = [(column.use.value, column.wording(spell), column.strength) for column in uses.values()]
    index = pd.Index(label_array(list(uses)), name="column")
    return pd.DataFrame(rows, index, ["use", "reason", "strength"])
