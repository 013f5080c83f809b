"""Learns a vocabulary from training rows, and reads any rows as documents."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.levels import natural_key
from pyro_survlda.data.labels import (
    as_list,
    as_table,
    column_labels,
    distinct_words,
    label_array,
    load_label,
    quote,
    require_columns,
    save_label,
)
from pyro_survlda.data.screening.later_endpoints import companions, end_points
from pyro_survlda.data.screening.leaks import Screen
from pyro_survlda.data.words.column_kinds import Finding, examine
from pyro_survlda.data.words.columns import TableColumn, load_column, save_column
from pyro_survlda.data.words.counts import inverse_document_frequency, read_counts
from pyro_survlda.data.words.documents import Documents
from pyro_survlda.data.words.table import Table
from pyro_survlda.data.words.text import TextColumn
from pyro_survlda.errors import InputError, warn
from pyro_survlda.risk.outcomes import Outcomes

LEFT_OUT = "left out"
_SHORTEST_NOTE_LIMIT = 20.0
_MAX_NOTES = 10
MAX_CELLS = 200_000_000  # as numeric columns, their features would take 4 GB


class WordEncoder:
    """Turns a table, counts or text into words and the guide's features.

    Parameters
    ----------
    words : {"table", "counts"}
        How to take the columns. A SciPy sparse matrix is always counts.
    features, exclude : list of labels, optional
        The columns to use (even if they look like leaks), or to leave out.
    bins : dict, optional
        Cut points by column, closed on the left.
    categorical, text : list of labels, optional
        Columns that are labels, and columns that are prose.
    vectorizer : scikit-learn vectoriser, optional
        Cloned for each text column.

    Attributes
    ----------
    vocabulary : DataFrame
        ``word`` and ``column``, a row per word.
    columns : DataFrame
        By input column: ``use``, ``n_words``, ``reason`` and ``strength``.
    feature_names, feature_groups : ndarray
        Per feature (dense, then sparse), the label and the number of its source.
    word_groups : ndarray
        Per word, the number of its source.
    n_dense : int
        The number of dense features.
    """

    def __init__(
        self,
        *,
        words: str = "table",
        features: Any = None,
        exclude: Any = None,
        bins: Mapping[Hashable, Any] | None = None,
        categorical: Any = None,
        text: Any = None,
        vectorizer: Any = None,
    ) -> None:
        if words not in ("table", "counts"):
            raise InputError(f"words must be 'table' or 'counts'; got {words!r}.")
        if not isinstance(bins, Mapping | None):
            raise InputError(f"bins must be like {{'sodium': [135, 145]}}; got {bins!r}.")
        self.words = words
        self.features = None if features is None else as_list(features)
        self.exclude = as_list(exclude)
        self.bins = dict(bins or {})
        self.categorical = as_list(categorical)
        self.text = as_list(text)
        self.vectorizer = vectorizer

    def fit(self, X: Any, outcomes: Outcomes, reserved: Mapping[Hashable, str]) -> Self:
        """Learn the words from ``X``, which has one row per row of ``outcomes``.

        ``reserved`` maps the columns that have another use to that use.
        """
        self._fit(as_table(X), outcomes, reserved)
        return self

    def fit_read(self, X: Any, outcomes: Outcomes, reserved: Mapping[Hashable, str]) -> Documents:
        """`fit` and then `read`, but going through text and counts only once."""
        table = as_table(X)
        return self._documents(table, self._fit(table, outcomes, reserved))

    def mute(self, groups: list[int], reason: str) -> None:
        """Let the table columns in `groups` make no words, unless the user gave their bins."""
        columns = self._table.columns
        groups = [j for j in groups if columns[j].label not in self.bins]
        self._table.mute(groups)
        self._uses |= {columns[j].label: (columns[j].use, reason) for j in groups}
        self._describe(self.columns["strength"].to_dict())

    def read(self, X: Any) -> Documents:
        """Check ``X``, with at most one warning. Frames are matched by name, arrays by position."""
        table = as_table(X)
        labels = column_labels(table) if isinstance(X, pd.DataFrame) else self._by_position(table)
        needed = self._counted or [c.label for c in self._table.columns] + [
            t.label for t in self._texts
        ]
        require_columns(needed, labels, "A fitted column is absent")
        if self._counted:
            return self._documents(table, [self._read_counts(table, labels)])
        if sparse.issparse(table):
            raise InputError("The model was fitted on a table; pass a frame, not a sparse matrix.")
        if not isinstance(X, pd.DataFrame):
            table.columns = labels
        return self._documents(table, [text.read(table[text.label]) for text in self._texts])

    def state(self) -> dict[str, Any]:
        """What `read` needs, as JSON values and NumPy arrays."""
        return {
            "labels": [save_label(label) for label in self._uses],
            "uses": [list(use) for use in self._uses.values()],
            "strengths": self.columns["strength"].to_numpy(copy=True),
            "table": [save_column(column) for column in self._table.columns],
            "muted": [j for j, words in enumerate(self._table.words) if not words],
            "texts": [text.state() for text in self._texts],
            "idf": self._idf,
            "longest_note": self._longest_note,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        encoder = cls(words="table" if state["idf"] is None else "counts")
        labels = [load_label(label) for label in state["labels"]]
        encoder._uses = dict(zip(labels, map(tuple, state["uses"]), strict=True))
        encoder._table = Table([load_column(column) for column in state["table"]])
        encoder._table.mute(state["muted"])
        encoder._texts = [TextColumn.from_state(text) for text in state["texts"]]
        encoder._idf = None if state["idf"] is None else np.asarray(state["idf"], np.float32)
        encoder._longest_note = state["longest_note"]
        encoder._counted = [label for label, use in encoder._uses.items() if use[0] == "counts"]
        encoder._describe(dict(zip(labels, np.asarray(state["strengths"]), strict=True)))
        return encoder

    def _fit(
        self, table: Any, outcomes: Outcomes, reserved: Mapping[Hashable, str]
    ) -> list[sparse.csr_matrix]:
        """Fit, and return the counts that were found on the way."""
        labels = column_labels(table)
        is_counts = self.words == "counts" or sparse.issparse(table)
        self._check_options(labels, reserved, is_counts)
        chosen = set(labels if self.features is None else self.features + self.text)
        # Each column's use and the reason for it; in a table, "counts" stands until it is examined.
        self._uses: dict[Hashable, tuple[str, str]] = {
            label: ("counts", "") if label in chosen else (LEFT_OUT, "not in features")
            for label in labels
        }
        self._uses |= dict.fromkeys(self.exclude, (LEFT_OUT, "in exclude"))
        self._uses |= {label: (use, "") for label, use in reserved.items() if label in self._uses}
        usable = [label for label, use in self._uses.items() if use[0] == "counts"]

        self._counted = usable if is_counts else []
        self._texts: list[TextColumn] = []
        self._table = Table([])
        self._idf: np.ndarray | None = None
        self._longest_note: float | None = None
        strengths: dict[Hashable, float] = {}
        if self._counted:
            bags = [self._read_counts(table, labels)]
            if bags[0].nnz == 0:
                raise InputError("Every count is 0, so there are no words to learn from.")
            self._idf = inverse_document_frequency(bags[0])
        else:
            # Training draws its noise by position, so the file's order would act as a seed.
            usable.sort(key=lambda label: (natural_key(str(label).casefold()), str(label)))
            bags, strengths = self._fit_columns(table, usable, outcomes)
        if not bags and not self._table.columns:
            why = [f"{label!r}: {reason or use}" for label, (use, reason) in self._uses.items()]
            raise InputError(f"No column is left to make words from ({'; '.join(why[:12])}).")
        self._describe(strengths)
        return bags

    def _check_options(
        self, labels: list[Hashable], reserved: Mapping[Hashable, str], is_counts: bool
    ) -> None:
        named = {
            "features": self.features or [],
            "exclude": self.exclude,
            "bins": list(self.bins),
            "categorical": [label for label in self.categorical if label not in reserved],
            "text": self.text,
        }
        for option, wanted in named.items():
            require_columns(wanted, labels, option)
        named["another use (outcome, strata or adjustment)"] = list(reserved)
        features, exclude, bins, categorical, text, other = named
        clashes = [(features, exclude), (text, exclude), (bins, other), (text, other)]
        for a, b in [*clashes, (bins, categorical), (bins, text), (categorical, text)]:
            if both := set(named[a]) & set(named[b]):
                raise InputError(f"Column {quote(both)} is named for both {a} and {b}; choose one.")
        for_tables = [option for option in (bins, categorical, text) if named[option]]
        for_tables += ["vectorizer"] * (self.vectorizer is not None)
        if is_counts and for_tables:
            raise InputError(
                f"{for_tables[0]} applies to words='table', but X is taken as counts; remove it."
            )

    def _fit_columns(
        self, frame: pd.DataFrame, labels: list[Hashable], outcomes: Outcomes
    ) -> tuple[list[sparse.csr_matrix], dict[Hashable, float]]:
        if len(frame) * len(labels) > MAX_CELLS:
            raise InputError(
                f"The table has {len(frame):,} rows and {len(labels):,} columns, past the limit of "
                f"{MAX_CELLS:,} cells. Use fewer, or pass sparse counts with words='counts'."
            )
        fitted: list[tuple[TableColumn, np.ndarray]] = []
        screen, bags, verdicts = Screen(outcomes), [], {}
        wanted, categorical = set(self.features or []), set(self.categorical)
        for label in labels:
            finding = Finding(is_prose=True)
            if label not in self.text:
                finding = examine(
                    frame[label],
                    cuts=self.bins.get(label),
                    categorical=label in categorical,
                    wanted=label in wanted,
                )
            if finding.is_prose:
                try:
                    text, counts = TextColumn.fit(frame[label], self.vectorizer)
                except ValueError:
                    if label in self.text or self.vectorizer is not None:
                        raise
                    self._uses[label] = (LEFT_OUT, "text with no term shared by enough subjects")
                    continue
                verdicts[label] = screen.judge_text(text, counts)
                usual = "" if label in self.text else "reads as prose"
                self._uses[label] = self._use(label, "text", verdicts[label].leak, usual)
                if self._uses[label][0] != LEFT_OUT:
                    self._texts.append(text)
                    bags.append(counts)
            elif finding.column is None or finding.values is None:
                self._uses[label] = (LEFT_OUT, finding.reason)
            else:
                finding.column.label = label  # pandas may hand back NumPy scalars in a tuple
                fitted.append((finding.column, finding.values))
                verdicts[label] = screen.judge(finding.column, finding.values)
        if self.vectorizer is not None and not bags:
            raise InputError("vectorizer is given, but no column is text; name one in text.")
        durations = {c.label: values for c, values in fitted if verdicts[c.label].is_duration}
        later = companions(durations, fitted, outcomes.time) | end_points(fitted, outcomes.time)
        for column, _ in fitted:
            leak = verdicts[column.label].leak or later.get(column.label, "")
            self._uses[column.label] = self._use(column.label, column.use, leak)
        kept = [pair for pair in fitted if self._uses[pair[0].label][0] != LEFT_OUT]
        self._table = Table([column for column, _ in kept])
        if kept and bags:
            n_words = sum(column.word_codes(values) >= 0 for column, values in kept)
            self._longest_note = max(_SHORTEST_NOTE_LIMIT, float(np.median(n_words)))
        return bags, {label: verdict.strength for label, verdict in verdicts.items()}

    def _use(self, label: Hashable, use: str, leak: str, reason: str = "") -> tuple[str, str]:
        """A column's use and the reason for it. One that leaks stays only if it was asked for."""
        if not leak:
            return use, reason
        if label in (self.features or []):
            return use, f"{leak}, but is in features"
        if label in self.text:
            warn(f"Column {label!r} {leak}. If it was written during follow-up, exclude it.")
            return use, f"{leak}, but is in text"
        return LEFT_OUT, f"{leak}; name it in {'text' if use == 'text' else 'features'} to keep it"

    def _describe(self, strengths: dict[Hashable, float]) -> None:
        """Set the public attributes from the fitted parts."""
        table = self._table
        terms = [(text.label, term) for text in self._texts for term in text.terms]
        named_terms = [f"{label}: {term}" for label, term in terms]
        sources = [column.label for column in table.columns] + named_terms + self._counted
        sparse_groups = np.arange(len(table.columns), len(sources))
        table_groups = np.repeat(np.arange(len(table.columns)), [len(w) for w in table.words])
        self.n_dense = len(table.feature_columns)
        self.feature_groups = np.append(table.feature_columns, sparse_groups)
        self.word_groups = np.append(table_groups, sparse_groups)
        self.feature_names = label_array(sources)[self.feature_groups]

        words = [word for column in table.words for word in column]
        words += named_terms if len(self._texts) > 1 else [term for _, term in terms]
        owners = [sources[j] for j in table_groups] + [label for label, _ in terms] + self._counted
        self.vocabulary = pd.DataFrame(
            {
                "word": label_array(distinct_words(words) + self._counted),
                "column": label_array(owners),
            }
        )
        n_words = Counter(owners)
        self.columns = pd.DataFrame(
            [
                (use, n_words[label], reason, strengths.get(label, np.nan))
                for label, (use, reason) in self._uses.items()
            ],
            index=pd.Index(label_array(list(self._uses)), name="column"),
            columns=["use", "n_words", "reason", "strength"],
        )

    def _by_position(self, table: Any) -> list[Hashable]:
        """Labels for an array that has all the training columns, or all but the reserved ones."""
        own_uses = (LEFT_OUT, "numeric", "flag", "categorical", "text", "counts")
        unreserved = [label for label, (use, _) in self._uses.items() if use in own_uses]
        for labels in (list(self._uses), unreserved):
            if len(labels) == table.shape[1]:
                return labels
        raise InputError(
            f"X has {table.shape[1]} columns but the training data had {len(unreserved)}. "
            "An array is matched by position, so it needs the same columns in the same order."
        )

    def _read_counts(self, table: Any, labels: list[Hashable]) -> sparse.csr_matrix:
        position = {label: j for j, label in enumerate(labels)}
        return read_counts(table, np.array([position[c] for c in self._counted]), self._counted)

    def _documents(self, table: Any, bags: list[sparse.csr_matrix]) -> Documents:
        notes: list[str] = []
        index = pd.RangeIndex(table.shape[0]) if sparse.issparse(table) else table.index
        values = self._table.read(table, notes)
        if notes:
            more = [f"{len(notes) - _MAX_NOTES} more like these."] * (len(notes) > _MAX_NOTES)
            warn("\n".join(notes[:_MAX_NOTES] + more))
        idfs = [text.idf for text in self._texts] if self._idf is None else [self._idf]
        weighted = list(zip(bags, idfs, strict=True))
        return Documents(index, self._table, values, weighted, self._longest_note)
