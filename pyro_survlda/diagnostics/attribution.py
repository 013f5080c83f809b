"""Integrated gradients (Sundararajan et al. 2017): a risk shared out among its causes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.tensors import Cohort, Features

# From (1, subjects, topics) weights to the topics' part of the risk, (1, subjects).
TopicRisk = Callable[[Tensor], Tensor]
# The same with the direct term, which reads the cohort's features.
CohortRisk = Callable[[Tensor, Cohort], Tensor]

_NODES, _MASSES = np.polynomial.legendre.leggauss(16)
_QUADRATURE = list(zip(((_NODES + 1) / 2).tolist(), (_MASSES / 2).tolist(), strict=True))
_GUIDE_COVARIATES = ("prevalence", "content")


@dataclass(frozen=True)
class FeatureParts:
    """What each input adds to the risk of the average subject.

    Attributes
    ----------
    average : that subject's risk, less the part of `adjust_for`.
    dense : (subjects, dense features).
    present : a value per stored entry of the sparse features.
    absent : (subjects,) for all the sparse features that are 0.
    covariates : (subjects, terms) by the cohort's field.
    """

    average: float
    dense: np.ndarray
    present: np.ndarray
    absent: np.ndarray
    covariates: dict[str, np.ndarray]


@torch.enable_grad()
def topic_parts(risk: TopicRisk, weights: Tensor, mean: Tensor) -> np.ndarray:
    """(subjects, topics), from the `mean` weights. For a linear risk, `coef * (weight - mean)`."""
    slopes = torch.zeros_like(weights)
    for position, mass in _QUADRATURE:
        point = (mean + position * (weights - mean)).requires_grad_()
        slopes += mass * torch.autograd.grad(risk(point).sum(), point)[0]
    # Weights sum to 1, so slopes are known only up to a constant: centre them as `coef` is.
    return ((slopes - slopes @ mean[:, None]) * (weights - mean))[0].numpy()


@torch.enable_grad()
def feature_parts(risk: CohortRisk, guide: SurvLDAGuide, cohort: Cohort) -> FeatureParts:
    """Integrate along the line from the training mean to each subject's features."""
    features, centre = cohort.features, guide.input.centre[0]
    path = _Path(features, centre)
    terms = {name: v for name in _GUIDE_COVARIATES if (v := getattr(cohort, name)) is not None}

    def risk_at(position: float) -> tuple[Tensor, list[Tensor]]:
        path.move(position)
        moved = {name: (position * values).requires_grad_() for name, values in terms.items()}
        part_way = replace(cohort, features=path, **moved)
        value = risk(guide.log_weights(part_way).double().mT.softmax(-2).mT, part_way)
        return value, [*moved.values(), *path.outputs]

    average, inputs = risk_at(0.0)
    slopes = [torch.zeros_like(value) for value in inputs]
    for position, mass in _QUADRATURE:
        value, inputs = risk_at(position)
        for total, slope in zip(slopes, torch.autograd.grad(value.sum(), inputs), strict=True):
            total += mass * slope

    n_dense, stored = features.n_dense, features.sparse.tocoo()
    rows, columns = torch.tensor(stored.row).long(), torch.tensor(stored.col).long() + n_dense
    dense, present = torch.zeros_like(features.dense), centre.new_zeros(len(rows))
    at_centre = centre.new_zeros(len(features))
    for loadings, slope in zip(path.loadings, slopes[len(terms) :], strict=True):
        if loadings is None:
            dense += slope[:, :n_dense]
            present += slope[rows, columns]
            at_centre += slope[:, n_dense:] @ centre[n_dense:]
        else:
            dense += slope.T @ loadings[:, :n_dense]
            present += (slope[:, rows] * loadings[:, columns]).sum(0)
            at_centre += (loadings[:, n_dense:] @ centre[n_dense:]) @ slope
    return FeatureParts(
        float(average.detach()[0, 0]),
        (dense * (features.dense - centre[:n_dense])).numpy(),
        (present * (torch.tensor(stored.data) - centre[columns])).numpy(),
        (-at_centre).index_add(0, rows, present * centre[columns]).numpy(),
        {name: (terms[name] * slope).numpy() for name, slope in zip(terms, slopes, strict=False)},
    )


class _Path(Features):
    """Features part of the way from `centre`, which records how an amortizer reads them.

    A projection of a point on the line lies on the line between the ends' projections. So the
    gradients are taken with respect to those few outputs, and sparse features stay sparse.
    `loadings` has None where the amortizer took the features themselves.
    """

    def __init__(self, features: Features, centre: Tensor) -> None:
        super().__init__(features.dense, features.sparse)
        self.loadings: list[Tensor | None] = []
        self.outputs: list[Tensor] = []
        self._centre, self._position = centre, 0.0
        self._ends: list[tuple[Tensor, Tensor]] = []

    def move(self, position: float) -> None:
        self._position, self.outputs = position, []

    def project(self, loadings: Tensor) -> Tensor:
        if len(self.outputs) == len(self._ends):
            loadings = loadings.detach()
            self.loadings.append(loadings)
            self._ends.append((loadings @ self._centre[:, None], super().project(loadings)))
        return self._next_output()

    def to_dense(self) -> Tensor:
        if len(self.outputs) == len(self._ends):
            self.loadings.append(None)
            self._ends.append((self._centre, super().to_dense()))
        return self._next_output()

    def _next_output(self) -> Tensor:
        start, end = self._ends[len(self.outputs)]
        self.outputs.append(start.lerp(end, self._position).requires_grad_())
        return self.outputs[-1]
