"""Everything that the runs of one fit have in common."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import torch
from torch import Tensor

from pyro_survlda.guides import LinearAmortizer, Penalty, SurvLDAGuide
from pyro_survlda.guides.centring import fit_centre
from pyro_survlda.guides.rough_topics import class_model, sample_of
from pyro_survlda.inference.folds import N_FOLDS, by_fold, deal_folds, hidden_by_design
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.relevance import feature_precisions
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.inference.training.svi import Training
from pyro_survlda.inference.word_weights import copy_weights, informative_columns
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.risk.outcomes import Outcomes
from pyro_survlda.tensors import Cohort, Features

_MOST_SCORED = 20_000  # a concordance is then known to about 0.003
_CLASS_ALPHA = 0.15  # at 1, planted classes lose a third of their NMI


@dataclass(frozen=True, eq=False)
class Designs:
    """The folds, and all that is learned from outcomes before training, once without each fold.

    A design hides one fold; the last hides nobody. A source is a column, or a term of a text.

    Attributes
    ----------
    folds : (subjects,) the fold that holds each subject out.
    scored_rows : the subjects, or a sample of them, on whom settings are compared; by fold.
    weights : (designs, subjects).
    precisions : (designs, features), of the prior on each feature's effect on risk.
    sources : (1 or designs, sources), those that make words.
    groups : (features,) the source of each.
    """

    folds: Tensor
    scored_rows: Tensor
    weights: Tensor
    precisions: Tensor
    sources: Tensor
    groups: Tensor

    @classmethod
    def deal(
        cls, cohort: Cohort, feature_groups: Tensor, wanted: list[int], seed: int
    ) -> "Designs":
        """`feature_groups` gives each feature's source. Those in `wanted` always make words."""
        with isolated(seed, cohort.device):
            folds, shuffled = deal_folds(cohort)
            weights = ~hidden_by_design(folds) * cohort.subject_weights
            precisions = feature_precisions(cohort, weights, feature_groups)
            sources = informative_columns(cohort, feature_groups, weights, precisions.reciprocal())
        sources[:, wanted] = True
        sources[-1] = sources.any(0)  # the last design may see every outcome
        scored = shuffled[:_MOST_SCORED]
        scored = scored[folds[scored].argsort(stable=True)]
        return cls(folds, scored, weights, precisions, sources, feature_groups)

    def to(self, device: torch.device) -> "Designs":
        return Designs(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Problem:
    """A training cohort, cut into folds and batches, with the parts of the model to fit.

    Attributes
    ----------
    template : the model, whatever its number of topics and η.
    has_words : (1 or designs, features), those of the columns that make words.
    scored : each fold's part of the designs' `scored_rows`.
    """

    cohort: Cohort
    designs: Designs
    template: SurvLDAModel
    amortizer: LinearAmortizer
    has_words: Tensor
    training: Training
    seed: int
    batches: Batches
    scored: list[Cohort]

    @classmethod
    def prepare(
        cls,
        cohort: Cohort,
        designs: Designs,
        groups: tuple[Tensor, Tensor],
        template: SurvLDAModel,
        amortizer: LinearAmortizer,
        training: Training,
        seed: int,
        device: torch.device,
        alpha: float | None = None,
    ) -> "Problem":
        """Move everything to `device`. `groups` gives each feature's and each word's source.

        Without an `alpha`, it is small where the topics start from latent classes, and 1 elsewhere.
        """
        has_words, in_use = (designs.sources[:, own].to(device) for own in groups)
        word_weights = in_use[:, None] * copy_weights(cohort, template.layout).to(device)
        is_plain = bool((word_weights == 1).all())
        layout = template.layout.to(device)
        template = replace(template, layout=layout, word_weights=None if is_plain else word_weights)
        if device != cohort.device:
            cohort, designs = cohort.take(torch.arange(len(cohort)), device), designs.to(device)
        with isolated(seed, device):
            batches, rows = Batches.sized_for(cohort), designs.scored_rows
            has_classes = layout.may_have_classes and _has_classes(template, cohort)
        alpha = alpha or (_CLASS_ALPHA if has_classes else 1.0)
        template = replace(template, layout=replace(layout, alpha=alpha, has_classes=has_classes))
        scored = [cohort.take(rows[designs.folds[rows] == fold]) for fold in range(N_FOLDS)]
        return cls(cohort, designs, template, amortizer, has_words, training, seed, batches, scored)

    @property
    def is_wide(self) -> bool:
        """Whether the table has so many columns that each design chose some to make words."""
        return len(self.has_words) > 1

    @cached_property
    def narrowed(self) -> "Problem":
        """Without the features of columns that make no words, which a linear guide never reads."""
        used = self.has_words.any(0)
        if used.all() or type(self.amortizer) is not LinearAmortizer:
            return self

        def narrow(cohort: Cohort) -> Cohort:
            dense = cohort.features.dense[:, used[: cohort.features.n_dense]]
            return replace(cohort, features=Features(dense, cohort.features.sparse))

        cohort = narrow(self.cohort)
        return replace(
            self,
            cohort=cohort,
            designs=replace(self.designs, precisions=self.designs.precisions[:, used]),
            has_words=self.has_words[:, used],
            batches=self.batches.of(cohort),
            scored=[*map(narrow, self.scored)],
        )

    def widened(self, guide: SurvLDAGuide, penalty: float) -> SurvLDAGuide:
        """A guide of `narrowed`, with a replica per design, as one that takes every feature."""
        if self.narrowed is self:
            return guide
        values = guide.values()
        loadings = values["amortizer_loadings"]
        values["amortizer_loadings"] = loadings.new_zeros(
            *loadings.shape[:2], self.cohort.features.width
        ).masked_scatter(self.has_words.any(0), loadings)
        whole = replace(guide.input, centre=fit_centre(self.cohort), has_words=self.has_words)
        return SurvLDAGuide(guide.model, whole, values, Penalty(penalty * self.designs.precisions))

    @cached_property
    def scored_outcomes(self) -> Outcomes:
        folds, rows = self.designs.folds.cpu().numpy(), self.designs.scored_rows.cpu().numpy()
        return by_fold(self.cohort, folds)[rows]

    def model(self, n_topics: int, eta: Tensor | float) -> SurvLDAModel:
        layout = self.template.layout
        seeds = layout.seeds
        if seeds is not None:  # guided topics come first, and the rest are free
            seeds = torch.nn.functional.pad(seeds, (0, 0, 0, n_topics - len(seeds)))
        layout = replace(layout, n_topics=n_topics, seeds=seeds)
        return replace(self.template, layout=layout, eta=eta)


def _has_classes(template: SurvLDAModel, cohort: Cohort) -> bool:
    final, sample = template.replicas(torch.tensor([-1]), 0.0), sample_of(cohort)
    return class_model(final, sample, sample.subject_weights.expand(3, -1)).finds_classes()
