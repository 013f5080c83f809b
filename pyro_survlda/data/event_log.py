"""From a long table of measurements and codes to word counts per subject."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pyro_survlda.data.cells.levels import (
    Levels,
    fold,
    min_subjects,
    parse_levels,
    read_levels,
    spell,
    stored_numbers,
)
from pyro_survlda.data.labels import (
    as_table,
    distinct_words,
    load_label,
    quote,
    require_columns,
    save_label,
)
from pyro_survlda.data.words.bins import Bins
from pyro_survlda.data.words.columns import require_finite
from pyro_survlda.errors import InputError, warn

_COLUMN_OPTIONS = ("subject_col", "item_col", "value_col", "time_col")


@dataclass(frozen=True)
class _Log:
    """The rows of an event log that count, one entry each."""

    subjects: pd.Index
    subject: np.ndarray  # positions in subjects
    items: Levels
    number: np.ndarray  # float32, NaN where the value is text or absent
    text: np.ndarray  # positions in texts, -1 where the value is a number or absent
    texts: Levels

    def by_item(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each item's number and rows, in natural order."""
        codes = self.items.codes + 1
        # NumPy sorts 16-bit integers by radix, in linear time.
        order = np.argsort(codes.astype(np.min_scalar_type(len(self.items.keys))), kind="stable")
        ends = np.cumsum(np.bincount(codes, minlength=len(self.items.keys) + 1))
        for item in self.items.natural_order():
            yield item, order[ends[item] : ends[item + 1]]


@dataclass(frozen=True)
class _Item:
    """One item's words: its bins, its text values, then the bare item."""

    name: str
    bins: Bins | None
    levels: list[str]
    is_code: bool

    def words(self) -> list[str]:
        binned = self.bins.words(self.name) if self.bins else []
        return binned + [f"{self.name} = {v}" for v in self.levels] + [self.name] * self.is_code

    def state(self) -> dict[str, Any]:
        bins = self.bins and self.bins.state()
        return {"name": self.name, "bins": bins, "levels": self.levels, "is_code": self.is_code}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        bins = state["bins"] and Bins.from_state(state["bins"])
        return cls(state["name"], bins, state["levels"], state["is_code"])

    def word_codes(self, log: _Log, rows: np.ndarray) -> np.ndarray:
        number, text = log.number[rows], log.text[rows]
        codes = self.bins.codes(number) if self.bins else np.full(len(rows), -1)
        first = len(self.bins.only) if self.bins else 0
        if self.levels:
            position = {fold(level): first + i for i, level in enumerate(self.levels)}
            found, which = np.unique(text[text >= 0], return_inverse=True)
            codes[text >= 0] = np.array([position.get(log.texts.keys[i], -1) for i in found])[which]
        if self.is_code:
            codes[np.isnan(number) & (text < 0)] = first + len(self.levels)
        return codes


