"""Noticing that one subject has several rows, which would otherwise fall into different folds."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.gaps import is_no_value
from pyro_survlda.data.cells.levels import read_levels, read_numbers, stored_numbers
from pyro_survlda.data.screening.time_copies import correlation
from pyro_survlda.data.words.bins import FEW_VALUES
from pyro_survlda.data.words.column_kinds import holds_dates
from pyro_survlda.data.words.identifiers import names_subjects
from pyro_survlda.errors import Option, warn
from pyro_survlda.risk.outcomes import Outcomes

_MOST_TRIED, _MOST_COMPARED = 50, 30  # columns; they bound the time that a wide table takes
_ALIKE = 0.75  # of the variance lies between groups; the public cohorts' columns reach 0.52


def by_identifier(
    table: Any, outcomes: Outcomes, reserved: Collection[Hashable]
) -> np.ndarray | None:
    """A code per row, if the repeated values of a column or of the index are each one subject's."""
    if sparse.issparse(table):
        return None
    kinds = {c: d.kind for c, d in table.dtypes.items() if not isinstance(d, pd.SparseDtype)}
    labels = sorted((c for c in kinds if c not in reserved and kinds[c] not in "mM"), key=str)
    # Text and whole numbers come first. Failing an identifier, an exact age may serve as one.
    rank = {"O": 0, "U": 0, "i": 1, "u": 1}
    tried = sorted(labels, key=lambda c: (not names_subjects(c), rank.get(kinds[c], 2)))
    sources = {f"column {label!r}": table[label] for label in tried[:_MOST_TRIED]}
    for i, level in enumerate(map(table.index.get_level_values, range(table.index.nlevels))):
        name = f"level {i} of the index" if table.index.nlevels > 1 else "the index"
        sources |= {} if level.is_unique else {name: level.to_series()}
    found = {name: groups for name, c in sources.items() if (groups := _repeats(c))}
    findings = {label: table[label] for label in labels[:_MOST_COMPARED]}
    for name in sorted(
        found, key=lambda n: (not names_subjects(sources[n].name), -found[n].codes.max())
    ):
        codes, others = (
            found[name].codes,
            [c for c in findings.values() if c.name != sources[name].name],
        )
        if names_subjects(sources[name].name) or _are_subjects(found[name], outcomes, others):
            # A row with a gap is a subject of its own.
            codes = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
            return announced(codes, f"By {name}")
    return None


def design_effect(outcomes: Outcomes) -> float:
    """Kish's: how many rows say as much about the event as one independent subject."""
    if outcomes.cluster is None:
        return 1.0
    size = len(outcomes) / len(np.unique(outcomes.cluster))
    return 1 + (size - 1) * max(0.0, _likeness(outcomes.cluster, outcomes.cause > 0))


def announced(codes: np.ndarray, evidence: str) -> np.ndarray:
    """The codes, after a warning that says how the rows were grouped."""
    warn(
        f"{evidence}, the {len(codes)} rows belong to {codes.max() + 1} subjects. Folds and "
        "intervals keep each subject's rows together; to say so yourself, give ",
        Option("cluster_col"),
        ".",
    )
    return codes


class _Groups(NamedTuple):
    codes: np.ndarray  # (rows,), -1 for a gap
    numbers: np.ndarray | None  # the values, if they are numbers


def _repeats(column: pd.Series) -> _Groups | None:
    """The rows by value, if there are many values and some repeat."""
    numbers = stored_numbers(column)
    if numbers is not None and not FEW_VALUES <= _n_steps(numbers) < len(numbers) - 1:
        return None
    cells = column if numbers is not None else column.astype(str).str.strip().where(column.notna())
    codes, distinct = pd.factorize(cells, sort=True)
    if not FEW_VALUES < len(distinct) < np.count_nonzero(codes >= 0):
        return None
    if numbers is None:
        levels = read_levels(pd.Series(distinct))
        if not levels.keys or holds_dates(levels):
            return None
        is_given = np.array([not is_no_value(cell) for cell in distinct])
        codes = np.append(np.where(is_given, np.cumsum(is_given) - 1, -1), -1)[codes]
        parsed = read_numbers(column)
        numbers = None if len(parsed[1]) else parsed[0]
    return _Groups(codes, numbers)


def _n_steps(numbers: np.ndarray) -> int:
    """Rises between the sorted values. Sorting is several times faster than numbering them."""
    ordered = np.sort(numbers)
    return int(np.count_nonzero(ordered[1:] > ordered[:-1]))


def _are_subjects(groups: _Groups, outcomes: Outcomes, findings: list[pd.Series]) -> bool:
    """Whether a group's rows follow one another, or share their outcome or most findings."""
    (codes, numbers), is_given = groups, groups.codes >= 0
    sizes = np.bincount(codes[is_given])
    if len(sizes) <= FEW_VALUES or sizes.max() > sizes.sum() / 4:
        return False
    bar = _ALIKE if len(sizes) >= 20 else 0.99  # so few groups may be a strong category's
    if outcomes.entry is not None:
        order = np.lexsort((outcomes.time, outcomes.entry, codes))
        is_next = (np.diff(codes[order]) == 0) & is_given[order][1:]
        joined = (outcomes.entry[order][1:] == outcomes.time[order][:-1])[is_next]
        if joined.sum() >= 10 and joined.mean() >= 0.8:
            return True
    ended = outcomes.cause > 0

    def is_shared(values: np.ndarray, rows: np.ndarray) -> bool:
        rows = rows & is_given
        likeness = _likeness(codes[rows], values[rows])
        if likeness < bar or numbers is None:
            return likeness >= bar
        # A measurement's groups are alike in whatever rises with it. An identifier orders nothing.
        return likeness - correlation(numbers[rows], values[rows]) ** 2 >= _ALIKE

    # Times of censoring are no evidence: those who enrol together are censored together.
    if is_shared(outcomes.time, ended) or is_shared(ended, np.ones_like(ended)):
        return True
    if sizes.mean() > 5:  # the patients of a centre or a district share its attributes
        return False
    others = [*map(_as_numbers, findings)]
    n_shared = sum(is_shared(values, ~np.isnan(values)) for values in others)
    return n_shared >= max(2, len(others) / 2)


def _as_numbers(column: pd.Series) -> np.ndarray:
    numbers = stored_numbers(column)
    return (pd.factorize(column.astype(str), sort=True)[0] if numbers is None else numbers) * 1.0


def _likeness(codes: np.ndarray, values: np.ndarray) -> float:
    """The intraclass correlation of ranks; 0 where chance would give under 30 rows that differ."""
    _, runs, ties = np.unique(values, return_inverse=True, return_counts=True)
    sizes, n = np.bincount(codes), len(codes)
    n_repeats = n - np.count_nonzero(sizes)
    if n_repeats == 0 or n_repeats * (1 - np.square(ties / n).sum()) < 30:
        return 0.0
    ranks = (np.cumsum(ties) - ties / 2)[runs]
    within = ranks - (np.bincount(codes, ranks) / np.maximum(sizes, 1))[codes]
    return float(1 - within @ within / n_repeats / ranks.var(ddof=1))
