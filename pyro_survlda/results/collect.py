"""Summarising a finished fit as a `Result`."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.fitting import Fit
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.refit import Refit
from pyro_survlda.inference.stability import Stability
from pyro_survlda.inference.training.svi import LOSS_TERMS
from pyro_survlda.results.groups import typical_subjects, word_shares
from pyro_survlda.results.inputs import Inputs
from pyro_survlda.results.result import CauseFigures, Result, TopicFigures, TrainingRecord
from pyro_survlda.survival import SurvivalModel
from pyro_survlda.tensors import Cohort

_MOST_TIMES = 200


@torch.no_grad()
def collect(
    fit: Fit, problem: Problem, cohort: Cohort, inputs: Inputs, rows: pd.Series, guided: list[str]
) -> Result:
    """Bring a fit to the CPU, where `cohort` is, and summarise it.

    `rows` are the subjects' positions in the caller's table, by their labels.
    """
    final, survival = fit.final, problem.template.survival
    weights = final.weights.cpu().double()
    weights = (weights / weights.sum(1, keepdim=True))[None]
    sites = {name: value.cpu() for name, value in final.survival.sites.items()}
    refit = Refit(sites, final.survival.scales.cpu())
    estimate = {name: value[:1] for name, value in sites.items()}
    share = cohort.subject_weights[0].double()
    share = share / share.sum()

    event_times = cohort.outcomes.time[cohort.outcomes.event].numpy()
    times = np.unique(event_times)
    if len(times) > _MOST_TIMES:
        quantiles = np.linspace(0, 1, _MOST_TIMES)
        times = np.unique(np.quantile(event_times, quantiles, method="inverted_cdf"))
    history = pd.DataFrame(fit.chosen.history.astype(float), columns=list(LOSS_TERMS))
    # Guided topics came first in training.
    names = [guided[was] if was < len(guided) else f"topic_{j}" for j, was in enumerate(fit.order)]
    record = TrainingRecord(
        index=rows.index,
        rows=rows.to_numpy(),
        cohort=cohort,
        folds=problem.folds.cpu().numpy(),
        weights=weights[0].numpy(),
        risks=final.risks.cpu().double().numpy(),
        scored=problem.scored_rows.cpu().numpy(),
    )
    own, *competing = (
        _cause_figures(survival, replace(refit, sites=part), weights, share, cohort.of_cause(code))
        for code, part in enumerate(survival.by_cause(sites), 1)
    )
    return Result(
        inputs=inputs,
        guide=final.guide.on_cpu(),
        survival=refit,
        baseline=survival.baseline(estimate, weights, cohort),
        spread_baseline=survival.baseline(sites, weights, cohort),
        stability=Stability(fit.stability.similarity.cpu(), fit.stability.word_ranks.cpu()),
        figures=_figures(fit, own, weights[0], share, cohort),
        names=names,
        eta=fit.chosen.setting.eta,
        penalty=fit.chosen.setting.penalty,
        seed=problem.seed,
        n_subjects=len(cohort),
        n_events=own.n_events,
        cv_concordance=fit.cv_concordance,
        mean_risk=own.mean_risk,
        competing=competing,
        times=times,
        cv_results=_search_table(fit),
        history=history.rename_axis("step"),
        record=record,
    )


def _cause_figures(
    survival: SurvivalModel, refit: Refit, weights: Tensor, share: Tensor, cohort: Cohort
) -> CauseFigures:
    effects = topic_effects(survival, refit.sites, weights, share[None])
    estimate = {name: value[:1] for name, value in refit.sites.items()}
    return CauseFigures(
        coef=effects[0].numpy(),
        coef_spread=refit.displacements(effects).T.contiguous().numpy(),
        mean_risk=float(survival.risk(estimate, weights, cohort)[0] @ share),
        n_events=int(cohort.outcomes.event.sum()),
    )


def _figures(
    fit: Fit, own: CauseFigures, weights: Tensor, share: Tensor, cohort: Cohort
) -> TopicFigures:
    mean = share @ weights
    return TopicFigures(
        coef=own.coef,
        coef_spread=own.coef_spread,
        mean_weight=mean.numpy(),
        sd_weight=(share @ (weights - mean).square()).sqrt().numpy(),
        n_dominant=np.bincount(weights.argmax(1).numpy(), minlength=len(mean)),
        **typical_subjects(weights.numpy(), share.numpy()),
        **vars(word_shares(weights.numpy(), cohort.counts)),
        agreement=fit.final.agreement.cpu().double().numpy(),
    )


def _search_table(fit: Fit) -> pd.DataFrame:
    rows = [
        asdict(trial.setting)
        | {
            "concordance": trial.concordances[0],
            "concordance_se": float(np.linalg.norm(trial.influences[0])),
            **({"mean_concordance": trial.concordance} if len(trial.concordances) > 1 else {}),
            "log_likelihood": trial.log_likelihood,
            "word_gain": trial.word_gain,
            "n_steps": len(trial.history),
            "chosen": trial is fit.chosen,
        }
        for trial in fit.trials
    ]
    return pd.DataFrame(rows).sort_values(["n_topics", "eta", "penalty"], ignore_index=True)
