"""How uncertain the topics' words are, from what a model file holds.

There are two errors. Few subjects have a given word, which is sampling noise. And no subject is
made of one topic alone: the fit stops short of the pure topics, by a share that more subjects
hardly reduce. So a topic's contrast with the cohort is stretched by an uncertain factor, and turned
a little towards or away from the others.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pyro_survlda.arguments import normal_quantile
from pyro_survlda.results.result import Result
from pyro_survlda.tensors import Layout

# The mean and the sd of the stretch. On `simulate`'s cohorts of 300 to 4000, the true contrasts
# exceed the fitted by 0.1 to 0.3 for a bag. For topics that start from latent classes they exceed
# them by 0.6 to 1.1 where subjects are blends, and should not at all where they are of one class.
_STRETCH, _CLASS_STRETCH = 0.18, 0.62
_TURN = 0.4  # of the stretch; without it, 90% intervals of four topics' words covered 78%


def normalised(topic_logits: Tensor, layout: Layout) -> Tensor:
    """The logs of `topic_words_`: the same topics, without the constants that change nothing."""
    return layout.log_ratios(topic_logits) + layout.background


def frequency_limits(result: Result, prob: float) -> np.ndarray:
    """(2, topics, words), for each word's frequency relative to the cohort's; NaN if unknown."""
    n_sds, spread = normal_quantile(prob), TopicSpread.of(result)
    if spread is None:
        return np.full((2, len(result.names), len(result.words)), np.nan)
    return spread.relative_frequencies(n_sds).numpy()


@dataclass(frozen=True)
class TopicSpread:
    """A normal distribution of (topics, words) logits, in float64.

    Attributes
    ----------
    stretch : what a topic's logits gain per standard deviation of its stretch, and on average.
    noise : the sd of each logit, independent between words.
    mixing : (topics, topics), a root of the correlation of one word's noise between topics.
    """

    layout: Layout
    estimate: Tensor
    stretch: Tensor
    noise: Tensor
    mixing: Tensor

    @classmethod
    def of(cls, result: Result) -> "TopicSpread | None":
        """None for a file of format version 1, which does not say how the weights are spread."""
        figures, layout = result.figures, result.model.layout
        if np.isnan(figures.typical_weights).any():
            return None
        logits = normalised(result.guide.estimates()["topic_logits"][0, 0].double(), layout)
        typical, mean = torch.tensor(figures.typical_weights), torch.tensor(figures.mean_weight)
        typical, shares = typical.double(), torch.tensor(figures.n_dominant / result.n_subjects)
        moments = (typical.T * shares) @ typical + torch.tensor(figures.within_covariance)
        inverse = torch.linalg.inv(moments + torch.eye(len(mean)) / result.n_subjects**2)
        # A Poisson regression of each word on the weights, at the rate of a topic's subjects.
        expected = layout.word_totals * layout.log_ratios(typical @ logits).exp()
        share = _CLASS_STRETCH if layout.has_classes else _STRETCH
        precision = expected / inverse.diagonal()[:, None] / (1 + share) ** 2
        root = torch.linalg.cholesky(inverse)
        return cls(
            layout,
            logits,
            share * (logits - mean @ logits),
            (precision + layout.logit_scale**-2).rsqrt(),
            root / root.norm(dim=1, keepdim=True),
        )

    @property
    def _reaches(self) -> Tensor:
        """(topics, topics): the sd of each topic's move along each one's `stretch`."""
        turn = _TURN * (2 / max(2, len(self.mixing) - 1)) ** 0.5  # shared among the others
        return torch.full_like(self.mixing, turn).fill_diagonal_(1)

    def sample(self, n_draws: int) -> Tensor:
        """(draws, topics, words) in float32, from torch's random state."""
        noise = self.mixing.float() @ torch.randn(n_draws, *self.noise.shape)
        stretches = torch.randn(n_draws, *self.mixing.shape) * self._reaches.float()
        stretches.diagonal(dim1=1, dim2=2).add_(1)
        logits = noise.mul_(self.noise.float()).add_(self.estimate.float())
        return logits.add_(stretches @ self.stretch.float())

    def relative_frequencies(self, n_sds: float) -> Tensor:
        """(2, topics, words) limits, by the delta method on a word's log odds in its column."""
        columns = self.layout.columns
        fitted = columns.log_softmax(self.estimate).exp()
        probs = columns.log_softmax(self.estimate + self.stretch).exp()
        rest = (1 - probs).clamp(min=1e-12)
        parts = (probs * self.noise).square()
        variance = (columns.of_column(parts) - parts).clamp(min=0)  # from the column's other words
        for stretch, reaches in zip(self.stretch, self._reaches.T, strict=True):
            variance += (reaches[:, None] * (stretch - columns.of_column(probs * stretch))).square()
        reach = n_sds * (variance / rest.square() + self.noise.square()).sqrt()
        lower, upper = ((probs.logit() + side * reach).sigmoid() for side in (-1, 1))
        # No data tells certainty from a chance of under one exception among a topic's subjects.
        n_answers = columns.of_column(self.layout.word_totals) / len(probs)
        upper = upper.masked_fill((1 - upper) * n_answers < 1, 1)
        limits = torch.stack([lower.minimum(fitted), upper.maximum(fitted)])
        return limits / columns.log_softmax(self.layout.background.double()).exp()
