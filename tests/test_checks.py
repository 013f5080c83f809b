import numpy as np
import pandas as pd
import pytest
import torch
from lifelines import CoxPHFitter
from lifelines.statistics import proportional_hazard_test
from lifelines.utils import concordance_index

from pyro_survlda import SurvLDA, cox_log_likelihood, simulate
from pyro_survlda.diagnostics.proportional_hazards import trend_statistics
from pyro_survlda.risk.penalised_cox import Block, fit_penalised_cox
from pyro_survlda.tensors import Cohort, Features, FollowUp

pytestmark = pytest.mark.filterwarnings("ignore:Fewer topics")
OUTCOME = {"duration_col": "time", "event_col": "event"}
QUICK = {"n_topics": 3, "eta": 10, "penalty": 1, "n_steps": 40, "words": "counts"}


@pytest.fixture(scope="module")
def truth():
    return simulate(1500, 3)


@pytest.fixture(scope="module")
def model(truth):
    return SurvLDA(**QUICK).fit(truth.data, **OUTCOME)


def cohort_of(time, event, entry=None, **others):
    entry = None if entry is None else torch.tensor(entry)
    follow_up = FollowUp(torch.tensor(time), torch.tensor(event).long(), entry)
    return Cohort(None, Features(np.empty((len(time), 0))), follow_up, **others)


def test_proportional_hazards_agree_with_lifelines(truth):
    random, first = np.random.default_rng(0), truth.weights["topic_0"]
    data = truth.data.assign(time=random.weibull(1 + first))
    model = SurvLDA(**QUICK).fit(data, **OUTCOME)
    weights, found = model.oof_weights_, model.check_proportional_hazards()
    assert list(found.index) == list(weights.columns)
    for topic in weights:
        # With the others' shares of the rest held fixed, this coefficient is the topic's effect.
        other = weights.drop(columns=topic).iloc[:, 0]
        other = other - (1 - weights[topic]) * other.mean() / (1 - weights[topic].mean())
        frame = data[["time", "event"]].assign(own=weights[topic], other=other)
        theirs = proportional_hazard_test(CoxPHFitter().fit(frame, "time", "event"), frame)
        expected = theirs.summary.loc["own", "test_statistic"]
        assert found.loc[topic, "test_statistic"] == pytest.approx(expected, rel=0.25)
    crossing = weights.corrwith(first).idxmax()
    assert found["p"].idxmin() == crossing and found.loc[crossing, "p"] < 1e-4


def test_trend_is_the_score_test_with_entry_and_strata():
    random, n = np.random.default_rng(1), 60
    x, time = torch.tensor(random.normal(size=(n, 1))), random.exponential(size=n)
    entry, event = time * random.random(n), random.random(n) < 0.8
    strata = torch.arange(n) % 2

    def log_likelihood(point):  # a risk set at a time, with the coefficient of that time
        given = {"entry": torch.tensor(entry), "strata": strata}
        return sum(
            cox_log_likelihood(
                x[:, 0] * (point[0] + point[1] * rank),
                torch.tensor(time),
                torch.tensor(time == moment),
                **given,
            )
            for rank, moment in enumerate(np.sort(time[event]))
        )

    frame = pd.DataFrame({"x": x[:, 0], "t": time, "e": event, "in": entry, "s": strata})
    beta = CoxPHFitter().fit(frame, "t", "e", entry_col="in", strata="s").params_["x"]
    point = torch.tensor([beta, 0.0], dtype=torch.float64)
    score = torch.autograd.functional.jacobian(log_likelihood, point)
    expected = score @ (-torch.autograd.functional.hessian(log_likelihood, point)).inverse() @ score
    found = trend_statistics(x, cohort_of(time, event, entry, strata=strata), x.new_ones(1, 1))
    assert found.item() == pytest.approx(expected.item(), rel=0.01)


@pytest.mark.parametrize("design", ["plain", "ties", "entry", "weights"])
def test_trend_holds_its_level(design):
    random, n, statistics = np.random.default_rng(2), 400, []
    for _ in range(100):
        x = random.normal(size=(n, 2))
        entry = random.exponential(size=n) if design == "entry" else None
        time = random.exponential(np.exp(-x[:, 0])) + (0 if entry is None else entry)
        time = np.ceil(time * 10) if design == "ties" else time
        weights = torch.tensor(random.exponential(size=(1, n))) if design == "weights" else None
        cohort = cohort_of(time, random.random(n) < 0.8, entry, weights=weights)
        statistics.append(trend_statistics(torch.tensor(x), cohort, torch.eye(2).double()))
    assert 0.015 < (torch.cat(statistics) > 3.841).double().mean() < 0.09


