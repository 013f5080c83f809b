"""Percentile intervals from resampling subjects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyro_survlda.arguments import normal_quantile
from pyro_survlda.errors import InputError
from pyro_survlda.risk.outcomes import read_codes


def bootstrap_interval(
    metric: Callable[..., Any],
    *per_subject: Any,
    cluster: ArrayLike | None = None,
    prob: float = 0.95,
    draws: int = 1000,
    random_state: int | None = 0,
    **named_per_subject: Any,
) -> tuple[Any, Any]:
    """The percentile bootstrap interval of a metric, with the predictions held fixed.

    Parameters
    ----------
    metric : callable
        Returns a number or an array. Bind arguments that must not be resampled, such as
        `train_time`, with `functools.partial`.
    *per_subject, **named_per_subject
        The metric's arguments: arrays with one entry per subject, or frames of times x subjects.
    cluster : array-like of shape (subjects,), optional
        Labels of the rows that belong together, which are resampled as one.
    prob : float
        The interval's probability.
    draws : int
        The number of resamples. Those where the metric is NaN are left out.
    random_state : int, optional
        The seed of the resampling.

    Returns
    -------
    lower, upper
        Each shaped like the metric.

    Examples
    --------
    >>> bootstrap_interval(harrell_concordance, time, event, risk)  # doctest: +SKIP
    """
    normal_quantile(prob)  # refuses a bad one
    if draws < 2:
        raise InputError(f"`draws` must be at least 2; found {draws}.")
    for name in ("train_time", "train_event", "tau"):
        if name in named_per_subject:
            raise InputError(f"`{name}` must not be resampled; bind it with functools.partial.")
    metric(*per_subject, **named_per_subject)  # so that bad input is named by its own position
    named = {name: values for name, values in named_per_subject.items() if values is not None}
    sizes = {np.shape(values)[-1:] for values in (*per_subject, *named.values())}
    if len(sizes) != 1 or sizes == {()}:
        raise InputError(f"Give arguments with one entry per subject; found sizes {sorted(sizes)}.")
    ((size,),) = sizes
    random = np.random.default_rng(random_state)
    codes = np.arange(size) if cluster is None else read_codes("cluster", cluster, size)
    n_clusters, estimates = codes.max() + 1, []
    for _ in range(draws):
        drawn = np.bincount(random.integers(n_clusters, size=n_clusters), minlength=n_clusters)
        rows = np.repeat(np.arange(size), drawn[codes])
        arguments = [_take(values, rows) for values in per_subject]
        estimates.append(metric(*arguments, **{k: _take(v, rows) for k, v in named.items()}))
    lower, upper = np.nanquantile(estimates, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    return lower, upper


def _take(values: Any, rows: np.ndarray) -> Any:
    return values.iloc[:, rows] if isinstance(values, pd.DataFrame) else np.asarray(values)[rows]
