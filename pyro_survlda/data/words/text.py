"""Free text to word counts, through scikit-learn's vectorisers."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.levels import min_subjects
from pyro_survlda.data.labels import load_label, quote, save_label
from pyro_survlda.data.words import tokens
from pyro_survlda.data.words.counts import inverse_document_frequency
from pyro_survlda.errors import InputError, Option

MAX_TERMS = 2000


@dataclass
class TextColumn:
    """A fitted vectoriser for one column."""

    label: Hashable
    vectorizer: Any
    terms: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, column: pd.Series, template: Any) -> tuple[Self, sparse.csr_matrix]:
        """Learn the terms, with a clone of ``template`` if given; also return the counts."""
        vectorizer = _default_vectorizer(len(column)) if template is None else _counter(template)
        try:
            counts = _as_counts(vectorizer.fit_transform(_documents(column)))
        except ValueError as error:
            raise InputError(
                f"Column {column.name!r} gives no terms as text ({error}). Name it in ",
                Option("exclude"),
                ".",
                column=column.name,
            ) from error
        terms = [str(term) for term in vectorizer.get_feature_names_out()]
        return cls(column.name, vectorizer, terms, inverse_document_frequency(counts)), counts

    def only(self, is_kept: np.ndarray) -> Self:
        """The same with some of its terms, and no trace of the others."""
        from sklearn.base import clone

        terms = [term for term, kept in zip(self.terms, is_kept, strict=True) if kept]
        vectorizer = clone(self.vectorizer).set_params(vocabulary=terms)
        return type(self)(self.label, vectorizer, terms, self.idf[is_kept])

    def read(self, column: pd.Series) -> sparse.csr_matrix:
        """The counts of the fitted terms; a missing note is an empty one."""
        if column.empty:
            return sparse.csr_matrix((0, len(self.terms)), dtype=np.float32)
        return _as_counts(self.vectorizer.transform(_documents(column)))

    def state(self) -> dict[str, Any]:
        """The terms, and the plain parameters of a vectoriser that is not the default one."""
        is_default = getattr(self.vectorizer, "analyzer", None) is tokens.terms
        return {
            "label": save_label(self.label),
            "parameters": None if is_default else self._plain_parameters(),
            "terms": self.terms,
            "idf": self.idf,
        }

    def _plain_parameters(self) -> dict[str, Any]:
        from sklearn.feature_extraction.text import CountVectorizer

        parameters = self.vectorizer.get_params()
        parameters = {k: v for k, v in parameters.items() if k not in ("dtype", "vocabulary")}
        code = [name for name, value in parameters.items() if callable(value)]
        if code or type(self.vectorizer) is not CountVectorizer:
            what = f"the function in {quote(code)}" if code else type(self.vectorizer).__name__
            raise InputError(
                f"The vectorizer of column {self.label!r} cannot be saved, as a model file holds "
                f"no code ({what}). Use a CountVectorizer with plain parameters."
            )
        if not isinstance(parameters["stop_words"], str | None):
            parameters["stop_words"] = tuple(sorted(parameters["stop_words"]))
        return {name: save_label(value) for name, value in parameters.items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        from sklearn.feature_extraction.text import CountVectorizer

        parameters: dict[str, Any] = {"analyzer": tokens.terms}
        if saved := state["parameters"]:
            # Whatever the file says, cells are never opened as paths.
            parameters = saved | {"ngram_range": tuple(saved["ngram_range"]), "input": "content"}
        vectorizer = CountVectorizer(**parameters, vocabulary=state["terms"])
        idf = np.asarray(state["idf"], dtype=np.float32)
        return cls(load_label(state["label"]), vectorizer, state["terms"], idf)


def _documents(column: pd.Series) -> list[str]:
    return [str(cell) for cell in column.astype(object).where(column.notna(), "")]


def _as_counts(matrix: Any) -> sparse.csr_matrix:
    counts = sparse.csr_matrix(matrix, dtype=np.float32)
    counts.sort_indices()
    return counts


def _default_vectorizer(n_documents: int) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    least = min_subjects(n_documents)
    return CountVectorizer(analyzer=tokens.terms, min_df=least, max_features=MAX_TERMS)


def _counter(template: Any) -> Any:
    """An unfitted copy of the user's vectoriser that gives counts."""
    from sklearn.base import clone
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

    if not hasattr(template, "get_feature_names_out"):
        raise InputError(
            Option("vectorizer"),
            f" must name its terms, as CountVectorizer does; got {template!r}.",
        )
    if getattr(template, "input", "content") != "content":
        raise InputError(Option("vectorizer"), " must have input='content', as cells hold text.")
    if type(template) is TfidfVectorizer:  # topics need counts; the weighting comes later
        shared = CountVectorizer().get_params().keys() - {"dtype"}
        template = CountVectorizer(**{name: getattr(template, name) for name in shared})
    return clone(template)
