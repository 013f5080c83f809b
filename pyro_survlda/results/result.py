"""What a fit leaves behind."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.fitting import Fit
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.refit import Refit
from pyro_survlda.inference.stability import Stability
from pyro_survlda.inference.training.svi import LOSS_TERMS
from pyro_survlda.results.inputs import Inputs
from pyro_survlda.tensors import Cohort, Sites

_MOST_TIMES = 200
_SMALLEST_GROUP = 3


@dataclass(frozen=True)
class TopicFigures:
    """Aggregates over the training subjects' out-of-fold weights, each with a row per topic.

    Attributes
    ----------
    coef_spread : (topics, any), whose product with its transpose is the covariance of `coef`.
    share_dominant, share_rest : (topics, words), the share of subjects with each word.
    """

    coef: np.ndarray
    coef_spread: np.ndarray
    mean_weight: np.ndarray
    sd_weight: np.ndarray
    n_dominant: np.ndarray
    share_dominant: np.ndarray
    share_rest: np.ndarray
    agreement: np.ndarray


@dataclass(frozen=True)
class Result:
    """Everything that a model file holds. Nothing in it is one subject's features.

    Attributes
    ----------
    guide : one replica on the CPU, with topics in rising risk. Its own β only shaped the topics.
    survival : the cross-fitted sites, which every prediction uses.
    baseline, spread_baseline : the survival model's baseline at the estimate, and at each of
        `survival`'s replicas.
    mean_risk : of the training subjects.
    times : the default grid of curves.
    extras : the user's own values, from `save`.
    """

    inputs: Inputs
    guide: SurvLDAGuide
    survival: Refit
    baseline: Sites
    spread_baseline: Sites
    stability: Stability
    figures: TopicFigures
    names: list[str]
    setting: dict[str, float]
    seed: int
    n_subjects: int
    n_events: int
    cv_concordance: float
    mean_risk: float
    times: np.ndarray
    cv_results: pd.DataFrame
    history: pd.DataFrame
    extras: dict[Any, Any] = field(default_factory=dict)

    @property
    def sites(self) -> Sites:
        """The estimate of the survival sites, with its baseline."""
        return {name: value[:1] for name, value in self.survival.sites.items()} | self.baseline


@dataclass(frozen=True)
class TrainingRecord:
    """The training subjects, kept for checks and plots until the model is saved."""

    index: pd.Index
    rows: np.ndarray
    cohort: Cohort
    folds: np.ndarray
    weights: np.ndarray
    risk: np.ndarray
    scored: np.ndarray  # the rows on which `cv_concordance` was measured


@torch.no_grad()
def collect(
    fit: Fit, problem: Problem, cohort: Cohort, inputs: Inputs, rows: pd.Series, guided: list[str]
) -> tuple[Result, TrainingRecord]:
    """Bring a fit to the CPU, where `cohort` is, and summarise it.

    `rows` are the subjects' positions in the caller's table, by their labels.
    """
    final, survival = fit.final, problem.template.survival
    weights = final.weights.cpu().double()
    weights = (weights / weights.sum(1, keepdim=True))[None]
    sites = {name: value.cpu() for name, value in final.survival.sites.items()}
    refit = Refit(sites, final.survival.reach.cpu())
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
    result = Result(
        inputs=inputs,
        guide=final.guide.on_cpu(),
        survival=refit,
        baseline=survival.baseline(estimate, weights, cohort),
        spread_baseline=survival.baseline(sites, weights, cohort),
        stability=Stability(fit.stability.similarity.cpu(), fit.stability.word_ranks.cpu()),
        figures=_figures(fit, refit, weights[0], share, cohort),
        names=names,
        setting=asdict(fit.chosen.setting),
        seed=problem.seed,
        n_subjects=len(cohort),
        n_events=len(event_times),
        cv_concordance=fit.cv_concordance,
        mean_risk=float(survival.risk(estimate, weights, cohort)[0] @ share),
        times=times,
        cv_results=_search_table(fit),
        history=history.rename_axis("step"),
    )
    folds, risk = problem.folds.cpu().numpy(), final.risk.cpu().double().numpy()
    scored = problem.scored_rows.cpu().numpy()
    record = TrainingRecord(
        rows.index, rows.to_numpy(), cohort, folds, weights[0].numpy(), risk, scored
    )
    return result, record


def _figures(
    fit: Fit, refit: Refit, weights: Tensor, share: Tensor, cohort: Cohort
) -> TopicFigures:
    effects = topic_effects(fit.final.guide.model.survival, refit.sites, weights[None], share[None])
    mean = share @ weights
    groups, present = _dominated(weights.numpy()), cohort.counts > 0
    sizes = groups.sum(0, dtype=float)[:, None]
    with_word = (groups.T @ present).astype(float)
    everyone = np.asarray(present.sum(0)).ravel()
    return TopicFigures(
        coef=effects[0].numpy(),
        coef_spread=refit.displacements(effects).T.contiguous().numpy(),
        mean_weight=mean.numpy(),
        sd_weight=(share @ (weights - mean).square()).sqrt().numpy(),
        n_dominant=np.bincount(weights.argmax(1).numpy(), minlength=len(mean)),
        share_dominant=with_word / sizes,
        share_rest=(everyone - with_word) / (len(cohort) - sizes).clip(min=1),
        agreement=fit.final.agreement.cpu().double().numpy(),
    )


def _dominated(weights: np.ndarray) -> np.ndarray:
    """(subjects, topics), 1 where a subject counts towards the topic's shares of words.

    The shares of a group of one or two would spell out their features, directly or as what the
    other groups leave over. So they join their next topic, and theirs takes its heaviest few.
    """
    n_topics = weights.shape[1]
    small = np.bincount(weights.argmax(1), minlength=n_topics) < _SMALLEST_GROUP
    groups = np.eye(n_topics, dtype=np.float32)[np.where(small, -1, weights).argmax(1)]
    for topic in np.flatnonzero(small):
        groups[np.argsort(-weights[:, topic])[:_SMALLEST_GROUP], topic] = 1
    return groups


def _search_table(fit: Fit) -> pd.DataFrame:
    rows = [
        asdict(trial.setting)
        | {
            "concordance": trial.concordance,
            "concordance_se": float(np.linalg.norm(trial.influence)),
            "log_likelihood": trial.log_likelihood,
            "word_gain": trial.word_gain,
            "n_steps": len(trial.history),
            "chosen": trial is fit.chosen,
        }
        for trial in fit.trials
    ]
    return pd.DataFrame(rows).sort_values(["n_topics", "eta", "penalty"], ignore_index=True)
