"""The guide's input: a dense block from table columns beside a sparse block from counts."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag


class Features:
    """A (subjects, features) matrix that is only ever multiplied, so its sparse part stays so."""

    def __init__(self, dense: Any, scattered: Any = None) -> None:
        self.dense: Tensor = torch.as_tensor(dense, dtype=torch.float32)
        self.sparse = sparse.csr_matrix((len(dense), 0)) if scattered is None else scattered
        self.n_dense = self.dense.shape[1]
        self.width = self.n_dense + self.sparse.shape[1]

    def __len__(self) -> int:
        return len(self.dense)

    def take(self, rows: Tensor, device: torch.device) -> "Features":
        return Features(self.dense[rows].to(device), self.sparse[rows.cpu().numpy()])

    def to_dense(self) -> Tensor:
        return torch.cat([self.dense, torch.as_tensor(self.sparse.toarray()).to(self.dense)], 1)

    def project(self, loadings: Tensor) -> Tensor:
        """Multiply by (outputs, features) loadings, giving (outputs, subjects)."""
        if self.width == self.n_dense:
            return loadings @ self.dense.T
        result = _SparseProduct.apply(loadings[:, self.n_dense :], self)
        return result + loadings[:, : self.n_dense] @ self.dense.T if self.n_dense else result

    def total(self, weights: Tensor) -> Tensor:
        """Sum the rows under (outputs, subjects) weights, giving (outputs, features)."""
        dense = weights @ self.dense
        if self.width == self.n_dense:
            return dense
        scattered = torch.as_tensor(weights.cpu().numpy() @ self.sparse)
        return torch.cat([dense, scattered.to(dense)], 1)

    @cached_property
    def mean(self) -> Tensor:
        return self.total(self.dense.new_full((1, len(self)), 1 / len(self)))[0]

    @cached_property
    def variance(self) -> Tensor:
        squares = Features(self.dense.square(), self.sparse.power(2))
        return (squares.mean - self.mean.square()).clamp(min=0)

    @cached_property
    def _by_row(self) -> tuple[Tensor, ...]:
        return self._bags(self.sparse)

    @cached_property
    def _by_column(self) -> tuple[Tensor, ...]:
        return self._bags(self.sparse.tocsc())

    def _bags(self, matrix: Any) -> tuple[Tensor, ...]:
        parts = matrix.indices, matrix.indptr[:-1], matrix.data.astype(np.float32, copy=False)
        return tuple(torch.as_tensor(part, device=self.dense.device) for part in parts)


def _bag_product(factors: Tensor, bags: tuple[Tensor, ...]) -> Tensor:
    indices, offsets, values = bags
    table = factors.detach().T.contiguous()
    return embedding_bag(
        indices, table, offsets, mode="sum", per_sample_weights=values
    ).T.contiguous()


class _SparseProduct(torch.autograd.Function):
    """A sparse product whose gradient is a second one, on a transpose that is indexed only once."""

    @staticmethod
    def forward(ctx: Any, loadings: Tensor, features: Features) -> Tensor:
        ctx.features = features
        return _bag_product(loadings, features._by_row)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _bag_product(gradients[0], ctx.features._by_column), None
