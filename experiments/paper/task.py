"""What every compared method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from experiments.data import Dataset


@dataclass(frozen=True)
class Task:
    train: Dataset
    test: pd.DataFrame  # features only
    times: np.ndarray  # where the curves are wanted
    seed: int

    @property
    def time(self) -> np.ndarray:
        return self.train.frame["time"].to_numpy(float)

    @property
    def event(self) -> np.ndarray:
        return self.train.frame["event"].to_numpy(bool)


@dataclass(frozen=True)
class Topics:
    words: pd.DataFrame  # (topics, words), rows summing to 1
    training_counts: Callable[[], Any]  # sparse (subjects, words); called outside the timing
    predict_words: Callable[[pd.DataFrame], np.ndarray]  # (subjects, words)


@dataclass(frozen=True)
class Prediction:
    risk: np.ndarray
    survival: np.ndarray  # (times, subjects)
    chosen: dict[str, Any]  # the settings that tuning picked
    topics: Topics | None = None
