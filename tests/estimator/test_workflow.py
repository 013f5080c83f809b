"""Every site's draws, replicated outcomes, and Pyro's own algorithms through `infer`."""

from dataclasses import replace
from functools import partial

import arviz as az
import numpy as np
import pyro
import pytest
import torch
from matplotlib.figure import Figure
from pyro import poutine
from pyro.infer import NUTS, SVI, JitTrace_ELBO, JitTraceMeanField_ELBO, Trace_ELBO
from pyro.infer.autoguide import AutoNormal, AutoNormalMessenger
from scipy.optimize import linear_sum_assignment

from pyro_survlda import InputError, SurvLDA, SurvLDAWarning, simulate
from pyro_survlda.distributions import DiagonalNormal
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.priors import Prior
from pyro_survlda.survival import Weibull


@pytest.fixture(autouse=True)
def seeded():
    with isolated(0, torch.device("cpu")):
        yield


@pytest.fixture(scope="module")
def weibull(quick, table):
    survival = Weibull(beta_prior=Prior(2.0, form="hierarchical"))
    return quick(topics="ctm", survival=survival, strata=["x0"], adjust_for=["age"]).fit(table)


def test_every_site_is_labelled(weibull, table):
    posterior = weibull.to_arviz(draws=5).posterior
    assert set(weibull.guide_.sites()) <= set(posterior)
    assert posterior["topic_logits"].dims[2:] == ("topic", "word")
    assert posterior["covariance_root"].dims[2:] == ("topic", "topic_bis")
    assert posterior["intercept"]["stratum"].values.tolist() == [f"x0 = {v}" for v in "abcd"]
    assert posterior["adjustment"]["adjuster"].values.tolist() == ["age"]


def test_a_hierarchical_prior_is_drawn_whole(weibull):
    beta = weibull.to_arviz(draws=20_000).prior["uncentred_beta"]
    assert float(beta.std()) == pytest.approx(2 * np.exp(0.5**2), rel=0.03)


def test_loo_works_for_a_pointwise_model_alone(weibull, model, table):
    draws = weibull.to_arviz(table, draws=300)
    terms = draws.log_likelihood["survival"]
    assert terms.shape == (1, 300, len(table))
    # Leaving one out costs about a nat per parameter: 2 + 1 effects and 4 x 2 for the strata.
    assert az.loo(draws)["p_loo" if az.__version__.startswith("0.") else "p"] == pytest.approx(
        11, abs=4
    )
    assert not hasattr(model.to_arviz(table, draws=2), "log_likelihood")


@pytest.mark.parametrize("name", ["model", "weibull"])
def test_replicated_outcomes_are_censored_like_the_observed(name, table, request):
    fitted = request.getfixturevalue(name)
    draws = fitted.to_arviz(table, draws=100)
    again, censored = draws.posterior_predictive, table["event"].to_numpy() == 0
    assert float(again["event"].mean()) == pytest.approx(table["event"].mean(), abs=0.03)
    assert float(again["time"].median()) == pytest.approx(table["time"].median(), rel=0.15)
    for group in again, draws.prior_predictive:
        assert (group["time"].values[..., censored] <= table["time"][censored].to_numpy()).all()
    *replicated, observed = fitted.plot_replicated_km(draws, Figure().add_subplot()).lines
    gaps = np.nanmean([line.get_ydata()[:40] for line in replicated], 0) - observed.get_ydata()[:40]
    assert len(replicated) == 50 and abs(gaps).max() < 0.07


def test_subjects_without_outcomes_are_followed_to_the_end(model, table):
    draws = model.to_arviz(table.drop(columns=["time", "event"])[:9], draws=50)
    for group in draws.posterior_predictive, draws.prior_predictive:
        assert (group["time"].values[group["event"].values == 0] == table["time"].max()).all()
    with pytest.raises(InputError, match="with their outcomes"):
        model.plot_replicated_km(draws)
    with pytest.warns(SurvLDAWarning, match="usable outcome"):
        assert model.to_arviz(table[:9].assign(time=np.nan), 2).posterior.sizes["subject"] == 9


def test_competing_causes_are_replicated_for_subjects_without_outcomes(quick, table):
    data = table.assign(event=table["event"] * (1 + np.arange(len(table)) % 2))
    model = quick(survival="weibull").fit(data, event_value=1, competing_value=2)
    again = model.to_arviz(data.drop(columns=["time", "event"]), draws=5).posterior_predictive
    assert float((again["cause"] == 2).mean()) == pytest.approx(float(again["event"].mean()), 0.3)


