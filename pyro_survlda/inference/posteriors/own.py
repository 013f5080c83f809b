"""Draws by a Pyro guide or MCMC kernel of the user's choice, on the untempered model."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine
from pyro.infer import MCMC, SVI, Trace_ELBO
from pyro.infer.autoguide import init_to_value
from pyro.infer.mcmc.mcmc_kernel import MCMCKernel
from torch.distributions import biject_to

from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.guides.sites import global_priors
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.posteriors.chains import Draws, Request
from pyro_survlda.inference.posteriors.density import LogDensity
from pyro_survlda.inference.workers.pool import Workers
from pyro_survlda.tensors import Sites

Builder = Callable[[Any], Any]  # from a model to a guide or a kernel

_GUIDE_STEPS, _KERNEL_WARMUP = 1000, 300
_FIRST_RATE, _LAST_RATE = 0.05, 0.005


def is_kernel(builder: Builder, request: Request) -> bool:
    with isolated(request.seed, request.cohort.device):
        built = _build(builder, request, request.start())
    if not (isinstance(built, MCMCKernel) or callable(built)):
        raise InputError(
            Option("method"),
            " must turn a model into a Pyro guide or an MCMC kernel; "
            f"it gave a {type(built).__name__}.",
        )
    return isinstance(built, MCMCKernel)


def by_kernel(builder: Builder, request: Request, workers: Workers) -> list[Draws]:
    return workers.map(_chain, [(builder, number) for number in range(request.n_chains)])


def by_guide(builder: Builder, request: Request, workers: Workers) -> list[Draws]:
    """`n_warmup` counts the steps of SVI."""
    cohort = request.cohort
    n_steps = _GUIDE_STEPS if request.n_warmup is None else request.n_warmup
    with isolated(request.seed, cohort.device):
        start = request.start()
        guide = _build(builder, request, start)
        decay = (_LAST_RATE / _FIRST_RATE) ** (1 / max(n_steps, 1))
        optimizer = pyro.optim.ClippedAdam({"lr": _FIRST_RATE, "lrd": decay})
        svi = SVI(request.untempered, guide, optimizer, Trace_ELBO(max_plate_nesting=2))
        _check_losses(np.array([svi.step(cohort) for _ in range(n_steps)]))
        drawn = {name: v.new_empty(request.n_draws, *v.shape[1:]) for name, v in start.items()}
        with torch.no_grad():
            for draw in range(request.n_draws):
                nodes: Any = poutine.trace(guide).get_trace(cohort).nodes
                if missing := [name for name in drawn if name not in nodes]:
                    raise InputError(Option("method"), f" gave a guide that lacks {missing}.")
                for name, values in drawn.items():
                    values[draw] = nodes[name]["value"].reshape(values.shape[1:])
        return [request.of_latent(drawn)]


def _build(builder: Builder, request: Request, start: Sites) -> Any:
    """An autoguide starts at the fit, unless the user has chosen its start."""
    try:
        signature = inspect.signature(builder)
        signature.bind(request.untempered)
    except (TypeError, ValueError) as error:
        raise InputError(
            Option("method"), f" must take the model as its only required argument ({error})."
        ) from None
    is_open = "init_loc_fn" not in getattr(builder, "keywords", {})
    wanted = is_open and "init_loc_fn" in signature.parameters
    return builder(
        request.untempered, **{"init_loc_fn": init_to_value(values=start)} if wanted else {}
    )


def _chain(request: Request, builder: Builder, number: int) -> Draws:
    with isolated(request.seed + number, request.cohort.device):
        density = LogDensity(request.untempered, request.cohort)
        start = density.sites(density.dispersed(request.start())[None])
        free = {name: value.contiguous() for name, value in start.items()}
        for name, prior in global_priors(request.untempered).items():
            free[name] = biject_to(prior.support).inv(free[name])
        kernel, diverged = _build(builder, request, start), list[int]()

        def note_divergences(kernel: Any, _: Any, stage: str, step: int) -> None:
            if stage.startswith("Sample") and step == request.n_draws - 1:  # then it is reset
                diverged[:] = (kernel.diagnostics() or {}).get("divergences", [])

        sampler = MCMC(
            kernel,
            request.n_draws,
            _KERNEL_WARMUP if request.n_warmup is None else request.n_warmup,
            initial_params=free,
            hook_fn=note_divergences,
            disable_progbar=True,
        )
        sampler.run(request.cohort)
        draws = request.of_latent({name: v[:, 0] for name, v in sampler.get_samples().items()})
    diverging = torch.zeros(request.n_draws, dtype=torch.bool)
    diverging[diverged] = True
    return replace(draws, statistics={"diverging": diverging})


def _check_losses(losses: np.ndarray) -> None:
    if not np.isfinite(losses).all():
        raise InputError(Option("method"), " gave a guide whose loss did not stay finite.")
    size = max(2, len(losses) // 10)
    if len(losses) < 2 * size:
        return
    before, last = losses[-2 * size : -size], losses[-size:]
    error = np.diff(last).std() / np.sqrt(size)  # of the gap, with the trend taken out
    if before.mean() - last.mean() > max(1, 3 * error):
        warn("The guide's loss was still falling. Give it more steps with ", Option("warmup"), ".")
