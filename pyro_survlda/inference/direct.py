"""The direct term: a penalised score for the risk that no topic carries, such as age.

It is fitted beside the finished topics. The survival model then takes its out-of-fold values as
one more adjusting term.
"""

from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor

from pyro_survlda.guides import KernelAmortizer, LinearAmortizer, SurvLDAGuide
from pyro_survlda.guides.amortizers import Parameters
from pyro_survlda.guides.centring import CentredFeatures
from pyro_survlda.guides.kernel import whitened_bumps
from pyro_survlda.guides.rough_topics import sample_of
from pyro_survlda.inference.cross_validated_cox import FoldFits, fit_folds
from pyro_survlda.inference.direct_trend import fit_trends
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.refit import Restraint
from pyro_survlda.inference.search.trials import held_out_concordance
from pyro_survlda.inference.wide_risk import fit_wide, restraint
from pyro_survlda.risk.penalised_cox import Matrix
from pyro_survlda.tensors import Cohort, Features

# The variances of the features' effects and of the Gaussian process, as multiples of the learned
# prior's, and that of the topics' effects. The first is no direct term, and the second is the best
# single choice on seven tables, where looser topics cost 0.001 of concordance.
_PRIORS = ((0, 0, 1), (1, 1, 0.02), (0.3, 0.3, 1), (3, 3, 0.02), (1, 8, 0.02))
_MOST_SUBJECTS_TO_TUNE = 10_000  # with more the data outweighs any prior, so the first two will do
_CLEARLY_BETTER = 2.0  # held-out nats; a smaller lead is often luck


@dataclass(frozen=True)
class DirectTerm:
    """A score for each cause that needs one. `parameters` are an amortizer's, of one replica."""

    parameters: Parameters
    centre: Tensor

    def scores(self, cohort: Cohort) -> Tensor:
        """(replicas, subjects, scores)"""
        amortizer = KernelAmortizer() if "heights" in self.parameters else LinearAmortizer()
        return amortizer(self.parameters, CentredFeatures(cohort, self.centre))[0]

    def cpu(self) -> "DirectTerm":
        return DirectTerm({k: v.cpu() for k, v in self.parameters.items()}, self.centre.cpu())


@final
@dataclass(frozen=True)
class DirectFit:
    """`scores` is (subjects, scores), and `risks` is by cause from 0; both are out of fold.

    `by_design` is (designs, subjects, scores). `restraint` holds the topics back beside the scores.
    """

    term: DirectTerm
    scores: Tensor
    risks: dict[int, Tensor]
    by_design: Tensor
    restraint: Restraint | None = None


@dataclass(frozen=True)
class _ByDesign:
    """(designs, subjects, topics) weights, as terms of replicas that cycle through the designs."""

    weights: Tensor

    @property
    def variance(self) -> Tensor:
        return self.weights[-1].var(0, correction=0)

    def project(self, loadings: Tensor) -> Tensor:
        return self._by_design(loadings, self.weights.mT)

    def total(self, weights: Tensor) -> Tensor:
        return self._by_design(weights, self.weights)

    def _by_design(self, rows: Tensor, matrices: Tensor) -> Tensor:
        rows = rows.unflatten(0, (-1, len(matrices))).transpose(0, 1)
        return (rows @ matrices).transpose(0, 1).flatten(0, 1)


