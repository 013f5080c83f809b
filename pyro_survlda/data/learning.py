"""From the training rows to an encoder: which columns make words, and which words."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.levels import natural_key, stored_numbers
from pyro_survlda.data.column_use import ColumnUse, Reason, Use, Why, left_out
from pyro_survlda.data.encoder import WordEncoder
from pyro_survlda.data.labels import column_labels
from pyro_survlda.data.screening import repeated_subjects
from pyro_survlda.data.screening.counts import codes_among, require_no_growth
from pyro_survlda.data.screening.evidence import Candidate
from pyro_survlda.data.screening.leaks import Screen, Verdict, fingerprints
from pyro_survlda.data.screening.near_copies import by_likeness
from pyro_survlda.data.words.column_kinds import Finding, examine, names_people
from pyro_survlda.data.words.columns import TableColumn
from pyro_survlda.data.words.counts import inverse_document_frequency, read_counts
from pyro_survlda.data.words.documents import Documents
from pyro_survlda.data.words.options import WordOptions
from pyro_survlda.data.words.people import name_terms
from pyro_survlda.data.words.table import Table
from pyro_survlda.data.words.text import TextColumn
from pyro_survlda.data.words.wide import examine_wide
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.risk.outcomes import Outcomes

MAX_CELLS = 200_000_000  # as numeric columns, their features would take 4 GB
_SHORTEST_NOTE_LIMIT = 20.0  # beside a very narrow table, a note still counts as this many words
AnyOutcomes = TypeVar("AnyOutcomes", bound=Outcomes)


def learn_words(
    table: Any, outcomes: AnyOutcomes, reserved: Mapping[Hashable, Use], options: WordOptions
) -> tuple[WordEncoder, Documents, AnyOutcomes]:
    """The encoder of a frame or sparse matrix that has a row per outcome, and its documents.

    The outcomes come back with clusters if they had none, and subjects have several rows.
    """
    labels, are_counts = column_labels(table), options.are_counts or sparse.issparse(table)
    options.check(labels, reserved, are_counts)
    uses = dict.fromkeys(labels, left_out(Why.NOT_CHOSEN))
    uses |= dict.fromkeys(options.exclude, left_out(Why.EXCLUDED))
    uses |= {label: ColumnUse(use) for label, use in reserved.items()}
    chosen = set(labels) if options.features is None else {*options.wanted, *options.text}
    chosen -= {*options.exclude, *reserved}
    usable = [label for label in labels if label in chosen]
    if not are_counts and table.shape[0] * len(usable) > MAX_CELLS:
        raise InputError(
            f"The table has {len(table):,} rows and {len(usable):,} columns, past the limit of "
            f"{MAX_CELLS:,} cells. Use fewer, or pass sparse counts."
        )
    if outcomes.cluster is None:
        cluster = repeated_subjects.by_identifier(table, outcomes, reserved)
        outcomes = replace(outcomes, cluster=cluster)

    learner = _Learner(table, outcomes, uses, options)
    encoder, bags, keys = (
        learner.counts(usable) if are_counts and usable else learner.columns(usable)
    )
    if encoder.vocabulary.empty:
        why = [(f"{label!r}: ", *(r.parts if r else [use])) for label, (use, r, _) in uses.items()]
        parts = [part for column in why[:12] for part in ("; ", *column)]
        raise InputError("No column is left to make words from (", *parts[1:], ").")
    if leaks := [(label, r) for label, (_, r, _) in uses.items() if r and r.why is Why.LEAK]:
        parts = [part for label, reason in leaks for part in ("; ", f"{label!r} ", *reason.parts)]
        warn("Left out: ", *parts[1:], ".")
    documents = encoder.documents(table, bags)
    if outcomes.cluster is None:
        outcomes = replace(outcomes, cluster=by_likeness(documents, outcomes, keys))
    return encoder, documents, outcomes


_Learned = tuple[WordEncoder, list[sparse.csr_matrix], np.ndarray]  # with counts and fingerprints


class _Learner:
    """Settles the use of each column in turn, in ``uses``."""

    def __init__(
        self, table: Any, outcomes: Outcomes, uses: dict[Hashable, ColumnUse], options: WordOptions
    ) -> None:
        self._table, self._outcomes, self._uses, self._options = table, outcomes, uses, options

    def counts(self, labels: list[Hashable]) -> _Learned:
        table, outcomes, uses, wanted = (
            self._table,
            self._outcomes,
            self._uses,
            self._options.wanted,
        )
        counts = read_counts(table, list(uses), labels)
        if counts.nnz == 0:
            raise InputError("Every count is 0, so there are no words to learn from.")
        rows = np.arange(len(outcomes))
        if outcomes.cluster is not None:
            rows = np.unique(outcomes.cluster, return_index=True)[1]
        keys = fingerprints([], [counts], len(outcomes))
        verdicts = Screen(outcomes, keys, len(labels)).counts(labels, counts)
        for label, reason in codes_among(table, labels, counts, rows).items():
            if label not in wanted:
                uses[label] = ColumnUse(Use.LEFT_OUT, reason)
                del verdicts[label]
        self._settle(dict.fromkeys(verdicts, ColumnUse(Use.COUNTS)), verdicts)
        is_kept = np.array([uses[label].use is Use.COUNTS for label in labels])
        is_summed = (is_kept | ~is_kept.any()) & [label not in wanted for label in labels]
        require_no_growth(counts @ is_summed.astype(np.float32), outcomes)
        counts = counts if is_kept.all() else counts[:, is_kept]
        return WordEncoder(uses, Table([]), [], inverse_document_frequency(counts)), [counts], keys

    def columns(self, labels: list[Hashable]) -> _Learned:
        uses, options = self._uses, self._options
        # Training draws its noise by position, so the file's order would act as a seed.
        labels = sorted(labels, key=lambda c: (natural_key(str(c).casefold()), str(c)))
        fixed = {*options.text, *options.bins, *options.categorical}
        wide = examine_wide(self._table, [c for c in labels if c not in fixed], options.wanted)
        findings = {label: self._examine(label, wide.get(label)) for label in labels}
        fitted: list[tuple[TableColumn, np.ndarray]] = []
        for label, finding in findings.items():
            if finding.column is not None and finding.values is not None:
                finding.column.label = label  # pandas may hand back NumPy scalars in a tuple
                fitted.append((finding.column, finding.values))
            elif not finding.is_prose:
                uses[label] = ColumnUse(Use.LEFT_OUT, finding.reason)
        notes = self._notes([label for label in labels if findings[label].is_prose])

        keys = fingerprints([v for _, v in fitted], [c for _, c in notes], len(self._outcomes))
        screen = Screen(self._outcomes, keys, len(fitted))
        others = self._other_numbers({column.label for column, _ in fitted})
        verdicts = screen.columns([Candidate.of(*pair) for pair in fitted], others)
        verdicts |= {text.label: screen.text(text, counts) for text, counts in notes}
        kinds = {column.label: ColumnUse(column.use) for column, _ in fitted}
        for label in (text.label for text, _ in notes):
            kinds[label] = ColumnUse(Use.TEXT, None if label in options.text else Reason(Why.PROSE))
        self._settle(kinds, verdicts)

        fitted = [pair for pair in fitted if uses[pair[0].label].use is not Use.LEFT_OUT]
        notes = [pair for pair in notes if uses[pair[0].label].use is not Use.LEFT_OUT]
        longest_note = None
        if fitted and notes:
            n_words = sum(column.word_codes(values) >= 0 for column, values in fitted)
            longest_note = max(_SHORTEST_NOTE_LIMIT, float(np.median(n_words)))
        table, texts = (
            Table([column for column, _ in fitted], options.is_bag),
            [text for text, _ in notes],
        )
        return WordEncoder(uses, table, texts, None, longest_note), [c for _, c in notes], keys

    def _examine(self, label: Hashable, finding: Finding | None) -> Finding:
        """``finding`` is given where the column was fitted along with a wide table's others."""
        options, cluster = self._options, self._outcomes.cluster
        if label in options.text:
            return Finding(is_prose=True)
        if finding and cluster is None:
            return finding
        column = self._table[label]
        cuts, categorical = options.bins.get(label), label in options.categorical
        wanted = label in options.wanted or cuts is not None
        finding = finding or examine(column, cuts=cuts, categorical=categorical, wanted=wanted)
        if cluster is not None and finding.column and not (wanted or categorical):
            # An identifier shows itself once each subject's repeats are gone.
            once = column[~pd.MultiIndex.from_arrays([cluster, column]).duplicated()]
            if len(column) > len(once) > 10 and once.nunique() > len(once) / 2:
                reason = examine(once).reason
                return (
                    Finding(reason=reason) if reason and reason.why is Why.IDENTIFIER else finding
                )
        return finding

    def _notes(self, labels: list[Hashable]) -> list[tuple[TextColumn, sparse.csr_matrix]]:
        """The fitted text columns and their counts, without people's names."""
        options, notes = self._options, []
        own = self._names(labels) if labels else []
        for label in labels:
            try:
                text, counts = TextColumn.fit(self._table[label], options.vectorizer)
            except InputError:
                if label in options.text or options.vectorizer is not None:
                    raise
            else:
                is_kept = ~name_terms(text, counts, self._table[label], own)
                if is_kept.any():
                    notes.append(
                        (text, counts)
                        if is_kept.all()
                        else (text.only(is_kept), counts[:, is_kept])
                    )
            self._uses[label] = left_out(Why.NO_TERMS)  # unless it is settled otherwise
        if options.vectorizer is not None and not labels:
            raise InputError(Option("vectorizer"), " needs a column named in ", Option("text"), ".")
        return notes

    def _names(self, notes: list[Hashable]) -> list[pd.Series]:
        """The columns and the index that may name the subjects, even where they are excluded."""
        table = self._table
        tried = [table[label] for label, dtype in table.dtypes.items() if dtype.kind in "OU"]
        tried += [table.index.to_series()] * (table.index.dtype.kind in "OU")
        return [c for c in tried if c.name not in notes and names_people(c.astype(str))]

    def _other_numbers(self, used: Collection[Hashable]) -> dict[Hashable, np.ndarray]:
        """The numeric columns that make no words and are no outcome, such as an excluded date."""
        labels = [c for c, (use, *_) in self._uses.items() if use != Use.OUTCOME and c not in used]
        numbers = {label: stored_numbers(self._table[label]) for label in labels}
        return {label: values for label, values in numbers.items() if values is not None}

    def _settle(self, kinds: dict[Hashable, ColumnUse], verdicts: dict[Hashable, Verdict]) -> None:
        """Leave out the proven leaks and refuse the doubtful ones, unless they were asked for."""
        doubts = []
        for label, (strength, leak) in verdicts.items():
            use, reason, _ = kinds[label]
            if leak and label in self._options.wanted:
                remedy = Option("keep" if label in self._options.keep else "features")
                reason = Reason(Why.KEPT_LEAK, what=leak.wording, remedy=remedy)
            elif leak and leak.is_proven:
                use, reason = Use.LEFT_OUT, Reason(Why.LEAK, what=leak.wording)
            elif leak:
                doubts.append((label, f"{label!r} all but gives away {leak.wording}"))
            self._uses[label] = ColumnUse(use, reason, strength)
        if doubts:
            raise InputError(
                f"Column {'; '.join(doubt for _, doubt in doubts[:12])}. That fits a very strong "
                "predictor, and also something recorded during follow-up. Name it in ",
                Option("keep"),
                " if it was known at the start, or else in ",
                Option("exclude"),
                ".",
                column=doubts[0][0],
            )
