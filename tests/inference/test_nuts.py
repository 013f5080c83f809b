"""The taped gradient, the whitened coordinates, and the chains that they give."""

from dataclasses import replace

import arviz as az
import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro.infer.mcmc.util import initialize_model

from experiments.speed.nuts import numpyro_model
from pyro_survlda import Cohort, Layout, SurvLDA, SurvLDAModel, SurvLDAWarning, simulate
from pyro_survlda.datasets import load_demo
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.posteriors.density import LogDensity
from pyro_survlda.inference.posteriors.tape import taped
from pyro_survlda.inference.posteriors.whitening import Whitening
from pyro_survlda.priors import Prior
from pyro_survlda.results.convergence import check_chains
from pyro_survlda.survival import SURVIVAL_MODELS, Cox
from pyro_survlda.survival.cause_specific import for_causes
from pyro_survlda.tensors import FollowUp
from pyro_survlda.topics import TOPIC_MODELS, TopicModel

pytestmark = pytest.mark.filterwarnings("ignore:Fewer topics may do")

TRUTH = simulate(60, 2, n_features=8, length=20)
DATA = TRUTH.data


class Scaled(TopicModel):
    """Has a site with a constrained support."""

    def sample(self, layout):
        scale = pyro.sample("scale", dist.LogNormal(0.0, 0.5))
        logits = super().sample(layout)["topic_logits"]
        return {"topic_logits": logits * scale[..., None, None], "scale": scale}


@pytest.fixture(autouse=True)
def seeded():
    with isolated(0, torch.device("cpu")):
        yield


def density_of(topics, survival, everything):
    """`everything` is word columns, ties, entry, strata, weights, covariates and two causes."""
    cohort = Cohort.from_tensors(DATA.filter(like="w"), DATA["time"], DATA["event"])
    if everything:
        time, odd = cohort.outcomes.time.mul(4).ceil(), torch.arange(len(cohort)) % 2
        cohort = replace(
            cohort,
            follow_up=FollowUp(time, cohort.outcomes.cause * (1 + odd), time * odd / 2),
            strata=torch.arange(len(cohort)) % 3,
            weights=0.5 + torch.rand(1, len(cohort)),
            **dict.fromkeys(("adjusters", "prevalence", "content"), torch.randn(len(cohort), 2)),
        )
    layout = replace(
        Layout.of(cohort, 3), word_columns=torch.arange(8) // 4 if everything else None
    )
    density = LogDensity(
        SurvLDAModel(layout, topics, for_causes(survival, layout.n_causes)), cohort
    )
    return density, 0.3 * torch.randn(4, sum(density.sizes) + 3 * len(cohort))


PAIRS = [(kind(), Cox()) for kind in (*TOPIC_MODELS.values(), Scaled)]
PAIRS += [(TopicModel(), kind()) for kind in SURVIVAL_MODELS.values() if kind is not Cox]
PAIRS += [(TopicModel(), Cox(beta_prior=Prior(form="hierarchical")))]


@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize(("topics", "survival"), PAIRS, ids=lambda part: type(part).__name__)
def test_the_tape_is_the_plain_model_at_other_points(topics, survival, everything):
    density, (first, *others) = density_of(topics, survival, everything)
    density(first)
    replay = taped(density, first)
    for point in others:
        torch.testing.assert_close(replay(point), density(point))


def test_the_density_is_pyros_potential():
    density, points = density_of(Scaled(), Cox(), True)
    _, potential, transforms, _ = initialize_model(density.model, (density.cohort,))
    for point in points:
        free = {name: transforms[name](v) for name, v in density.sites(point[None]).items()}
        assert float(density(point)[0]) == pytest.approx(-float(potential(free)), rel=1e-5)


def test_whitening_makes_a_normal_with_an_arrow_of_a_precision_standard():
    layout = density_of(TopicModel(), Cox(), False)[0].model.layout
    precision = 4 * torch.eye(5 + 3 * 7)
    precision[:5, 5:] = 0.4 * torch.randn(5, 21)
    precision[5:, :5] = precision[:5, 5:].T
    white = Whitening.measure(lambda x: (None, -precision @ x), torch.zeros(1, 26), [5], layout)
    hessian = torch.stack([white.gradient(precision @ white.point(e)) for e in torch.eye(26)])
    torch.testing.assert_close(hessian, torch.eye(26), atol=1e-3, rtol=0)


