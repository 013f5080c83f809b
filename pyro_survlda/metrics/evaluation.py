"""All the measures of one validation, with their intervals."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyro_survlda.arguments import normal_quantile
from pyro_survlda.errors import InputError
from pyro_survlda.metrics.brier import SquaredErrors, average_over_time
from pyro_survlda.metrics.calibration import slope_influence
from pyro_survlda.metrics.concordance import (
    Influence,
    curve_influence,
    risk_influence,
    uno_emphasis,
)
from pyro_survlda.metrics.inputs import read_curves
from pyro_survlda.risk.outcomes import Outcomes, read_numbers

_BLOCKS, _DRAWS_PER_BLOCK = 10, 20  # the Brier bootstrap, in blocks to bound its memory
_SIGNED = ("calibration_slope", "concordance_difference")
_Row = tuple[str, float, float, float]  # metric, time, estimate, standard error


def evaluate_predictions(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    survival: pd.DataFrame,
    *,
    compare: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    competing: bool = False,
    prob: float = 0.95,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Judge predictions on subjects that the model has not seen.

    The censoring curve is estimated on these subjects, over all strata, and assumes that neither
    censoring nor entry depends on the features. Intervals are normal ones: standard errors come
    from the infinitesimal jackknife, and for Brier scores from a Bayesian bootstrap that also
    re-estimates the censoring curve. Weights are sampling weights, so their scale has no effect.

    Parameters
    ----------
    time, event, risk, entry, strata, weights
        As in `harrell_concordance`.
    survival : DataFrame of shape (times, subjects)
        Predicted survival, indexed by rising times.
    compare : array-like of shape (subjects,), optional
        An existing score, higher for an earlier event. Subjects without one are left out of the
        comparison only.
    cluster : array-like of shape (subjects,), optional
        Labels of the rows that belong together, which the intervals take as one.
    competing : bool
        Whether `event` may also hold 2 and up, for competing events. `survival` is then 1 less
        the cumulative incidence, and the Brier score counts such a subject as free of the event.
    prob : float
        The intervals' probability.
    random_state : int, optional
        The seed of the bootstrap.

    Returns
    -------
    DataFrame
        Columns `metric`, `time`, `estimate`, `lower` and `upper`. The metrics are

        - `concordance` (Harrell's) and `antolini_concordance`;
        - `uno_concordance`, of the events before `time`;
        - `brier` at each time, NaN once the last subject has been censored or a curve is unknown;
        - `integrated_brier` up to `time`, if at least two times have a score;
        - `calibration_slope`;
        - with `compare`, its own `compared_concordance`, and `concordance_difference`: that of
          `risk` minus that of `compare`, on the same subjects.
    """
    z = normal_quantile(prob)
    outcomes = Outcomes.read(time, event, entry, strata, weights, cluster, competing=competing)
    risk = read_numbers("risk", risk, len(outcomes))
    grid, curves = read_curves(survival, outcomes)
    comparison = [] if compare is None else list(_comparison_rows(outcomes, risk, compare))

    # Censoring weights need somebody left at risk, so the last time itself is too late.
    end = outcomes.end_of_follow_up
    end = np.nextafter(end, 0) if end < np.inf else end
    tau = grid[grid < end].max(initial=0) or end
    # Before any curve has left 1, all predictions tie; the first row that differs is read there.
    moved = int(np.argmax(np.fmax.reduce(curves, 1) > np.fmin.reduce(curves, 1)))
    uno = risk_influence(outcomes, risk, uno_emphasis(outcomes, outcomes, tau))
    antolini = curve_influence(outcomes, grid[moved:], curves[moved:])
    rows = [
        _row(outcomes, "concordance", risk_influence(outcomes, risk)),
        _row(outcomes, "antolini_concordance", antolini),
        _row(outcomes, "uno_concordance", uno, tau),
        *_brier_rows(outcomes, grid, curves, end, np.random.default_rng(random_state)),
        _row(outcomes, "calibration_slope", slope_influence(outcomes, risk)),
        *comparison,
    ]
    table = pd.DataFrame(rows, columns=["metric", "time", "estimate", "error"])
    table["time"] = table["time"].replace(
        dict(zip(grid, survival.index.astype(float), strict=True))
    )
    margin = z * table.pop("error")
    for name, bound in ("lower", table["estimate"] - margin), ("upper", table["estimate"] + margin):
        table[name] = bound.where(table["metric"].isin(_SIGNED), bound.clip(0, 1))
    return table


def _row(outcomes: Outcomes, metric: str, result: Influence, time: float = np.nan) -> _Row:
    estimate, influences = result
    return metric, time, estimate, outcomes.standard_error(influences)


def _brier_rows(
    outcomes: Outcomes,
    grid: np.ndarray,
    curves: np.ndarray,
    end: float,
    random: np.random.Generator,
) -> Iterator[_Row]:
    errors = SquaredErrors(outcomes, outcomes, grid, curves)
    blocks = [errors.average(outcomes.weights[None], outcomes.weights[None])]
    for _ in range(_BLOCKS):
        draws = random.exponential(size=(_DRAWS_PER_BLOCK, len(outcomes)))
        weights = outcomes.weights * draws[:, outcomes.representatives]
        blocks.append(errors.average(weights, weights))
    known = (grid < end) & ~np.isnan(curves).any(axis=1)
    scores = np.where(known, np.concatenate(blocks), np.nan)  # (1 + draws, times)
    for time, score in zip(grid, scores.T, strict=True):
        yield "brier", time, score[0], score[1:].std(ddof=1)
    if known.sum() > 1:
        integral = average_over_time(scores[:, known], grid[known])
        yield "integrated_brier", grid[known][-1], integral[0], integral[1:].std(ddof=1)


def _comparison_rows(outcomes: Outcomes, risk: np.ndarray, compare: ArrayLike) -> Iterator[_Row]:
    score = read_numbers("compare", compare, len(outcomes), gaps=True)
    scored = ~np.isnan(score)
    if not scored.any():
        raise InputError("`compare` is missing for every subject; give a score, or leave it out.")
    outcomes = outcomes[scored]
    ours, theirs = (risk_influence(outcomes, values[scored]) for values in (risk, score))
    yield _row(outcomes, "compared_concordance", theirs)
    yield _row(outcomes, "concordance_difference", (ours[0] - theirs[0], ours[1] - theirs[1]))
