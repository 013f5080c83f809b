import os
import pickle
import runpy
import subprocess
from pathlib import Path

import arviz as az
import numpy as np
import pytest
import torch
from pyro.infer.autoguide import AutoNormal
from scipy.special import softmax

from pyro_survlda import SurvLDA, simulate
from pyro_survlda.inference.posteriors import tempered
from pyro_survlda.inference.posteriors.chains import Request
from pyro_survlda.results import draw_groups

SCRIPT, ROOT = Path(__file__).with_name("use_arviz.py"), Path(__file__).parents[2]


def flat(draws, name="beta"):
    values = draws.posterior[name].values
    return values.reshape(-1, *values.shape[2:])


def test_default_draws_are_those_of_the_summary(model):
    draws, summary = model.to_arviz(draws=20_000), model.summary()
    assert draws.posterior["beta"].dims == ("chain", "draw", "topic")
    np.testing.assert_allclose(flat(draws).mean(0), summary["coef"], atol=0.03)
    np.testing.assert_allclose(flat(draws).std(0), summary["sd"], rtol=0.03)
    prior = draws.prior["beta"].values[0]
    for beta in flat(draws), prior:
        np.testing.assert_allclose(beta @ summary["mean_weight"], 0, atol=1e-6)
    assert np.std(prior[:, 0] - prior[:, 1]) == pytest.approx(
        3, rel=0.1
    )  # t with 4 df and scale 1.5
    np.testing.assert_array_equal(flat(model.to_arviz(draws=20_000)), flat(draws))


def test_weights_and_words_are_drawn_for_any_subjects(counts_model, counts):
    X = counts.filter(like="w")[20:40]
    draws = counts_model.to_arviz(X, draws=400)
    weights, words = draws.posterior["topic_weights"], draws.posterior_predictive["words"]
    assert weights.dims[2:] == ("subject", "topic") and weights["subject"].values[0] == 20
    np.testing.assert_allclose(weights.mean("draw")[0], counts_model.transform(X), atol=0.15)
    assert weights.std("draw").min() > 0
    np.testing.assert_array_equal(draws.observed_data["words"], X)
    assert (words.sum("word") == 40).all()
    logs = weights.values[0] @ np.log(counts_model.topic_words_.to_numpy())
    expected = softmax(logs, axis=-1).mean(0)  # under the drawn weights, not their estimate
    np.testing.assert_allclose(words.mean("draw")[0] / 40, expected, atol=0.012)


def test_svi_draws_say_that_they_are_tempered(counts_model, counts):
    with pytest.warns(UserWarning, match=r"tempered \(eta = 30\)"):
        draws = counts_model.infer(counts, method="svi", draws=50)
    assert draws.attrs["tempered"] == 1 and "not a posterior" in draws.posterior.attrs["warning"]
    assert np.corrcoef(flat(draws).mean(0), counts_model.summary()["coef"])[0, 1] > 0.9
    assert (flat(draws).std(0) < counts_model.summary()["sd"] / 2).all()


@pytest.mark.filterwarnings("ignore:The bootstrap draws are tempered")
def test_the_bootstraps_spread_is_that_of_resampling_subjects(quick, counts, monkeypatch):
    # At η = 0 the guide's β is a plain Cox fit, so the summary's sd is the one to expect.
    model = quick(words="counts", eta=0, n_steps=None).fit(counts)
    beta = flat(model.infer(counts, method="bootstrap", draws=40))
    np.testing.assert_allclose(beta.std(0), model.summary()["sd"], rtol=0.35)
    assert (abs(beta.mean(0) - model.summary()["coef"]) < model.summary()["sd"]).all()

    monkeypatch.setattr(torch.Tensor, "exponential_", lambda self: self.fill_(1))
    monkeypatch.setattr(tempered.Batches, "blocks", lambda *_: [range(1), range(1, 3)])
    assert flat(model.infer(counts, method="bootstrap", draws=3)).std(0).max() < 0.01


