"""Cause-specific models against planted hazards, lifelines and Aalen-Johansen."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy.special import softmax

from pyro_survlda import InputError, SurvLDA, metrics
from pyro_survlda.risk.curves import event_free
from pyro_survlda.risk.outcomes import Outcomes
from tests.planted import cohort, draw_weights, fit, vague

CAUSES = {"event_value": "relapse", "competing_value": ["death", "transplant"]}
NAMES = ["relapse", "death", "transplant"]
TIMES = np.array([0.05, 0.15, 0.4])


@pytest.fixture(scope="module")
def planted():
    """Each cause rises with a topic of its own, and death with age too."""
    random, n = np.random.default_rng(0), 1200
    weights, age = draw_weights(random, n, 3), random.normal(size=n)
    rates = np.exp(2 * weights.T - 1 + np.outer([0, 0.5, 0], age))  # (causes, subjects)
    ends = random.exponential(1 / rates)
    data = cohort(random, softmax(weights @ random.normal(0, 2, (3, 40)), axis=1), ends.min(0))
    data["event"] = np.where(data["event"], np.array(NAMES)[ends.argmin(0)], "well")
    truth = (rates / rates.sum(0))[:, None] * -np.expm1(-TIMES[:, None] * rates.sum(0))
    return data.assign(age=age), truth


@pytest.fixture(scope="module")
def cox(planted):
    return fit(planted[0], CAUSES, survival=vague("cox"), adjust_for="age", n_steps=30)


def observed_incidence(data, cause, times):
    codes = np.where(data["event"] == cause, 1, 2 * (data["event"] != "well"))
    return 1 - event_free(Outcomes.read(data["time"], codes, competing=True), times, 0.95)[0]


@pytest.mark.parametrize("survival", ["cox", "weibull", "piecewise", "deepsurv", "deephit"])
def test_each_cause_gets_its_own_effects_and_incidence(planted, cox, survival, tmp_path):
    data, truth = planted
    options = {"survival": survival, "adjust_for": "age", "n_steps": 30}
    (cox if survival == "cox" else fit(data, CAUSES, **options)).save(tmp_path / "model")
    model = SurvLDA.load(tmp_path / "model")
    assert model.causes_["n_events"].to_dict() == data["event"].value_counts()[NAMES].to_dict()
    assert len({model.summary(cause=name)["coef"].idxmax() for name in NAMES}) == 3
    for name, wanted, age in zip(NAMES, truth, [0, 0.5, 0], strict=True):
        found = model.predict_cumulative_incidence(data, TIMES, name)
        assert np.abs(found - wanted).mean(axis=None) < 0.03
        assert model.adjustment_summary(cause=name)["coef"].item() == pytest.approx(age, abs=0.15)
    late = [data["time"].max()]
    total = sum(model.predict_cumulative_incidence(data, late, name) for name in NAMES)
    assert total.mean(axis=None) > 0.95 and total.max(axis=None) <= 1 + 1e-12


def test_a_competing_cause_equals_a_cox_model_of_it(planted, cox):
    data, summary = planted[0], cox.summary(cause="death")
    frame = cox.oof_weights_.iloc[:, 1:].assign(
        age=data["age"], time=data["time"], event=data["event"] == "death"
    )
    theirs = CoxPHFitter().fit(frame, "time", "event")
    centring = (np.eye(3) - summary["mean_weight"].to_numpy())[:, 1:]
    np.testing.assert_allclose(summary["coef"], centring @ theirs.params_[:2], atol=0.01)
    covariance = centring @ theirs.variance_matrix_.to_numpy()[:2, :2] @ centring.T
    assert (summary["sd"] / np.sqrt(np.diag(covariance))).between(0.99, 1.1).all()


def test_smooth_incidence_adds_up_to_what_survival_leaves(planted):
    data = planted[0][:400].replace({"event": {"transplant": "death"}})
    model = fit(data, CAUSES | {"competing_value": "death"}, survival="weibull", exclude="age")
    fine = np.geomspace(1e-7, 5, 4000)
    hazard = model.predict_cumulative_hazard(data[:3], fine).to_numpy()
    own, other = (
        model.predict_cumulative_incidence(data[:3], fine, n).to_numpy() for n in NAMES[:2]
    )
    free = 1 - own - other
    np.testing.assert_allclose(own[-1], np.trapezoid(free, hazard, axis=0), atol=1e-4)
    np.testing.assert_allclose(
        model.predict_cumulative_incidence(data[:3], [5]), own[-1:], atol=1e-4
    )
    assert {"shape", "shape_cause2"} <= set(model.details_)


def test_tied_causes_agree_with_aalen_johansen(planted):
    data = planted[0].assign(time=np.ceil(planted[0]["time"] / 0.3))
    model, times = fit(data, CAUSES, exclude="age", n_steps=20), np.array([1.0, 2, 3])
    for name in NAMES:
        found = model.predict_cumulative_incidence(data, times, name).mean(axis=1)
        np.testing.assert_allclose(found, observed_incidence(data, name, times), atol=0.015)


@pytest.mark.parametrize("cause", NAMES[:2])
def test_checks_judge_the_incidence(planted, cox, cause):
    data, truth = planted
    table = cox.check_calibration(1, TIMES, cause=cause)
    np.testing.assert_allclose(table["observed"], 1 - observed_incidence(data, cause, TIMES))
    np.testing.assert_allclose(table["predicted"], table["observed"], atol=0.01)
    by_risk = cox.check_calibration(3, TIMES[-1:], cause=cause)["observed"]
    assert by_risk.is_monotonic_decreasing
    risk = truth[NAMES.index(cause)]
    brier = cox.evaluate(data, times=TIMES, cause=cause).query("metric == 'brier'")["estimate"]
    np.testing.assert_allclose(brier, (risk * (1 - risk)).mean(1), atol=0.015)


def test_without_censoring_the_brier_score_is_a_plain_mean():
    time, cause, free = [1, 2, 3, 9], [1, 2, 1, 1], pd.DataFrame([[0.2, 0.7, 0.5, 0.9]], [4])
    found = metrics.brier_score(
        time, cause, free, train_time=time, train_event=cause, competing=True
    )
    assert found == pytest.approx(np.mean(np.square([0.2, 0.3, 0.5, 0.1])))


def test_the_penalty_stops_a_competing_cause_from_being_memorised():
    random, n = np.random.default_rng(1), 300
    data = pd.DataFrame(random.normal(size=(n, 60))).add_prefix("x")
    data = data.assign(time=random.exponential(size=n), event=random.integers(1, 3, n))
    outcome = {"event_value": 1, "competing_value": 2}
    model = fit(data, outcome, words="table", n_topics=4, eta=200)
    assert abs(model.evaluate(data, cause=2)["estimate"][0] - 0.5) < 0.25
    summary = model.summary(cause=2, prob=0.99)
    assert ((summary["lower"] < 0) & (summary["upper"] > 0)).all()


def test_incidence_waits_to_be_told_which_other_values_compete(planted, tmp_path):
    data, options = planted[0][:150], {"exclude": "age", "n_steps": 5}
    fit(data, {"event_value": "relapse"}, **options).save(tmp_path / "model")
    with pytest.raises(InputError, match="'death', 'transplant', 'well'.*competing_value"):
        SurvLDA.load(tmp_path / "model").predict_cumulative_incidence(data)
    fit(data, CAUSES | {"competing_value": []}, **options).save(tmp_path / "model")
    model = SurvLDA.load(tmp_path / "model")
    found = model.predict_cumulative_incidence(data, cause="relapse")
    np.testing.assert_allclose(found, 1 - model.predict_survival_function(data))


def test_a_cause_whose_rows_are_all_left_out_is_refused(planted):
    data = planted[0].assign(weight=1.0 * (planted[0]["event"] != "death"))
    with pytest.raises(InputError, match="competing_value='death' occurs in no usable row"):
        fit(data, CAUSES | {"weights_col": "weight"})


def test_an_unknown_cause_is_named(cox):
    with pytest.raises(InputError, match="cause must be one of .*'relapse', 'death'"):
        cox.summary(cause="well")


@pytest.mark.parametrize("order", [("myeloma", "death"), ("death", "myeloma")])
def test_progression_of_mgus_rises_with_the_spike(data_dir, order):
    raw = pd.read_csv(data_dir / "r_survival" / "mgus2.csv.gz")
    data = raw[["age", "sex", "hgb", "creat", "mspike"]].assign(
        time=raw["ptime"],
        event=np.select([raw["pstat"] == 1, raw["death"] == 1], ["myeloma", "death"], "well"),
    )
    model, times = (
        SurvLDA().fit(data, event_value=order[0], competing_value=order[1]),
        np.array([60.0, 120, 240]),
    )
    for cause in order:
        found = model.predict_cumulative_incidence(data, times, cause).mean(axis=1)
        np.testing.assert_allclose(found, observed_incidence(data, cause, times), atol=0.02)
    late = model.predict_cumulative_incidence(data, [240], "myeloma").iloc[0]
    by_spike = late.groupby(pd.qcut(data["mspike"], 4), observed=True).mean()
    assert by_spike.is_monotonic_increasing and by_spike.iloc[-1] > 1.5 * by_spike.iloc[0]
