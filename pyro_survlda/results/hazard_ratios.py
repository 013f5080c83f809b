"""Hazard ratios: of one topic's typical subject against another's, and of the adjusting terms."""

from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.arguments import normal_quantile, one_of
from pyro_survlda.errors import InputError
from pyro_survlda.results.causes import of_cause
from pyro_survlda.results.result import Result, TopicFigures

RATIO_COLUMNS = ["hr", "hr_lower", "hr_upper"]
REFIT = (
    "This model comes from a file of format version 1, which does not say what a topic's typical "
    "subject is. Refit it to have the topics' hazard ratios."
)
# Every interval carries the reference's error, and a log rate from 20 events has one of 0.22.
_FEWEST_IN_REFERENCE, _LEAST_SHARE_IN_REFERENCE = 20, 0.05


def contrasts(result: Result, prob: float = 0.95, cause: Any = None) -> pd.DataFrame:
    """A row per pair of topics: `topic`, `reference`, `hr`, `hr_lower` and `hr_upper`.

    `hr` compares the typical subject of `topic` with that of `reference`, the earlier of the two
    in `summary`. The intervals are not corrected for the number of pairs.
    """
    result = of_cause(result, cause)
    require_hazard_ratios(result)
    topics, references = np.tril_indices(len(result.names), -1)
    pairs = {"topic": result.topics[topics], "reference": result.topics[references]}
    return pd.DataFrame(pairs | _pair_ratios(result.figures, topics, references, prob))


def adjustment_summary(result: Result, prob: float = 0.95, cause: Any = None) -> pd.DataFrame:
    """A row per term of `adjust_for`, per unit of its own column; empty without any."""
    result = of_cause(result, cause)
    terms, coef, spread = [], np.empty(0), np.empty((0, 0))
    if adjusters := result.inputs.covariates.get("adjusters"):
        values, terms = result.topic_survival.sites["adjustment"][:, 0], adjusters.terms
        coef = values[0].numpy() / adjusters.scale
        spread = (result.topic_survival.displacements(values).numpy() / adjusters.scale).T
    table = coefficients(coef, spread, prob) | ratios(coef, spread, prob)
    return pd.DataFrame(table, pd.Index(terms, name="term"))


def has_hazard_ratios(result: Result) -> bool:
    return not np.isnan(result.figures.typical_weights).any()


def require_hazard_ratios(result: Result) -> None:
    if not has_hazard_ratios(result):
        raise InputError(REFIT)


def reference_topic(result: Result, reference: str | None = None) -> int:
    """The position of the named topic, or of the lowest-risk one that leads in enough subjects."""
    if reference is not None:
        return one_of("reference", reference, {name: j for j, name in enumerate(result.names)})
    figures = result.figures
    enough = max(_FEWEST_IN_REFERENCE, _LEAST_SHARE_IN_REFERENCE * result.n_subjects)
    # Among many small topics, the larger half will do.
    is_large = figures.n_dominant >= max(1, min(enough, np.median(figures.n_dominant)))
    risks = figures.typical_weights @ figures.coef if has_hazard_ratios(result) else figures.coef
    return int(np.where(is_large, risks, np.inf).argmin())


def topic_ratios(result: Result, reference: int, prob: float) -> dict[str, np.ndarray]:
    """Each topic's typical subject against the reference's."""
    return _pair_ratios(result.figures, np.arange(len(result.names)), reference, prob)


def _pair_ratios(
    figures: TopicFigures, topics: np.ndarray, references: np.ndarray | int, prob: float
) -> dict[str, np.ndarray]:
    """The interval has the error of `coef`, and that of each typical subject, who is a mean."""
    identity = np.eye(len(figures.coef))
    pairs = identity[topics] - identity[references]
    gaps = pairs @ figures.typical_weights
    variance = abs(figures.coef @ figures.within_covariance @ figures.coef)
    errors = np.sqrt(variance / figures.n_dominant.clip(min=1))
    return ratios(
        gaps @ figures.coef, np.hstack([gaps @ figures.coef_spread, pairs * errors]), prob
    )


def coefficients(coef: np.ndarray, spread: np.ndarray, prob: float) -> dict[str, Any]:
    """`spread` is (coefficients, any), and its product with its transpose is their covariance."""
    sd = np.linalg.norm(spread, axis=1)
    margin = normal_quantile(prob) * sd
    return {"coef": coef, "sd": sd, "lower": coef - margin, "upper": coef + margin}


@np.errstate(over="ignore")
def ratios(coef: np.ndarray, spread: np.ndarray, prob: float) -> dict[str, np.ndarray]:
    logs = coefficients(coef, spread, prob)
    return dict(zip(RATIO_COLUMNS, np.exp([coef, logs["lower"], logs["upper"]]), strict=True))
