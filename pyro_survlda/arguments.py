"""Checking the numbers that a caller passes."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from statistics import NormalDist
from typing import Any

from pyro_survlda.errors import InputError, Option


def whole_number(option: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise InputError(
            Option(option), f" must be a whole number of at least {least}; got {value!r}."
        )
    return int(value)


def positive_number(option: str, value: Any, *, or_zero: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < math.inf or (or_zero and number == 0)):
        raise InputError(
            Option(option), f" must be a positive number{' or 0' * or_zero}; got {value!r}."
        )
    return number


def one_of(option: str, value: Any, choices: Mapping[str, Any]) -> Any:
    """What a name stands for among `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(Option(option), f" must be one of {listed}; got {value!r}.")
    return choices[value]


def normal_quantile(prob: float) -> float:
    """The half-width of a central interval of this probability, in standard deviations."""
    if not 0 < prob < 1:
        raise InputError(Option("prob"), f" must be between 0 and 1, such as 0.95; found {prob}.")
    return NormalDist().inv_cdf((1 + prob) / 2)