@torch.no_grad()
def fit_direct(problem: Problem, guide: SurvLDAGuide) -> DirectFit | None:
    """None where the topics alone predict as well. `guide` has a replica per design."""
    cohort, designs, centre = problem.cohort, problem.designs, guide.input.centre
    features = CentredFeatures(cohort, centre)
    variances = 0.5 / designs.precisions  # the penalty halves its precisions for the guide's sake
    causes = [cohort.of_cause(cause + 1) for cause in range(guide.model.layout.n_causes)]
    if problem.is_wide:
        wide = [fit_wide(seen, designs.folds, features, variances) for seen in causes]
        held_out, by_cause = zip(*wide, strict=True)
        fit = _gathered(
            problem, centre, dict(enumerate(held_out)), torch.stack(by_cause, 1), {}, {}
        )
        return replace(fit, restraint=restraint)

    basis = KernelAmortizer().basis(CentredFeatures(sample_of(cohort), centre))
    bumps, weights = Features(whitened_bumps(basis, features).T), guide.topic_weights(cohort)
    is_large = len(cohort) > _MOST_SUBJECTS_TO_TUNE
    linear, smooth, of_topics = centre.new_tensor(_PRIORS[: 2 if is_large else None]).T

    def priors(variances: Tensor) -> list[Tensor]:
        return [
            linear[:, None, None] * variances,
            (smooth[:, None] * (variances @ features.variance))[..., None].expand(
                -1, -1, bumps.width
            ),
            of_topics[:, None, None].expand(-1, 1, weights.shape[-1]),
        ]

    risks, chosen, topics_predict = {}, [], False
    for cause, seen in enumerate(causes):
        terms: list[Matrix] = [features, bumps, _ByDesign(weights)]
        found = fit_folds(seen, designs.folds, terms, priors(variances))
        topics_predict |= _topics_matter(problem, found, cause + 1)
        # Latent classes are found from the words, so they get no benefit of the doubt.
        if best := _best_prior(found, favours_none=not guide.model.layout.has_classes):
            risks[cause] = found.risks[best]
            chosen.append([part[best] for part in found.coefficients[:2]])
        if guide.model.survival.single.effects_change:
            found = fit_trends(seen, designs, terms, priors, found.risks[best])
            if best := _best_prior(found):
                chosen.append([part[best] for part in found.coefficients[:2]])
    if not chosen:
        return None

    loadings, heights = (torch.stack(parts, 1) for parts in zip(*chosen, strict=True))
    bends, basis = ({"heights": heights}, basis) if heights.any() else ({}, {})
    fit = _gathered(problem, centre, risks, loadings, bends, basis)
    # Free effects of topics that hardly predict are noise, worth 0.01 of concordance in 600 people.
    is_restrained = not topics_predict and len(chosen) == len(risks) == len(causes)
    return replace(fit, restraint=restraint if is_restrained else None)


def _topics_matter(problem: Problem, found: FoldFits, cause: int) -> bool:
    """Whether alone they get two thirds as far above chance as with the usual direct term."""
    risks = found.risks[:2, problem.designs.scored_rows]
    alone, both = (held_out_concordance(problem, risk, cause)[0] - 0.5 for risk in risks)
    return alone >= 2 / 3 * both


def _gathered(
    problem: Problem,
    centre: Tensor,
    risks: dict[int, Tensor],
    loadings: Tensor,
    bends: Parameters,
    basis: Parameters,
) -> DirectFit:
    """`loadings` and `bends` are (designs, scores, terms)."""
    learned = {"loadings": loadings, "offset": loadings.new_zeros(loadings.shape[:2])} | bends
    by_design = DirectTerm(learned | basis, centre).scores(problem.cohort)
    scores = by_design.take_along_dim(problem.designs.folds[None, :, None], 0)[0]
    last = {name: value[-1:].clone() for name, value in learned.items()}
    return DirectFit(DirectTerm(last | basis, centre), scores, risks, by_design)


def _best_prior(found: FoldFits, favours_none: bool = True) -> int:
    merit = found.fits.sum(1)
    merit[:2] += merit.new_tensor([1 + favours_none, 1]) * _CLEARLY_BETTER
    return int(merit.argmax())


def with_scores(cohort: Cohort, scores: Tensor | None) -> Cohort:
    """The cohort with (subjects, scores) of the direct term as its last adjusting terms."""
    if scores is None:
        return cohort
    parts = [scores] if cohort.adjusters is None else [cohort.adjusters, scores]
    return replace(cohort, adjusters=torch.cat(parts, 1))
