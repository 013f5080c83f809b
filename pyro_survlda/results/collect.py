"""Summarising a finished fit as a `Result`."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.fitting import Fit
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.stability import Stability
from pyro_survlda.inference.training.svi import LOSS_TERMS
from pyro_survlda.results.groups import typical_subjects, word_shares
from pyro_survlda.results.inputs import Inputs
from pyro_survlda.results.result import CauseFigures, Result, TopicFigures, TrainingRecord
from pyro_survlda.survival import SurvivalModel
from pyro_survlda.tensors import Cohort, Sites

_MOST_TIMES = 200


@torch.no_grad()
def collect(
    fit: Fit, problem: Problem, order: Tensor, inputs: Inputs, rows: pd.Series, guided: list[str]
) -> Result:
    """Bring a fit to the CPU, put its subjects back in the caller's order, and summarise it.

    Parameters
    ----------
    order : the problem's subjects, as positions among the caller's.
    rows : the subjects' positions in the caller's table, by their labels.
    """
    final, survival, back = fit.final, problem.template.survival, order.argsort()
    cohort, weights = problem.cohort.take(back, back.device), final.weights.cpu()[back].double()
    weights = weights / weights.sum(1, keepdim=True)
    record = TrainingRecord(
        index=rows.index,
        rows=rows.to_numpy(),
        cohort=cohort,
        folds=problem.designs.folds.cpu()[back].numpy(),
        weights=weights.numpy(),
        risks=final.risks.cpu()[:, back].double().numpy(),
        scored=order[problem.designs.scored_rows.cpu()].numpy(),
        direct=final.direct and final.direct.scores.cpu()[back],
        fold_guide=fit.chosen.guide.on_cpu(),
        restraint=final.direct and final.direct.restraint,
    )
    refit, of_topics = final.survival.cpu(), final.topic_survival.cpu()
    estimate = {name: value[:1] for name, value in refit.sites.items()}
    share = cohort.subject_weights[0].double()
    share = share / share.sum()
    causes = zip(survival.by_cause(of_topics.sites), survival.by_cause(estimate), strict=True)
    figures = []
    for code, (reported, predicting) in enumerate(causes, 1):
        effects = topic_effects(survival, reported, weights[None], share[None])
        figures.append(
            CauseFigures(
                coef=effects[0].numpy(),
                coef_spread=of_topics.displacements(effects).T.contiguous().numpy(),
                mean_risk=float(
                    survival.risk(predicting, weights[None], record.predicting)[0] @ share
                ),
                n_events=int((cohort.outcomes.cause == code).sum()),
            )
        )
    own, *competing = figures
    history = pd.DataFrame(fit.chosen.history.astype(float), columns=list(LOSS_TERMS))
    # Guided topics came first in training.
    names = [guided[was] if was < len(guided) else f"topic_{j}" for j, was in enumerate(fit.order)]
    return Result(
        inputs=inputs,
        guide=final.guide.on_cpu(),
        direct=final.direct and final.direct.term.cpu(),
        survival=refit,
        topic_survival=of_topics,
        risk_error=final.risk_error,
        topic_share=_topic_share(survival, estimate, record),
        baseline=survival.baseline(estimate, weights[None], record.predicting),
        spread_baseline=survival.baseline(refit.sites, weights[None], record.predicting),
        stability=Stability(*(part.cpu() for part in vars(fit.stability).values())),
        figures=_figures(fit, own, weights, share, cohort),
        names=names,
        eta=fit.chosen.setting.eta,
        penalty=fit.chosen.setting.penalty,
        seed=problem.seed,
        n_subjects=len(cohort),
        n_events=own.n_events,
        cv_concordance=fit.cv_concordance,
        cv_error=fit.cv_error,
        mean_risk=own.mean_risk,
        competing=competing,
        times=_default_times(cohort.outcomes.time[cohort.outcomes.event].numpy()),
        cv_results=_search_table(fit),
        history=history.rename_axis("step"),
        record=record,
    )


def _default_times(event_times: np.ndarray) -> np.ndarray:
    if len(times := np.unique(event_times)) <= _MOST_TIMES:
        return times
    return np.unique(
        np.quantile(event_times, np.linspace(0, 1, _MOST_TIMES), method="inverted_cdf")
    )


def _topic_share(survival: SurvivalModel, sites: Sites, record: TrainingRecord) -> float:
    """The R² of the risk, less the part of `adjust_for`, on the topic weights."""
    if record.direct is None:
        return 1.0
    direct = record.direct.double() @ sites["adjustment"][0, 0, -record.direct.shape[1] :]
    risk = (survival.topic_risk(sites, torch.from_numpy(record.weights)[None])[0] + direct).numpy()
    left = (
        direct.numpy()
        - record.weights @ np.linalg.lstsq(record.weights, direct.numpy(), rcond=None)[0]
    )
    return float(1 - left.var() / risk.var())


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
