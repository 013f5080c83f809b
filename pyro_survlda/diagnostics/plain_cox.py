"""A ridge-penalised Cox model on the guide's features: the plain alternative to topics."""

import torch
from torch import Tensor

from pyro_survlda.inference.folds import N_FOLDS
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.training.adam import Adam
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.survival.base import BETA_SCALE
from pyro_survlda.tensors import Cohort

# Each penalty is given by the standard deviation of the log hazard that it expects.
_RISK_SPREADS = torch.tensor([0.1, 0.25, 0.6, 1.5])
# Two passes over the batches, within these limits, land within 5% of the exact ridge fit's risks.
_FEWEST_STEPS, _MOST_STEPS = 90, 500
_RATE = 0.3  # in prior standard deviations


def cross_validated_risks(cohort: Cohort, folds: Tensor, seed: int) -> Tensor:
    """Each subject's risk from a fit without their fold, at the other folds' best penalty."""
    with isolated(seed, cohort.device):
        case_weights = (folds != torch.arange(N_FOLDS)[:, None]) * cohort.subject_weights
        scales = _RISK_SPREADS / cohort.features.variance.sum().clamp(min=1e-12).sqrt()
        coefficients = fit_ridge(
            cohort, case_weights.repeat_interleave(len(scales), 0), scales.repeat(N_FOLDS)
        )
        held_out, fits = [], []
        for fold, own in enumerate(coefficients.split(len(scales))):
            rows = (folds == fold).nonzero()[:, 0]
            part = cohort.take(rows)
            held_out.append((rows, _risk(own, part)))
            fits.append(partial_log_likelihood(held_out[-1][1], part.risk_sets("efron")))
        result = torch.empty(len(cohort))
        for (rows, risks), fit in zip(held_out, fits, strict=True):
            result[rows] = risks[(sum(fits) - fit).argmax()]
        return result


def fit_ridge(cohort: Cohort, case_weights: Tensor, scales: Tensor) -> Tensor:
    """(replicas, features + adjusters), under (replicas, subjects) weights.

    `scales` holds each replica's prior standard deviation of a feature's coefficient.
    """
    n_adjusters = 0 if cohort.adjusters is None else cohort.adjusters.shape[1]
    shape = len(scales), cohort.features.width
    priors = torch.cat(
        [scales[:, None].expand(shape), torch.full((shape[0], n_adjusters), BETA_SCALE)], 1
    )
    coefficients = torch.zeros_like(priors, requires_grad=True)
    # Adam moves all coefficients at once, so no step may shift the risk by much.
    widest = 0.5 / cohort.features.variance.sum().clamp(min=1e-12).sqrt()
    rates = _RATE * priors.clamp(max=widest)
    rates[:, shape[1] :] = 0.1
    adam, batches = Adam({coefficients: rates}), Batches.sized_for(cohort)
    n_steps = min(max(_FEWEST_STEPS, 2 * len(batches)), _MOST_STEPS)
    for step, batch in zip(range(n_steps), batches.cycle(case_weights), strict=False):
        fit = partial_log_likelihood(_risk(coefficients, batch), batch.risk_sets("efron"))
        ((coefficients / priors).square().sum() / 2 - batch.scale * fit.sum()).backward()
        adam.pace = min(1, 1.5 * (1 - step / n_steps)) ** 2
        adam([coefficients])
    return coefficients.detach()


def _risk(coefficients: Tensor, cohort: Cohort) -> Tensor:
    width = cohort.features.width
    risk = cohort.features.project(coefficients[:, :width])
    return risk if cohort.adjusters is None else risk + coefficients[:, width:] @ cohort.adjusters.T
