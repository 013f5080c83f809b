"""A whole fit: the search, the cross-fitted survival model, and the topics' stability."""

from dataclasses import dataclass, replace

import torch

from pyro_survlda.guides.sites import topic_axes
from pyro_survlda.inference.cross_fitting import CrossFit, cross_fit
from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.search.grid import Grid, search
from pyro_survlda.inference.search.selection import Rule, choose, optimism
from pyro_survlda.inference.search.trials import Trial
from pyro_survlda.inference.stability import Stability, measure_stability
from pyro_survlda.inference.workers.pool import Workers


@dataclass(frozen=True)
class Fit:
    """Topics are in rising risk, except in the trials: topic j was `order[j]` in `chosen`."""

    trials: list[Trial]
    chosen: Trial
    cv_concordance: float
    final: CrossFit
    order: list[int]
    stability: Stability


def fit(problem: Problem, grid: Grid, rule: Rule, workers: Workers) -> Fit:
    with isolated(problem.seed, problem.cohort.device):
        topic_axes(problem.template)  # refuses, before training, sites that cannot be reordered
    trials = search(problem, grid, rule, workers)
    chosen = choose(trials, rule)
    with isolated(problem.seed, problem.cohort.device):
        final, order = _in_rising_risk(cross_fit(problem, chosen.guide), problem)
    stability = measure_stability(problem, final.guide, workers)
    concordance = float(chosen.concordances[0]) - optimism(trials, rule, problem.seed)
    return Fit(trials, chosen, concordance, final, order, stability)


def _in_rising_risk(found: CrossFit, problem: Problem) -> tuple[CrossFit, list[int]]:
    model, sites = found.guide.model, dict(found.survival.sites)
    weights, case_weights = found.weights.double()[None], problem.cohort.subject_weights
    order = topic_effects(model.survival, sites, weights, case_weights)[0].argsort(stable=True)
    for name, axes in topic_axes(model).items():
        for axis in axes if name in sites else ():
            sites[name] = torch.index_select(sites[name], axis, order)
    ordered = CrossFit(
        found.guide.reordered(order),
        found.weights[:, order],
        found.risks,
        found.agreement[order],
        replace(found.survival, sites=sites),
    )
    return ordered, order.tolist()
