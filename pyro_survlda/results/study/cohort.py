"""What a paper says of its cohort as a whole: the follow-up, and the missing data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.results.result import Result, TrainingRecord
from pyro_survlda.results.study.subjects import read_record
from pyro_survlda.risk.life_table import LifeTable, ratio
from pyro_survlda.risk.outcomes import Outcomes


def describe_follow_up(result: Result, X: Any, y: Any = None) -> pd.DataFrame:
    """One row: the counts of subjects and of their outcomes, and how long they were followed.

    `median`, `lower_quartile` and `upper_quartile` are by reverse Kaplan-Meier, which says how
    long subjects would have been followed had no event come first. Each is NaN where events leave
    too few to tell. `time_at_risk` is the sum over subjects. Times run from any `landmark`.
    """
    return follow_up(result, read_record(result, X, y))


def describe_missing(result: Result, X: Any, y: Any = None) -> pd.DataFrame:
    """A row per column in use, but for counts and text: `n_missing` and `share_missing`."""
    return missing(read_record(result, X, y))


def follow_up(result: Result, record: TrainingRecord) -> pd.DataFrame:
    outcomes = record.outcomes
    is_censored = (outcomes.cause == 0) & ~_continues(outcomes)
    reverse = replace(outcomes, cause=is_censored.astype(int))
    lost, leaving, staying = LifeTable(reverse, np.empty(0)).counts(outcomes.weights)
    followed = np.cumprod(1 - ratio(lost, lost + leaving + staying))
    passed = np.searchsorted(-followed, -np.array([0.5, 0.75, 0.25]) - 1e-9)
    median, lower, upper = np.append(np.unique(outcomes.time), np.nan)[passed]
    row = {
        "n_subjects": len(outcomes),
        "n_clusters": len(outcomes if outcomes.cluster is None else np.unique(outcomes.cluster)),
        "n_events": outcomes.event.sum(),
        "n_competing": (outcomes.cause > 1).sum(),
        "n_censored": is_censored.sum(),
        "median": median,
        "lower_quartile": lower,
        "upper_quartile": upper,
        "time_at_risk": (outcomes.time - outcomes.start.clip(min=0)).sum(),
        "time_unit": result.time_unit,
        "landmark": result.landmark,
    }
    return pd.DataFrame([row], pd.Index(["all"], name="subjects"))


def missing(record: TrainingRecord) -> pd.DataFrame:
    columns = record.characteristics
    index = pd.Index([column.label for column in columns], name="column", tupleize_cols=False)
    counts = np.array([np.isnan(column.values).sum() for column in columns], dtype=int)
    return pd.DataFrame({"n_missing": counts, "share_missing": counts / len(record.rows)}, index)


def _continues(outcomes: Outcomes) -> np.ndarray:
    """Which rows are a start-stop interval that the same subject's next one takes up."""
    if outcomes.cluster is None or outcomes.entry is None:
        return np.zeros(len(outcomes), bool)
    stops, starts = ([outcomes.cluster, times] for times in (outcomes.time, outcomes.entry))
    return pd.MultiIndex.from_arrays(stops).isin(pd.MultiIndex.from_arrays(starts))
