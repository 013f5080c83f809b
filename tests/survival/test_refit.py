"""The reported coefficients against lifelines on the same out-of-fold weights."""

import lifelines
import numpy as np
import pytest

from pyro_survlda import simulate
from tests.planted import fit, vague

FITTERS = {
    "weibull": (lifelines.WeibullAFTFitter, "lambda_", "rho_", 1),
    "lognormal": (lifelines.LogNormalAFTFitter, "mu_", "sigma_", -1),
    "loglogistic": (lifelines.LogLogisticAFTFitter, "alpha_", "beta_", 1),
}
TERMS = ["topic_1", "topic_2", "age"]
OUTCOME = {"duration_col": "time", "event_col": "event", "entry_col": "entry"}


@pytest.fixture(scope="module")
def data():
    random, data = np.random.default_rng(0), simulate(600, 3).data
    data["age"], data["site"] = random.normal(60, 10, 600), random.choice(["a", "b"], 600)
    data["time"] *= np.exp(-0.04 * (data["age"] - 60) + (data["site"] == "a"))
    data["entry"] = random.uniform(0, 0.3, 600) * random.integers(0, 2, 600)
    return data[data["entry"] < data["time"]]


def assert_agrees(model, coef, covariance):
    """`coef` and `covariance` are of `TERMS`, with the first topic as the reference."""
    summary, age = model.summary(), model.adjustment_summary().loc["age"]
    centring = (np.eye(3) - summary["mean_weight"].to_numpy())[:, 1:]
    # β's weak prior accounts for the difference.
    np.testing.assert_allclose(summary["coef"], centring @ coef[:2], rtol=0.01, atol=0.003)
    # Ours also allows for what the folds share, which is little where topics are this clear.
    ratio = summary["sd"] / np.sqrt(np.diag(centring @ covariance[:2, :2] @ centring.T))
    assert ratio.between(0.99, 1.1).all()
    assert age["coef"] == pytest.approx(coef[2], rel=0.005)
    assert age["sd"] == pytest.approx(np.sqrt(covariance[2, 2]), rel=0.01)


def test_adjusted_stratified_cox(data):
    options = {"survival": vague("cox"), "adjust_for": "age", "strata": "site", "n_steps": 30}
    model = fit(data, {"entry_col": "entry"}, **options)
    frame = data.join(model.oof_weights_)[[*TERMS, *OUTCOME.values(), "site"]]
    reference = lifelines.CoxPHFitter().fit(frame, strata="site", **OUTCOME)
    assert_agrees(model, reference.params_.to_numpy(), reference.variance_matrix_.to_numpy())


@pytest.mark.parametrize("family", FITTERS)
def test_accelerated_failure_time(data, family):
    fitter, location, ancillary, sign = FITTERS[family]
    options = {"survival": vague(family), "adjust_for": "age", "exclude": ["site"], "n_steps": 30}
    model = fit(data, {"entry_col": "entry"}, **options)
    frame = data.join(model.oof_weights_)[[*TERMS, *OUTCOME.values()]]
    reference = fitter().fit(frame, **OUTCOME)

    # lifelines shifts log time; ours is minus that shift over the scale, so the delta method.
    keys = [*[(location, term) for term in TERMS], (ancillary, "Intercept")]
    shape = np.exp(sign * reference.params_[keys[-1]])
    coef = -shape * reference.params_[keys[:-1]].to_numpy()
    jacobian = np.c_[-shape * np.eye(3), sign * coef]
    covariance = reference.variance_matrix_.loc[keys, keys].to_numpy()
    assert_agrees(model, coef, jacobian @ covariance @ jacobian.T)
    assert model.details_["shape"].item() == pytest.approx(shape, rel=0.005)
    median = reference.predict_median(data.join(model.transform(data))[frame.columns])
    np.testing.assert_allclose(model.predict_median(data), median, rtol=0.02)
