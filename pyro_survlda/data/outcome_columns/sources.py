"""Finding the parts of the outcome among the columns of ``X`` and ``y``."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.levels import read_numbers, stored_numbers
from pyro_survlda.data.labels import as_table, column_labels, quote, require_columns, select_columns
from pyro_survlda.data.outcome_columns.amounts import first_filled
from pyro_survlda.data.outcome_columns.spec import OPTIONS, OutcomeSpec
from pyro_survlda.errors import InputError, Option


def columns_of_x(
    table: Any, spec: OutcomeSpec, given: dict[str, pd.Series], fitting: bool
) -> dict[str, pd.Series]:
    """The parts of the outcome that ``y`` does not give, by role."""
    present = set(column_labels(table))
    columns: dict[str, pd.Series] = {}
    taken: list[Hashable] = []
    for role, option in OPTIONS.items():
        labels = spec.labels(role)
        is_optional = not fitting and (bool(given) or role == "cluster")
        if role in given or (is_optional and not present.issuperset(labels)):
            continue
        if not labels and role in ("time", "event"):
            if role not in present:
                named = Option("duration_col"), " and ", Option("event_col")
                raise InputError(f"X has no column {role!r}. Give ", *named, ", or pass y.")
            labels = [role]
        if twice := [label for label in labels if label in taken]:
            raise InputError(
                Option(option), f": column {quote(twice)} is two parts of the outcome."
            )
        if labels:
            columns[role] = first_filled(select_columns(table, labels, Option(option)))
        taken += labels
    return columns


def columns_of_y(y: Any, table: Any, spec: OutcomeSpec, labelled: bool) -> dict[str, pd.Series]:
    """The columns of ``y`` by role, in the row order of ``table``."""
    labels = {role: spec.labels(role) for role in OPTIONS}
    if isinstance(y, np.ndarray) and y.dtype.names:
        y, labelled = pd.DataFrame(y), False
        flags = [name for name in y if y[name].dtype == bool]
        if y.shape[1] == 2 and len(flags) == 1:
            labels = {"time": [*y.columns.drop(flags)], "event": flags}
    if not isinstance(y, pd.DataFrame):
        raise InputError(
            f"y is a {type(y).__name__} without named fields. Pass a frame with columns 'time' and "
            "'event', or a structured array with a boolean event field and a time field."
        )
    if len(y) != table.shape[0]:
        raise InputError(f"X has {table.shape[0]} rows but y has {len(y)}; they must be as many.")
    if labelled and not y.index.equals(table.index):
        if not (y.index.is_unique and table.index.is_unique and table.index.isin(y.index).all()):
            raise InputError(
                f"X is indexed {quote(table.index, 4)} and y {quote(y.index, 4)}, "
                "which cannot be matched by label. Give them the same index."
            )
        y = y.reindex(table.index)
    y = as_table(y)
    found = {role: [role] if role in y else labels.get(role, []) for role in OPTIONS}
    found = {role: named for role, named in found.items() if named and {*named} <= {*y.columns}}
    columns = {role: first_filled([y[label] for label in named]) for role, named in found.items()}
    require_columns([role for role in ("time", "event") if role not in columns], y.columns, "y")
    return columns


def copies_of(given: dict[str, pd.Series], table: Any) -> list[Hashable]:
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
        if values is not None and any(np.array_equal(values, v, equal_nan=True) for v in telling):
            copies.append(label)
    return copies
