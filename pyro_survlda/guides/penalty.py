"""The penalty that keeps the guide from memorising outcomes."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from pyro_survlda.guides.sites import condition
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Sites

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

    def __call__(
        self, model: SurvLDAModel, gram: Tensor, sites: Sites, log_weights: Tensor
    ) -> Tensor:
        """(replicas,), from the guide's `gram` and its (replicas, subjects, topics) log weights."""
        n_topics, survival = log_weights.shape[-1], model.survival
        probes, centring, decay = _constants(n_topics, log_weights.dtype, log_weights.device)
        effects = (survival.topic_scores(sites, probes) @ centring).unsqueeze(-1)
        size = (effects * effects).sum(-2, keepdim=True)  # (scores, replicas, 1, 1)

        # How each subject's risk moves with their log weights.
        # Detached, or the guide would escape by emptying a topic and making it steep.
        weights = log_weights.detach()[:, :_N_PROBED].mT.softmax(-2)
        slopes = weights * (effects - (effects * weights).sum(-2, keepdim=True))
        # Slopes that vary between subjects are interactions, which need more evidence.
        slopes = torch.lerp(slopes.mean(-1, keepdim=True), slopes, (1 + _INTERACTION_COST) ** 0.5)
        metric = torch.add(size * decay, slopes @ slopes.mT, alpha=0.5 / slopes.shape[-1])

        steepness = (gram * metric).sum((0, -2, -1))
        cost = torch.add(steepness, size.sum((0, -2, -1)), alpha=0.5 / _EFFECT_SCALE**2)
        if survival.resampled:  # η multiplies the outcomes, so a network's prior must keep up
            cost = cost - _BEND_COST * condition(survival, model.layout, sites)[1]
        return cost * self.precision.any(-1)  # a penalty of 0 is none, among other replicas too


@cache
def _constants(n_topics: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, ...]:
    """Where effects are read, the map from there to centred effects, and a light weight decay."""
    with torch.inference_mode(False):
        identity = torch.eye(n_topics, dtype=dtype, device=device)
        halfway = (identity + 1 / n_topics) / 2  # between an even mix and each topic alone
        return halfway, 2 * (identity - 1 / n_topics), identity / (2 * n_topics**3)
