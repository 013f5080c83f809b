"""Aggregates over the subjects in whom each topic leads, safe to keep in a model file."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_SMALLEST_GROUP = 3
FEWEST_SUBJECTS = 10  # a smaller group's curve or words would all but show its members


@dataclass(frozen=True)
class WordShares:
    """The share of subjects with each word: (topics, words) twice, then (words,)."""

    share_dominant: np.ndarray
    share_rest: np.ndarray
    share_all: np.ndarray


def word_shares(weights: np.ndarray, counts: Any) -> WordShares:
    """Where each topic leads, elsewhere and in everyone, from sparse (subjects, words) counts."""
    groups, present = _members(weights), counts > 0
    sizes = groups.sum(0, dtype=float)[:, None]
    with_word = (groups.T @ present).astype(float)
    everyone = np.asarray(present.sum(0)).ravel()
    rest = (everyone - with_word) / (len(weights) - sizes).clip(min=1)
    return WordShares(with_word / sizes, rest, everyone / len(weights))


def typical_subjects(weights: np.ndarray, shares: np.ndarray) -> dict[str, np.ndarray]:
    """The fields of `TopicFigures` about them, with each subject's share of the cohort's weight."""
    groups = _members(weights).T * shares
    typical = groups @ weights / groups.sum(1, keepdims=True)
    residuals = weights - typical[weights.argmax(1)]
    return {"typical_weights": typical, "within_covariance": (residuals.T * shares) @ residuals}


def _members(weights: np.ndarray) -> np.ndarray:
    """(subjects, topics), 1 where a subject counts towards the topic's aggregates.

    Those of a group of one or two would spell out their features, directly or as what the
    other groups leave over. So they join their next topic, and theirs takes its heaviest few.
    """
    n_topics = weights.shape[1]
    small = np.bincount(weights.argmax(1), minlength=n_topics) < _SMALLEST_GROUP
    groups = np.eye(n_topics, dtype=np.float32)[np.where(small, -1, weights).argmax(1)]
    for topic in np.flatnonzero(small):
        groups[np.argsort(-weights[:, topic])[:_SMALLEST_GROUP], topic] = 1
    return groups
