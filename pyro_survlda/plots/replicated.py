"""Replicated outcomes against the observed ones."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pyro_survlda.arguments import one_of, whole_number
from pyro_survlda.errors import InputError, Option
from pyro_survlda.plots import style
from pyro_survlda.results.result import Result
from pyro_survlda.risk.curves import event_free
from pyro_survlda.risk.outcomes import Outcomes

_GROUPS = {"posterior": "posterior_predictive", "prior": "prior_predictive"}
_N_TIMES = 200


def plot_replicated_km(
    result: Result,
    draws: Any,
    ax: style.Target = None,
    group: str = "posterior",
    n_curves: int = 50,
) -> Axes:
    name, n_curves = one_of("group", group, _GROUPS), whole_number("n_curves", n_curves, 1)
    if not all("time" in getattr(draws, part, ()) for part in (name, "observed_data")):
        raise InputError(
            Option("draws"), " must come from to_arviz or infer, on subjects with their outcomes."
        )
    given = getattr(draws, "constant_data", {})
    entry, weights = (
        given[key].to_numpy() if key in given else None for key in ("entry", "weight")
    )
    times = np.linspace(0, float(draws.observed_data["time"].max()), _N_TIMES)

    def curves(data: Any, most: int) -> list[np.ndarray]:
        time, event = (
            data[key].to_numpy().reshape(-1, data.sizes["subject"]) for key in ("time", "event")
        )
        rows = np.linspace(0, len(time) - 1, min(most, len(time))).astype(int)
        outcomes = (Outcomes.exact(time[row], event[row], entry, None, weights) for row in rows)
        return [event_free(own, times, 0.95)[0] for own in outcomes]

    ax = style.axes(ax, 6.4, 4.3)
    style.survival_axes(ax, result, times[-1])
    lines = [
        ax.step(times, curve, where="post", color=style.BLUE, alpha=0.25, lw=0.7)[0]
        for curve in curves(getattr(draws, name), n_curves)
    ]
    seen = ax.step(times, curves(draws.observed_data, 1)[0], where="post", color=style.INK, lw=2)
    style.legend(ax, [*seen, lines[0]], ["Observed", f"Replicated from the {group}"])
    return ax
