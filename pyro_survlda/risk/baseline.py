"""The steps of a Cox model's baseline hazard, from (subjects, batch) log risks in float64."""

import torch
from torch import Tensor

from pyro_survlda.risk.risk_sets import RiskSets

_MOST_STEPS = 50


def baseline_steps(log_risk: Tensor, index: RiskSets, weights: Tensor) -> tuple[Tensor, Tensor]:
    """At each event time, the step in cumulative hazard at a log risk of 0, and its variance.

    A lone event takes Breslow's step. Tied events take Kalbfleisch and Prentice's, which without
    covariates is Kaplan-Meier's, where Breslow's would be far too small. If nobody outlasts them
    that step is infinite, even for those yet to enter, so they count one after another (Efron).
    """
    efron, breslow = (index.weigh(weights, ties) for ties in ("efron", "breslow"))
    in_turn = efron.mean_weight * (-efron.log_denominators(log_risk)).exp()
    steps, variance = index.tied(in_turn), index.tied(in_turn.square())
    if efron.efron_share is not None:
        present = (efron.weights > 0).double()
        n_tied = index.tied(present[index.events])
        log_total = breslow.log_denominators(log_risk)
        shares = (log_risk[index.events] - log_total).exp().clamp(min=1e-300)
        wanted = (n_tied > 1) & (n_tied < index.at_risk(present))
        exact = _kalbfleisch_prentice(shares, efron.event_weights * wanted, index)
        steps = torch.where(wanted, exact * (-log_total).exp(), steps)
    return steps[index.first], variance[index.first]


def _kalbfleisch_prentice(shares: Tensor, weights: Tensor, index: RiskSets) -> Tensor:
    """Solve Σ w·s / (exp(u·s) - 1) = 1 - Σ w·s over each tie, where s is a share of its risk set.

    The left side is log-convex in u, so Newton's method from Breslow's u never overshoots.
    """
    outlasting = (1 - index.tied(weights * shares)).clamp(min=1e-12)
    step = index.tied(weights).expand_as(shares)
    for _ in range(_MOST_STEPS):
        terms = weights * shares / (step * shares).expm1()
        total, slope = index.tied(terms), index.tied(terms * shares / (-step * shares).expm1())
        rise = -(total / outlasting).log() * total / slope
        step = step + rise
        if not (rise > 1e-8 * step).any():  # a tie of no weight is NaN, and holds nothing up
            break
    return step


def martingale_residuals(log_risk: Tensor, index: RiskSets, weights: Tensor) -> Tensor:
    """Each subject's weighted events, less those expected over their time at risk."""
    sets = index.weigh(weights, "breslow")
    hazard = sets.weights * (log_risk - log_risk.max()).exp()
    expected = hazard * sets.while_at_risk(sets.mean_weight / sets.at_risk(hazard))
    return (-expected).index_add(0, index.events, sets.event_weights)