def test_a_right_model_is_calibrated(model):
    table = model.check_calibration()
    assert list(table) == ["group", "n", "time", "predicted", "observed", "lower", "upper"]
    assert set(table["n"]) == {375} and len(table) == 4 * 9
    assert (table["predicted"] - table["observed"]).abs().mean() < 0.025
    assert table.pivot(index="group", columns="time", values="predicted").diff().max().max() < 0


def test_a_wrong_shape_is_not_calibrated(truth):
    data = truth.data.assign(time=truth.data["time"] + 100 * (truth.data["time"] > 0.7))
    table = SurvLDA(**QUICK, survival="weibull").fit(data, **OUTCOME).check_calibration(2).dropna()
    assert table["predicted"].between(table["lower"], table["upper"]).mean() < 0.5


def test_ridge_equals_lifelines(model, truth):
    cohort = model.encode(truth.data)
    block = Block(cohort.features, torch.full((1, cohort.features.width), 0.5**2))
    ours = fit_penalised_cox([block], cohort.risk_sets("efron"))[0][0].numpy()
    features = pd.DataFrame(cohort.features.to_dense().double().numpy())
    # lifelines penalises the mean likelihood, on standardised columns.
    penalties = 1 / (0.5**2 * len(features) * features.var().to_numpy())
    theirs = CoxPHFitter(penalizer=penalties).fit(features.join(truth.data.iloc[:, :2]), **OUTCOME)
    expected = features @ theirs.params_.to_numpy()
    assert (features @ ours - expected).std() < 0.05 * expected.std()


def test_both_models_come_close_to_the_truth(model, truth):
    table = model.compare_with_cox()
    best = concordance_index(truth.data["time"], -truth.weights @ truth.beta, truth.data["event"])
    ours, plain, difference = table["concordance"]
    assert ours == model.cv_concordance_ and difference == pytest.approx(ours - plain)
    assert best - 0.03 < plain < best + 0.005
    widths = table["upper"] - table["lower"]
    assert 0 < widths["difference"] < widths["SurvLDA"] / 2 < 0.04
    pd.testing.assert_frame_equal(table, model.compare_with_cox())


def test_noise_is_no_better_than_chance():
    model = SurvLDA(**QUICK).fit(simulate(400, 3, beta=0).data, **OUTCOME)
    assert (model.compare_with_cox()["lower"].iloc[:2] < 0.5).all()


@pytest.mark.parametrize(
    "options",
    [{}, {"survival": "weibull", "topics": "sage"}, {"survival": "deepsurv", "guide": "deep"}],
)
def test_checks_honour_the_design(options):
    random, n = np.random.default_rng(4), 1200
    data = simulate(n, 3, beta=0).data.assign(age=random.normal(size=n), site=np.arange(n) % 2)
    data = data.assign(
        start=random.exponential(0.6, n) * (random.random(n) < 0.6),
        w=random.uniform(0.3, 2, n),
        event=1,
    )
    data["time"] = data["start"] + random.exponential(np.exp(-data["age"] - data["site"]))
    model = SurvLDA(**QUICK, **options, adjust_for=["age"], strata=["site"])
    model.fit(data, **OUTCOME, entry_col="start", weights_col="w")
    assert (model.compare_with_cox()["lower"].iloc[:2] > 0.66).all()
    assert model.check_proportional_hazards()["p"].min() > 0.005
    table = model.check_calibration(3, times=[0.2, 0.5, 1])
    assert (table["predicted"] - table["observed"]).abs().mean() < 0.04


@pytest.mark.parametrize(
    "bad", [{"n_groups": 0}, {"n_groups": 9999}, {"times": -1}, {"times": "a"}]
)
def test_bad_arguments_are_named(model, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        model.check_calibration(**bad)


def test_a_loaded_model_has_no_subjects_to_check(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = SurvLDA.load(tmp_path / "model")
    for check in ("check_proportional_hazards", "check_calibration", "compare_with_cox"):
        with pytest.raises(ValueError, match="training subjects"):
            getattr(loaded, check)()
