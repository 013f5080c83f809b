"""Comparing fitted estimators."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pyro_survlda.errors import InputError
from pyro_survlda.estimator.survlda import SurvLDA
from pyro_survlda.results import comparison


def compare_models(models: Mapping[Any, SurvLDA]) -> pd.DataFrame:
    """Rank fits to the same subjects by their out-of-fold log scores.

    Parameters
    ----------
    models : fitted models by name, as `fit` returned them. Their columns and seeds may differ.

    Returns
    -------
    A row per model, best first. `elpd` is the sum of the subjects' survival scores, `difference` is
    that less the best model's, and `difference_se` is its paired standard error. `words_elpd`,
    `words_difference` and `words_difference_se` are the same for the words, and are NaN for a model
    whose words the others do not share.
    """
    return comparison.compare_models(_results(models))


def log_scores(models: Mapping[Any, SurvLDA]) -> pd.DataFrame:
    """What `compare_models` sums: `["survival"]` and `["words"]` are each subjects x models."""
    return comparison.log_scores(_results(models))


def _results(models: Mapping[Any, SurvLDA]) -> comparison.Results:
    is_mapping = isinstance(models, Mapping) and len(models)
    if not is_mapping or not all(isinstance(model, SurvLDA) for model in models.values()):
        raise InputError(
            "Give fitted SurvLDA models by name, as in {'cox': one, 'weibull': other}."
        )
    return {name: model._result for name, model in models.items()}
