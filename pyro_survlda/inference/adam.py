"""The default optimiser."""

from collections.abc import Iterable
from typing import Any

import torch
from pyro.optim import PyroOptim
from torch import Tensor

_MOMENTUM, _MEMORY = 0.8, 0.95


class Adam(PyroOptim):
    """Adam with a rate per parameter, and a `pace` by which the caller slows them all.

    Pyro's Adam builds a torch optimiser per parameter. That costs a third of a step here, and the
    first one built imports torch's compiler, which takes as long as a whole fit.
    """

    def __init__(self, rates: dict[Tensor, Tensor | float]) -> None:
        self.pace = 1.0
        self._rates, self._steps = rates, 0
        self._moments = {p: (torch.zeros_like(p), torch.zeros_like(p)) for p in rates}

    @torch.no_grad()
    def __call__(self, params: Iterable[Tensor], *args: Any, **kwargs: Any) -> None:
        self._steps += 1
        correction = (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        for parameter in params:
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            mean, square = self._moments[parameter]
            mean.lerp_(gradient, 1 - _MOMENTUM)
            square.lerp_(gradient.square_(), 1 - _MEMORY)
            size = square.sqrt().add_(1e-8).div_(self._rates[parameter])
            parameter.addcdiv_(mean, size, value=-self.pace * correction)
