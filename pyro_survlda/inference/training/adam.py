"""The default optimiser."""

from collections.abc import Iterable
from typing import Any

import torch
from pyro.optim import PyroOptim
from torch import Tensor

# A run has about a hundred steps, so Adam's usual 0.9 and 0.999 would remember its start.
_MOMENTUM, _MEMORY = 0.7, 0.95


class Adam(PyroOptim):
    """Adam with a rate per parameter, and a `pace` by which the caller slows them all.

    Pyro's Adam builds a torch optimiser per parameter. That costs a third of a step here, and the
    first one built imports torch's compiler, which takes as long as a whole fit.
    """

    def __init__(self, rates: dict[Tensor, Tensor | float]) -> None:
        self.pace, self._steps = 1.0, 0
        self._parameters = list(rates)
        self._rates = _joined(torch.zeros_like(value) + rate for value, rate in rates.items())
        self._mean, self._square = torch.zeros_like(self._rates), torch.zeros_like(self._rates)

    @torch.no_grad()
    def __call__(self, params: Iterable[Tensor], *args: Any, **kwargs: Any) -> None:
        self._steps += 1
        correction = (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        values = self._parameters
        gradient = _joined(torch.zeros_like(v) if v.grad is None else v.grad for v in values)
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._square.lerp_(gradient.square_(), 1 - _MEMORY)
        size = torch.sqrt(self._square, out=gradient).clamp_(min=1e-8).div_(self._rates)
        moves = torch.div(self._mean, size, out=size).split([value.numel() for value in values])
        for value, move in zip(values, moves, strict=True):
            value.sub_(move.view(value.shape), alpha=self.pace * correction)
            value.grad = None


def _joined(parts: Iterable[Tensor]) -> Tensor:
    return torch.cat([part.reshape(-1) for part in parts])
