"""Matching the topics of separate fits, whose labels are arbitrary."""

import scipy
import torch
from torch import Tensor

from pyro_survlda.tensors import Layout


def match(reference: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """Pair each of (topics, n) reference profiles with one in each of (fits, topics, n).

    Returns which topic of each fit stands for each reference topic, and their cosine.
    """
    unit = torch.nn.functional.normalize
    similarity = unit(reference, dim=-1) @ unit(others, dim=-1).mT
    orders = [
        scipy.optimize.linear_sum_assignment(table, maximize=True)[1]
        for table in similarity.cpu().numpy()
    ]
    order = torch.stack([torch.as_tensor(row, device=others.device) for row in orders])
    return order, similarity.gather(-1, order.unsqueeze(-1)).squeeze(-1)


def rotate_onto(reference: Tensor, log_weights: Tensor, rows: Tensor) -> Tensor:
    """Express (subjects, topics) log weights in the topics of `reference`, matched on `rows`.

    Fits to nearly the same subjects find the same space of topics, but may turn it. A rotation
    undoes that, swapped labels included, and cannot add or remove information about risk.
    """
    ours, theirs = (x - x.mean(-1, keepdim=True) for x in (log_weights, reference[rows]))
    ours = ours - ours[rows].mean(0)
    left, _, right = torch.linalg.svd(ours[rows].T @ theirs)
    return ours @ (left @ right) + theirs.mean(0)


def correlation(first: Tensor, second: Tensor) -> Tensor:
    """(topics,) between two arrays of (subjects, topics)."""
    return torch.cosine_similarity(first - first.mean(0), second - second.mean(0), dim=0)


def word_profiles(topic_logits: Tensor, layout: Layout) -> Tensor:
    """Topics as which words set them apart, with rare words counting for less."""
    frequency = layout.background.exp()
    if layout.word_columns is not None:  # a finding that is absent has a wild logit
        return frequency.sqrt() * (layout.log_ratios(topic_logits) / 2).expm1()
    contrast = topic_logits - topic_logits.mean(-2, keepdim=True)
    return (contrast - (contrast @ frequency.to(contrast)).unsqueeze(-1)) * frequency.sqrt()
