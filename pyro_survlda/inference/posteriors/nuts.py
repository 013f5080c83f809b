"""Pyro's NUTS, in coordinates that are scaled by the posterior's curvature."""

from collections.abc import Callable

import torch
from pyro.infer import NUTS
from pyro.infer.mcmc.util import initialize_model
from torch import Tensor

from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Cohort, Sites

_TREE_DEPTH = 5
_N_ROUNDS, _N_PROBES, _PROBE_STEP = 4, 16, 0.1

Potential = Callable[[Tensor], Tensor]


def sample_chain(
    model: SurvLDAModel, cohort: Cohort, start: Sites, n_draws: int, n_warmup: int
) -> tuple[Sites, Tensor]:
    """Each site's draws from an unconstrained `start`, and which draws diverged."""
    _, potential_of_sites, transforms, _ = initialize_model(
        model, (cohort,), max_plate_nesting=2, initial_params=start
    )

    def split(points: Tensor) -> Sites:
        parts = points.split([value.numel() for value in start.values()], -1)
        pairs = zip(start.items(), parts, strict=True)
        return {name: part.unflatten(-1, value.shape) for (name, value), part in pairs}

    def potential(point: Tensor) -> Tensor:
        return potential_of_sites(split(point)).to(point.dtype)  # a likelihood may be float64

    point = torch.cat([value.flatten() for value in start.values()])
    if first := n_warmup // 3:  # the fit is tempered, so measure again nearer the posterior
        point = _run(potential, point, 1, first - 1)[0][0]
    points, diverging = _run(potential, point, n_draws, n_warmup - first)
    return {name: transforms[name].inv(value) for name, value in split(points).items()}, diverging


def _run(potential: Potential, start: Tensor, n_draws: int, n_warmup: int) -> tuple[Tensor, Tensor]:
    scale = _scales(potential, start)
    kernel = NUTS(
        potential_fn=lambda state: potential(start + scale * state["offset"]),
        step_size=0.2,
        adapt_mass_matrix=False,
        max_tree_depth=_TREE_DEPTH,
    )
    state = kernel.initial_params = {"offset": torch.zeros_like(start)}
    kernel.setup(n_warmup)
    offsets = start.new_empty(n_draws, len(start))
    for step in range(-n_warmup, n_draws):
        state = kernel.sample(state)
        offsets[max(step, 0)] = state["offset"].detach()
    diverging = torch.zeros(n_draws, dtype=torch.bool)
    diverging[kernel.diagnostics()["divergences"]] = True
    return offsets.mul_(scale).add_(start), diverging


def _scales(potential: Potential, point: Tensor) -> Tensor:
    """A unit for each coordinate in which every row of the Hessian has a length near 1.

    Pyro would learn these from hundreds of warm-up draws. Random probes of the gradient cost as
    much as two.
    """

    def gradient(at: Tensor) -> Tensor:
        at = at.detach().requires_grad_()
        return torch.autograd.grad(potential(at), at)[0]

    scale, here = torch.full_like(point, 0.1), gradient(point)
    for _ in range(_N_ROUNDS):
        squares = torch.zeros_like(point)
        for _ in range(_N_PROBES):
            probe = _PROBE_STEP * scale * torch.randn_like(point).sign()
            squares += (scale * (gradient(point + probe) - here) / _PROBE_STEP).square()
        scale = scale / (squares / _N_PROBES).clamp(min=1e-3) ** 0.25
    return scale
