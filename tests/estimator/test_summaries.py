import copy

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy.optimize import linear_sum_assignment

from pyro_survlda import SurvLDA, simulate
from pyro_survlda.datasets import load_demo


def test_coefficients_are_centred_and_rising(model):
    summary, weights = model.summary(prob=0.9), model.oof_weights_
    assert summary.index.tolist() == ["topic_0", "topic_1", "topic_2"]
    assert summary["coef"].is_monotonic_increasing
    assert summary["mean_weight"] @ summary["coef"] == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose(summary["upper"] - summary["coef"], 1.644854 * summary["sd"], 1e-6)
    np.testing.assert_allclose(summary["mean_weight"], weights.mean())
    assert summary["n_dominant"].to_dict() == weights.idxmax(axis=1).value_counts().to_dict()


def test_planted_topics_are_found(counts_model, truth):
    likeness = np.corrcoef(counts_model.oof_weights_.T, truth.weights.T)[:3, 3:]
    assert likeness[linear_sum_assignment(likeness, maximize=True)].mean() > 0.8
    np.testing.assert_allclose(counts_model.topic_words_.sum(axis=1), 1)


def test_top_words_rank_by_relative_frequency_and_count_out_of_fold(counts_model, counts):
    top, X = counts_model.top_words(4), counts.filter(like="w")
    relative = counts_model.topic_words_ / counts_model.vocabulary_["frequency"].to_numpy()
    dominant = counts_model.oof_weights_.idxmax(axis=1)
    for topic, rows in top.groupby("topic"):
        np.testing.assert_allclose(rows["relative_frequency"], relative.loc[topic].nlargest(4))
        has_word = X[rows["word"]] > 0
        np.testing.assert_allclose(rows["share_dominant"], has_word[dominant == topic].mean())
        np.testing.assert_allclose(rows["share_rest"], has_word[dominant != topic].mean())
    assert len(counts_model.top_words(1000)) == 3 * 24


def test_adjusting_terms_are_in_their_own_units(stratified, model, table):
    frame = table[["time", "event", "x0", "age"]].join(stratified.oof_weights_.iloc[:, 1:])
    expected = CoxPHFitter().fit(frame, "time", "event", strata="x0").summary.loc["age"]
    found = stratified.adjustment_summary().loc["age"]
    assert found["coef"] == pytest.approx(expected["coef"], rel=0.05)
    assert found["sd"] == pytest.approx(expected["se(coef)"], rel=0.05)
    assert model.adjustment_summary().empty


def test_the_search_reports_what_it_tried(quick, table):
    model = quick(n_topics=[2, 3], eta=np.array([0, 30]), selection="fewest").fit(table)
    results = model.cv_results_
    [chosen] = results[results["chosen"]].itertuples()
    assert len(results) == 4
    assert (chosen.n_topics, chosen.eta, chosen.penalty) == (model.n_topics_, model.eta_, 1)
    assert model.history_.shape == (10, 4)


@pytest.mark.parametrize(
    "names",
    [
        ["well", "topic_1", "ill"],
        {"topic_2": "ill", "topic_0": "well"},
        pd.Series({"topic_2": "ill", "topic_0": "well"}),
    ],
)
def test_new_names_show_everywhere(model, table, names):
    named = copy.deepcopy(model).rename_topics(names)
    for shown in (
        named.summary().index,
        named.transform(table).columns,
        named.oof_weights_.columns,
        named.topic_words_.index,
        named.top_words()["topic"].unique(),
        named.get_feature_names_out(),
        named.to_arviz(draws=1).posterior["topic"].values,
    ):
        assert list(shown) == ["well", "topic_1", "ill"]


@pytest.mark.parametrize(
    "names", [["a", "b"], ["a", "a", "b"], ["a", "", "b"], {"topic_9": "a"}, {"topic_0": "topic_1"}]
)
def test_bad_names_are_refused(model, names):
    with pytest.raises(ValueError, match="topic|Topic"):
        model.rename_topics(names)


def test_simulation_plants_its_effects_shape_and_censoring():
    cohort = simulate(4000, 3, beta=[-1, 0, 4], censoring=0.4, n_features=5, length=7)
    np.testing.assert_allclose(cohort.beta, [-2, -1, 3])
    assert cohort.data["event"].mean() == pytest.approx(0.6, abs=0.03)
    assert (cohort.data.filter(like="w").sum(axis=1) == 7).all()
    frame = cohort.data[["time", "event"]].assign(risk=cohort.weights @ cohort.beta)
    assert CoxPHFitter().fit(frame, "time", "event").params_["risk"] == pytest.approx(1, abs=0.08)
    steep = simulate(4000, beta=0, shape=2, censoring=0, n_features=2).data["time"]
    assert steep.median() == pytest.approx(np.log(2) ** 0.5, abs=0.03)


@pytest.mark.parametrize("words", ["counts", "table"])
def test_a_simulations_size_changes_the_sample_and_not_the_topics(words):
    small, large = (simulate(n, words=words, n_features=5) for n in (10, 20))
    pd.testing.assert_frame_equal(small.topics, large.topics)
    np.testing.assert_allclose(small.topics.sum(axis=1), 1)
    assert not np.allclose(small.weights, large.weights.head(10))


def test_the_summary_lists_no_word_that_is_rarer_in_the_topic():
    data = load_demo()[["time", "event", "menopause", "tumor_grade"]]
    model = SurvLDA(2, eta=30, penalty=1, n_steps=10).fit(data)
    common = model.top_words(5).query("relative_frequency > 1").groupby("topic")["word"]
    assert common.size().max() < 5
    assert model.summary()["top_words"].tolist() == common.agg(", ".join).tolist()
