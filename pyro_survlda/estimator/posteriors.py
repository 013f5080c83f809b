"""Posteriors, as ArviZ containers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pyro_survlda.estimator.fitted import Fitted
from pyro_survlda.estimator.options import named, whole_number
from pyro_survlda.inference import posteriors
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.parallel import Workers
from pyro_survlda.inference.posteriors import Draws, Request
from pyro_survlda.tensors import Cohort

_MOST_WEIGHTS = 250_000_000  # draws x subjects x topics
_MOST_WORD_CELLS = 30_000_000  # draws x subjects x words; replicated words are thinned to fit


@dataclass(frozen=True)
class _Method:
    run: Callable[[Request, Workers], list[Draws]]
    n_draws: int
    tempered: bool
    estimates: str


_METHODS = {
    "svi": _Method(posteriors.by_svi, 1000, True, "the guide's own β, which shaped the topics"),
    "nuts": _Method(posteriors.by_nuts, 300, False, "the effect of the latent topic weights"),
    "bootstrap": _Method(
        posteriors.by_bootstrap, 100, True, "the sampling variation of the guide's own β"
    ),
}


class Posteriors(Fitted):
    n_jobs: int | None

    def to_arviz(self, X: Any = None, draws: int = 1000) -> Any:
        """The default, cross-fitted posterior of `summary`, in the installed ArviZ's container.

        `posterior["beta"]` and `prior["beta"]` have a `topic` dimension. With `X` there are also
        `posterior["topic_weights"]`, and `words` in the posterior predictive and observed groups.
        The draws are independent, so R-hat and ESS say nothing about them.
        """
        result, draws = self._result, whole_number("draws", draws, 1)
        spread = torch.tensor(result.figures.coef_spread)
        with isolated(result.seed, spread.device), torch.no_grad():
            noise = torch.randn(draws, spread.shape[1], dtype=spread.dtype)
            beta = torch.tensor(result.figures.coef) + noise @ spread.T
            chain, observed = Draws(beta, torch.empty(0), {}), None
            if X is not None:
                subjects = result.inputs.read(X)
                self._require_room(draws, len(subjects))
                observed = subjects.index, subjects.cohort()
                sites, weights = posteriors.guide_draws(result.guide, observed[1], draws)
                chain = Draws(beta, weights, sites)
        estimates = "the association of the fitted topics with survival in new subjects"
        notes = {"method": "cross-fitted", "estimates": estimates, "tempered": 0}
        return self._container([chain], observed, notes)

    def infer(
        self,
        X: Any,
        y: Any = None,
        *,
        method: str,
        draws: int | None = None,
        chains: int = 2,
        warmup: int | None = None,
    ) -> Any:
        """Draws by another method, in the same container as `to_arviz`, with topics aligned.

        Parameters
        ----------
        X, y : the training data, as given to `fit`.
        method : "svi", "nuts" or "bootstrap"
            "nuts" samples the untempered posterior. The other two count each outcome η times and
            reuse the outcomes that shaped the topics; they say so in `attrs` and in a warning.
        draws : per chain. By default 1000 for "svi", 300 for "nuts" and 100 for "bootstrap".
        chains, warmup : for "nuts". `warmup` defaults to `draws`, up to 300.
        """
        result, chosen = self._result, named("method", method, _METHODS)
        draws = whole_number("draws", chosen.n_draws if draws is None else draws, 1)
        warmup = whole_number("warmup", min(draws, 300) if warmup is None else warmup, 0)
        subjects, outcomes = result.inputs.read_with_outcomes(X, y)
        subjects.require_known_strata()
        self._require_room(draws * (1 if chosen.tempered else chains), len(subjects))
        cohort = subjects.cohort(outcomes)
        chains = whole_number("chains", chains, 1)
        request = Request(result.guide, cohort, result.seed, draws, chains, warmup)
        with Workers(request, self.n_jobs, lambda: None) as workers:
            found = chosen.run(request, workers)

        eta = self.eta_ if chosen.tempered else 1.0
        notes = {"method": method, "estimates": chosen.estimates, "eta": eta}
        notes["tempered"] = int(chosen.tempered)
        if chosen.tempered:
            notes["warning"] = (
                f"The {method} draws are tempered (eta = {eta:g}) and penalised, on topics that have "
                "seen these outcomes. They are not a posterior; report the intervals of summary()."
            )
            warnings.warn(str(notes["warning"]), stacklevel=2)
        elif n_divergent := sum(int(c.diverging.sum()) for c in found if c.diverging is not None):
            warnings.warn(f"NUTS had {n_divergent} divergences; try a longer warmup.", stacklevel=2)
        return self._container(found, (subjects.index, cohort), notes)

    def _require_room(self, n_draws: int, n_subjects: int) -> None:
        if n_draws * n_subjects * self.n_topics_ > _MOST_WEIGHTS:
            raise ValueError(
                f"{n_draws:,} draws of {n_subjects:,} subjects' weights is past the limit of "
                f"{_MOST_WEIGHTS:,} values. Ask for fewer draws, or pass fewer subjects."
            )

    def _container(
        self, chains: list[Draws], observed: tuple[pd.Index, Cohort] | None, notes: dict[str, Any]
    ) -> Any:
        result, n_draws = self._result, len(chains[0].beta)

        def stacked(values: list[Any], *dims: str) -> tuple[tuple[str, ...], np.ndarray]:
            return ("chain", "draw", *dims), torch.stack(values).numpy()

        labels: dict[str, Any] = {"topic": result.names, "word": list(map(str, self._words))}
        groups = {"posterior": {"beta": stacked([chain.beta for chain in chains], "topic")}}
        if chains[0].diverging is not None:
            groups["sample_stats"] = {"diverging": stacked([chain.diverging for chain in chains])}
        with isolated(result.seed, chains[0].beta.device), torch.no_grad():
            mean_weight = torch.tensor(result.figures.mean_weight)
            prior = posteriors.prior_effects(result.guide, mean_weight, n_draws)
            groups["prior"] = {"beta": stacked([prior], "topic")}
            if observed is not None:
                index, cohort = observed
                labels["subject"] = list(map(str, index)) if index.nlevels > 1 else index.to_numpy()
                weights = [chain.weights for chain in chains]
                groups["posterior"]["topic_weights"] = stacked(weights, "subject", "topic")
                groups |= self._word_groups(chains, cohort)
        notes = notes | {"inference_library": "pyro-survlda", "version": version("pyro-survlda")}
        return _to_container(groups, labels, notes)

    def _word_groups(self, chains: list[Draws], cohort: Cohort) -> dict[str, Any]:
        """Observed and replicated words, for as many draws as fit in memory; none if none do."""
        cells = len(chains) * len(cohort) * cohort.counts.shape[1]
        if cells > 4 * _MOST_WORD_CELLS:
            warnings.warn(
                "Replicated words are left out; pass fewer subjects for them.", stacklevel=4
            )
            return {}
        rows = torch.arange(min(len(chains[0].beta), max(1, _MOST_WORD_CELLS // cells)))
        words: list[Tensor] = [
            posteriors.replicate_words(self._result.guide, cohort, chain, rows) for chain in chains
        ]
        dims = "subject", "word"
        counts = cohort.counts.toarray().round().astype(np.int32)
        return {
            "posterior_predictive": {
                "words": (("chain", "draw", *dims), torch.stack(words).numpy())
            },
            "observed_data": {"words": (dims, counts)},
        }


def _to_container(groups: dict[str, Any], labels: dict[str, Any], notes: dict[str, Any]) -> Any:
    import arviz
    import xarray

    datasets = {}
    for name, variables in groups.items():
        data = xarray.Dataset(variables, attrs=notes)
        coordinates = {
            dim: labels.get(str(dim), np.arange(size)) for dim, size in data.sizes.items()
        }
        datasets[name] = data.assign_coords(coordinates)
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(attrs=notes, **datasets)
    return xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=notes), **datasets})
