"""Linear coordinates in which the posterior is nearly a standard normal.

A diagonal mass matrix misses two things here. Each softmax has a flat direction that is no axis.
And a topic can move far only if every subject's weights move with it. The mean Hessian shows both,
and it has the shape of an arrow: a small block per subject, and a dense border of global sites.
Being linear, the change leaves the posterior as it is.
"""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from pyro_survlda.inference.posteriors.tape import Function
from pyro_survlda.tensors import Layout

_STEP = 0.02  # of the differences between gradients
_MOST_DENSE, _MOST_BORDER_CELLS = 600, 30_000_000  # each dense entry costs a gradient per point
_N_SLOWEST = 32  # directions that the weights follow; each costs two passes over them per step
_LEAST_CURVATURE = 0.01  # the widest built-in prior has an sd of 10


@dataclass(frozen=True)
class Whitening:
    """Global entries past those that `dense` covers keep their own axes.

    Attributes
    ----------
    centre : (entries,).
    dense : (dense entries, dense entries), a column per direction, the slowest first.
    following : (slowest directions, topics x subjects), how the weights move with each.
    blocks : (topics, directions, subjects).
    """

    centre: Tensor
    dense: Tensor
    following: Tensor
    blocks: Tensor

    @classmethod
    def measure(
        cls, density: Function, points: Tensor, sizes: list[int], layout: Layout
    ) -> "Whitening":
        """From the mean curvature at (points, entries), as in `LogDensity`; 0 is the first."""
        n_global, n_entries, n_topics = sum(sizes), points.shape[1], layout.n_topics
        most = min(_MOST_DENSE, max(sizes[0], _MOST_BORDER_CELLS // n_entries))
        n_dense = max((total for total in accumulate(sizes) if total <= most), default=0)
        border = points.new_zeros(n_dense, n_entries)
        blocks = points.new_zeros(n_topics, n_topics, (n_entries - n_global) // n_topics)
        for point in points:
            here = density(point)[1]
            for entry in range(n_dense):
                moved = point.clone()
                moved[entry] += _STEP
                border[entry] += here - density(moved)[1]
            for topic in range(n_topics):  # random signs cancel what subjects do to each other
                moved, signs = point.clone(), torch.randn(blocks.shape[-1]).sign()
                moved[n_global:].view(n_topics, -1)[topic] += _STEP * signs
                blocks[topic] += (here - density(moved)[1])[n_global:].view(n_topics, -1) * signs
        border, blocks = (part / (_STEP * len(points)) for part in (border, blocks))

        own = (
            _inverse_root(blocks.permute(2, 0, 1), layout.prior_scale**-2)
            .permute(1, 2, 0)
            .contiguous()
        )
        given_weights = _inverse_root(border[:, :n_dense], _LEAST_CURVATURE)
        coupling = border[:, n_global:].unflatten(1, (n_topics, -1))
        coupling = given_weights.T @ torch.einsum("gts,tds->gds", coupling, own).flatten(1)
        # The share of each direction's curvature that goes once the weights follow it.
        shares, turn = (part.flip(-1) for part in torch.linalg.eigh(coupling @ coupling.T))
        slowest = turn[:, :_N_SLOWEST]
        scales = torch.ones_like(shares)
        scales[:_N_SLOWEST] = (1 - shares[:_N_SLOWEST]).abs().clamp(min=0.02).rsqrt()
        following = -scales[:_N_SLOWEST, None] * slowest.T @ coupling
        return cls(points[0], given_weights @ turn * scales, following, own)

    def point(self, white: Tensor) -> Tensor:
        dense, plain, weights = self._parts(white)
        weights = torch.addmv(weights, self.following.T, dense[: len(self.following)])
        weights = (self.blocks * weights.view(len(self.blocks), -1)).sum(1)
        return self.centre + torch.cat([self.dense @ dense, plain, weights.flatten()])

    def gradient(self, at_point: Tensor) -> Tensor:
        """The transpose of `point`."""
        dense, plain, weights = self._parts(at_point)
        weights = (self.blocks * weights.view(len(self.blocks), 1, -1)).sum(0).flatten()
        dense = dense @ self.dense
        dense[: len(self.following)] += self.following @ weights
        return torch.cat([dense, plain, weights])

    def _parts(self, vector: Tensor) -> tuple[Tensor, ...]:
        return vector.tensor_split([len(self.dense), len(vector) - self.following.shape[1]])


def _inverse_root(curvature: Tensor, least: float) -> Tensor:
    values, vectors = torch.linalg.eigh((curvature + curvature.mT).nan_to_num(0, 0, 0) / 2)
    return vectors * values.abs().clamp(min=least).rsqrt().unsqueeze(-2)
