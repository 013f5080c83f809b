"""Checks against a known truth: planted topics, and outcomes that are shuffled."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from experiments.data import OUTCOME, load
from pyro_survlda import SurvLDA, simulate


def matched_correlation(truth: pd.DataFrame, found: pd.DataFrame) -> float:
    """The mean correlation of rows after matching; a true row without a match counts as 0."""
    likeness = np.corrcoef(truth, found)[: len(truth), len(truth) :]
    return float(likeness[linear_sum_assignment(likeness, maximize=True)].sum() / len(truth))


def planted_topics(outcome: str, seed: int) -> list[dict]:
    truth = simulate(1500, 4, length=40, beta=0 if outcome == "noise" else None, random_state=seed)
    model = SurvLDA(words="counts", random_state=seed).fit(truth.data)
    return [
        {
            "chose 4 topics": model.n_topics_ == 4,
            "word correlation": matched_correlation(truth.topics, model.topic_words_),
            "weight correlation": matched_correlation(truth.weights.T, model.oof_weights_.T),
        }
    ]


def shuffled_outcomes(data: str, seed: int) -> list[dict]:
    frame = load(data).frame
    shuffled = frame[OUTCOME].sample(frac=1, random_state=seed).set_axis(frame.index)
    model = SurvLDA(random_state=seed).fit(frame.drop(columns=OUTCOME), shuffled)
    summary = model.summary(0.9)
    alarms = float(((summary["lower"] > 0) | (summary["upper"] < 0)).mean())
    return [{"cv_concordance_": model.cv_concordance_, "90% intervals that exclude 0": alarms}]