def test_alignment_undoes_permuted_topics(counts_model, counts):
    guide, cohort = counts_model.guide_, counts_model.encode(counts)
    request = Request(guide, cohort, 0, 3, 1, 0)
    fits = [guide.reordered(torch.tensor(order)) for order in ([0, 1, 2], [1, 2, 0], [2, 1, 0])]
    sites = {name: torch.cat([f.estimates()[name] for f in fits]) for name in guide.estimates()}
    weights = torch.cat([fit.topic_weights(cohort).detach() for fit in fits])
    assert not torch.allclose(weights[0], weights[1])
    draws = request.aligned(sites, weights, cohort.subject_weights)
    for values in draws.beta, draws.weights, *draws.sites.values():
        torch.testing.assert_close(values, values[:1].expand_as(values))
    torch.testing.assert_close(draws.weights[0], weights[0])


@pytest.fixture(scope="module")
def small(quick):
    cohort = simulate(100, 2, n_features=12)
    return cohort, quick(words="counts", n_topics=2, n_steps=None).fit(cohort.data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "laplace"}, "method must be one of"),
        ({"method": "svi", "draws": 0}, "draws"),
        ({"method": "nuts", "chains": "two"}, "chains"),
        ({"method": "nuts", "target_accept": 1}, "between 0 and 1"),
        ({"method": "nuts", "max_tree_depth": 0}, "max_tree_depth"),
        ({"method": AutoNormal, "target_accept": 0.9}, "is for method='nuts'"),
        ({"method": lambda model: 3}, "guide or an MCMC kernel"),
        ({"method": lambda: None}, "only required argument"),
        ({"method": "bootstrap", "draws": 10**7}, "past the limit"),
    ],
)
def test_bad_requests_are_refused(model, table, options, message):
    with pytest.raises(ValueError, match=message):
        model.infer(table, **options)


@pytest.fixture(scope="module")
def arrays(small):
    """What the default method and NUTS hand to the container."""
    data, model = small[0].data.head(12), small[1]
    with pytest.MonkeyPatch.context() as patch, pytest.warns(UserWarning, match="not converged"):
        patch.setattr(draw_groups, "to_container", lambda *arguments: arguments)
        return [
            model.to_arviz(data, 20),
            model.infer(data, method="nuts", draws=5, warmup=20, chains=2),
        ]


def test_the_installed_arviz_summarises_and_plots(arrays):
    for arguments in arrays:
        runpy.run_path(str(SCRIPT))["use"](*arguments)


def test_arviz_1_summarises_and_plots(arrays, tmp_path):
    python = ROOT / ".venv-arviz" / "bin" / "python"
    if not az.__version__.startswith("0."):
        pytest.skip("ArviZ 1.x is installed, so the test above has covered it")
    if not python.exists():
        pytest.skip("`make test` found no Python 3.12 or later to install ArviZ 1.x in")
    (tmp_path / "arrays").write_bytes(pickle.dumps(arrays))
    done = subprocess.run(
        [python, SCRIPT, tmp_path / "arrays"],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("1.")


@pytest.mark.filterwarnings("ignore:The svi draws are tempered")
def test_a_subjects_spread_is_not_narrowed_by_eta():
    truth = simulate(800, 3, random_state=3)
    model = SurvLDA(3, eta=200, penalty=1, words="counts").fit(truth.data)
    rows, weights = truth.data[:200], truth.weights[:200].to_numpy()  # both are in rising risk

    def coverage(container):
        lower, upper = np.quantile(container.posterior["topic_weights"][0], [0.05, 0.95], axis=0)
        return ((lower < weights) & (weights < upper)).mean()

    default = coverage(model.to_arviz(rows, draws=200))
    assert default > 0.7  # short of 0.9, since the topics are held at their estimate
    assert default > coverage(model.infer(rows, method="svi", draws=200)) + 0.1
