import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, estimator_html_repr
from sklearn.utils.validation import check_is_fitted
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from pyro_survlda import SurvLDA


@pytest.fixture(scope="module")
def split(table):
    return table.drop(columns=["time", "event"]), Surv.from_dataframe("event", "time", table)


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_valid_tag_types",
    ],
)
def test_the_constructor_follows_the_rules(check):
    getattr(estimator_checks, check)("SurvLDA", SurvLDA())


def test_a_clone_has_the_parameters_and_no_fit(stratified):
    fresh = clone(stratified)
    assert fresh.get_params() == stratified.get_params()
    check_is_fitted(stratified)
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)
    assert not any(
        hasattr(fresh, name) for name in dir(fresh) if name.endswith("_") and name[0] != "_"
    )


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_predict_alike_and_keep_the_training_record(stratified, table, duplicate):
    stratified.guide_(stratified.encode(table))
    stratified.to_arviz(table, draws=1)
    twin = duplicate(stratified)
    for call in "predict_survival_interval", "transform":
        pd.testing.assert_frame_equal(getattr(twin, call)(table), getattr(stratified, call)(table))
    pd.testing.assert_series_equal(twin.oof_risk_, stratified.oof_risk_)


def test_names_in_and_out(model, table, quick):
    assert model.feature_names_in_.tolist() == table.columns.tolist()
    assert model.n_features_in_ == table.shape[1]
    assert model.get_feature_names_out().tolist() == model.transform(table).columns.tolist()
    unnamed = quick().fit(table[["age", "sodium"]].to_numpy(), table[["time", "event"]])
    assert unnamed.n_features_in_ == 2 and not hasattr(unnamed, "feature_names_in_")


def test_it_prints_as_text_and_as_html(model, tmp_path):
    model.save(tmp_path / "model")
    assert repr(SurvLDA(4)) == "SurvLDA(n_topics=4)"
    for estimator in SurvLDA(), model, SurvLDA.load(tmp_path / "model"):
        assert "SurvLDA" in estimator_html_repr(estimator)


def test_cross_val_score_is_the_concordance_of_each_fold(quick, split):
    (X, y), halves = split, (np.arange(150), np.arange(150, 300))
    [score] = cross_val_score(quick(), X, y, cv=[halves], error_score="raise")
    assert score == quick().fit(X[:150], y[:150]).score(X[150:], y[150:])


def test_grid_search_with_the_outcome_in_named_columns(quick, table):
    data = table.rename(columns={"time": "days"})
    search = GridSearchCV(quick(), {"n_topics": [2, 4]}, cv=2, error_score="raise")
    search.fit(data, duration_col="days", event_col="event")
    assert search.best_score_ > 0.55
    assert search.transform(data).shape == (300, search.best_params_["n_topics"])


def test_as_the_last_step_after_a_vectoriser(quick, counts):
    words = counts.filter(like="w")
    notes = [" ".join(words.columns.repeat(row)) for row in words.to_numpy()]
    pipeline = make_pipeline(CountVectorizer(), quick()).fit(notes, counts[["time", "event"]])
    assert pipeline.score(notes, counts[["time", "event"]]) > 0.6


def test_a_next_step_learns_from_out_of_fold_weights(quick, split):
    pipeline = make_pipeline(quick(), CoxPHSurvivalAnalysis(alpha=0.1))
    topics, cox = pipeline.set_output(transform="pandas").fit(*split)
    np.testing.assert_array_equal(cox.coef_, clone(cox).fit(topics.oof_weights_, split[1]).coef_)
    assert cox.feature_names_in_.tolist() == pipeline[:1].get_feature_names_out().tolist()
    with pytest.raises(ValueError, match="pandas frames only"):
        topics.set_output(transform="polars")


def test_fit_transform_keeps_the_rows_that_have_no_outcome(quick, table):
    missing = np.arange(300) % 50 == 1
    data, model = table.assign(event=table["event"].mask(missing)).set_axis([0] * 300), quick()
    with pytest.warns(UserWarning, match="Left out 6"):
        weights = model.fit_transform(data)
    pd.testing.assert_frame_equal(weights[~missing], model.oof_weights_)
    pd.testing.assert_frame_equal(weights[missing], model.transform(data)[missing])


def test_scikit_survivals_brier_scorer_gets_the_curves(quick, table):
    from sksurv.metrics import as_integrated_brier_score_scorer, integrated_brier_score
    from sksurv.util import Surv

    X, y = table[["x0", "x1", "age"]], Surv.from_dataframe("event", "time", table)
    times = [0.2, 0.5, 1.0]
    scorer = as_integrated_brier_score_scorer(quick(), times).fit(X, y)
    curves = scorer.estimator_.predict_survival_function(X, times).T
    assert scorer.score(X, y) == pytest.approx(-integrated_brier_score(y, y, curves, times))
    assert scorer.estimator_.predict_survival_function(X).shape[1] == len(X)
