import numpy as np
import torch
from scipy.special import log_softmax, softmax

from pyro_survlda import simulate
from pyro_survlda.inference.posteriors import subject_spread
from tests.planted import fit


def test_a_subjects_weights_match_their_exact_posterior(monkeypatch):
    monkeypatch.setattr(subject_spread, "_DOUBTED_SHARE", 0)
    data = simulate(300, 3, n_features=24).data
    result = fit(data, n_steps=40)._result
    guide, cohort = result.guide, result.inputs.read(data[:30]).cohort()

    random = np.random.default_rng(0)
    prior = softmax(random.normal(0, guide.model.layout.prior_scale, (20_000, 3)), 1)
    log_probs = log_softmax(prior @ guide.estimates()["topic_logits"][0, 0].numpy(), 1)
    posterior = softmax(cohort.counts @ log_probs.T, 1)
    mean = posterior @ prior
    sd = np.sqrt(posterior @ prior**2 - mean**2)

    found_sd, found_mean = torch.std_mean(subject_spread.even_weights(guide, cohort, 1000), 0)
    np.testing.assert_allclose(found_mean, mean, atol=0.02)
    np.testing.assert_allclose(found_sd, sd, rtol=0.2)
