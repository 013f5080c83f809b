"""From the training rows to an encoder: which columns make words, and which words."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.levels import natural_key
from pyro_survlda.data.column_use import ColumnUse, Reason, Use, Why, left_out
from pyro_survlda.data.encoder import WordEncoder
from pyro_survlda.data.labels import column_labels
from pyro_survlda.data.screening.later_endpoints import companions, end_points
from pyro_survlda.data.screening.leaks import Screen, Verdict
from pyro_survlda.data.words.column_kinds import Finding, examine
from pyro_survlda.data.words.columns import TableColumn
from pyro_survlda.data.words.counts import inverse_document_frequency, read_counts
from pyro_survlda.data.words.documents import Documents
from pyro_survlda.data.words.options import WordOptions
from pyro_survlda.data.words.table import Table
from pyro_survlda.data.words.text import TextColumn
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.risk.outcomes import Outcomes

MAX_CELLS = 200_000_000  # as numeric columns, their features would take 4 GB
_SHORTEST_NOTE_LIMIT = 20.0  # beside a very narrow table, a note still counts as this many words


def learn_words(
    table: Any, outcomes: Outcomes, reserved: Mapping[Hashable, Use], options: WordOptions
) -> tuple[WordEncoder, Documents]:
    """The encoder of a frame or sparse matrix that has a row per outcome, and its documents."""
    labels, are_counts = column_labels(table), options.are_counts or sparse.issparse(table)
    options.check(labels, reserved, are_counts)
    chosen = set(labels if options.features is None else options.features + options.text)
    uses = dict.fromkeys(labels, left_out(Why.NOT_CHOSEN))
    uses |= dict.fromkeys(options.exclude, left_out(Why.EXCLUDED))
    uses |= {label: ColumnUse(use) for label, use in reserved.items()}
    chosen -= {*options.exclude, *reserved}
    usable = [label for label in labels if label in chosen]
    if are_counts and usable:
        bags = [read_counts(table, labels, usable)]
        if bags[0].nnz == 0:
            raise InputError("Every count is 0, so there are no words to learn from.")
        uses |= dict.fromkeys(usable, ColumnUse(Use.COUNTS))
        encoder = WordEncoder(uses, Table([]), [], inverse_document_frequency(bags[0]))
    else:
        encoder, bags = _learn_columns(table, usable, uses, outcomes, options)
    if encoder.vocabulary.empty:
        why = [f"{label!r}: {use.wording() or use.use}" for label, use in encoder.uses.items()]
        raise InputError(f"No column is left to make words from ({'; '.join(why[:12])}).")
    leaks = [(label, r) for label, (_, r, _) in encoder.uses.items() if r and r.why is Why.LEAK]
    if leaks:
        parts = [part for label, reason in leaks for part in ("; ", f"{label!r} ", *reason.parts)]
        warn("Left out: ", *parts[1:], ".")
    return encoder, encoder.documents(table, bags)


def _learn_columns(
    frame: pd.DataFrame,
    labels: list[Hashable],
    uses: dict[Hashable, ColumnUse],
    outcomes: Outcomes,
    options: WordOptions,
) -> tuple[WordEncoder, list[sparse.csr_matrix]]:
    if frame.shape[0] * len(labels) > MAX_CELLS:
        raise InputError(
            f"The table has {len(frame):,} rows and {len(labels):,} columns, past the limit of "
            f"{MAX_CELLS:,} cells. Use fewer, or pass sparse counts."
        )
    fitted: list[tuple[TableColumn, np.ndarray]] = []
    screen, texts, bags = Screen(outcomes), [], []
    verdicts: dict[Hashable, Verdict] = {}
    wanted, categorical = set(options.features or []), set(options.categorical)

    def judged(label: Hashable, use: Use, leak: str, reason: Reason | None = None) -> ColumnUse:
        if leak:
            remedy = Option("text" if use is Use.TEXT and label not in wanted else "features")
            is_kept = label in wanted or label in options.text
            reason = Reason(Why.KEPT_LEAK if is_kept else Why.LEAK, what=leak, remedy=remedy)
            use = use if is_kept else Use.LEFT_OUT
            if label in options.text and label not in wanted:
                warn(f"Column {label!r} ", *reason.parts, ".")
        return ColumnUse(use, reason, verdicts[label].strength)

    # Training draws its noise by position, so the file's order would act as a seed.
    for label in sorted(labels, key=lambda c: (natural_key(str(c).casefold()), str(c))):
        finding = Finding(is_prose=True)
        if label not in options.text:
            kind = {"categorical": label in categorical, "wanted": label in wanted}
            finding = examine(frame[label], cuts=options.bins.get(label), **kind)
        if finding.is_prose:
            try:
                text, counts = TextColumn.fit(frame[label], options.vectorizer)
            except InputError:
                if label in options.text or options.vectorizer is not None:
                    raise
                uses[label] = left_out(Why.NO_TERMS)
                continue
            verdicts[label] = screen.judge_text(text, counts)
            usual = None if label in options.text else Reason(Why.PROSE)
            uses[label] = judged(label, Use.TEXT, verdicts[label].leak, usual)
            if uses[label].use is Use.TEXT:
                texts.append(text)
                bags.append(counts)
        elif finding.column is None or finding.values is None:
            uses[label] = ColumnUse(Use.LEFT_OUT, finding.reason)
        else:
            finding.column.label = label  # pandas may hand back NumPy scalars in a tuple
            fitted.append((finding.column, finding.values))
            verdicts[label] = screen.judge(finding.column, finding.values)
    if options.vectorizer is not None and not bags:
        raise InputError(Option("vectorizer"), " needs a column named in ", Option("text"), ".")
    durations = {c.label: values for c, values in fitted if verdicts[c.label].is_duration}
    later = companions(durations, fitted, outcomes.time) | end_points(fitted, outcomes.time)
    for column, _ in fitted:
        leak = verdicts[column.label].leak or later.get(column.label, "")
        uses[column.label] = judged(column.label, column.use, leak)
    kept = [pair for pair in fitted if uses[pair[0].label].use is not Use.LEFT_OUT]
    longest_note = None
    if kept and bags:
        n_words = sum(column.word_codes(values) >= 0 for column, values in kept)
        longest_note = max(_SHORTEST_NOTE_LIMIT, float(np.median(n_words)))
    return WordEncoder(uses, Table([c for c, _ in kept]), texts, None, longest_note), bags
