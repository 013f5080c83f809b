"""The compared methods, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import pyro_survlda
from experiments.data import Dataset
from experiments.paper import classical, networks
from experiments.paper.task import Prediction, Task, Topics

TOPIC_MODELS = ("lda", "mixture", "sage", "ctm", "etm")
SURVIVAL_MODELS = ("cox", "weibull", "lognormal", "loglogistic", "piecewise", "deepsurv", "deephit")
ROW_CAP = 10_000


@dataclass(frozen=True)
class Method:
    label: str
    predict: Callable[[Task], Prediction]
    has_topics: bool = False
    max_rows: int | None = None  # a slow method trains on a random sample of this size


def fit_survlda(train: Dataset, **settings: Any) -> Any:
    model = pyro_survlda.SurvLDA(progress=False, **train.options, **settings)
    return model.fit(train.frame, duration_col="time", event_col="event")


def _survlda(task: Task, **settings: Any) -> Prediction:
    model = fit_survlda(task.train, random_state=task.seed, **settings)
    return Prediction(
        model.predict(task.test),
        model.predict_survival_function(task.test, task.times).to_numpy(),
        {
            "n_topics": int(model.n_topics_),
            "eta": float(model.eta_),
            "penalty": float(model.penalty_),
        },
        Topics(
            model.topic_words_,
            lambda: model.encode(task.train.frame).counts,
            lambda frame: model.predict_words(frame).to_numpy(),
        ),
    )


BASELINES = {
    "lasso": Method("Lasso Cox", classical.lasso_cox),
    "ridge": Method("Ridge Cox", classical.ridge_cox),
    "knn": Method("kNN Kaplan-Meier", classical.knn_kaplan_meier, max_rows=ROW_CAP),
    "deepsurv": Method("DeepSurv", networks.deepsurv),
    "forest": Method("Survival forest", classical.forest, max_rows=ROW_CAP),
    "xgboost": Method("XGBoost", classical.boosted_cox, max_rows=ROW_CAP),
    "deephit": Method("DeepHit", networks.deephit),
    "lda_then_cox": Method("LDA, then Cox", classical.lda_then_cox, True, ROW_CAP),
}
VARIANTS = {
    "fewest": Method("SurvLDA, published rule", partial(_survlda, selection="fewest"), True),
    "kernel": Method("SurvLDA, kernel guide", partial(_survlda, guide="kernel"), True),
    "topics_alone": Method("SurvLDA, topics alone", partial(_survlda, direct=False), True),
}
OURS = {"default": Method("SurvLDA", _survlda, True), **VARIANTS}
# The first pairing is the default, which is not run twice.
PAIRINGS = {
    f"{topics}+{survival}": Method(
        f"{topics}+{survival}", partial(_survlda, topics=topics, survival=survival), True
    )
    for topics, survival in list(product(TOPIC_MODELS, SURVIVAL_MODELS))[1:]
}
METHODS = OURS | BASELINES | PAIRINGS
GROUPS = {"baselines": [*BASELINES], "ours": [*OURS], "pairings": ["default", *PAIRINGS]}
