"""Filling the report's template."""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from pyro_survlda import plots
from pyro_survlda.atomic import atomic_path
from pyro_survlda.plots import style, text
from pyro_survlda.report import findings
from pyro_survlda.report.figures import embed

if TYPE_CHECKING:
    from pyro_survlda import SurvLDA

_GRID_STEPS, _RISK_GROUPS = 200, 4


def write_report(model: "SurvLDA", path: str | os.PathLike[str]) -> None:
    with atomic_path(path) as scratch:
        parts = _about_model(model)
        if hasattr(model, "training_outcomes_"):
            parts |= _about_subjects(model)
        else:
            parts |= {"has_subjects": False, "accuracy": findings.saved_accuracy(model)}
        scratch.write_text(_template().render(parts), encoding="utf-8")


def _about_model(model: "SurvLDA") -> dict[str, Any]:
    parameters = model.get_params(deep=False)
    components = [parameters[name] for name in ("topics", "survival")]
    return {
        "n_subjects": model.n_subjects_,
        "n_events": model.n_events_,
        "n_words": len(model.vocabulary_),
        "n_settings": len(model.cv_results_),
        "eta": model.eta_,
        "penalty": model.penalty_,
        "components": [c if isinstance(c, str) else type(c).__name__ for c in components],
        "columns": findings.columns(model),
        "topics": findings.topics(model),
        "adjustments": findings.records(model.adjustment_summary()),
        "heatmap": embed(plots.plot_topics, model),
    }


def _about_subjects(model: "SurvLDA") -> dict[str, Any]:
    outcomes, fewest = model.training_outcomes_, findings.FEWEST_SUBJECTS
    times = outcomes["time"].to_numpy()
    comparison = findings.records(model.compare_with_cox())
    parts: dict[str, Any] = {
        "has_subjects": True,
        "quartiles": np.quantile(times, [0.25, 0.5, 0.75]),
        "design": [name for name in ("entry", "weight", "stratum") if name in outcomes],
        "accuracy": comparison[0],
        "comparison": comparison,
        "hazards": findings.records(model.check_proportional_hazards()),
        "calibration": None,
        "curves": None,
    }
    if n_groups := min(_RISK_GROUPS, len(times) // fewest):
        parts["calibration"] = embed(plots.plot_calibration, model, n_groups=n_groups)
    if model.summary()["n_dominant"].max() >= fewest:
        # The curves are read on a grid, and stop while several subjects are still followed.
        grid = np.linspace(0, np.sort(times)[-fewest // 2], _GRID_STEPS + 1)
        parts["curves"] = embed(plots.plot_km, model, fewest=fewest, grid=grid)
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
