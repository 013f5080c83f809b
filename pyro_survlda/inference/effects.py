"""Each topic's effect on risk, under any survival model."""

from torch import Tensor, linalg

from pyro_survlda.survival import SurvivalModel
from pyro_survlda.tensors import Sites

_SAMPLE_SIZE = 20_000  # a smooth function's slope needs no more, and a network's layers cost memory


def topic_effects(
    survival: SurvivalModel, sites: Sites, weights: Tensor, case_weights: Tensor
) -> Tensor:
    """(replicas, topics), centred so that the average subject has a risk of 0.

    This is β where the risk is linear in the (1 or replicas, subjects, topics) weights. For a
    network it is the slope of the best linear summary over the subjects, under `case_weights`.
    """
    share = (case_weights / case_weights.sum(-1, keepdim=True)).to(weights).unsqueeze(-2)
    mean, effects = share @ weights, sites["beta"]  # both (replicas, 1, topics)
    if type(survival.single).topic_risk is not SurvivalModel.topic_risk:
        rows = slice(None, None, 1 + weights.shape[-2] // _SAMPLE_SIZE)
        weights, share = weights[:, rows], share[..., rows]
        bend = survival.topic_risk(sites, weights).unsqueeze(-2) - effects @ weights.mT
        centred = weights - share @ weights / share.sum(-1, keepdim=True)
        spread = linalg.pinv((centred.mT * share) @ centred, rtol=1e-6, hermitian=True)
        effects = effects + (bend * share) @ centred @ spread
    return (effects - effects @ mean.mT).squeeze(-2)
