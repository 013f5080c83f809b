"""Programmes: sets of a wide table's measurements that rise and fall together."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

_MOST_AXES = 16
_N_PROGRAMMES, _N_MEMBERS = 3, 25
_LEAST_CORRELATION = 0.4  # of a member with its programme
_RELATED = 3.0  # standard errors; one of 16 unrelated programmes reaches it 1 time in 25
_VARIMAX_ROUNDS = 25


def programme_members(values: Tensor, residuals: Tensor, must_relate: Tensor) -> Tensor:
    """(designs, columns): the core members of the programmes that each design's topics are about.

    They are the tightest and the most related to the outcome, by the (designs, subjects) martingale
    `residuals`. `values` is (subjects, columns). It draws from torch's random state.
    """
    values = normalize(values - values.mean(0), dim=0)
    scores = _programme_scores(values)  # (subjects, programmes), of unit length
    if not scores.shape[1]:
        return torch.zeros(len(residuals), values.shape[1], dtype=torch.bool)
    shared = (scores.T @ values).square()
    shared = shared * one_hot(shared.argmax(0), len(shared)).T  # a column joins one programme
    core, members = shared.topk(_N_MEMBERS)
    core = core * (core > _LEAST_CORRELATION**2)
    is_member = torch.zeros_like(shared).scatter(1, members, core.sign())

    chi_squares = (residuals @ scores).square() / (residuals.square() @ scores.square() + 1e-12)
    merit = core.sum(1) * (1 + chi_squares)
    merit = merit * ((chi_squares > _RELATED**2) | ~must_relate[:, None])
    least = merit.topk(min(_N_PROGRAMMES, len(shared))).values[:, -1:]
    return ((merit >= least) & (merit > 0)).to(values) @ is_member > 0


def _programme_scores(values: Tensor) -> Tensor:
    """The principal components that noise would not give, turned so that each has few columns."""
    n_subjects, n_columns = values.shape
    scores, sizes, axes = torch.svd_lowrank(values, min(_MOST_AXES + 6, n_subjects), niter=4)
    # Independent columns reach Marchenko and Pastur's edge.
    is_real = sizes[:_MOST_AXES] > 1.05 * (1 + (n_columns / n_subjects) ** 0.5)
    rank = int(is_real.sum())
    loadings, turn = axes[:, :rank] * sizes[:rank], torch.eye(rank)
    for _ in range(_VARIMAX_ROUNDS):
        turned = loadings @ turn
        left, _, right = torch.linalg.svd(
            loadings.T @ (turned * (turned.square() - turned.square().mean(0)))
        )
        turn = left @ right
    return scores[:, :rank] @ turn
