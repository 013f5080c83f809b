"""The penalty that keeps the guide from memorising outcomes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.tensors import Sites

if TYPE_CHECKING:
    from pyro_survlda.guides.guide import SurvLDAGuide

_N_PROBED = 128
_INTERACTION_COST = 2.0
_EFFECT_SCALE = 2.0
# Slopes miss a network's bends, through which the guide could memorise outcomes, so while topics
# are being shaped a bend pays its prior several times.
_BEND_COST = 4.0


@dataclass(frozen=True)
class Penalty:
    """A normal prior on how steeply the risk depends on each feature.

    A ridge on all the guide's weights would also shrink what serves the words alone. This one
    equals a ridge Cox penalty where the risk is linear in the features, and leaves the rest nearly
    free. The guide scales it by η, like the survival term that it restrains.

    Attributes
    ----------
    precision : (1 or replicas, features), of each feature's log hazard ratio.
    """

    precision: Tensor

    def __call__(self, guide: "SurvLDAGuide", sites: Sites, log_weights: Tensor) -> Tensor:
        """(replicas,), from the means (replicas, subjects, topics) of the log weights."""
        n_topics, survival = log_weights.shape[-1], guide.model.survival
        identity = torch.eye(n_topics).to(log_weights)
        # Each topic's effect, read halfway between an even mix and that topic alone.
        effects = 2 * survival.topic_scores(sites, (identity + 1 / n_topics) / 2)
        effects = (effects - effects.mean(-1, keepdim=True)).unsqueeze(-1)  # (..., topics, 1)
        size = effects.mT @ effects

        # Detached, or the guide would escape by emptying a topic and making it steep.
        weights = topic_softmax(log_weights[:, :_N_PROBED].detach()).mT
        slopes = weights * (effects - effects.mT @ weights)  # d risk / d log weights, by subject
        typical = slopes.mean(-1, keepdim=True)
        # Slopes that vary between subjects are interactions, which need more evidence.
        metric = (1 + _INTERACTION_COST) / slopes.shape[-1] * (slopes @ slopes.mT)
        metric = metric - _INTERACTION_COST * (typical @ typical.mT) + size * identity / n_topics**3

        steepness = (guide.gram(self.precision) * metric).sum((-2, -1))
        cost = 0.5 * (steepness + size[..., 0, 0] / _EFFECT_SCALE**2).sum(0)
        if survival.resampled:  # η multiplies the outcomes, so a network's prior must keep up
            cost = cost - _BEND_COST * guide.survival_log_prior(sites)
        return cost
