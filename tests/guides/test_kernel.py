"""The Gaussian process finds interactions, and its landmarks give no subject away."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from pyro_survlda import SurvLDA
from pyro_survlda.guides.kernel import _bumps, _cluster_means
from pyro_survlda.metrics import harrell_concordance


def crossed_cohort(seed):
    """Risk follows age, and two measurements that matter only through their product."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(1500, 5)), columns=["age", "a", "b", "c", "d"])
    risk = 0.5 * X["age"] + np.tanh(2 * X["a"]) * np.tanh(2 * X["b"])
    time = random.exponential(np.exp(-risk))
    return X.assign(time=time.clip(max=3), event=time < 3), risk


def test_a_planted_interaction_is_found():
    (train, _), (test, risk) = crossed_cohort(0), crossed_cohort(1)
    best = harrell_concordance(test["time"], test["event"], risk)
    additive = harrell_concordance(test["time"], test["event"], test["age"])
    for options, share in ({}, 0.7), ({"guide": "kernel", "direct": False}, 0.5):
        found = SurvLDA(2, **options).fit(train).score(test)
        assert found - additive > share * (best - additive)
    assert SurvLDA(2, direct=False).fit(train).score(test) < additive + 0.01


def test_bumps_are_gaussian_kernels():
    random = np.random.default_rng(0)
    landmarks, points = random.normal(size=(4, 3)), random.normal(size=(9, 3))
    found = _bumps(torch.tensor(landmarks), torch.tensor(points.T))
    np.testing.assert_allclose(found, rbf_kernel(landmarks, points, gamma=0.5))


@pytest.mark.parametrize("n_subjects", [5, 19, 60, 700])
@pytest.mark.parametrize("seed", range(3))
def test_no_landmark_is_a_mean_of_fewer_than_five(n_subjects, seed):
    # Heavy tails make outliers, and an axis per subject shows each one's share of a landmark.
    outlying = np.random.default_rng(seed).standard_cauchy((n_subjects, 2))
    points = torch.tensor(np.hstack([outlying, np.eye(n_subjects)]))
    shares = _cluster_means(points)[:, 2:]
    assert len(shares) > 0 and shares.max() <= 1 / 5
