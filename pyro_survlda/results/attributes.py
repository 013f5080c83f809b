"""The result's contents as labelled frames. Each is a copy, safe to change."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.results.result import Result
from pyro_survlda.tensors import Cohort


def extras(result: Result) -> dict[Any, Any]:
    """What was passed to `save` as `extras`, once loaded; otherwise empty."""
    return copy.deepcopy(result.extras)


def columns(result: Result) -> pd.DataFrame:
    """Each input column's use, or why it was left out."""
    return result.inputs.words.columns.copy()


def feature_names(result: Result) -> np.ndarray:
    """The columns that `fit` was given, if their names were all text."""
    labels = result.inputs.words.columns.index
    if not all(isinstance(label, str) for label in labels):
        raise AttributeError("feature_names_in_ needs column names that are all text.")
    return labels.to_numpy(dtype=object, copy=True)


def vocabulary(result: Result) -> pd.DataFrame:
    """A row per word: its `column`, and its `frequency` among the training words."""
    frequency = result.model.layout.background.double().softmax(0).numpy()
    return result.inputs.words.vocabulary.assign(frequency=frequency)


def topic_words(result: Result) -> pd.DataFrame:
    """Topics x words: the word probabilities of a subject made of one topic alone."""
    logits = result.guide.estimates()["topic_logits"][0, 0]
    layout = result.model.layout
    probs = (layout.log_ratios(logits.double()) + layout.background).softmax(-1)
    return pd.DataFrame(probs.numpy(), result.topics, result.words)


def oof_weights(result: Result) -> pd.DataFrame:
    """The training subjects' topic weights, each from a fit that never saw their outcome."""
    return pd.DataFrame(result.training.weights, result.training.index, result.topics, copy=True)


def oof_risk(result: Result) -> pd.Series:
    """The training subjects' risks, with both topics and β fitted without their fold."""
    return pd.Series(result.training.risk, result.training.index, name="risk", copy=True)


def training_outcomes(result: Result) -> pd.DataFrame:
    """The training subjects' `time`, `event`, `fold`, and any of these that the fit had.

    They are `entry`, `weight`, `stratum`, `cluster` (as codes) and `cause`, which is 0 for the
    censored and otherwise counts the rows of `causes_` from 1.
    """
    record, strata = result.training, result.inputs.strata
    cohort, outcomes = record.cohort, record.cohort.outcomes
    parts = {"time": outcomes.time, "event": outcomes.event, "entry": outcomes.entry}
    parts |= {
        "cause": outcomes.cause if len(result.causes) > 1 else None,
        "cluster": outcomes.cluster,
    }
    parts["weight"] = None if cohort.weights is None else cohort.weights[0].double()
    present = {name: part.numpy() for name, part in parts.items() if part is not None}
    frame = pd.DataFrame(present | {"fold": record.folds}, record.index, copy=True)
    if strata is not None and cohort.strata is not None:
        frame["stratum"] = np.array(strata.levels, dtype=object)[cohort.strata.numpy()]
    return frame


def encode(result: Result, X: Any, y: Any = None) -> Cohort:
    """The tensors that `model_` and `guide_` take. Without outcomes, survival is left out."""
    if not result.inputs.has_outcomes(X, y):
        return result.inputs.read(X).cohort()
    subjects, outcomes = result.inputs.read_with_outcomes(X, y)
    subjects.require_known_strata()
    return subjects.cohort(outcomes)
