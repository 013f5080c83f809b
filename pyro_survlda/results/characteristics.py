"""The subjects' own values in the columns that the model uses, for describing a cohort."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pyro_survlda.data.cells.levels import read_levels, read_numbers
from pyro_survlda.data.labels import select_columns
from pyro_survlda.data.words.columns import UNKNOWN, FlagColumn, LevelColumn
from pyro_survlda.results.inputs import Inputs, Subjects


class Characteristic(NamedTuple):
    """One column.

    Attributes
    ----------
    values : (subjects,) numbers, or positions in `levels`. NaN is a gap, and `UNKNOWN` a level
        that was rare or unseen in training.
    levels : None for numbers.
    """

    label: Hashable
    values: np.ndarray
    levels: list[str] | None


def read_characteristics(
    inputs: Inputs, subjects: Subjects, X: Any, rows: np.ndarray
) -> list[Characteristic]:
    """Of `subjects`, who are these rows of `X`, in the order of the training table's columns."""
    found = {column.label: column for column in _covariates(inputs, X, rows)}
    documents = subjects.documents
    for column, values in zip(documents.table.columns, documents.values.values, strict=True):
        levels = column.spellings if isinstance(column, FlagColumn) else None
        levels = column.levels if isinstance(column, LevelColumn) else levels
        found[column.label] = Characteristic(column.label, values, levels)
    return [found[label] for label in inputs.words.columns.index if label in found]


def _covariates(inputs: Inputs, X: Any, rows: np.ndarray) -> Iterator[Characteristic]:
    for part in filter(None, [*inputs.covariates.values(), inputs.strata]):
        columns = select_columns(X, part.columns, "A fitted column is absent")
        for label, column, known in zip(part.columns, columns, part.column_levels, strict=True):
            if known is None:
                values = read_numbers(column.iloc[rows])[0].astype(float)
            else:
                levels = read_levels(column.iloc[rows], known)
                values = levels.lookup(levels.positions_in(known, UNKNOWN), np.nan)
            yield Characteristic(label, values, known)
