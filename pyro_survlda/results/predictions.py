"""Topic weights, risks and curves for new subjects, whose columns are matched by name."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from pyro_survlda import metrics
from pyro_survlda.data.labels import quote, select_columns
from pyro_survlda.errors import InputError, Option
from pyro_survlda.results.causes import may_compete, of_cause, position_of
from pyro_survlda.results.inputs import Subjects
from pyro_survlda.results.limits import require_room_for_result
from pyro_survlda.results.result import Result
from pyro_survlda.results.time_scale import read_times
from pyro_survlda.risk.outcomes import Outcomes
from pyro_survlda.survival.cause_specific import MOST_INTERVALS


def transform(result: Result, X: Any) -> pd.DataFrame:
    """Each subject's topic weights: subjects x topics, with rows that sum to 1."""
    subjects = result.inputs.read(X)
    found = np.empty((len(result.names), len(subjects)))
    for rows, _, weights in result.chunks(subjects, for_risk=False):
        found[:, rows] = weights[0].T.numpy()
    return pd.DataFrame(found.T, subjects.index, result.topics, copy=False)


def predict(result: Result, X: Any) -> np.ndarray:
    """Risks against the average training subject; higher means an earlier event.

    For Cox this is the log hazard ratio.
    """
    return risks_of(result, result.inputs.read(X))


def predict_cumulative_hazard(result: Result, X: Any, times: Any = None) -> pd.DataFrame:
    """Times x subjects. `times` defaults to at most 200 of the training event times."""
    return _curves(result, result.inputs.read(X), times, as_survival=False)


def predict_survival_function(result: Result, X: Any, times: Any = None) -> pd.DataFrame:
    """Times x subjects. `times` defaults to at most 200 of the training event times."""
    return _curves(result, result.inputs.read(X), times, as_survival=True)


def predict_cumulative_incidence(
    result: Result, X: Any, times: Any = None, cause: Any = None
) -> pd.DataFrame:
    """Times x subjects: the probability of having had the event, despite competing ones.

    `cause` is the event's value or one of the `competing_value`s given to `fit`; None is the event.
    """
    if others := may_compete(result):
        raise InputError(
            f"The fit counted {quote(others)} as censored. If one of them rules the event out, as "
            "a death from another cause does, 1 - survival overstates its probability. Refit with ",
            Option("competing_value"),
            " naming those that do, or with ",
            Option("competing_value", []),
            " if none does.",
        )
    return _incidence(result, result.inputs.read(X), times, position_of(result, cause))


def event_free_curves(result: Result, subjects: Subjects, times: Any) -> pd.DataFrame:
    """Times x subjects: survival, or with competing events 1 less the cumulative incidence."""
    return 1 - _incidence(result, subjects, times, 0)


def predict_median(result: Result, X: Any) -> pd.Series:
    """The first time at which survival is one half or less; `inf` where it stays above."""
    model = result.model
    subjects = result.inputs.read(X)
    subjects.require_known_strata()
    medians = np.empty(len(subjects))
    for rows, cohort, weights in result.chunks(subjects, 320):
        medians[rows] = model.survival.median(result.sites, weights, cohort, model.layout).numpy()
    return pd.Series(medians, subjects.index, name="median")


def predict_words(result: Result, X: Any) -> pd.DataFrame:
    """Subjects x words: each subject's word probabilities."""
    subjects, words = result.inputs.read(X), result.words
    require_room_for_result(len(subjects), len(words), "words")
    sites, found = result.guide.estimates(), np.empty((len(subjects), len(words)))
    sites = {name: value.double() for name, value in sites.items()}
    for rows, cohort, weights in result.chunks(subjects, len(words), for_risk=False):
        content = None if cohort.content is None else cohort.content.double()
        chunk = replace(cohort, content=content)
        found[rows] = result.model.words(sites, weights, chunk).probs[0].numpy()
    return pd.DataFrame(found, subjects.index, words, copy=False)


def score(result: Result, X: Any, y: Any = None) -> float:
    """Harrell's concordance, within strata if the model has them."""
    subjects, outcomes = result.inputs.read_with_outcomes(X, y)
    return metrics.harrell_concordance(
        outcomes.time, outcomes.event, risks_of(result, subjects), **_design(subjects, outcomes)
    )


