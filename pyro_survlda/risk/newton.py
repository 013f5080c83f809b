"""Newton's method for a log density."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

_MOST_STEPS, _MOST_HALVINGS = 50, 30
_LEAST_CURVATURE = 1e-3  # an sd of 32, wider than any prior here; it bounds a step on flat ground


class Maximum(NamedTuple):
    """Where the search ended. `root.T @ root` is the inverse of the curvature there."""

    point: Tensor
    root: Tensor
    converged: bool


def maximise(
    height: Callable[[Tensor], Tensor],
    derivatives: Callable[[Tensor], tuple[Tensor, Tensor, Tensor]],
    point: Tensor,
    tolerance: float,
) -> Maximum:
    """Climb from `point`, and take one last step from within `tolerance` standard deviations.

    `derivatives` gives the height, its gradient and minus its Hessian.
    """
    root = torch.diag(torch.full_like(point, torch.nan))
    for _ in range(_MOST_STEPS):
        start, gradient, curvature = derivatives(point)
        if not curvature.isfinite().all():
            break
        sizes, axes = torch.linalg.eigh((curvature + curvature.T) / 2)
        root = (axes / sizes.abs().clamp(min=_LEAST_CURVATURE).sqrt()).T
        standardised = root @ gradient
        step = standardised @ root
        if standardised.norm() < tolerance:
            return Maximum(point + step, root, converged=True)
        for _ in range(_MOST_HALVINGS):
            if height(point + step) >= start:
                break
            step = step / 2
        point = point + step
    return Maximum(point, root, converged=False)
