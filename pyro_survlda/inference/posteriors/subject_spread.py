"""How uncertain one subject's topic weights are, given their words.

The guide will not do for this. Its spread was trained against outcomes counted η times, and its
centre is too sharp where topics began as classes. So each subject gets a normal approximation of
their own, with the best ELBO. Laplace's would blur subjects who clearly belong to one class.
"""

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.tensors import Cohort

_CHUNK_CELLS = 2_000_000
_N_STEPS, _DAMPING = 10, 0.6  # thirty steps move the coverage by under half a percent
# The topics were fitted to the guide's weights, so their distance from a subject's own is one more
# doubt. With this share of it, 90% intervals cover 88% of weights in 500 documents, not 86%.
_DOUBTED_SHARE = 0.5


def draw_weights(guide: SurvLDAGuide, cohort: Cohort, n_draws: int) -> Tensor:
    """(draws, subjects, topics), from torch's random state."""
    noise = torch.randn(n_draws, len(cohort), guide.model.layout.n_topics + 1)
    return _weights(guide, cohort, noise)


def even_weights(guide: SurvLDAGuide, cohort: Cohort, n_points: int) -> Tensor:
    """Like `draw_weights`, but evenly spread, and the same whoever else is in the cohort."""
    noise = _even_normal(n_points, guide.model.layout.n_topics + 1)
    return _weights(guide, cohort, noise[:, None].expand(-1, len(cohort), -1))


@torch.no_grad()
def _weights(guide: SurvLDAGuide, cohort: Cohort, noise: Tensor) -> Tensor:
    """`noise` is standard normal, (draws, subjects, topics + 1)."""
    layout, draws = guide.model.layout, []
    points = _even_normal(2 * layout.n_topics + 16, layout.n_topics)
    size = max(1, _CHUNK_CELLS // (len(points) * layout.n_words))
    for rows in torch.arange(len(cohort)).split(size):
        part, own = cohort.take(rows), noise[:, rows]
        start = guide.log_weights(part)[0]
        start = start - start.mean(-1, keepdim=True)
        mean, root = _best_normal(guide, part, start, points)
        doubt = _DOUBTED_SHARE * own[..., :1] * (start - mean)
        draws.append(mean + torch.einsum("sjk,dsk->dsj", root, own[..., 1:]) + doubt)
    return topic_softmax(torch.cat(draws, 1))


def _best_normal(
    guide: SurvLDAGuide, cohort: Cohort, mean: Tensor, points: Tensor
) -> tuple[Tensor, Tensor]:
    """Log weights' means, and (subjects, topics, topics) roots of their covariances.

    Newton's method, with the slope and the curvature averaged over the present approximation.
    """
    model, sites, layout = guide.model, guide.estimates(), guide.model.layout
    prior, counts = model.weights_prior(sites, cohort), model.observed(cohort)
    scale = layout.prior_scale / (1 + cohort.lengths / 10).sqrt()
    root = scale[:, None, None] * torch.eye(layout.n_topics)
    for _ in range(_N_STEPS):
        with torch.enable_grad():
            noise = points[:, None].repeat(1, len(cohort), 1).requires_grad_()
            logs = mean + torch.einsum("sjk,psk->psj", root, noise)
            height = model.words(sites, topic_softmax(logs), cohort).log_prob(counts)
            [slopes] = torch.autograd.grad((height + prior.log_prob(logs)).sum(), noise)
        curvature = -torch.einsum("psj,pk->sjk", slopes, points) / len(points)  # Stein's lemma
        sizes, axes = torch.linalg.eigh((curvature + curvature.mT) / 2)
        sizes = sizes.clamp(min=0.25)[:, None]  # where it is flat or bends upwards, widen gradually
        step = (axes / sizes.clamp(min=1)) @ axes.mT @ slopes.mean(0)[..., None]
        mean = mean + _DAMPING * (root @ step)[..., 0]
        root = root @ (axes * sizes ** (-_DAMPING / 2)) @ axes.mT
    return mean, root


def _even_normal(n_points: int, size: int) -> Tensor:
    """(points, size), with a mean of exactly 0 and a covariance of exactly 1."""
    even = SobolEngine(size, scramble=True, seed=0).draw(n_points // 2, dtype=torch.float32)
    half = torch.linalg.qr(torch.special.ndtri(even))[0] * len(even) ** 0.5
    return torch.cat([half, -half])
