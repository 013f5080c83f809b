"""What happened to the training subjects, grouped by out-of-fold predictions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pyro_survlda.plots import style
from pyro_survlda.plots.text import inches, label, literal, rounded
from pyro_survlda.results import attributes, checks
from pyro_survlda.results.result import Result
from pyro_survlda.risk.curves import event_free
from pyro_survlda.risk.outcomes import Outcomes

_MOST_BANDS, _MOST_STEPS = 4, 500
_TABLE_TOP, _TABLE_ROW = 44, 12  # points below the axes


def plot_km(
    result: Result, ax: style.Target = None, fewest: int = 1, grid: np.ndarray | None = None
) -> Axes:
    """Topics that lead in under `fewest` subjects get no curve; a `grid` hides exact times."""
    outcomes, weights = attributes.training_outcomes(result), attributes.oof_weights(result)
    dominant = weights.to_numpy().argmax(1)
    topics = np.flatnonzero(np.bincount(dominant) >= fewest)
    end = outcomes["time"].max() if grid is None else grid[-1]
    ticks = np.array(MaxNLocator(8, steps=[1, 2, 2.5, 5, 10]).tick_values(0, end or 1))
    ticks = ticks[ticks <= end]
    names = [label(name, 30) for name in weights.columns[topics]]
    margin = inches(names) + style.legend_inches(names)
    ax = style.axes(ax, 6.4 + margin, 4.3 + len(topics) * _TABLE_ROW / 72)
    style.survival_axes(ax, end)
    ax.set_xticks(ticks)
    _table_row(ax, -1, "At risk", [], fontweight="bold")

    looks, lines = style.line_styles(weights.shape[1]), []
    for row, (topic, name) in enumerate(zip(topics, names, strict=True)):
        group, look = outcomes[dominant == topic], looks[topic]
        times = _step_times(group) if grid is None else grid[grid <= group["time"].max()]
        known = Outcomes.read(
            group["time"], group["event"], group.get("entry"), None, group.get("weight")
        )
        survival, lower, upper = event_free(known, times, 0.95)
        lines += ax.step(times, survival, where="post", **look)
        if len(topics) <= _MOST_BANDS:
            ax.fill_between(times, lower, upper, step="post", color=look["color"], alpha=0.15, lw=0)
        _table_row(ax, row, name, [(tick, _at_risk(group, tick)) for tick in ticks])
    style.legend(ax, lines, names, title="Largest topic")
    return ax


def plot_calibration(
    result: Result, ax: style.Target = None, n_groups: int = 4, times: Any = None
) -> Axes:
    if times is None:
        outcomes = attributes.training_outcomes(result)
        quartiles = outcomes["time"][outcomes["event"]].quantile([0.25, 0.5, 0.75])
        times = np.unique([float(f"{time:.2g}") for time in quartiles])
    table = checks.check_calibration(result, n_groups, times)
    ax = style.axes(ax, 4.9, 4.6)
    ax.axline((0, 0), (1, 1), color=style.GREY, lw=0.8, linestyle="--")
    by_time, lines, names = table.groupby("time"), [], []
    for (time, rows), look in zip(by_time, style.line_styles(by_time.ngroups), strict=True):
        ax.vlines(rows["predicted"], rows["lower"], rows["upper"], look["color"], lw=1)
        lines += ax.plot(rows["predicted"], rows["observed"], marker="o", ms=4.5, lw=1, **look)
        names.append(rounded(time))
    style.legend(ax, lines, names, title="At time", loc="upper left")
    values = table[["predicted", "lower", "upper"]].to_numpy()
    limits = max(-0.01, np.nanmin(values) - 0.04), min(1.01, np.nanmax(values) + 0.04)
    ax.set(xlim=limits, ylim=limits, xlabel="Predicted share with no event yet")
    ax.set_ylabel("Observed share (Kaplan-Meier, 95% interval)")
    return ax


def _step_times(group: pd.DataFrame) -> np.ndarray:
    """From 0 to the last exit through the event times, thinned where there are too many to see."""
    times, last = np.unique(group["time"][group["event"]]), group["time"].max()
    if len(times) > _MOST_STEPS:
        times = np.r_[times[:: len(times) // _MOST_STEPS + 1], np.linspace(0, last, _MOST_STEPS)]
    return np.unique(np.r_[0, times, last])


def _at_risk(group: pd.DataFrame, time: float) -> int:
    present = group["time"] >= time
    if "entry" in group:
        present &= (group["entry"] < time) | (group["entry"] == 0)
    return int(present.sum())


def _table_row(ax: Axes, row: int, name: str, counts: list[tuple[float, int]], **font: Any) -> None:
    drop = -_TABLE_TOP - _TABLE_ROW * (row + 0.5)
    cells = [(name, 0.0, -24, "right"), *((f"{n:,}", time, 0, "center") for time, n in counts)]
    for text, time, shift, align in cells:
        ax.annotate(
            text,
            (time, 0),
            (shift, drop),
            xycoords=ax.get_xaxis_transform(),
            textcoords="offset points",
            annotation_clip=False,
            ha=align,
            **literal(8.5),
            **font,
        )
