"""Each column of a table gives exactly one word."""

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from pyro_survlda import SurvLDA
from pyro_survlda.datasets import load_demo


@pytest.fixture(scope="module")
def patients():
    table = load_demo()[:200]
    return table.assign(age=table["age"].mask(np.arange(200) % 4 == 0))


def words_of(patients, **options):
    fitted = SurvLDA(3, eta=1, n_steps=5, **options).fit(patients)
    cohort, sites = fitted.encode(patients), fitted.guide_.estimates()
    with torch.no_grad():
        weights = fitted.guide_.topic_weights(cohort)
    return fitted, cohort, sites, weights


@pytest.mark.parametrize("topics", ["lda", "mixture"])
def test_the_likelihood_is_a_categorical_for_each_answered_column(patients, topics):
    fitted, cohort, sites, weights = words_of(patients, topics=topics)
    counts, columns = cohort.dense_counts(), fitted.vocabulary_["column"].to_numpy()
    logits, mixes, expected = sites["topic_logits"][0, 0].detach().numpy(), weights[0].numpy(), 0
    for column in set(columns):
        own = log_softmax(logits[:, columns == column], 1)
        logs = log_softmax(mixes @ own, 1) if topics == "lda" else np.log(mixes @ np.exp(own))
        expected += (logs * counts.numpy()[:, columns == column]).sum(1)
    found = fitted.model_.words(sites, weights, cohort).log_prob(counts)
    np.testing.assert_allclose(found[0].detach(), expected, rtol=1e-4)


def test_replicated_patients_are_possible_ones(patients):
    fitted = SurvLDA(3, eta=1, n_steps=5).fit(patients)
    words = fitted.to_arviz(patients, draws=3).posterior_predictive["words"].to_numpy()
    for column, rows in fitted.vocabulary_.reset_index().groupby("column").indices.items():
        assert (words[..., rows].sum(-1) == patients[column].notna().to_numpy()).all()


def test_the_published_bag_has_one_softmax_and_words_for_gaps(patients):
    fitted, cohort, sites, weights = words_of(patients, words="bag")
    assert "age missing" in set(fitted.vocabulary_["word"])
    logs = (weights[0] @ sites["topic_logits"][0, 0]).log_softmax(-1)
    found = fitted.model_.words(sites, weights, cohort).log_prob(cohort.dense_counts())
    torch.testing.assert_close(found[0], (logs * cohort.dense_counts()).sum(-1))
