"""A paper's Table 2: plain Cox regressions on the leading topic and the adjusting terms."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.labels import label_array
from pyro_survlda.diagnostics.cox_regression import cox_regression
from pyro_survlda.results import hazard_ratios
from pyro_survlda.results.causes import of_cause
from pyro_survlda.results.result import Result


def hazard_ratio_table(
    result: Result, prob: float = 0.95, reference: str | None = None, cause: Any = None
) -> pd.DataFrame:
    """A paper's Table 2: a row per topic, and then per term of `adjust_for`.

    A topic stands for the `n` training subjects in whom it leads, with their `n_events`.
    `crude_hr` is from a Cox regression on the topic, or on that column, alone. `adjusted_hr` is
    from one on all the rows together, within any strata. Each has its `_lower` and `_upper`
    limit, and is NaN where a group has no events. `hr` is the model's own, as in `summary`.
    """
    result = of_cause(result, cause)
    base = hazard_ratios.reference_topic(result, reference)
    table = table_two(result, base, prob)
    topics = hazard_ratios.topic_ratios(result, base, prob)
    terms = hazard_ratios.adjustment_summary(result, prob)
    return table.assign(**{name: np.append(own, terms[name]) for name, own in topics.items()})


def table_two(result: Result, reference: int, prob: float) -> pd.DataFrame:
    record = result.training
    n_topics, outcomes = len(result.names), record.outcomes
    design = np.column_stack([record.groups, record.adjusters])
    terms: list[str] = []
    columns: list[Hashable] = []
    # Each topic less the reference, and each term per unit of its own column.
    contrasts = np.eye(design.shape[1])
    contrasts[:n_topics, reference] -= 1
    if adjusters := result.inputs.covariates.get("adjusters"):
        terms, columns = adjusters.terms, adjusters.term_columns
    variables = np.append(np.full(n_topics, -1), pd.factorize(label_array(columns))[0])

    counts = {"n": record.groups.sum(0), "n_events": record.groups[outcomes.event].sum(0)}
    table = pd.DataFrame(counts, dtype="Int64").reindex(range(len(variables)))
    pooled = replace(outcomes, strata=np.zeros_like(outcomes.strata))
    crude = [
        cox_regression(pooled, design[:, own]).contrast(contrasts[own][:, own])
        for own in np.unique(variables)[:, None] == variables
    ]
    adjusted = [cox_regression(outcomes, design).contrast(contrasts)]
    per_unit = 1 / np.append(np.ones(n_topics), adjusters.scale if adjusters else [])
    for name, fits in {"crude": crude, "adjusted": adjusted}.items():
        found = pd.concat(pd.DataFrame(hazard_ratios.ratios(*fit, prob)) for fit in fits)
        table[[f"{name}_{part}" for part in found]] = found.to_numpy() ** per_unit[:, None]
    return table.set_axis(pd.Index([*result.names, *terms], name="term"))
