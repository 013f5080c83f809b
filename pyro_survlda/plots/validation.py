"""Pictures of a validation: the decision curve, and the topics beside those of training."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pyro_survlda.errors import InputError, Option
from pyro_survlda.plots import style
from pyro_survlda.plots.coefficients import forest_axes, table_row
from pyro_survlda.plots.text import inches, label, literal, ratio
from pyro_survlda.results import hazard_ratios, time_scale
from pyro_survlda.results.study.validation import Validated


def plot_decision_curve(
    found: Validated, ax: style.Target = None, time: float | None = None
) -> Axes:
    table = found.decision_curve.dropna(subset="treat_all")
    time = table["time"].max() if time is None else time
    rows = table[table["time"] == time]
    if rows.empty:
        raise InputError(
            Option("time"), f" must be one of the times within follow-up, {table['time'].unique()}."
        )
    ax = style.axes(ax, 5.8, 4)
    thresholds = rows["threshold"]
    ax.fill_between(thresholds, rows["lower"], rows["upper"], color=style.BLUE, alpha=0.15, lw=0)
    lines = ax.plot(thresholds, rows["net_benefit"], color=style.BLUE)
    lines += ax.plot(thresholds, rows["treat_all"], color=style.VERMILLION, linestyle="--")
    lines.append(ax.axhline(0, color=style.GREY, lw=1))
    names = ["By the model (95% band)", "Everyone", "No one"]
    style.legend(ax, lines, names, title="Who is treated", loc="upper right")
    top = np.fmax(rows[["upper", "treat_all"]].max(axis=None), thresholds.max() / 10)
    ax.set(xlim=(0, thresholds.max()), ylim=(-0.15 * top, 1.05 * top), ylabel="Net benefit")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    moment = label(time_scale.moment(found.result, time), 40)
    ax.set_xlabel(f"Risk by {moment} at which one would treat", **literal(10))
    return ax


def plot_replication(found: Validated, ax: style.Target = None) -> Axes:
    hazard_ratios.require_hazard_ratios(found.result)
    topics = found.topics
    names = [label(name, 36) for name in topics.index]
    ax = style.axes(ax, 6.6 + inches(names), 1.4 + 0.42 * len(topics))
    ax.axvline(1, color=style.GREY, lw=0.8)
    marks = []
    for prefix, shift, colour in ("training_", -0.19, style.GREY), ("", 0.19, style.BLUE):
        ratios = topics[[prefix + name for name in hazard_ratios.RATIO_COLUMNS]].to_numpy()
        places = np.arange(len(topics)) + shift
        ax.hlines(places, ratios[:, 1], ratios[:, 2], colour, lw=1.8)
        marks += ax.plot(ratios[:, 0], places, "s" if prefix else "o", color=colour, ms=5)
        for row, share in enumerate(topics[prefix + "share"]):
            shown = "1 (reference)" if row == found.reference else ratio(*ratios[row])
            table_row(ax, places[row], shown, f"{share:.0%}", color=colour)
    table_row(ax, -0.8, "Hazard ratio", "Subjects", fontweight="bold")
    ax.set_yticks(range(len(topics)), names, **literal(9))
    ax.set_ylim(len(topics) - 0.5, -0.6)
    forest_axes(ax, found.result, topics, 0.95)
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    style.legend(ax, marks, ["Development", "Validation"], ncols=2, **place)
    return ax
