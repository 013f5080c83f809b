"""The direct term's second score: who is at more risk early than late."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from pyro_survlda.inference.cross_validated_cox import FoldFits, fit_folds
from pyro_survlda.inference.folds import N_FOLDS, hidden_by_design
from pyro_survlda.inference.problem import Designs
from pyro_survlda.inference.relevance import feature_precisions
from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.risk.penalised_cox import Matrix
from pyro_survlda.tensors import Cohort


def fit_trends(
    cohort: Cohort,
    designs: Designs,
    terms: list[Matrix],
    priors: Callable[[Tensor], list[Tensor]],
    level: Tensor,
) -> FoldFits:
    """Half the difference between `fit_folds` on the earlier and on the later half of the events.

    Its `fits` are those of `level`, the out-of-fold risk that holds at all times, with the trend
    added for early events and taken off for late ones. `priors` takes the features' variances.
    """
    outcomes, folds = cohort.outcomes, designs.folds
    is_early = outcomes.time <= outcomes.time[outcomes.event].median()
    halves = [
        replace(
            cohort,
            follow_up=replace(outcomes, cause=(outcomes.event & kept).long()),
            _shared={},
            _weighted={},
        )
        for kept in (is_early, ~is_early)
    ]
    if not halves[1].outcomes.event.any():  # most events tie at the last time
        return FoldFits([], level[None], level.new_zeros(2, N_FOLDS))
    # A feature whose effect reverses has none on average, so each half says which may matter.
    precisions = [feature_precisions(half, designs.weights, designs.groups) for half in halves]
    variances = 0.5 / torch.minimum(*precisions)
    early, late = (fit_folds(half, folds, terms, priors(variances)) for half in halves)
    trends = (early.risks - late.risks) / 2
    held_out = hidden_by_design(folds)[:-1] * cohort.subject_weights
    fits = [
        partial_log_likelihood(
            (level + sign * trends)[:, None].expand(-1, N_FOLDS, -1),
            half.reweighted(held_out).risk_sets("breslow"),
        )
        for sign, half in zip((1, -1), halves, strict=True)
    ]
    pairs = zip(early.coefficients, late.coefficients, strict=True)
    return FoldFits([(first - second) / 2 for first, second in pairs], trends, fits[0] + fits[1])
