"""`infer`: draws by a named method, or by any Pyro guide or kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import torch

from pyro_survlda.arguments import one_of, whole_number
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.inference.isolation import isolated, one_thread
from pyro_survlda.inference.posteriors import nuts, own, replicated, tempered
from pyro_survlda.inference.posteriors.chains import Draws, Request
from pyro_survlda.inference.posteriors.replicated import Given
from pyro_survlda.inference.workers.pool import Workers
from pyro_survlda.results.convergence import check_chains
from pyro_survlda.results.draw_groups import Observed, container, posterior_of
from pyro_survlda.results.draws import MOST_VALUES, require_room
from pyro_survlda.results.result import Result
from pyro_survlda.tensors import Sites

_DEEPEST_TREE = 20  # a million steps for one draw


@dataclass(frozen=True)
class _Method:
    name: str
    run: Callable[[Request, Workers], list[Draws]]
    n_draws: int = 1000
    estimates: str = "the effect of the latent topic weights"
    tempered: bool = False
    has_chains: bool = False


_METHODS = {
    "svi": _Method(
        "svi", tempered.by_svi, 1000, "the guide's own β, which shaped the topics", True
    ),
    "nuts": _Method("nuts", nuts.by_nuts, has_chains=True),
    "bootstrap": _Method(
        "bootstrap", tempered.by_bootstrap, 100, "the sampling variation of the guide's own β", True
    ),
}


@one_thread()
def infer(
    result: Result,
    n_jobs: int | None,
    X: Any,
    y: Any,
    *,
    method: str | own.Builder,
    draws: int | None,
    chains: int,
    warmup: int | None,
    target_accept: float | None,
    max_tree_depth: int | None,
    random_state: int | None,
) -> Any:
    named = None if callable(method) else one_of("method", method, _METHODS)
    draws = None if draws is None else whole_number("draws", draws, 1)
    warmup = None if warmup is None else whole_number("warmup", warmup, 0)
    chains = whole_number("chains", chains, 1)
    seed = result.seed if random_state is None else whole_number("random_state", random_state, 0)
    _check_controls(method, target_accept, max_tree_depth)
    subjects, outcomes = result.inputs.read_with_outcomes(X, y)
    subjects.require_known_strata()
    if not outcomes.event.any():
        raise InputError("The data has no events, so it says nothing about beta.")
    cohort, n_words = subjects.cohort(outcomes), result.model.layout.n_words
    if not (named and named.tempered) and len(cohort) * n_words > MOST_VALUES:
        raise InputError(
            f"This method reads all {len(cohort):,} subjects x {n_words:,} words at each step, "
            f"which is past the limit of {MOST_VALUES:,}. Use to_arviz, or fewer subjects."
        )
    request = Request(
        result.guide, cohort, seed % 2**62, 1, chains, warmup, target_accept, max_tree_depth
    )
    chosen = named or _own_method(method, request)
    request = replace(request, n_draws=draws or chosen.n_draws)
    n_values = len(subjects) + n_words
    require_room(result, request.n_draws * (chains if chosen.has_chains else 1), n_values)
    with Workers(request, n_jobs, lambda: None) as workers:
        found = chosen.run(request, workers)

    def replicated_outcomes(chain: int, n_draws: int) -> Sites:
        return replicated.outcomes(result.model, given[chain][:n_draws])

    given = [Given(chain.sites, chain.weights, cohort) for chain in found]
    observed = Observed(subjects.index, cohort, given, given, replicated_outcomes)
    notes = _notes(result, chosen, found)
    with isolated(request.seed, cohort.device), torch.no_grad():
        return container(result, found, observed, notes)


def _check_controls(method: Any, target_accept: Any, max_tree_depth: Any) -> None:
    controls = {"target_accept": target_accept, "max_tree_depth": max_tree_depth}
    for name, value in controls.items():
        if value is not None and method != "nuts":
            raise InputError(
                Option(name),
                " is for ",
                Option("method", "nuts"),
                ". Set a kernel's options in the function that builds it.",
            )
    if target_accept is not None and not (
        isinstance(target_accept, Real) and 0 < float(target_accept) < 1
    ):
        raise InputError(
            Option("target_accept"), f" must be between 0 and 1; got {target_accept!r}."
        )
    if (
        max_tree_depth is not None
        and whole_number("max_tree_depth", max_tree_depth, 1) > _DEEPEST_TREE
    ):
        raise InputError(Option("max_tree_depth"), f" must be at most {_DEEPEST_TREE}.")


def _own_method(builder: Any, request: Request) -> _Method:
    name = getattr(getattr(builder, "func", builder), "__name__", type(builder).__name__)
    if own.is_kernel(builder, request):
        return _Method(name, partial(own.by_kernel, builder), 500, has_chains=True)
    return _Method(name, partial(own.by_guide, builder))


def _notes(result: Result, method: _Method, chains: list[Draws]) -> dict[str, Any]:
    """The container's `attrs`. What is wrong with the draws is also warned of."""
    eta = result.eta if method.tempered else 1.0
    notes = {"method": method.name, "estimates": method.estimates, "eta": eta}
    notes["tempered"] = int(method.tempered)
    if method.tempered:
        notes["warning"] = (
            f"The {method.name} draws are tempered (eta = {eta:g}) and penalised, on topics that "
            "have seen these outcomes. They are not a posterior; report summary()'s intervals."
        )
        warn(str(notes["warning"]))
    if method.has_chains:
        parts = [posterior_of(result, chain) | chain.statistics for chain in chains]
        beta, logits, *statistics = (
            torch.stack([part[name] for part in parts]).numpy()
            for name in ("beta", "topic_logits", *chains[0].statistics)
        )
        notes |= check_chains(
            beta, logits, dict(zip(chains[0].statistics, statistics, strict=True))
        )
    return notes
