"""This package's side of each comparison, and the plain Pyro loop that replicas replace."""

from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np
import pyro
import torch
from pyro.infer import SVI, Trace_ELBO

from experiments.speed import cohorts
from experiments.speed.cohorts import FIT, N_TOPICS
from experiments.speed.timing import Work, command, concordance
from pyro_survlda import SurvLDA, start_guide
from pyro_survlda.guides import Penalty
from pyro_survlda.inference.folds import N_FOLDS
from pyro_survlda.inference.training.batches import Batches

FIXED = {"n_topics": 4, "eta": 100, "penalty": 1}
_LOOP_SAMPLE = 10


def fixed_model(quick: bool, **options: Any) -> SurvLDA:
    return SurvLDA(**FIXED | {"n_steps": 5 if quick else None} | options)


def default_fit(quick: bool, table: str = "support1") -> Work:
    return _table_fit(SurvLDA(n_steps=5 if quick else None), cohorts.table(quick, table))


def fixed_fit(quick: bool) -> Work:
    return _table_fit(fixed_model(quick), cohorts.registry(quick))


def replicas(quick: bool) -> Work:
    """The whole fit, so also the replicas on all rows, the scoring, intervals and stability."""
    return _table_fit(SurvLDA(**_grid(quick)), cohorts.table(quick))


def plain_loop(quick: bool) -> Work:
    """Stock SVI on one replica at a time, with the same model, batches and number of steps.

    Ten of the fits are timed, spread evenly over the grid. Its concordance is their mean.
    """
    (train, test), grid = cohorts.table(quick), _grid(quick)
    fits = list(product(grid["n_topics"], grid["eta"], grid["penalty"], range(N_FOLDS)))
    sample = [
        fits[i] for i in np.linspace(0, len(fits) - 1, 2 if quick else _LOOP_SAMPLE, dtype=int)
    ]
    fitted = SurvLDA(2, eta=1, penalty=1, n_steps=1).fit(train, **FIT)
    cohort, unit = fitted.encode(train), fitted.guide_.penalty
    assert unit is not None
    pyro.set_rng_seed(0)
    batches, folds = Batches.sized_for(cohort), torch.arange(len(cohort)) % N_FOLDS

    @pyro.validation_enabled(False)
    def fit(n_topics: int, eta: float, penalty: float, fold: int) -> Any:
        pyro.clear_param_store()
        layout = replace(fitted.model_.layout, n_topics=n_topics)
        model = replace(fitted.model_, layout=layout, eta=eta)
        guide = start_guide(model, cohort)
        guide.penalty = Penalty(penalty * unit.precision)
        svi = SVI(model, guide, pyro.optim.Adam({"lr": 0.05}), Trace_ELBO(max_plate_nesting=2))
        for batch in islice(batches.cycle((folds != fold).float()[None]), grid["n_steps"]):
            svi.step(batch)
        return guide

    @torch.no_grad()
    def accuracy(guides: list[Any]) -> float:
        new = fitted.encode(test)
        risks = [g.model.survival.risk(g.estimates(), g.topic_weights(new), new) for g in guides]
        return float(np.mean([concordance(test, risk[0]) for risk in risks]))

    return Work(lambda: [fit(*settings) for settings in sample], accuracy, len(fits) / len(sample))


def reports_fit(quick: bool) -> Work:
    return _counts_fit(fixed_model(quick, n_topics=N_TOPICS, eta=300), cohorts.reports(quick))


def sparse_fit(quick: bool, size: int) -> Work:
    return _counts_fit(fixed_model(quick, n_topics=N_TOPICS), cohorts.documents(size, quick))


def prediction(quick: bool, call: str, **arguments: Any) -> Work:
    train, test = cohorts.registry(quick)
    model, rows = fixed_model(quick).fit(train[:10_000], **FIT), cohorts.new_rows(test, quick)
    return Work(lambda: getattr(model, call)(rows, **arguments), lambda _: model.score(test))


def show_help(quick: bool) -> Work:
    return Work(lambda: command("-m", "pyro_survlda", "--help"))


def _grid(quick: bool) -> dict[str, Any]:
    if quick:
        return {"n_topics": [2], "eta": [10, 100], "penalty": [1], "n_steps": 5}
    penalties = [0.125, 0.25, 0.5, 1, 2, 4]
    return {
        "n_topics": [2, 3, 4, 5, 6],
        "eta": [3, 10, 30, 100],
        "penalty": penalties,
        "n_steps": 60,
    }


def _table_fit(model: SurvLDA, data: cohorts.Frames) -> Work:
    return Work(lambda: model.fit(data[0], **FIT).summary(), lambda _: model.score(data[1]))


def _counts_fit(model: SurvLDA, data: cohorts.Counts) -> Work:
    return Work(lambda: model.fit(*data[:2]).summary(), lambda _: model.score(*data[2:]))
