"""Posteriors, as ArviZ containers."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pyro_survlda.arguments import one_of, whole_number
from pyro_survlda.errors import InputError, warn
from pyro_survlda.inference.isolation import isolated, one_thread
from pyro_survlda.inference.posteriors import methods as posteriors
from pyro_survlda.inference.posteriors.methods import Draws, Request
from pyro_survlda.inference.posteriors.subject_spread import draw_weights
from pyro_survlda.inference.workers.pool import Workers
from pyro_survlda.results.arviz_container import Groups, to_container
from pyro_survlda.results.result import Result
from pyro_survlda.tensors import Cohort

_MOST_VALUES = 250_000_000
_WARMUP = 90
_MOST_WORD_CELLS = 30_000_000  # draws x subjects x words; replicated words are thinned to fit


@dataclass(frozen=True)
class _Method:
    run: Callable[[Request, Workers], list[Draws]]
    n_draws: int
    tempered: bool
    estimates: str


_METHODS = {
    "svi": _Method(posteriors.by_svi, 1000, True, "the guide's own β, which shaped the topics"),
    "nuts": _Method(posteriors.by_nuts, 200, False, "the effect of the latent topic weights"),
    "bootstrap": _Method(
        posteriors.by_bootstrap, 100, True, "the sampling variation of the guide's own β"
    ),
}


def to_arviz(result: Result, X: Any = None, draws: int = 1000) -> Any:
    """The default, cross-fitted posterior of `summary`, in the installed ArviZ's container.

    `posterior["beta"]` and `prior["beta"]` have a `topic` dimension. With `X` there are also
    `posterior["topic_weights"]`, and `words` in the posterior predictive and observed groups.
    The draws are independent, so R-hat and ESS say nothing about them.
    """
    draws = whole_number("draws", draws, 1)
    subjects = None if X is None else result.inputs.read(X)
    if subjects is not None and not len(subjects):
        raise InputError("X has no rows; leave it out for the draws of beta alone.")
    _require_room(result, draws, 1 if subjects is None else len(subjects))
    spread = torch.tensor(result.figures.coef_spread)
    with isolated(result.seed, spread.device), torch.no_grad():
        noise = torch.randn(draws, spread.shape[1], dtype=spread.dtype)
        beta = torch.tensor(result.figures.coef) + noise @ spread.T
        chain, observed = Draws(beta, torch.empty(0), {}), None
        if subjects is not None:
            observed = subjects.index, subjects.cohort()
            weights = draw_weights(result.guide, observed[1], draws)
            chain = Draws(beta, weights, posteriors.repeated_sites(result.guide, draws))
    estimates = "the association of the fitted topics with survival in new subjects"
    notes = {"method": "cross-fitted", "estimates": estimates, "tempered": 0}
    return _container(result, [chain], observed, notes)


@one_thread()
def infer(
    result: Result,
    n_jobs: int | None,
    X: Any,
    y: Any = None,
    *,
    method: str,
    draws: int | None = None,
    chains: int = 2,
    warmup: int | None = None,
) -> Any:
    chosen = one_of("method", method, _METHODS)
    draws = whole_number("draws", chosen.n_draws if draws is None else draws, 1)
    warmup = whole_number("warmup", min(2 * draws, _WARMUP) if warmup is None else warmup, 0)
    chains = whole_number("chains", chains, 1)
    subjects, outcomes = result.inputs.read_with_outcomes(X, y)
    subjects.require_known_strata()
    if not outcomes.event.any():
        raise InputError("The data has no events, so it says nothing about beta.")
    n_words = 0 if method == "svi" else result.model.layout.n_words
    _require_room(result, draws * (1 if chosen.tempered else chains), len(subjects) + n_words)
    cohort = subjects.cohort(outcomes)
    if method == "nuts" and len(cohort) * n_words > _MOST_VALUES:
        raise InputError(
            f"NUTS reads all {len(cohort):,} subjects x {n_words:,} words at each step, which "
            f"is past the limit of {_MOST_VALUES:,}. Use to_arviz, or fewer subjects."
        )
    request = Request(result.guide, cohort, result.seed, draws, chains, warmup)
    with Workers(request, n_jobs, lambda: None) as workers:
        found = chosen.run(request, workers)

    eta = result.eta if chosen.tempered else 1.0
    notes = {"method": method, "estimates": chosen.estimates, "eta": eta}
    notes["tempered"] = int(chosen.tempered)
    if chosen.tempered:
        notes["warning"] = (
            f"The {method} draws are tempered (eta = {eta:g}) and penalised, on topics that "
            "have seen these outcomes. They are not a posterior; report summary()'s intervals."
        )
        warn(str(notes["warning"]))
    elif n_divergent := sum(int(c.diverging.sum()) for c in found if c.diverging is not None):
        warn(f"NUTS had {n_divergent} divergences; try a longer warmup.")
    return _container(result, found, (subjects.index, cohort), notes)


def _require_room(result: Result, n_draws: int, per_topic: int) -> None:
    if n_draws * per_topic * len(result.names) > _MOST_VALUES:
        raise InputError(
            f"{n_draws:,} draws of {per_topic * len(result.names):,} values each is past the "
            f"limit of {_MOST_VALUES:,}. Ask for fewer draws, or pass fewer subjects."
        )


def _container(
    result: Result,
    chains: list[Draws],
    observed: tuple[pd.Index, Cohort] | None,
    notes: dict[str, Any],
) -> Any:
    n_draws = len(chains[0].beta)

    def stacked(values: list[Any], *dims: str) -> tuple[tuple[str, ...], np.ndarray]:
        return ("chain", "draw", *dims), torch.stack(values).numpy()

    labels: dict[str, Any] = {"topic": result.names, "word": list(map(str, result.words))}
    groups = {"posterior": {"beta": stacked([chain.beta for chain in chains], "topic")}}
    if chains[0].diverging is not None:
        groups["sample_stats"] = {"diverging": stacked([chain.diverging for chain in chains])}
    with isolated(result.seed, chains[0].beta.device), torch.no_grad():
        mean_weight = torch.tensor(result.figures.mean_weight)
        prior = posteriors.prior_effects(result.guide, mean_weight, n_draws)
        groups["prior"] = {"beta": stacked([prior], "topic")}
        if observed is not None:
            index, cohort = observed
            if index.is_unique:  # ArviZ selects by label, so repeated ones become positions
                plain = index.dtype.kind in "iuf"
                labels["subject"] = index.to_numpy() if plain else list(map(str, index))
            weights = [chain.weights for chain in chains]
            groups["posterior"]["topic_weights"] = stacked(weights, "subject", "topic")
            groups |= _word_groups(result, chains, cohort)
    notes = notes | {"inference_library": "pyro-survlda", "version": version("pyro-survlda")}
    return to_container(groups, labels, notes)


def _word_groups(result: Result, chains: list[Draws], cohort: Cohort) -> Groups:
    """Observed and replicated words, for as many draws as fit in memory; none if none do."""
    cells = len(chains) * len(cohort) * cohort.counts.shape[1]
    if cells > 4 * _MOST_WORD_CELLS:
        warn("Replicated words are left out; pass fewer subjects for them.")
        return {}
    rows = torch.arange(min(len(chains[0].beta), max(1, _MOST_WORD_CELLS // cells)))
    words: list[Tensor] = [
        posteriors.replicate_words(result.guide, cohort, chain, rows) for chain in chains
    ]
    dims = "subject", "word"
    counts = cohort.counts.toarray().round().astype(np.int32)
    return {
        "posterior_predictive": {"words": (("chain", "draw", *dims), torch.stack(words).numpy())},
        "observed_data": {"words": (dims, counts)},
    }
