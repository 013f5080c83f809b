"""How far a predicted risk may lie from the true risk of subjects with the same findings.

The survival model's own covariance takes the topic weights and the direct term as given. Their
error is most of a risk's, and has three parts: the noise and shrinkage of training, effects of
the features that the fit has missed, and misfit of a shape that no regression on them can show.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from pyro_survlda.inference.problem import Problem
from pyro_survlda.risk.baseline import martingale_residuals
from pyro_survlda.tensors import Cohort, Features

_N_PROBES = 64
# These were set together on 141 fits with a known risk: simulated tables and documents, planted
# classes, independent columns, and the findings of three real cohorts.
# Shrinkage leaves about as much bias as variance. Without it, real tables' 90% bands cover 80%.
_SHRINKAGE = 2.0
# Of the risks' sd: what is left at 4000 subjects. Sharp classes follow a graded risk less well.
_MISFIT_SHARE, _CLASS_MISFIT_SHARE = 0.13, 0.19
# The half-Cauchy prior on the sd of missed effects has this share of the risks' sd as its scale. A
# fixed scale of 0.3 makes the bands of pure noise over half as wide again as they need be.
_MISSED_SHARE, _LEAST_SCALE, _MOST_MISSED = 0.3, 0.01, 1.2


@dataclass(frozen=True)
class RiskError:
    """The error of the event's risk, beyond that of the survival sites.

    Attributes
    ----------
    variance : its mean over the training subjects.
    centre, relevance : (features,), by which a subject's distance from the cohort is measured.
    mean_risks : (replicas,), the training subjects' under each replica of the survival sites.
    """

    variance: float
    centre: Tensor
    relevance: Tensor
    mean_risks: Tensor

    def of(self, cohort: Cohort) -> Tensor:
        """(subjects,) sds. Half the variance is everyone's, and half grows with their distance."""
        features, relevance = cohort.features, self.relevance[None]
        squares = Features(features.dense.square(), features.sparse.power(2)).project(relevance)
        distance = squares - 2 * features.project(relevance * self.centre)
        distance = distance[0].double() + self.relevance @ self.centre.square()
        return (self.variance * (1 + distance.clamp(min=0)) / 2).sqrt()


def measure_risk_error(
    problem: Problem, terms: Tensor, risks: Tensor, by_fold: Tensor
) -> RiskError:
    """Draws from torch's random state.

    Parameters
    ----------
    terms : (subjects, any), what the survival model takes; out of fold.
    risks : (replicas, subjects), of those terms under each replica of the survival sites.
    by_fold : (folds, some subjects), the risks under each fold's weights and direct term.
    """
    by_fold = by_fold - by_fold.mean(1, keepdim=True)  # the baseline takes up a common shift
    jackknife = (len(by_fold) - 1) * by_fold.var(0, correction=0).mean()
    spread = by_fold.mean(0).std(correction=0)
    missed = _missed_variance(problem, terms, risks[0], _LEAST_SCALE + _MISSED_SHARE * spread)
    misfit = spread * (
        _CLASS_MISFIT_SHARE if problem.template.layout.has_classes else _MISFIT_SHARE
    )
    variance = _SHRINKAGE * jackknife + missed + misfit**2
    features, relevance = problem.cohort.features, problem.designs.precisions[-1].reciprocal()
    relevance = relevance / (relevance @ features.variance).clamp(min=1e-9)
    shares = problem.cohort.subject_weights[0].double()
    mean_risks = risks @ shares / shares.sum()
    return RiskError(float(variance), features.mean.cpu(), relevance.cpu(), mean_risks.cpu())


def _missed_variance(problem: Problem, terms: Tensor, risks: Tensor, scale: Tensor) -> Tensor:
    """The posterior mean of the variance of the log hazard that a linear score could still add.

    The evidence is the score test of a variance component (Goeman et al. 2005): how closely the
    residuals follow the features. Its distribution is simulated, which needs no matrix of features
    by features. So bands widen for what the outcomes show, and for what they cannot rule out.
    """
    cohort, rows = problem.cohort, problem.designs.scored_rows
    case_weights, index = cohort.subject_weights.T.double(), cohort.risk_sets("breslow").index
    residuals = martingale_residuals(risks[:, None], index, case_weights)[rows]
    expected = (case_weights * cohort.outcomes.event[:, None])[rows] - residuals
    root = expected.clamp(min=1e-12).sqrt()  # on its scale, a regression is ordinary least squares
    strata = torch.zeros_like(rows) if cohort.strata is None else cohort.strata[rows]
    strata = strata.unique(return_inverse=True)[1]

    def within_strata(values: Tensor) -> Tensor:
        sums = torch.zeros_like(values).index_add_(0, strata, root * values)
        sizes = torch.zeros_like(root).index_add_(0, strata, root.square())
        return values - root * sums[strata] / sizes[strata]

    axes, sizes, _ = torch.linalg.svd(within_strata(root * terms[rows]), full_matrices=False)
    axes = axes[:, sizes > 1e-4 * root.norm()]
    features = cohort.features.take(rows, cohort.device)

    def unexplained(values: Tensor) -> Tensor:
        return values - axes @ (axes.T @ values)

    def scores(values: Tensor) -> Tensor:
        return features.total((root * unexplained(values)).T.float()).double()

    effects = features.project(features.dense.new_empty(_N_PROBES, features.width).normal_())
    effects = within_strata(root * effects.T)
    effects = effects / (effects.square().sum(0).mean() / expected.sum()).sqrt().clamp(min=1e-6)
    noise = within_strata(torch.randn_like(effects) * case_weights[rows].sqrt())
    seen, null, added = map(scores, (within_strata(residuals / root), noise, effects))

    sds = torch.linspace(0, _MOST_MISSED, 241, dtype=root.dtype, device=root.device)[:, None]
    cross = 2 * (null * added).sum(1) + sds * added.square().sum(1)
    simulated = (null.square().sum(1) + sds * cross).clamp(min=0)  # (sds, probes)
    # The cube root of a sum of squares is nearly normal.
    spread, mean = torch.std_mean(simulated ** (1 / 3), 1)
    spread = spread.clamp(min=1e-6)
    surprise = ((seen.square().sum() ** (1 / 3) - mean) / spread).square() / 2 + spread.log()
    posterior = (-surprise - (sds[:, 0] / scale).square().log1p()).softmax(0)
    beyond_terms = unexplained(effects).square().sum(0).mean() / expected.sum().clamp(min=1e-12)
    return posterior @ sds[:, 0].square() * beyond_terms
