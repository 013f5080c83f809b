"""What moves one subject's risk."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from pyro_survlda.arguments import whole_number
from pyro_survlda.data.labels import label_array, one_as_table, select_columns
from pyro_survlda.data.words.columns import FlagColumn, LevelColumn, TableColumn
from pyro_survlda.diagnostics.attribution import FeatureParts, feature_parts, topic_parts
from pyro_survlda.errors import InputError
from pyro_survlda.guides.amortizers import ModuleAmortizer
from pyro_survlda.results.inputs import Subjects
from pyro_survlda.results.result import Result
from pyro_survlda.tensors import Cohort

AVERAGE, DIRECT, OTHER_WORDS = "(average subject)", "(direct)", "(other words)"
MOST_ROWS = 50_000_000  # about 4 GB


@dataclass(frozen=True)
class _Rows:
    """Rows of the result, each field broadcasting to (subjects, rows). NaN parts are no row."""

    parts: np.ndarray
    names: Any
    values: Any = ""


def explain(result: Result, X: Any, n_words: int = 10) -> pd.DataFrame:
    """How much each topic, and each column, raises or lowers each subject's risk.

    The parts describe the model, not causes. They are integrated gradients from the average
    training subject, which for a topic under a linear survival model is
    `coef * (weight - mean_weight)`. The topic "(direct)" is what the direct term adds to those.

    Parameters
    ----------
    n_words : for counts and text, how many of a subject's own words get a row each: those
        that move the risk most. All others, present or absent, make up "(other words)".

    Returns
    -------
    Rows of `subject`, `kind` ("topic" or "column"), `name`, `value` (the topic's weight, or
    the subject's own value as text) and `contribution`. Within a subject, each kind sums to
    `predict(X)`; `adjust_for` appears under both. Risk is not linear in the columns, so a
    subject with average values does not have the average risk: "(average subject)" is that gap.
    """
    inputs, n_words = result.inputs, whole_number("n_words", n_words, 0)
    X = one_as_table(X)
    subjects = inputs.read(X)
    bags = [counts for counts, _ in subjects.documents.bags]
    counts = sparse.hstack(bags, format="csr") if bags else None
    n_words = 0 if counts is None else min(n_words, counts.getnnz(1).max(initial=0))
    n_terms = sum(len(part.terms) for part in inputs.covariates.values())
    n_rows = len(result.names) + len(subjects.documents.table.columns) + n_words + n_terms
    if len(subjects) * n_rows > MOST_ROWS:
        raise InputError(
            f"{len(subjects):,} subjects x {n_rows:,} parts is past the limit of "
            f"{MOST_ROWS:,} rows for one result. Explain fewer subjects at once."
        )
    labels = [label for part in inputs.covariates.values() for label in part.columns]
    texts = {cells.name: _as_text(cells) for cells in select_columns(X, labels, "covariates")}
    chunks = _explain_chunks(result, subjects, counts, n_words, texts)
    fields = ["subject", "kind", "name", "value", "contribution"]
    empty = [np.empty(0, kind) for kind in (int, object, object, object, float)]
    position, *others = map(np.concatenate, zip(empty, *chunks, strict=True))
    columns = subjects.index.to_flat_index()[position], *others
    return pd.DataFrame(dict(zip(fields, columns, strict=True)), copy=False)


def _explain_chunks(
    result: Result, subjects: Subjects, counts: Any, n_words: int, texts: dict[Hashable, np.ndarray]
) -> list[list[np.ndarray]]:
    survival, sites, term = result.model.survival, result.sites, result.direct
    reported = {name: value[:1] for name, value in result.topic_survival.sites.items()}
    of_topics = partial(survival.topic_risk, sites if term is None else reported)
    mean = torch.tensor(result.figures.mean_weight)
    at_mean = float(of_topics(mean[None, None])[0, 0]) - result.mean_risk
    terms = result.inputs.covariates.get("adjusters")
    n_terms = len(terms.terms) if terms else 0

    def risk(weights: Tensor, cohort: Cohort) -> Tensor:
        own = survival.topic_risk(sites, weights)
        return (
            own
            if term is None
            else own + term.scores(cohort).double() @ sites["adjustment"][0, 0, n_terms:]
        )

    width = 16 if counts is None else 16 + 4 * counts.nnz // max(1, len(subjects))
    if isinstance(result.guide.input.amortizer, ModuleAmortizer):  # it reads dense features
        width = len(result.inputs.words.feature_groups)
    chunks = []
    for rows, cohort, weights in result.chunks(subjects, width):
        own_texts = {label: values[rows] for label, values in texts.items()}
        moved = risk(weights, cohort)[0].numpy() - result.mean_risk
        names = label_array(result.names)
        topics = [_Rows(topic_parts(of_topics, weights, mean), names, weights[0].numpy())]
        explained = of_topics(weights)[0].numpy() - result.mean_risk - at_mean
        _close_gap(topics, explained)
        if term is not None:
            topics.append(_Rows((moved - explained)[:, None], DIRECT))
        elif abs(at_mean) > 1e-7:  # a network, or adjusting terms under sampling weights
            topics.append(_Rows(np.full((len(cohort), 1), at_mean), AVERAGE))

        found = feature_parts(risk, result.guide, cohort)
        average = found.average - result.mean_risk
        columns = _table_rows(result, subjects, rows, found.dense)
        if counts is not None:
            columns += _word_rows(result, counts[rows], found, n_words)
        indirect = _covariate_rows(result, found.covariates, own_texts)
        _close_gap(columns + list(indirect.values()), moved - average)

        if terms and cohort.adjusters is not None:
            adjusted = (cohort.adjusters * sites["adjustment"][0])[:, :n_terms].numpy()
            values = np.stack([own_texts[label] for label in terms.term_columns], 1)
            topics.append(_Rows(adjusted, label_array(terms.terms), values))
            for label, row in _covariate_rows(result, {"adjusters": adjusted}, own_texts).items():
                if indirect.setdefault(label, row) is not row:
                    indirect[label].parts[:] += row.parts
        columns += [*indirect.values(), _Rows(np.full((len(cohort), 1), average), AVERAGE)]
        chunks.append(_long(rows.start, topics, columns))
    return chunks


def _table_rows(result: Result, subjects: Subjects, rows: slice, dense: np.ndarray) -> list[_Rows]:
    columns, cells = subjects.documents.table.columns, subjects.documents.values.values
    if not columns:
        return []
    groups = result.inputs.words.feature_groups[: dense.shape[1]]
    membership = sparse.csr_matrix((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    values = np.stack([_spelled(c, row[rows]) for c, row in zip(columns, cells, strict=True)], 1)
    return [_Rows(dense @ membership, label_array([c.label for c in columns]), values)]


def _word_rows(result: Result, counts: Any, found: FeatureParts, n_words: int) -> list[_Rows]:
    """`counts` stores the same entries as the sparse features."""
    words, stored = result.inputs.words, counts.tocoo()
    order = np.lexsort((-abs(found.present), stored.row))
    rank = np.arange(len(order)) - counts.indptr[stored.row]
    shown, rest = order[rank < n_words], order[rank >= n_words]
    cells, shape = (stored.row[shown], rank[rank < n_words]), (counts.shape[0], n_words)
    parts, names, values = (
        np.full(shape, np.nan),
        np.empty(shape, object),
        np.empty(shape, object),
    )
    parts[cells] = found.present[shown]
    names[cells] = words.feature_names[words.n_dense + stored.col[shown]]
    values[cells] = _as_text(stored.data[shown])
    others = found.absent + np.bincount(stored.row[rest], found.present[rest], shape[0])
    return [_Rows(parts, names, values), _Rows(others[:, None], OTHER_WORDS)]


def _covariate_rows(
    result: Result, by_field: dict[str, np.ndarray], texts: dict[Hashable, np.ndarray]
) -> dict[Hashable, _Rows]:
    totals: dict[Hashable, np.ndarray] = {}
    for field, parts in by_field.items():
        labels = result.inputs.covariates[field].term_columns
        for label, part in zip(labels, parts.T.astype(float), strict=True):
            totals[label] = totals.get(label, 0) + part
    return {
        label: _Rows(total[:, None], label_array([label]), texts[label][:, None])
        for label, total in totals.items()
    }


def _close_gap(blocks: list[_Rows], total: np.ndarray) -> None:
    """Share the quadrature's small error among the parts, in proportion to their sizes."""
    gap = total - sum(np.nansum(block.parts, 1) for block in blocks)
    size = sum((np.nansum(abs(block.parts), 1) for block in blocks), np.full(len(total), 1e-300))
    for block in blocks:
        block.parts[:] += abs(block.parts) / size[:, None] * gap[:, None]


def _long(start: int, topics: list[_Rows], columns: list[_Rows]) -> list[np.ndarray]:
    blocks = topics + columns
    parts = np.hstack([block.parts for block in blocks])
    names, values = np.empty((2, *parts.shape), object)
    edges = np.cumsum([0] + [block.parts.shape[1] for block in blocks])
    for block, low, high in zip(blocks, edges, edges[1:], strict=False):
        names[:, low:high], values[:, low:high] = block.names, block.values
    kept = ~np.isnan(parts)
    subject, place = np.nonzero(kept)
    kinds = label_array(["topic", "column"])[(place >= edges[len(topics)]).astype(int)]
    return [start + subject, kinds, names[kept], values[kept], parts[kept]]


def _as_text(cells: Any) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    texts = [f"{cell:z.7g}" if isinstance(cell, float) else str(cell) for cell in distinct.tolist()]
    return label_array([*texts, "missing"])[codes]


def _spelled(column: TableColumn, values: np.ndarray) -> np.ndarray:
    if not isinstance(column, FlagColumn | LevelColumn):
        return _as_text(values)
    levels = column.spellings if isinstance(column, FlagColumn) else column.levels
    codes = np.nan_to_num(values, nan=-1, neginf=-2).astype(int)
    return label_array([*levels, "rare or unseen", "missing"])[codes]
