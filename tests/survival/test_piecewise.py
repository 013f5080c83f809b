"""The piecewise-exponential model, against lifelines and planted truths."""

import numpy as np
import pandas as pd
import pytest
import torch
from lifelines import AalenJohansenFitter, KaplanMeierFitter, PiecewiseExponentialFitter

from pyro_survlda import Layout, SurvLDA, simulate
from pyro_survlda.survival.intervals import piecewise_log_likelihood
from pyro_survlda.tensors import FollowUp
from tests.planted import cohort, draw_weights, fit


def crossing_times(random, score):
    """The log hazard is `score` until time 0.6, and minus `score` from then on."""
    early, late = random.exponential(size=(2, len(score))) / np.exp([score, -score])
    return np.where(early < 0.6, early, 0.6 + late)


def hazard_ratios(model, pair):
    """Of the second subject to the first, early and late."""
    steps = model.predict_cumulative_hazard(pair, [0, 0.2, 1, 1.5]).diff().to_numpy()[[1, 3]]
    return steps[:, 1] / steps[:, 0]


def test_the_likelihood_equals_lifelines_with_late_entry():
    random, cuts = np.random.default_rng(0), [0.3, 1.0]
    time, event = random.exponential(size=80), random.integers(0, 2, 80)
    entry = time * random.uniform(0, 0.8, 80)
    outside = PiecewiseExponentialFitter(cuts).fit(time, event, entry=entry)
    log_rates = -torch.tensor(outside.params_.to_numpy()).log()[:, None].expand(-1, 80)
    layout = Layout(2, torch.ones(2), torch.tensor(cuts).double(), 1e-3)
    outcomes = FollowUp(*map(torch.tensor, (time, event, entry)))
    found = piecewise_log_likelihood(log_rates, outcomes, layout).sum()
    assert float(found) == pytest.approx(outside.log_likelihood_, rel=1e-6)


def test_topics_whose_effects_reverse_are_found():
    random = np.random.default_rng(0)
    weights = draw_weights(random, 1000, 2, spread=2)
    time = crossing_times(random, 2 * weights[:, 0] - 1)
    data = cohort(random, weights @ random.dirichlet(np.full(20, 0.3), 2), time)
    model = fit(data, survival="piecewise", n_topics=2)
    early, late = hazard_ratios(model, data.iloc[weights[:, 0].argsort()[[0, -1]]])
    assert early > 3 and late < 1 / 3
    effects = model.details_["effects_over_time"]
    assert (effects.iloc[0] * effects.iloc[-1] < -0.3).all()


def test_proportional_hazards_stay_so_and_give_coxs_coefficients():
    data = simulate(600, 3, shape=1.5).data
    model, cox = fit(data, survival="piecewise"), fit(data).summary()
    assert (abs(model.summary()["coef"] - cox["coef"]) < cox["sd"]).all()
    np.testing.assert_allclose(model.summary()["sd"], cox["sd"], rtol=0.2)
    assert model.details_["effects_over_time"].std().max() < 0.15


@pytest.mark.parametrize("survival", ["piecewise", "deephit"])
@pytest.mark.parametrize("adjust_for", [None, "marker"])
def test_a_column_that_no_topic_carries_may_reverse_its_effect(survival, adjust_for, tmp_path):
    random = np.random.default_rng(0)
    kind = random.integers(0, 2, (1000, 1))
    data = pd.DataFrame(random.random((1000, 8)) < 0.1 + 0.8 * kind).add_prefix("flag")
    data["marker"] = random.normal(size=1000)
    time = crossing_times(random, 0.6 * data["marker"].to_numpy())
    data = data.assign(time=time.clip(max=2), event=time < 2)
    model = fit(data, survival=survival, n_topics=2, eta=1, words="table", adjust_for=adjust_for)
    model.save(tmp_path / "model")
    pair = data.iloc[[0, 0]].assign(marker=[-1, 1]).reset_index(drop=True)
    early, late = hazard_ratios(SurvLDA.load(tmp_path / "model"), pair)
    assert early > 2 and late < 0.5  # the truth is 3.3 and 0.3


def test_a_direct_term_may_be_a_trend_alone():
    random = np.random.default_rng(0)
    kind = random.integers(0, 2, (800, 1))
    data = pd.DataFrame(random.random((800, 8)) < 0.1 + 0.8 * kind).add_prefix("flag")
    data["marker"] = random.choice([-1, 1], 800)
    # The effects before and after the median event cancel, so a Cox score finds nothing.
    data = data.assign(time=crossing_times(random, 0.5 * data["marker"].to_numpy()), event=1)
    model = fit(data, survival="piecewise", n_topics=2, eta=1, words="table")
    early, late = hazard_ratios(model, data.sort_values("marker").iloc[[0, -1]])
    assert model._result.direct.parameters["loadings"].shape[1] == 1
    assert early > 1.8 and late < 1 / 1.8


def test_curves_follow_kaplan_meier_in_whole_years_and_end_with_each_stratum():
    data = simulate(1000, 2, beta=[0, 0]).data.assign(site=np.tile(["a", "b"], 500))
    years, end = np.ceil(data["time"] * 1.5), np.where(data["site"] == "a", 2, 4)
    data = data.assign(time=years.clip(upper=end), event=data["event"] * (years <= end))
    model = fit(data, survival="piecewise", n_topics=2, strata="site")
    for site, known in ("a", [1, 2]), ("b", [1, 2, 3]):
        own = data[data["site"] == site]
        expected = KaplanMeierFitter().fit(own["time"], own["event"]).predict(known)
        curve = model.predict_survival_function(own, [1, 2, 3]).mean(axis=1)
        np.testing.assert_allclose(curve.dropna(), expected, atol=0.015)


def test_incidence_follows_aalen_johansen_under_entry_and_weights():
    random = np.random.default_rng(0)
    data = simulate(800, 2, beta=[0, 0], shape=1.5).data
    data["event"] *= random.choice([1, 1, 2], 800)
    data = data.assign(
        entry=random.uniform(0, 0.5, 800) * (data.index % 2), weight=1 + data.index % 3
    )
    data = data.query("entry < time")
    design = {"entry_col": "entry", "weights_col": "weight", "event_value": 1, "competing_value": 2}
    model, times = fit(data, design, survival="piecewise", n_topics=2), [0.3, 0.6, 1.0]
    for cause in 1, 2:
        outside = AalenJohansenFitter(calculate_variance=False).fit(
            data["time"], data["event"], cause, entry=data["entry"], weights=data["weight"]
        )
        expected = outside.cumulative_density_.iloc[:, 0].asof(times)
        found = model.predict_cumulative_incidence(data, times, cause=cause).mean(axis=1)
        np.testing.assert_allclose(found, expected, atol=0.02)


def test_events_that_all_tie_give_a_finite_fit():
    data = simulate(200, 2).data.assign(time=lambda frame: 2.0 - frame["event"])
    model = fit(data, survival="piecewise", n_topics=2, n_steps=20)
    curve = model.predict_survival_function(data, [1, 2]).mean(axis=1)
    np.testing.assert_allclose(curve[1], 1 - data["event"].mean(), atol=0.04)
    assert curve[1] - curve[2] < 0.03
