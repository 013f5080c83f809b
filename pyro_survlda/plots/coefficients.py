"""The forest plot of the topics' hazard ratios."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from pyro_survlda.plots import style
from pyro_survlda.plots.rows import telling_first
from pyro_survlda.plots.text import inches, label, literal, ratio
from pyro_survlda.results import hazard_ratios, summaries
from pyro_survlda.results.causes import cause_name
from pyro_survlda.results.result import Result

_WIDEST = 1000  # an interval that runs past this ratio leaves the plot, and squeezes no other


def plot_coefficients(
    result: Result, ax: style.Target = None, prob: float = 0.95, reference: str | None = None
) -> Axes:
    hazard_ratios.require_hazard_ratios(result)
    summary = summaries.summary(result, prob, reference)
    top = telling_first(summaries.top_words(result)).groupby("topic")["word"].agg(list)
    labels = [
        f"{label(name, 44)}\n{', '.join(label(word, 28) for word in top[name][:2])}"
        for name in summary.index
    ]
    ax = style.axes(ax, 6.4 + inches(labels), 1.1 + 0.42 * len(summary))
    ax.axvline(1, color=style.GREY, lw=0.8)
    for row, (name, topic) in enumerate(summary.iterrows()):
        colour = style.GREY
        if topic["hr_lower"] > 1 or topic["hr_upper"] < 1:
            colour = style.VERMILLION if topic["hr"] > 1 else style.BLUE
        face = colour if topic["stability"] >= style.STABLE else "white"
        ax.hlines(row, topic["hr_lower"], topic["hr_upper"], colour, lw=1.8)
        ax.plot(topic["hr"], row, "s", color=colour, mfc=face, mew=1.4)
        shown = ratio(*topic[hazard_ratios.RATIO_COLUMNS])
        shown = "1 (reference)" if name == topic["reference"] else shown
        table_row(ax, row, shown, f"{topic['stability']:.0%}")
    table_row(ax, -0.8, "Hazard ratio", "Stability", fontweight="bold")
    ax.set_yticks(range(len(summary)), labels, **literal(8.5))
    ax.set_ylim(len(summary) - 0.5, -0.6)
    forest_axes(ax, result, summary, prob)
    return ax


def forest_axes(ax: Axes, result: Result, table: pd.DataFrame, prob: float) -> None:
    """A log scale that holds all of the table's ratios, and a label that names the reference."""
    ratios, against = table.filter(like="hr").to_numpy(), label(table["reference"].iloc[0], 24)
    cause = f"\nof {label(cause_name(result), 30)}, among those with no event yet"
    title = f"Hazard ratio against {against} ({100 * prob:g}% interval)"
    ax.set_xlabel(title + cause * (len(result.causes) > 1), **literal(10))
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    low = 0.9 * np.clip(np.nanmin(ratios), 1 / _WIDEST, 0.9)
    high = 1.1 * np.clip(np.nanmax(ratios), 2, _WIDEST)
    ax.set(xscale="log", xlim=(low, high))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def table_row(ax: Axes, y: float, first: str, second: str, **font: Any) -> None:
    for text, offset, align in (first, 10, "left"), (second, 165, "right"):
        ax.annotate(
            text,
            (1, y),
            (offset, 0),
            xycoords=ax.get_yaxis_transform(),
            textcoords="offset points",
            annotation_clip=False,
            ha=align,
            va="center",
            fontsize=8.5,
            **font,
        )
