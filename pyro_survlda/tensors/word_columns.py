"""Which words are the answers of one table column."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

_MOST_LEVELS = 20


@dataclass(frozen=True, eq=False)
class WordColumns:
    """A partition of the words, within each part of which a topic's probabilities sum to 1.

    Attributes
    ----------
    codes : (words,) each word's column, from 0. All the terms of the notes count as one column.
    """

    codes: Tensor

    @cached_property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def in_short_column(self) -> Tensor:
        """(words,): whether each is one of a few answers, unlike the terms of the notes."""
        return self.of_column(torch.ones_like(self.codes)) <= _MOST_LEVELS

    def total(self, values: Tensor, dim: int = -1) -> Tensor:
        """Sum over each column's words, along `dim`."""
        shape = list(values.shape)
        shape[dim] = self.size
        return values.new_zeros(shape).index_add(dim, self.codes, values)

    def of_column(self, values: Tensor) -> Tensor:
        """(..., words): for each word, the sum over its column."""
        return self.total(values).index_select(-1, self.codes)

    def log_softmax(self, logits: Tensor) -> Tensor:
        logits = logits - logits.detach().amax(-1, keepdim=True)
        return logits - self.of_column(logits.exp()).clamp(min=torch.finfo(logits.dtype).tiny).log()
