"""A table's topics are the syndromes that were planted in it, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

from pyro_survlda import SurvLDA

OUTCOME = ["time", "event"]


def followed(table, risk, random):
    time, left = random.exponential(np.exp(-np.asarray(risk))), random.exponential(2.5, len(table))
    return table.assign(time=np.minimum(time, left), event=time < left)


def syndromes(seed, risks, n=1500):
    """Each has two raised numbers and two flags. Age acts on its own, and six columns are noise."""
    random, table = np.random.default_rng(seed), {}
    classes = random.integers(len(risks), size=n)
    for number in range(len(risks)):
        for letter in "ab":
            has_it = classes == number
            table[f"level_{number}{letter}"] = random.normal(size=n) + 1.6 * has_it
            table[f"sign_{number}{letter}"] = random.random(n) < np.where(has_it, 0.7, 0.08)
    table |= {f"noise_{number}": random.normal(size=n) for number in range(6)}
    table["age"] = random.normal(62, 11, n)
    risk = np.take(risks, classes) + 0.04 * (table["age"] - 62)
    return followed(pd.DataFrame(table), risk, random), classes


def agreement(model, data, classes):
    return normalized_mutual_info_score(classes, model.transform(data).idxmax(axis=1))


@pytest.fixture(scope="module")
def paired():
    data, classes = syndromes(0, [-0.6, -0.6, 0.6, 0.6])
    return SurvLDA().fit(data), data, classes


def test_syndromes_of_equal_risk_stay_apart(paired):
    model, *_ = paired
    assert model.n_topics_ == 4 and (model.summary()["stability"] >= 0.9).all()
    assert agreement(model, *syndromes(1, [-0.6, -0.6, 0.6, 0.6])) > 0.72
    np.testing.assert_allclose(np.log(model.summary()["hr"]), [0, 0, 1.1, 1.1], atol=0.3)


def test_top_words_are_a_syndromes_own_findings_with_their_true_shares(paired):
    model, *_ = paired
    for _, top in model.top_words(4).groupby("topic"):
        assert top["column"].str[-2].nunique() == 1 and top["column"].nunique() == 4
        signs = top[top["column"].str.startswith("sign")]
        np.testing.assert_allclose(signs["prevalence"], 0.7, atol=0.08)
        np.testing.assert_allclose(signs["prevalence_rest"], 0.08, atol=0.03)


def test_a_risk_factor_outside_the_syndromes_acts_directly(paired):
    model, data, _ = paired
    young, old = data.assign(age=51.0), data.assign(age=73.0)
    assert (model.predict(old) - model.predict(young)).mean() == pytest.approx(0.88, abs=0.2)
    assert (model.transform(old) - model.transform(young)).abs().mean(axis=None) < 0.03
    assert 0.4 < model.topic_share_ < 0.8  # the classes give 0.36 of a variance of 0.55
    assert SurvLDA(direct=False).fit(data).topic_share_ == pytest.approx(1)


def test_the_order_of_rows_changes_nothing(paired):
    model, data, _ = paired
    again = SurvLDA().fit(data.sample(frac=1, random_state=0))
    np.testing.assert_allclose(again.predict(data), model.predict(data), atol=1e-3)


@pytest.mark.parametrize("seed", range(2))
def test_one_graded_syndrome_is_not_cut_into_risk_levels(seed):
    random = np.random.default_rng(seed)
    severity, table = random.normal(size=2000), random.normal(size=(2000, 12))
    table[:, :8] += 1.2 * severity[:, None]
    data = followed(pd.DataFrame(table).add_prefix("x"), 0.7 * severity, random)
    assert SurvLDA().fit(data).n_topics_ == 2


def test_independent_columns_give_two_topics_and_still_predict():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1500, 12))).add_prefix("x")
    risk = 0.5 * table["x0"] + 0.4 * table["x1"]
    model = SurvLDA().fit(followed(table, risk, random))
    assert model.n_topics_ == 2 and np.corrcoef(model.predict(table), risk)[0, 1] > 0.95


@pytest.mark.parametrize("nuisance", ["copies", "gaps"])
def test_copied_columns_and_shared_gaps_make_no_topic(nuisance):
    data, classes = syndromes(2, [-0.6, 0, 0.6])
    noise = data.filter(like="noise").columns
    if nuisance == "copies":
        data = data.assign(**{f"copy_{times}": times * data["noise_0"] for times in range(2, 7)})
    else:  # a panel that was measured in only half of the subjects
        data.loc[np.random.default_rng(0).random(len(data)) < 0.5, noise] = np.nan
    model = SurvLDA().fit(data)
    assert model.n_topics_ == 3 and agreement(model, data, classes) > 0.7


def test_subjects_without_findings_lead_in_a_topic_without_findings():
    random = np.random.default_rng(0)
    classes = random.choice(3, 3000, p=[0.5, 0.25, 0.25])
    chance = np.where(classes[:, None] == np.repeat([1, 2], 4), 0.6, 0.02)
    flags = pd.DataFrame(random.random(chance.shape) < chance).add_prefix("diagnosis_")
    model = SurvLDA().fit(followed(flags, 0.6 * classes, random))
    [topic] = model.transform(flags[~flags.any(axis=1)]).idxmax(axis=1).unique()
    assert topic == "topic_0"
    assert (model.top_words(4).query("topic == @topic")["prevalence"] > 0.95).all()


def test_classes_that_hardly_differ_are_not_called_stable():
    data, _ = syndromes(3, [-0.6, 0.6], n=400)
    summary = SurvLDA(6).fit(data).summary()
    assert (summary["stability"] >= 0.7).sum() <= 2