def evaluate(
    result: Result,
    X: Any,
    y: Any = None,
    *,
    times: Any = None,
    compare: Any = None,
    cause: Any = None,
) -> pd.DataFrame:
    """Validate on new subjects: rows of `metric`, `time`, `estimate`, `lower` and `upper`.

    Parameters
    ----------
    times : when to compute the Brier score; by default the deciles of the training event times.
    compare : an existing score (higher is earlier) to set against the model's: a column of
        `X`, a series with `X`'s index, or an array in `X`'s order. It may have gaps.
    cause : a `competing_value` to judge in place of the event. With competing events, Brier scores
        judge the cumulative incidence, and the other rows count those events as censoring.
    """
    result = of_cause(result, cause)
    subjects, outcomes = result.inputs.read_with_outcomes(X, y)
    grid = result.model.layout.time_grid.numpy()[:9] if times is None else times
    curves = event_free_curves(result, subjects, grid)
    return metrics.evaluate_predictions(
        outcomes.time,
        outcomes.cause,
        risks_of(result, subjects),
        curves[~curves.index.duplicated()].sort_index(),
        compare=None if compare is None else existing_score(X, compare)[outcomes.rows],
        cluster=outcomes.cluster,
        competing=True,
        **_design(subjects, outcomes),
    )


def risks_of(result: Result, subjects: Subjects) -> np.ndarray:
    risks, sites = np.empty(len(subjects)), result.sites
    for rows, cohort, weights in result.chunks(subjects):
        risks[rows] = result.model.survival.risk(sites, weights, cohort)[0].numpy()
    return risks - result.mean_risk


def _curves(result: Result, subjects: Subjects, times: Any, as_survival: bool) -> pd.DataFrame:
    model, sites, grid = result.model, result.sites, curve_times(result, subjects, times)
    curves = np.empty((len(subjects), len(grid)))
    for rows, cohort, weights in result.chunks(subjects, 2 * len(grid)):
        hazard = model.survival.cumulative_hazard(sites, weights, cohort, model.layout, grid)[0]
        curves[rows] = (hazard.neg_().exp_() if as_survival else hazard).numpy()
    return pd.DataFrame(curves.T, pd.Index(grid.numpy(), name="time"), subjects.index, copy=False)


def _incidence(result: Result, subjects: Subjects, times: Any, position: int) -> pd.DataFrame:
    model, sites, grid = result.model, result.sites, curve_times(result, subjects, times)
    curves, n_competing = np.empty((len(subjects), len(grid))), len(result.causes) - 1
    for rows, cohort, weights in result.chunks(
        subjects, 10 * len(grid) + n_competing * MOST_INTERVALS
    ):
        found = model.survival.cumulative_incidence(sites, weights, cohort, model.layout, grid)
        curves[rows] = found[0, position].numpy()
    return pd.DataFrame(curves.T, pd.Index(grid.numpy(), name="time"), subjects.index, copy=False)


def curve_times(result: Result, subjects: Subjects, times: Any, n_values: int = 1) -> torch.Tensor:
    subjects.require_known_strata()
    grid = read_times(result.times if times is None else times)
    require_room_for_result(len(subjects), n_values * len(grid), "values")
    return torch.from_numpy(grid)


def _design(subjects: Subjects, outcomes: Outcomes) -> dict[str, Any]:
    strata = subjects.terms["strata"].numpy() if "strata" in subjects.terms else None
    return {"entry": outcomes.entry, "strata": strata, "weights": outcomes.weights}


def existing_score(X: Any, compare: Any) -> np.ndarray:
    if not pd.api.types.is_list_like(compare):
        [compare] = select_columns(X, [compare], "compare")
    is_labelled = isinstance(compare, pd.Series) and isinstance(X, pd.DataFrame)
    if is_labelled and not compare.index.equals(X.index):
        if not compare.index.is_unique or not X.index.isin(compare.index).any():
            raise InputError("compare cannot be matched to X by label; give it X's index.")
        compare = compare.reindex(X.index)
    if len(compare) != np.shape(X)[0]:
        raise InputError(f"compare has {len(compare)} values, but X has {np.shape(X)[0]} rows.")
    return np.asarray(compare)
