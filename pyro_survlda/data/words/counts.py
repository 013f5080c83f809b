"""Word counts that the user brings, and the weighting that makes features of any counts."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.cells.levels import read_numbers
from pyro_survlda.data.labels import quote
from pyro_survlda.errors import InputError, Option


def inverse_document_frequency(counts: sparse.csr_matrix) -> np.ndarray:
    """Smoothed as if one more document held every word."""
    n_documents = counts.getnnz(axis=0)
    return (np.log((1 + counts.shape[0]) / (1 + n_documents)) + 1).astype(np.float32)


def weigh(counts: sparse.csr_matrix, idf: np.ndarray) -> sparse.csr_matrix:
    """The guide's features: ``log1p(count) * idf``, each row scaled to unit length."""
    data = np.log1p(counts.data)
    data *= idf[counts.indices]
    lengths = np.diff(counts.indptr)
    filled = lengths > 0
    norms = np.sqrt(np.add.reduceat(np.square(data), counts.indptr[:-1][filled]))
    data /= np.repeat(np.maximum(norms, np.float32(1e-30)), lengths[filled])
    return sparse.csr_matrix((data, counts.indices, counts.indptr), shape=counts.shape)


def read_counts(table: Any, labels: list[Hashable], wanted: list[Hashable]) -> sparse.csr_matrix:
    """Some columns of a frame or matrix as checked float32 counts, sharing memory if possible."""
    position = {label: j for j, label in enumerate(labels)}
    positions, is_whole = np.array([position[label] for label in wanted]), wanted == labels
    if sparse.issparse(table):
        counts = sparse.csr_matrix(table)
        counts = counts if is_whole else counts[:, positions]
    else:
        counts = _frame_to_matrix(table if is_whole else table.iloc[:, positions])
    data = counts.data.astype(np.float32, copy=False)
    counts = sparse.csr_matrix((data, counts.indices, counts.indptr), shape=counts.shape)
    low, high = data.min(initial=1), data.max(initial=1)
    if not (low >= 0 and high < np.inf):
        bad = ~((data >= 0) & np.isfinite(data))
        columns = [wanted[j] for j in np.unique(counts.indices[bad])]
        fault = f"column {quote(columns)} has {quote(np.unique(data[bad]))}"
        remedy = "Write 0 for an absent word, or do without ", Option("words", "counts"), "."
        raise InputError(f"Counts must be finite numbers from 0 up, but {fault}. ", *remedy)
    if low == 0 or not counts.has_canonical_format:
        counts = counts.copy()  # both repairs work in place, on memory that may be the caller's
        counts.sum_duplicates()
        counts.eliminate_zeros()
    return counts


def _frame_to_matrix(frame: pd.DataFrame) -> sparse.csr_matrix:
    rows, data = [], []
    for label, column in frame.items():
        array = column.array
        if isinstance(array, pd.arrays.SparseArray) and _omits_zeros(array):
            present, values = array.sp_index.to_int_index().indices, array.sp_values
        else:
            values, unreadable = read_numbers(column, bounds=False)
            if len(unreadable):
                fault = f"Every column must be a count, but {label!r} has {quote(unreadable.index)}"
                raise InputError(fault, ". Name it in ", Option("exclude"), ".")
            present = np.flatnonzero(values != 0).astype(np.int32)
            values = values[present]
        rows.append(present)
        data.append(values)
    indptr = np.cumsum([0, *map(len, rows)])
    entries = np.concatenate(data, dtype=np.float32), np.concatenate(rows), indptr
    return sparse.csc_matrix(entries, shape=frame.shape).tocsr()


def _omits_zeros(array: pd.arrays.SparseArray) -> bool:
    """pandas 3 fills a converted SciPy matrix with NaN. Beside stored zeros, NaN is a real gap."""
    return bool(array.sp_values.all() if pd.isna(array.fill_value) else array.fill_value == 0)
