"""Noticing new values that seem to be in other units than the training values."""

import numpy as np

from pyro_survlda.data.words.bins import FEW_VALUES
from pyro_survlda.data.words.columns import LARGEST, NumericColumn, require_finite

_SAMPLE_SIZE = 500


class Units:
    """The ranges of a table's numeric columns, which are at `positions` among all its columns."""

    def __init__(self, columns: list[NumericColumn], positions: list[int]) -> None:
        self._columns, self._positions = columns, positions
        # With one ramp there is no inner knot, and nothing lies below 0.
        limits = [
            (*c.plausible, c.knots[0], c.knots[-1], c.knots[1] if len(c.knots) > 2 else 0)
            for c in columns
        ]
        with np.errstate(over="ignore"):
            self._limits = np.array(limits, np.float32).reshape(-1, 5).T

    def doubts(self, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[str]:
        """Of the whole table's (columns, subjects) values, given each column's extremes."""
        own, n_rows = self._positions, values.shape[1]
        low, high, sample = low[own], high[own], values[own, :: n_rows // _SAMPLE_SIZE + 1]
        for j in np.flatnonzero(np.fmax(-low, high) > LARGEST):
            require_finite(self._columns[j].label, float(low[j]), float(high[j]))
        least, most, first, last, inner = self._limits
        is_far = (low < least) | (high > most)
        # Other units move most values past the outer knots, which a sample shows.
        n_outside = ((sample < first[:, None]) | (sample > last[:, None])).sum(1)
        has_moved = (n_outside >= 5) & (n_outside > (sample == sample).sum(1) / 2)
        # A few zeros in training take the outer knot to 0, which shrunken values never pass. A
        # subgroup of the lowest subjects reaches up to the inner knot, and so is not flagged.
        is_small = (sample > 0) & (sample < inner[:, None] / 1.5)
        has_shrunk = is_small.sum(1) > np.maximum(0.9 * (sample > 0).sum(1), FEW_VALUES)

        notes = []
        for j in np.flatnonzero(is_far | has_moved | has_shrunk):
            start, bounds = first[j], (first[j], last[j]) if has_moved[j] else (least[j], most[j])
            if not (is_far[j] or has_moved[j]):
                if len(np.unique(sample[j, is_small[j]])) <= FEW_VALUES:
                    continue
                start, bounds = inner[j], (inner[j], np.inf)
            n_odd = np.sum((values[own[j]] < bounds[0]) | (values[own[j]] > bounds[1]))
            notes.append(
                f"Column {self._columns[j].label!r} has {n_odd} of {n_rows} values outside the "
                f"training range (mostly {start:.4g} to {last[j]:.4g}); check its units."
            )
        return notes
