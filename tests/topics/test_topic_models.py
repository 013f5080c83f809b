import numpy as np
import pandas as pd
import pyro.distributions as dist
import pytest
import torch
from scipy.special import rel_entr, softmax
from torch.utils._python_dispatch import TorchDispatchMode

from pyro_survlda import SurvLDA, simulate
from pyro_survlda.distributions import MixtureWords
from pyro_survlda.tensors import Layout
from pyro_survlda.topics import Correlated, Embedded, Sage
from tests.planted import cohort, draw_weights, fit, matched, proportional_times


def mixed(random, weights, topics, length=60):
    return cohort(random, weights @ topics, proportional_times(random, weights), length)


@pytest.mark.parametrize("name", ["mixture", "etm"])
def test_classical_topics_are_found(name):
    random = np.random.default_rng(0)
    topics, weights = random.dirichlet(np.full(100, 0.1), 4), draw_weights(random, 600, 4)
    model = fit(mixed(random, weights, topics), n_topics=4, topics=name)
    order, likeness = matched(topics, model.topic_words_)
    assert likeness.min() > 0.97
    assert order.tolist() == [0, 1, 2, 3]  # planted in rising risk


class LargestArray(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


def test_the_mixture_works_on_the_non_zero_counts_alone():
    generator = torch.Generator().manual_seed(0)
    counts = torch.poisson(torch.full((100, 2000), 0.01), generator)
    weights = torch.randn(6, 100, 3, generator=generator).softmax(-1)
    logits = torch.randn(6, 1, 3, 2000, generator=generator, requires_grad=True)
    words = MixtureWords(weights, logits, None)
    with LargestArray() as largest:
        found = words.log_prob(counts)
        found.sum().backward()
    assert largest.size <= counts.numel()  # nothing of replicas x documents x words
    torch.testing.assert_close(found, (words.probs.log() * counts).sum(-1))


def test_sage_finds_the_sparse_pattern_with_real_zeros():
    random, planted = np.random.default_rng(0), np.zeros((4, 100))
    for topic in range(4):
        planted[topic, 8 * topic : 8 * topic + 8] = 2.5 * np.array([1, 1, 1, 1, 1, 1, -1, -1])
    weights = draw_weights(random, 1200, 4)
    words = softmax(random.normal(0, 0.5, 100) + weights @ planted, axis=1)
    model = fit(
        cohort(random, words, proportional_times(random, weights)), n_topics=4, topics="sage"
    )
    found = model.details_["deviations"].to_numpy()
    found = found[matched(planted, found)[0]]
    assert (found[planted == 0] == 0).mean() > 0.85
    assert (np.sign(found) == np.sign(planted))[planted != 0].mean() > 0.95


def test_ctm_finds_which_topics_go_together():
    random, covariance = np.random.default_rng(0), 1.5 * np.eye(4)
    covariance[0, 2] = covariance[2, 0] = 1.2
    topics = random.dirichlet(np.full(100, 0.1), 4)
    logs = random.multivariate_normal(np.zeros(4), covariance, 1200)
    model = fit(mixed(random, softmax(logs, axis=1), topics, 100), n_topics=4, topics="ctm")
    order, pairs = matched(topics, model.topic_words_)[0], np.triu_indices(4, 1)
    found = model.details_["correlation"].iloc[order, order].to_numpy()
    planted = np.corrcoef((logs - logs.mean(1, keepdims=True)).T)
    assert np.corrcoef(found[pairs], planted[pairs])[0, 1] > 0.95
    assert found[0, 2] > 0.2


def test_the_correlated_prior_is_a_multivariate_normal():
    generator = torch.Generator().manual_seed(0)
    root, value = (torch.randn(s, generator=generator) for s in [(2, 1, 3, 3), (2, 5, 3)])
    layout = Layout(3, torch.ones(4), torch.ones(1), 1.0)
    prior = Correlated().weights_prior({"covariance_root": root}, torch.arange(3.0), layout)
    stock = dist.MultivariateNormal(prior.mean, prior.covariance_matrix)
    torch.testing.assert_close(prior.expand((2, 5)).log_prob(value), stock.log_prob(value))


def test_given_embeddings_sharpen_topics_of_rare_words_and_are_saved(tmp_path):
    random = np.random.default_rng(0)
    vectors = pd.DataFrame(random.normal(size=(600, 10))).rename(index="w{}".format)
    topics = softmax(random.normal(0, 0.5, (4, 10)) @ vectors.to_numpy().T, axis=1)
    data, distance = mixed(random, draw_weights(random, 400, 4), topics, 30), []
    for choice in ("mixture", Embedded(vectors[::-1])):
        model = fit(data, n_topics=4, topics=choice)
        found = model.topic_words_.reindex(columns=vectors.index, fill_value=1e-5).to_numpy()
        distance.append(rel_entr(topics, found[matched(topics, found)[0]]).sum(1).mean())
    assert distance[1] < 0.6 * distance[0]
    model.save(tmp_path / "model")
    loaded = SurvLDA.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.topic_words_, model.topic_words_)
    assert loaded.details_["word_embeddings"].shape[1] == 10
    assert loaded.to_arviz(data[:3], draws=2)["posterior_predictive"]["words"].shape[:3] == (
        1,
        2,
        3,
    )


def test_words_without_an_embedding_are_counted_and_favoured_by_no_topic():
    vectors = pd.DataFrame(np.random.default_rng(0).normal(size=(58, 5))).rename(index="w{}".format)
    with pytest.warns(UserWarning, match="2 words, such as 'w58', have no embedding"):
        model = fit(simulate(100, 3).data, topics=Embedded(vectors), n_steps=5)
    np.testing.assert_allclose(model.details_["word_embeddings"].loc["w58"], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("embeddings", "message"),
    [
        (np.eye(3), "a row for each of the 2 words"),
        ([[1, np.nan], [0, 1]], "must be finite"),
        (np.ones((2, 3)), "one vector"),
        ({"a": [1, 0], "b": [0, 1]}, "must be numbers"),
        (pd.DataFrame(np.eye(2)), "none of the words"),
        (pd.DataFrame(np.eye(3), ["a", "b", "a"]), "several rows for 'a'"),
    ],
)
def test_bad_embeddings_are_refused(embeddings, message):
    with pytest.raises(ValueError, match=message):
        Embedded(embeddings).for_vocabulary(("a", "b"))


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (Sage, {"sparsity": 0}),
        (Sage, {"sparsity": "high"}),
        (Embedded, {"n_dimensions": 0}),
        (Embedded, {"n_dimensions": 4, "embeddings": np.eye(2)}),
    ],
)
def test_bad_arguments_are_refused(kind, arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        kind(**arguments)
