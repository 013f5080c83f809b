"""Any topic model with any survival model, through the same calls."""

import ast
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyro_survlda
from pyro_survlda import SurvLDA, simulate
from pyro_survlda.survival import SURVIVAL_MODELS, Weibull
from pyro_survlda.topics import TOPIC_MODELS
from tests.planted import fit

DESIGN = {"entry_col": "entry", "weights_col": "weight"}
COVARIATES = {"strata": "site", "adjust_for": "age", "prevalence_by": "age", "content_by": "site"}


@pytest.fixture(scope="module")
def plain():
    return simulate(150, 3, n_features=20, beta=[-3, 0, 3]).data


@pytest.fixture(scope="module")
def full(plain):
    random, n = np.random.default_rng(0), len(plain)
    return plain.assign(
        entry=plain["time"] * random.uniform(0, 0.5, n) * random.integers(0, 2, n),
        weight=random.uniform(0.5, 2, n),
        site=random.choice(["a", "b"], n),
        age=random.normal(60, 10, n),
    )


def check_calls(model, data, path):
    summary, new = model.summary(), data[:6]
    assert ((summary["lower"] < summary["coef"]) & (summary["coef"] < summary["upper"])).all()
    assert summary["coef"].is_monotonic_increasing
    assert summary["mean_weight"] @ summary["coef"] == pytest.approx(0, abs=1e-6)
    assert model.score(data) > 0.62
    assert np.corrcoef(model.predict(data), model.transform(data) @ summary["coef"])[0, 1] > 0.85

    curves, bands = model.predict_survival_function(new), model.predict_survival_interval(new)
    assert (curves.diff().iloc[1:] <= 1e-12).all(axis=None)
    np.testing.assert_allclose(bands["survival"], curves.T.to_numpy().ravel())
    assert bands["survival"].between(bands["lower"], bands["upper"]).all()
    assert bands["lower"].min() >= 0 and bands["upper"].max() <= 1
    assert 0.03 < (bands["upper"] - bands["lower"]).mean() < 0.45
    medians = model.predict_median(new)
    for subject, median in medians[np.isfinite(medians)].items():
        around = model.predict_survival_function(new, [0.8 * median, median])[subject]
        assert around.iloc[0] > 0.5 >= around.iloc[1] - 1e-6

    model.save(path)
    loaded = SurvLDA.load(path)
    pd.testing.assert_frame_equal(loaded.summary(), summary)
    pd.testing.assert_frame_equal(loaded.predict_survival_interval(new), bands)
    assert all(loaded.details_[name].equals(value) for name, value in model.details_.items())
    posterior = loaded.to_arviz(new, draws=4)["posterior"]
    assert posterior["topic_weights"].shape == (1, 4, 6, model.n_topics_)
    assert np.isfinite(posterior["beta"]).all()


@pytest.mark.parametrize(("topics", "survival"), list(product(TOPIC_MODELS, SURVIVAL_MODELS)))
def test_every_pairing(plain, topics, survival, tmp_path):
    model = fit(plain, topics=topics, survival=survival, eta=[3, 10], n_steps=6)
    assert len(model.cv_results_) == 2
    check_calls(model, plain, tmp_path / "model")


@pytest.mark.filterwarnings("ignore:.*(tempered|NUTS|diverge|R-hat)")
@pytest.mark.parametrize(("topics", "survival"), list(zip(cycle(TOPIC_MODELS), SURVIVAL_MODELS)))
def test_every_component_with_all_options_and_methods(full, topics, survival, tmp_path):
    options = COVARIATES | {"topics": topics, "survival": survival, "n_steps": 8}
    model = fit(full, DESIGN, **options)
    check_calls(model, full, tmp_path / "model")
    assert abs(model.adjustment_summary().eval("coef / sd")["age"]) < 3
    for method in ("svi", "nuts", "bootstrap"):
        beta = model.infer(full, method=method, draws=2, chains=1, warmup=2)["posterior"]["beta"]
        assert beta.shape == (1, 2, 3) and np.isfinite(beta).all()


@pytest.mark.parametrize("survival", ["weibull", "deephit"])
def test_unsupervised_topics_get_their_survival_model_afterwards(plain, survival):
    assert fit(plain, survival=survival, eta=0, n_steps=10).cv_concordance_ > 0.62


def test_what_a_model_does_not_honour_is_refused(full):
    class Bare(Weibull):
        honours = frozenset()

    with pytest.raises(ValueError, match="Bare survival model cannot use entry"):
        fit(full, DESIGN, survival=Bare(), exclude=["site", "age"])
    for option in ("strata", "adjust_for"):
        with pytest.raises(ValueError, match=f"cannot use {option}"):
            fit(full, survival=Bare(), exclude=["entry", "weight", "age"], **{option: "site"})
    many = simulate(404, 3).data.assign(site=np.arange(404) // 4)
    with pytest.raises(ValueError, match="101 strata"):
        fit(many, survival="weibull", strata="site")


def test_no_code_branches_on_a_components_name():
    kinds = TOPIC_MODELS | SURVIVAL_MODELS
    names = {*kinds, *(kind.__name__ for kind in kinds.values())} - {"TopicModel"}
    for path in Path(pyro_survlda.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            asks = getattr(getattr(node, "func", None), "id", None) in ("isinstance", "issubclass")
            for part in (
                ast.walk(node) if asks or isinstance(node, ast.Compare | ast.MatchValue) else ()
            ):
                assert getattr(part, "value", getattr(part, "id", None)) not in names, path
