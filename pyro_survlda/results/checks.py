"""Checks of the fit, on out-of-fold weights."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import pad

from pyro_survlda.arguments import normal_quantile, whole_number
from pyro_survlda.diagnostics.plain_cox import cross_validated_risks
from pyro_survlda.diagnostics.proportional_hazards import trend_statistics
from pyro_survlda.errors import InputError
from pyro_survlda.inference.folds import by_fold
from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.metrics.concordance import risk_influence
from pyro_survlda.results.causes import of_cause
from pyro_survlda.results.result import Result
from pyro_survlda.results.time_scale import read_times
from pyro_survlda.risk.curves import event_free
from pyro_survlda.survival.cause_specific import MOST_INTERVALS

_CHUNK_CELLS = 2**20
_ENTRY_STEPS = 100
# Each fold's outcomes train the other folds' models, which doubles the variance under noise.
_SHARED_TRAINING = 2**0.5


def check_proportional_hazards(result: Result) -> pd.DataFrame:
    """A row per topic: `test_statistic` and `p`, small where its effect changes with time.

    This is Grambsch and Therneau's test on ranked times, as in lifelines, for a Cox model on
    the out-of-fold weights with the strata and adjusting terms. A topic's effect is that of
    more of it, the others shrinking in proportion. `p` is not corrected for several topics.
    """
    cohort, weights = result.training.cohort, torch.tensor(result.training.weights)
    # Weights sum to 1, so the last topic is left out as the reference.
    contrasts = torch.eye(len(result.names)) - torch.tensor(result.figures.mean_weight)
    contrasts, covariates = contrasts[:, :-1], weights[:, :-1]
    if cohort.adjusters is not None:
        covariates = torch.cat([covariates, cohort.adjusters], 1)
        contrasts = pad(contrasts, (0, cohort.adjusters.shape[1]))
    with one_thread():
        statistic = trend_statistics(covariates, cohort, contrasts)
    p = torch.erfc((statistic / 2).sqrt())
    return pd.DataFrame({"test_statistic": statistic.numpy(), "p": p.numpy()}, result.topics)


def check_calibration(
    result: Result, n_groups: int = 4, times: Any = None, prob: float = 0.95, cause: Any = None
) -> pd.DataFrame:
    """Predicted against Kaplan-Meier survival, in equal groups of rising out-of-fold risk.

    `times` defaults to the deciles of the training event times. With competing events, both
    shares are 1 less the cumulative incidence of `cause`, and the observed one is Aalen-Johansen's.

    Returns
    -------
    Rows of `group` (from 1), its size `n`, `time`, the mean `predicted` survival, and the
    `observed` survival with its `lower` and `upper` limit, which are NaN past the group's
    follow-up.
    """
    result = of_cause(result, cause)
    record = result.training
    if whole_number("n_groups", n_groups, 1) > len(record.risk):
        raise InputError(f"n_groups is {n_groups}, but there are {len(record.risk)} subjects.")
    deciles = np.unique(result.model.layout.time_grid.numpy()[:9])
    grid = read_times(deciles if times is None else times)
    cuts = np.quantile(record.risk, np.arange(1, n_groups) / n_groups)
    groups = np.unique(np.searchsorted(cuts, record.risk), return_inverse=True)[1]
    outcomes, tables = record.cohort.checked_outcomes(), []
    for group in range(groups.max() + 1):
        rows = np.flatnonzero(groups == group)
        observed, lower, upper = event_free(outcomes[rows], grid, prob)
        table = {"group": group + 1, "n": len(rows), "time": grid}
        table["predicted"] = _expected_curve(result, rows, outcomes.start[rows], grid)
        table |= {"observed": observed, "lower": lower, "upper": upper}
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def compare_with_cox(result: Result, prob: float = 0.95) -> pd.DataFrame:
    """The cross-validated concordance beside that of a ridge Cox model without topics.

    The Cox model has the same features, adjusting terms, strata and folds.

    Returns
    -------
    `concordance`, `lower` and `upper` for "SurvLDA" (which is `cv_concordance_`), "penalised
    Cox" and their paired "difference".
    """
    record = result.training
    plain = cross_validated_risks(record.cohort, torch.tensor(record.folds))
    return paired_concordance(result, "penalised Cox", plain.double().numpy(), prob)


def paired_concordance(result: Result, name: str, risks: np.ndarray, prob: float) -> pd.DataFrame:
    """The model beside another, whose `risks` were cross-validated on the same folds."""
    record, z = result.training, normal_quantile(prob) * _SHARED_TRAINING
    outcomes, rows = by_fold(record.cohort, record.folds), record.scored
    with np.errstate(invalid="ignore", divide="ignore"):
        ours = risk_influence(outcomes[rows], record.risk[rows])[1]
        concordance, theirs = risk_influence(outcomes[rows], risks[rows])
    estimate = np.array([result.cv_concordance, concordance, result.cv_concordance - concordance])
    margin = z * np.array([outcomes[rows].standard_error(v) for v in (ours, theirs, ours - theirs)])
    lower, upper = np.clip([estimate - margin, estimate + margin], [0, 0, -1], 1)
    return pd.DataFrame(
        {"concordance": estimate, "lower": lower, "upper": upper},
        pd.Index(["SurvLDA", name, "difference"], name="model"),
    )


def _expected_curve(
    result: Result, rows: np.ndarray, entry: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """What `event_free` estimates in these subjects if the model is right.

    Without delayed entry it is the mean of their curves. With it, each subject joins the mean
    on entering, so it is a product over short intervals of the share expected to last. Likewise
    a stratum leaves the mean when its follow-up ends.
    """
    record, model = result.training, result.model
    late, ends = entry[entry > 0], model.layout.follow_up_ends
    late = late if ends is None or len(ends) == 1 else np.append(late, ends)
    joins = (
        np.quantile(late, np.linspace(0, 1, _ENTRY_STEPS), method="nearest") if len(late) else []
    )
    grid = torch.tensor(np.union1d(times, joins))
    joined = torch.searchsorted(grid, torch.tensor(entry), right=True)[:, None]
    weights, case_weights = torch.from_numpy(record.weights), record.cohort.subject_weights[0]
    starting, leaving = torch.zeros_like(grid), grid.new_zeros(len(result.causes), len(grid))
    n_known = torch.zeros_like(grid)
    size = max(16, _CHUNK_CELLS // (len(grid) + (len(leaving) - 1) * MOST_INTERVALS))
    with one_thread(), torch.no_grad():
        for part, first in zip(torch.tensor(rows).split(size), joined.split(size), strict=True):
            incidence = model.survival.cumulative_incidence(
                result.sites, weights[None, part], record.predicting.take(part), model.layout, grid
            )
            incidence = pad(incidence[0], (1, 0))  # (causes, subjects, 1 + times)
            free = 1 - incidence.sum(0)
            # Each subject's curves are conditional on having lasted until their entry.
            scale = case_weights[part, None] / free.gather(1, first).clamp(min=1e-12)
            is_known = (first <= torch.arange(len(grid))) & ~free[:, 1:].isnan()
            starting += (scale * free[:, :-1]).where(is_known, 0).sum(0)
            leaving += (scale * incidence.diff()).where(is_known, 0).sum(1)
            n_known += is_known.sum(0)
    hazards = (leaving / starting).nan_to_num(0.0)
    free = pad((1 - hazards.sum(0))[:-1].cumprod(0), (1, 0), value=1.0)
    curve = (1 - (free * hazards[0]).cumsum(0)).where(
        n_known.flip(0).cumsum(0).flip(0) > 0, torch.nan
    )
    return curve.numpy()[np.searchsorted(grid.numpy(), times)]
