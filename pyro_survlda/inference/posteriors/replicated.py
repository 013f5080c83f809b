"""New words and outcomes for the same subjects, from draws of the sites."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.survival.replication import censor, draw_events
from pyro_survlda.tensors import Cohort, Sites

_CHUNK_CELLS = 1_000_000


@dataclass(frozen=True)
class Given:
    """Sites as (draws, 1, ...) and (1 or draws, subjects, topics) weights, for a cohort."""

    sites: Sites
    weights: Tensor
    cohort: Cohort

    def __len__(self) -> int:
        return len(self.sites["beta"])

    def __getitem__(self, rows: slice) -> "Given":
        weights = self.weights if len(self.weights) == 1 else self.weights[rows]
        return Given({name: v[rows] for name, v in self.sites.items()}, weights, self.cohort)

    def chunks(self, width: int) -> list["Given"]:
        """Runs of draws, for work that is `width` wide for each subject."""
        size = max(1, _CHUNK_CELLS // (len(self.cohort) * width))
        return [self[start : start + size] for start in range(0, len(self), size)]

    def double(self) -> "Given":
        sites = {name: value.double() for name, value in self.sites.items()}
        return Given(sites, self.weights.double(), self.cohort)


def from_prior(model: SurvLDAModel, sites: Sites, cohort: Cohort) -> Given:
    """With weights from their prior at each draw of the global sites."""
    prior = model.weights_prior(sites, cohort).expand((len(sites["beta"]), len(cohort)))
    return Given(sites, topic_softmax(prior.sample()), cohort)


def words(model: SurvLDAModel, given: Given) -> Tensor:
    """(draws, subjects, words)."""
    cohort = given.cohort.unobserved()
    parts = given.chunks(model.layout.n_words)
    return torch.cat([model.words(p.sites, p.weights, cohort).sample().int() for p in parts])


def outcomes(model: SurvLDAModel, given: Given, baseline: Sites | None = None) -> Sites:
    """(draws, subjects) of `time`, `event`, and `cause` if events compete.

    They are censored as the cohort was, or without its outcomes at the end of the training
    follow-up. Without a `baseline`, each draw's is estimated from the cohort's outcomes.
    """
    given, layout, cohort = given.double(), model.layout, given.cohort
    if baseline is None:
        baseline = model.survival.baseline(given.sites, given.weights, cohort)
    time, cause = draw_events(model.survival, given.sites | baseline, given.weights, cohort, layout)
    ends = layout.time_grid[-1:].expand(layout.n_strata)
    ends = ends if layout.follow_up_ends is None else ends.new_tensor(layout.follow_up_ends)
    time = time.where(time.isfinite(), ends if cohort.strata is None else ends[cohort.strata])
    if cohort.follow_up is not None:
        time, cause = censor(time, cause, cohort.follow_up)
    return as_outcomes(time, cause, layout.n_causes)


def as_outcomes(time: Tensor, cause: Tensor, n_causes: int) -> Sites:
    found = {"time": time, "event": (cause == 1).to(torch.int8)}
    return found | ({"cause": cause.to(torch.int8)} if n_causes > 1 else {})


def log_likelihoods(model: SurvLDAModel, given: Given) -> Tensor | None:
    """(draws, subjects) under the case weights, or None where risk sets tie subjects together."""
    parts = []
    for part in map(Given.double, given.chunks(len(model.layout.time_grid))):
        rows = model.survival.pointwise_log_likelihood(
            part.sites, part.weights, part.cohort, model.layout
        )
        if rows is None:
            return None
        parts.append(rows * part.cohort.subject_weights)
    return torch.cat(parts)
