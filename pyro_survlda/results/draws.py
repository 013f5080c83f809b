"""The default posterior, which `summary` reports, as draws."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyro_survlda.arguments import whole_number
from pyro_survlda.data.labels import one_as_table
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.inference.direct import with_scores
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.posteriors import replicated
from pyro_survlda.inference.posteriors.chains import Draws
from pyro_survlda.inference.posteriors.replicated import Given
from pyro_survlda.inference.posteriors.site_values import global_sites
from pyro_survlda.inference.posteriors.subject_spread import draw_weights
from pyro_survlda.inference.refit import Refit
from pyro_survlda.results.draw_groups import Observed, container
from pyro_survlda.results.inputs import Subjects
from pyro_survlda.results.result import Result
from pyro_survlda.results.topic_spread import TopicSpread
from pyro_survlda.tensors import Cohort, Sites

MOST_VALUES = 250_000_000
_MOST_LOGITS = 60_000_000  # draws x topics x words; the prior has as many again


def to_arviz(result: Result, X: Any = None, draws: int = 1000, *, y: Any = None) -> Any:
    """The default, cross-fitted posterior of `summary`, in the installed ArviZ's container.

    `posterior` and `prior` have every global site, with `beta` centred. With `X` there are also
    `posterior["topic_weights"]`, and `words`, `time` and `event` in both predictive groups. If the
    outcomes are in `X` or `y`, those times are censored like them, and a pointwise survival model
    has `log_likelihood["survival"]`. The draws are independent, so R-hat and ESS say nothing.
    """
    draws = whole_number("draws", draws, 1)
    if X is None and y is not None:
        raise InputError(Option("y"), " needs its subjects' features, as ", Option("X"), ".")
    subjects = None if X is None else result.inputs.read(X)
    if subjects is not None and not len(subjects):
        raise InputError("X has no rows; leave it out for the draws of beta alone.")
    require_room(result, draws, 1 if subjects is None else len(subjects))
    spread = torch.tensor(result.figures.coef_spread)
    with isolated(result.seed, spread.device), torch.no_grad():
        noise = torch.randn(draws, spread.shape[1], dtype=spread.dtype)
        beta = torch.tensor(result.figures.coef) + noise @ spread.T
        survival = _drawn(result.topic_survival, result.topic_survival.sites, noise)
        estimates = global_sites(result.model, 1, result.guide.estimates())
        held = {name: v.expand(draws, *v.shape[1:]) for name, v in estimates.items()} | survival
        if draws * estimates["topic_logits"].numel() > _MOST_LOGITS:
            warn("The topics' draws are left out; ask for fewer ", Option("draws"), " for them.")
            sites = survival
        elif topics := TopicSpread.of(result):
            sites = held | {"topic_logits": topics.sample(draws)[:, None]}
        else:  # an older file
            sites = held | {"topic_logits": held["topic_logits"] * torch.nan}
        chain, observed = Draws(beta, torch.empty(0), sites), None
        if subjects is not None:
            cohort = _with_outcomes(result, subjects, X, y)
            chain = replace(chain, weights=draw_weights(result.guide, subjects.cohort(), draws))
            observed = _observed(result, subjects, Given(held, chain.weights, cohort))
        estimand = "the association of the fitted topics with survival in new subjects"
        notes = {"method": "cross-fitted", "estimates": estimand, "tempered": 0}
        return container(result, [chain], observed, notes)


def require_room(result: Result, n_draws: int, per_topic: int) -> None:
    if n_draws * per_topic * len(result.names) > MOST_VALUES:
        raise InputError(
            f"{n_draws:,} draws of {per_topic * len(result.names):,} values each is past the "
            f"limit of {MOST_VALUES:,}. Ask for fewer draws, or pass fewer subjects."
        )


def _drawn(refit: Refit, values: Sites, noise: Tensor) -> Sites:
    """Normal draws of values that are known at each of the refit's replicas."""
    return {
        name: value[0] + torch.tensordot(noise, refit.displacements(value.double()), 1)
        for name, value in values.items()
    }


def _with_outcomes(result: Result, subjects: Subjects, X: Any, y: Any) -> Cohort:
    """The subjects, with their outcomes if every one of them has one."""
    X = one_as_table(X)
    if not (result.inputs.has_outcomes(X, y) and _strata_are_known(subjects)):
        return subjects.cohort()
    try:
        outcomes = result.inputs.read_with_outcomes(X, y)[1]
    except InputError:
        if y is not None:
            raise
        outcomes = None  # new subjects often come with these columns blank
    if outcomes is None or len(outcomes.rows) < len(subjects):
        warn("Not every row has a usable outcome, so the draws make no use of the outcomes.")
        return subjects.cohort()
    return subjects.cohort(outcomes)


def _strata_are_known(subjects: Subjects) -> bool:
    return "strata" not in subjects.terms or bool((subjects.terms["strata"] >= 0).all())


def _observed(result: Result, subjects: Subjects, words: Given) -> Observed:
    """Outcomes follow the fitted weights, to which β belongs, and not the drawn ones."""
    cohort, record = words.cohort, result.record
    weights = result.guide.topic_weights(cohort)
    scores = None if result.direct is None else result.direct.scores(cohort)[0]
    if record is not None and _are_the_same(cohort, record.cohort):  # so no outcome is seen twice
        weights, scores = torch.tensor(record.weights)[None], record.direct

    def outcomes(chain: int, n_draws: int) -> Sites:
        """From the model that predicts, which has the direct term."""
        refit, spread = result.survival, result.spread_baseline
        noise = torch.randn(n_draws, len(refit.scales), dtype=torch.float64)
        logs = {name: v.clamp(min=1e-300).log() for name, v in spread.items() if "hazard" in name}
        baseline = result.baseline | {k: v.exp() for k, v in _drawn(refit, logs, noise).items()}
        given = Given(_drawn(refit, refit.sites, noise), weights, with_scores(cohort, scores))
        return replicated.outcomes(result.model, given, baseline)

    survival = [Given(words.sites, weights, cohort)] if cohort.follow_up else []
    known = _strata_are_known(subjects)
    return Observed(subjects.index, cohort, [words], survival, outcomes if known else None)


def _are_the_same(first: Cohort, second: Cohort) -> bool:
    return (
        first.follow_up is not None
        and np.array_equal(first.outcomes.time, second.outcomes.time)
        and not (first.counts != second.counts).nnz
    )
