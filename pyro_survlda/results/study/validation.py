"""External validation: how a finished model and its topics fare in another cohort."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.event_log.landmark import landmark_of
from pyro_survlda.data.labels import quote
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.metrics import evaluate_predictions
from pyro_survlda.results import checks, hazard_ratios, predictions, time_scale
from pyro_survlda.results.causes import may_compete, of_cause, position_of
from pyro_survlda.results.result import Result
from pyro_survlda.results.study import replication
from pyro_survlda.results.study.net_benefit import decision_curve
from pyro_survlda.results.study.recalibration import recalibrated
from pyro_survlda.results.study.subjects import new_record, was_trained_on
from pyro_survlda.risk.curves import event_free

_PROB = 0.95


@dataclass(frozen=True)
class Validated:
    """What a validation found. `Validation` documents the frames.

    Attributes
    ----------
    result : the model as seen from the cause that is judged, with the new subjects as its record.
    recalibrated : the whole model with the new cohort's baseline, and no record.
    is_new : False if the subjects seem to be those of training.
    """

    result: Result
    recalibrated: Result
    is_new: bool
    times: np.ndarray
    reference: int
    metrics: pd.DataFrame
    risks: pd.DataFrame
    decision_curve: pd.DataFrame
    topics: pd.DataFrame
    findings: pd.DataFrame
    case_mix: pd.DataFrame


def validate(
    trained: Result, X: Any, y: Any, times: Any, compare: Any, reference: str | None, cause: Any
) -> Validated:
    base = hazard_ratios.reference_topic(of_cause(trained, cause), reference)
    subjects, known = trained.inputs.read_with_outcomes(X, y)
    subjects.require_known_strata()
    inputs = replace(trained.inputs, censored_values=known.censored_values)
    whole = replace(trained, inputs=inputs, record=new_record(trained, subjects, known, X))
    result = of_cause(whole, cause)
    record, outcomes = result.training, result.training.outcomes
    if not outcomes.event.any():
        raise InputError(
            f"None of the {len(outcomes)} subjects had the event, so nothing can be validated. "
            "Check that the outcome is coded as it was in training."
        )
    is_new = not was_trained_on(trained, whole.training)
    if not is_new:
        warn("These seem to be the training subjects, on whom the model looks better than it is.")
    if (landmark_of(y, X) or None) != (trained.landmark or None):
        warn(
            f"The model's times count from {trained.landmark or 0:g}, and this cohort's may "
            "not. Unless they do, first give it the same ",
            Option("landmark"),
            ".",
        )
    if others := may_compete(trained) or may_compete(whole):
        warn(
            f"{quote(others)} all count as censored. If one of them rules the event out, the "
            "observed and predicted risks are both too high; refit with ",
            Option("competing_value"),
            ".",
        )

    times = time_scale.round_times(result, outcomes) if times is None else times
    times = np.unique(time_scale.read_times(times))
    curves = predictions.event_free_curves(result, subjects, times)
    measures = evaluate_predictions(
        outcomes.time,
        outcomes.cause,
        record.risk,
        curves,
        compare=None if compare is None else predictions.existing_score(X, compare)[record.rows],
        entry=outcomes.entry,
        strata=outcomes.strata,
        weights=outcomes.weights,
        cluster=outcomes.cluster,
        competing=True,
    )
    updated, shares = recalibrated(whole), replication.new_shares(result)
    risks = _mean_risks(result, of_cause(updated, cause), times)
    effects = replication.refitted_effects(trained, whole.training, position_of(trained, cause))
    return Validated(
        result=result,
        recalibrated=replace(updated, record=None),
        is_new=is_new,
        times=times,
        reference=base,
        metrics=pd.concat([measures, _observed_over_expected(risks)], ignore_index=True),
        risks=risks,
        decision_curve=decision_curve(outcomes, curves, _PROB),
        topics=replication.topic_table(result, effects, shares, base, _PROB),
        findings=replication.finding_table(result, shares),
        case_mix=replication.case_mix(result, shares),
    )


def with_outcome(result: Result, outcome: dict[str, Any]) -> Result:
    """The same model, reading outcomes as these arguments of `fit` say."""
    spec = result.inputs.spec
    if unknown := outcome.keys() - vars(spec).keys():
        raise InputError(f"There is no argument {quote(unknown)}; outcomes take {[*vars(spec)]}.")
    changed = replace(result, inputs=replace(result.inputs, spec=replace(spec, **outcome)))
    if len(changed.causes) != len(result.causes):
        raise InputError(
            Option("competing_value"),
            f" must name {len(result.causes) - 1} values, as it did in the fit, in the same order.",
        )
    return changed


def _mean_risks(result: Result, updated: Result, times: np.ndarray) -> pd.DataFrame:
    observed, upper, lower = 1 - event_free(result.training.outcomes, times, _PROB)
    # A risk of 0 or 1 has a standard error of 0, which is no interval.
    lower, upper = np.where(lower < upper, [lower, upper], np.nan)
    table = {"observed": observed, "lower": lower, "upper": upper}
    for name, model in {"predicted": result, "recalibrated": updated}.items():
        table[name] = 1 - checks.check_calibration(model, 1, times)["predicted"].to_numpy()
    return pd.DataFrame(table, pd.Index(times, name="time"))


def _observed_over_expected(risks: pd.DataFrame) -> pd.DataFrame:
    expected = risks["predicted"].where(risks["predicted"] > 0)
    ratios = risks[["observed", "lower", "upper"]].div(expected, axis=0)
    table = ratios.rename(columns={"observed": "estimate"}).reset_index()
    return table.assign(metric="observed_expected")
