"""The figures that the report states. All are aggregates, and each list has a bounded length."""

from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.plots.rows import telling_first
from pyro_survlda.plots.style import Z_95
from pyro_survlda.results import attributes, summaries
from pyro_survlda.results.causes import each_cause
from pyro_survlda.results.groups import FEWEST_SUBJECTS
from pyro_survlda.results.result import Result
from pyro_survlda.results.study.validation import Validated

MOST_LISTED = 100
_N_STRONGEST = 10
_USES = {
    "outcome": "Outcome",
    "numeric": "Numbers, cut into ranges",
    "categorical": "Categories",
    "flag": "Yes or no",
    "text": "Free text",
    "counts": "Counts",
    "cluster": "Groups rows that belong together",
    "strata": "Strata, each with its own baseline",
    "adjust_for": "Adjusted for",
    "prevalence_by": "Shift how common topics are",
    "content_by": "Shift which findings occur",
}


def saved_accuracy(result: Result) -> dict[str, float]:
    """The first row of `compare_with_cox`, from what a model file holds."""
    error = result.cv_error
    margin = Z_95 * 2**0.5 * error  # the folds share training data, which doubles the variance
    estimate = result.cv_concordance
    return {
        "concordance": estimate,
        "lower": float(np.clip(estimate - margin, 0, 1)),
        "upper": float(np.clip(estimate + margin, 0, 1)),
    }


def columns(result: Result) -> dict[str, Any]:
    """The columns by use, those left out by reason, and the strongest of those in use."""
    table = attributes.columns(result)
    left_out = table["use"] == "left out"
    used = table[~left_out]
    # Suspected leaks come first, so that a long list never hides them.
    dropped = table[left_out].sort_values("strength", ascending=False, kind="stable")
    return {
        "used": [
            (_USES.get(use, use), list(rows.index)) for use, rows in used.groupby("use", sort=False)
        ],
        "left_out": [
            (reason, list(rows.index)) for reason, rows in dropped.groupby("reason", sort=False)
        ][:MOST_LISTED],
        "n_left_out": len(dropped),
        "strongest": records(used.dropna(subset="strength").nlargest(_N_STRONGEST, "strength")),
    }


def topics(result: Result, reference: str) -> list[dict[str, Any]]:
    """`summary`'s rows from the highest risk down, with top words and every cause's ratio."""
    words = telling_first(summaries.top_words(result))
    words = words[words["relative_frequency"] > 1]
    by_cause = [summaries.summary(one, reference=reference) for one in each_cause(result)]
    rows = records(by_cause[0].sort_values(["hr", "coef"], ascending=False))
    for row in rows:
        row["words"] = words[words["topic"] == row["name"]].to_dict("records")
        row["ratios"] = [table.loc[row["name"]].to_dict() for table in by_cause]
        smaller_side = min(row["n_dominant"], result.n_subjects - row["n_dominant"])
        row["has_shares"] = smaller_side >= FEWEST_SUBJECTS
    return rows


def replication(found: Validated) -> list[dict[str, Any]]:
    """The validation's topics from the highest risk down, each with its most telling words."""
    top = telling_first(summaries.top_words(found.result))
    words = found.findings.loc[top.index[top["relative_frequency"] > 1]]
    rows, n_old = records(found.topics)[::-1], found.result.figures.n_dominant[::-1]
    n_new = len(found.result.training.rows)
    for row, old in zip(rows, n_old, strict=True):
        row["words"] = words[words["topic"] == row["name"]].to_dict("records")
        sides = row["n_dominant"], n_new - row["n_dominant"], old, found.result.n_subjects - old
        row["has_shares"] = min(sides) >= FEWEST_SUBJECTS
    return rows


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A frame's rows, each with its label as `name`."""
    rows = zip(table.index, table.to_dict("records"), strict=True)
    return [{**row, "name": name} for name, row in rows]
