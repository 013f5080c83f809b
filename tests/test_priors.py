"""Priors as arguments of the components."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyro
import pytest
import torch
from pyro import poutine
from scipy import stats

from pyro_survlda import InputError, Layout, SurvLDA, simulate
from pyro_survlda.guides.sites import global_priors
from pyro_survlda.priors import Prior
from pyro_survlda.survival import Cox, DeepHit, Piecewise, Weibull
from pyro_survlda.topics import Embedded, Mixture, TopicModel
from tests.planted import fit

FORMS = "centred", "non-centred", "hierarchical"


@pytest.fixture(scope="module")
def data():
    data = simulate(300, 3, n_features=20, beta=[-2, 0, 2]).data
    return data.assign(age=np.random.default_rng(0).normal(60, 10, 300))


def draws(sample, n=20_000):
    torch.manual_seed(0)
    with pyro.plate("replica", n, dim=-2):
        return sample()


@pytest.mark.parametrize("form", FORMS[:2])
@pytest.mark.parametrize(("df", "family"), [(None, stats.norm(2, 6)), (3, stats.t(3, 2, 6))])
def test_each_form_draws_from_the_named_distribution(form, df, family):
    prior = Prior(3, df, mean=0.5, form=form)
    values = draws(lambda: prior.sample("site", torch.ones(2, 1), torch.tensor([2.0])))
    assert values.shape == (20_000, 1, 2, 1)
    assert stats.kstest(values.flatten(), family.cdf).statistic < 0.01


@pytest.mark.parametrize("unit", [2.0, torch.full((3,), 2.0)])
def test_students_density_equals_scipys(unit):
    trace = poutine.trace(Prior(1.5, df=4).sample).get_trace("site", torch.ones(3), unit)
    expected = stats.t(4, 1, 3).logpdf(trace.nodes["site"]["value"]).sum()
    assert float(trace.log_prob_sum()) == pytest.approx(expected, rel=1e-5)


def test_a_hierarchical_priors_entries_share_a_scale():
    values = draws(lambda: Prior(2, form="hierarchical").sample("site", torch.zeros(4, 50)), 2000)
    log_scales = values.flatten(1).std(1).log()
    assert float(log_scales.mean()) == pytest.approx(np.log(2), abs=0.04)
    assert float(log_scales.std()) == pytest.approx(0.5, abs=0.04)


def test_the_default_expects_plausible_hazard_ratios_between_extreme_topics():
    layout = Layout(3, torch.ones(4), torch.ones(1), 1.0)
    beta = draws(lambda: Cox().sample(layout))["beta"]
    assert 10 < (beta.amax(-1) - beta.amin(-1)).exp().median() < 20


def test_the_default_leaves_a_large_effect_alone_and_a_narrow_prior_does_not():
    data = simulate(300, 2, beta=[-3, 3]).data
    default, vague, narrow = (
        fit(data, n_topics=2, eta=0, survival=Cox(beta_prior=prior)).summary().iloc[1]
        for prior in (None, 100, 0.1)
    )
    assert abs(default["coef"] - vague["coef"]) < 0.25 * vague["sd"]
    assert narrow["coef"] < vague["coef"] / 2


@pytest.mark.parametrize(
    ("form", "topics", "survival"),
    [
        ("non-centred", TopicModel, Cox),
        ("hierarchical", Mixture, Weibull),
        ("non-centred", Embedded, Piecewise),
        ("hierarchical", TopicModel, DeepHit),
    ],
)
def test_other_forms_find_the_same_effects_and_are_saved(data, form, topics, survival, tmp_path):
    def fitted(form):
        def reformed(kind):
            priors = {k: v for k, v in vars(kind()).items() if isinstance(v, Prior)}
            return kind(**{k: Prior(v.scale, v.df, v.mean, form) for k, v in priors.items()})

        return fit(data, topics=reformed(topics), survival=reformed(survival), adjust_for="age")

    model, centred = fitted(form), fitted("centred").summary()
    assert "beta_raw" in global_priors(model.model_)
    assert (abs(model.summary()["coef"] - centred["coef"]) < 2 * centred["sd"]).all()
    model.save(tmp_path / "model")
    loaded = SurvLDA.load(tmp_path / "model")
    for part in "topics", "survival":
        assert vars(getattr(loaded.model_, part)) == vars(getattr(model.model_, part))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    np.testing.assert_array_equal(loaded.predict(data), model.predict(data))


@pytest.mark.parametrize(
    ("name", "scales"),
    [
        ("table", {"beta": 5}),
        ("sage-weibull", {"beta": 5, "intercept": 10, "log_scale": 2}),
        ("etm-deephit", {"beta": 5, "log_odds": 3, "topic_embeddings": 2}),
    ],
)
def test_version_1_files_keep_their_priors(name, scales):
    model = SurvLDA.load(Path(__file__).parent / "estimator" / "released" / f"v1-{name}.survlda")
    priors = global_priors(model.model_)
    for site, scale in scales.items():
        np.testing.assert_allclose(priors[site].variance, scale**2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Prior(0), "scale must be a positive"),
        (lambda: Prior(df=-1), "df must be a positive"),
        (lambda: Prior(mean=np.nan), "mean must be a finite"),
        (lambda: Prior(form="wide"), "form must be one of"),
        (lambda: Cox(beta_prior=-1), "beta_prior must be a positive"),
        (lambda: Mixture(logit_prior=pyro.distributions.Normal(0, 1)), "logit_prior must be a"),
    ],
)
def test_bad_priors_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()
