"""Exact risk sets with ties, strata, delayed entry and weights, in O(n log n)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

# The widest range of log risks whose exponentials can share one float64 scale.
_BAND = 600.0


class RiskSets:
    """Who is at risk at each distinct event time, indexed once.

    Event times are sorted by stratum and then by time, so each subject is at risk over one run of
    them. Sums over risk sets only ever add: a difference of cumulative sums would lose a small
    risk set that follows a large one.
    """

    def __init__(
        self, time: Tensor, event: Tensor, entry: Tensor | None, strata: Tensor | None
    ) -> None:
        exits, events = time.double().cpu().numpy(), np.flatnonzero(event.cpu().numpy())
        codes = np.zeros(len(exits), np.int64) if strata is None else strata.cpu().numpy()
        levels, codes = np.unique(codes, return_inverse=True)
        event_times = np.unique(exits[events])
        stride = len(event_times) + 1

        def key(times: np.ndarray) -> np.ndarray:
            return codes * stride + np.searchsorted(event_times, times, side="right")

        exit_key = key(exits)
        entry_key = codes * stride if entry is None else key(entry.double().cpu().numpy())
        events = events[np.argsort(exit_key[events], kind="stable")]
        keys, first, tie = np.unique(exit_key[events], return_index=True, return_inverse=True)
        start = np.searchsorted(keys, entry_key, side="right")
        stop = np.searchsorted(keys, exit_key, side="right")

        def tensor(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, device=time.device)

        self.n_times = len(keys)
        self.times = tensor(exits[events[first]])
        self.strata = tensor(levels[keys // stride])
        self.events = tensor(events)  # rows with an event, by event time
        self.tie = tensor(tie)  # the event time of each of those
        self.first = tensor(first)  # the position in `events` at which each event time starts
        self._countdown = tensor(self.n_times - stop)
        self._cover = tuple(map(tensor, _cover(start, stop, self.n_times))) if start.any() else ()

    def at_risk(self, values: Tensor) -> Tensor:
        """Sum (subjects, batch) over each event's risk set, giving (events, batch)."""
        size, width = self.n_times, values.shape[1]
        if not self._cover:  # every run starts at the first event time, so the sets are nested
            leaving = values.new_zeros(size + 1, width).index_add(0, self._countdown, values)
            return leaving.cumsum(0).index_select(0, size - 1 - self.tie)
        rows, nodes, ancestors = self._cover
        tree = values.new_zeros(2 * size, width).index_add(0, nodes, values.index_select(0, rows))
        sums = tree.index_select(0, ancestors.flatten()).view(-1, size, width).sum(0)
        return sums.index_select(0, self.tie)

    def tied(self, values: Tensor) -> Tensor:
        """Sum (events, batch) over the events that tie with each."""
        sums = values.new_zeros(self.n_times, values.shape[1]).index_add(0, self.tie, values)
        return sums.index_select(0, self.tie)

    def weigh(self, weights: Tensor, ties: str) -> "WeightedRiskSets":
        """Attach (subjects, batch) weights. A subject of weight 0 is absent, from ties too."""
        weights = weights.double().contiguous()
        event_weights = weights.index_select(0, self.events)
        present = (event_weights > 0).double()
        n_tied = self.tied(present).clamp(min=1)
        share = None
        if ties == "efron" and self.n_times < len(self.events):
            before = present.cumsum(0) - present
            share = (before - before[self.first[self.tie]]) / n_tied * present
        mean_weight = self.tied(event_weights) / n_tied * present
        return WeightedRiskSets(self, weights, event_weights, mean_weight, share, 1 - present)


@dataclass(frozen=True)
class WeightedRiskSets:
    """Risk sets with one column of weights per replica. All but `weights` are (events, batch)."""

    index: RiskSets
    weights: Tensor
    event_weights: Tensor
    mean_weight: Tensor
    efron_share: Tensor | None
    absent: Tensor

    def log_denominators(self, log_risk: Tensor) -> Tensor:
        """The log of each event's risk-set sum, from (subjects, batch) in float64."""
        low, high = torch.aminmax(log_risk.detach())
        if not _BAND <= float(high - low) < np.inf:
            return (self._denominators((log_risk - high).exp()) + self.absent).log() + high
        # The sums are linear, so each band of magnitudes is summed on a scale of its own.
        bands = (log_risk.detach() / _BAND).ceil() * _BAND
        parts = []
        for top in bands.unique():
            sums = self._denominators((log_risk - top).masked_fill(bands != top, -np.inf).exp())
            sums = sums + self.absent
            parts.append(
                (sums.masked_fill(sums <= 0, 1).log() + top).masked_fill(sums <= 0, -np.inf)
            )
        return torch.stack(parts).logsumexp(0)

    def at_risk(self, values: Tensor) -> Tensor:
        """Sum (subjects, batch) over each event's risk set, less Efron's share of its ties."""
        sums = self.index.at_risk(values)
        if self.efron_share is None:
            return sums
        return sums - self.efron_share * self.index.tied(values.index_select(0, self.index.events))

    @torch.enable_grad()
    def while_at_risk(self, of_events: Tensor) -> Tensor:
        """The transpose of `at_risk`: sums over the events for which each subject is at risk."""
        probe = of_events.new_zeros(len(self.weights), of_events.shape[1]).requires_grad_()
        # A scalar, since passing `grad_outputs` makes torch import sympy, which is slow.
        return torch.autograd.grad((self.at_risk(probe) * of_events).sum(), probe)[0]

    def _denominators(self, risk: Tensor) -> Tensor:
        return self.at_risk(risk * self.weights)


def _cover(start: np.ndarray, stop: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """Cover each run [start, stop) with nodes of a binary tree whose leaves are the event times.

    Returns the (row, node) pairs, and each leaf's ancestors as (depth, times). Node 0 is empty.
    """
    rows, low, high = np.arange(len(start)), start + size, stop + size
    covered, nodes = [], []
    while len(rows):
        open_run = low < high
        rows, low, high = rows[open_run], low[open_run], high[open_run]
        left, right = low % 2 == 1, high % 2 == 1
        covered += [rows[left], rows[right]]
        nodes += [low[left], high[right] - 1]
        low, high = (low + 1) // 2, high // 2
    ancestors = (np.arange(size) + size) >> np.arange((2 * size).bit_length())[:, None]
    return np.concatenate(covered), np.concatenate(nodes), ancestors
