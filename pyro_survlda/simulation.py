"""Cohorts drawn from the model itself, with the truth attached."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import softmax

from pyro_survlda.errors import InputError, Option

_LEVELS = "abcd"


@dataclass(frozen=True)
class Simulation:
    """A simulated cohort.

    Attributes
    ----------
    data : `time`, `event` and the features, ready for `fit`.
    topics : topics x words, rows summing to 1. For a table, words are like `x0 = a`.
    weights : subjects x topics, rows summing to 1.
    beta : each topic's log hazard, centred so that the average subject has 0.
    """

    data: pd.DataFrame
    topics: pd.DataFrame
    weights: pd.DataFrame
    beta: pd.Series


def simulate(
    n_subjects: int = 1000,
    n_topics: int = 4,
    *,
    words: str = "counts",
    n_features: int = 60,
    length: int = 40,
    beta: Any = None,
    alpha: float = 1.0,
    separation: float = 2.0,
    censoring: float = 0.3,
    shape: float = 1.0,
    random_state: Any = 0,
) -> Simulation:
    """Draw a cohort from the paper's model, with Weibull event times.

    Parameters
    ----------
    words : "counts" for documents of `length` words from a vocabulary of `n_features`, or "table"
        for `n_features` columns with one of four levels each. Pass the same value to `SurvLDA`.
    beta : the topics' log hazards; from -2 to 2 by default. 0 makes the outcome pure noise.
    alpha : the prior's Dirichlet parameter.
    separation : the standard deviation of the topics' word logits.
    censoring : the expected share of subjects who are censored, independently of everything.
    shape : of the Weibull baseline hazard; 1 is constant.
    random_state : fixes the topics whatever `n_subjects` is, so that a larger call gives a fresh
        sample from the same population.
    """
    effects = np.linspace(-2, 2, n_topics) if beta is None else np.asarray(beta, dtype=float)
    if words not in ("counts", "table"):
        raise InputError(Option("words"), f" must be 'counts' or 'table'; got {words!r}.")
    if min(n_subjects, n_topics - 1, n_features, length, alpha, shape) <= 0:
        raise InputError("Sizes, alpha and shape must be positive, and n_topics at least 2.")
    if not 0 <= censoring < 1:
        raise InputError(Option("censoring"), " must be in [0, 1).")
    if effects.shape not in ((), (n_topics,)):
        raise InputError(Option("beta"), f" needs 1 or {n_topics} values.")
    population = np.random.default_rng(random_state)
    n_words = n_features * (1 if words == "counts" else len(_LEVELS))
    logits = population.normal(0, separation, (n_topics, n_words))
    random = np.random.default_rng([int(population.integers(2**62)), n_subjects])

    spread = np.sqrt((n_topics - 1) / (alpha * n_topics))
    weights = softmax(random.normal(0, spread, (n_subjects, n_topics)), axis=1)
    effects = np.broadcast_to(effects, n_topics)
    effects = effects - effects.mean()
    if words == "counts":
        names, topics = [f"w{j}" for j in range(n_words)], softmax(logits, axis=1)
        counts = random.multinomial(length, softmax(weights @ logits, axis=1))
        features = pd.DataFrame(counts, columns=names)
    else:
        columns = [f"x{j}" for j in range(n_features)]
        names = [f"{column} = {level}" for column in columns for level in _LEVELS]
        by_column = logits.reshape(n_topics, n_features, -1)
        topics = softmax(by_column, axis=2).reshape(n_topics, -1) / n_features
        scores = np.tensordot(weights, by_column, 1)
        levels = np.array(list(_LEVELS))[(scores + random.gumbel(size=scores.shape)).argmax(2)]
        features = pd.DataFrame(levels, columns=columns)

    event_time = (random.exponential(size=n_subjects) / np.exp(weights @ effects)) ** (1 / shape)
    limit = _censoring_times(event_time, censoring, random)
    features.insert(0, "time", np.minimum(event_time, limit))
    features.insert(1, "event", (event_time <= limit).astype(int))
    labels = pd.Index([f"topic_{j}" for j in range(n_topics)], name="topic")
    return Simulation(
        features,
        pd.DataFrame(topics, labels, names),
        pd.DataFrame(weights, columns=labels),
        pd.Series(effects, labels, name="beta"),
    )


def _censoring_times(
    event_time: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    if share == 0:
        return np.full(len(event_time), np.inf)
    log_rate = brentq(lambda x: -np.expm1(-np.exp(x) * event_time).mean() - share, -200, 200)
    return random.exponential(np.exp(-log_rate), len(event_time))