@pytest.fixture(scope="module")
def fitted():
    return SurvLDA(2, eta=1, penalty=1, words="counts").fit(DATA)


@pytest.mark.filterwarnings("error::pyro_survlda.SurvLDAWarning")
def test_default_nuts_converges_and_finds_the_latent_effect(fitted):
    draws = fitted.infer(DATA, method="nuts")
    assert (draws.attrs["tempered"], draws.attrs["eta"], draws.attrs["converged"]) == (0, 1, 1)
    assert az.bfmi(draws).min() > 0.3 and not draws.sample_stats["reached_max_treedepth"].any()
    summary = az.summary(draws, var_names=["beta"], round_to="none")
    assert summary["r_hat"].max() <= 1.01 and summary["ess_bulk"].min() >= 400
    assert (abs(summary["mean"] - TRUTH.beta.to_numpy()) < 3 * summary["sd"]).all()
    weights = draws.posterior["topic_weights"].mean(("chain", "draw"))
    assert np.corrcoef(weights[:, 1], TRUTH.weights["topic_1"])[0, 1] > 0.8


@pytest.mark.filterwarnings("ignore:The chains have not converged")
def test_nuts_recovers_the_prior_when_the_data_says_nothing(fitted):
    silent = DATA.head(2).assign(time=[1, 2], event=[0, 1], **dict.fromkeys(DATA.columns[2:], 0))
    draws = fitted.infer(silent, method="nuts", chains=1, draws=600)
    for name in "uncentred_beta", "topic_logits":
        found, prior = (
            group[name].quantile([0.25, 0.75]) for group in (draws.posterior, draws.prior)
        )
        assert float(np.ptp(found.values)) == pytest.approx(np.ptp(prior.values), rel=0.2)


def test_short_or_cut_chains_are_warned_of_and_repeat(fitted):
    short = {"method": "nuts", "draws": 20, "warmup": 20, "chains": 2, "max_tree_depth": 1}
    with pytest.warns(SurvLDAWarning, match="not converged.*cut short"):
        first, again, other = (fitted.infer(DATA, **short, random_state=n) for n in (1, 1, 2))
    assert first.attrs["converged"] == 0 and first.sample_stats["n_steps"].max() == 1
    assert first.posterior.equals(again.posterior) and not first.posterior.equals(other.posterior)


def test_a_model_that_branches_on_its_sites_is_not_taped():
    class Branching(Cox):
        def log_likelihood(self, sites, weights, cohort, layout):
            fit = super().log_likelihood(sites, weights, cohort, layout)
            return fit - float(sites["beta"].detach().max())

    model = SurvLDA(2, eta=1, penalty=1, words="counts", n_steps=2, survival=Branching()).fit(DATA)
    with pytest.warns(SurvLDAWarning) as caught:
        model.infer(DATA, method="nuts", draws=2, warmup=4, chains=1, max_tree_depth=2)
    assert any("whole model" in str(warning.message) for warning in caught)


def test_chains_that_disagree_only_on_the_topics_have_not_converged():
    beta, logits = np.random.default_rng(0).normal(size=(2, 4, 500, 3))
    assert check_chains(beta, logits, {})["converged"]
    logits[0] += 2
    with pytest.warns(SurvLDAWarning, match="not converged"):
        assert not check_chains(beta, logits, {})["converged"]


def test_the_benchmarks_numpyro_model_is_the_same_model():
    log_density = pytest.importorskip("numpyro.infer.util").log_density
    data = load_demo()[:150]
    model = SurvLDA(3, eta=1, penalty=1, n_steps=2).fit(data)
    density = LogDensity(model.model_, cohort := model.encode(data))
    point = torch.randn(sum(density.sizes) + 3 * len(data))
    sites = {name: v.squeeze().numpy() for name, v in density.sites(point[None]).items()}
    theirs = log_density(numpyro_model(model, cohort), (), {}, sites)[0]
    assert float(theirs) == pytest.approx(float(density(point)[0]), rel=1e-5)
