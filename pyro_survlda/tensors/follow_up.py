"""A cohort's outcomes as tensors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pyro_survlda.risk.outcomes import Outcomes
from pyro_survlda.risk.risk_sets import RiskSets


@dataclass(frozen=True)
class FollowUp:
    """When and how each subject's follow-up ended. Every tensor is (subjects,).

    Attributes
    ----------
    time : float64 exit times.
    cause : 0 for censored, 1 for the event, 2 and up for competing events.
    entry : float64 entry times, or None where all are followed from the start.
    cluster : codes of the rows that belong together, or None where all are independent.
    """

    time: Tensor
    cause: Tensor
    entry: Tensor | None = None
    cluster: Tensor | None = None

    @classmethod
    def of(cls, outcomes: Outcomes) -> "FollowUp":
        parts = outcomes.time, outcomes.cause, outcomes.entry, outcomes.cluster
        tensors: list[Any] = [None if v is None else torch.from_numpy(v.copy()) for v in parts]
        return cls(*tensors)

    @cached_property
    def event(self) -> Tensor:
        return self.cause == 1

    def take(self, rows: Tensor, device: torch.device) -> "FollowUp":
        parts = self.time, self.cause, self.entry, self.cluster
        taken: list[Any] = [None if v is None else v[rows].to(device) for v in parts]
        return FollowUp(*taken)

    def risk_sets(self, strata: Tensor | None) -> RiskSets:
        return RiskSets(self.time, self.event, self.entry, strata)


def as_arrays(*tensors: Tensor | None) -> list[Any]:
    """Tensors of any type and device in the form that `Outcomes` checks."""
    return [None if v is None else v.detach().cpu().double().numpy() for v in tensors]
