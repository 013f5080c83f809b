"""How uncertain a prediction is: bands around survival curves, and draws of risks."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pyro_survlda.arguments import normal_quantile, one_of, whole_number
from pyro_survlda.errors import InputError, warn
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.posteriors.subject_spread import draw_weights, even_weights
from pyro_survlda.results.inputs import Subjects
from pyro_survlda.results.limits import require_room_for_result
from pyro_survlda.results.predictions import curve_times
from pyro_survlda.results.result import Result
from pyro_survlda.tensors import Cohort, Sites

_ADDS_OWN_WEIGHTS = {"findings": False, "subject": True}
_NUDGE = 1e-4
_REFIT = (
    "This model comes from a file of format version 1, which does not say how far its risks may "
    "be off. Refit it to have bands and draws of risk."
)


def predict_survival_interval(
    result: Result, X: Any, times: Any = None, prob: float = 0.95, kind: str = "findings"
) -> pd.DataFrame:
    """Curves with pointwise bands, as rows of `subject`, `time`, `survival`, `lower`, `upper`.

    Parameters
    ----------
    kind : "findings" covers the true survival of all subjects with these findings. It carries the
        error of the coefficients, the baseline, the guide and the direct term. "subject" adds the
        spread of this subject's own topic weights, which their findings do not pin down.
    """
    return bands_of(result, result.inputs.read(X), times, prob, kind)


def bands_of(
    result: Result, subjects: Subjects, times: Any, prob: float, kind: str
) -> pd.DataFrame:
    z, adds_own = normal_quantile(prob), one_of("kind", kind, _ADDS_OWN_WEIGHTS)
    grid = curve_times(result, subjects, times, n_values=5)
    if result.risk_error is None:
        warn(_REFIT)
    n_points = 2 * len(result.names) + 64  # of each subject's own weights
    n_curves = max(len(result.survival.sites["beta"]), n_points * adds_own)
    bands, words = np.empty((3, len(subjects), len(grid))), subjects.cohort() if adds_own else None
    for rows, cohort, weights in result.chunks(subjects, len(grid) * n_curves):
        hazard, variance = _hazard_and_variance(result, cohort, weights, grid)
        if words is not None:
            part = _part(words, rows)
            own = even_weights(result.guide, part, n_points).double()
            logs = _log_hazard(result, _topic_sites(result), torch.cat([weights, own]), part, grid)
            variance = variance + (logs[1:] - logs[0]).square().mean(0)
        factor = (z * variance.sqrt()).clamp(max=500).exp()
        bands[:, rows] = (-torch.stack([hazard, hazard * factor, hazard / factor])).exp().numpy()
    values = dict(zip(("survival", "lower", "upper"), map(np.ravel, bands), strict=True))
    subject = subjects.index.to_flat_index().repeat(len(grid))
    time = np.tile(grid.numpy(), len(subjects))
    return pd.DataFrame({"subject": subject, "time": time, **values}, copy=False)


def predict_risk_draws(
    result: Result, X: Any, draws: int = 1000, kind: str = "findings"
) -> pd.DataFrame:
    """Draws x subjects, around the risks of `predict`; `kind` is as for the survival bands.

    Subjects share each draw of the coefficients. The rest of the error is drawn for each alone, so
    a mean over similar subjects is less certain than these draws say.
    """
    draws, adds_own = whole_number("draws", draws, 1), one_of("kind", kind, _ADDS_OWN_WEIGHTS)
    if result.risk_error is None:
        raise InputError(_REFIT)
    subjects, survival, fit = result.inputs.read(X), result.model.survival, result.survival
    require_room_for_result(len(subjects), draws, "draws")
    found, words = np.empty((draws, len(subjects))), subjects.cohort() if adds_own else None
    width = draws * len(result.names) if adds_own else draws
    with isolated(result.seed, fit.scales.device):
        shared = torch.randn(draws, len(fit.scales), dtype=torch.float64)
        for rows, cohort, weights in result.chunks(subjects, width):
            risks = survival.risk(fit.sites, weights, cohort)
            errors = shared @ fit.displacements(risks - result.risk_error.mean_risks[:, None])
            errors += torch.randn_like(errors) * result.risk_error.of(cohort)
            if words is not None:
                own = draw_weights(result.guide, _part(words, rows), draws).double()
                own = survival.topic_risk(_topic_sites(result), torch.cat([weights, own]))
                errors += own[1:] - own[0]
            found[:, rows] = (risks[0] - result.mean_risk + errors).numpy()
    return pd.DataFrame(found, pd.RangeIndex(draws, name="draw"), subjects.index, copy=False)


def _hazard_and_variance(
    result: Result, cohort: Cohort, weights: Tensor, grid: Tensor
) -> tuple[Tensor, Tensor]:
    """(subjects, times): the cumulative hazard, and the variance of its log given the findings."""
    survival, sites = result.model.survival, result.survival.sites | result.spread_baseline
    hazards = survival.cumulative_hazard(sites, weights, cohort, result.model.layout, grid)
    if result.risk_error is None:
        return hazards[0], torch.full_like(hazards[0], torch.nan)
    logs = _log(hazards)
    variance = result.survival.displacements(logs).square().sum(0)
    variance = variance + survival.baseline_variance(sites, cohort, grid)
    # Weights sum to 1, so adding to every β adds as much to every risk, in any survival model.
    raised = result.sites | {"beta": result.sites["beta"] + _NUDGE}
    slope = (_log_hazard(result, raised, weights, cohort, grid)[0] - logs[0]) / _NUDGE
    return hazards[0], variance + (slope * result.risk_error.of(cohort)[:, None]).square()


def _topic_sites(result: Result) -> Sites:
    """The topics' whole effect. Beside the direct term they show only a part of it.

    The baseline is the predicting model's, which changes a log hazard's level and not its spread.
    """
    return {
        name: value[:1] for name, value in result.topic_survival.sites.items()
    } | result.baseline


def _part(cohort: Cohort, rows: slice) -> Cohort:
    return cohort.take(torch.arange(*rows.indices(len(cohort))))


def _log_hazard(
    result: Result, sites: Sites, weights: Tensor, cohort: Cohort, grid: Tensor
) -> Tensor:
    model = result.model
    return _log(model.survival.cumulative_hazard(sites, weights, cohort, model.layout, grid))


def _log(hazards: Tensor) -> Tensor:
    return hazards.clamp(1e-300, 1e300).log()
