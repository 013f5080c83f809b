"""What a fit leaves behind."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pyro_survlda.data.labels import as_list
from pyro_survlda.distributions import topic_softmax
from pyro_survlda.errors import InputError
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.guides.kernel import MOST_LANDMARKS
from pyro_survlda.inference.direct import DirectTerm, with_scores
from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.inference.refit import Refit, Restraint
from pyro_survlda.inference.risk_error import RiskError
from pyro_survlda.inference.stability import Stability
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.results.characteristics import Characteristic
from pyro_survlda.results.inputs import Inputs, Subjects
from pyro_survlda.risk.outcomes import Outcomes, exchanged
from pyro_survlda.tensors import Cohort, Sites

_CHUNK_CELLS = 2**20  # keeps a chunk's arrays in the processor's cache


class NotKeptError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr` works on what a model file leaves out."""


@dataclass(frozen=True)
class TopicFigures:
    """Aggregates over the training subjects' out-of-fold weights, each with a row per topic.

    Attributes
    ----------
    coef_spread : (topics, any), whose product with its transpose is the covariance of `coef`.
    typical_weights : (topics, topics), the mean weights of the subjects in whom each leads.
    within_covariance : (topics, topics), of subjects' weights about their topic's typical ones.
    share_dominant, share_rest : (topics, words), the share of subjects with each word.
    share_all : (words,), the same in the whole cohort.
    """

    coef: np.ndarray
    coef_spread: np.ndarray
    mean_weight: np.ndarray
    sd_weight: np.ndarray
    n_dominant: np.ndarray
    typical_weights: np.ndarray
    within_covariance: np.ndarray
    share_dominant: np.ndarray
    share_rest: np.ndarray
    share_all: np.ndarray
    agreement: np.ndarray


@dataclass(frozen=True)
class CauseFigures:
    """For one cause, the fields of the same names in `TopicFigures` and `Result`."""

    coef: np.ndarray
    coef_spread: np.ndarray
    mean_risk: float
    n_events: int


@dataclass(frozen=True)
class TrainingRecord:
    """The training subjects, kept for checks and plots until the model is saved.

    A validation puts its own subjects in their place: see `study.subjects.new_record`.
    """

    index: pd.Index
    rows: np.ndarray
    cohort: Cohort
    folds: np.ndarray
    weights: np.ndarray
    risks: np.ndarray  # (causes, subjects)
    scored: np.ndarray  # the rows on which `cv_concordance` was measured
    direct: Tensor | None  # (subjects, scores) of the direct term
    characteristics: list[Characteristic] = field(default_factory=list)
    fold_guide: SurvLDAGuide | None = None  # a replica without each fold, with topics in no order
    restraint: Restraint | None = None  # under which `Result.survival` was fitted

    @property
    def risk(self) -> np.ndarray:
        return self.risks[0]

    @cached_property
    def predicting(self) -> Cohort:
        """The cohort as `Result.sites` takes it."""
        return with_scores(self.cohort, self.direct)

    @cached_property
    def outcomes(self) -> Outcomes:
        return self.cohort.checked_outcomes()

    @cached_property
    def groups(self) -> np.ndarray:
        """(subjects, topics), true where the topic leads."""
        return self.weights.argmax(1)[:, None] == np.arange(self.weights.shape[1])

    @property
    def adjusters(self) -> np.ndarray:
        """(subjects, terms of `adjust_for`)."""
        terms = self.cohort.adjusters
        return np.empty((len(self.rows), 0)) if terms is None else terms.double().numpy()


@dataclass(frozen=True)
class Result:
    """A fitted model. A model file holds all but `record`, and so no subject's features.

    Attributes
    ----------
    guide : one replica on the CPU, with topics in rising risk. Its own β only shaped the topics.
    direct : the direct term, if the topics alone predicted less well.
    survival : the cross-fitted sites, which every prediction uses.
    topic_survival : the same without the direct term, which the tables report.
    risk_error : what the guide and the direct term add to a risk's error; version 1 lacks it.
    topic_share : of the variance in the event's risk, leaving `adjust_for` aside.
    baseline, spread_baseline : the survival model's baseline at the estimate, and at each of
        `survival`'s replicas.
    mean_risk : of the training subjects.
    competing : the figures of each competing cause; see `causes.of_cause`.
    times : the default grid of curves.
    landmark : the time from which the model's times count, if `landmark` made its data.
    extras : the user's own values, from `save`.
    """

    inputs: Inputs
    guide: SurvLDAGuide
    direct: DirectTerm | None
    survival: Refit
    topic_survival: Refit
    risk_error: RiskError | None
    topic_share: float
    baseline: Sites
    spread_baseline: Sites
    stability: Stability
    figures: TopicFigures
    names: list[str]
    eta: float
    penalty: float
    seed: int
    n_subjects: int
    n_events: int
    cv_concordance: float
    cv_error: float
    mean_risk: float
    competing: list[CauseFigures]
    times: np.ndarray
    cv_results: pd.DataFrame
    history: pd.DataFrame
    time_unit: str | None = None
    landmark: float | None = None
    extras: dict[Any, Any] = field(default_factory=dict)
    record: TrainingRecord | None = None

    @property
    def training(self) -> TrainingRecord:
        """`record`, for code that cannot do without it."""
        if self.record is None:
            raise NotKeptError(
                "This needs the training subjects, which a model file does not hold. "
                "Use the model that `fit` returned."
            )
        return self.record

    @property
    def model(self) -> SurvLDAModel:
        return self.guide.model

    @property
    def causes(self) -> list[Any]:
        """The event's value or values, and then each competing value."""
        spec = self.inputs.spec
        values = as_list(spec.event_value) or [1]
        labels = [values if len(values) > 1 else values[0], *as_list(spec.competing_value)]
        codes = exchanged(np.arange(len(labels)) + 1, self.inputs.event_code)
        return [labels[code - 1] for code in codes]

    @property
    def topics(self) -> pd.Index:
        return pd.Index(self.names, name="topic")

    @property
    def words(self) -> pd.Index:
        words = self.inputs.words.vocabulary["word"]
        return pd.Index(words.tolist(), name="word", tupleize_cols=False)

    @property
    def sites(self) -> Sites:
        """The estimate of the survival sites, with its baseline."""
        return {name: value[:1] for name, value in self.survival.sites.items()} | self.baseline

    def chunks(
        self, subjects: Subjects, width: int = 1, *, for_risk: bool = True
    ) -> Iterator[tuple[slice, Cohort, Tensor]]:
        """Rows, their cohort and their (1, rows, topics) weights, for results `width` wide.

        `for_risk` gives the cohort the direct term, which `sites` needs.
        """
        width = max(width, self.inputs.words.n_dense, 4 * len(self.names), MOST_LANDMARKS)
        with one_thread(), torch.no_grad():
            for rows, cohort in subjects.chunks(max(16, _CHUNK_CELLS // width)):
                if for_risk and self.direct is not None:
                    cohort = with_scores(cohort, self.direct.scores(cohort)[0])
                yield rows, cohort, topic_softmax(self.guide.log_weights(cohort).double())
