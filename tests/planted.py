"""Cohorts with a planted truth that `simulate` cannot draw, and ways to compare a fit with it."""

import warnings

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from pyro_survlda import SurvLDA
from pyro_survlda.survival import SURVIVAL_MODELS


def draw_weights(random, n_subjects, n_topics, spread=1.5):
    return softmax(random.normal(0, spread, (n_subjects, n_topics)), axis=1)


def cohort(random, probabilities, event_time, length=60):
    """Word counts and outcomes, about a fifth of them censored."""
    counts = random.multinomial(length, probabilities)
    limit = np.quantile(event_time, 0.9) * random.uniform(0, 3, len(event_time))
    return (
        pd.DataFrame(counts)
        .add_prefix("w")
        .assign(time=np.minimum(event_time, limit), event=(event_time <= limit).astype(int))
    )


def proportional_times(random, weights):
    risk = weights @ np.linspace(-1.5, 1.5, weights.shape[1])
    return random.exponential(size=len(weights)) / np.exp(risk)


def fit(data, outcome=None, **options):
    """One setting on word counts."""
    settings = {"n_topics": 3, "eta": 5, "penalty": 1, "words": "counts"} | options
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Fewer topics")
        return SurvLDA(**settings).fit(
            data, duration_col="time", event_col="event", **outcome or {}
        )


def vague(survival):
    """A survival model with nearly flat priors, to set beside maximum likelihood."""
    kind = SURVIVAL_MODELS[survival]
    return kind(**{name: 10 for name in vars(kind()) if name.endswith("_prior")})


def matched(truth, found):
    """For each row of `truth`, the position of its row in `found`, and their correlation."""
    table = np.corrcoef(truth, found)[: len(truth), len(truth) :]
    rows, order = linear_sum_assignment(table, maximize=True)
    return order, table[rows, order]
