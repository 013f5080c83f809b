"""The distributions of the model's two large sites, written for speed over many replicas."""

import copy
import math
from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from pyro.distributions import TorchDistribution, constraints
from pyro.distributions.util import broadcast_shape
from torch import Tensor
from torch.distributions import kl_divergence, register_kl

_LOG2_E = math.log2(math.e)
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def topic_softmax(log_weights: Tensor) -> Tensor:
    """Softmax over a short last dimension, which is several times faster on the transposed view."""
    return log_weights.mT.softmax(-2).mT


class DiagonalNormal(TorchDistribution):
    """Independent normals over the last `event_dim` dimensions.

    Unlike `Normal(...).to_event()`, it leaves a small scale unexpanded. With `shared_noise` all
    replicas (batch dimension -2) use one draw, so a replica equals the same fit run alone.
    """

    arg_constraints: dict[str, Any] = {}
    has_rsample = True

    def __init__(
        self,
        loc: Tensor,
        scale: Tensor | float,
        event_dim: int = 1,
        shared_noise: bool = False,
    ) -> None:
        self.loc = loc
        self.scale = scale if isinstance(scale, Tensor) else loc.new_full((1,), scale)
        self._fixed_scale = None if isinstance(scale, Tensor) else scale
        self.shared_noise = shared_noise
        self._drawn: tuple[Any, Any] = None, None  # the last draw, and the noise behind it
        shape = broadcast_shape(loc.shape, self.scale.shape)
        split = len(shape) - event_dim
        super().__init__(torch.Size(shape[:split]), torch.Size(shape[split:]), validate_args=False)

    @property
    def support(self) -> Any:
        return constraints.independent(constraints.real, self.event_dim)

    @property
    def mean(self) -> Tensor:
        return self.loc.expand(self.shape())

    @property
    def variance(self) -> Tensor:
        return self.scale.square().expand(self.shape())

    def expand(self, batch_shape: Any, _instance: Any = None) -> "DiagonalNormal":
        if self.batch_shape == tuple(batch_shape):
            return self
        expanded = copy.copy(self)
        TorchDistribution.__init__(expanded, torch.Size(batch_shape), self.event_shape, False)
        return expanded

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        shape = list(self.shape(torch.Size(sample_shape)))
        if self.shared_noise:
            # Drawn transposed, to match the memory layout of the guide's means.
            noise = self.loc.new_empty(*shape[:-3], 1, shape[-1], shape[-2]).normal_().mT
        else:
            noise = self.loc.new_empty(shape).normal_()
        value = torch.addcmul(self.loc, noise, self.scale)
        self._drawn = value, noise
        return value

    def log_prob(self, value: Tensor) -> Tensor:
        events, size = tuple(range(-self.event_dim, 0)), self.event_shape.numel()
        if self._fixed_scale is not None:  # most priors, in half the operations
            gap, constant = value - self.loc, size * (math.log(self._fixed_scale) + _LOG_SQRT_2PI)
            squares = (gap * gap).sum(events)
            return self._to_batch(torch.rsub(squares, -constant, alpha=0.5 / self._fixed_scale**2))
        drawn, noise = self._drawn
        # The noise stands for z only while the draw follows the parameters. A fixed draw, as in a
        # score-function estimator, needs the slope of z too.
        follows = value is drawn and value.grad_fn is not None
        z = noise if follows else (value - self.loc) / self.scale
        log_scale = self.scale.log()
        own_events = events[-log_scale.dim() :] if log_scale.dim() else ()
        repeats = size // math.prod(log_scale.shape[axis] for axis in own_events)
        spread = torch.rsub(log_scale.sum(own_events), -size * _LOG_SQRT_2PI, alpha=repeats)
        return self._to_batch(torch.sub(spread, (z * z).sum(events), alpha=0.5))

    def _to_batch(self, values: Tensor) -> Tensor:
        if values.shape == self.batch_shape:
            return values
        return values.expand(broadcast_shape(values.shape, self.batch_shape))


@register_kl(DiagonalNormal, DiagonalNormal)
def _kl_between_normals(q: DiagonalNormal, p: DiagonalNormal) -> Tensor:
    stock = [dist.Normal(d.mean, d.scale).to_event(d.event_dim) for d in (q, p)]
    return kl_divergence(*stock)


class PointEstimate(dist.Delta):
    """A guide's point mass, which does not compare every entry of its own draw with itself."""

    def expand(self, batch_shape: Any, _instance: Any = None) -> Any:
        if self.batch_shape == tuple(batch_shape):
            return self
        return PointEstimate(self.v.expand(*batch_shape, *self.event_shape), 0.0, self.event_dim)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return super().rsample(torch.Size(sample_shape)) if sample_shape else self.v

    def log_prob(self, x: Tensor) -> Tensor:
        return self.log_density if x is self.v else super().log_prob(x)


def sample_normal(name: str, mean: Tensor, scale: Tensor | float) -> Tensor:
    """A global site with a normal prior, one value of `mean`'s shape per replica."""
    return pyro.sample(name, DiagonalNormal(mean, scale, mean.dim()))


