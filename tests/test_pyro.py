"""The model and the guide under stock Pyro, with its validation on."""

import copy
from dataclasses import replace

import numpy as np
import pyro
import pytest
import torch
from pyro import poutine
from pyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, TraceMeanField_ELBO, autoguide
from torch import nn

from pyro_survlda import (
    Cohort,
    Layout,
    SurvLDA,
    SurvLDAModel,
    cox_log_likelihood,
    simulate,
    start_guide,
)

pytestmark = pytest.mark.filterwarnings("ignore:Fewer topics may do")

TRUTH = simulate(120, 3, n_features=15)
DATA = TRUTH.data
COUNTS = torch.tensor(DATA.filter(like="w").to_numpy())
TIME, EVENT = (torch.tensor(DATA[name].to_numpy()) for name in ("time", "event"))


def fit(**options):
    settings = {"n_topics": 3, "eta": 5, "penalty": 1, "n_steps": 15, "words": "counts"}
    return SurvLDA(**settings | options).fit(DATA)


@pytest.fixture(autouse=True)
def fresh_pyro():
    with pyro.get_param_store().scope(), pyro.validation_enabled(), torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


@pytest.fixture(scope="module")
def shared():
    return fit()


@pytest.fixture
def fitted(shared):
    return copy.deepcopy(shared)


@pytest.fixture(scope="module")
def cohort(shared):
    return shared.encode(DATA)


def train(model, guide, cohort, elbo=None, n_steps=20, rate=0.02):
    svi = SVI(model, guide, pyro.optim.Adam({"lr": rate}), elbo or Trace_ELBO())
    return np.array([svi.step(cohort) for _ in range(n_steps)])


def test_the_sites_are_the_papers_likelihoods(fitted, cohort):
    trace = poutine.trace(fitted.model_).get_trace(cohort)
    trace.compute_log_prob()
    sites = trace.nodes
    weights = sites["log_weights"]["value"][0].softmax(-1)
    logits, beta = sites["topic_logits"]["value"][0, 0], sites["beta"]["value"][0, 0]
    expected = {
        "survival": 5 * cox_log_likelihood(weights @ beta, TIME, EVENT),
        "words": (COUNTS * (weights @ logits).log_softmax(-1)).sum(),
        "log_weights": torch.distributions.Normal(0, (2 / 3) ** 0.5)
        .log_prob(sites["log_weights"]["value"])
        .sum(),
        "beta": torch.distributions.StudentT(4, 0, 1.5).log_prob(beta).sum(),
    }
    for name, value in expected.items():
        torch.testing.assert_close(sites[name]["log_prob_sum"], value, rtol=1e-4, atol=0)


def test_without_outcomes_there_is_no_survival_site(fitted):
    for columns in ["time", "event"], ["event"]:
        trace = poutine.trace(fitted.model_).get_trace(fitted.encode(DATA.drop(columns=columns)))
        assert "survival" not in trace and "words" in trace


def test_the_guide_does_not_read_outcomes(fitted, cohort):
    other = fitted.encode(DATA.assign(time=DATA["time"].to_numpy()[::-1], event=1))
    first, second = (
        poutine.trace(fitted.guide_).get_trace(c).nodes["log_weights"]["fn"]
        for c in (cohort, other)
    )
    assert torch.equal(first.mean, second.mean) and torch.equal(first.variance, second.variance)


@pytest.mark.parametrize("kind", [Trace_ELBO, TraceMeanField_ELBO])
@pytest.mark.parametrize("vectorised", [False, True])
def test_stock_svi_sees_the_same_loss_and_trains_the_guide(fitted, cohort, kind, vectorised):
    model, guide, risks = fitted.model_, fitted.guide_, fitted.predict(DATA)
    elbo = kind(num_particles=4, vectorize_particles=vectorised)
    plain = Trace_ELBO(num_particles=10).loss(model, guide, cohort)
    assert elbo.loss(model, guide, cohort) == pytest.approx(plain, rel=0.005)
    before = copy.deepcopy(guide.values())
    assert np.isfinite(train(model, guide, cohort, elbo, n_steps=3)).all()
    assert not any(torch.equal(value, before[name]) for name, value in guide.values().items())
    np.testing.assert_array_equal(fitted.predict(DATA), risks)


@pytest.mark.parametrize(
    "kind",
    [
        autoguide.AutoDelta,
        autoguide.AutoNormal,
        autoguide.AutoDiagonalNormal,
        autoguide.AutoMultivariateNormal,
        autoguide.AutoLowRankMultivariateNormal,
        autoguide.AutoNormalMessenger,
    ],
)
def test_autoguides_train(fitted, cohort, kind):
    guide = kind(fitted.model_)
    losses = train(fitted.model_, guide, cohort)
    assert losses[-5:].mean() < losses[:5].mean()
    assert guide.median(cohort)["beta"].shape[-1] == 3


@pytest.mark.parametrize("nesting", [None, 2])
def test_stock_nuts_moves(fitted, cohort, nesting):
    kernel = NUTS(fitted.model_, max_plate_nesting=nesting, max_tree_depth=2)
    sampler = MCMC(kernel, num_samples=6, warmup_steps=10, disable_progbar=True)
    sampler.run(cohort)
    draws = sampler.get_samples()
    assert draws.keys() == {"beta", "topic_logits", "log_weights"}
    assert (draws["beta"].std(0) > 0).all()
    words = Predictive(fitted.model_, draws)(cohort.unobserved())["words"]
    assert words.shape == (6, 1, 120, 15)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("guided", [False, True])
