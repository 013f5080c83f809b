"""Columns that enter a model directly, as terms of a regression."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import read_levels, read_numbers, stored_numbers, tally
from pyro_survlda.data.labels import (
    as_list,
    as_table,
    load_label,
    quote,
    save_label,
    select_columns,
)
from pyro_survlda.data.words.column_kinds import numbers_among
from pyro_survlda.data.words.columns import MAX_LEVELS, require_finite
from pyro_survlda.errors import InputError, warn


@dataclass
class _Covariate:
    """One column's terms: its number or its dummies, then perhaps ``missing``."""

    levels: list[str] | None  # the reference first; None for a number
    had_gaps: bool
    has_missing_term: bool
    means: list[float]
    sd: float = 1.0

    def terms(self, label: Hashable) -> list[str]:
        own = [f"{label}"] if self.levels is None else [f"{label} = {v}" for v in self.levels[1:]]
        return own + [f"{label} missing"] * self.has_missing_term

    def state(self) -> dict[str, Any]:
        gaps = {"had_gaps": self.had_gaps, "has_missing_term": self.has_missing_term}
        return {"levels": self.levels, **gaps, "means": self.means, "sd": self.sd}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(*(state[k] for k in ("levels", "had_gaps", "has_missing_term", "means", "sd")))

    def design(self, column: pd.Series) -> np.ndarray:
        """The uncentred terms, (terms, rows), with NaN where the training mean is to stand."""
        if self.levels is None:
            values, odd = read_numbers(column)
            values = values.astype(np.float64)
            require_finite(column.name, 0, np.fmax.reduce(np.abs(values), initial=0))
            gaps, own = np.isnan(values), values[None]
        else:
            levels = read_levels(column, self.levels)
            positions = np.array(levels.positions_in(self.levels, np.nan))
            odd, values = tally(levels, np.isnan(positions)), levels.lookup(positions, np.nan)
            gaps = levels.codes < 0
            own = np.where(np.isnan(values), np.nan, values == np.c_[1 : len(self.levels)])
        if len(odd):
            what = "that is no number" if self.levels is None else "unseen in training"
            warn(
                f"Column {column.name!r} has {odd.sum()} rows with a value {what} "
                f"({quote(odd.index)}); they take the training average."
            )
        elif gaps.any() and not self.had_gaps:
            warn(
                f"Column {column.name!r} is missing in {gaps.sum()} of {len(gaps)} rows, and never "
                "was in training; they take the training average."
            )
        return np.vstack([own, gaps]) if self.has_missing_term else own


class Covariates:
    """Centred regression terms from numeric and labelled columns.

    Those in ``categorical`` are labels even if they hold numbers.

    Attributes
    ----------
    terms : list of str
        Such as ``age``, ``age missing`` and ``sex = male`` (against the commonest level).
    column_levels : list
        Each column's levels, or None for a number.
    scale : ndarray
        What each term was divided by: a number's standard deviation, and otherwise 1.
    """

    def __init__(self, columns: Any, *, categorical: Any = None) -> None:
        self.columns = as_list(columns)
        self.categorical = as_list(categorical)

    def fit(self, X: Any) -> Self:
        """Learn the terms; refuse those that are constant or follow from the others."""
        self._covariates: list[_Covariate] = []
        gap_patterns = set()
        for column in select_columns(X, self.columns, "covariates"):
            covariate, gaps = _learn(column, column.name in self.categorical)
            # Columns that are missing together, as a lab panel is, share one term for it.
            if gaps.any() and gaps.tobytes() not in gap_patterns:
                gap_patterns.add(gaps.tobytes())
                covariate.has_missing_term = True
                covariate.means.append(float(gaps.mean()))
            self._covariates.append(covariate)
        self._describe()
        if self.terms:
            self._require_independent(self._design(X))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The terms, centred and divided by `scale`: (subjects, terms), float32."""
        return np.ascontiguousarray(self._design(X), dtype=np.float32)

    def state(self) -> dict[str, Any]:
        """What `transform` needs, in a form that JSON keeps."""
        return {
            "columns": [save_label(label) for label in self.columns],
            "covariates": [covariate.state() for covariate in self._covariates],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        covariates = cls([load_label(label) for label in state["columns"]])
        covariates._covariates = [_Covariate.from_state(saved) for saved in state["covariates"]]
        covariates._describe()
        return covariates

    def _describe(self) -> None:
        pairs = zip(self._covariates, self.columns, strict=True)
        self.terms = [term for covariate, label in pairs for term in covariate.terms(label)]
        self.column_levels = [covariate.levels for covariate in self._covariates]
        self.term_columns = [
            label for j, label in enumerate(self.columns) for _ in self._covariates[j].means
        ]
        self.scale = np.array(
            [1.0 if i else c.sd for c in self._covariates for i in range(len(c.means))]
        )

    def _design(self, X: Any) -> np.ndarray:
        blocks = [np.empty((0, as_table(X).shape[0]))]
        columns = select_columns(X, self.columns, "covariates")
        for covariate, column in zip(self._covariates, columns, strict=True):
            blocks.append(covariate.design(column) - np.c_[covariate.means])
        return np.nan_to_num(np.vstack(blocks)).T / self.scale

    def _require_independent(self, design: np.ndarray) -> None:
        triangle = np.asarray(np.linalg.qr(design / np.linalg.norm(design, axis=0), mode="r"))
        for j, term in enumerate(self.terms):
            if j >= len(triangle) or abs(triangle[j, j]) < 1e-5:
                weights = np.linalg.solve(triangle[:j, :j], triangle[:j, j])
                others = [self.terms[i] for i in np.flatnonzero(np.abs(weights) > 1e-4)]
                raise InputError(
                    f"The term {term!r} is collinear with {quote(others)}, so their effects cannot "
                    "be told apart. Remove one of these columns."
                )


def _learn(column: pd.Series, is_categorical: bool) -> tuple[_Covariate, np.ndarray]:
    """A column's own terms, and the rows where it is missing."""
    label = column.name
    if column.dtype.kind == "M":
        raise InputError(f"Column {label!r} holds dates; turn it into a number, such as a year.")
    values = None if is_categorical else stored_numbers(column)
    if values is None:
        levels = read_levels(column)
        values = None if is_categorical else numbers_among(label, levels)
    if values is not None:
        gaps = np.isnan(values)
        present = values[~gaps].astype(np.float64)
        if len(present) and present.min() < present.max():
            require_finite(label, present.min(), present.max())
            mean, sd = float(present.mean()), float(present.std(ddof=1))
            return _Covariate(None, bool(gaps.any()), False, [mean], sd), gaps
    elif len(levels.keys) > min(MAX_LEVELS, max(2, len(column) // 2)):
        raise InputError(
            f"Column {label!r} has {len(levels.keys)} levels ({quote(levels.spellings, 3)}), too "
            "many for a coefficient each. Group them, or remove the column."
        )
    elif len(levels.keys) > 1:
        order = levels.natural_order()
        reference = max(order, key=lambda i: levels.counts[i])
        order.remove(reference)
        gaps = levels.codes < 0
        spellings = [levels.spellings[i] for i in [reference, *order]]
        shares = (levels.counts[order] / levels.counts.sum()).tolist()
        return _Covariate(spellings, bool(gaps.any()), False, shares), gaps
    raise InputError(f"Column {label!r} is constant or empty, so it has no effect; remove it.")
