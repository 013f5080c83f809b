"""A result that holds other subjects in place of its own, so that any table or check fits them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.data.outcome_columns import TableOutcomes
from pyro_survlda.errors import warn
from pyro_survlda.results import predictions
from pyro_survlda.results.causes import each_cause
from pyro_survlda.results.characteristics import read_characteristics
from pyro_survlda.results.inputs import Subjects
from pyro_survlda.results.result import Result, TrainingRecord
from pyro_survlda.tensors import Cohort


def new_record(
    result: Result, subjects: Subjects, outcomes: TableOutcomes, X: Any
) -> TrainingRecord:
    """Of what `Inputs.read_with_outcomes` made of `X`, as one fold that the model has not seen."""
    cohort = subjects.cohort(outcomes)
    return TrainingRecord(
        index=subjects.index,
        rows=outcomes.rows,
        cohort=cohort,
        folds=np.zeros(len(subjects), int),
        weights=np.concatenate(
            [weights[0].numpy() for *_, weights in result.chunks(subjects, for_risk=False)]
        ),
        risks=np.stack([predictions.risks_of(one, subjects) for one in each_cause(result)]),
        scored=np.arange(len(subjects)),
        direct=None if result.direct is None else result.direct.scores(cohort)[0],
        characteristics=read_characteristics(result.inputs, subjects, X, outcomes.rows),
    )


def read_record(result: Result, X: Any, y: Any) -> TrainingRecord:
    """Of the rows whose outcome is known, with out-of-fold weights for training subjects."""
    record = new_record(result, *result.inputs.read_with_outcomes(X, y), X)
    if result.record is not None:
        rows = _training_rows(result.record, record)
        weights = np.where(rows[:, None] >= 0, result.record.weights[rows], record.weights)
        return replace(record, weights=weights)
    if was_trained_on(result, record):
        warn(
            "These seem to be the training subjects, whose out-of-fold topics a model file does "
            "not hold. Their groups have seen their outcomes, and so differ too much in survival."
        )
    return record


def was_trained_on(result: Result, record: TrainingRecord) -> bool:
    """Whether most of these are training subjects. A model file knows only how many those were."""
    if result.record is None:
        counts = len(record.outcomes), record.outcomes.event.sum()
        return counts == (result.n_subjects, result.n_events)
    return bool((_training_rows(result.record, record) >= 0).mean() > 0.5)


def _training_rows(training: TrainingRecord, record: TrainingRecord) -> np.ndarray:
    """Each subject's row in training, or -1.

    They are known by their values, since a new table's index often repeats the old one's.
    """
    return _identities(training.cohort).get_indexer(_identities(record.cohort))


def _identities(cohort: Cohort) -> pd.Index:
    """Subjects who are alike in everything are told apart by their order."""
    probe = np.sin(np.arange(1, cohort.features.sparse.shape[1] + 1))
    parts = [cohort.features.sparse @ probe, cohort.outcomes.time, cohort.outcomes.cause]
    parts += [part for part in (cohort.adjusters, cohort.strata) if part is not None]
    others = np.column_stack([np.asarray(part).astype(np.float32) for part in parts])
    rows = zip(cohort.features.dense.numpy(), others, strict=True)
    keys = pd.Series([hash(features.tobytes() + rest.tobytes()) for features, rest in rows])
    return pd.MultiIndex.from_arrays([keys, keys.groupby(keys).cumcount()])
