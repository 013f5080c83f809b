"""The words of a table: each column gives one."""

from typing import Any

import torch
from torch import Tensor

from pyro_survlda.distributions import ProductWords, WordCounts
from pyro_survlda.tensors import Layout


class ColumnWords(WordCounts):
    """Any topic model's words, given which column each comes from.

    Parameters
    ----------
    bag : the topic model's distribution, on logits that are normalised within each column.
    counts : the documents' SciPy counts, needed only to sample. A column with a gap gets no word.
    """

    def __init__(self, bag: WordCounts, layout: Layout, counts: Any = None) -> None:
        self.bag, self.layout, self.counts = bag, layout, counts
        super().__init__(bag.weights, bag.topic_logits.unsqueeze(-3), bag.lengths)

    @property
    def probs(self) -> Tensor:
        """Each column has the share of a document that it had in training."""
        probs = self.bag.probs + 1e-30
        return probs / self.layout.columns.of_column(probs) * self.layout.column_shares

    def log_prob(self, value: Tensor) -> Tensor:
        columns = self.layout.columns
        if type(self.bag) is ProductWords:
            weights, logits = self.bag.factors()
            matched = (weights.mT * (logits @ value.mT)).sum(-2)
            probs = (logits.mT @ weights.mT).exp()  # (..., words, documents): rows add up fastest
        else:
            probs = self.bag.probs.mT + 1e-30
            matched = (probs.log() * value.mT).sum(-2)
        return matched - (columns.total(probs, -2).log() * columns.total(value.mT, -2)).sum(-2)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        columns = self.layout.columns
        probs = self.probs.detach().expand(self.shape(torch.Size(sample_shape)))
        lengths = columns.total(torch.as_tensor(self.counts.toarray()).to(probs))
        counts = torch.zeros_like(probs)
        for column, words in enumerate(
            columns.codes.argsort().split(columns.codes.bincount().tolist())
        ):
            counts[..., words] = self.draw(probs[..., words], lengths[:, column])
        return counts
