"""Noticing that one subject has several rows, which would otherwise fall into different folds."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.gaps import is_no_value
from pyro_survlda.data.cells.levels import read_levels, read_numbers, stored_numbers
from pyro_survlda.data.screening.time_copies import correlation, evenly
from pyro_survlda.data.words.bins import FEW_VALUES
from pyro_survlda.data.words.column_kinds import holds_dates
from pyro_survlda.data.words.documents import Documents
from pyro_survlda.data.words.identifiers import names_subjects
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.risk.outcomes import Outcomes

_MOST_TRIED, _MOST_COMPARED = 50, 30  # columns; they bound the time that a wide table takes
_FEWEST_SUBJECTS = 20  # fewer groups are a category's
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
            return _announced(codes, f"By {name}")
    return None


def by_likeness(documents: Documents, outcomes: Outcomes, keys: np.ndarray) -> np.ndarray | None:
    """With no identifier: codes for rows that are exact copies. Near copies are refused.

    A row's partners share its outcome, or start where it stops. Rows are repeated if the nearest
    to each is a partner, and by far, much more often than the number of partners explains.
    """
    time, cause, entry = outcomes.time, outcomes.cause, outcomes.entry
    outcome = np.unique(time, return_inverse=True)[1] * (cause.max() + 1) + cause
    if _have_twins(documents, outcome, outcome, keys):
        copies = np.unique(np.c_[outcome, keys], axis=0, return_inverse=True)[1].ravel()
        firsts = np.unique(copies, return_index=True)[1]
        others = np.where(np.isin(np.arange(len(time)), firsts), outcome, np.nan)
        if not _have_twins(documents, others, others, keys):
            return _announced(copies, "As some are exact copies")
    elif entry is None or not _have_twins(documents, np.where(cause, np.nan, time), entry, keys):
        return None
    raise InputError(
        "Many rows are near copies of another that has the same outcome, or that starts where they "
        "stop, so subjects seem to have several rows. Keep one row each, or name the column that "
        "says whose row it is in ",
        Option("cluster_col"),
        ".",
    )


def design_effect(outcomes: Outcomes) -> float:
    """Kish's: how many rows say as much about the event as one independent subject."""
    if outcomes.cluster is None:
        return 1.0
    size = len(outcomes) / len(np.unique(outcomes.cluster))
    return 1 + (size - 1) * max(0.0, _likeness(outcomes.cluster, outcomes.cause > 0))


def _announced(codes: np.ndarray, evidence: str) -> np.ndarray:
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


def _are_subjects(groups: _Groups, outcomes: Outcomes, findings: list[pd.Series]) -> bool:
    """Whether a group's rows follow one another, or share their outcome or most findings."""
    (codes, numbers), is_given = groups, groups.codes >= 0
    sizes = np.bincount(codes[is_given])
    if len(sizes) < _FEWEST_SUBJECTS or sizes.max() > sizes.sum() / 4:
        return False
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
        if likeness < _ALIKE or numbers is None:
            return likeness >= _ALIKE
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


def _have_twins(
    documents: Documents, sought: np.ndarray, offered: np.ndarray, keys: np.ndarray
) -> bool:
    """Row j is a partner of another row i if ``offered[j] == sought[i]``."""
    order = np.lexsort((keys, offered))
    first, last = (np.searchsorted(offered[order], sought, side) for side in ("left", "right"))
    n_partners = np.where(np.isnan(sought), 0, last - first - (offered == sought))
    # Rows with few partners are the most telling, and a sample of the rest serves to compare with.
    asking = np.lexsort((keys, n_partners))[np.count_nonzero(n_partners == 0) :][:100]
    asking = asking[np.cumsum(n_partners[asking]) <= 20_000]
    if len(asking) < 10:
        return False
    partners = np.concatenate([order[first[i] : last[i]] for i in asking])
    rows = np.unique(np.r_[asking, partners, evenly(np.argsort(keys), 500)])
    dense, scattered = documents.features(rows)
    own = np.searchsorted(rows, asking)
    squares = np.square(dense).sum(1) + np.asarray(scattered.power(2).sum(1)).ravel()
    products = dense[own] @ dense.T + (scattered[own] @ scattered.T).toarray()
    distances = squares[own, None] + squares - 2 * products + 1e-5 * squares.max()  # round-off
    distances[np.arange(len(own)), own] = np.inf
    is_partner = offered[rows] == sought[asking, None]
    near, far = (np.where(side, distances, np.inf).min(1) for side in (is_partner, ~is_partner))
    by_chance = (n_partners[asking] / len(rows)).sum()
    return bool(np.count_nonzero(near < far / 2) >= 10 + 2 * by_chance)