class WordCounts(TorchDistribution):
    """The counts of `lengths` words per document, each word a categorical draw.

    `log_prob` is that of the words in order, so it has no multinomial coefficient. Unlike
    `Multinomial`, it accepts documents of unequal length, and damped counts that are not whole.

    Parameters
    ----------
    weights : (..., documents, topics)
    topic_logits : (..., 1, topics, words)
    lengths : (documents,), needed only to sample.
    content : the covariates (documents, terms) and their effects (..., 1, terms, words), or None.
    """

    arg_constraints: dict[str, Any] = {}
    support = constraints.independent(constraints.nonnegative, 1)

    def __init__(
        self,
        weights: Tensor,
        topic_logits: Tensor,
        lengths: Tensor | None,
        content: tuple[Tensor, Tensor] | None = None,
    ) -> None:
        self.weights, self.topic_logits, self.lengths = weights, topic_logits.squeeze(-3), lengths
        self.content = None if content is None else (content[0], content[1].squeeze(-3))
        batch_shape = broadcast_shape(weights.shape[:-1], topic_logits.shape[:-2])
        super().__init__(torch.Size(batch_shape), topic_logits.shape[-1:], validate_args=False)

    @property
    def probs(self) -> Tensor:
        """(..., documents, words)"""
        raise NotImplementedError

    def expand(self, batch_shape: Any, _instance: Any = None) -> Any:
        if self.batch_shape == tuple(batch_shape):
            return self
        return super().expand(batch_shape)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        assert self.lengths is not None
        probs = self.probs.detach().expand(self.shape(torch.Size(sample_shape)))
        return self.draw(probs, self.lengths)

    @staticmethod
    def draw(probs: Tensor, lengths: Tensor) -> Tensor:
        """Counts of (documents,) words from (..., documents, words) relative probabilities."""
        shares = (probs.double() / probs.double().sum(-1, keepdim=True)).cpu().numpy()
        # NumPy draws rows of unequal totals at once, at a cost that does not grow with them.
        generator = np.random.default_rng(int(torch.randint(2**62, ())))
        counts = generator.multinomial(lengths.round().long().cpu().numpy(), shares)
        return torch.as_tensor(counts).to(probs)


class ProductWords(WordCounts):
    """Words from `softmax(WᵀH)`: topics multiply, so any of them can veto a word."""

    def factors(self) -> tuple[Tensor, Tensor]:
        """The two matrices whose product is the documents' logits."""
        if self.content is None:
            return self.weights, self.topic_logits
        covariates, effects = self.content
        covariates = covariates.expand(*self.weights.shape[:-1], -1)
        effects = effects.expand(*self.topic_logits.shape[:-2], -1, -1)
        return torch.cat([self.weights, covariates], -1), torch.cat(
            [self.topic_logits, effects], -2
        )

    @property
    def probs(self) -> Tensor:
        weights, logits = self.factors()
        return (weights @ logits).softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        weights, logits = self.factors()
        matched = (weights.mT * (logits @ value.mT)).sum(-2)
        return matched - value.sum(-1) * _LogPartition.apply(weights, logits)


class _LogPartition(torch.autograd.Function):
    """`logsumexp(weights @ logits)`, with one (documents, words) array for autograd's five."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, logits: Tensor) -> Tensor:
        scores = (weights * _LOG2_E).contiguous() @ logits  # exp2 takes half the time of exp
        top = scores.amax(-1, keepdim=True)
        total = scores.sub_(top).exp2_().sum(-1)
        ctx.save_for_backward(weights, logits, scores, total)
        return torch.add(total.log(), top.squeeze(-1), alpha=1 / _LOG2_E)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        weights, logits, scores, total = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative needs these as functions of the inputs
            scores, total = (weights @ logits).softmax(-1), 1.0
        scale = (gradients[0] / total).unsqueeze(-2)
        return ((logits @ scores.mT) * scale).mT, (weights.mT * scale) @ scores


class MixtureWords(WordCounts):
    """Words from `Wᵀ softmax(H)`: each word comes from one topic, as in classical LDA."""

    @property
    def probs(self) -> Tensor:
        topics = self.topic_logits.softmax(-1)
        if self.content is None:
            return self.weights @ topics
        tilt = (self.content[0] @ self.content[1]).softmax(-1)  # (..., documents, words)
        return (self.weights / (tilt @ topics.mT)) @ topics * tilt

    def log_prob(self, value: Tensor) -> Tensor:
        # Gathering costs about twice as much per entry and topic as a dense entry does.
        dense_is_cheaper = 2 * int(value.count_nonzero()) * self.weights.shape[-1] > value.numel()
        if dense_is_cheaper or self.content is not None or value.dim() > 2:
            return ((self.probs + 1e-30).log() * value).sum(-1)
        documents, words = value.nonzero(as_tuple=True)
        topics = self.topic_logits.softmax(-1).index_select(-1, words)
        probs = (self.weights.mT.index_select(-1, documents) * topics).sum(-2)  # (..., non-zeros)
        terms = (probs + 1e-30).log() * value[documents, words]
        return terms.new_zeros(*terms.shape[:-1], len(value)).index_add(-1, documents, terms)
