"""Noticing a subject's repeated rows by their likeness, where no column says whose they are."""

import numpy as np

from pyro_survlda.data.screening.repeated_subjects import announced
from pyro_survlda.data.screening.time_copies import correlation, evenly
from pyro_survlda.data.words.documents import Documents
from pyro_survlda.errors import InputError, Option
from pyro_survlda.risk.outcomes import Outcomes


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
            return announced(copies, "As some are exact copies")
    elif not _come_in_clumps(documents, outcomes, keys) and (
        entry is None or not _have_twins(documents, np.where(cause, np.nan, time), entry, keys)
    ):
        return None
    raise InputError(
        "Many rows are near copies of another that has a like outcome, or that starts where they "
        "stop, so subjects seem to have several rows. Keep one row each, or name the column that "
        "says whose row it is in ",
        Option("cluster_col"),
        ".",
    )


def _have_twins(
    documents: Documents, sought: np.ndarray, offered: np.ndarray, keys: np.ndarray
) -> bool:
    """Row j is a partner of another row i if ``offered[j] == sought[i]``."""
    order = np.lexsort((keys, offered))
    first, last = (np.searchsorted(offered[order], sought, side) for side in ("left", "right"))
    n_partners = np.where(np.isnan(sought), 0, last - first - (offered == sought))
    # Rows with few partners are the most telling, and a sample of the rest serves to compare with.
    asking = np.lexsort((keys, n_partners))[np.count_nonzero(n_partners == 0) :][:100]
    asking = asking[np.cumsum(n_partners[asking]) <= 5000]
    if len(asking) < 10:
        return False
    partners = np.concatenate([order[first[i] : last[i]] for i in asking])
    rows = np.unique(np.r_[asking, partners, evenly(np.argsort(keys), 500)])
    distances = _distances(documents, rows, np.searchsorted(rows, asking))
    is_partner = offered[rows] == sought[asking, None]
    near, far = (np.where(side, distances, np.inf).min(1) for side in (is_partner, ~is_partner))
    by_chance = (n_partners[asking] / len(rows)).sum()
    return bool(np.count_nonzero(near < far / 2) >= 10 + 2 * by_chance)


def _come_in_clumps(documents: Documents, outcomes: Outcomes, keys: np.ndarray) -> bool:
    """Whether rows have a neighbour far nearer than the rest, whose time is like but not the same.

    Each visit's time may count from that visit.
    """
    rows = np.lexsort((keys, outcomes.time))[-1000:]  # neighbours in time, so a subject's are in
    # With few columns, chance alone puts some neighbours that near.
    if len(rows) < 60 or (len(documents.table.columns) < 5 and not documents.bags):
        return False
    rows = rows[np.argsort(keys[rows], kind="stable")]
    own = evenly(np.arange(len(rows)), 100)
    distances = _distances(documents, rows, own)
    is_clumped = distances.min(1) < np.partition(distances, 20, axis=1)[:, 20] / 10
    a, b = rows[own[is_clumped]], rows[distances.argmin(1)[is_clumped]]
    # Findings that explained this much of the time would be far beyond any in the public cohorts.
    is_alike = len(a) >= 30 and correlation(outcomes.time[a], outcomes.time[b]) >= 0.85
    return bool(is_alike and np.mean(outcomes.cause[a] == outcomes.cause[b]) >= 0.9)


def _distances(documents: Documents, rows: np.ndarray, own: np.ndarray) -> np.ndarray:
    """(own, rows), squared, between the features of ``rows[own]`` and of the other ``rows``."""
    dense, scattered = documents.features(rows)
    squares = np.einsum("ij,ij->i", dense, dense) + np.asarray(scattered.power(2).sum(1)).ravel()
    products = dense[own] @ dense.T + (scattered[own] @ scattered.T).toarray()
    distances = squares[own, None] + squares - 2 * products + 1e-5 * squares.max()  # round-off
    distances[np.arange(len(own)), own] = np.inf
    return distances
