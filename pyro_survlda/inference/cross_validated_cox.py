"""Penalised Cox regressions under several priors, each fitted without each fold in turn."""

from typing import NamedTuple

import torch
from torch import Tensor

from pyro_survlda.inference.folds import hidden_by_design
from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.risk.penalised_cox import Block, Matrix, fit_penalised_cox
from pyro_survlda.survival.base import BETA_SCALE
from pyro_survlda.tensors import Cohort, Features

_MOST_CELLS = 5_000_000  # replicas x subjects or terms, fitted at once


class FoldFits(NamedTuple):
    """Designs hide each fold in turn, and then nobody.

    Attributes
    ----------
    coefficients : for each block, (priors, designs, terms).
    risks : (priors, subjects), each from the design that hid the subject, and centred.
    fits : (priors, folds), the held-out log-likelihoods.
    """

    coefficients: list[Tensor]
    risks: Tensor
    fits: Tensor


def fit_folds(cohort: Cohort, folds: Tensor, terms: list[Matrix], priors: list[Tensor]) -> FoldFits:
    """Each block of terms has (priors, 1 or designs, terms) variances. Adjusters are added."""
    n_priors, hidden = len(priors[0]), hidden_by_design(folds)
    if cohort.adjusters is not None:
        terms = [*terms, Features(cohort.adjusters)]
        priors = [
            *priors,
            cohort.adjusters.new_full((n_priors, 1, cohort.adjusters.shape[1]), BETA_SCALE**2),
        ]
    size = max(1, _MOST_CELLS // (len(hidden) * max(len(cohort), cohort.features.width)))
    parts = [
        _fit_some(cohort, hidden, terms, [prior[rows] for prior in priors])
        for rows in torch.arange(n_priors).split(size)
    ]
    coefficients, risks, fits = zip(*parts, strict=True)
    return FoldFits(
        list(map(torch.cat, zip(*coefficients, strict=True))), torch.cat(risks), torch.cat(fits)
    )


def _fit_some(
    cohort: Cohort, hidden: Tensor, terms: list[Matrix], priors: list[Tensor]
) -> FoldFits:
    shape = len(priors[0]), len(hidden)
    seen, unseen = (
        (rows * cohort.subject_weights).repeat(shape[0], 1) for rows in (~hidden, hidden)
    )
    blocks = [
        Block(own, prior.expand(*shape, -1).flatten(0, 1))
        for own, prior in zip(terms, priors, strict=True)
    ]
    found = fit_penalised_cox(blocks, cohort.reweighted(seen).risk_sets("breslow"))
    risks = torch.stack([own.project(part) for own, part in zip(terms, found, strict=True)]).sum(0)
    fits = partial_log_likelihood(risks, cohort.reweighted(unseen).risk_sets("breslow"))
    risks = risks - (risks * seen).sum(1, keepdim=True) / seen.sum(1, keepdim=True)
    held_out = (risks.unflatten(0, shape) * hidden).sum(1)
    return FoldFits(
        [part.unflatten(0, shape) for part in found], held_out, fits.view(shape)[:, :-1]
    )