def test_predictive_replicates_words(fitted, cohort, parallel, guided):
    guide = fitted.guide_ if guided else None
    predictive = Predictive(fitted.model_, guide=guide, num_samples=30, parallel=parallel)
    assert predictive(cohort)["beta"].shape == (30, 1, 1, 3)
    words = predictive(cohort.unobserved())["words"][:, 0]
    assert (words.sum(-1) == 40).all()
    if guided:
        np.testing.assert_allclose(words.mean(0) / 40, fitted.predict_words(DATA), atol=0.08)


def test_render_model_draws_the_story(fitted, cohort):
    source = pyro.render_model(fitted.model_, (cohort,), render_distributions=True).source
    for edge in "log_weights -> words", "topic_logits -> words", "beta -> survival":
        assert edge in source


def test_two_models_train_in_turn_without_mixing(fitted, cohort):
    first, second = fitted, fit(n_topics=4, guide="deep")
    for active, resting in (first, second), (second, first), (first, second):
        before = [copy.deepcopy(m.guide_.values()) for m in (active, resting)]
        train(active.model_, active.guide_, cohort, n_steps=2)
        assert not torch.equal(active.guide_.values()["site_beta"], before[0]["site_beta"])
        torch.testing.assert_close(resting.guide_.values(), before[1], rtol=0, atol=0)


def test_stock_svi_under_a_float64_default(fitted):
    torch.set_default_dtype(torch.float64)
    try:
        losses = train(fitted.model_, fitted.guide_, fitted.encode(DATA), n_steps=2)
    finally:
        torch.set_default_dtype(torch.float32)
    assert np.isfinite(losses).all()


def recovery(risk):
    return np.corrcoef(risk, TRUTH.weights @ TRUTH.beta)[0, 1]


@pytest.mark.parametrize(
    "arguments", [(COUNTS, TIME, EVENT), (DATA.filter(like="w"), DATA["time"], DATA["event"] == 1)]
)
def test_a_model_built_from_tensors_learns_the_risk(arguments):
    cohort = Cohort.from_tensors(*arguments)
    model = SurvLDAModel(Layout.of(cohort, n_topics=3))
    guide = start_guide(model, cohort)
    train(model, guide, cohort, n_steps=60, rate=0.05)
    risk = guide.topic_weights(cohort)[0] @ guide.sites()["beta"][0, 0]
    assert recovery(risk.detach()) > 0.7


def test_replicas_equal_the_same_fits_run_alone(cohort):
    def trained(eta):
        torch.manual_seed(0)
        guide = start_guide(replace(model, eta=eta), cohort)
        train(guide.model, guide, cohort, n_steps=5)
        return guide.sites()["beta"]

    model = SurvLDAModel(Layout.of(cohort, n_topics=3))
    alone = torch.cat([trained(1.0), trained(20.0)])
    torch.testing.assert_close(trained(torch.tensor([1.0, 20.0])), alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "change",
    [
        {"counts": -COUNTS},
        {"time": TIME[1:]},
        {"time": TIME * np.nan},
        {"event": EVENT + 1},
        {"entry": TIME},
        {"features": torch.ones(3, 2)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_bad_tensors_are_named(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        Cohort.from_tensors(**{"counts": COUNTS, "time": TIME, "event": EVENT} | change)


class MeanAndScale(nn.Module):
    def __init__(self, n_features, n_topics):
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(n_features, 8), nn.BatchNorm1d(8), nn.Dropout())
        self.mean, self.scale = nn.Linear(8, n_topics), nn.Linear(8, n_topics)

    def forward(self, features):
        hidden = self.hidden(features).tanh()
        return self.mean(hidden), nn.functional.softplus(self.scale(hidden))


def scheduled(kind, **options):
    return kind({"optimizer": torch.optim.Adam, "optim_args": {"lr": 0.1}, **options})


@pytest.mark.parametrize(
    "option",
    [
        {"guide": "deep"},
        {"guide": nn.Linear},
        {"guide": MeanAndScale},
        {"elbo": TraceMeanField_ELBO()},
        {"elbo": Trace_ELBO(num_particles=2, vectorize_particles=True)},
        {"optimizer": pyro.optim.ClippedAdam({"lr": 0.1})},
        {"optimizer": scheduled(pyro.optim.ReduceLROnPlateau)},
    ],
    ids=lambda option: next(iter(option)),
)
def test_the_estimator_takes_a_guide_elbo_or_optimizer(option, cohort):
    model = fit(n_steps=40, **option)
    assert recovery(model.predict(DATA)) > 0.7
    assert model.history_["loss"].iloc[-1] < model.history_["loss"].iloc[0]
    assert np.isfinite(train(model.model_, model.guide_, cohort, n_steps=1)).all()


def test_a_scheduler_is_stepped_and_the_callers_optimizer_is_left_alone():
    frozen_after_two = scheduled(pyro.optim.StepLR, step_size=2, gamma=0.0)
    short, long = (fit(optimizer=frozen_after_two, n_steps=n) for n in (2, 6))
    np.testing.assert_allclose(short.topic_words_, long.topic_words_, rtol=1e-5)
    assert not frozen_after_two.optim_objs
