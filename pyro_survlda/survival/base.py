"""What a survival model is."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.errors import InputError
from pyro_survlda.priors import Prior, read_prior
from pyro_survlda.risk.outcomes import SAME_TIME
from pyro_survlda.tensors import Cohort, Layout, Sites

BETA_SCALE = 5.0  # a vague normal, which only keeps the plain Cox fits beside a model finite
# Of three topics, the extremes are typically a hazard ratio of 17 apart. The heavy tails pull an
# effect of any size by at most 0.84 times its squared standard error.
_EFFECT_PRIOR = Prior(1.5, df=4)


class SurvivalModel(ABC):
    """The base of all survival models.

    Subclasses give `cumulative_hazard`, and `pointwise_log_likelihood` or `log_likelihood`.
    A survival model holds no learned state. It declares its global sites with priors in `sample`,
    and the guide gives each one a parameter per replica. Topic `weights` are always
    (..., replicas, subjects, topics).

    Parameters
    ----------
    beta_prior, adjustment_prior : of the topics' effects, and of those of `adjust_for` (per sd of
        a number). Each is a `Prior`, or the sd of a normal one.

    Attributes
    ----------
    honours : which of "entry", "strata", "adjust_for" and "competing_value" the model can use.
        The others are refused, except that any model can be copied for each competing cause.
    resampled : False for intervals from the likelihood's curvature; True for a model with too
        many parameters for that, which is refitted on resampled subjects.
    effects_change : whether adjusting terms may act differently early and late. The direct term
        then gets a score for that too.
    most_strata : the limit, for a model with parameters per stratum.
    """

    honours: ClassVar[frozenset[str]] = frozenset({"adjust_for"})
    resampled: bool = False
    effects_change: bool = False
    most_strata: ClassVar[float] = 100
    beta_prior = adjustment_prior = _EFFECT_PRIOR

    def __init__(
        self,
        *,
        beta_prior: Prior | float | None = None,
        adjustment_prior: Prior | float | None = None,
    ) -> None:
        self.beta_prior = read_prior("beta_prior", beta_prior, self.beta_prior)
        self.adjustment_prior = read_prior(
            "adjustment_prior", adjustment_prior, self.adjustment_prior
        )

    @property
    def single(self) -> "SurvivalModel":
        """The model that was chosen, whether or not it has been copied for each cause."""
        return self

    def sample(self, layout: Layout) -> Sites:
        """Draw the global sites. `beta`, of event shape (topics,), must be one."""
        wanted = {
            "beta": (self.beta_prior, [layout.n_topics]),
            "adjustment": (self.adjustment_prior, [layout.n_adjusters]),
        }
        return sample_sites(wanted, layout)

    def topic_risk(self, sites: Sites, weights: Tensor) -> Tensor:
        """The topics' part of the risk, (..., replicas, subjects), from sampled sites alone."""
        return (sites["beta"] @ weights.mT).squeeze(-2)

    def topic_scores(self, sites: Sites, weights: Tensor) -> Tensor:
        """(scores, replicas, subjects): every way in which the topics move the outcome.

        The guide's penalty restrains each; through one left out, the guide would memorise outcomes.
        """
        return self.topic_risk(sites, weights)[None]

    def risk(self, sites: Sites, weights: Tensor, cohort: Cohort) -> Tensor:
        return self.topic_risk(sites, weights) + self.adjustment(sites, cohort)

    def adjustment(self, sites: Sites, cohort: Cohort) -> Tensor | float:
        """The part of the risk that comes from `adjust_for`."""
        if cohort.adjusters is None:
            return 0.0
        return (sites["adjustment"] @ cohort.adjusters.T.to(sites["adjustment"])).squeeze(-2)

    def pointwise_log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor | None:
        """(..., replicas, subjects), before case weights; None where subjects are tied together."""
        return None

    def log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor:
        """(..., replicas): the sum over subjects, each counted `cohort.subject_weights` times."""
        rows = self.pointwise_log_likelihood(sites, weights, cohort, layout)
        if rows is None:
            raise InputError(
                f"{type(self).__name__} needs a pointwise_log_likelihood or a log_likelihood."
            )
        return (rows * cohort.subject_weights).sum(-1).to(weights.dtype)

    def baseline(self, sites: Sites, weights: Tensor, cohort: Cohort) -> Sites:
        """Whatever the curves need besides the sites, estimated from the training cohort."""
        return {}

    @abstractmethod
    def cumulative_hazard(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        """(replicas, subjects, times). `sites` includes the entries of `baseline`."""

    def median(self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout) -> Tensor:
        """(subjects,) for one replica: when survival first falls to one half, or infinity."""
        edges = pad(layout.time_grid, (1, 0))[:, None]
        times = (edges[:-1] + edges.diff(dim=0) * torch.arange(1, 33) / 32).flatten()
        hazard = self.cumulative_hazard(sites, weights, cohort, layout, times)[0]
        return pad(times, (0, 1), value=math.inf)[
            (hazard.nan_to_num(0) < math.log(2)).cumprod(-1).sum(-1)
        ]

    def baseline_variance(self, sites: Sites, cohort: Cohort, times: Tensor) -> Tensor | float:
        """(subjects, times): the variance of the log cumulative hazard at known sites."""
        return 0.0

    def cumulative_incidence(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        """(replicas, causes, subjects, times)."""
        hazard = self.cumulative_hazard(sites, weights, cohort, layout, times)
        return -(-hazard).expm1().unsqueeze(-3)

    def jump_times(self, sites: Sites) -> Tensor:
        """When the cumulative hazard jumps; never, if it is smooth."""
        return sites["beta"].new_empty(0, dtype=torch.float64)

    def by_cause(self, sites: Sites) -> list[Sites]:
        """For each cause that has effects, `sites` with that cause's and the event's exchanged."""
        return [sites]

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        """Entries of `details_`, from one replica's sites, with the names of their dimensions."""
        return {}


def sample_sites(wanted: dict[str, tuple[Prior, list[int]]], layout: Layout) -> Sites:
    """Draw sites, given each one's prior and shape. Those with no entries are left out."""
    return {
        name: prior.sample(name, layout.zeros(*shape))
        for name, (prior, shape) in wanted.items()
        if all(shape)
    }


def of_stratum(values: Tensor, cohort: Cohort) -> Tensor:
    """Each subject's entry of a site with one per stratum: (..., replicas, subjects or 1)."""
    values = values.squeeze(-2)
    return values if cohort.strata is None else values.index_select(-1, cohort.strata)


def within_follow_up(curves: Tensor, cohort: Cohort, layout: Layout, times: Tensor) -> Tensor:
    """Make (..., subjects or 1, times) curves NaN past the end of each stratum's follow-up."""
    if layout.follow_up_ends is None:
        return curves
    ends = times.new_tensor(layout.follow_up_ends * (1 + SAME_TIME))
    unknown = times > (ends if cohort.strata is None else ends[cohort.strata])[:, None]
    return curves.masked_fill(unknown, math.nan) if unknown.any() else curves
