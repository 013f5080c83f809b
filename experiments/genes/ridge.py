"""The peer: ridge Cox on all the principal components of the scaled genes."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments.data import OUTCOME
from experiments.speed.timing import concordance
from pyro_survlda.risk.cox import fit_cox
from pyro_survlda.tensors import Cohort

_PENALTIES_PER_GENE = (0.3, 1, 3, 10, 30)


def fit_ridge(train: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """A function from rows to risks, under the penalty with the best 5-fold concordance."""
    genes = train.columns.drop(OUTCOME)
    reduction = make_pipeline(StandardScaler(), PCA(svd_solver="full"))
    components = reduction.fit_transform(train[genes].to_numpy())

    def coefficients(rows: np.ndarray, penalty: float) -> np.ndarray:
        time, event = train[OUTCOME].to_numpy()[rows].T
        sets = Cohort.from_tensors(np.ones((len(rows), 1)), time, event).risk_sets("breslow")
        return fit_cox(torch.tensor(components[rows]), sets, penalty * len(genes)).point.numpy()

    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(train, train["event"]))

    def held_out(penalty: float) -> float:
        return sum(
            concordance(train.iloc[hidden], components[hidden] @ coefficients(seen, penalty))
            for seen, hidden in folds
        )

    beta = coefficients(np.arange(len(train)), max(_PENALTIES_PER_GENE, key=held_out))
    return lambda rows: reduction.transform(rows[genes].to_numpy()) @ beta
