"""The forest plot of the topics' coefficients."""

from matplotlib.axes import Axes

from pyro_survlda.plots import style
from pyro_survlda.plots.rows import telling_first
from pyro_survlda.plots.text import inches, label, literal, ratio
from pyro_survlda.results import summaries
from pyro_survlda.results.result import Result


def plot_coefficients(result: Result, ax: style.Target = None, prob: float = 0.95) -> Axes:
    summary = summaries.summary(result, prob)
    top = telling_first(summaries.top_words(result)).groupby("topic")["word"].agg(list)
    labels = [
        f"{label(name, 44)}\n{', '.join(label(word, 28) for word in top[name][:2])}"
        for name in summary.index
    ]
    ax = style.axes(ax, 6.4 + inches(labels), 1.1 + 0.42 * len(summary))
    ax.axvline(0, color=style.GREY, lw=0.8)
    for row, (_, topic) in enumerate(summary.iterrows()):
        colour = style.GREY
        if topic["lower"] > 0 or topic["upper"] < 0:
            colour = style.VERMILLION if topic["coef"] > 0 else style.BLUE
        face = colour if topic["stability"] >= style.STABLE else "white"
        ax.hlines(row, topic["lower"], topic["upper"], colour, lw=1.8)
        ax.plot(topic["coef"], row, "s", color=colour, mfc=face, mew=1.4)
        hazard_ratio = ratio(topic["hr"], topic["hr_lower"], topic["hr_upper"])
        _table_row(ax, row, hazard_ratio, f"{topic['stability']:.0%}")
    _table_row(ax, -0.8, "Hazard ratio per SD", "Stability", fontweight="bold")
    ax.set_yticks(range(len(summary)), labels, **literal(8.5))
    ax.set_ylim(len(summary) - 0.5, -0.6)
    ax.set_xlabel(f"β, against the average subject ({100 * prob:g}% interval)")
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return ax


def _table_row(ax: Axes, y: float, first: str, second: str, fontweight: str = "normal") -> None:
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
            fontweight=fontweight,
        )
