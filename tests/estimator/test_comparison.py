"""`compare_models`, against planted truths and scores worked out by other means."""

import numpy as np
import pandas as pd
import pytest
import torch

from pyro_survlda import InputError, SurvLDA, compare_models, log_scores, simulate
from pyro_survlda.inference.scores.words import word_scores
from tests.planted import fit

TRUTH = simulate(400, 3, n_features=20, beta=[-2, 0, 2])
DATA = TRUTH.data


@pytest.fixture(scope="module")
def models():
    shuffled = DATA.sample(frac=1, random_state=0)
    return {
        "two topics": fit(DATA, n_topics=2, eta=0),
        "cox": fit(DATA),
        "reseeded": fit(shuffled, random_state=1),
        "weibull": fit(DATA, survival="weibull", topics="ctm"),
        "few words": fit(DATA[["time", "event", "w0", "w1"]], n_topics=2),
    }


@pytest.fixture(scope="module")
def scores(models):
    return log_scores(models)


def test_worse_models_come_last_and_like_ones_are_not_told_apart(models, scores):
    table = compare_models(models)
    assert table["elpd"].is_monotonic_decreasing and table.index[-1] == "few words"
    np.testing.assert_allclose(table["elpd"], scores["survival"].sum()[table.index])
    np.testing.assert_allclose(table["difference"], table["elpd"] - table["elpd"].max(), atol=1e-9)
    assert table.eval("difference < -3 * difference_se")["few words"]
    assert abs(table["elpd"]["cox"] - table["elpd"]["reseeded"]) < 8
    assert abs(table["elpd"]["cox"] - table["elpd"]["weibull"]) < 12
    assert table.eval("words_difference < -3 * words_difference_se")["two topics"]
    assert table["words_elpd"].isna().to_dict() == {name: name == "few words" for name in models}


def test_subjects_are_paired_whatever_their_order_and_folds(scores):
    assert scores.index.equals(DATA.index)
    for kind in "survival", "words":
        assert scores[kind]["cox"].corr(scores[kind]["reseeded"]) > 0.97


def test_the_survival_score_is_a_little_under_the_true_log_likelihood(scores):
    end = np.quantile(DATA["time"][DATA["event"] == 1], 0.95, method="inverted_cdf")
    risk = TRUTH.weights @ TRUTH.beta
    true = DATA["event"] * (DATA["time"] <= end) * risk - DATA["time"].clip(upper=end) * np.exp(
        risk
    )
    for name in "cox", "weibull":
        assert 0 < (true - scores["survival"][name]).mean() < 0.1


def test_the_word_score_equals_an_average_over_the_prior(models):
    model, cohort = models["cox"].model_, models["cox"].encode(DATA[:30])
    torch.manual_seed(0)
    weights = (torch.randn(20_000, 3) * model.layout.prior_scale).softmax(-1)
    logits = models["cox"].guide_.estimates()["topic_logits"][0, 0]
    fits = (weights @ logits).log_softmax(-1) @ cohort.dense_counts().T
    expected = fits.logsumexp(0) - np.log(20_000)
    np.testing.assert_allclose(word_scores(models["cox"].guide_, cohort), expected, atol=0.25)


def test_every_design_is_scored_and_a_cluster_counts_once():
    random = np.random.default_rng(0)
    data = DATA[:100].assign(
        event=DATA["event"][:100] * random.choice([1, 1, 2], 100),
        entry=DATA["time"][:100] * random.uniform(0, 0.3, 100),
        weight=random.uniform(0.5, 2, 100),
        site=random.choice(["a", "b"], 100),
        age=random.normal(size=100),
        person=np.arange(100),
    )
    data = pd.concat([data] * 2)
    design = {"entry_col": "entry", "weights_col": "weight", "cluster_col": "person"}
    design |= {"event_value": 1, "competing_value": 2}
    options = {"strata": "site", "adjust_for": "age", "content_by": "site", "n_steps": 10}
    kinds = {"cox": "lda", "piecewise": "mixture"}
    models = {k: fit(data, design, survival=k, topics=v, **options) for k, v in kinds.items()}
    table, scores = compare_models(models), log_scores(models)["survival"]
    assert np.isfinite(table).all(axis=None)
    gaps = scores[table.index[1]] - scores[table.index[0]]
    counted = models["cox"].training_outcomes_["weight"]
    gaps = (gaps - np.average(gaps, weights=counted)) * counted
    expected = np.linalg.norm(gaps.groupby(data["person"]).sum())
    assert table["difference_se"].iloc[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (DATA[1:], "400 and 399 rows"),
        (DATA.set_axis(DATA.index + 1), "row labels differ"),
        (DATA.assign(time=DATA["time"] * 12), "times differ"),
        (DATA.assign(event=1 - DATA["event"]), "events differ"),
    ],
)
def test_other_subjects_are_refused(models, other, message):
    with pytest.raises(InputError, match=message):
        compare_models({"one": models["cox"], "other": fit(other, n_steps=2)})


def test_strata_within_one_fold_are_left_out_for_every_model_and_matched_sets_are_refused(models):
    small = DATA.index < 10
    stratified = fit(DATA.assign(site=small), strata="site", n_steps=2)
    scores = log_scores({"stratified": stratified, "plain": models["few words"]})["survival"]
    assert (scores.isna().to_numpy() == small[:, None]).all()
    with pytest.raises(InputError, match="matched sets"):
        compare_models({"sets": fit(DATA.assign(pair=DATA.index // 4), strata="pair", n_steps=2)})


def test_loaded_models_and_other_arguments_are_refused(models, tmp_path):
    models["cox"].save(tmp_path / "model")
    with pytest.raises(InputError, match="training subjects"):
        compare_models({"loaded": SurvLDA.load(tmp_path / "model")})
    for wrong in {}, [models["cox"]], {"cox": None}:
        with pytest.raises(InputError, match="by name"):
            compare_models(wrong)
