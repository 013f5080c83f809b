"""Whether the rows whose outcome has a gap can be left out without changing the answer."""

import numpy as np

from pyro_survlda.errors import InputError, Option

_MANY = 0.1  # of the events or of the censored; to lose fewer of either barely moves a curve
_CHI_SQUARE = 11  # a chance of 1 in 1000


def require_random_gaps(lost: np.ndarray, time: np.ndarray, cause: np.ndarray, names: str) -> None:
    """Refuse gaps that follow the outcome. ``time`` is NaN and ``cause`` is -1 where unknown."""
    ended, censored, n_lost = cause > 0, cause == 0, lost.sum()
    if ended.any() and censored.any():
        shares = lost[ended].mean(), lost[censored].mean()
        is_skewed = abs(shares[0] - shares[1]) >= _MANY and _are_related(
            lost[cause >= 0], ended[cause >= 0]
        )
        if is_skewed or (max(shares) == 1 and min(shares) == 0 and n_lost >= 3):
            raise InputError(
                f"{names} is missing for {shares[1]:.0%} of the censored subjects and for "
                f"{shares[0]:.0%} of those with an event, so leaving them out would bias every "
                "result. Everyone needs a time: if it is in two columns, give both as ",
                Option("duration_col"),
                ".",
            )
    if n_lost < max(5, _MANY / 2 * len(lost)):
        return
    timed = ~np.isnan(time)
    if not censored.any() and (timed & (cause < 0)).sum() > n_lost / 2:
        raise InputError(
            f"{names} is missing in {n_lost} rows, and every other row has an event. If a blank "
            "means censored, write 0 there; otherwise remove these rows."
        )
    if (timed & lost).any():
        is_long = time[timed] > np.median(time[timed])
        if (
            _are_related(lost[timed], is_long)
            and abs(is_long[lost[timed]].mean() - is_long[~lost[timed]].mean()) >= 0.25
        ):
            raise InputError(
                f"{names} is missing in {n_lost} rows whose times are unlike the others', so to "
                "leave them out would bias every result. Fill them in, as censored if need be."
            )


def _are_related(a: np.ndarray, b: np.ndarray) -> bool:
    """Pearson's test of two flags."""
    spread = a.var() * b.var()
    return bool(
        spread and len(a) * ((a & b).mean() - a.mean() * b.mean()) ** 2 >= _CHI_SQUARE * spread
    )
