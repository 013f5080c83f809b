"""Which values of the event column mean the event, a competing event, or censoring."""

import re

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import FLAGS, fold, read_levels
from pyro_survlda.data.labels import as_list, quote
from pyro_survlda.data.outcome_columns.spec import OutcomeSpec
from pyro_survlda.errors import InputError, Option

_NAMES_THE_OPPOSITE = re.compile(
    r"cens|cnsr|cnsor|zensi|цензур|删失|刪失|截尾|打ち?切|중도.?절단|alive|living|survived|survivor"
    r"|(?<![a-z])(cen|csr|ltfu|lost.?to|no.?event|event.?free)(?![a-z])",
    re.IGNORECASE,
)
# scikit-survival's own data sets call the event "cens" or "censor", but never one of these.
_NEVER_THE_EVENT = re.compile(r"cnsr|censored|alive", re.IGNORECASE)
_CODE_AND_LABEL = re.compile(r"(\d+) ?: ?(.+)")  # as in 1:DECEASED


def read_causes(column: pd.Series, spec: OutcomeSpec, must_occur: bool) -> np.ndarray:
    """Per row: -1 missing, 0 censored, 1 the event, 2.. the competing values."""
    levels = read_levels(column)
    aliases = [_aliases(key) for key in levels.keys]
    found = quote([levels.spellings[i] for i in levels.natural_order()], 8)
    competing = [("competing_value", v, i) for i, v in enumerate(as_list(spec.competing_value), 2)]
    listed = [("event_value", value, 1) for value in as_list(spec.event_value)] + competing
    causes = np.zeros(len(aliases), dtype=np.int64)
    for option, value, cause in listed:
        spellings = {fold(value), str(FLAGS.get(fold(value), fold(value)))}
        matches = np.array([bool(spellings & names) for names in aliases], dtype=bool)
        if must_occur and not matches.any():
            where = f" never occurs in column {column.name!r}, which has {found}."
            raise InputError(Option(option, value), where)
        if not np.isin(causes[matches], (0, cause)).all():
            raise InputError(Option(option, value), " is given twice, as two kinds of event.")
        causes[matches] = cause
    # New data may well have no events, but then seldom more than one other code.
    if spec.event_value is not None and len(causes) > 1 and not causes.any():
        wanted = Option("event_value", spec.event_value), ". Code the events as in training."
        raise InputError(f"Column {column.name!r} has {found}, but not the model's ", *wanted)
    if spec.event_value is None:
        remedy = "Give the event's value with ", Option("event_value"), "; the others are censored."
        ones = [key for key, names in zip(levels.keys, aliases, strict=True) if "1" in names]
        if any(map(_NAMES_THE_OPPOSITE.search, [str(column.name), *ones])):
            doubt = "and by that wording 1 may mark those without the event. "
            raise InputError(f"Column {column.name!r} has {found}, {doubt}", *remedy)
        for i in np.flatnonzero(causes == 0):
            if not aliases[i] & {"0", "1"}:
                raise InputError(
                    f"Column {column.name!r} has {found}, not 0/1 or yes/no. ", *remedy
                )
            causes[i] = "1" in aliases[i]
    return levels.lookup(causes, -1)


def is_decoded(event: pd.Series, spec: OutcomeSpec, is_record: bool) -> bool:
    """Whether ``y`` already says yes or no, so that the codes in ``spec`` are not about it."""
    if event.dtype.kind == "b":
        is_about_it = spec.event_col in (None, event.name) and fold(spec.event_value) in FLAGS
        is_record = is_record and not _NEVER_THE_EVENT.search(str(event.name))
        return not is_about_it and (is_record or spec.event_value is not None)
    if spec.event_col in (None, event.name) or as_list(spec.competing_value):
        return False
    return {FLAGS.get(key) for key in read_levels(event).keys} == {0, 1}


def _aliases(key: str) -> set[str]:
    """The ways to name a value: ``1:deceased`` is also ``1`` and ``deceased``; true is 1."""
    if match := _CODE_AND_LABEL.fullmatch(key):
        return {key, *match.groups()}
    return {key, str(FLAGS[key])} if key in FLAGS else {key}