@pytest.mark.parametrize("words", ["counts", "table"])
def test_top_words_intervals_cover_and_agree_with_the_draws(words, tmp_path):
    truth = simulate(500, 3, words=words, n_features=20, random_state=5)
    SurvLDA(3, eta=1, penalty=1, words=words).fit(truth.data).save(tmp_path / "model")
    model = SurvLDA.load(tmp_path / "model")
    likeness = np.corrcoef(model.transform(truth.data).T, truth.weights.T)[:3, 3:]
    order = linear_sum_assignment(likeness, maximize=True)[1]
    frequency = model.vocabulary_.set_index("word")["frequency"]
    true = (truth.topics.iloc[order].set_axis(model.topic_words_.index) / frequency).stack()
    top = model.top_words(10, prob=0.9).set_index(["topic", "word"])
    assert true[top.index].between(top["lower"], top["upper"]).mean() >= 0.8
    assert top["relative_frequency"].between(top["lower"] - 1e-9, top["upper"] + 1e-9).all()
    drawn = np.exp(model.to_arviz().posterior["topic_logits"]).quantile(0.95, ("chain", "draw"))
    upper = (drawn.to_pandas() / frequency).stack()[top.index]
    assert np.median(upper / top["upper"]) == pytest.approx(1, abs=0.1)


@pytest.mark.filterwarnings("ignore:The (guide's loss|chains)")
@pytest.mark.parametrize(
    ("method", "lengths"),
    [
        (AutoNormal, {"warmup": 100}),
        (lambda model: AutoNormalMessenger(model), {"warmup": 200}),
        (partial(NUTS, max_tree_depth=4), {"warmup": 15, "chains": 1}),
    ],
    ids=["class", "function", "kernel"],
)
def test_any_guide_or_kernel_is_centred_and_aligned(counts_model, counts, method, lengths):
    draws = counts_model.infer(counts, method=method, draws=10, **lengths)
    beta, weights = (draws.posterior[name].values[0] for name in ("beta", "topic_weights"))
    np.testing.assert_allclose((beta * weights.mean(1)).sum(1), 0, atol=1e-5)
    likeness = np.corrcoef(weights.mean(0).T, counts_model.transform(counts).T)[:3, 3:]
    assert draws.attrs["eta"] == 1 and likeness.diagonal().min() > 0.7


def test_a_guide_that_is_still_learning_is_warned_of(counts_model, counts):
    with pytest.warns(SurvLDAWarning, match="still falling"):
        counts_model.infer(counts, method=lambda model: AutoNormal(model), draws=2, warmup=60)


def test_a_fixed_draw_has_the_score_functions_gradient():
    loc, scale = torch.randn(4, 3).requires_grad_(), (0.5 + torch.rand(3)).requires_grad_()
    ours = DiagonalNormal(loc, scale)
    value = ours.sample()
    found, wanted = (
        torch.autograd.grad(normal.log_prob(value).sum(), (loc, scale))
        for normal in (ours, torch.distributions.Normal(loc, scale))
    )
    torch.testing.assert_close(found, wanted)


def test_an_untempered_model_pays_no_penalty(counts_model, counts):
    def loss(model, guide):
        torch.manual_seed(0)
        return Trace_ELBO().loss(model, guide, counts_model.encode(counts))

    guide, plain = counts_model.guide_, counts_model.guide_.untempered()
    assert loss(replace(guide.model, eta=1.0), guide) == pytest.approx(loss(plain.model, plain))
    assert loss(guide.model, guide) > loss(guide.model, plain) + 1


@pytest.mark.parametrize("options", [{"penalty": 0}, {"penalty": "auto", "preset": "paper"}])
def test_no_penalty_means_no_site_before_or_after_saving(quick, table, options, tmp_path):
    model = quick(**options).fit(table)
    model.save(tmp_path / "model.survlda")
    loaded = SurvLDA.load(tmp_path / "model.survlda")
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))
    for guide in model.guide_, loaded.guide_:
        assert "penalty" not in poutine.trace(guide).get_trace(model.encode(table))


def test_the_papers_preset_adds_nothing_even_to_a_wide_table(quick):
    data = simulate(80, 2, words="table", n_features=110).data
    model = quick(penalty="auto", preset="paper", n_steps=2).fit(data)
    plain, layout = model.model_, model.model_.layout
    assert plain.word_weights is layout.word_columns is None and not layout.has_classes
    assert model.topic_share_ == layout.alpha == 1 and model.vocabulary_["column"].nunique() == 110
    with pytest.raises(InputError, match="has no penalty"):
        quick(preset="paper").fit(data)


@pytest.mark.parametrize("kind", [JitTrace_ELBO, JitTraceMeanField_ELBO])
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_jit_elbos_take_the_cohort_by_keyword(counts_model, counts, kind):
    guide, cohort = counts_model.guide_.untempered(), counts_model.encode(counts)
    elbo = kind(ignore_jit_warnings=True, max_plate_nesting=2)
    svi = SVI(guide.model, guide, pyro.optim.Adam({"lr": 0.02}), elbo)
    losses = [svi.step(cohort=cohort) for _ in range(30)]
    assert losses[-1] < losses[0]
    assert losses[-1] == pytest.approx(Trace_ELBO().loss(guide.model, guide, cohort), rel=0.005)
