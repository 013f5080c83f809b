"""scikit-learn's k-means, on tensors."""

import warnings

import torch
from torch import Tensor


def k_means(points: Tensor, size: int, n_runs: int, weight: Tensor | None = None) -> Tensor:
    """Each of (subjects, axes) points' cluster. It draws its seed from torch's random state."""
    from sklearn.cluster import KMeans  # a loaded model never needs it

    seed = int(torch.randint(2**31, ()))
    clusters = KMeans(size, init="random", n_init=n_runs, max_iter=10, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than clusters
        clusters.fit(points.cpu().numpy(), sample_weight=None if weight is None else weight.cpu())
    return torch.as_tensor(clusters.labels_, device=points.device).long()
