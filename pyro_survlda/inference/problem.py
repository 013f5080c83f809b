"""Everything that the runs of one fit have in common."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pyro_survlda.guides import LinearAmortizer
from pyro_survlda.inference.folds import N_FOLDS, deal_folds
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.relevance import feature_precisions
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.inference.training.svi import Training
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Cohort

_MOST_SCORED = 20_000


@dataclass(frozen=True, eq=False)
class Problem:
    """A training cohort, cut into folds and batches, with the parts of the model to fit.

    Attributes
    ----------
    template : the model, whatever its number of topics and η.
    has_words : (features,) False for those of columns that make no words.
    folds : (subjects,) the fold that holds each subject out.
    designs : (folds + 1, subjects) weights that hide each fold in turn, then nobody.
    precisions : (folds + 1, features), the penalty's, learned under each of `designs`.
    scored : each fold's subjects, or a sample of them, on which settings are compared.
    """

    cohort: Cohort
    template: SurvLDAModel
    amortizer: LinearAmortizer
    has_words: Tensor
    training: Training
    seed: int
    folds: Tensor
    designs: Tensor
    precisions: Tensor
    batches: Batches
    scored: list[Cohort]
    scored_rows: Tensor

    @classmethod
    def prepare(
        cls,
        cohort: Cohort,
        feature_groups: Tensor,
        word_groups: Tensor,
        template: SurvLDAModel,
        amortizer: LinearAmortizer,
        training: Training,
        seed: int,
        device: torch.device,
    ) -> "Problem":
        """Move a cohort to `device`. The groups give each feature's and each word's column."""
        if device != cohort.device:
            cohort = cohort.take(torch.arange(len(cohort)), device)
        template = replace(template, layout=template.layout.to(device))
        feature_groups = feature_groups.to(device)
        has_words = torch.isin(feature_groups, word_groups.to(device))
        with isolated(seed, cohort.device):
            folds, shuffled = deal_folds(cohort)
            hidden = torch.arange(N_FOLDS + 1, device=cohort.device)[:, None]
            designs = (folds != hidden) * cohort.subject_weights
            sample = shuffled[:_MOST_SCORED]
            return cls(
                cohort,
                template,
                amortizer,
                has_words,
                training,
                seed,
                folds,
                designs,
                feature_precisions(cohort, designs, feature_groups),
                Batches.sized_for(cohort),
                [cohort.take(sample[folds[sample] == fold]) for fold in range(N_FOLDS)],
                sample,
            )

    def model(self, n_topics: int, eta: Tensor | float) -> SurvLDAModel:
        layout = self.template.layout
        seeds = layout.seeds
        if seeds is not None:  # guided topics come first, and the rest are free
            seeds = torch.nn.functional.pad(seeds, (0, 0, 0, n_topics - len(seeds)))
        layout = replace(layout, n_topics=n_topics, seeds=seeds)
        return replace(self.template, layout=layout, eta=eta)
