"""A learned vocabulary, which reads any rows as documents."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.column_use import ColumnUse, Reason, Use, Why, use_table
from pyro_survlda.data.labels import (
    as_table,
    column_labels,
    distinct_words,
    label_array,
    load_label,
    require_columns,
    save_label,
)
from pyro_survlda.data.words.columns import load_column, save_column
from pyro_survlda.data.words.counts import read_counts
from pyro_survlda.data.words.documents import Documents
from pyro_survlda.data.words.table import Table
from pyro_survlda.data.words.text import TextColumn
from pyro_survlda.errors import InputError


@dataclass(eq=False)
class WordEncoder:
    """Turns a table, counts or text into words and the guide's features.

    A source is a table column, a term of a text, or a column of counts.

    Attributes
    ----------
    vocabulary : a frame of `word` and `column`, a row per word.
    columns : a frame of `use`, `n_words`, `reason` and `strength`, a row per input column.
    feature_names, feature_groups : per feature, the label and the number of its source.
    word_groups : per word, the number of its source.
    n_dense : how many features are dense; they come first.
    """

    uses: dict[Hashable, ColumnUse]
    table: Table
    texts: list[TextColumn]
    idf: np.ndarray | None  # of the columns of counts
    longest_note: float | None = None

    def __post_init__(self) -> None:
        table = self.table
        self._counted = [label for label, use in self.uses.items() if use.use is Use.COUNTS]
        terms = [(text.label, term) for text in self.texts for term in text.terms]
        named_terms = [f"{label}: {term}" for label, term in terms]
        sources = [column.label for column in table.columns] + named_terms + self._counted
        sparse_groups = np.arange(len(table.columns), len(sources))
        table_groups = np.repeat(np.arange(len(table.columns)), [len(w) for w in table.words])
        self.n_dense = len(table.feature_columns)
        self.feature_groups = np.append(table.feature_columns, sparse_groups)
        self.word_groups = np.append(table_groups, sparse_groups)
        self.feature_names = label_array(sources)[self.feature_groups]

        words = [word for column in table.words for word in column]
        words += named_terms if len(self.texts) > 1 else [term for _, term in terms]
        words = distinct_words(words) + self._counted
        owners = [sources[j] for j in table_groups] + [label for label, _ in terms] + self._counted
        self.vocabulary = pd.DataFrame({"word": label_array(words), "column": label_array(owners)})
        n_words, self.columns = Counter(owners), use_table(self.uses)
        self.columns.insert(1, "n_words", [n_words[label] for label in self.uses])

    @property
    def word_columns(self) -> np.ndarray | None:
        """Per word, the number of its column, with all notes as one; None for a bag of words."""
        if self.table.is_bag or not self.table.columns:
            return None
        return np.unique(self.word_groups.clip(max=len(self.table.columns)), return_inverse=True)[1]

    @property
    def word_is_range(self) -> np.ndarray:
        numbers = [j for j, column in enumerate(self.table.columns) if column.use is Use.NUMERIC]
        return np.isin(self.word_groups, numbers)

    def mute(self, groups: list[int]) -> None:
        """Let these table columns, which would crowd out the others, make no words."""
        if not groups:
            return
        self.table.mute(groups)
        for label in (self.table.columns[j].label for j in groups):
            use, _, strength = self.uses[label]
            self.uses[label] = ColumnUse(use, Reason(Why.CROWD), strength)
        self.__post_init__()

    def read(self, X: Any) -> Documents:
        """Check ``X``, with at most one warning. Frames are matched by name, arrays by position."""
        table = as_table(X)
        labels = column_labels(table) if isinstance(X, pd.DataFrame) else self._by_position(table)
        needed = [c.label for c in self.table.columns] + [t.label for t in self.texts]
        require_columns(self._counted or needed, labels, "A fitted column is absent")
        if self._counted:
            return self.documents(table, [read_counts(table, labels, self._counted)])
        if sparse.issparse(table):
            raise InputError("The model was fitted on a table; pass a frame, not a sparse matrix.")
        if not isinstance(X, pd.DataFrame):
            table.columns = labels
        return self.documents(table, [text.read(table[text.label]) for text in self.texts])

    def documents(self, table: Any, bags: list[sparse.csr_matrix]) -> Documents:
        """The rows of ``table``, whose counts or texts have been read already as ``bags``."""
        index = pd.RangeIndex(table.shape[0]) if sparse.issparse(table) else table.index
        idfs = [text.idf for text in self.texts] if self.idf is None else [self.idf]
        weighted = list(zip(bags, idfs, strict=True))
        return Documents(index, self.table, self.table.read(table), weighted, self.longest_note)

    def state(self) -> dict[str, Any]:
        """What `read` needs, as JSON values and NumPy arrays."""
        return {
            "labels": [save_label(label) for label in self.uses],
            "uses": [[use.use.value, use.wording()] for use in self.uses.values()],
            "strengths": self.columns["strength"].to_numpy(copy=True),
            "table": [save_column(column) for column in self.table.columns],
            "is_bag": self.table.is_bag,
            "muted": [j for j, words in enumerate(self.table.words) if not words],
            "texts": [text.state() for text in self.texts],
            "idf": self.idf,
            "longest_note": self.longest_note,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        saved = zip(state["labels"], state["uses"], np.asarray(state["strengths"]), strict=True)
        uses = {
            load_label(label): ColumnUse(Use(use), Reason(Why.AS_SAVED, wording=reason), strength)
            for label, (use, reason), strength in saved
        }
        table = Table(
            [load_column(column) for column in state["table"]], state["is_bag"], state["muted"]
        )
        texts = [TextColumn.from_state(text) for text in state["texts"]]
        idf = None if state["idf"] is None else np.asarray(state["idf"], np.float32)
        return cls(uses, table, texts, idf, state["longest_note"])

    def _by_position(self, table: Any) -> list[Hashable]:
        """Labels for an array that has all the training columns, or all but the reserved ones."""
        unreserved = [label for label, use in self.uses.items() if not use.use.is_reserved]
        for labels in (list(self.uses), unreserved):
            if len(labels) == table.shape[1]:
                return labels
        raise InputError(
            f"X has {table.shape[1]} columns but the training data had {len(unreserved)}. "
            "An array is matched by position, so it needs the same columns in the same order."
        )
