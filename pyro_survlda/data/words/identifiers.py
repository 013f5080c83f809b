"""Whole numbers that are a code and no measurement: a record's number, or a date."""

import re
from collections.abc import Hashable

import numpy as np

from pyro_survlda.data.column_use import Reason, Why

_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|identifier|mrn|uuid|key|code|barcode|accession)($|[^a-z]))|[a-z]I[dD]$"
    r"|^(?i:unnamed: \d+|index|row.?(names?|number)?"
    r"|(pat|patient|subj|subject|record|case|sample|study|hospital|p).?(id|no|nr|number)?)$"
)
_SUBJECT_NAME = re.compile(
    r"id|mrn|(pat|patient|pt|u?subj|subject|person|participant)[ ._-]?(id|no\.?|nr|number|#)",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(?i:(^|[^a-z])(date|dt|dob)($|[^a-z]))|[a-z]Date$")


def names_subjects(label: Hashable) -> bool:
    """Whether a header says that the column numbers people."""
    return bool(_SUBJECT_NAME.fullmatch(str(label).strip()))


def whole_number_code(label: Hashable, present: np.ndarray) -> Reason | None:
    """Why these numbers, which have no gaps, are no measurement; or None."""
    if _DATE_NAME.search(str(label)) and 10_000 < np.median(present) < 73_000:
        return Reason(Why.DATE)  # as a spreadsheet's day number, between 1927 and 2099
    n = len(present)
    if n < 5 or (present != np.floor(present)).any():
        return None
    low, high = float(present.min()), float(present.max())
    if low >= 1900_01_01 and high <= 2100_12_31:
        month, day = np.divmod(present % 10_000, 100)
        if ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
            return Reason(Why.DATE)
    span = high - low + 1
    n_distinct = len(np.unique(present)) if span > 0.9 * n else 0
    if n_distinct > 0.9 * n and (_ID_NAME.search(str(label)) or names_subjects(label)):
        return Reason(Why.IDENTIFIER, sign="its name says so, and its values are distinct")
    # A measurement with this range would repeat a value 7 times, and never 1 time in 1000.
    if n_distinct == n and n * (n - 1) / (2 * span) > 7:
        return Reason(Why.IDENTIFIER, sign="a whole number that never repeats")
    return None
