"""The measurements of a wide table, such as gene expression, learned all at once.

With few subjects for each, a measurement gets fewer ramps than usual, and three words: low,
middling and high.
"""

from collections.abc import Collection, Hashable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from pyro_survlda.data.cells.levels import is_plain_number, min_subjects
from pyro_survlda.data.words.bins import FEW_VALUES, N_RAMPS, Bins, rounded_thirds
from pyro_survlda.data.words.column_kinds import Finding
from pyro_survlda.data.words.columns import LARGEST, NumericColumn
from pyro_survlda.data.words.identifiers import whole_number_code

_MOST_ORDINARY = 100  # measurements
_FEATURES_PER_SUBJECT = 4
_TAIL = 0.025  # of the subjects lie past each outer knot, so that no outlier sets a column's scale
# In ranges of the training values. Among thousands of skewed columns, some new value is always
# several ranges out.
_PLAUSIBLE_REACH = 100
_BLOCK_CELLS = 2**18


def examine_wide(
    table: pd.DataFrame, labels: list[Hashable], wanted: Collection[Hashable]
) -> dict[Hashable, Finding]:
    """Those of the columns that are measurements of many values, if the table is wide."""
    dtypes = table.dtypes.to_dict()
    labels = [label for label in labels if is_plain_number(dtypes[label])]
    n_rows = len(table)
    if len(labels) <= max(_MOST_ORDINARY, _FEATURES_PER_SUBJECT * n_rows // N_RAMPS):
        return {}
    cells = table[labels].to_numpy(np.float64).T
    sample = np.sort(cells[:, :: n_rows // 200 + 1], axis=1)
    n_measured = int(np.sum(_count_values(sample) > FEW_VALUES))
    n_ramps = max(1, round(_FEATURES_PER_SUBJECT * n_rows / max(1, n_measured)))
    if n_measured <= _MOST_ORDINARY or n_ramps >= N_RAMPS:
        return {}
    findings, step = {}, _BLOCK_CELLS // n_rows + 1
    for start in range(0, len(labels), step):
        block = np.ascontiguousarray(cells[start : start + step])
        for j, column, values in _fit(labels[start : start + step], block, n_ramps):
            present = block[j][~np.isnan(values)] if column.n_missing else block[j]
            reason = None if column.label in wanted else whole_number_code(column.label, present)
            findings[column.label] = Finding(reason=reason) if reason else Finding(column, values)
    return findings


def _count_values(ordered: np.ndarray) -> np.ndarray:
    return 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)


@np.errstate(all="ignore")  # columns that are empty, constant or infinite are passed over
def _fit(
    labels: list[Hashable], cells: np.ndarray, n_ramps: int
) -> list[tuple[int, NumericColumn, np.ndarray]]:
    """The position, fit and float32 values of each measurement among (columns, subjects) cells."""
    values, n_rows = cells.astype(np.float32), cells.shape[1]
    ordered = np.sort(values, axis=1)  # gaps come last
    n_present = np.count_nonzero(ordered == ordered, axis=1)[:, None]
    shares = np.r_[0, np.linspace(0, 1, n_ramps + 1).clip(_TAIL, 1 - _TAIL), 1]
    places = shares * (n_present - 1)
    below, above = (
        np.take_along_axis(ordered, side(places).astype(int), 1).astype(float)
        for side in (np.floor, np.ceil)
    )
    low, *inner, high = (below + (above - below) * (places % 1)).T
    points, span = np.stack(inner, 1), inner[-1] - inner[0]
    # Three digits of the span keep the shape, and no subject's exact value.
    unit = 10 ** (np.floor(np.log10(span)) - 2)[:, None]
    knots = (np.round(points / unit) * unit).astype(np.float32)
    ramps = (values[:, None] - knots[:, :-1, None]) / np.diff(knots)[..., None]
    means = np.nansum(ramps.clip(0, 1), 2) / n_present
    reach = 10 ** np.ceil(np.log10(_PLAUSIBLE_REACH * (high - low)))
    plausible = np.stack([np.floor(low / reach) - 1, np.ceil(high / reach) + 1], 1) * reach[:, None]
    cuts = rounded_thirds(ordered, n_present, min_subjects(n_rows))

    is_usable = (_count_values(ordered) > FEW_VALUES) & (knots[:, -1] > knots[:, 0])
    is_usable &= (np.maximum(-low, high) <= LARGEST) & ~np.isnan(cuts).all(1)
    rows = np.flatnonzero(is_usable)
    parts = (part[rows].tolist() for part in (n_present[:, 0], knots, means, cuts, plausible))
    fitted = []
    for j, n, ends, averages, own_cuts, limits in zip(rows.tolist(), *parts, strict=True):
        own_cuts = [cut for cut in own_cuts if cut == cut]
        bins = Bins(own_cuts, [None] * (len(own_cuts) + 1))
        averages = list(_of_rising(averages, ends))
        column = NumericColumn(
            labels[j], n_rows, n_rows - n, averages, sorted({*ends}), bins, limits
        )
        fitted.append((j, column, values[j]))
    return fitted


def _of_rising(means: list[float], knots: list[float]) -> Iterator[float]:
    """Without the ramps that ties leave no width."""
    return (mean for mean, (a, b) in zip(means, pairwise(knots), strict=True) if b > a)
