"""The heatmap of words by topics."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from pyro_survlda.arguments import whole_number
from pyro_survlda.plots import style
from pyro_survlda.plots.rows import choose_rows
from pyro_survlda.plots.text import inches, label, literal, signed, wrapped
from pyro_survlda.results import attributes, summaries
from pyro_survlda.results.result import Result

_MOST_UPRIGHT = 6  # with more topics, their labels are turned on their side
_ROW_INCHES = 0.15
_N_TOP = 10
# A topic's own words take up so much of it that every other word is rarer there than in the cohort.
_HOW_TO_READ = "Compare across a row: a word that is\nblue in every topic is tied to none."
# The blue half stops early, or the many words that a topic lacks would outshine those it has.
_COLOURS = ListedColormap(
    colormaps["RdBu_r"](np.interp(range(255), [0, 127, 254], [0.18, 0.5, 0.93]))
)


def plot_topics(result: Result, ax: style.Target = None, max_words: int | None = None) -> Axes:
    if max_words is not None:
        whole_number("max_words", max_words, 1)
    summary, vocabulary, uses = (
        summaries.summary(result),
        attributes.vocabulary(result),
        attributes.columns(result)["use"],
    )
    top = summaries.top_words(result, _N_TOP)
    top["position"] = pd.Index(vocabulary["word"], tupleize_cols=False).get_indexer(top["word"])
    probabilities = attributes.topic_words(result).to_numpy().clip(min=1e-300)
    log_ratios = np.log(probabilities / vocabulary["frequency"].to_numpy())
    terms = vocabulary["column"].isin(uses.index[uses.isin(["text", "counts"])]).to_numpy()
    words, blocks = choose_rows(log_ratios, vocabulary, terms, max_words)
    names = [label(word, 48) for word in vocabulary["word"].to_numpy()[words]]

    n_topics, upright = len(summary), len(summary) <= _MOST_UPRIGHT
    width = (1.15 if upright else 0.3) * n_topics + inches(names, 8) + 1.9
    ax = style.axes(ax, width, _ROW_INCHES * max(len(words), 20) + (1.6 if upright else 2.6))
    shown = log_ratios[:, words].T
    # The red side sets the scale: a word that a topic lacks can be any number of times rarer.
    limit = float(np.clip(np.quantile(shown.max(0), 0.75), np.log(4), np.log(32)))
    image = ax.imshow(
        shown, cmap=_COLOURS, vmin=-limit, vmax=limit, aspect="auto", interpolation="none"
    )
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.vlines(np.arange(1, n_topics) - 0.5, -0.5, len(words) - 0.5, "white", lw=2.2)
    edges = np.r_[-1, np.flatnonzero(np.diff(blocks)), len(words) - 1] + 0.5
    ax.hlines(edges, -0.5, n_topics - 0.5, style.INK, lw=0.7, clip_on=False)
    ax.set_yticks(range(len(words)), names, **literal(8))
    _label_topics(ax, summary, upright)
    part = "" if len(words) == len(vocabulary) else f"\n{len(words)} of {len(vocabulary):,} words"
    ax.set_xlabel(f"lower risk  ←   topics   →  higher risk{part}\n{_HOW_TO_READ}", fontsize=9)

    top["row"] = pd.Index(words).get_indexer(top["position"])
    top["place"] = summary.index.get_indexer(top["topic"])
    _mark_top_words(ax, top[(top["row"] >= 0) & (top["relative_frequency"] > 1)])
    _colour_key(ax, image, limit)
    return ax


def _label_topics(ax: Axes, summary: pd.DataFrame, upright: bool) -> None:
    labels = []
    for name, topic in summary.iterrows():
        beta, stability = f"β = {signed(topic['coef'])}", f"stability {topic['stability']:.0%}"
        interval = f"({signed(topic['lower'])}, {signed(topic['upper'])})"
        if upright:
            labels.append("\n".join([wrapped(name, 17, 3), beta, interval, stability]))
        else:
            labels.append(f"{label(name, 28)}, {stability}\n{beta} {interval}")
    font = literal(8.5) if upright else literal(7.5) | {"rotation": 90, "multialignment": "left"}
    ax.set_xticks(range(len(summary)), labels, **font)
    for text, stability in zip(ax.get_xticklabels(), summary["stability"], strict=True):
        if stability < style.STABLE:
            text.set(color=style.GREY, fontstyle="italic")


def _mark_top_words(ax: Axes, top: pd.DataFrame) -> None:
    stable = top["stability"] >= style.STABLE
    handles: list[Line2D] = []
    for rows, face, edge in (top[stable], "black", "white"), (top[~stable], "white", "black"):
        size = 5.5 if face == "black" else 4
        handles += ax.plot(rows["place"], rows["row"], "o", ms=size, mfc=face, mec=edge, mew=0.6)
    style.legend(
        ax,
        handles,
        [f"in ≥ {style.STABLE:.0%}\nof refits", "less often"],
        title=f"A top-{_N_TOP} word\nthat comes back",
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(0.12, -2.2),
        bbox_transform=style.inches_from(ax, 1, 1),
        borderaxespad=0,
        handlelength=0.8,
    )


def _colour_key(ax: Axes, image: AxesImage, limit: float) -> None:
    key = ax.inset_axes((0.18, -2.0, 0.14, 1.55), transform=style.inches_from(ax, 1, 1))
    bar = ax.figure.colorbar(image, cax=key, extend="both")
    doublings = int(limit / np.log(2) + 1e-9)
    step = -(-doublings // 3)
    powers = step * np.arange(-(doublings // step), doublings // step + 1)
    labels = [f"× {2**power}" if power >= 0 else f"÷ {2**-power}" for power in powers]
    bar.set_ticks(list(powers * np.log(2)), labels=labels, fontsize=8)
    key.spines[:].set_visible(False)
    key.annotate(
        "Frequency against\nthe whole cohort",
        (0, 1),
        (0, 10),
        xycoords="axes fraction",
        textcoords="offset points",
        fontsize=9,
    )
