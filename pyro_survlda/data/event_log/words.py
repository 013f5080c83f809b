"""`EventWords`, the transformer from an event log to counts."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pyro_survlda.arguments import whole_number
from pyro_survlda.data.cells.levels import min_subjects, spell
from pyro_survlda.data.event_log.cutoff import NEEDS_CUTOFF, known_in_time, require_no_tracking
from pyro_survlda.data.event_log.items import Item
from pyro_survlda.data.event_log.records import Records, locate_subjects
from pyro_survlda.data.labels import (
    as_table,
    distinct_words,
    load_label,
    quote,
    require_columns,
    save_label,
)
from pyro_survlda.data.outcome_columns.amounts import read_amounts
from pyro_survlda.data.words.bins import Bins
from pyro_survlda.errors import InputError, Option

_COLUMN_OPTIONS = ("subject_col", "item_col", "value_col", "time_col")


class EventWords(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Count each subject's measurements and codes as words.

    A number becomes its item's bin (``HR ≥ 102``), a text value a level (``culture = positive``),
    and a row without a value the item itself (``I50.9``).

    Parameters
    ----------
    subject_col, item_col, value_col : the log's columns. Without values, every row is a code.
    time_col, cutoff : only rows at or before this number, date or series by subject are used.
    no_cutoff : in place of a cut-off: the whole log was known before follow-up began.
    n_bins, bins : about how many equally filled bins an item gets, or cut points by item.
    min_subjects : items and text values of fewer subjects give no word; 5, or 2 in small cohorts.
    """

    def __init__(
        self,
        subject_col: Hashable = "subject",
        item_col: Hashable = "item",
        value_col: Hashable = "value",
        *,
        time_col: Hashable = None,
        cutoff: Any = None,
        no_cutoff: bool = False,
        n_bins: int = 5,
        bins: Mapping[Hashable, Any] | None = None,
        min_subjects: int | None = None,
    ) -> None:
        self.subject_col = subject_col
        self.item_col = item_col
        self.value_col = value_col
        self.time_col = time_col
        self.cutoff = cutoff
        self.no_cutoff = no_cutoff
        self.n_bins = n_bins
        self.bins = bins
        self.min_subjects = min_subjects

    def fit(self, events: pd.DataFrame, y: Any = None, subjects: Any = None) -> Self:
        """Learn the words, from the rows of ``subjects`` alone if given.

        ``y`` is a frame of outcomes indexed by subject, such as `landmark` gives. Its subjects
        are the default ones, and a log whose last records follow its ``time`` is refused.
        """
        self._fit(events, y, subjects)
        return self

    def fit_transform(
        self, events: pd.DataFrame, y: Any = None, subjects: Any = None
    ) -> pd.DataFrame:
        """`fit` and then `transform`, reading the log once."""
        return self._count(self._fit(events, y, subjects))

    def transform(self, events: pd.DataFrame, subjects: Any = None) -> pd.DataFrame:
        """Count the words. Items and values that gave no word in `fit` are passed over.

        The result has sparse integer columns and a row for each of `subjects`, in order; by
        default, the log's subjects in order of appearance. One with no events is a row of zeros.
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
        columns = {option: save_label(getattr(self, option)) for option in _COLUMN_OPTIONS}
        return {
            "columns": columns | ({"time_col": None} if self.no_cutoff else {}),
            "cutoff": save_label(cutoff) if is_plain else str(cutoff),
            "has_values": self.has_values_,
            "items": [item.state() for item in self.items_],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        subject, item, value, time = (load_label(state["columns"][key]) for key in _COLUMN_OPTIONS)
        words = cls(
            subject, item, value, time_col=time, cutoff=state["cutoff"], no_cutoff=time is None
        )
        words.has_values_ = state["has_values"]
        words.items_ = [Item.from_state(item) for item in state["items"]]
        return words

    def _fit(self, events: pd.DataFrame, y: Any, subjects: Any) -> Records:
        if self.no_cutoff and self.cutoff is not None:
            raise InputError(Option("cutoff"), " contradicts ", Option("no_cutoff", True), ".")
        if subjects is None and isinstance(y, pd.DataFrame):
            subjects = y.index
        n_bins = whole_number("n_bins", self.n_bins, 2)
        has_values = self.value_col not in (None, "value") or self.value_col in as_table(events)
        log = self._read(events, subjects, has_values)
        if isinstance(y, pd.DataFrame) and "time" in y and y.index.is_unique:
            require_no_tracking(log, read_amounts(y["time"].reindex(log.subjects)))
        given = {spell(name): Bins.given(name, cuts) for name, cuts in (self.bins or {}).items()}
        if absent := [name for name in self.bins or {} if spell(name) not in log.items.keys]:
            found = f"{quote(absent)}; it has {quote(log.items.spellings, 12)}."
            raise InputError(Option("bins"), f": the log has no item {found}")
        least = min_subjects(len(log.subjects)) if self.min_subjects is None else self.min_subjects
        least = whole_number("min_subjects", least, 1)
        items = [
            Item.learn(log, rows, given.get(log.items.keys[item], n_bins), least)
            for item, rows in log.by_item()
            if len(rows) >= least
        ]
        items = [item for item in items if item.words()]
        if not items:
            raise InputError(
                f"No item occurs in {least} or more subjects among the {len(log.subject)} rows in "
                "use. Check the cut-off and the subjects."
            )
        self.items_, self.has_values_ = items, has_values
        return log

    def _count(self, log: Records) -> pd.DataFrame:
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

    def _read(self, events: pd.DataFrame, subjects: Any, has_values: bool) -> Records:
        if not self.no_cutoff and (self.time_col is None or self.cutoff is None):
            raise InputError(*NEEDS_CUTOFF)
        events = as_table(events)
        needed = [True, True, has_values, self.time_col is not None]
        for option, is_needed in zip(_COLUMN_OPTIONS, needed, strict=True):
            require_columns([getattr(self, option)] * is_needed, events.columns, Option(option))
        subject, index = locate_subjects(events[self.subject_col], subjects)
        keep = subject >= 0
        if self.cutoff is not None:
            times = events[self.time_col][keep]
            keep[keep] = known_in_time(times, self.cutoff, index, subject[keep])
        when = None if self.time_col is None else events[self.time_col][keep]
        items = events[self.item_col][keep]
        values = events[self.value_col][keep] if has_values else pd.Series(np.nan, items.index)
        return Records.read(index, subject[keep], items, values, when)
