"""How much each column may move the risk: an empirical-Bayes prior for the guide's penalty.

One ridge for all columns fails when most are irrelevant. Here each column's effect has a variance
of its own, drawn from a mixture that is learned from the score tests of all columns of its kind.
"""

from enum import IntEnum

import torch
from torch import Tensor

from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.tensors import Cohort, Features

# Candidate variances of the log hazard ratio of a feature that runs from 0 to 1.
_VARIANCES = torch.tensor([1e-5, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3])
_TYPICAL_FEATURE_VARIANCE = 0.1
_ONE_RAMP_UNIT = 10  # it spans four standard deviations, so a strong gene's effect is about 2
_SAMPLE_SIZE = 4000


class _Kind(IntEnum):
    """Columns of each kind have a mixture of their own."""

    FLAG = 0
    SEVERAL = 1  # features, such as ramps or levels
    COUNTED = 2
    ONE_RAMP = 3


class _ScoreTests:
    """Cox score tests of every feature alone, with each column's features made uncorrelated.

    Each row of `weights` sees only the outcomes that it keeps. `groups` numbers the column that
    each feature comes from.
    """

    def __init__(self, cohort: Cohort, weights: Tensor, groups: Tensor) -> None:
        features = cohort.features
        residuals = martingale_residuals(cohort, weights)
        self.sample = features.take(torch.randperm(len(features))[:_SAMPLE_SIZE], cohort.device)
        self.spread, self.rotations = _decorrelate(features, self.sample, groups)
        self.scores = _rotate(features.total(residuals), self.rotations)  # (replicas, features)
        self.information = (weights @ cohort.outcomes.event.to(weights))[:, None] * self.spread
        self.kinds = _kinds(features, groups)


@torch.enable_grad()
def martingale_residuals(cohort: Cohort, weights: Tensor) -> Tensor:
    """(replicas, subjects): weighted events, less those expected if all had one risk."""
    null = torch.zeros_like(weights, requires_grad=True)
    fit = partial_log_likelihood(null, cohort.reweighted(weights).risk_sets("breslow"))
    return torch.autograd.grad(fit.sum(), null)[0]


def are_ramps(features: Features) -> Tensor:
    """Which dense features take values between 0 and 1, and so vary less than a flag would."""
    return (features.variance < 0.9 * features.mean * (1 - features.mean))[: features.n_dense]


def _kinds(features: Features, groups: Tensor) -> Tensor:
    kinds = torch.empty_like(groups)
    kinds[: features.n_dense] = torch.where(are_ramps(features), _Kind.ONE_RAMP, _Kind.FLAG)
    kinds[groups.bincount()[groups] > 1] = _Kind.SEVERAL
    kinds[features.n_dense :] = _Kind.COUNTED
    return kinds


def feature_precisions(cohort: Cohort, weights: Tensor, groups: Tensor) -> Tensor:
    """The prior precision of each feature's effect on risk, a row per row of `weights`.

    The causes share their topics, so a feature has the most room that any of them gives it.
    """
    causes = map(cohort.of_cause, range(1, int(cohort.outcomes.cause.max()) + 1))
    return torch.stack([_precisions(seen, weights, groups) for seen in causes]).amin(0)


def _precisions(cohort: Cohort, weights: Tensor, groups: Tensor) -> Tensor:
    tests = _ScoreTests(cohort, weights, groups)
    scores, information, spread, kinds = tests.scores, tests.information, tests.spread, tests.kinds
    variances = torch.empty_like(scores)
    for kind in kinds.unique().tolist():
        own = kinds == kind
        grid = _VARIANCES.to(scores) * (_ONE_RAMP_UNIT if kind == _Kind.ONE_RAMP else 1)
        if kind == _Kind.COUNTED:
            grid *= _TYPICAL_FEATURE_VARIANCE / spread[own].mean().clamp(min=1e-9)
        variances[:, own] = _shrink(scores[:, own], information[:, own], groups[own], grid)

    # Columns that say the same thing each take credit for all of it when tested alone.
    effects = scores * variances / (1 + variances * information)
    back = [(members, turn.mT) for members, turn in tests.rotations]
    together = tests.sample.project(_rotate(effects, back))
    redundancy = together.var(-1) / (effects.square() @ spread).clamp(min=1e-12)
    # Halved, since the penalty's other terms and the guide's sampling noise shrink effects too.
    return 0.5 * redundancy.clamp(min=1)[:, None] / variances


def _decorrelate(
    features: Features, sample: Features, groups: Tensor
) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
    """Each column's principal variances, and the rotations that give them."""
    spread, rotations = features.variance.clone(), []
    order = groups.argsort(stable=True)
    sizes = groups.bincount()[groups[order]]
    for size in sizes[sizes > 1].unique().tolist():
        members = order[sizes == size].view(-1, size)  # (columns, features of each)
        block = (sample.dense[:, members] - features.mean[members]).transpose(0, 1)
        variances, turn = torch.linalg.eigh(block.mT @ block / len(sample))
        spread[members] = variances.clamp(min=0)
        rotations.append((members, turn))
    return spread, rotations


def _rotate(values: Tensor, rotations: list[tuple[Tensor, Tensor]]) -> Tensor:
    values = values.clone()
    for members, turn in rotations:
        values[:, members] = torch.einsum("rcf,cfg->rcg", values[:, members], turn)
    return values


def _shrink(scores: Tensor, information: Tensor, groups: Tensor, grid: Tensor) -> Tensor:
    """Each feature's variance: the posterior geometric mean over `grid`, for its column."""
    columns, column_of = groups.unique(return_inverse=True)
    gain = grid[:, None] * information[:, None]  # (replicas, grid, features)
    evidence = 0.5 * (scores[:, None].square() * grid[:, None] / (1 + gain) - gain.log1p())
    by_column = evidence.new_zeros(*gain.shape[:2], len(columns)).index_add(2, column_of, evidence)
    likelihood = by_column.softmax(1) + 1e-20
    mixture = likelihood.new_ones(len(scores), 1, len(grid))
    for _ in range(50):  # EM, with one imaginary column spread over the grid
        mixture = mixture * ((1 / (mixture @ likelihood)) @ likelihood.mT) + 1 / len(grid)
    log_variance = (mixture * grid.log()) @ likelihood / (mixture @ likelihood)
    return log_variance[:, 0, column_of].exp()
