"""Times, events, entry times and weights, from named columns or from ``y``."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.levels import FLAGS, fold, read_levels, read_numbers, stored_numbers
from pyro_survlda.data.labels import (
    as_list,
    as_table,
    column_labels,
    load_label,
    quote,
    require_columns,
    save_label,
    select_columns,
)
from pyro_survlda.data.words.column_kinds import holds_dates
from pyro_survlda.errors import InputError, warn
from pyro_survlda.risk.outcomes import Outcomes

_OPTIONS = {
    "time": "duration_col",
    "event": "event_col",
    "entry": "entry_col",
    "weight": "weights_col",
}
_NAMES_THE_OPPOSITE = re.compile(r"cens|alive|living|survived|survivor", re.IGNORECASE)
_CODE_AND_LABEL = re.compile(r"(\d+) ?: ?(.+)")  # as in 1:DECEASED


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
        named = (getattr(self, option) for option in _OPTIONS.values())
        return [label for label in named if label is not None]

    def state(self) -> dict[str, Any]:
        """The fields, in a form that JSON keeps."""
        state = {option: save_label(getattr(self, option)) for option in _OPTIONS.values()}
        for option in ("event_value", "competing_value"):
            value = getattr(self, option)
            many = pd.api.types.is_list_like(value)
            state[option] = [save_label(v) for v in value] if many else save_label(value)
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        time, event, entry, weight = (load_label(state[option]) for option in _OPTIONS.values())
        return cls(time, event, state["event_value"], entry, weight, state["competing_value"])


@dataclass(frozen=True)
class TableOutcomes(Outcomes):
    """The outcomes of the rows that are kept, and where in the table they come from."""

    rows: np.ndarray  # positions in X, rising
    source_columns: tuple[Hashable, ...]  # columns of X that must not become features


def read_outcomes(
    X: Any, y: Any, spec: OutcomeSpec, *, require_events: bool = True
) -> TableOutcomes:
    """Read and check the outcomes.

    Parameters
    ----------
    X : DataFrame, 2-d array or sparse matrix
    y : structured array, DataFrame or None
        Wins over the columns that ``spec`` names. A frame is aligned with a frame ``X`` by label.
    spec : OutcomeSpec
    require_events : bool
        True when fitting: there must be events, and every value that ``spec`` lists must occur.

    Returns
    -------
    TableOutcomes
        Without the rows whose outcome is missing (with a warning) or whose weight is zero.
    """
    table = as_table(X)
    if table.shape[0] == 0:
        raise InputError("The data has no rows.")
    given = {} if y is None else _columns_of_y(y, table, spec, isinstance(X, pd.DataFrame))
    named = _columns_of_x(table, spec, given, require_events)
    columns = named | given

    time = _read_amounts(columns["time"])
    if "event" in given and _is_decoded(given["event"], spec, isinstance(y, np.ndarray)):
        cause = _read_causes(given["event"].rename("event"), OutcomeSpec(), require_events)
    else:
        cause = _read_causes(columns["event"], spec, require_events)
    keep = ~np.isnan(time) & (cause >= 0)
    entry = weight = None
    if "entry" in columns:
        entry = _read_amounts(columns["entry"])
        _refuse_rows(entry >= time, columns["entry"], f"is not before {columns['time'].name!r}")
        keep &= ~np.isnan(entry)
    if not keep.all():
        needed = " or ".join(repr(c.name) for role, c in columns.items() if role != "weight")
        if not keep.any():
            raise InputError(f"Every row has a missing {needed}; check these columns.")
        warn(f"Left out {np.sum(~keep)} of {len(keep)} rows with a missing {needed}.")
    if "weight" in columns:
        weight = _read_amounts(columns["weight"])
        _refuse_rows(np.isnan(weight) & keep, columns["weight"], "is missing")
        keep &= weight > 0
        if not keep.any():
            raise InputError(f"Column {columns['weight'].name!r} gives every row a weight of 0.")

    rows = np.flatnonzero(keep)
    if require_events and not (cause[rows] == 1).any():
        raise InputError(
            f"Column {columns['event'].name!r} has no events in the {len(rows)} usable rows "
            f"(found {quote(read_levels(columns['event']).spellings)}). "
            "Check the column, or say which value is the event with event_value."
        )
    present = set(column_labels(table))
    sources = [c.name for c in named.values()] + [c for c in spec.columns if c in present]
    parts = {"time": time, "event": cause, "entry": entry, "weights": weight}
    kept = {name: values[rows] for name, values in parts.items() if values is not None}
    return TableOutcomes(
        **vars(Outcomes.read(**kept, competing=True)),
        rows=rows,
        source_columns=tuple(dict.fromkeys(sources + _copies_of(given, table))),
    )


def require_distinct_subjects(ids: pd.Series) -> None:
    """Refuse an identifier that is on more than one row."""
    repeated = ids[ids.duplicated() & ids.notna()].unique()
    if len(repeated):
        raise InputError(
            f"Column {ids.name!r} has {quote(repeated)} on more than one row. "
            "Rows of one subject would leak across folds; keep one row per subject."
        )


def _columns_of_x(
    table: Any, spec: OutcomeSpec, given: dict[str, pd.Series], fitting: bool
) -> dict[str, pd.Series]:
    """The parts of the outcome that ``y`` does not give, by role."""
    present = set(column_labels(table))
    columns: dict[str, pd.Series] = {}
    for role, option in _OPTIONS.items():
        label = getattr(spec, option)
        if role in given or (given and not fitting and label not in present):
            continue
        if label is None and role in ("time", "event"):
            if role not in present:
                raise InputError(
                    f"No outcome was given and X has no column {role!r}. "
                    "Name the columns with duration_col and event_col, or pass y."
                )
            label = role
        if label is not None:
            if any(label == column.name for column in columns.values()):
                raise InputError(
                    f"{option}: column {label!r} is named for two parts of the outcome."
                )
            [columns[role]] = select_columns(table, [label], option)
    return columns


def _columns_of_y(y: Any, table: Any, spec: OutcomeSpec, labelled: bool) -> dict[str, pd.Series]:
    """The columns of ``y`` by role, in the row order of ``table``."""
    labels = {role: getattr(spec, option) for role, option in _OPTIONS.items()}
    if isinstance(y, np.ndarray) and y.dtype.names:
        y, labelled = pd.DataFrame(y), False
        flags = [name for name in y if y[name].dtype == bool]
        if y.shape[1] == 2 and len(flags) == 1:
            labels = {"time": y.columns.drop(flags[0])[0], "event": flags[0]}
    if not isinstance(y, pd.DataFrame):
        raise InputError(
            f"y is a {type(y).__name__} without named fields. Pass a frame with columns 'time' and "
            "'event', or a structured array with a boolean event field and a time field."
        )
    if len(y) != table.shape[0]:
        raise InputError(
            f"X has {table.shape[0]} rows but y has {len(y)}; give one each per subject."
        )
    if labelled and not y.index.equals(table.index):
        if not (y.index.is_unique and table.index.is_unique and table.index.isin(y.index).all()):
            raise InputError(
                f"X is indexed {quote(table.index, 4)} and y {quote(y.index, 4)}, "
                "which cannot be matched by label. Give them the same index."
            )
        y = y.reindex(table.index)
    y = as_table(y)
    found = {role: role if role in y else labels.get(role) for role in _OPTIONS}
    columns = {role: y[label] for role, label in found.items() if label in y}
    require_columns([role for role in ("time", "event") if role not in columns], y.columns, "y")
    return columns


def _is_decoded(event: pd.Series, spec: OutcomeSpec, is_record: bool) -> bool:
    """Whether ``y`` already says yes or no, so that the codes in ``spec`` are not about it."""
    if event.dtype.kind == "b":
        is_about_it = spec.event_col in (None, event.name) and fold(spec.event_value) in FLAGS
        return not is_about_it and (is_record or spec.event_value is not None)
    if spec.event_col in (None, event.name) or spec.competing_value is not None:
        return False
    return {FLAGS.get(key) for key in read_levels(event).keys} == {0, 1}


def _copies_of(given: dict[str, pd.Series], table: Any) -> list[Hashable]:
    """The columns of ``table`` that hold the same values as a column of ``y``."""
    if not given or sparse.issparse(table):
        return []
    copies = [
        column.name
        for column in given.values()
        if column.name in table
        and np.array_equal(read_numbers(column)[0], read_numbers(table[column.name])[0], True)
    ]
    # Under another name, a short or constant column can be equal by chance.
    numbers = (stored_numbers(column) for column in given.values())
    telling = [v for v in numbers if v is not None and len(v) >= 30 and (v != v[0]).any()]
    for label, dtype in table.dtypes.items():
        values = None if isinstance(dtype, pd.SparseDtype) else stored_numbers(table[label])
        if values is not None and any(
            (values[0] == v[0] or v[0] != v[0]) and np.array_equal(values, v, equal_nan=True)
            for v in telling
        ):
            copies.append(label)
    return copies


def _refuse_rows(bad: np.ndarray, column: pd.Series, fault: str) -> None:
    if bad.any():
        first = column[bad].iloc[:5]
        rows = ", ".join(f"{label} ({value})" for label, value in first.items())
        raise InputError(
            f"Column {column.name!r} {fault} in {bad.sum()} of {len(bad)} rows, first in rows "
            f"{rows}. Correct or remove these rows."
        )


def _read_amounts(column: pd.Series) -> np.ndarray:
    """Times or weights: finite and not negative, NaN where missing."""
    if column.dtype == object and pd.api.types.infer_dtype(column) == "timedelta":
        column = pd.to_timedelta(column)
    if column.dtype.kind == "b":
        raise InputError(f"Column {column.name!r} holds booleans, but numbers are needed.")
    values, unreadable = read_numbers(column, bounds=False)
    if len(unreadable) and (column.dtype.kind == "M" or holds_dates(read_levels(column))):
        raise InputError(
            f"Column {column.name!r} holds dates, but numbers are needed. "
            "For a duration, subtract the start date from the end date."
        )
    if len(unreadable):
        raise InputError(
            f"Column {column.name!r} must hold numbers, but has {quote(unreadable.index)}. "
            "Correct these cells, or leave them empty."
        )
    values = values.astype(np.float64)
    _refuse_rows((values < 0) | np.isinf(values), column, "is negative or infinite")
    return values


def _aliases(key: str) -> set[str]:
    """The ways to name a value: ``1:deceased`` is also ``1`` and ``deceased``; true is 1."""
    if match := _CODE_AND_LABEL.fullmatch(key):
        return {key, *match.groups()}
    return {key, str(FLAGS[key])} if key in FLAGS else {key}


def _read_causes(column: pd.Series, spec: OutcomeSpec, must_occur: bool) -> np.ndarray:
    """Per row: -1 missing, 0 censored, 1 the event, 2.. the competing values."""
    levels = read_levels(column)
    aliases = [_aliases(key) for key in levels.keys]
    found = quote([levels.spellings[i] for i in levels.natural_order()], 8)
    competing = [("competing_value", v, i) for i, v in enumerate(as_list(spec.competing_value), 2)]
    listed = [("event_value", value, 1) for value in as_list(spec.event_value)] + competing
    causes = np.zeros(len(aliases), dtype=np.int64)
    for option, value, cause in listed:
        wanted = {fold(value), str(FLAGS.get(fold(value), fold(value)))}
        matches = np.array([bool(wanted & names) for names in aliases], dtype=bool)
        if must_occur and not matches.any():
            raise InputError(
                f"{option}={value!r} never occurs in column {column.name!r}, which has {found}."
            )
        if not np.isin(causes[matches], (0, cause)).all():
            raise InputError(f"{value!r} is given twice in event_value and competing_value.")
        causes[matches] = cause
    # New data may well have no events, but then seldom more than one other code.
    if spec.event_value is not None and len(causes) > 1 and not causes.any():
        raise InputError(
            f"Column {column.name!r} has {found}, but not the model's event_value="
            f"{spec.event_value!r}. Code the events as in training."
        )
    if spec.event_value is None:
        remedy = "Say which value is the event with event_value; all others count as censored."
        if _NAMES_THE_OPPOSITE.search(str(column.name)):
            raise InputError(
                f"Column {column.name!r} has {found}, and by its name it may mark those "
                f"without the event. {remedy}"
            )
        for i in np.flatnonzero(causes == 0):
            if not aliases[i] & {"0", "1"}:
                raise InputError(f"Column {column.name!r} has {found}, not 0/1 or yes/no. {remedy}")
            causes[i] = "1" in aliases[i]
    return levels.lookup(causes, -1)
