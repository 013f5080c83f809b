"""The heatmap of words by topics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from pyro_survlda.arguments import whole_number
from pyro_survlda.plots import style
from pyro_survlda.plots.rows import choose_rows
from pyro_survlda.plots.text import inches, label, literal, ratio, signed, wrapped
from pyro_survlda.results import attributes, summaries
from pyro_survlda.results.groups import FEWEST_SUBJECTS
from pyro_survlda.results.result import Result

_MOST_UPRIGHT = 6  # with more topics, their labels are turned on their side
_ROW_INCHES = 0.15
_N_TOP = 10
# The blue half stops early, or the many words that a topic lacks would outshine those it has.
_COLOURS = ListedColormap(
    colormaps["RdBu_r"](np.interp(range(255), [0, 127, 254], [0.18, 0.5, 0.93]))
)


@dataclass(frozen=True)
class _Cells:
    """(topics, words) colours from -limit to limit, and for a table the shares to write on them."""

    colours: np.ndarray
    limit: float
    ticks: dict[float, str]
    title: str
    shares: np.ndarray | None = None


def plot_topics(result: Result, ax: style.Target = None, max_words: int | None = None) -> Axes:
    if max_words is not None:
        whole_number("max_words", max_words, 1)
    summary, vocabulary = summaries.summary(result), attributes.vocabulary(result)
    layout, log_ratios = result.model.layout, summaries.log_ratios(result)
    # Of a column with two answers, the rarer says it all.
    in_pair = layout.columns.of_column(torch.ones_like(layout.word_totals)).numpy() == 2
    is_commoner = (
        vocabulary["frequency"].rank(method="first").groupby(layout.columns.codes.numpy()).rank()
        == 2
    )
    offered = np.flatnonzero(~(in_pair & is_commoner & (layout.word_columns is not None)))
    terms = result.inputs.words.word_groups >= len(result.inputs.words.table.columns)
    words, blocks = choose_rows(
        log_ratios[:, offered], vocabulary.iloc[offered], terms[offered], max_words
    )
    words = offered[words]
    names = [label(word, 48) for word in vocabulary["word"].to_numpy()[words]]
    cells = (_frequencies if layout.word_columns is None else _prevalences)(result, words)

    n_topics, upright = len(summary), len(summary) <= _MOST_UPRIGHT
    width = (1.15 if upright else 0.36) * n_topics + inches(names, 8) + 1.9
    ax = style.axes(ax, width, _ROW_INCHES * max(len(words), 20) + (1.6 if upright else 2.6))
    scale = Normalize(-cells.limit, cells.limit)
    image = ax.imshow(cells.colours.T, _COLOURS, scale, aspect="auto", interpolation="none")
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.vlines(np.arange(1, n_topics) - 0.5, -0.5, len(words) - 0.5, "white", lw=2.2)
    edges = np.r_[-1, np.flatnonzero(np.diff(blocks)), len(words) - 1] + 0.5
    ax.hlines(edges, -0.5, n_topics - 0.5, style.INK, lw=0.7, clip_on=False)
    ax.set_yticks(range(len(words)), names, **literal(8))
    _label_topics(ax, summary, upright)
    part = "" if len(words) == len(offered) else f"\n{len(words)} of {len(offered):,} words"
    ax.set_xlabel(f"lower risk  ←   topics   →  higher risk{part}", fontsize=9)

    top = summaries.top_words(result, _N_TOP)
    top["row"] = pd.Index(words).get_indexer(result.words.get_indexer(top["word"]))
    top["place"] = summary.index.get_indexer(top["topic"]) - 0.36 * (cells.shares is not None)
    _mark_top_words(ax, top[(top["row"] >= 0) & (top["relative_frequency"] > 1)])
    if cells.shares is not None:
        _write_shares(ax, cells.shares, cells.colours / cells.limit)
    _colour_key(ax, image, cells)
    return ax


def _prevalences(result: Result, words: np.ndarray) -> _Cells:
    """How many more of a topic's subjects have each finding than of the rest."""
    figures = result.figures
    own, rest = (
        summaries.prevalence(result, v) for v in (figures.share_dominant, figures.share_rest)
    )
    is_small = (
        np.minimum(figures.n_dominant, result.n_subjects - figures.n_dominant) < FEWEST_SUBJECTS
    )
    own = np.where(is_small[:, None], np.nan, own)[:, words]
    gaps = np.nan_to_num(own - rest[:, words])
    limit = 0.6 if abs(gaps).max() > 0.5 else 0.3
    ticks = {
        gap: f"{100 * gap:+.0f}" if gap else "0" for gap in np.linspace(-limit, limit, 5).round(2)
    }
    return _Cells(gaps, limit, ticks, "% with the finding,\nless % of the rest", own)


def _frequencies(result: Result, words: np.ndarray) -> _Cells:
    """A word's log frequency in each topic, against that in the average mix of topics."""
    logs = summaries.log_ratios(result)[:, words]
    logs = logs - result.figures.mean_weight @ logs
    # The red side sets the scale: a word that a topic lacks can be any number of times rarer.
    doublings = int(np.clip(np.quantile(logs.max(1), 0.75) / np.log(2), 2, 5))
    powers = -(-doublings // 3) * np.arange(-3, 4)
    ticks = {
        p * np.log(2): f"× {2**p}" if p >= 0 else f"÷ {2**-p}"
        for p in powers.tolist()
        if abs(p) <= doublings
    }
    return _Cells(logs, doublings * np.log(2), ticks, "Frequency against\nthe average subject")


def _write_shares(ax: Axes, shares: np.ndarray, depth: np.ndarray) -> None:
    """Only where a finding sets a topic apart, so that the numbers draw the eye there."""
    for topic, row in zip(*np.nonzero(abs(depth) > 0.25), strict=True):
        colour = "white" if depth[topic, row] > 0.7 else style.INK
        text = f"{100 * shares[topic, row]:.0f}"
        ax.text(
            topic + 0.08,
            row,
            text,
            color=colour,
            size=7,
            ha="center",
            va="center_baseline",
            in_layout=False,
        )


def _label_topics(ax: Axes, summary: pd.DataFrame, upright: bool) -> None:
    labels = []
    for name, topic in summary.iterrows():
        effect = f"HR {ratio(topic['hr'], topic['hr_lower'], topic['hr_upper'])}"
        if np.isnan(topic["hr"]):  # from a file of format version 1
            effect = (
                f"β = {signed(topic['coef'])} ({signed(topic['lower'])}, {signed(topic['upper'])})"
            )
        elif name == topic["reference"]:
            effect = "HR 1 (reference)"
        stability = f"stability {topic['stability']:.0%}"
        if upright:
            labels.append("\n".join([wrapped(name, 17, 3), effect.replace(" (", "\n("), stability]))
        else:
            labels.append(f"{label(name, 28)}, {stability}\n{effect}")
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


def _colour_key(ax: Axes, image: AxesImage, cells: _Cells) -> None:
    key = ax.inset_axes((0.18, -2.0, 0.14, 1.55), transform=style.inches_from(ax, 1, 1))
    bar = ax.figure.colorbar(image, cax=key, extend="both")
    bar.set_ticks(list(cells.ticks), labels=list(cells.ticks.values()), fontsize=8)
    key.spines[:].set_visible(False)
    key.annotate(
        cells.title,
        (0, 1),
        (0, 10),
        xycoords="axes fraction",
        textcoords="offset points",
        fontsize=9,
    )
