"""Checking the numbers that a caller passes."""

import math
from numbers import Integral, Real
from typing import Any

from pyro_survlda.errors import InputError


def whole_number(option: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise InputError(f"{option} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def positive_number(option: str, value: Any, *, or_zero: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < math.inf or (or_zero and number == 0)):
        raise InputError(f"{option} must be a positive number{' or 0' * or_zero}; got {value!r}.")
    return number
