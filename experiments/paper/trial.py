"""One method on one split: fit it, and measure it on the test rows."""

import time
import warnings
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from experiments.data import OUTCOME, Dataset
from experiments.paper import topic_measures
from experiments.paper.methods import BASELINES, METHODS
from experiments.paper.task import Task, Topics
from pyro_survlda import metrics

PAPER_SPLIT = "paper"
BOOTSTRAP_DRAWS = 200


def run_trial(dataset: Dataset, name: str, split: int | str, seed: int) -> dict[str, Any]:
    """The measures of a method. Its seconds cover features, tuning, the refit and prediction."""
    method = METHODS[name]
    train, test = dataset.paper_split() if split == PAPER_SPLIT else dataset.split(int(split))
    fitting = train
    if method.max_rows and len(train) > method.max_rows:
        fitting = train.sample(method.max_rows, random_state=0)
    outcome = test["time"].to_numpy(float), test["event"].to_numpy(bool)
    # Antolini's C reads the curves at the test events, or at 1000 quantiles of more than that.
    event_times = np.unique(
        np.quantile(outcome[0][outcome[1]], np.linspace(0, 1, 1000), method="nearest")
    )
    brier_times = np.linspace(np.quantile(outcome[0], 0.1), np.quantile(outcome[0], 0.9), 50)
    times = np.union1d(event_times, brier_times)
    task = Task(replace(dataset, frame=fitting), test.drop(columns=OUTCOME), times, seed)

    if name not in BASELINES:
        import_module("pyro_survlda.estimator")  # the baselines' imports are not timed either
    with warnings.catch_warnings(action="ignore"):  # unseen levels and the ends of penalty paths
        start = time.process_time()
        prediction = method.predict(task)
        seconds = time.process_time() - start

    survival = pd.DataFrame(prediction.survival, index=times)
    result = {
        "harrell": metrics.harrell_concordance(*outcome, prediction.risk),
        "antolini": metrics.antolini_concordance(*outcome, survival.loc[event_times]),
        "integrated_brier": metrics.integrated_brier_score(
            *outcome,
            survival.loc[brier_times],
            train_time=train["time"],
            train_event=train["event"],
        ),
        "seconds": seconds,
        "training_rows": len(fitting),
        "chosen": prediction.chosen,
    }
    if split == PAPER_SPLIT:
        result["lower"], result["upper"] = metrics.bootstrap_interval(
            metrics.antolini_concordance, *outcome, survival.loc[event_times], draws=BOOTSTRAP_DRAWS
        )
    if prediction.topics:
        result |= _measure_topics(prediction.topics, task)
    return result


def _measure_topics(topics: Topics, task: Task) -> dict[str, Any]:
    counts = csr_array(topics.training_counts())
    top = topic_measures.top_words(topics.words.to_numpy(), counts)
    result = {
        "n_topics": len(top),
        "coherence": topic_measures.coherence(top, counts),
        "top_words": topics.words.columns.to_numpy(str)[top].tolist(),
    }
    if task.train.kind == "counts":
        result["word_gain"] = topic_measures.word_gain(topics, task.train.frame, task.test)
    return result
