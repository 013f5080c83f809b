"""The outcomes of a cohort."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pyro_survlda.tensors.risk_sets import RiskSets


@dataclass(frozen=True)
class FollowUp:
    """When and how each subject's follow-up ended. Every tensor is (subjects,).

    Attributes
    ----------
    time : float64 exit times.
    cause : 0 for censored, 1 for the event, 2 and up for competing events.
    entry : float64 entry times, or None where all are followed from the start.
    """

    time: Tensor
    cause: Tensor
    entry: Tensor | None = None

    @cached_property
    def event(self) -> Tensor:
        return self.cause == 1

    def take(self, rows: Tensor, device: torch.device) -> "FollowUp":
        entry = None if self.entry is None else self.entry[rows].to(device)
        return FollowUp(self.time[rows].to(device), self.cause[rows].to(device), entry)

    def risk_sets(self, strata: Tensor | None) -> RiskSets:
        return RiskSets(self.time, self.event, self.entry, strata)
