"""How uncertain one subject's topic weights are, given their words."""

import torch
from torch import Tensor

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.tensors import Cohort

_CHUNK_CELLS = 5_000_000
_DIFFERENCE = 0.05


def draw_weights(guide: SurvLDAGuide, cohort: Cohort, n_draws: int) -> Tensor:
    """(draws, subjects, topics): Laplace's approximation around the guide's estimate.

    The guide's own spread will not do: it was trained against outcomes counted η times, which
    narrow it, and a new subject has no outcome at all.
    """
    model, sites, layout = guide.model, guide.estimates(), guide.model.layout
    identity = torch.eye(layout.n_topics)
    moves = _DIFFERENCE * torch.cat([identity, -identity])[:, None]  # (2 x topics, 1, topics)
    draws = []
    size = max(1, _CHUNK_CELLS // (len(moves) * layout.n_words))
    for rows in torch.arange(len(cohort)).split(size):
        part = cohort.take(rows)
        centre = guide.log_weights(part)
        # Fisher's information of a categorical is four times the square of the slope of √p.
        up, down = model.words(sites, topic_softmax(centre + moves), part).probs.sqrt().chunk(2)
        slopes = ((up - down) / _DIFFERENCE).transpose(0, 1).double()  # (subjects, topics, words)
        information = part.lengths[:, None, None] * slopes @ slopes.mT
        root = torch.linalg.cholesky(information + identity / layout.prior_scale**2).float()
        noise = torch.randn(len(part), layout.n_topics, n_draws)
        draws.append(
            centre + torch.linalg.solve_triangular(root.mT, noise, upper=True).permute(2, 0, 1)
        )
    return topic_softmax(torch.cat(draws, 1))
