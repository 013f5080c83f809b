"""β from out-of-fold topic weights, with an interval that allows for what the folds share."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.inference.alignment import correlation, rotate_onto
from pyro_survlda.inference.direct import DirectFit, fit_direct, with_scores
from pyro_survlda.inference.folds import N_FOLDS
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.refit import Refit, refit, refit_with_scores
from pyro_survlda.inference.risk_error import RiskError, measure_risk_error

_SAMPLE_SIZE = 4000  # correlations between folds are then known to about 0.01


@dataclass(frozen=True)
class CrossFit:
    """The chosen setting's folds, brought together.

    Attributes
    ----------
    guide : the fit to all subjects.
    weights, risks : each subject's, from the replica that never saw its outcome. The risks are
        (causes, subjects).
    agreement : (topics,) the correlation of `weights` with those of the final guide.
    topic_survival : the survival model of `weights` and `adjust_for`, which the tables report.
    survival : the one that predicts. It also takes the direct term, if there is one.
    risk_error : what the error of the weights and of that term adds to the risks of `survival`.
    """

    guide: SurvLDAGuide
    weights: Tensor
    risks: Tensor
    agreement: Tensor
    topic_survival: Refit
    survival: Refit
    direct: DirectFit | None
    risk_error: RiskError


def cross_fit(problem: Problem, guide: SurvLDAGuide, with_direct: bool) -> CrossFit:
    """`guide` has a replica per design."""
    cohort, designs, survival = problem.cohort, problem.designs, guide.model.survival
    sampled = torch.randperm(len(cohort), device=cohort.device)[:_SAMPLE_SIZE]
    with torch.no_grad():
        logs = guide.log_weights(cohort)  # (designs, subjects, topics)
        causes = survival.by_cause(guide.estimates())
        risks = torch.stack([survival.risk(own, topic_softmax(logs), cohort) for own in causes])
    shares = designs.weights / designs.weights.sum(1, keepdim=True)
    risks = risks - (risks * shares).sum(-1, keepdim=True)
    risks = risks.take_along_dim(designs.folds[None, None], 1)[:, 0]

    weights, aligned = torch.empty_like(logs[-1]), []
    for fold in range(N_FOLDS):
        held_out = designs.folds == fold
        own = topic_softmax(rotate_onto(logs[-1], logs[fold], sampled[~held_out[sampled]]))
        weights[held_out] = own[held_out]
        aligned.append(own[sampled])

    def widened(fit: Refit) -> Refit:
        for cause in range(len(causes)):  # each takes the event's place, and gives it back
            fit = replace(fit, sites=survival.by_cause(fit.sites)[cause])
            fit = fit.widened(_shared_noise(fit, weights, torch.stack(aligned)))
            fit = replace(fit, sites=survival.by_cause(fit.sites)[cause])
        return fit

    final = guide.replica(N_FOLDS)
    predicting = of_topics = widened(refit(final, weights, problem.batches))
    if direct := fit_direct(problem, guide) if with_direct else None:
        batches = problem.batches.of(with_scores(cohort, direct.scores))
        predicting = widened(refit_with_scores(final, weights, batches, direct.restraint))
        for cause, own in direct.risks.items():
            risks[cause] = own
    agreement = correlation(topic_softmax(logs[-1, sampled]), weights[sampled])
    error = _risk_error(problem, predicting, weights, direct, sampled, aligned)
    return CrossFit(final, weights, risks, agreement, of_topics, predicting, direct, error)


@torch.no_grad()
def _risk_error(
    problem: Problem,
    fit: Refit,
    weights: Tensor,
    direct: DirectFit | None,
    sampled: Tensor,
    aligned: list[Tensor],
) -> RiskError:
    """`aligned` has each fold's weights for the `sampled` subjects."""
    risk, sample = problem.template.survival.risk, problem.cohort.take(sampled)
    estimate = {name: value[:1] for name, value in fit.sites.items()}
    by_fold = [
        risk(
            estimate,
            own.double()[None],
            with_scores(sample, direct and direct.by_design[fold, sampled]),
        )
        for fold, own in enumerate(aligned)
    ]
    cohort, weights = with_scores(problem.cohort, direct and direct.scores), weights.double()
    terms = weights if cohort.adjusters is None else torch.cat([weights, cohort.adjusters], 1)
    risks = risk(fit.sites, weights[None], cohort)
    return measure_risk_error(problem, terms, risks, torch.cat(by_fold))


def _shared_noise(fit: Refit, weights: Tensor, by_fold: Tensor) -> Tensor:
    """Displacements of β for the variance that the usual interval misses.

    Each fold's outcomes shape the other folds' weights, so the folds' scores are correlated. The
    score's variance grows by the share of the weights' covariance that is training noise: it
    doubles where a topic is all noise, and stays put where every fold finds the same topic. That
    noise is estimated by the jackknife, from how far the folds disagree about the same subjects.
    """
    disagreement = (by_fold - by_fold.mean(0)).double()
    disagreement = (disagreement - disagreement.mean(1, keepdim=True)).flatten(0, 1)
    noise = disagreement.T @ disagreement / by_fold.shape[1]
    sizes, axes = torch.linalg.eigh(weights.double().T.cov())
    varying = sizes > 1e-6 * sizes[-1]
    whiten = axes[:, varying] / sizes[varying].sqrt()  # (topics, contrasts)
    shares, directions = torch.linalg.eigh(whiten.T @ noise @ whiten)

    # In whitened coordinates, scale β's displacements by the root of each direction's share.
    whitened = fit.displacements(fit.sites["beta"][:, 0]) @ (
        axes[:, varying] * sizes[varying].sqrt()
    )
    extra = whitened @ directions * shares.clamp(min=0).sqrt() @ directions.T @ whiten.T
    extra = torch.linalg.qr(extra)[1]  # the same covariance, in as few rows as there are topics
    return extra - (extra @ weights.double().mean(0))[:, None]
