"""Columns that rise and fall with the follow-up time."""

import numpy as np
import scipy

from pyro_survlda.data.screening.evidence import Candidate, Leak, Sign, surest
from pyro_survlda.data.screening.marks import EXACT
from pyro_survlda.risk.outcomes import Outcomes

MOST_ROWS = 2000  # a rank correlation near 0.8 is then known to about 0.01


def evenly(rows: np.ndarray, most: int = MOST_ROWS) -> np.ndarray:
    return rows[:: len(rows) // most + 1]


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Spearman's; 0 if either is constant."""
    a, b = (scipy.stats.rankdata(values) - (len(values) + 1) / 2 for values in (a, b))
    return float(a @ b / np.sqrt((a @ a) * (b @ b))) if a.any() and b.any() else 0.0


def time_copy(
    column: Candidate, outcomes: Outcomes, order: np.ndarray, surprise: float
) -> Leak | None:
    """A predictor can foretell when events come, but not exactly, and not when censoring does."""
    rows = order[np.isfinite(column.values[order])]
    time, values, entry = outcomes.time, column.values, outcomes.entry
    ended, censored = (evenly(rows[(outcomes.cause[rows] > 0) == side]) for side in (True, False))
    if column.levels is not None:
        if len(ended) < 5 * len(column.levels):  # ranking the levels would fit any times
            return None
        sizes = np.maximum(np.bincount(column.groups), 1)
        values = (np.bincount(column.groups, time) / sizes).astype(np.float32)[column.groups]
    clocks = [time]
    if entry is not None:
        # With age as the time scale, age at entry follows the exit time and yet is known early.
        with_entry, with_exit = (abs(correlation(values[ended], t[ended])) for t in (entry, time))
        clocks = [time - entry] + clocks * (with_exit > with_entry)
    return surest(*(_follows(values, clock, ended, censored, surprise) for clock in clocks))


def tracks_follow_up(values: np.ndarray, time: np.ndarray) -> bool:
    """Whether an amount of records grows with the time, among all subjects or the first to leave.

    The bar is a rank correlation of 0.5; the public ICU counts, which precede follow-up, have 0.2.
    """
    order = np.lexsort((values, time))
    for share in (1, 1 / 4, 1 / 16):
        rows = evenly(order[: int(share * len(order))])
        # Five standard errors keep small cohorts from reaching the bar by chance.
        if len(rows) and correlation(values[rows], time[rows]) >= max(0.5, 5 / len(rows) ** 0.5):
            return True
    return False


def _follows(
    values: np.ndarray, time: np.ndarray, ended: np.ndarray, censored: np.ndarray, surprise: float
) -> Leak | None:
    signed = correlation(values[ended], time[ended])
    among_events = abs(signed)
    if among_events < 0.8:  # the best predictor in the public cohorts reaches 0.45
        return None
    among_censored = np.sign(signed) * correlation(values[censored], time[censored])
    among_both = min(among_events, among_censored) if len(censored) >= 10 else 0
    ranks = scipy.stats.rankdata(values[ended]) - (len(ended) + 1) / 2
    exactness = abs(ranks @ scipy.stats.rankdata(time[ended])) / (
        np.sort(ranks) @ np.arange(len(ranks))
    )
    ties = np.unique(ranks, return_counts=True)[1]
    orderings = scipy.special.gammaln(len(ranks) + 1) - scipy.special.gammaln(ties + 1).sum()
    if orderings < 2 * surprise:
        return None
    if exactness >= EXACT or among_both >= 0.9:
        return Leak(Sign.TIME_COPY, f"{among_events:.2f}")
    is_beyond_chance = -len(ended) / 2 * np.log1p(1e-9 - among_events**2) >= surprise
    if is_beyond_chance and (among_events >= 0.9 or among_both >= 0.8):
        return Leak(Sign.NEAR_TIME, f"{among_events:.2f}")
    return None
