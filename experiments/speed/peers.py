"""The peers' side of each comparison. Each imports its own library, which counts as its memory."""

from typing import Any

import numpy as np
import pandas as pd

from experiments.data import OUTCOME
from experiments.speed import cohorts
from experiments.speed.cohorts import FIT, N_TOPICS
from experiments.speed.timing import Work, command, concordance


def xgboost(quick: bool, table: str) -> Work:
    from experiments.boosting import log_hazard, tuned_xgboost
    from experiments.paper.features import indicators

    train, test = cohorts.table(quick, table)
    known, new = indicators(train.drop(columns=OUTCOME), test)
    return Work(
        lambda: tuned_xgboost(known, train["time"], train["event"])[0],
        lambda model: concordance(test, log_hazard(model, new)),
    )


def forest(quick: bool) -> Work:
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    train, test = cohorts.table(quick)
    features = pd.get_dummies(pd.concat([train, test]).drop(columns=OUTCOME)).to_numpy(float)
    outcome = Surv.from_arrays(train["event"] == 1, train["time"])
    model = RandomSurvivalForest(100, min_samples_leaf=15, low_memory=True, random_state=0)
    return Work(
        lambda: model.fit(features[: len(train)], outcome),
        lambda _: concordance(test, model.predict(features[len(train) :])),
    )


def cox_fit(quick: bool) -> Work:
    train, test = cohorts.registry(quick)
    return Work(lambda: _cox(train), lambda model: _cox_concordance(model, test))


def cox_prediction(quick: bool, call: str, **arguments: Any) -> Work:
    train, test = cohorts.registry(quick)
    model, rows = _cox(train[:10_000]), cohorts.new_rows(test, quick)
    return Work(
        lambda: getattr(model, call)(rows, **arguments), lambda _: _cox_concordance(model, test)
    )


def gibbs_lda(quick: bool) -> Work:
    """Only the 200 sweeps are timed, and neither loading the documents nor the Cox model."""
    import tomotopy

    train, outcomes, test, test_outcomes = cohorts.reports(quick)

    def tokens(counts: Any) -> list[list[str]]:
        return [
            row.indices.repeat(row.data.astype(int)).astype(str).tolist() or ["0"] for row in counts
        ]

    model = tomotopy.LDAModel(k=N_TOPICS, seed=0)
    for document in tokens(train):
        model.add_doc(document)

    def accuracy(_: None) -> float:
        new = model.infer([model.make_doc(document) for document in tokens(test)], 30, workers=1)[0]
        weights = [document.get_topic_dist() for document in model.docs]
        return _then_cox(weights, outcomes, new, test_outcomes)

    return Work(lambda: model.train(200, workers=1), accuracy, most_runs=1)


def variational_lda(quick: bool) -> Work:
    """Only the 20 passes are timed, and not the Cox model."""
    from sklearn.decomposition import LatentDirichletAllocation

    train, outcomes, test, test_outcomes = cohorts.reports(quick)
    model = LatentDirichletAllocation(N_TOPICS, max_iter=1 if quick else 20, random_state=0)
    return Work(
        lambda: model.fit(train),
        lambda _: _then_cox(model.transform(train), outcomes, model.transform(test), test_outcomes),
    )


def import_torch(quick: bool) -> Work:
    return Work(lambda: command("-c", "import torch"))


def _cox(train: pd.DataFrame) -> Any:
    from lifelines import CoxPHFitter

    return CoxPHFitter().fit(train, **FIT)


def _cox_concordance(model: Any, test: pd.DataFrame) -> float:
    return concordance(test, model.predict_log_partial_hazard(test))


def _then_cox(weights: Any, outcomes: pd.DataFrame, new: Any, new_outcomes: pd.DataFrame) -> float:
    train, test = (
        pd.DataFrame(np.array(values, float)[:, 1:], known.index).add_prefix("topic_").join(known)
        for values, known in ((weights, outcomes), (new, new_outcomes))
    )
    return _cox_concordance(_cox(train), test)
