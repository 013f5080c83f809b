"""Columns that describe something which happened during follow-up, such as a relapse.

Such a column may say little about the outcome. What shows it up is its tie to the follow-up time,
or to another column that has such a tie.
"""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from pyro_survlda.data.screening.evidence import Candidate, Leak, Sign
from pyro_survlda.data.screening.marks import NEXT_TO_NONE
from pyro_survlda.data.screening.time_copies import evenly
from pyro_survlda.data.words.bins import FEW_VALUES

# Between hours, days, weeks, months and years. A month is 30 to 30.44 days, hence the slack.
_UNITS, _SLACK = np.r_[1, 7, 12, 24, 30.2, 365, 1 / np.r_[7, 12, 24, 30.2, 365]], 0.01
_LASTING = 0.15  # a first stay that lasts to the end less often tells next to nothing
_WIDEST = 200  # columns are tried in pairs, and dates and ages are among the most widely spread
_FILLER = re.compile(r"stat(us)?|event|flag|time|(month|day|year)s?|cause.?of|^is_|[\W_]")
_DEATH = {"death", "dead", "died", "deceased", "vital"}


class Endpoint(NamedTuple):
    """The time to another event. Arrays are (subjects,)."""

    column: Candidate
    lasts: np.ndarray  # it equals the follow-up time
    is_early: np.ndarray  # it ends before


def endpoint(
    column: Candidate, time: np.ndarray, order: np.ndarray, surprise: float
) -> Endpoint | None:
    """Whether, in some unit, the values keep to one side of their own time, but not of others'."""
    rows = evenly(order[column.filled[order]])
    values, own = column.values[rows].astype(float), time[rows]
    distinct, times = np.unique(values), np.unique(own)
    if min(len(distinct), len(times)) <= FEW_VALUES:
        return None
    # Either may be rounded to whole units: (units, 1).
    rounding = np.maximum(np.diff(distinct).min(), np.diff(times).min() * _UNITS)[:, None]
    scaled = _UNITS[:, None] * own
    excess, slack = values - scaled, rounding + _SLACK * scaled
    lasting = (np.abs(excess) <= slack).mean(1)
    has_gaps = column.filled.mean() <= 0.75  # as when it is given only where the event happened
    for u in np.flatnonzero((lasting >= _LASTING) | has_gaps):
        for side in (1, -1) if lasting[u] >= _LASTING else (1,):
            others = _UNITS[u] * time[evenly(order)]
            limits = np.sort(side * others + rounding[u] + _SLACK * others)
            expected = np.searchsorted(limits, side * values).sum() / len(limits)
            n_beyond = np.count_nonzero(side * excess[u] > slack[u])
            # Where most are equal, the rest may come from a later update of the follow-up.
            most = (0.1 if lasting[u] >= 0.5 else NEXT_TO_NONE) * expected
            if expected >= max(surprise, 0.05 * len(rows)) and n_beyond <= most:
                ahead, margin = _UNITS[u] * time - column.values, rounding[u]
                margin = margin + _SLACK * _UNITS[u] * time
                return Endpoint(column, np.abs(ahead) <= margin, ahead > margin)
    return None


def is_status(column: Candidate, later: Endpoint, ended: np.ndarray, surprise: float) -> bool:
    """Whether the column says if the other endpoint's event happened, or what it was like."""
    timed = later.column.filled
    if column.levels is not None and _stem(column.label) in {_stem(later.column.label), *_DEATH} - {
        ""
    }:
        return True
    if later.lasts[timed].mean() <= 0.25 and timed.mean() <= 0.75:  # given only where it happened
        n_filled, n_within = column.filled.sum(), (column.filled & timed).sum()
        if (
            n_within >= (1 - NEXT_TO_NONE) * n_filled
            and -n_within * np.log(timed.mean()) >= surprise
        ):
            return True
        sides = timed, ~timed
    else:  # a death may or may not count as its event, so those who last until theirs do not vote
        sides = later.is_early, later.lasts & ~ended
    width = column.groups.max() + 1
    counts = np.array([np.bincount(column.groups[side], minlength=width) for side in sides])
    sizes = counts.sum(1, keepdims=True)
    # No predictor is right about nine in ten of those with an event and of those without.
    return bool(sizes.min() >= 10 and np.ptp(counts / sizes, axis=0).max() >= 0.8)


def end_points(
    ends: list[Candidate], starts: dict[Hashable, np.ndarray], time: np.ndarray, order: np.ndarray
) -> dict[Hashable, Leak]:
    """Those of ``ends`` that are one of ``starts`` plus the time, in any unit, plus a constant."""
    rows, labels = evenly(order), list(starts)
    if len(labels) > 2 * _WIDEST:  # a few rows tell which are worth reading in full
        few = evenly(rows, 50)
        sample = np.array([starts[label][few] for label in labels], float)
        spans = np.fmax.reduce(sample, 1) - np.fmin.reduce(sample, 1)
        labels = [labels[j] for j in np.argsort(-spans, kind="stable")[: 2 * _WIDEST]]
    values = np.array([starts[label][rows] for label in labels], float)  # (columns, rows)
    known = np.abs(values) < 1e30  # the unused columns have not been checked
    values = np.where(known, values, 0)
    values -= known * (values.sum(1) / np.maximum(known.sum(1), 1))[:, None]
    widest = np.argsort(-np.square(values).sum(1), kind="stable")[:_WIDEST]
    values, known, t = values[widest], known[widest].astype(float), time[rows] - time[rows].mean()

    # Sums over the rows that have both, of d = end - start: (ends, starts).
    n, own, own_t, squares = (part @ known.T for part in (known, values, values * t, values**2))
    sum_t, sum_tt, n = (known * t) @ known.T, (known * t**2) @ known.T, np.maximum(n, 1)
    sum_d, sum_dt = own - own.T, own_t - own_t.T
    spread_d = squares + squares.T - 2 * values @ values.T - sum_d**2 / n
    spread_t, covariance = sum_tt - sum_t**2 / n, sum_dt - sum_d * sum_t / n
    is_real = (n >= 20) & (spread_d > 1e-9 * squares) & (spread_t > 1e-9 * sum_tt)
    # Two ages in whole years reach 0.97 where follow-up has a standard deviation of 1.6 years.
    fits = is_real & (covariance >= 0.97 * np.sqrt(np.abs(spread_d * spread_t)))
    # The start must explain the end's scatter, or a copy of the time would be a start for anything.
    scatter_d = spread_d * spread_t - covariance**2
    fits &= 4 * scatter_d < (squares - own**2 / n) * spread_t - (own_t - own * sum_t / n) ** 2
    allowed = {column.label for column in ends}
    pairs = [(labels[widest[end]], labels[widest[start]]) for end, start in np.argwhere(fits)]
    return {end: Leak(Sign.END_POINT, repr(start)) for end, start in pairs if end in allowed}


def _stem(label: Hashable) -> str:
    """``DSS_MONTHS`` and ``DSS_STATUS`` are both ``dss``."""
    return _FILLER.sub("", str(label).casefold())
