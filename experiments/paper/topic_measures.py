"""How well topics describe the words, apart from survival."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.special import rel_entr

from experiments.paper.task import Topics


def top_words(topic_words: np.ndarray, counts: csr_array, size: int = 10) -> np.ndarray:
    """The columns (topics, size) that add most to each topic's divergence from the background.

    One rule serves every model: frequency alone picks common words, and its ratio rare ones.
    """
    return np.argsort(-rel_entr(topic_words, _background(counts)), axis=1)[:, :size]


def coherence(top: np.ndarray, counts: csr_array) -> float:
    """The mean normalised pointwise mutual information of pairs of a topic's top words."""
    scores = []
    for columns in top:
        present = (counts[:, columns] > 0).toarray().astype(float)
        first, second = np.triu_indices(len(columns), 1)
        joint = (present.T @ present / len(present))[first, second]
        chance = present.mean(axis=0)[first] * present.mean(axis=0)[second]
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(joint / chance) / -np.log(joint)
        scores.append(np.select([joint == 0, joint == 1], [-1, 0], npmi).mean())
    return float(np.mean(scores))


def word_gain(topics: Topics, train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Nats per token over the training frequencies, predicting half a document from the rest."""
    seen = pd.DataFrame(np.random.default_rng(0).binomial(test, 0.5), test.index, test.columns)
    words = topics.words.columns
    hidden = (test - seen)[words].to_numpy()
    gain = np.log(topics.predict_words(seen) / _background(train[words].to_numpy()))
    return float(hidden[hidden > 0] @ gain[hidden > 0] / hidden.sum())


def agreement(first: list[list[str]], second: list[list[str]]) -> float:
    """The share of top words that two fits have in common; an unmatched topic shares none."""
    shared = np.array([[len({*a} & {*b}) / len(a) for b in second] for a in first])
    return float(shared[linear_sum_assignment(shared, maximize=True)].sum() / max(shared.shape))


def _background(counts: csr_array | np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=0) + 0.5
    return totals / totals.sum()
