"""Fitting a model's baseline to another cohort, while its topics and their effects stay."""

import copy
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar

from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.results.result import Result
from pyro_survlda.tensors import Sites

_LARGEST_SHIFT = 10.0  # in log hazard; a cause without events would otherwise fall for ever


@one_thread()
@torch.no_grad()
def recalibrated(result: Result) -> Result:
    """To the subjects of `result.record`. Each subject's `predict` stays as it is."""
    return _with_new_baseline(result) if result.baseline else _with_shifted_risk(result)


def _with_new_baseline(result: Result) -> Result:
    record, guide = result.training, copy.deepcopy(result.guide)
    weights, survival = torch.from_numpy(record.weights)[None], result.model.survival
    ends = np.zeros(result.model.layout.n_strata)  # nothing is known of a stratum that is absent
    strata = record.cohort.strata
    np.maximum.at(ends, record.outcomes.strata if strata is None else strata, record.outcomes.time)
    guide.model = replace(guide.model, layout=replace(guide.model.layout, follow_up_ends=ends))
    return replace(
        result,
        guide=guide,
        baseline=survival.baseline(result.sites, weights, record.predicting),
        spread_baseline=survival.baseline(result.survival.sites, weights, record.predicting),
        times=np.unique(result.times.clip(max=ends.max())),
    )


def _with_shifted_risk(result: Result) -> Result:
    """A parametric baseline keeps its shape. Topic weights sum to 1, so β can carry the shift."""
    record, model = result.training, result.model
    weights, sites, shifts = torch.from_numpy(record.weights)[None], result.survival.sites, []

    def shifted(sites: Sites, cause: int, shift: float) -> Sites:
        own = model.survival.by_cause(sites)[cause]
        return model.survival.by_cause(own | {"beta": own["beta"] + shift})[cause]

    def loss(shift: float, cause: int) -> float:
        estimate = shifted({name: value[:1] for name, value in sites.items()}, cause, shift)
        return -float(
            model.survival.log_likelihood(estimate, weights, record.predicting, model.layout)
        )

    for cause in range(1 + len(result.competing)):
        best = minimize_scalar(loss, bounds=(-_LARGEST_SHIFT, _LARGEST_SHIFT), args=(cause,))
        shifts.append(float(best.x))
        sites = shifted(sites, cause, shifts[-1])
    competing = zip(result.competing, shifts[1:], strict=True)
    return replace(
        result,
        survival=replace(result.survival, sites=sites),
        mean_risk=result.mean_risk + shifts[0],
        competing=[replace(own, mean_risk=own.mean_risk + shift) for own, shift in competing],
    )
