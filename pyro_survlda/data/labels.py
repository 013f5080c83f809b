"""Column labels: checking them, quoting them in messages, and saving them."""

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.errors import InputError, Option


def as_list(value: Any) -> list[Any]:
    """An option as a list: None is empty, and a bare string or number is a list of one."""
    if value is None:
        return []
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    return list(value)


def quote(values: Iterable[Any], limit: int = 5) -> str:
    """The first few values, shortened, for a message."""
    values = list(values)
    shown = [repr(v.item() if isinstance(v, np.generic) else v) for v in values[:limit]]
    text = ", ".join(s if len(s) <= 60 else s[:57] + "..." for s in shown)
    return text if len(values) <= limit else f"{text} and {len(values) - limit} more"


def require_columns(
    wanted: Iterable[Hashable], available: Iterable[Hashable], role: str | Option
) -> None:
    """Refuse columns that are absent, suggesting the nearest name. `role` says what wants them."""
    present = dict.fromkeys(available)
    absent = [label for label in wanted if label not in present]
    if not absent:
        return
    by_spelling = {str(label).strip().casefold(): label for label in present}
    close = difflib.get_close_matches(str(absent[0]).strip().casefold(), by_spelling, n=1)
    hint = f"The columns are {quote(present, 12)}."
    hint = f"Did you mean {by_spelling[close[0]]!r}?" if close else hint
    raise InputError(role, f": the data has no column {quote(absent)}. {hint}", column=absent[0])


def one_as_table(X: Any) -> Any:
    """A series or a dict of one subject's values as a frame of one row; anything else as it is."""
    if isinstance(X, Mapping) and not any(map(pd.api.types.is_list_like, X.values())):
        X = pd.Series(X, dtype=object)
    return X.to_frame().T.infer_objects() if isinstance(X, pd.Series) else X


def as_table(X: Any) -> Any:
    """``X`` as a frame with distinct labels, or as it is if it is a SciPy sparse matrix."""
    if not isinstance(X, pd.DataFrame):
        if not sparse.issparse(X) and not isinstance(X, np.ndarray):
            X = np.asarray(X, dtype=object)
        is_records = X.dtype.names is not None
        if X.ndim != 2 and not is_records:
            raise InputError(
                f"X has shape {X.shape}; pass a frame or a 2-d array with one row per subject."
            )
        if sparse.issparse(X):
            return X
        X = pd.DataFrame(X, copy=False)
    if not X.columns.is_unique:
        repeated = X.columns[X.columns.duplicated()].unique()
        raise InputError(f"More than one column is named {quote(repeated)}; rename or drop them.")
    return X


def column_labels(table: Any) -> list[Hashable]:
    """A frame's labels, or a sparse matrix's positions."""
    return list(range(table.shape[1])) if sparse.issparse(table) else table.columns.tolist()


def select_columns(X: Any, labels: list[Hashable], role: str | Option) -> list[pd.Series]:
    """The named columns of a frame, an array or a sparse matrix."""
    if not labels:
        return []
    table = as_table(X)
    require_columns(labels, column_labels(table), role)
    if sparse.issparse(table):
        block = table.tocsr()[:, labels].toarray()
        return [pd.Series(block[:, j], name=label) for j, label in enumerate(labels)]
    return [table[label] for label in labels]


def label_array(labels: list[Any]) -> np.ndarray:
    """Labels as a flat object array, tuples included."""
    return np.fromiter(labels, dtype=object, count=len(labels))


def distinct_words(words: list[str]) -> list[Any]:
    """Number the repeats, which arise when labels such as 1 and "1" print alike."""
    seen: Counter[str] = Counter()
    distinct = []
    for word in words:
        seen[word] += 1
        distinct.append(word if seen[word] == 1 else f"{word} ({seen[word]})")
    return distinct


def save_label(label: Any) -> Any:
    """A label or cell value in a form that JSON keeps."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, tuple):
        return [save_label(part) for part in label]
    if label is None or isinstance(label, str | int | float):
        return label
    raise InputError(f"The label {label!r} cannot be saved; use text or numbers as labels.")


def load_label(saved: Any) -> Any:
    return tuple(load_label(part) for part in saved) if isinstance(saved, list) else saved
