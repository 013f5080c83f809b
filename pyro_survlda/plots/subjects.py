"""Predicted curves of given subjects."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.lines import Line2D
from scipy import sparse

from pyro_survlda.data.labels import one_as_table
from pyro_survlda.errors import InputError
from pyro_survlda.plots import style
from pyro_survlda.plots.text import label, literal
from pyro_survlda.results import bands, predictions, summaries
from pyro_survlda.results.result import Result

_MOST_BANDS, _MOST_NAMED, _MOST_CURVES, _MOST_BARS = 4, 8, 100, 7
_COVERED = {"findings": "these findings", "subject": "this subject"}
_CURVE_SHARE = 0.6  # of the width, in the picture of one subject


def plot_survival(
    result: Result,
    X: Any,
    ax: style.Target = None,
    times: Any = None,
    prob: float = 0.95,
    kind: str = "findings",
) -> Axes:
    X = _as_rows(X)
    risks = predictions.predict(result, X)
    if not len(risks):
        raise InputError("X has no rows, so there is no curve to draw.")
    # Evenly spaced ranks of risk, which is everyone unless there are too many to tell apart.
    ranks = np.linspace(0, len(risks) - 1, min(len(risks), _MOST_CURVES)).round().astype(int)
    rows = np.argsort(risks, kind="stable")[ranks]
    chosen = X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
    curves = _curves(result, chosen, times, prob, kind)

    ax = style.axes(ax, 6.4, 4.2)
    style.survival_axes(ax, result, curves[0]["time"].max())
    if len(rows) <= _MOST_NAMED:
        lines = [
            _draw(ax, curve, len(rows) <= _MOST_BANDS, **look)
            for curve, look in zip(curves, style.line_styles(len(rows)), strict=True)
        ]
        names = chosen.index if isinstance(X, pd.DataFrame) else rows
        style.legend(ax, lines, [label(name, 24) for name in names], title="Subject")
        return ax
    colours = ListedColormap(colormaps["plasma"](np.linspace(0, 0.85, 256)))
    scale = ScalarMappable(Normalize(risks.min(), risks.max()), colours)
    for curve, colour in zip(curves, scale.to_rgba(risks[rows]), strict=True):
        _draw(ax, curve, False, color=colour, lw=0.8, alpha=0.8)
    ax.figure.colorbar(scale, cax=ax.inset_axes((1.02, 0, 0.025, 1)), label="Risk")
    if len(rows) < len(risks):
        title = f"{len(rows)} of {len(risks):,} subjects, from the lowest risk to the highest"
        ax.set_title(title, loc="left", fontsize=10)
    return ax


def plot_subject(
    result: Result,
    row: Any,
    ax: style.Target = None,
    times: Any = None,
    prob: float = 0.95,
    kind: str = "findings",
) -> Axes:
    row = _as_rows(row)
    if row.shape[0] != 1:
        raise InputError(
            f"plot_subject takes one row; got {row.shape[0]}. For several, use plot_survival."
        )
    weights = predictions.transform(result, row).iloc[0]
    [curve] = _curves(result, row, times, prob, kind)
    ax = style.axes(ax, 9, 4)
    _draw(ax, curve, True, color=style.INK)
    end = curve["time"].max() or 1
    style.survival_axes(ax, result, end)
    # The topic mix lies inside the axes, so that it never covers a neighbour or leaves the figure.
    ax.set_xticks([tick for tick in ax.get_xticks() if tick <= end])
    ax.set_xlim(0, end / _CURVE_SHARE)
    ax.spines["bottom"].set_bounds(0, end)
    ax.xaxis.label.set_x(_CURVE_SHARE / 2)
    title = f"Subject {label(weights.name, 24)}: predicted curve"
    if result.risk_error is not None:
        title += f" and {100 * prob:g}% band for {_COVERED[kind]}"
    ax.set_title(title, loc="left", **literal(10))
    left = _CURVE_SHARE + 0.06
    _topic_mix(ax.inset_axes((left, 0, 0.98 - left, 1)), weights, summaries.summary(result))
    return ax


def _topic_mix(ax: Axes, weights: pd.Series, summary: pd.DataFrame) -> None:
    shown = np.sort(np.argsort(-weights.to_numpy(), kind="stable")[:_MOST_BARS])
    topics, looks, places = summary.iloc[shown], style.line_styles(len(summary)), range(len(shown))
    ax.barh(places, weights.iloc[shown], 0.36, color=[looks[j]["color"] for j in shown])
    ax.plot(topics["mean_weight"], places, "D", ms=5, mfc="white", mec="black", clip_on=False)
    for place, (name, topic) in enumerate(topics.iterrows()):
        ratio = "reference" if name == topic["reference"] else f"hazard ratio {topic['hr']:.2f}"
        text = f"{label(name, 18)}: {weights[name]:.0%}" + f" ({ratio})" * pd.notna(topic["hr"])
        ax.text(0, place - 0.22, text, va="bottom", **literal(8.5))
    part = f", largest {len(shown)} of {len(summary)}" if len(shown) < len(summary) else ""
    widest = max(weights.max(), topics["mean_weight"].max())
    ax.set(xlim=(0, min(1, 1.15 * widest)), ylim=(max(len(shown), 4) - 0.5, -0.75), yticks=[])
    against = f"Ratios are against {label(summary['reference'].iloc[0], 18)}"
    ax.set_xlabel(f"Topic weight{part}\n◇ the cohort's mean\n{against}", **literal(9))
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    ax.tick_params(labelsize=9)
    ax.spines[["top", "right", "left"]].set_visible(False)


def _as_rows(X: Any) -> Any:
    """Rows that can be picked by position. A series, a dict or a flat array is one subject."""
    if np.isscalar(X):
        raise InputError(f"Give the subject's values, such as data.loc[[{X!r}]]; got {X!r}.")
    X = one_as_table(X)
    if isinstance(X, pd.DataFrame):
        return X
    if sparse.issparse(X):
        return sparse.csr_matrix(X.reshape(1, -1) if X.ndim == 1 else X)
    return np.atleast_2d(X)


def _curves(result: Result, X: Any, times: Any, prob: float, kind: str) -> list[pd.DataFrame]:
    """A frame per subject, in order of time. On the default grid it starts at time 0."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the caller has read these rows, and warned
        subjects = result.inputs.read(X)
    limits = bands.bands_of(result, subjects, times, prob, kind).drop(columns="subject")
    start = pd.DataFrame({"time": [0.0], "survival": 1.0, "lower": 1.0, "upper": 1.0})
    curves = [limits.iloc[rows] for rows in np.arange(len(limits)).reshape(X.shape[0], -1)]
    if times is None:
        return [pd.concat([start, curve]) for curve in curves]
    return [curve.sort_values("time") for curve in curves]


def _draw(ax: Axes, curve: pd.DataFrame, band: bool, **look: Any) -> Line2D:
    if band:
        edges = curve["time"], curve["lower"], curve["upper"]
        ax.fill_between(*edges, step="post", color=look["color"], alpha=0.18, lw=0)
    return ax.step(curve["time"], curve["survival"], where="post", **look)[0]
