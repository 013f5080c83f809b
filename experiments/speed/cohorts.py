"""The benchmark's data, as training and test rows. With `quick`, all is small and simulated."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from experiments.data import OUTCOME, load, word_counts
from experiments.paper.registry import simulate_registry

Frames = tuple[pd.DataFrame, pd.DataFrame]
# Training counts and outcomes, then test counts and outcomes.
Counts = tuple[Any, pd.DataFrame, Any, pd.DataFrame]

FIT = {"duration_col": "time", "event_col": "event"}
N_TOPICS = 10
_QUICK_ROWS, _TEST_ROWS, _LENGTH = 300, 5000, 40


def table(quick: bool, name: str = "support1") -> Frames:
    if quick:
        train, test = registry(quick)
        return train.iloc[:, :10], test.iloc[:, :10]
    return load(name).split(0)


def registry(quick: bool) -> Frames:
    """50,000 x 49, as numbers without gaps, so that lifelines takes the very same frame."""
    frame = simulate_registry().frame
    for label in frame.filter(like="label_"):
        frame[label] = pd.factorize(frame[label], sort=True)[0]
    frame, size = frame.fillna(frame.median()), _QUICK_ROWS if quick else 50_000
    return frame.iloc[:size], frame.iloc[size : 2 * size]


def new_rows(test: pd.DataFrame, quick: bool) -> pd.DataFrame:
    """100,000 rows to predict."""
    size = _QUICK_ROWS if quick else 100_000
    return test.sample(size, replace=True, random_state=0, ignore_index=True)


def reports(quick: bool) -> Counts:
    """`tcga_reports` as counts of its 2000 most frequent words."""
    if quick:
        return documents(_QUICK_ROWS, quick)
    train, test = load("tcga_reports").split(0)
    known, new = (sparse.csr_matrix(counts.to_numpy()) for counts in word_counts(train, test))
    return known, train[OUTCOME], new, test[OUTCOME]


def documents(size: int, quick: bool) -> Counts:
    """Documents of 40 words out of 20,000, from ten topics that set the hazard."""
    size, n_test, n_words = (_QUICK_ROWS, _QUICK_ROWS, 200) if quick else (size, _TEST_ROWS, 20_000)
    random = np.random.default_rng(0)
    zipf = -np.log(np.arange(n_words) + 10)
    topics = special.softmax(zipf + random.normal(0, 1.5, (N_TOPICS, n_words)), axis=1)

    def draw(n: int) -> tuple[Any, pd.DataFrame]:
        weights = special.softmax(random.normal(0, 1.5, (n, N_TOPICS)), axis=1)
        lengths = random.multinomial(_LENGTH, weights)
        counts = sparse.csr_matrix((n, n_words), dtype=np.float32)
        for topic, own in zip(topics, lengths.T, strict=True):
            words = random.choice(n_words, own.sum(), p=topic)
            entries = np.ones(len(words), np.float32), (np.arange(n).repeat(own), words)
            counts = counts + sparse.csr_matrix(entries, counts.shape)
        time = random.exponential(np.exp(-weights @ np.linspace(-2, 2, N_TOPICS)))
        limit = random.exponential(2, n)
        return counts, pd.DataFrame({"time": np.minimum(time, limit), "event": time <= limit})

    test = draw(n_test)
    return *draw(size), *test