class EventWords(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Count each subject's measurements and codes as words.

    A number becomes its item's bin (``HR ≥ 102``), a text value a level (``culture = positive``),
    and a row without a value the item itself (``I50.9``).

    Parameters
    ----------
    subject_col, item_col : label
    value_col : label or None
        With None, or if the log has no column ``"value"``, every row is a code.
    time_col : label, optional
        Needs ``cutoff``.
    cutoff : number, date or Series by subject, optional
        Only rows with a time at or before it are used, in `fit` too.
    n_bins : int
        About how many equally filled bins an item gets.
    bins : dict, optional
        Cut points by item, closed on the left.
    min_subjects : int, optional
        Items and text values of fewer subjects give no word. By default 5, or down to 2 in
        cohorts of under 100.
    """

    def __init__(
        self,
        subject_col: Hashable = "subject",
        item_col: Hashable = "item",
        value_col: Hashable = "value",
        *,
        time_col: Hashable = None,
        cutoff: Any = None,
        n_bins: int = 5,
        bins: Mapping[Hashable, Any] | None = None,
        min_subjects: int | None = None,
    ) -> None:
        self.subject_col = subject_col
        self.item_col = item_col
        self.value_col = value_col
        self.time_col = time_col
        self.cutoff = cutoff
        self.n_bins = n_bins
        self.bins = bins
        self.min_subjects = min_subjects

    def fit(self, events: pd.DataFrame, y: Any = None, subjects: Any = None) -> Self:
        """Learn the words, from the rows of ``subjects`` alone if given. ``y`` is ignored."""
        self._fit(events, subjects)
        return self

    def fit_transform(
        self, events: pd.DataFrame, y: Any = None, subjects: Any = None
    ) -> pd.DataFrame:
        """`fit` and then `transform`, reading the log once."""
        return self._count(self._fit(events, subjects))

    def transform(self, events: pd.DataFrame, subjects: Any = None) -> pd.DataFrame:
        """Count the words. Items and values that gave no word in `fit` are passed over.

        Parameters
        ----------
        events : DataFrame
        subjects : list-like, optional
            The rows wanted, in order; a subject with no events is a row of zeros.
            By default, the log's subjects in order of appearance.

        Returns
        -------
        DataFrame
            Subjects x words, with sparse integer columns.
        """
        check_is_fitted(self)
        return self._count(self._read(events, subjects, self.has_values_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The words, in the order of `transform`'s columns."""
        check_is_fitted(self)
        return np.array(distinct_words([w for i in self.items_ for w in i.words()]), dtype=object)

    def state(self) -> dict[str, Any]:
        """What `transform` needs, in a form that JSON keeps.

        Cut-offs by subject are the subjects' own data and are not kept; set new ones after loading.
        """
        check_is_fitted(self)
        cutoff = self.cutoff if np.ndim(self.cutoff) == 0 else None
        is_plain = cutoff is None or pd.api.types.is_number(cutoff)
        return {
            "columns": {option: save_label(getattr(self, option)) for option in _COLUMN_OPTIONS},
            "cutoff": save_label(cutoff) if is_plain else str(cutoff),
            "has_values": self.has_values_,
            "items": [item.state() for item in self.items_],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        subject, item, value, time = (load_label(state["columns"][key]) for key in _COLUMN_OPTIONS)
        words = cls(subject, item, value, time_col=time, cutoff=state["cutoff"])
        words.has_values_ = state["has_values"]
        words.items_ = [_Item.from_state(item) for item in state["items"]]
        return words

    def _fit(self, events: pd.DataFrame, subjects: Any) -> _Log:
        for option, lowest in (("n_bins", 2), ("min_subjects", 1)):
            value = getattr(self, option)
            is_default = value is None and option == "min_subjects"
            if not is_default and not (pd.api.types.is_integer(value) and value >= lowest):
                raise InputError(f"{option} must be a whole number from {lowest}; got {value!r}.")
        has_values = self.value_col is not None and (
            self.value_col != "value" or "value" in as_table(events)
        )
        log = self._read(events, subjects, has_values)
        given = {spell(name): Bins.given(name, cuts) for name, cuts in (self.bins or {}).items()}
        if absent := [name for name in self.bins or {} if spell(name) not in log.items.keys]:
            raise InputError(
                f"bins: the log has no item {quote(absent)}; "
                f"it has {quote(log.items.spellings, 12)}."
            )
        least = self.min_subjects or min_subjects(len(log.subjects))
        items = [
            self._learn_item(log, item, rows, given.get(log.items.keys[item]), least)
            for item, rows in log.by_item()
            if len(rows) >= least
        ]
        items = [item for item in items if item.words()]
        if not items:
            raise InputError(
                f"No item occurs in {least} or more subjects among the {len(log.subject)} rows in "
                "use. Check the cut-off and the subjects, or lower min_subjects."
            )
        self.items_, self.has_values_ = items, has_values
        return log

    def _learn_item(
        self, log: _Log, item: int, rows: np.ndarray, bins: Bins | None, least: int
    ) -> _Item:
        subject, number, text = log.subject[rows], log.number[rows], log.text[rows]
        is_number, is_text = ~np.isnan(number), text >= 0
        if bins is None and len(pd.unique(subject[is_number])) >= least:
            bins = Bins.learn(np.sort(number[is_number]), self.n_bins)
        levels = []
        if is_text.any():
            pairs = np.unique(text[is_text] * len(log.subjects) + subject[is_text])
            found, n_subjects = np.unique(pairs // len(log.subjects), return_counts=True)
            common = log.texts.natural_order(found[n_subjects >= least].tolist())
            levels = [log.texts.spellings[i] for i in common]
        is_code = len(pd.unique(subject[~is_number & ~is_text])) >= least
        return _Item(log.items.spellings[item], bins, levels, bool(is_code))

    def _count(self, log: _Log) -> pd.DataFrame:
        offsets = np.cumsum([0] + [len(item.words()) for item in self.items_])
        position = {item.name: i for i, item in enumerate(self.items_)}
        word = np.full(len(log.subject), -1, dtype=np.int32)
        for item, rows in log.by_item():
            if (i := position.get(log.items.keys[item])) is not None:
                codes = self.items_[i].word_codes(log, rows)
                word[rows] = np.where(codes >= 0, codes + offsets[i], -1)
        counted = word >= 0
        counts = sparse.csc_matrix(
            (np.ones(counted.sum(), dtype=np.int32), (log.subject[counted], word[counted])),
            shape=(len(log.subjects), offsets[-1]),
        )
        return pd.DataFrame.sparse.from_spmatrix(counts, log.subjects, self.get_feature_names_out())

    def _read(self, events: pd.DataFrame, subjects: Any, has_values: bool) -> _Log:
        if (self.time_col is None) != (self.cutoff is None):
            raise InputError(
                "time_col and cutoff go together: give both, so that only what was known by the "
                "cut-off is used, or neither."
            )
        events = as_table(events)
        needed = [True, True, has_values, self.time_col is not None]
        for option, is_needed in zip(_COLUMN_OPTIONS, needed, strict=True):
            require_columns([getattr(self, option)] * is_needed, events.columns, option)
        subject, index = _locate_subjects(events[self.subject_col], subjects)
        keep = subject >= 0
        if self.time_col is not None:
            keep[keep] = _known_in_time(
                events[self.time_col][keep], self.cutoff, index, subject[keep]
            )

        n = int(keep.sum())
        values = events[self.value_col][keep] if has_values else pd.Series(np.full(n, np.nan))
        number, text, texts = stored_numbers(values), np.full(n, -1), read_levels(values.iloc[:0])
        if number is None:
            texts = read_levels(values)
            parsed = parse_levels(texts)
            is_text = parsed.is_bound | np.isnan(parsed.values)
            number = texts.lookup(np.where(is_text, np.nan, parsed.values), np.nan)
            text = texts.lookup(np.where(is_text, np.arange(len(is_text)), -1), -1)
        require_finite(self.value_col, 0, np.fmax.reduce(np.abs(number), initial=0))
        items = read_levels(events[self.item_col][keep], verbatim=True)
        if n_unnamed := np.count_nonzero(items.codes < 0):
            warn(f"Left out {n_unnamed} rows with no {self.item_col!r}.")
        return _Log(index, subject[keep], items, number.astype(np.float32), text, texts)


def _locate_subjects(column: pd.Series, subjects: Any) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the subjects wanted, or -1; and those subjects."""
    codes, found = pd.factorize(column)
    if (codes < 0).any():
        raise InputError(
            f"Column {column.name!r} is missing in {np.sum(codes < 0)} rows; "
            "give them a subject, or remove them."
        )
    found = pd.Index(np.asarray(found), name=column.name)
    if subjects is None:
        return codes, found
    wanted = pd.Index(subjects)
    if not wanted.is_unique:
        raise InputError(f"subjects lists {quote(wanted[wanted.duplicated()])} more than once.")
    positions = wanted.get_indexer(found)
    if len(found) and (positions < 0).all():
        warn(
            f"None of the subjects ({quote(wanted, 3)}) is in column {column.name!r} "
            f"({quote(found, 3)}), so every count is 0."
        )
    return positions[codes], wanted


def _known_in_time(
    time: pd.Series, cutoff: Any, subjects: pd.Index, subject: np.ndarray
) -> np.ndarray:
    """Which rows are at or before their subject's cut-off."""
    if isinstance(cutoff, pd.Series):
        if not cutoff.index.is_unique:
            raise InputError("cutoff lists a subject more than once; give one cut-off each.")
        cutoff = cutoff.reindex(subjects).iloc[subject]
        if cutoff.isna().any():
            raise InputError(
                f"cutoff has no value for subject {quote(cutoff.index[cutoff.isna()].unique())}."
            )
        cutoff = cutoff.set_axis(time.index)
    elif np.ndim(cutoff) or pd.isna(cutoff):
        raise InputError("cutoff must be one number or date, or a Series indexed by subject.")
    mismatch = InputError(
        f"Column {time.name!r} ({time.dtype}) cannot be compared with cutoff. "
        "Make both numbers, or both dates with pandas.to_datetime."
    )
    if time.dtype.kind not in "fiumM" and len(time):  # text would compare by alphabet
        raise mismatch
    try:
        known = (time <= cutoff).to_numpy(dtype=bool, na_value=False)
    except TypeError:
        raise mismatch from None
    if n_undated := time.isna().sum():
        warn(f"Left out {n_undated} rows with no {time.name!r}, as they may be after the cut-off.")
    return known
