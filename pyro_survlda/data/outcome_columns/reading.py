"""Reading and checking the outcomes of a table's rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import read_levels
from pyro_survlda.data.labels import as_list, as_table, column_labels, quote
from pyro_survlda.data.outcome_columns.amounts import read_amounts, refuse_rows
from pyro_survlda.data.outcome_columns.event_codes import is_decoded, read_causes
from pyro_survlda.data.outcome_columns.gaps import require_random_gaps
from pyro_survlda.data.outcome_columns.sources import columns_of_x, columns_of_y, copies_of
from pyro_survlda.data.outcome_columns.spec import OutcomeSpec
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.risk.outcomes import Outcomes


@dataclass(frozen=True)
class TableOutcomes(Outcomes):
    """The outcomes of the rows that are kept, and where in the table they come from."""

    rows: np.ndarray  # positions in X, rising
    source_columns: tuple[Hashable, ...]  # columns of X that must not become features
    censored_values: tuple[str, ...]  # the event column's values that count as censored


def read_outcomes(
    X: Any, y: Any, spec: OutcomeSpec, *, require_events: bool = True
) -> TableOutcomes:
    """Read and check the outcomes.

    ``y`` wins over the columns that ``spec`` names. With ``require_events``, as in a fit, there
    must be events, and every value that ``spec`` lists must occur. Rows whose outcome is missing
    (with a warning) or whose weight is zero are left out.
    """
    table = as_table(X)
    if table.shape[0] == 0:
        raise InputError("The data has no rows.")
    given = {} if y is None else columns_of_y(y, table, spec, isinstance(X, pd.DataFrame))
    named = columns_of_x(table, spec, given, require_events)
    columns = named | given

    time = read_amounts(columns["time"])
    if "event" in given and is_decoded(given["event"], spec, isinstance(y, np.ndarray)):
        cause = read_causes(given["event"].rename("event"), OutcomeSpec(), require_events)
    else:
        cause = read_causes(columns["event"], spec, require_events)
    keep = ~np.isnan(time) & (cause >= 0)
    entry = weight = None
    if "entry" in columns:
        entry = read_amounts(columns["entry"])
        refuse_rows(entry >= time, columns["entry"], f"is not before {columns['time'].name!r}")
        keep &= ~np.isnan(entry)
    if not keep.all():
        needed = " or ".join(
            repr(c.name) for role, c in columns.items() if role in ("time", "event", "entry")
        )
        if not keep.any():
            raise InputError(f"Every row has a missing {needed}; check these columns.")
        require_random_gaps(~keep, time, cause, needed)
        warn(f"Left out {np.sum(~keep)} of {len(keep)} rows with a missing {needed}.")
    if "weight" in columns:
        weight = read_amounts(columns["weight"])
        refuse_rows(np.isnan(weight) & keep, columns["weight"], "is missing")
        keep &= weight > 0
        if not keep.any():
            raise InputError(f"Column {columns['weight'].name!r} gives every row a weight of 0.")

    rows = np.flatnonzero(keep)
    if require_events and not (cause[rows] == 1).any():
        name, found = columns["event"].name, quote(read_levels(columns["event"]).spellings)
        fault = f"Column {name!r} has no events in the {len(rows)} usable rows, only {found}."
        raise InputError(fault, " Check it, or give ", Option("event_value"), ".")
    for code, value in enumerate(as_list(spec.competing_value) if require_events else [], 2):
        if code not in cause[rows]:
            raise InputError(Option("competing_value", value), " occurs in no usable row.")
    present = set(column_labels(table))
    sources = [c for c in [*(c.name for c in named.values()), *spec.columns] if c in present]
    cluster = _read_clusters(columns["cluster"], keep) if "cluster" in columns else None
    parts = {"time": time, "event": cause, "entry": entry, "weights": weight, "cluster": cluster}
    kept = {name: values[rows] for name, values in parts.items() if values is not None}
    sources = list(dict.fromkeys(sources + copies_of(given, table)))
    censored = read_levels(columns["event"].iloc[rows[cause[rows] == 0]])
    if require_events and len(censored.keys) > 1 and spec.competing_value is None:
        counts = quote(censored.spellings, 20)
        remedy = (
            Option("event_value"),
            ", or if it rules the event out, to ",
            Option("competing_value"),
        )
        warn(f"Counted as censored: {counts}. If one is an event, add it to ", *remedy, ".")
    checked = Outcomes.read(**kept, competing=True)
    return TableOutcomes(
        **vars(checked),
        rows=rows,
        source_columns=tuple(sources),
        censored_values=tuple(censored.spellings[i] for i in censored.natural_order()),
    )


def _read_clusters(column: pd.Series, needed: np.ndarray) -> np.ndarray:
    codes = read_levels(column, verbatim=True).codes
    refuse_rows((codes < 0) & needed, column, "is missing")
    return codes
