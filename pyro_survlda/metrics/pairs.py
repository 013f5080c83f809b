"""Weighing comparable pairs in O(n log n) time and O(n) memory.

An event is compared with the rest of its risk set, apart from other events at the same time.
A tally is an array (3, subjects): the weight of each subject's partners in pairs that the risk
orders rightly, in pairs where it ties, and in all pairs.
"""

import numpy as np

from pyro_survlda.risk.outcomes import Outcomes


class Pairs:
    """The comparable pairs of a cohort, and a risk to order them by."""

    def __init__(self, outcomes: Outcomes, risk: np.ndarray) -> None:
        times, time_rank = np.unique(outcomes.time, return_inverse=True)
        # One integer sorts by stratum, then time, with events before censorings.
        self._span = 2 * len(times)
        self._base = outcomes.strata * self._span
        self._exit = self._base + 2 * time_rank + ~outcomes.event
        self._entry = self._base + 2 * np.searchsorted(times, outcomes.start, side="right")
        self._order = np.argsort(self._exit)
        self._rank = np.unique(risk, return_inverse=True)[1]
        self._events = self._order[outcomes.event[self._order]]

    def tally_later(self, weights: np.ndarray) -> np.ndarray:
        """Tally, for each event, the subjects who outlast it."""
        events = self._events
        tally = np.zeros((3, len(weights)))
        tally[:, events] = self._tally_beyond(self._exit, self._order, weights)
        late = np.flatnonzero(self._entry > self._base)
        if late.size:
            late = late[np.argsort(self._entry[late])]
            tally[:, events] -= self._tally_beyond(self._entry, late, weights)
        return tally

    def tally_earlier(self, weights: np.ndarray) -> np.ndarray:
        """Tally, for each subject, the events that it outlasts."""
        events, order = self._events, self._order
        start, stop = np.searchsorted(self._exit[events], [self._entry[order], self._exit[order]])
        below, tied, total = _weigh_ranges(
            self._rank[events], weights[events], start, stop, self._rank[order]
        )
        tally = np.empty((3, len(weights)))
        tally[:, order] = total - below - tied, tied, total
        return tally

    def _tally_beyond(self, key: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Tally the `rows` (sorted by `key`) that lie past each event, within its stratum."""
        events, keys = self._events, key[rows]
        start = np.searchsorted(keys, self._exit[events], side="right")
        stop = np.searchsorted(keys, self._base[events] + self._span)
        return _weigh_ranges(self._rank[rows], weights[rows], start, stop, self._rank[events])


def tally_all(risk: np.ndarray, other_risk: np.ndarray, other_weights: np.ndarray) -> np.ndarray:
    """Tally each of `risk` against all the others, where the others should be lower."""
    order = np.argsort(other_risk)
    ordered, running = other_risk[order], _running_sum(other_weights[order])
    below = running[np.searchsorted(ordered, risk)]
    up_to = running[np.searchsorted(ordered, risk, side="right")]
    return np.stack([below, up_to - below, np.full(len(risk), running[-1])])


def _weigh_ranges(
    ranks: np.ndarray, weights: np.ndarray, start: np.ndarray, stop: np.ndarray, limit: np.ndarray
) -> np.ndarray:
    """Weigh the items of each `[start, stop)` that rank below `limit`, at it, and anywhere.

    This walks a wavelet matrix. For each bit, highest first, items with the bit clear move in
    front, and each range follows the items that still agree with its limit.
    """
    running = _running_sum(weights)
    total = running[stop] - running[start]
    below = np.zeros(len(limit))
    for bit in reversed(range(int(max(ranks.max(initial=0), limit.max(initial=0))).bit_length())):
        is_set = (ranks & (1 << bit)) != 0
        clear_before = _running_sum(~is_set)
        order = np.concatenate([np.flatnonzero(~is_set), np.flatnonzero(is_set)])
        ranks, weights = ranks[order], weights[order]
        running = _running_sum(weights)
        clear_start, clear_stop = clear_before[start], clear_before[stop]
        follows_set = (limit >> bit) & 1
        below += follows_set * (running[clear_stop] - running[clear_start])
        # Arithmetic, since `np.where` on unpredictable bits is several times slower.
        start = clear_start + follows_set * (clear_before[-1] + start - 2 * clear_start)
        stop = clear_stop + follows_set * (clear_before[-1] + stop - 2 * clear_stop)
    return np.stack([below, running[stop] - running[start], total])


def _running_sum(values: np.ndarray) -> np.ndarray:
    running = np.zeros(len(values) + 1, dtype=np.result_type(values, np.intp))
    np.cumsum(values, out=running[1:])
    return running
