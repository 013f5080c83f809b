import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from pyro_survlda import simulate
from pyro_survlda.survival import Cox, DeepHit, DeepSurv
from tests.planted import cohort, draw_weights, fit

NETWORKS = ["deepsurv", "deephit"]


def two_topics(n_subjects):
    """A random state, each subject's weight on the first topic, and their word probabilities."""
    random = np.random.default_rng(0)
    weights = draw_weights(random, n_subjects, 2, spread=1)
    return random, weights[:, 0], softmax(weights @ random.normal(0, 2, (2, 40)), axis=1)


def test_networks_find_a_u_shaped_risk_that_cox_cannot():
    random, first, words = two_topics(1600)
    data = cohort(random, words, random.exponential(size=1600) / np.exp(12 * (first - 0.5) ** 2))
    score = {
        name: fit(data[:800], survival=name, n_topics=2, eta=30, direct=False).score(data[800:])
        for name in ("cox", *NETWORKS)
    }
    assert score["cox"] < 0.56
    assert min(score[name] for name in NETWORKS) > 0.63


def test_deephit_finds_crossing_curves():
    random, first, words = two_topics(1500)
    shape, times = np.exp(2.5 * (first - 0.5)), np.array([0.3, 1, 2])
    data = cohort(random, words, random.exponential(size=1500) ** (1 / shape))
    curves = fit(data, survival="deephit", n_topics=2).predict_survival_function(data, times)
    gap = curves.loc[:, first > 0.75].mean(axis=1) - curves.loc[:, first < 0.25].mean(axis=1)
    assert gap[0.3] > 0.2 and gap[2] < -0.1
    assert np.abs(curves - np.exp(-(times[:, None] ** shape))).mean(axis=None) < 0.04


def test_competing_incidence_equals_aalen_johansen_and_follows_the_topics():
    random, first, words = two_topics(1500)
    rates = np.exp(np.outer([2, -2], first - 0.5))
    ends = random.exponential(1 / rates)
    data = cohort(random, words, ends.min(0))
    data["event"] *= 1 + ends.argmin(0)
    model = fit(data, {"event_value": 1, "competing_value": 2}, survival="deephit", n_topics=2)
    times, total = np.array([0.1, 0.3, 0.6, 1]), 0
    for code, cause in ((1, None), (2, 2)):
        found = model.predict_cumulative_incidence(data, times, cause)
        reference = AalenJohansenFitter(calculate_variance=False)
        reference.fit(data["time"], data["event"], event_of_interest=code)
        np.testing.assert_allclose(found.mean(axis=1), reference.predict(times), atol=0.025)
        truth = rates[code - 1] / rates.sum(0) * -np.expm1(-times[:, None] * rates.sum(0))
        assert np.abs(found - truth).mean(axis=None) < 0.04
        total += found
    assert (total < 1).all(axis=None)
    # Survival is cause-specific: as if the competing event were censoring.
    survival = model.predict_survival_function(data, times)
    assert np.abs(survival - np.exp(-times[:, None] * rates[0])).mean(axis=None) < 0.04


def test_death_competes_with_discharge_in_the_icu(data_dir):
    stays = pd.read_csv(data_dir / "icu" / "data.csv.gz")
    train, test = stays[:2500], stays[2500:]
    outcome = {"event_value": 1, "competing_value": 0}
    model = fit(train, outcome, survival="deephit", n_topics=6, eta=200)
    times = np.array([2, 4, 8, 15, 30])
    for code, cause in ((1, None), (0, 0)):  # nobody is censored, so shares are incidences
        observed = [((test["time"] <= time) & (test["event"] == code)).mean() for time in times]
        found = model.predict_cumulative_incidence(test, times, cause)
        np.testing.assert_allclose(found.mean(axis=1), observed, atol=0.04)
    assert roc_auc_score(test["event"] == 0, found.loc[30]) > 0.72


@pytest.mark.parametrize("survival", NETWORKS)
def test_intervals_raise_few_false_alarms_on_noise(survival):
    cohorts = [simulate(200, 4, beta=0, random_state=seed).data for seed in range(4)]
    options = {"survival": survival, "n_topics": 4, "eta": 30, "n_steps": 25}
    table = pd.concat([fit(data, **options).summary(prob=0.9) for data in cohorts])
    assert ((table["lower"] > 0) | (table["upper"] < 0)).mean() <= 0.25
    assert (table["coef"] / table["sd"]).std() > 0.4  # and not by being wide


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Cox, "ties", "exact"),
        (DeepSurv, "ties", None),
        (DeepSurv, "n_hidden", 0),
        (DeepHit, "n_hidden", 2.5),
        (DeepHit, "ranking", -1),
        (DeepHit, "ranking", "high"),
        (DeepHit, "temperature", 0.001),
        (DeepHit, "temperature", float("nan")),
    ],
)
def test_bad_arguments_are_refused(kind, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        kind(**{name: value})
