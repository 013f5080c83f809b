import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from pyro_survlda import SurvLDA
from pyro_survlda.topics import TOPIC_MODELS
from tests.planted import cohort, draw_weights, fit, matched, proportional_times


@pytest.mark.parametrize("name", ["lda", "mixture"])
def test_a_hospitals_wording_is_no_topic_and_age_shifts_prevalence(name, tmp_path):
    random, n = np.random.default_rng(0), 1000
    logits, wording = random.normal(0, 1.5, (3, 60)), random.normal(0, 1.5, 60)
    north, age, per_year = random.uniform(size=n) < 0.4, random.normal(60, 10, n), [0.06, 0, -0.06]
    weights = softmax(random.normal(size=(n, 3)) + np.outer(age - 60, per_year), axis=1)
    local = logits + np.outer(north - 0.4, wording)[:, None]  # (subjects, topics, words)
    if name == "lda":
        words = softmax((weights[..., None] * local).sum(1), axis=1)
    else:
        words = (weights[..., None] * softmax(local, axis=2)).sum(1)
    data = cohort(random, words, proportional_times(random, weights))

    def likeness_to_hospital(model):
        return np.abs(np.corrcoef(north, model.oof_weights_.T)[0, 1:]).max()

    assert likeness_to_hospital(fit(data, topics=name, n_steps=20)) > 0.8
    data = data.assign(hospital=np.where(north, "north", "south"), age=age)
    model = fit(data, topics=name, content_by="hospital", prevalence_by="age")
    assert likeness_to_hospital(model) < 0.1
    order, likeness = matched(weights.T, model.oof_weights_.T)
    assert likeness.min() > 0.88
    details = model.details_
    assert np.corrcoef(details["content"].loc["hospital = north"], wording)[0, 1] > 0.97
    np.testing.assert_allclose(details["prevalence"].loc["age"].iloc[order], per_year, atol=0.015)

    model.save(tmp_path / "model")
    loaded = SurvLDA.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict_words(data[:5]), model.predict_words(data[:5]))
    assert loaded.to_arviz(data[:5], draws=2)["posterior"]["topic_weights"].shape == (1, 2, 5, 3)


@pytest.fixture(scope="module")
def guided():
    """A cohort, its true weights, and a few words of planted topics 2 and 0, not their best."""
    random = np.random.default_rng(0)
    topics, weights = random.dirichlet(np.full(100, 0.1), 4), draw_weights(random, 500, 4)
    telling = np.argsort(topics.sum(0) - 2 * topics, axis=1)[:, 3:6]
    seeds = {name: [f"w{j}" for j in telling[row]] for name, row in (("renal", 2), ("liver", 0))}
    return cohort(random, weights @ topics, proportional_times(random, weights)), weights, seeds


@pytest.mark.parametrize(
    ("name", "n_topics"), [*[(name, 4) for name in TOPIC_MODELS], ("lda", "auto")]
)
def test_a_guided_name_lands_on_its_topic(guided, name, n_topics):
    data, weights, seeds = guided
    model = fit(data, topics=name, n_topics=n_topics, seed_words=seeds, n_steps=25)
    found = model.transform(data)
    assert found.columns.is_unique
    assert np.corrcoef(found["renal"], weights[:, 2])[0, 1] > 0.9
    assert np.corrcoef(found["liver"], weights[:, 0])[0, 1] > 0.9


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ({"topic_1": ["w1"]}, "names a topic 'topic_1'"),
        ({" ": ["w1"]}, "cannot be blank"),
        ({"renal": ["w1x"]}, "not a word of this data"),
        ({name: ["w1"] for name in "abcd"}, "names 4 topics"),
        (["w1"], "must be like"),
    ],
)
def test_bad_seed_words_are_refused(guided, seeds, message):
    with pytest.raises(ValueError, match=message):
        fit(guided[0], seed_words=seeds)
