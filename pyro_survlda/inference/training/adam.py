"""The default optimiser."""

from collections.abc import Iterable
from typing import Any

import torch
from pyro.optim import PyroOptim
from torch import Tensor

_MOMENTUM, _MEMORY = 0.7, 0.95


class Adam(PyroOptim):
    """Adam with a rate per parameter, and a `pace` by which the caller slows them all.

    Pyro's Adam builds a torch optimiser per parameter. That costs a third of a step here, and the
    first one built imports torch's compiler, which takes as long as a whole fit.
    """

    def __init__(self, rates: dict[Tensor, Tensor | float]) -> None:
        self.pace = 1.0
        self._steps = 0
        self._state = {
            p: (torch.zeros_like(p), torch.zeros_like(p), torch.as_tensor(rate).to(p.detach()))
            for p, rate in rates.items()
        }

    @torch.no_grad()
    def __call__(self, params: Iterable[Tensor], *args: Any, **kwargs: Any) -> None:
        self._steps += 1
        correction = (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        moving = [parameter for parameter in params if parameter.grad is not None]
        gradients: list[Any] = [parameter.grad for parameter in moving]
        means, squares, rates = map(list, zip(*(self._state[p] for p in moving), strict=True))
        torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
        torch._foreach_mul_(gradients, gradients)
        torch._foreach_lerp_(squares, gradients, 1 - _MEMORY)
        sizes = torch._foreach_sqrt(squares)
        torch._foreach_clamp_min_(sizes, 1e-8)
        torch._foreach_div_(sizes, rates)
        torch._foreach_addcdiv_(moving, means, sizes, value=-self.pace * correction)
        for parameter in moving:
            parameter.grad = None
