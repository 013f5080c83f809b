"""A whole fit: the search, the cross-fitted survival model, and the topics' stability."""

from dataclasses import dataclass, replace

import numpy as np

from pyro_survlda.guides.sites import topic_axes
from pyro_survlda.inference.cross_fitting import CrossFit, cross_fit
from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.refit import Refit
from pyro_survlda.inference.search.grid import Grid, search
from pyro_survlda.inference.search.selection import Rule, choose, optimism
from pyro_survlda.inference.search.trials import Trial, held_out_concordance
from pyro_survlda.inference.stability import Stability, measure_stability
from pyro_survlda.inference.workers.pool import Workers


@dataclass(frozen=True)
class Fit:
    """Topics are in rising risk, except in the trials: topic j was `order[j]` in `chosen`."""

    trials: list[Trial]
    chosen: Trial
    cv_concordance: float
    cv_error: float
    final: CrossFit
    order: list[int]
    stability: Stability


def fit(problem: Problem, grid: Grid, rule: Rule, workers: Workers) -> Fit:
    with isolated(problem.seed, problem.cohort.device):
        topic_axes(problem.template)  # refuses, before training, sites that cannot be reordered
    trials, n_spare = search(problem, grid, rule, workers)
    chosen = choose(trials, rule)
    with isolated(problem.seed, problem.cohort.device):
        final = cross_fit(problem, chosen.guide, grid.direct and chosen.setting.eta > 0)
        final, order = _in_rising_risk(final, problem)
    stability = measure_stability(problem, final.guide, n_spare, workers)
    if final.direct is not None and 0 in final.direct.risks:
        # The direct term makes up for what a setting's topics miss, so the choice adds no luck.
        risks = final.risks[0, problem.designs.scored_rows]
        concordance, influence = held_out_concordance(problem, risks)
    else:
        concordance = float(chosen.concordances[0]) - optimism(trials, rule, problem.seed)
        influence = chosen.influences[0]
    error = float(np.linalg.norm(influence))
    return Fit(trials, chosen, concordance, error, final, order, stability)


def _in_rising_risk(found: CrossFit, problem: Problem) -> tuple[CrossFit, list[int]]:
    model, axes = found.guide.model, topic_axes(found.guide.model)
    weights, case_weights = found.weights.double()[None], problem.cohort.subject_weights
    effects = topic_effects(model.survival, found.topic_survival.sites, weights, case_weights)
    order = effects[0].argsort(stable=True)

    def reordered(fit: Refit) -> Refit:
        sites = dict(fit.sites)
        for name in sites:
            for axis in axes.get(name, ()):
                sites[name] = sites[name].index_select(axis, order)
        return replace(fit, sites=sites)

    ordered = replace(
        found,
        guide=found.guide.reordered(order),
        weights=found.weights[:, order],
        agreement=found.agreement[order],
        topic_survival=reordered(found.topic_survival),
        survival=reordered(found.survival),
    )
    return ordered, order.tolist()
