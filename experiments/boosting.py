"""XGBoost with the Cox objective, tuned as a careful user would: the peer in accuracy and time."""

from typing import Any

import numpy as np
import xgboost

DESCRIPTION = (
    "XGBoost has the Cox objective, a rate of .05, 70% of rows, half of the columns and a least "
    "child weight of 5. Its depth (1 to 3) and rounds come from the 5-fold partial likelihood, "
    "stopping after 20 rounds without gain."
)
_SETTINGS = {
    "objective": "survival:cox",
    "eta": 0.05,
    "subsample": 0.7,
    "colsample_bytree": 0.5,
    "min_child_weight": 5,
    "nthread": 1,
}
_MOST_ROUNDS, _PATIENCE = 1000, 20


def tuned_xgboost(
    features: Any, time: Any, event: Any, seed: int = 0
) -> tuple[xgboost.Booster, dict[str, int]]:
    """The model refitted on all rows, and the depth and rounds that were chosen."""
    rank = np.searchsorted(np.sort(time), time) + 1  # the sign marks censoring, so 0 will not do
    rows = xgboost.DMatrix(features, np.where(event, rank, -rank), nthread=1)
    settings = {depth: _SETTINGS | {"max_depth": depth, "seed": seed} for depth in (1, 2, 3)}
    losses = {
        depth: xgboost.cv(
            settings[depth], rows, _MOST_ROUNDS, 5, early_stopping_rounds=_PATIENCE, seed=seed
        )["test-cox-nloglik-mean"]
        for depth in settings
    }
    depth = min(losses, key=lambda depth: losses[depth].min())
    rounds = len(losses[depth])
    return xgboost.train(settings[depth], rows, rounds), {"depth": depth, "rounds": rounds}


def log_hazard(model: xgboost.Booster, features: Any) -> np.ndarray:
    return model.predict(xgboost.DMatrix(features, nthread=1), output_margin=True).astype(float)
