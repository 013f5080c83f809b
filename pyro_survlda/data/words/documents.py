"""A cohort that has been read and checked, ready to give counts or features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.words.counts import weigh
from pyro_survlda.data.words.table import Table, TableValues


@dataclass(frozen=True)
class Documents:
    """One document per subject. Nothing is computed until it is asked for.

    The matrices returned may share memory with the caller's, so do not write to them.
    """

    index: pd.Index
    table: Table
    values: TableValues
    bags: list[tuple[sparse.csr_matrix, np.ndarray]]  # counts and idf, per text column or matrix
    longest_note: float | None  # beside table words, longer notes are scaled down to this total

    def __len__(self) -> int:
        return len(self.index)

    def counts(self) -> sparse.csr_matrix:
        """The word counts: (subjects, words), float32."""
        blocks = [self.table.counts(self.values)] if self.table.columns else []
        return _side_by_side(blocks + [self._shorten(counts) for counts, _ in self.bags])

    def features(
        self, rows: slice | np.ndarray = slice(None)
    ) -> tuple[np.ndarray, sparse.csr_matrix]:
        """The guide's float32 features: a dense block for the table, a sparse one for the rest."""
        dense = self.table.features(self.values, rows)
        if not self.bags:
            return dense, sparse.csr_matrix((len(dense), 0), dtype=np.float32)
        is_whole = isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1)
        blocks = [weigh(counts if is_whole else counts[rows], idf) for counts, idf in self.bags]
        return dense, _side_by_side(blocks)

    def _shorten(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        if self.longest_note is None:
            return counts
        totals = np.asarray(counts.sum(axis=1)).ravel()
        factors = (self.longest_note / np.maximum(totals, self.longest_note)).astype(np.float32)
        data = counts.data * np.repeat(factors, np.diff(counts.indptr))
        return sparse.csr_matrix((data, counts.indices, counts.indptr), shape=counts.shape)


def _side_by_side(blocks: list[sparse.csr_matrix]) -> sparse.csr_matrix:
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
