"""The fitted state that the estimator's other parts read."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.exceptions import NotFittedError
from torch import Tensor

from pyro_survlda.errors import InputError
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.guides.kernel import MOST_LANDMARKS
from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.results.inputs import Subjects
from pyro_survlda.results.result import Result, TrainingRecord
from pyro_survlda.tensors import Cohort

_CHUNK_CELLS = 2**20


class _NotKept(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr` works on what a model file leaves out."""


class Fitted:
    """Attributes that exist after `fit` or `load`. Frames are copies, safe to change."""

    _state: tuple[Result, TrainingRecord | None] | None = None
    _open_guide: SurvLDAGuide | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    @property
    def n_topics_(self) -> int:
        return len(self._result.names)

    @property
    def eta_(self) -> float:
        return self._result.setting["eta"]

    @property
    def penalty_(self) -> float:
        return self._result.setting["penalty"]

    @property
    def n_subjects_(self) -> int:
        return self._result.n_subjects

    @property
    def n_events_(self) -> int:
        return self._result.n_events

    @property
    def extras_(self) -> dict[Any, Any]:
        """What was passed to `save` as `extras`, once loaded; otherwise empty."""
        return copy.deepcopy(self._result.extras)

    @property
    def cv_concordance_(self) -> float:
        """Harrell's C within the held-out folds, less what choosing the setting adds by luck."""
        return self._result.cv_concordance

    @property
    def cv_results_(self) -> pd.DataFrame:
        """A row per setting that the search tried."""
        return self._result.cv_results.copy()

    @property
    def history_(self) -> pd.DataFrame:
        """The final model's loss by step, and its word, survival and penalty terms."""
        return self._result.history.copy()

    @property
    def columns_(self) -> pd.DataFrame:
        """Each input column's use, or why it was left out."""
        return self._result.inputs.words.columns.copy()

    @property
    def vocabulary_(self) -> pd.DataFrame:
        """A row per word: its `column`, and its `frequency` among the training words."""
        frequency = self._model.layout.background.double().softmax(0).numpy()
        return self._result.inputs.words.vocabulary.assign(frequency=frequency)

    @property
    def topic_words_(self) -> pd.DataFrame:
        """Topics x words: the word probabilities of a subject made of one topic alone."""
        logits = self._result.guide.estimates()["topic_logits"][0, 0]
        return pd.DataFrame(logits.double().softmax(-1).numpy(), self._topics, self._words)

    @property
    def oof_weights_(self) -> pd.DataFrame:
        """The training subjects' topic weights, each from a fit that never saw their outcome."""
        return pd.DataFrame(self._training.weights, self._training.index, self._topics, copy=True)

    @property
    def oof_risk_(self) -> pd.Series:
        """The training subjects' risks, with both topics and β fitted without their fold."""
        return pd.Series(self._training.risk, self._training.index, name="risk", copy=True)

    @property
    def training_outcomes_(self) -> pd.DataFrame:
        """The training subjects' `time`, `event`, `fold`, and any `entry`, `weight`, `stratum`."""
        record, strata = self._training, self._result.inputs.strata
        cohort, outcomes = record.cohort, record.cohort.outcomes
        columns = {"time": outcomes.time, "event": outcomes.event, "entry": outcomes.entry}
        columns["weight"] = None if cohort.weights is None else cohort.weights[0].double()
        present = {name: v.numpy() for name, v in columns.items() if v is not None}
        frame = pd.DataFrame(present | {"fold": record.folds}, record.index, copy=True)
        if strata is not None and cohort.strata is not None:
            frame["stratum"] = np.array(strata.levels, dtype=object)[cohort.strata.numpy()]
        return frame

    @property
    def guide_(self) -> SurvLDAGuide:
        """The plain Pyro guide. It is a copy, so training it further changes no prediction."""
        if self._open_guide is None:
            self._open_guide = copy.deepcopy(self._result.guide)
        return self._open_guide

    @property
    def model_(self) -> SurvLDAModel:
        """The plain Pyro model, at the chosen η."""
        return self.guide_.model

    def encode(self, X: Any, y: Any = None) -> Cohort:
        """The tensors that `model_` and `guide_` take. Without outcomes, survival is left out."""
        return self._encode(X, y)[1]

    def _encode(self, X: Any, y: Any) -> tuple[pd.Index, Cohort]:
        inputs = self._result.inputs
        if not inputs.has_outcomes(X, y):
            subjects = inputs.read(X)
            return subjects.index, subjects.cohort()
        subjects, outcomes = inputs.read_with_outcomes(X, y)
        subjects.require_known_strata()
        return subjects.index, subjects.cohort(outcomes)

    @property
    def _result(self) -> Result:
        if self._state is None:
            raise NotFittedError("This SurvLDA has not been fitted yet; call fit or load first.")
        return self._state[0]

    @property
    def _training(self) -> TrainingRecord:
        record = self._result and self._state and self._state[1]
        if not record:
            raise _NotKept(
                "This needs the training subjects, which a model file does not hold. "
                "Use the model that `fit` returned."
            )
        return record

    @property
    def _model(self) -> SurvLDAModel:
        return self._result.guide.model

    @property
    def _topics(self) -> pd.Index:
        return pd.Index(self._result.names, name="topic")

    @property
    def _words(self) -> pd.Index:
        words = self._result.inputs.words.vocabulary["word"]
        return pd.Index(words.tolist(), name="word", tupleize_cols=False)

    def _chunks(self, subjects: Subjects, width: int = 1) -> Iterator[tuple[slice, Cohort, Tensor]]:
        """Rows, their cohort and their (1, rows, topics) weights, for results `width` wide."""
        width = max(width, self._result.inputs.words.n_dense, 4 * self.n_topics_, MOST_LANDMARKS)
        with one_thread(), torch.no_grad():
            for rows, cohort in subjects.chunks(max(16, _CHUNK_CELLS // width)):
                log_weights = self._result.guide.log_weights(cohort).double()
                yield rows, cohort, log_weights.mT.softmax(-2).mT
