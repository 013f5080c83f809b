"""DeepHit."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyro_survlda.arguments import positive_number, whole_number
from pyro_survlda.errors import InputError, Option
from pyro_survlda.priors import Prior, read_prior
from pyro_survlda.risk.outcomes import exchanged
from pyro_survlda.survival.base import SurvivalModel, sample_sites, within_follow_up
from pyro_survlda.survival.intervals import CHANGE_PRIOR, N_SHAPES, shapes
from pyro_survlda.survival.network import run_network, sample_network
from pyro_survlda.tensors import Cohort, FollowUp, Layout, Sites

_LEAST_TEMPERATURE = 0.05  # below it, one misranked pair can outweigh a whole cohort's likelihood


class DeepHit(SurvivalModel):
    """Discrete time, competing risks and a ranking loss (Lee et al. 2018).

    Time is cut at the deciles of the event times. The joint distribution of interval and cause is
    written through each interval's odds of each cause, which lets the network's prior shrink it
    towards effects that are constant in time. The risk is the event's mean log odds.

    Parameters
    ----------
    n_hidden : the width of the hidden layer.
    ranking : the weight of the ranking loss, per event. 0 leaves the likelihood alone.
    temperature : the difference in incidence over which a pair's loss falls by a factor of e.
    baseline_prior : of each interval's log odds.
    change_prior : of the adjusting terms' trends and humps over the intervals.
    competing_prior : of the effects on competing causes.
    """

    honours = frozenset({"entry", "strata", "adjust_for", "competing_value"})
    resampled = effects_change = True
    baseline_prior, change_prior = Prior(3.0, mean=-2.0), CHANGE_PRIOR
    competing_prior = SurvivalModel.beta_prior

    def __init__(
        self,
        n_hidden: int = 8,
        ranking: float = 0.03,
        temperature: float = 0.25,
        *,
        baseline_prior: Prior | float | None = None,
        change_prior: Prior | float | None = None,
        competing_prior: Prior | float | None = None,
        **priors: Any,
    ) -> None:
        super().__init__(**priors)
        self.baseline_prior = read_prior("baseline_prior", baseline_prior, self.baseline_prior)
        self.change_prior = read_prior("change_prior", change_prior, self.change_prior)
        self.competing_prior = read_prior("competing_prior", competing_prior, self.competing_prior)
        self.n_hidden = whole_number("n_hidden", n_hidden, 1)
        self.ranking = positive_number("ranking", ranking, or_zero=True)
        self.temperature = positive_number("temperature", temperature)
        if temperature < _LEAST_TEMPERATURE:
            raise InputError(
                Option("temperature"),
                f" must be at least {_LEAST_TEMPERATURE}; got {temperature!r}.",
            )

    def sample(self, layout: Layout) -> Sites:
        n_causes, n_intervals = layout.n_causes, len(layout.time_grid)
        n_changes = n_causes * (N_SHAPES - 1) * self.effects_change
        wanted = {
            "log_odds": (self.baseline_prior, [n_causes * n_intervals, layout.n_strata]),
            "competing_beta": (self.competing_prior, [n_causes - 1, layout.n_topics]),
            "competing_adjustment": (self.competing_prior, [n_causes - 1, layout.n_adjusters]),
            "adjustment_changes": (self.change_prior, [n_changes, layout.n_adjusters]),
        }
        sites = super().sample(layout) | sample_sites(wanted, layout)
        return sites | sample_network(layout, self.n_hidden, n_causes * N_SHAPES)

    def topic_risk(self, sites: Sites, weights: Tensor) -> Tensor:
        return self._curves(sites, weights)[..., 0, 0, :]

    def topic_scores(self, sites: Sites, weights: Tensor) -> Tensor:
        return self._curves(sites, weights).flatten(-3, -2).movedim(-2, 0)

    def log_likelihood(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout
    ) -> Tensor:
        odds = self._odds(sites, weights, cohort, layout)
        seen = _Intervals.of(cohort.outcomes, layout, odds.dtype)
        hazard = _hazard(odds)
        case_weights = cohort.subject_weights.to(odds)
        cases = case_weights * seen.happened
        own = seen.at_exit(odds).log()
        if seen.last_share is not None:  # entry within the interval left less time for the event
            last = seen.in_last_interval(hazard)
            own = own + ((-last * seen.last_share).expm1() / (-last).expm1()).log()
        fit = (own * cases - (hazard * seen.exposure).sum(-2) * case_weights).sum(-1)
        if not self.ranking:
            return fit

        # A pair's loss exp((F_j - F_i) / temperature) factorises, so no pair is ever formed.
        summing = hazard.new_ones(hazard.shape[-2], hazard.shape[-2]).tril()
        steps = odds * (-summing @ hazard).exp().unsqueeze(-3)
        factors = (summing / self.temperature @ steps).exp()
        totals = case_weights.unsqueeze(-2) @ (factors * seen.outlasted).flatten(-3, -2).mT
        n_controls = (case_weights @ seen.outlasted.T).clamp(min=1e-6)[:, seen.last]
        mean_control = totals.squeeze(-2).index_select(-1, seen.cell) / n_controls
        return fit - self.ranking * (cases * mean_control / seen.at_exit(factors)).sum(-1)

    def cumulative_hazard(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        odds = self._odds(sites, weights, cohort, layout)
        hazard = (_hazard(odds) * odds[:, 0] / odds.sum(-3)).mT @ _elapsed(times, layout)
        return within_follow_up(hazard, cohort, layout, times)

    def cumulative_incidence(
        self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout, times: Tensor
    ) -> Tensor:
        odds = self._odds(sites, weights, cohort, layout)
        hazard = _hazard(odds)
        entering = ((hazard - hazard.cumsum(-2)).exp() / odds.sum(-3)).unsqueeze(-3) * odds
        failed = -(-hazard.unsqueeze(-1) * _elapsed(times, layout).unsqueeze(-2)).expm1()
        incidence = torch.einsum("rcin,rint->rcnt", entering, failed)
        return within_follow_up(incidence, cohort, layout, times)

    def by_cause(self, sites: Sites) -> list[Sites]:
        if "competing_beta" not in sites:
            return [sites]
        codes = torch.arange(sites["competing_beta"].shape[-2] + 1) + 1
        found = []
        for cause in codes.tolist():
            order, own = exchanged(codes, cause) - 1, dict(sites)
            for name in {"beta", "adjustment"} & set(sites):
                rows = _coefficients(sites, name)[..., order, :]
                own[name], own[f"competing_{name}"] = rows[..., :1, :], rows[..., None, 1:, :]
            for name in {"log_odds", "output_weights", "adjustment_changes"} & set(sites):
                blocks = sites[name].unflatten(-2, (len(codes), -1))
                own[name] = blocks[..., order, :, :].flatten(-3, -2)
            found.append(own)
        return found

    def _curves(self, sites: Sites, weights: Tensor, cohort: Cohort | None = None) -> Tensor:
        """(..., causes, shapes, subjects): how much of each of `shapes` a subject's log odds have.

        Without a cohort, this is the topics' part alone.
        """
        linear = _coefficients(sites, "beta") @ weights.mT
        bends = run_network(sites, weights).unflatten(-2, (-1, N_SHAPES))
        if cohort is not None and cohort.adjusters is not None:
            terms = cohort.adjusters.T.to(linear)
            linear = linear + _coefficients(sites, "adjustment") @ terms
            if self.effects_change:
                changes = sites["adjustment_changes"].squeeze(-3) @ terms
                bends = bends + pad(changes.unflatten(-2, (-1, N_SHAPES - 1)), (0, 0, 1, 0))
        return bends + pad(linear.unsqueeze(-2), (0, 0, 0, N_SHAPES - 1))

    def _odds(self, sites: Sites, weights: Tensor, cohort: Cohort, layout: Layout) -> Tensor:
        """(..., causes, intervals, subjects): of each cause against outlasting the interval."""
        baseline = sites["log_odds"].squeeze(-3).unflatten(-2, (layout.n_causes, -1))
        if cohort.strata is not None:
            baseline = baseline.index_select(-1, cohort.strata)
        curves = self._curves(sites, weights, cohort).clamp(-20, 20)  # keeps float32 finite
        return (shapes(len(layout.time_grid)).to(curves) @ curves + baseline).exp()


@dataclass(frozen=True)
class _Intervals:
    """Outcomes on the time grid.

    Attributes
    ----------
    happened : (subjects,) whether follow-up ended in any cause, within the grid.
    last, cell : (subjects,) the interval of exit, and its place among causes x intervals.
    exposure : (intervals, subjects), the share spent at risk. An event's interval counts in full.
    outlasted : (intervals, subjects), at risk in the interval and still so after it.
    last_share : (subjects,) how much of the last interval lay after entry; None without entry.
    """

    happened: Tensor
    last: Tensor
    cell: Tensor
    exposure: Tensor
    outlasted: Tensor
    last_share: Tensor | None

    @classmethod
    def of(cls, outcomes: FollowUp, layout: Layout, dtype: torch.dtype) -> "_Intervals":
        size = len(layout.time_grid)
        intervals = torch.arange(size, device=outcomes.time.device)[:, None]
        last = torch.searchsorted(layout.time_grid, outcomes.time.contiguous())
        happened, outlasted = (outcomes.cause > 0) & (last < size), intervals < last
        ended, last = (intervals == last) & happened, last.clamp(max=size - 1)
        exposure, share = _elapsed(outcomes.time, layout), None
        if outcomes.entry is not None:
            missed = _elapsed(outcomes.entry, layout)
            exposure, outlasted = exposure - missed, outlasted & (missed < 1)
            share = (1 - missed.gather(0, last[None])[0]).clamp(min=1e-6).to(dtype)
        cell = (outcomes.cause - 1).clamp(min=0) * size + last
        exposure = exposure.masked_fill(ended, 1).to(dtype)
        return cls(happened, last, cell, exposure, outlasted.to(dtype), share)

    def in_last_interval(self, values: Tensor) -> Tensor:
        """(..., subjects) from (..., intervals, subjects)."""
        return _pick(values, self.last)

    def at_exit(self, values: Tensor) -> Tensor:
        """(..., subjects) from (..., causes, intervals, subjects)."""
        return _pick(values.flatten(-3, -2), self.cell)


def _coefficients(sites: Sites, name: str) -> Tensor:
    """(..., causes, terms): the event's coefficients above those of any competing events."""
    others = sites.get(f"competing_{name}")
    if others is None:
        return sites[name]
    own, others = sites[name], others.squeeze(-3)
    return torch.cat([own, others.expand(*own.shape[:-2], -1, -1)], -2)


def _pick(values: Tensor, rows: Tensor) -> Tensor:
    return values.gather(-2, rows.expand(*values.shape[:-2], 1, -1)).squeeze(-2)


def _hazard(odds: Tensor) -> Tensor:
    """(..., intervals, subjects): all causes' hazard over each interval."""
    return (odds.sum(-3) if odds.shape[-3] > 1 else odds.squeeze(-3)).log1p()


def _elapsed(times: Tensor, layout: Layout) -> Tensor:
    """(intervals, times): how much of each interval has passed."""
    edges = pad(layout.time_grid, (1, 0))[:, None]
    return ((times - edges[:-1]) / edges.diff(dim=0)).clamp(0, 1)
