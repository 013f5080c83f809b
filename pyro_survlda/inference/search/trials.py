"""Training settings under cross-validation, and scoring them on the held-out folds."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pyro_survlda.guides import Penalty, SurvLDAGuide, start_guide
from pyro_survlda.guides.latent_classes import Classes
from pyro_survlda.inference.folds import N_FOLDS
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.refit import fit_survival_afterwards
from pyro_survlda.metrics.concordance import risk_influence
from pyro_survlda.risk.outcomes import exchanged
from pyro_survlda.tensors import Cohort, Sites

_N_PROTOTYPES = 256
_WORD_SCORED = 400


@dataclass(frozen=True)
class Setting:
    n_topics: int
    eta: float
    penalty: float


@dataclass(frozen=True, eq=False)
class Trial:
    """One setting, trained without each fold in turn and then on everyone.

    Attributes
    ----------
    guide : a replica per row of `Designs.weights`.
    history : (steps, loss terms) of the last replica.
    concordances : (causes,), the event's first. Settings are chosen by their mean, since the
        topics must serve every cause.
    influences : (causes, scored subjects or clusters); a row's squares sum to that one's variance.
    log_likelihood : of the held-out outcomes.
    word_gains : each of some held-out documents' nats over the background frequencies, divided
        by the mean document length.
    """

    setting: Setting
    guide: SurvLDAGuide
    history: np.ndarray
    concordances: np.ndarray
    influences: np.ndarray
    log_likelihood: float
    word_gains: np.ndarray

    @property
    def concordance(self) -> float:
        return float(self.concordances.mean())

    @cached_property
    def influence(self) -> np.ndarray:
        return self.influences.mean(0)

    @property
    def word_gain(self) -> float:
        return float(self.word_gains.mean())


def run_trials(
    whole: Problem, settings: list[Setting], classes: Classes | None = None
) -> list[Trial]:
    """Train settings that share a number of topics, with all their folds, in one SVI run."""
    problem, size, device = whole.narrowed, N_FOLDS + 1, whole.cohort.device
    with isolated(problem.seed, device):
        start = start_guide(
            problem.model(settings[0].n_topics, torch.zeros(size, device=device)),
            problem.cohort,
            problem.amortizer,
            has_words=problem.has_words,
            classes=classes,
        )
        grid = torch.tensor([(s.eta, s.penalty) for s in settings], device=device).float()
        eta, strength = grid.repeat_interleave(size, 0).T
        precision = problem.designs.precisions.repeat(len(settings), 1) * strength[:, None]
        guide = start.replicas(torch.arange(len(eta)) % size, eta, Penalty(precision))
        history = problem.training.run(
            guide, problem.batches, problem.designs.weights.repeat(len(settings), 1)
        )

        replicas = torch.arange(len(eta), device=device).view(-1, size)  # (settings, designs)
        for setting, own in zip(settings, replicas, strict=True):
            if setting.eta == 0:
                fit_survival_afterwards(guide, own, problem.designs.weights, problem.batches)
        with torch.no_grad():
            scores = [
                _score_fold(problem, guide.replicas(replicas[:, fold], grid[:, 0]), fold)
                for fold in range(N_FOLDS)
                if len(problem.scored[fold])
            ]
        risks, fits, gains = (torch.cat(part, -1).cpu() for part in zip(*scores, strict=True))
        trials = []
        for row, (setting, own) in enumerate(zip(settings, replicas, strict=True)):
            by_cause = [
                held_out_concordance(problem, risk, cause)
                for cause, risk in enumerate(risks[:, row], 1)
            ]
            concordances, influences = map(np.stack, zip(*by_cause, strict=True))
            trained = guide.replicas(own, eta[own], Penalty(precision[own]))
            trials.append(
                Trial(
                    setting,
                    whole.widened(trained, setting.penalty),
                    history[:, int(own[-1])],
                    concordances,
                    influences,
                    float(fits[row].sum()),
                    gains[row].numpy() / max(1.0, float(problem.cohort.lengths.mean())),
                )
            )
        return trials


def _score_fold(problem: Problem, guide: SurvLDAGuide, fold: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each cause's risks, log-likelihood and word gains of one fold, a row per setting."""
    model, held_out, sites = guide.model, problem.scored[fold], guide.estimates()
    weights = guide.topic_weights(held_out)
    fit = model.survival.log_likelihood(sites, weights, held_out, model.layout)
    others = problem.scored[(fold + 1) % N_FOLDS]
    gains = _word_gains(guide, sites, held_out, weights, others if len(others) else held_out)
    risks = [model.survival.risk(own, weights, held_out) for own in model.survival.by_cause(sites)]
    return torch.stack(risks), fit[:, None], gains


def _word_gains(
    guide: SurvLDAGuide, sites: Sites, held_out: Cohort, weights: Tensor, training: Cohort
) -> Tensor:
    """(settings, documents): a document's log probability over that under the background.

    Its own weights were read off its words, so they alone would flatter more topics. It is scored
    under an even mixture of other subjects' weights and its own, which pay Akaike's price.
    """
    model = guide.model
    most = max(32, 500_000 // model.layout.n_words)
    read = held_out.reading(range(min(len(held_out), _WORD_SCORED, most)))
    others = training.reading(range(min(len(training), _N_PROTOTYPES, most)))
    counts, layout = model.observed(read), model.layout
    own = model.words(sites, weights, read).log_prob(counts) - (layout.n_topics - 1)
    prototypes = (model.words(sites, guide.topic_weights(others), others).probs + 1e-30).log()
    fits = torch.cat([own.unsqueeze(-2), (prototypes - layout.column_shares.log()) @ counts.mT], -2)
    background = counts @ layout.columns.log_softmax(layout.background)
    return fits.logsumexp(-2) - math.log(fits.shape[-2]) - background


def held_out_concordance(
    problem: Problem, risk: Tensor, cause: int = 1
) -> tuple[float, np.ndarray]:
    """Of the risks of `problem.scored`, end to end, with each subject's or cluster's influence."""
    outcomes = problem.scored_outcomes
    outcomes = replace(outcomes, cause=exchanged(outcomes.cause, cause))
    with np.errstate(invalid="ignore", divide="ignore"):
        concordance, influence = risk_influence(outcomes, risk.cpu().numpy())
    # Without one comparable pair, nothing speaks for the model or against it.
    if np.isnan(concordance):
        concordance, influence = 0.5, np.zeros(len(risk))
    return concordance, outcomes.by_cluster(influence)
