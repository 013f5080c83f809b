"""Draws as ArviZ's groups of labelled arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import pyro
import torch
from torch import Tensor

from pyro_survlda.errors import warn
from pyro_survlda.inference.posteriors import replicated
from pyro_survlda.inference.posteriors.chains import Draws
from pyro_survlda.inference.posteriors.replicated import Given
from pyro_survlda.inference.posteriors.site_values import global_sites, site_dims
from pyro_survlda.results.arviz_container import Groups, to_container
from pyro_survlda.results.result import Result
from pyro_survlda.results.topic_spread import normalised
from pyro_survlda.tensors import Cohort, Sites

# Replicated data is thinned to so many draws x subjects, and x words, but not below so many draws.
_MOST_OUTCOMES, _MOST_WORD_CELLS, _FEWEST_REPLICATED = 100_000, 30_000_000, 20


@dataclass(frozen=True)
class Observed:
    """The subjects of the draws, and what is needed of each chain to replicate them.

    Attributes
    ----------
    words, survival : what the words and the pointwise likelihood are given.
    outcomes : from a chain's number and a number of draws to replicated outcomes; None if the
        subjects have no baseline hazard.
    """

    index: pd.Index
    cohort: Cohort
    words: list[Given]
    survival: list[Given]
    outcomes: Callable[[int, int], Sites] | None


def posterior_of(result: Result, chain: Draws) -> Sites:
    """(draws, ...) of each global site, with β and the topics in their identified forms."""
    sites = {name: value[:, 0] for name, value in chain.sites.items()}
    if "topic_logits" in sites:
        sites["topic_logits"] = normalised(sites["topic_logits"], result.model.layout)
    return {"beta": chain.beta, "uncentred_beta": sites.pop("beta")} | sites


def container(
    result: Result, chains: list[Draws], observed: Observed | None, notes: dict[str, Any]
) -> Any:
    """It draws from torch's random state."""
    model, n_draws = result.model, len(chains[0].beta)
    posterior = [posterior_of(result, chain) for chain in chains]
    # Where the topics' draws did not fit in memory, neither do their prior's.
    prior = global_sites(model, n_draws) if "topic_logits" in posterior[0] else {}
    drawn = prior or _survival_prior(result, n_draws)
    beta = drawn["beta"][:, 0].double()
    beta = beta - (beta @ torch.tensor(result.figures.mean_weight))[:, None]
    by_chain = {
        "posterior": posterior,
        "prior": [posterior_of(result, Draws(beta, torch.empty(0), drawn))],
        "sample_stats": [chain.statistics for chain in chains],
    }
    dims, labels = _dims(result), _labels(result)
    groups: Groups = {}
    if observed is not None:
        for sites, chain in zip(posterior, chains, strict=True):
            sites["topic_weights"] = chain.weights
        if (index := observed.index).is_unique:  # ArviZ selects by label; others become positions
            plain = index.dtype.kind in "iuf"
            labels["subject"] = index.to_numpy() if plain else list(map(str, index))
        by_chain |= _replicated(result, observed, prior)
        data = _data(result, observed.cohort, "words" in by_chain["posterior_predictive"][0])
        groups = {
            group: {name: (dims.get(name, ("subject",)), v.numpy()) for name, v in found.items()}
            for group, found in data.items()
        }
    for group, parts in by_chain.items():
        others = () if group == "sample_stats" else ("subject",)
        groups[group] = {
            name: (
                ("chain", "draw", *dims.get(name, others)),
                torch.stack([part[name] for part in parts]).numpy(),
            )
            for name in parts[0]
        }
    notes = notes | {"inference_library": "pyro-survlda", "version": version("pyro-survlda")}
    return to_container({name: group for name, group in groups.items() if group}, labels, notes)


def _survival_prior(result: Result, n_draws: int) -> Sites:
    with pyro.plate("replica", n_draws, dim=-2):
        return result.model.survival.sample(result.model.layout)


def _replicated(result: Result, observed: Observed, prior: Sites) -> dict[str, list[Sites]]:
    model, cohort, chains = result.model, observed.cohort, range(len(observed.words))
    n_rows = len(chains) * len(cohort)
    cells = n_rows * model.layout.n_words
    fitting = min(_MOST_OUTCOMES // n_rows, _MOST_WORD_CELLS // cells)
    n_draws = min(len(observed.words[0]), max(fitting, _FEWEST_REPLICATED // len(chains), 1))
    after: list[Sites] = [{} for _ in chains]
    before: Sites = {}
    imagined = prior and replicated.from_prior(
        model, {name: value[: n_draws * len(chains)] for name, value in prior.items()}, cohort
    )
    if n_draws * cells > 4 * _MOST_WORD_CELLS:
        warn("Replicated words are left out; pass fewer subjects for them.")
    else:
        for found, given in zip(after, observed.words, strict=True):
            found["words"] = replicated.words(model, given[:n_draws])
        if imagined:
            before["words"] = replicated.words(model, imagined)
    if observed.outcomes is not None:
        for chain in chains:
            after[chain] |= observed.outcomes(chain, n_draws)
        if imagined:
            before |= _prior_outcomes(result, imagined)
    groups = {"posterior_predictive": after, "prior_predictive": [before]}
    terms = [replicated.log_likelihoods(model, given) for given in observed.survival]
    if pointwise := [{"survival": rows} for rows in terms if rows is not None]:
        groups["log_likelihood"] = pointwise
    return groups


def _prior_outcomes(result: Result, given: Given) -> Sites:
    """Cox has no prior on its baseline, so it takes the observed outcomes', or else the fit's."""
    if not result.baseline:
        return replicated.outcomes(result.model, given, {})
    if given.cohort.follow_up:
        return replicated.outcomes(result.model, given)
    beta = given.sites["beta"]  # shifted, to give the average subject the risk that the fit does
    beta = beta - beta @ given.weights.mean(1)[..., None] + result.mean_risk
    shifted = replace(given, sites=given.sites | {"beta": beta})
    return replicated.outcomes(result.model, shifted, result.baseline)


def _data(result: Result, cohort: Cohort, with_words: bool) -> dict[str, Sites]:
    found: Sites = {}
    if with_words:
        found["words"] = torch.from_numpy(cohort.counts.toarray().round().astype(np.int32))
    constant: dict[str, Tensor | None] = {}
    if (known := cohort.follow_up) is not None:
        found |= replicated.as_outcomes(known.time, known.cause, result.model.layout.n_causes)
        constant = {"entry": known.entry, "weight": cohort.weights}
    given = {name: v.flatten() for name, v in constant.items() if v is not None}
    return {"observed_data": found, "constant_data": given}


def _dims(result: Result) -> dict[str, tuple[str, ...]]:
    """An axis of no known kind is named after its site, and a second one of topics `topic_bis`."""
    dims: dict[str, tuple[str, ...]] = {"uncentred_beta": ("topic",)}
    dims |= {"words": ("subject", "word"), "topic_weights": ("subject", "topic")}
    for name, axes in site_dims(result.model).items():
        named = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(axes)]
        dims[name] = tuple(dim + "_bis" * named[:axis].count(dim) for axis, dim in enumerate(named))
    return dims


def _labels(result: Result) -> dict[str, Any]:
    inputs = result.inputs
    labels = {"topic": result.names, "topic_bis": result.names, "word": result.words}
    labels["stratum"] = inputs.strata.levels if inputs.strata else ["all"]
    for field, part in inputs.covariates.items():
        labels["adjuster" if field == "adjusters" else f"{field}_term"] = part.terms
    return {dim: list(map(str, values)) for dim, values in labels.items()}
