"""Filling the reports' templates."""

import os
from functools import cache, partial
from typing import Any

import jinja2
import numpy as np

from pyro_survlda import plots
from pyro_survlda.atomic import atomic_path
from pyro_survlda.components import name_of
from pyro_survlda.plots import style, text
from pyro_survlda.report import findings
from pyro_survlda.report.cohort import about_cohort
from pyro_survlda.report.figures import embed
from pyro_survlda.results import attributes, causes, checks, hazard_ratios, time_scale
from pyro_survlda.results.groups import FEWEST_SUBJECTS
from pyro_survlda.results.result import Result
from pyro_survlda.results.study.added_value import compare_with_adjusters
from pyro_survlda.results.study.validation import Validated

_N_CASE_MIX = 10


def write_report(
    result: Result, path: str | os.PathLike[str], reference: str | None = None
) -> None:
    base = hazard_ratios.reference_topic(result, reference)
    with atomic_path(path) as scratch:
        parts = _about_model(result, base) | _about_topics(result, result.names[base])
        if result.record is None:
            parts |= {"has_subjects": False, "accuracy": findings.saved_accuracy(result)}
        else:
            times = time_scale.round_times(result, result.record.outcomes)
            parts |= about_cohort(result, base, times) | _about_checks(result)
        scratch.write_text(_render("page.html", parts), encoding="utf-8")


def write_validation_report(found: Validated, path: str | os.PathLike[str]) -> None:
    result = found.result
    with atomic_path(path) as scratch:
        parts = _about_model(result, found.reference)
        parts |= about_cohort(result, found.reference, found.times) | _about_validation(found)
        scratch.write_text(_render("validation.html", parts), encoding="utf-8")


def _about_model(result: Result, reference: int) -> dict[str, Any]:
    adjusters = result.inputs.covariates.get("adjusters")
    return {
        "n_subjects": result.n_subjects,
        "n_events": result.n_events,
        "n_words": len(attributes.vocabulary(result)),
        "topic_share": result.topic_share,
        "is_table": result.model.layout.word_columns is not None,
        "n_settings": len(result.cv_results),
        "eta": result.eta,
        "penalty": result.penalty,
        "components": [
            name_of(part) or type(part).__name__
            for part in (result.model.topics, result.model.survival.single)
        ],
        "causes": [causes.cause_name(result, place) for place in range(len(result.causes))],
        "censored_values": result.inputs.censored_values,
        "may_compete": causes.may_compete(result),
        "adjusted_for": adjusters.columns if adjusters else [],
        "strata": result.inputs.strata.columns if result.inputs.strata else [],
        "reference": result.names[reference],
        "has_ratios": hazard_ratios.has_hazard_ratios(result),
        "time_unit": result.time_unit,
        "landmark": result.landmark,
        "moment": partial(time_scale.moment, result),
        "duration": partial(time_scale.duration, result),
    }


def _about_topics(result: Result, reference: str) -> dict[str, Any]:
    forests = causes.each_cause(result) if hazard_ratios.has_hazard_ratios(result) else []
    return {
        "columns": findings.columns(result),
        "topics": findings.topics(result, reference),
        "adjustments": findings.records(hazard_ratios.adjustment_summary(result)),
        "heatmap": embed(plots.plot_topics, result),
        "forests": [embed(plots.plot_coefficients, one, reference=reference) for one in forests],
    }


def _about_checks(result: Result) -> dict[str, Any]:
    comparison = findings.records(checks.compare_with_cox(result))
    is_adjusted = result.training.adjusters.size
    return {
        "has_subjects": True,
        "accuracy": comparison[0],
        "comparison": comparison,
        "added": findings.records(compare_with_adjusters(result)) if is_adjusted else None,
        "hazards": findings.records(checks.check_proportional_hazards(result)),
    }


def _about_validation(found: Validated) -> dict[str, Any]:
    by_metric = {
        str(name): findings.records(rows) for name, rows in found.metrics.groupby("metric")
    }
    timed = zip(by_metric["observed_expected"], by_metric["brier"], strict=True)
    by_time = [
        row | {"ratio": ratio, "brier": brier}
        for row, (ratio, brier) in zip(findings.records(found.risks), timed, strict=True)
    ]
    has_ratios = hazard_ratios.has_hazard_ratios(found.result)
    has_benefit = found.decision_curve["treat_all"].notna().any()
    is_large = len(found.result.training.rows) >= FEWEST_SUBJECTS
    return {
        "is_new": found.is_new,
        "metrics": by_metric,
        "developed": found.result.cv_concordance,
        "by_time": by_time,
        "topics": findings.replication(found),
        "case_mix": findings.records(found.case_mix.dropna().head(_N_CASE_MIX * is_large)),
        "decision_curve": embed(plots.plot_decision_curve, found) if has_benefit else None,
        "forest": embed(plots.plot_replication, found) if has_ratios else None,
    }


def _share(share: float) -> str:
    return "not recorded" if np.isnan(share) else "< 1%" if 0 < share < 0.01 else f"{share:.0%}"


def _hazard_ratio(row: dict[str, Any], prefix: str = "") -> str:
    return text.ratio(*(row[prefix + name] for name in hazard_ratios.RATIO_COLUMNS))


def _render(template: str, parts: dict[str, Any]) -> str:
    return _environment().get_template(template).render(parts).lstrip()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyro_survlda.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "name": lambda name: text.label(name, 120),
        "count": "{:,}".format,
        "percent": "{:.0%}".format,
        "share": _share,
        "risk": lambda risk: f"{risk:.{1 if risk >= 0.01 or risk == 0 else 2}%}",
        "fixed": "{:.3f}".format,
        "signed": text.signed,
        "rounded": time_scale.rounded,
        "ratio": lambda row: text.ratio(row["estimate"], row["lower"], row["upper"]),
        "hazard_ratio": _hazard_ratio,
    }
    environment.globals |= {
        "STABLE": style.STABLE,
        "FEWEST": FEWEST_SUBJECTS,
        "MOST_LISTED": findings.MOST_LISTED,
        "known": np.isfinite,
    }
    return environment
