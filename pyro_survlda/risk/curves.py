"""Observed curves for tables and plots, with limits that are normal in log(-log)."""

import numpy as np

from pyro_survlda.arguments import normal_quantile
from pyro_survlda.risk.life_table import LifeTable, ratio
from pyro_survlda.risk.outcomes import Outcomes


def event_free(outcomes: Outcomes, times: np.ndarray, prob: float) -> np.ndarray:
    """(3, times): the share who have not had the event, and its lower and upper limits.

    This is Kaplan-Meier's curve, or with competing events 1 less Aalen-Johansen's incidence.
    All three are NaN past the end of follow-up.
    """
    normal_quantile(prob)  # refuses a bad one
    times = outcomes.snap(times)
    # lifelines counts weights as repeated rows, has no clusters, breaks ties between causes at
    # random, and refuses a risk set that empties before others enter. Its fixed cost of 7 ms would
    # be most of a validation's time, since a decision curve asks for one time, again and again.
    is_plain = outcomes.entry is None and outcomes.cluster is None and not outcomes.is_weighted
    suits_lifelines = is_plain and outcomes.cause.max() <= 1 and len(times) > 1
    estimate = _kaplan_meier if suits_lifelines else _aalen_johansen
    return np.where(times < outcomes.end_of_follow_up, estimate(outcomes, times, prob), np.nan)


def _kaplan_meier(outcomes: Outcomes, times: np.ndarray, prob: float) -> np.ndarray:
    from lifelines import KaplanMeierFitter  # slow to import

    timeline, asked = np.unique(times, return_inverse=True)
    fit = KaplanMeierFitter(alpha=1 - prob).fit(outcomes.time, outcomes.event, timeline=timeline)
    return np.c_[fit.survival_function_, fit.confidence_interval_][asked].T


def _aalen_johansen(outcomes: Outcomes, times: np.ndarray, prob: float) -> np.ndarray:
    """The variance is the infinitesimal jackknife's, as in R; on plain data it is Greenwood's."""
    table, weights, failed = LifeTable(outcomes, times), outcomes.weights, outcomes.cause > 0
    events, censored, staying = table.counts(weights)
    at_risk, outlasting = events + censored + staying, censored + staying
    hazard, own = ratio(events, at_risk), ratio(table.leaving(weights * outcomes.event), at_risk)
    before = np.append(1, np.cumprod(1 - hazard)[:-1])
    incidence = np.cumsum(before * own).clip(max=1)

    direct, errors = ratio(before, at_risk), np.empty(len(times))
    for row, knot in enumerate(table.asked):
        # An event adds to the incidence if it is our cause, and takes from all that comes later.
        passed = np.arange(len(at_risk)) <= knot
        gain, loss = passed * direct, passed * ratio(incidence[knot] - incidence, outlasting)
        expected = np.append(0, np.cumsum(gain * own - loss * hazard))
        observed = gain[table.last] * outcomes.event - loss[table.last] * failed
        influence = observed - expected[table.last + 1] + expected[table.first]
        errors[row] = outcomes.standard_error(weights * influence)

    share = 1 - incidence[table.asked]
    spread = ratio(errors, -share * np.log(share.clip(min=1e-300)))
    power = np.exp((normal_quantile(prob) * spread).clip(max=500))
    return share ** np.stack([np.ones_like(power), power, 1 / power])
