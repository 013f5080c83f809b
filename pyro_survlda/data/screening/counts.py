"""What a matrix of counts may hold besides words: a record's number, or the length of follow-up."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy import sparse

from pyro_survlda.data.cells.levels import read_numbers
from pyro_survlda.data.column_use import Reason
from pyro_survlda.data.screening.time_copies import tracks_follow_up
from pyro_survlda.data.words.identifiers import whole_number_code
from pyro_survlda.errors import InputError, Option
from pyro_survlda.risk.outcomes import Outcomes


def codes_among(
    table: Any, labels: list[Hashable], counts: sparse.csr_matrix, rows: np.ndarray
) -> dict[Hashable, Reason]:
    """The identifiers and dates, judged on ``rows``. Only a column of large numbers can be one."""
    is_large = counts.data >= len(rows) / 2
    n_large = np.bincount(counts.indices[is_large], minlength=len(labels))
    tried = np.flatnonzero(n_large >= len(rows) / 4)
    block = counts[:, tried].tocsc()
    found = {}
    for i, label in enumerate(labels[j] for j in tried):
        # Single precision, as the counts have, would merge long record numbers.
        is_frame = not sparse.issparse(table)
        values = read_numbers(table[label])[0] if is_frame else block[:, [i]].toarray().ravel()
        if reason := whole_number_code(label, values[rows]):
            found[label] = reason
    return found


def require_no_growth(totals: np.ndarray, outcomes: Outcomes) -> None:
    """Refuse counts that piled up during follow-up, though no single column shows it."""
    if tracks_follow_up(totals, outcomes.time - (0 if outcomes.entry is None else outcomes.entry)):
        raise InputError(
            "Subjects who were followed longer have more words, so the counts give the time away. "
            "Count only up to a cut-off, keep those still followed then, and restart their clock "
            "there, as ",
            Option("landmark"),
            " does. If the columns were all known at the start, name them in ",
            Option("keep"),
            ".",
        )
