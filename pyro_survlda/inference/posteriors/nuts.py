"""NUTS by nutpie, on the untempered model's taped gradient and in whitened coordinates."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyro_survlda.errors import warn
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.posteriors.chains import Draws, Request
from pyro_survlda.inference.posteriors.density import LogDensity
from pyro_survlda.inference.posteriors.tape import Function, taped
from pyro_survlda.inference.posteriors.whitening import Whitening
from pyro_survlda.inference.workers.pool import Workers

WARMUP, MAX_TREE_DEPTH = 150, 10
TARGET_ACCEPT = 0.65  # on the demo, 0.8 needs 45 steps a draw for these 31, and 0.5 gains nothing
_APPROACH_DEPTH = 5  # only for the first half of the warm-up, which has just to find the posterior
_N_MEASURED = 12  # points over which the curvature is averaged
_N_CHECKED = 5
# nutpie's statistics, and ArviZ's names for them.
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


def by_nuts(request: Request, workers: Workers) -> list[Draws]:
    return workers.map(_chain, [(number,) for number in range(request.n_chains)])


def _chain(request: Request, number: int) -> Draws:
    with isolated(request.seed + number, request.cohort.device):
        density = LogDensity(request.untempered, request.cohort)
        start = density.dispersed(request.start())
        density(start)  # fills the cohort's caches, which must not be taped
        try:
            points, statistics = _sample(request, density, start, _checked_tape)
        except _Untapeable:
            warn(
                "A component's Python code depends on the values of its sites, so NUTS runs the "
                "whole model at every step. That is several times slower."
            )
            points, statistics = _sample(request, density, start, lambda function, _: function)
        return replace(request.of_latent(density.sites(points)), statistics=statistics)


class _Untapeable(Exception):
    """The tape and the model disagree somewhere."""


def _checked_tape(function: Function, example: Tensor) -> Function:
    replay = taped(function, example)
    _require_same(function, replay, example + torch.randn(_N_CHECKED, len(example)))
    return replay


def _require_same(function: Function, replay: Function, points: Tensor) -> None:
    for point in points:
        try:
            torch.testing.assert_close(
                replay(point), function(point), rtol=1e-5, atol=1e-3, equal_nan=True
            )
        except (AssertionError, RuntimeError) as error:  # the second, if a shape has changed
            raise _Untapeable from error


def _sample(
    request: Request,
    density: LogDensity,
    start: Tensor,
    speed_up: Callable[[Function, Tensor], Function],
) -> tuple[Tensor, dict[str, Tensor]]:
    """(draws, entries), and the sampler's statistics."""
    n_warmup = WARMUP if request.n_warmup is None else request.n_warmup
    depth = request.max_tree_depth or MAX_TREE_DEPTH
    plain, n_first = speed_up(density, start), n_warmup // 2

    def as_is(point: Tensor) -> tuple[Tensor, ...]:
        value, gradient = plain(point.float())
        return value, gradient.double()

    n_kept = max(1, n_first // 3)
    near = _nutpie(
        as_is, start, tune=n_first - n_kept, draws=n_kept, maxdepth=min(depth, _APPROACH_DEPTH)
    )[0]
    near = near.flip(0)[:: 1 + (n_kept - 1) // _N_MEASURED]
    white = Whitening.measure(plain, near, density.sizes, density.model.layout)

    def whitened(point: Tensor) -> tuple[Tensor, ...]:
        value, gradient = density(white.point(point.float()))
        return value, white.gradient(gradient).double()

    origin = torch.zeros_like(start).double()
    fast = speed_up(whitened, origin)
    points, statistics = _nutpie(
        fast,
        origin,
        tune=n_warmup - n_first,
        draws=request.n_draws,
        maxdepth=depth,
        target_accept=request.target_accept or TARGET_ACCEPT,
    )
    _require_same(whitened, fast, points[:: 1 + len(points) // (4 * _N_CHECKED)].double())
    for point in points:
        point.copy_(white.point(point))
    return points, statistics


def _nutpie(
    density: Function, start: Tensor, tune: int, **settings: Any
) -> tuple[Tensor, dict[str, Tensor]]:
    """One chain on a float64 density, seeded from torch's random state."""
    import nutpie  # slow to import
    from nutpie.compiled_pyfunc import from_pyfunc

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        try:
            value, gradient = density(torch.from_numpy(point))
        except torch.linalg.LinAlgError:  # far out, which NUTS counts as a divergence
            return -np.inf, point
        return value.item(), gradient.numpy()

    model = from_pyfunc(
        len(start),
        lambda: evaluate,
        lambda *_: lambda point: {"point": point.astype(np.float32)},
        [np.dtype(np.float32)],
        [(len(start),)],
        ["point"],
        make_initial_point_fn=lambda _: start.double().numpy(),
    )
    seed = int(torch.randint(2**62, ()))
    settings |= {"tune": max(tune, 2), "chains": 1, "seed": seed, "progress_bar": False}
    # A blocking call would swallow Ctrl-C, and return the draws so far.
    sampler = nutpie.sample(model, blocking=False, save_warmup=False, **settings)
    try:
        trace = sampler.wait()
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    found = {name: trace.sample_stats[key].to_numpy()[0] for key, name in _STATISTICS.items()}
    return torch.from_numpy(trace.posterior["point"].to_numpy()[0]), {
        name: torch.from_numpy(values.astype(int) if values.dtype.kind == "u" else values)
        for name, values in found.items()
    }
