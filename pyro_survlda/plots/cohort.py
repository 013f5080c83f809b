"""What happened to the subjects of a result's record, grouped by what was predicted for them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pyro_survlda.arguments import one_of
from pyro_survlda.data.labels import as_list
from pyro_survlda.errors import InputError, Option
from pyro_survlda.plots import style
from pyro_survlda.plots.text import inches, label, literal
from pyro_survlda.results import checks, time_scale
from pyro_survlda.results.causes import cause_name
from pyro_survlda.results.result import Result
from pyro_survlda.risk.curves import event_free
from pyro_survlda.risk.outcomes import Outcomes

_MOST_BANDS, _MOST_EVEN, _MOST_STEPS = 4, 6, 500
_TABLE_TOP, _TABLE_ROW = 44, 12  # points below the axes


def plot_km(
    result: Result, ax: style.Target = None, topics: Any = None, grid: np.ndarray | None = None
) -> Axes:
    """Curves that are read on a `grid` hide the exact times."""
    record, drawn = result.training, _positions(result, topics)
    end = record.outcomes.time.max() if grid is None else grid[-1]
    ticks = np.array(MaxNLocator(8, steps=[1, 2, 2.5, 5, 10]).tick_values(0, end or 1))
    ticks = ticks[ticks <= end]
    names = [label(result.names[topic], 30) for topic in drawn]
    margin = inches(names) + style.legend_inches(names)
    ax = style.axes(ax, 6.4 + margin, 4.3 + len(drawn) * _TABLE_ROW / 72)
    style.survival_axes(ax, result, end)
    ax.set_xticks(ticks)
    _table_row(ax, -1, "At risk", [], fontweight="bold")

    # A few of very many topics are told apart best by colours of their own.
    looks, lines, highest = style.line_styles(len(drawn)), [], 0.0
    largest = record.groups.sum(0)[drawn].max()
    for row, (topic, name, look) in enumerate(zip(drawn, names, looks, strict=True)):
        group = record.outcomes[record.groups[:, topic]]
        times = _step_times(group) if grid is None else grid[grid <= group.time.max()]
        curve, low, high = _as_shown(result, event_free(group, times, 0.95))
        # Among many curves, the long steps of a tiny group would catch the eye first.
        width = max(0.4, 2 * (len(group) / largest) ** 0.5) if len(drawn) > _MOST_EVEN else None
        lines += ax.step(times, curve, where="post", lw=width, **look)
        if len(drawn) <= _MOST_BANDS:
            ax.fill_between(times, low, high, step="post", color=look["color"], alpha=0.15, lw=0)
        highest = max(highest, np.nanmax(curve))
        _table_row(ax, row, name, [(tick, _at_risk(group, tick)) for tick in ticks])
    if len(result.causes) > 1:
        ax.set_ylim(0, min(1.02, 1.3 * highest) or 1)
        ax.set_ylabel(f"Observed {_incidence_of(result)}", **literal(10))
    style.legend(ax, lines, names, title="Leading topic")
    return ax


def plot_calibration(
    result: Result, ax: style.Target = None, n_groups: int = 4, times: Any = None
) -> Axes:
    if times is None:
        times = time_scale.round_times(result, result.training.outcomes)
    table = checks.check_calibration(result, n_groups, times)
    shares = ["predicted", "observed", "lower", "upper"]
    table[shares] = _as_shown(result, table[shares])
    ax = style.axes(ax, 4.9, 4.6)
    ax.axline((0, 0), (1, 1), color=style.GREY, lw=0.8, linestyle="--")
    by_time, lines, names = table.groupby("time"), [], []
    for (time, rows), look in zip(by_time, style.line_styles(by_time.ngroups), strict=True):
        ax.vlines(rows["predicted"], rows["lower"], rows["upper"], look["color"], lw=1)
        lines += ax.plot(rows["predicted"], rows["observed"], marker="o", ms=4.5, lw=1, **look)
        names.append(label(time_scale.duration(result, time), 40))
    style.legend(ax, lines, names, title="At time", loc="upper left")
    low, high = table[shares].min(axis=None), table[shares].max(axis=None)
    limits = np.nan_to_num([low, high], nan=0.5) + np.array([-1, 1]) * max(0.002, (high - low) / 20)
    what, method = "share with no event yet", "Kaplan-Meier"
    if len(result.causes) > 1:
        what, method = _incidence_of(result), "Aalen-Johansen"
    ax.set(xlim=limits, ylim=limits, ylabel=f"Observed ({method}, 95% interval)")
    ax.set_xlabel(f"Predicted {what}", **literal(10))
    return ax


def _positions(result: Result, topics: Any) -> list[int]:
    """Of the named topics, or of all, that lead in some subject."""
    places = {name: place for place, name in enumerate(result.names)}
    named = {one_of("topics", name, places) for name in as_list(topics) or result.names}
    if found := [place for place in sorted(named) if result.training.groups[:, place].any()]:
        return found
    raise InputError(Option("topics", topics), " lead in no subject, so there is no curve to draw.")


def _as_shown(result: Result, event_free: Any) -> Any:
    """Where events compete, the custom is to show the incidence, which rises."""
    return 1 - event_free if len(result.causes) > 1 else event_free


def _incidence_of(result: Result) -> str:
    return f"cumulative incidence of {label(cause_name(result), 30)}"


def _step_times(group: Outcomes) -> np.ndarray:
    """From 0 to the last exit through the event times, thinned where there are too many to see."""
    times, last = np.unique(group.time[group.event]), group.time.max()
    if len(times) > _MOST_STEPS:
        times = np.r_[times[:: len(times) // _MOST_STEPS + 1], np.linspace(0, last, _MOST_STEPS)]
    return np.unique(np.r_[0, times, last])


def _at_risk(group: Outcomes, time: float) -> int:
    return int(((group.time >= time) & ((group.start < time) | (group.start == 0))).sum())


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
