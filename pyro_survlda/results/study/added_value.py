"""What the topics add to the covariates that a study already has."""

import numpy as np
import pandas as pd

from pyro_survlda.diagnostics.cox_regression import cox_regression
from pyro_survlda.errors import InputError, Option
from pyro_survlda.results.checks import paired_concordance
from pyro_survlda.results.result import Result


def compare_with_adjusters(result: Result, prob: float = 0.95) -> pd.DataFrame:
    """The cross-validated concordance beside that of a Cox model of `adjust_for` alone.

    Returns
    -------
    `concordance`, `lower` and `upper` for "SurvLDA", "adjust_for alone" and their paired
    "difference", on the same folds and strata.
    """
    record = result.training
    terms, risks = record.adjusters, np.empty(len(record.rows))
    if not terms.size:
        raise InputError("Fit with ", Option("adjust_for"), " to see what the topics add to it.")
    for held_out in np.unique(record.folds)[:, None] == record.folds:
        coef = cox_regression(record.outcomes[~held_out], terms[~held_out]).coef
        risks[held_out] = terms[held_out] @ np.nan_to_num(coef)
    return paired_concordance(result, "adjust_for alone", risks, prob)
