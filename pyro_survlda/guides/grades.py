"""Dropping the latent classes that are only grades between others.

A subject can be a blend of topics, so a moderate form between a mild and a severe one needs none.
"""

import numpy as np
import scipy
import torch
from torch import Tensor

from pyro_survlda.guides.latent_classes import Classes
from pyro_survlda.tensors import Layout

# Grades of one planted syndrome measure up to 0.11, and the classes of real cohorts from 0.3.
_MOST_OF_ITS_OWN = 0.2
_SUM_TO_ONE = 100.0  # the weight of the equation that makes a blend's shares sum to 1


def without_grades(classes: Classes, layout: Layout, word_weights: Tensor) -> Classes:
    """Of one replica's classes, at least two."""
    findings, weights = _findings(classes.log_probs[0].exp(), layout, word_weights.flatten())
    kept = list(range(len(classes)))
    while len(kept) > 2:
        own = [_own_part(findings, weights, number, kept) for number in kept]
        if min(own) > _MOST_OF_ITS_OWN:
            break
        kept.pop(int(np.argmin(own)))
    return classes.only(torch.tensor([kept], device=word_weights.device))


def _findings(probs: Tensor, layout: Layout, word_weights: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """(classes, findings) shares, and their weights. A number counts as one: its mean percentile.

    By its bins alone, a class of middling values would look like a syndrome of its own.
    """
    assert layout.word_is_range is not None
    is_range, columns, cohort = layout.word_is_range, layout.columns, layout.background.exp()
    cohort = cohort / layout.column_shares
    percentile = cohort.cumsum(0) - cohort / 2 - columns.codes  # each earlier column sums to 1
    of_numbers = columns.total(is_range.to(probs)) > 0
    means = columns.total(probs * percentile)[:, of_numbers]
    # A percentile has a third of the variance of a flag, and a flag has two words.
    number_weights = 6 * columns.total(word_weights * cohort)[of_numbers]
    findings = torch.cat([probs[:, ~is_range], means], 1).double().clamp(1e-6, 1 - 1e-6)
    weights = torch.cat([word_weights.expand(len(is_range))[~is_range], number_weights])
    return findings.cpu().numpy(), weights.cpu().numpy()


def _own_part(findings: np.ndarray, weights: np.ndarray, number: int, kept: list[int]) -> float:
    """A class's squared distance from the best blend of the others, over that from the nearest."""
    logits, near = np.log(findings / (1 - findings)), (findings[number] + findings.mean(0)) / 2
    others = [other for other in kept if other != number]
    gaps = (logits[others] - logits[number]) * np.sqrt(weights * near * (1 - near))
    system = np.vstack([gaps.T, np.full(len(others), _SUM_TO_ONE)])
    shares = scipy.optimize.nnls(system, np.append(np.zeros(gaps.shape[1]), _SUM_TO_ONE))[0]
    return float(np.square(shares @ gaps).sum() / (np.square(gaps).sum(1).min() + 1e-12))
