"""A result as seen from each of its competing causes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import fold
from pyro_survlda.data.labels import as_list
from pyro_survlda.errors import InputError, Option
from pyro_survlda.results.result import Result
from pyro_survlda.risk.outcomes import exchanged


def position_of(result: Result, cause: Any) -> int:
    """The place in `result.causes` of one of their values. None is the event."""
    if cause is None:
        return 0
    for position, values in enumerate(result.causes):
        if any(v == cause or fold(v) == fold(cause) for v in [values, *as_list(values)]):
            return position
    raise InputError(Option("cause"), f" must be one of {result.causes}; got {cause!r}.")


def of_cause(result: Result, cause: Any) -> Result:
    """The same fit with this cause as the event. Topics keep their order and their names."""
    position = position_of(result, cause)
    if position == 0:
        return result
    if not result.competing:
        raise InputError(
            f"This model has coefficients for the event alone, and none for {cause!r}. "
            "If it comes from an older file, refit it."
        )
    own, record, code = result.competing[position - 1], result.record, position + 1

    def swapped(sites: Any) -> Any:
        return sites and result.model.survival.by_cause(sites)[position]

    if record is not None:
        order = exchanged(np.arange(len(record.risks)) + 1, code) - 1
        record = replace(record, cohort=record.cohort.of_cause(code), risks=record.risks[order])
    return replace(
        result,
        inputs=replace(result.inputs, event_code=code),
        survival=replace(result.survival, sites=swapped(result.survival.sites)),
        topic_survival=replace(result.topic_survival, sites=swapped(result.topic_survival.sites)),
        baseline=swapped(result.baseline),
        spread_baseline=swapped(result.spread_baseline),
        figures=replace(result.figures, coef=own.coef, coef_spread=own.coef_spread),
        n_events=own.n_events,
        mean_risk=own.mean_risk,
        cv_concordance=np.nan,
        topic_share=np.nan,
        competing=[],
        record=record,
    )


def each_cause(result: Result) -> list[Result]:
    """`of_cause` for the event, and for each competing cause that has effects of its own."""
    return [of_cause(result, cause) for cause in result.causes[: 1 + len(result.competing)]]


def may_compete(result: Result) -> tuple[str, ...]:
    """The values that counted as censored, if there are several and the fit was not told more."""
    others = result.inputs.censored_values
    return others if len(others) > 1 and result.inputs.spec.competing_value is None else ()


def cause_name(result: Result, position: int = 0) -> str:
    """A cause for a reader. A bare code takes its column's name: `status = 2`."""
    values = [str(value) for value in as_list(result.causes[position])]
    is_code = not any(letter.isalpha() for letter in "".join(values))
    return f"{result.inputs.spec.event_col or 'event'} = " * is_code + " or ".join(values)


def causes(result: Result) -> pd.DataFrame:
    """A row per `cause`, the event first and then each `competing_value`, with its `n_events`."""
    counts = pd.Series([result.n_events, *(own.n_events for own in result.competing)])
    labels = [tuple(cause) if isinstance(cause, list) else cause for cause in result.causes]
    index = pd.Index(labels, name="cause", tupleize_cols=False)
    return pd.DataFrame({"n_events": counts.reindex(range(len(index))).to_numpy()}, index)
