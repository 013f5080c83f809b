"""The outcomes of a cohort, and their checks. The command line uses them before torch loads."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyro_survlda.errors import InputError

_ROUND_OFF = 1.5e-8  # of a time, as in R's `timefix`
# A time that is asked for also matches one that a file kept in single precision.
SAME_TIME = float(np.finfo(np.float32).eps)
MATCHED_SET = 25  # the most rows in one: split in five folds, it would leave few to compare


@dataclass(frozen=True)
class Outcomes:
    """Checked outcomes, an entry per subject. One is at risk at t when `entry < t <= time`.

    Attributes
    ----------
    cause : 0 for censored, 1 for the event, 2 and up for competing events.
    strata, cluster : codes from 0. Without `cluster`, the rows are independent.
    """

    time: np.ndarray
    cause: np.ndarray
    entry: np.ndarray | None
    strata: np.ndarray
    weights: np.ndarray
    cluster: np.ndarray | None

    @classmethod
    def exact(
        cls,
        time: ArrayLike,
        event: ArrayLike,
        entry: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        *,
        competing: bool = False,
        prefix: str = "",
    ) -> Self:
        """What a likelihood needs, of times on any scale.

        With `competing`, `event` holds causes. In messages, names start with `prefix`.
        """
        exits = _per_subject(f"{prefix}time", time, None)
        refuse(f"{prefix}time", exits, np.isnan(exits), "must not be missing")
        size = len(exits)
        cause = read_numbers(f"{prefix}event", event, size)
        wrong = (cause < 0) | (cause % 1 > 0) | ((cause > 1) & (not competing))
        refuse(f"{prefix}event", cause, wrong, "must be 1 or 0 (censored)")
        if entry is not None:
            entry = _per_subject("entry", entry, size)
            refuse("entry", entry, ~(entry < exits), "must be before `time`")
        masses = np.ones(size) if weights is None else read_numbers("weights", weights, size)
        refuse("weights", masses, masses < 0, "must not be negative")
        levels = np.zeros(size, np.intp) if strata is None else read_codes("strata", strata, size)
        groups = None if cluster is None else read_codes("cluster", cluster, size)
        return cls(exits, cause.astype(np.int64), entry, levels, masses, groups)

    @classmethod
    def read(cls, *arguments: Any, **options: Any) -> Self:
        """Observed follow-up, with times tied where they differ only by round-off.

        The arguments are those of `exact`.
        """
        outcomes = cls.exact(*arguments, **options)
        name, time = options.get("prefix", "") + "time", outcomes.time
        if len(time) == 0:
            raise InputError(f"`{name}` is empty; give at least one subject.")
        refuse(name, time, np.isinf(time), "must be finite")
        refuse(name, time, time < 0, "must not be negative")
        if not outcomes.weights.any():
            raise InputError("`weights` are all 0; give at least one subject a positive weight.")
        if outcomes.entry is None:
            return replace(outcomes, time=_tied(time))
        time, entry = np.split(_tied(np.concatenate([time, outcomes.entry])), 2)
        refuse("entry", entry, entry >= time, "must be before `time`, by more than round-off")
        return replace(outcomes, time=time, entry=entry)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray) -> Self:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[rows] for k, v in parts.items() if isinstance(v, np.ndarray)})

    @property
    def event(self) -> np.ndarray:
        return self.cause == 1

    @property
    def start(self) -> np.ndarray:
        """`entry`, or minus infinity where all are followed from the start."""
        return np.full(len(self), -np.inf) if self.entry is None else self.entry

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights) > 0)

    @property
    def end_of_follow_up(self) -> float:
        """The first time of which nothing is known: never, if follow-up ends with events alone."""
        present = self[self.weights > 0]
        last = present.time.max()
        return np.inf if present.cause[present.time == last].all() else np.nextafter(last, np.inf)

    @property
    def representatives(self) -> np.ndarray:
        """For each row, the first row of its cluster, whose draw it shares in a resample."""
        if self.cluster is None:
            return np.arange(len(self))
        _, first, clusters = np.unique(self.cluster, return_index=True, return_inverse=True)
        return first[clusters]

    def snap(self, times: np.ndarray) -> np.ndarray:
        """Move each of `times` onto an exit or entry time that differs only by round-off."""
        known = np.sort(self.time if self.entry is None else np.append(self.time, self.entry))
        below = known[(np.searchsorted(known, times * (1 + SAME_TIME), "right") - 1).clip(min=0)]
        is_known = known[np.searchsorted(known, times).clip(max=len(known) - 1)] == times
        return np.where(np.isclose(below, times, SAME_TIME, 0) & ~is_known, below, times)

    def by_cluster(self, influence: np.ndarray) -> np.ndarray:
        """Sum each subject's influence on an estimate within clusters, which are independent."""
        return influence if self.cluster is None else np.bincount(self.cluster, influence)

    def standard_error(self, influence: np.ndarray) -> float:
        return float(np.linalg.norm(self.by_cluster(influence)))


def exchanged(causes: Any, cause: int) -> Any:
    """An array or tensor of causes in which this one and the event have changed codes."""
    return causes + (cause - 1) * (causes == 1) - (cause - 1) * (causes == cause)


def read_numbers(
    name: str, values: ArrayLike, size: int | None = None, *, gaps: bool = False
) -> np.ndarray:
    """Return one finite float per subject; with `gaps`, missing values pass as NaN."""
    numbers = _per_subject(name, values, size)
    refuse(name, numbers, np.isinf(numbers) if gaps else ~np.isfinite(numbers), "must be finite")
    return numbers


def read_codes(name: str, values: ArrayLike, size: int) -> np.ndarray:
    """Number each subject's label from 0."""
    labels = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    _check_shape(name, labels, size)
    codes = pd.factorize(labels)[0]
    refuse(name, labels, codes < 0, "must not be missing")
    return codes


def as_floats(name: str, values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind in "mM":
        raise InputError(f"`{name}` holds {array.dtype}; convert it to numbers, such as days.")
    if array.dtype == object:
        array = np.where(pd.isna(array), np.nan, array)
    try:
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold numbers: {error}.") from None


def refuse(name: str, values: np.ndarray, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        rows = np.flatnonzero(wrong)[:5]
        raise InputError(
            f"`{name}` {rule}; found {values[rows].tolist()} at positions {rows.tolist()} "
            f"({wrong.sum()} in all). Correct or drop them."
        )


def _tied(times: np.ndarray) -> np.ndarray:
    """Give each run of all but equal times its smallest value."""
    values, index = np.unique(times, return_inverse=True)
    # Near 0, round-off comes from the larger numbers that were subtracted.
    sizes = np.maximum(abs(values), np.median(values[np.isfinite(values)]))
    starts = np.append(True, np.diff(values) > _ROUND_OFF * sizes[1:])
    return values[starts][starts.cumsum() - 1][index]


def _per_subject(name: str, values: ArrayLike, size: int | None) -> np.ndarray:
    numbers = as_floats(name, values)
    _check_shape(name, numbers, size)
    return numbers


def _check_shape(name: str, values: np.ndarray, size: int | None) -> None:
    if values.ndim != 1 or size not in (None, len(values)):
        wanted = "one dimension" if size is None else f"one value for each of {size} subjects"
        raise InputError(f"`{name}` must have {wanted}; found shape {values.shape}.")
