"""Every survival model's curves against the truth, under delayed entry and sampling weights."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from pyro_survlda.survival import SURVIVAL_MODELS
from tests.planted import cohort, draw_weights, fit

ERRORS = {"lognormal": stats.norm, "loglogistic": stats.logistic}


@pytest.mark.parametrize("survival", SURVIVAL_MODELS)
def test_curves_are_calibrated_despite_entry_and_biased_sampling(survival):
    random, error, n = np.random.default_rng(0), ERRORS.get(survival, stats.gumbel_l), 2400
    weights = draw_weights(random, n, 3)
    risk, words = weights @ [-1, 0, 1], softmax(weights @ random.normal(0, 2, (3, 40)), axis=1)
    data = cohort(random, words, np.exp(0.7 * (error.rvs(size=n, random_state=random) - risk)))
    data["entry"] = random.uniform(0, 1, n) * random.integers(0, 2, n)
    data["weight"] = np.where(data["time"] > 1, 3, 1)
    sampled = (data["entry"] < data["time"]) & (random.uniform(size=n) < 1 / data["weight"])
    outcome = {"entry_col": "entry", "weights_col": "weight"}
    model = fit(data[sampled], outcome, survival=survival, n_steps=30)

    times = np.array([0.3, 0.7, 1.2])
    errors = model.predict_survival_function(data, times) - error.sf(
        np.log(times)[:, None] / 0.7 + risk
    )
    thirds = np.searchsorted(np.quantile(risk, [1 / 3, 2 / 3]), risk)
    assert errors.T.groupby(thirds).mean().abs().max(axis=None) < 0.08
    assert errors.mean(axis=1).abs().max() < 0.04
    summary = model.summary()
    assert summary["upper"].iloc[0] < 0 < summary["lower"].iloc[-1]
