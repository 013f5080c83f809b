"""Filling the report's template."""

import os
from functools import cache
from typing import Any

import jinja2
import numpy as np

from pyro_survlda import plots
from pyro_survlda.atomic import atomic_path
from pyro_survlda.components import name_of
from pyro_survlda.plots import style, text
from pyro_survlda.report import findings
from pyro_survlda.report.figures import embed
from pyro_survlda.results import attributes, checks, hazard_ratios, summaries
from pyro_survlda.results.result import Result

_GRID_STEPS, _RISK_GROUPS = 200, 4


def write_report(result: Result, path: str | os.PathLike[str]) -> None:
    with atomic_path(path) as scratch:
        parts = _about_model(result)
        if result.record is not None:
            parts |= _about_subjects(result)
        else:
            parts |= {"has_subjects": False, "accuracy": findings.saved_accuracy(result)}
        scratch.write_text(_template().render(parts), encoding="utf-8")


def _about_model(result: Result) -> dict[str, Any]:
    return {
        "n_subjects": result.n_subjects,
        "n_events": result.n_events,
        "n_words": len(attributes.vocabulary(result)),
        "n_settings": len(result.cv_results),
        "eta": result.eta,
        "penalty": result.penalty,
        "components": [
            name_of(part) or type(part).__name__
            for part in (result.model.topics, result.model.survival.single)
        ],
        "columns": findings.columns(result),
        "topics": findings.topics(result),
        "adjustments": findings.records(hazard_ratios.adjustment_summary(result)),
        "heatmap": embed(plots.plot_topics, result),
    }


def _about_subjects(result: Result) -> dict[str, Any]:
    outcomes, fewest = attributes.training_outcomes(result), findings.FEWEST_SUBJECTS
    times = outcomes["time"].to_numpy()
    comparison = findings.records(checks.compare_with_cox(result))
    parts: dict[str, Any] = {
        "has_subjects": True,
        "quartiles": np.quantile(times, [0.25, 0.5, 0.75]),
        "design": [name for name in ("entry", "weight", "stratum") if name in outcomes],
        "accuracy": comparison[0],
        "comparison": comparison,
        "hazards": findings.records(checks.check_proportional_hazards(result)),
        "calibration": None,
        "curves": None,
    }
    if n_groups := min(_RISK_GROUPS, len(times) // fewest):
        parts["calibration"] = embed(plots.plot_calibration, result, n_groups=n_groups)
    if summaries.summary(result)["n_dominant"].max() >= fewest:
        # The curves are read on a grid, and stop while several subjects are still followed.
        grid = np.linspace(0, np.sort(times)[-fewest // 2], _GRID_STEPS + 1)
        parts["curves"] = embed(plots.plot_km, result, fewest=fewest, grid=grid)
    return parts


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyro_survlda.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "name": lambda name: text.label(name, 120),
        "count": "{:,}".format,
        "percent": "{:.0%}".format,
        "share": lambda share: "< 1%" if 0 < share < 0.01 else f"{share:.0%}",
        "fixed": "{:.3f}".format,
        "signed": text.signed,
        "rounded": text.rounded,
        "hazard_ratio": lambda row: text.ratio(row["hr"], row["hr_lower"], row["hr_upper"]),
    }
    environment.globals |= {
        "STABLE": style.STABLE,
        "FEWEST": findings.FEWEST_SUBJECTS,
        "MOST_LISTED": findings.MOST_LISTED,
        "known": np.isfinite,
    }
    return environment.get_template("page.html")
