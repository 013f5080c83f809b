"""Cutting a cohort into minibatches, each with exact risk sets of its own."""

import copy
import math
from collections.abc import Iterator
from itertools import count

import torch
from torch import Tensor

from pyro_survlda.tensors import Cohort

_FEWEST_EVENTS = 100
_STRATUM_RUN = 32
_BLOCK_CELLS = 6_000_000
# A run visits each of very many batches about once. Keeping them all would copy the cohort, and
# each would pin a hole in the heap several times its own size.
_MOST_KEPT = 48


class Batches:
    """A fixed partition of a cohort, shared by every run of one fit so that each is indexed once.

    Comparing subjects only within a batch is a consistent estimator of the same β, and loses about
    `log(size) / size` of the information.
    """

    def __init__(self, cohort: Cohort, size: int, n_documents: int) -> None:
        self.cohort, self.n_documents = cohort, n_documents
        order = torch.randperm(len(cohort))
        if cohort.strata is not None:
            order = _keep_strata_together(order, cohort.strata.cpu())
        self.rows = order.tensor_split(math.ceil(len(cohort) / size))
        self._parts: dict[int, Cohort] = {}

    @classmethod
    def sized_for(cls, cohort: Cohort) -> "Batches":
        """Batches that grow with the cohort, so that their noise stays below its sampling error."""
        n_events = max(1, int(cohort.outcomes.event.sum()))
        enough_events = _FEWEST_EVENTS * len(cohort) // n_events
        size = max(512, min(len(cohort) // 12, 2048), min(enough_events, 8192))
        return cls(cohort, size, n_documents=128)

    def of(self, cohort: Cohort) -> "Batches":
        """The same partition, of the same subjects with other covariates."""
        batches = copy.copy(self)
        batches.cohort, batches._parts = cohort, {}
        return batches

    def __len__(self) -> int:
        return len(self.rows)

    def blocks(self, n_items: int, n_topics: int, replicas_each: int = 1) -> list[range]:
        """Split items into runs whose arrays stay near the size of a processor's cache."""
        n_words, n_features = self.cohort.counts.shape[1], self.cohort.features.width
        cells = self.n_documents * n_words + 10 * n_topics * (len(self.rows[0]) + n_features)
        n_blocks = math.ceil(n_items / max(1, _BLOCK_CELLS // (cells * replicas_each)))
        return [_share(n_items, number, n_blocks) for number in range(n_blocks)]

    def part(self, number: int, weights: Tensor) -> Cohort:
        """One batch, under the (replicas, subjects) weights of the whole cohort."""
        rows = self.rows[number]
        part = self._parts.get(number) or self.cohort.take(rows, scale=len(self.cohort) / len(rows))
        if number < _MOST_KEPT:
            self._parts[number] = part
        return part.reweighted(weights[:, rows])

    def cycle(self, weights: Tensor) -> Iterator[Cohort]:
        """The batches without end. Each visit reads the words of the next few of its subjects."""
        parts: dict[int, Cohort] = {}
        for step in count():
            visit, number = divmod(step, len(self))
            part = parts.get(number) or self.part(number, weights)
            if number in self._parts:
                parts[number] = part
            n_turns = math.ceil(len(part) / self.n_documents)
            yield part.reading(_share(len(part), visit % n_turns, n_turns))


def _share(total: int, number: int, n_shares: int) -> range:
    return range(number * total // n_shares, (number + 1) * total // n_shares)


def _keep_strata_together(order: Tensor, strata: Tensor) -> Tensor:
    """Shuffle in runs from one stratum, since a matched pair split in two compares nobody."""
    order = order[strata[order].argsort(stable=True)]
    codes = strata[order]
    position = torch.arange(len(order)) - torch.searchsorted(codes, codes)
    run = (position % _STRATUM_RUN == 0).cumsum(0) - 1
    return order[torch.randperm(int(run[-1]) + 1)[run].argsort(stable=True)]
