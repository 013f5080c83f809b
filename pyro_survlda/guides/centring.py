"""Centring the guide's features without making them dense."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pyro_survlda.tensors import Cohort


def fit_centre(cohort: Cohort) -> Tensor:
    """(1 + content terms, features): each feature's mean, and its regression on those terms.

    With that taken out, a covariate that only changes the wording cannot become a topic.
    """
    if cohort.content is None:
        return cohort.features.mean[None]
    design = torch.nn.functional.pad(cohort.content, (1, 0), value=1.0).T
    return torch.linalg.pinv(design @ design.T) @ cohort.features.total(design)


@dataclass(frozen=True)
class CentredFeatures:
    """A cohort's features less `centre`."""

    cohort: Cohort
    centre: Tensor

    @property
    def variance(self) -> Tensor:
        return self.cohort.features.variance

    def project(self, loadings: Tensor, offset: Tensor | float = 0.0) -> Tensor:
        """(..., outputs, subjects) from (..., outputs, features), as one matrix product."""
        flat = self.cohort.features.project(loadings.flatten(0, -2))
        result = flat.view(*loadings.shape[:-1], -1)
        if self.cohort.content is not None:
            result = result - loadings @ self.centre[1:].T @ self.cohort.content.T
        return result + (offset - loadings @ self.centre[0]).unsqueeze(-1)

    def total(self, weights: Tensor) -> Tensor:
        """Sum the rows under (outputs, subjects) weights, giving (outputs, features)."""
        return self.cohort.features.total(weights) - weights @ self._design() @ self.centre

    def principal_axes(self, used: Tensor, weight: Tensor, rank: int) -> tuple[Tensor, Tensor]:
        """(rank, features) unit axes by subspace iteration, and their variances, in rising order.

        Only the features in `used` count. `weight` sums to 1 over the subjects.
        """
        axes = weight.new_empty(min(rank + 4, int(used.sum())), len(used)).normal_() * used
        for _ in range(5):
            scores = self.project(axes) * weight
            axes = torch.linalg.qr((self.total(scores) * used).T)[0].T * used
        scores = self.project(axes)
        variances, rotation = torch.linalg.eigh((scores * weight) @ scores.T)
        return (rotation.T @ axes)[-rank:], variances.clamp(min=1e-6)[-rank:]

    def to_dense(self) -> Tensor:
        return self.cohort.features.to_dense() - self._design() @ self.centre

    def _design(self) -> Tensor:
        ones = self.centre.new_ones(len(self.cohort), 1)
        return ones if self.cohort.content is None else torch.cat([ones, self.cohort.content], 1)
