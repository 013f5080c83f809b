"""What both pages show of a cohort: its follow-up, its curves and a paper's tables."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda import plots
from pyro_survlda.plots import text
from pyro_survlda.report.figures import Image, embed
from pyro_survlda.report.findings import MOST_LISTED, records
from pyro_survlda.results import hazard_ratios
from pyro_survlda.results.causes import each_cause
from pyro_survlda.results.groups import FEWEST_SUBJECTS
from pyro_survlda.results.result import Result
from pyro_survlda.results.study import cohort
from pyro_survlda.results.study.table_one import table_one
from pyro_survlda.results.study.table_two import table_two

_GRID_STEPS, _RISK_GROUPS = 200, 4
_TOPICS_AT_ONCE = 5  # a table of more is wider than a page, and more curves are a tangle
_MOST_DESCRIBED = 30


def about_cohort(result: Result, reference: int, times: np.ndarray) -> dict[str, Any]:
    """Of the subjects in `result.record`. Lists have an entry per cause, the event's first."""
    record, causes = result.training, each_cause(result)
    outcomes, sizes = record.outcomes, record.groups.sum(0)
    shown = np.flatnonzero(sizes >= FEWEST_SUBJECTS)
    n_groups = min(_RISK_GROUPS, len(outcomes) // FEWEST_SUBJECTS)
    missing = cohort.missing(record).sort_values("n_missing", ascending=False, kind="stable")
    return {
        "follow_up": records(cohort.follow_up(result, record))[0],
        "cause_counts": np.bincount(outcomes.cause, minlength=1 + len(result.causes))[1:],
        "has_entry": outcomes.entry is not None,
        "has_weights": outcomes.is_weighted,
        "missing": records(missing[missing["n_missing"] > 0]),
        "n_described": len(missing),
        "calibration": [
            embed(plots.plot_calibration, one, n_groups=n_groups, times=times)
            for one in (causes if n_groups else [])
        ],
        "curves": [_curves(one, shown, reference) for one in (causes if len(shown) else [])],
        "table_one": _table_one(result, shown, times) if len(shown) else None,
        "table_two": [_table_two(one, reference) for one in (causes if len(shown) > 1 else [])],
        "n_small_topics": len(sizes) - len(shown),
    }


def _curves(result: Result, shown: np.ndarray, reference: int) -> list[Image]:
    """The largest topics first, a few to a picture and each few beside the reference."""
    record = result.training
    # The curves are read on a grid, and stop while several subjects are still followed.
    grid = np.linspace(0, np.sort(record.outcomes.time)[-FEWEST_SUBJECTS // 2], _GRID_STEPS + 1)
    by_size = shown[np.argsort(-record.groups.sum(0)[shown], kind="stable")]
    base = by_size[by_size == reference]
    return [
        embed(plots.plot_km, result, topics=result.topics[np.r_[base, some]], grid=grid)
        for some in _a_few_at_a_time(by_size[by_size != reference])
    ]


def _table_one(result: Result, shown: np.ndarray, times: np.ndarray) -> dict[str, Any]:
    """In parts that each fit a page. Of very many columns, it has the strongest."""
    record, strength = result.training, result.inputs.words.columns["strength"].to_dict()
    # Covariates have no strength, and always have a place.
    ranks = np.argsort([-np.nan_to_num(strength[c.label], nan=1) for c in record.characteristics])
    described = [record.characteristics[j] for j in np.sort(ranks[:_MOST_DESCRIBED])]
    # A few subjects without a column could be read off as the difference from all subjects.
    is_shown = np.isin(np.arange(len(result.names)), shown)
    n_others = record.groups[:, ~is_shown].sum()
    weights = record.weights if n_others >= FEWEST_SUBJECTS else record.weights + is_shown
    table = table_one(result, replace(record, characteristics=described, weights=weights), times)
    return {
        "parts": [table.iloc[:, [-1, *some]] for some in _a_few_at_a_time(shown)],
        "n_moved": n_others * (n_others < FEWEST_SUBJECTS),
        "n_hidden_columns": len(ranks) - len(described),
    }


def _table_two(result: Result, reference: int) -> pd.DataFrame:
    table = table_two(result, reference, 0.95)
    titles = {"crude": "Crude hazard ratio (95% CI)"}
    if result.inputs.strata or result.training.adjusters.size:
        titles["adjusted"] = "Adjusted hazard ratio (95% CI)"
    counts = table[["n", "n_events"]].astype(object).map("{:,}".format, na_action="ignore")
    cells = counts.fillna("").set_axis(["Subjects", "Events"], axis=1)
    for kind, title in titles.items():
        ratios = table[[f"{kind}_{name}" for name in hazard_ratios.RATIO_COLUMNS]].to_numpy()
        cells[title] = [
            "1 (reference)" if row == reference else text.ratio(*ratio)
            for row, ratio in enumerate(ratios)
        ]
    is_shown = table["n"].fillna(FEWEST_SUBJECTS).to_numpy() >= FEWEST_SUBJECTS
    return cells[is_shown].head(len(result.names) + MOST_LISTED)


def _a_few_at_a_time(topics: np.ndarray) -> list[np.ndarray]:
    return np.array_split(topics, max(1, -(-len(topics) // _TOPICS_AT_ONCE)))
