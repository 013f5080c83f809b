"""A linear map plus smooth interactions."""

import torch
from torch import Tensor

from pyro_survlda.guides.amortizers import LinearAmortizer, Parameters
from pyro_survlda.guides.centring import CentredFeatures
from pyro_survlda.guides.clustering import k_means

_N_AXES = 24
MOST_LANDMARKS, _SUBJECTS_PER_LANDMARK = 64, 10
_SMALLEST_CLUSTER = 5  # landmarks are saved, and a mean of fewer would show a subject's features
_ADDITIVE_SHARE = 2 / 3  # the bumps have a linear part too, which takes the rest of its variance


class KernelAmortizer(LinearAmortizer):
    """Adds a Gaussian process over the features' principal components, by Nyström's method.

    It is a weighted sum of bumps around landmarks, which are typical subjects. Only the heights are
    learned, so the map stays linear in its parameters and overfits far less than a hidden layer.
    Far from every landmark, the linear part alone is left.
    """

    def basis(self, features: CentredFeatures) -> Parameters:
        n_subjects = len(features.cohort)
        even = features.centre.new_full((n_subjects,), 1 / n_subjects)
        axes, variances = features.principal_axes(
            torch.ones_like(features.centre[0]).bool(), even, _N_AXES
        )
        axes = axes / variances.sum().sqrt()  # a bump is as wide as the cohort's spread
        scores = features.project(axes)  # (axes, subjects)
        landmarks = _cluster_means(scores.T)
        sizes, turn = torch.linalg.eigh(_bumps(landmarks, landmarks.T))
        return {
            "axes": axes,
            "landmarks": landmarks,
            "mean_bumps": _bumps(landmarks, scores).mean(1),
            # Under it, independent standard normal heights give a process of variance 1.
            "whitening": (turn / (sizes.clamp(min=0) + 1e-4).sqrt()).T,
            "feature_variance": features.cohort.features.variance,
        }

    def start(self, loadings: Tensor, basis: Parameters) -> Parameters:
        heights = loadings.new_zeros(len(loadings), len(basis["landmarks"]))
        return super().start(loadings, basis) | {"heights": heights}

    def __call__(
        self, parameters: Parameters, features: CentredFeatures
    ) -> tuple[Tensor, Tensor | None]:
        linear, _ = super().__call__(parameters, features)
        bumps = _bumps(parameters["landmarks"], features.project(parameters["axes"]))
        heights = parameters["heights"] @ parameters["whitening"]  # (replicas, topics, landmarks)
        centre = heights @ parameters["mean_bumps"]
        bent = torch.addmm(centre.view(-1, 1), heights.flatten(0, 1), bumps, beta=-1)
        return linear + bent.view(*centre.shape, -1).mT, None

    def gram(self, parameters: Parameters, precision: Tensor) -> Tensor:
        # The process may move the risk as much as the prior lets all the features together.
        allowed = precision.reciprocal() @ parameters["feature_variance"]
        heights = parameters["heights"]
        additive = super().gram(parameters, precision) / _ADDITIVE_SHARE
        return additive + heights @ heights.mT / allowed.clamp(min=1e-9)[:, None, None]

    def rates(self, parameters: Parameters, per_feature: Tensor) -> dict[str, Tensor | float]:
        return super().rates(parameters, per_feature) | {"heights": 0.1}


def whitened_bumps(basis: Parameters, features: CentredFeatures) -> Tensor:
    """(landmarks, subjects): the terms whose coefficients are the heights."""
    return basis["whitening"] @ _bumps(basis["landmarks"], features.project(basis["axes"]))


def _bumps(landmarks: Tensor, scores: Tensor) -> Tensor:
    """(landmarks, subjects) Gaussian kernels, from (landmarks, axes) and (axes, subjects)."""
    squares = landmarks.square().sum(1, keepdim=True) + scores.square().sum(0)
    return squares.addmm_(landmarks, scores, beta=-0.5).exp_()


def _cluster_means(points: Tensor) -> Tensor:
    """The means of clusters of (subjects, axes). One of too few subjects has the cohort's mean."""
    size = max(1, min(MOST_LANDMARKS, len(points) // _SUBJECTS_PER_LANDMARK))
    members = torch.nn.functional.one_hot(k_means(points, size, n_runs=1), size).to(points)
    members[:, members.sum(0) < _SMALLEST_CLUSTER] = 1
    return members.T @ points / members.sum(0)[:, None]
