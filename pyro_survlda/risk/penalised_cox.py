"""Cox regressions under normal priors, many at once, with any number of features."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.risk.risk_sets import WeightedRiskSets

_MOST_STEPS = 40
_TOLERANCE, _PER_SUBJECTS = 0.05, 5000  # nats gained by a step; in proportion for more subjects
_LARGEST_MOVE = 3.0  # of a subject's log risk in one step, past which the curvature is no guide


class Matrix(Protocol):
    """(subjects, terms), known only through its products."""

    @property
    def variance(self) -> Tensor: ...

    def project(self, loadings: Tensor) -> Tensor: ...

    def total(self, weights: Tensor) -> Tensor: ...


class Block(NamedTuple):
    """Terms of a regression, and the (replicas, terms) prior variances of their coefficients."""

    terms: Matrix
    prior: Tensor


def fit_penalised_cox(blocks: Sequence[Block], sets: WeightedRiskSets) -> list[Tensor]:
    """Each block's (replicas, terms) coefficients. `sets` has a column of weights per replica.

    Conjugate gradients need no (terms, terms) matrix, so 20,000 genes or words cost two products a
    step. A prior variance of 0 leaves a term out.
    """
    sizes = [block.prior.shape[1] for block in blocks]
    scale = torch.cat([block.prior for block in blocks], 1).sqrt()
    events = torch.zeros_like(sets.weights).index_add(0, sets.index.events, sets.event_weights)
    events = events.T.to(scale)  # (replicas, subjects)
    spread = torch.cat([block.terms.variance for block in blocks])
    diagonal = 1 + events.sum(1, keepdim=True) * spread * scale.square()

    point, risk = torch.zeros_like(scale), torch.zeros_like(events)  # in units of the priors
    direction, before, size = point, point, point.new_ones(())
    for _ in range(_MOST_STEPS):
        with torch.enable_grad():
            at = risk.detach().requires_grad_()
            [residuals] = torch.autograd.grad(partial_log_likelihood(at, sets).sum(), at)
        gradient = torch.cat([block.terms.total(residuals) for block in blocks], 1) * scale - point
        turn = _dot(gradient / diagonal, gradient - before) / size  # Polak and Ribière's
        direction = gradient / diagonal + turn.clamp(min=0) * direction
        before, size = gradient, _dot(gradient / diagonal, gradient).clamp(min=1e-20)

        parts = zip(blocks, (direction * scale).split(sizes, 1), strict=True)
        move = torch.stack([block.terms.project(part) for block, part in parts]).sum(0)
        # As if the events were Poisson counts, which bounds the curvature from above.
        expected = events - residuals
        move = move - _dot(expected, move) / expected.sum(1, keepdim=True).clamp(min=1e-20)
        slope = _dot(gradient, direction)
        step = slope / (_dot(direction, direction) + _dot(expected * move, move)).clamp(min=1e-20)
        step = step / (step * move / _LARGEST_MOVE).amax(1, keepdim=True).clamp(min=1)
        point, risk = point + step * direction, risk + step * move
        if (step * slope).max() / 2 < _TOLERANCE * max(1, events.shape[1] / _PER_SUBJECTS):
            break
    return list((point * scale).split(sizes, 1))


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)
