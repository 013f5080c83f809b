"""How the model was chosen and trained."""

import numpy as np
from matplotlib.axes import Axes

from pyro_survlda.errors import InputError
from pyro_survlda.plots import style
from pyro_survlda.results.result import Result
from pyro_survlda.results.time_scale import rounded

_SETTINGS = {"n_topics": "Topics", "eta": "η", "penalty": "Penalty"}
_SMOOTHING_STEPS = 12
_METRICS = {
    "concordance": "Held-out concordance, ± 1 standard error",
    "word_gain": "Held-out word gain (nats per word)",
    "log_likelihood": "Held-out survival log-likelihood",
}


def plot_search(result: Result, ax: style.Target = None, metric: str = "concordance") -> Axes:
    if metric not in _METRICS:
        raise InputError(f"metric must be one of {list(_METRICS)}; got {metric!r}.")
    results = result.cv_results.copy()
    along, series, _ = sorted(_SETTINGS, key=lambda name: results[name].nunique() == 1)
    values, places = np.unique(results[along], return_inverse=True)
    levels, groups = np.unique(results[series], return_inverse=True)
    results["x"] = places + (groups - (len(levels) - 1) / 2) * min(0.1, 0.6 / len(levels))
    # Where all three vary, the lines follow the penalty that the search kept.
    ranked = results.sort_values(["chosen", "log_likelihood"], ascending=False)
    kept = ranked.drop_duplicates([along, series]).sort_values("x")

    ax = style.axes(ax, 6.8, 4)
    handles, names = [], [f"{_SETTINGS[series]} = {rounded(level)}" for level in levels]
    for level, look in zip(levels, style.line_styles(len(levels)), strict=True):
        rows = kept[kept[series] == level]
        handles += ax.plot(rows["x"], rows[metric], marker="o", ms=5, **look)
        if metric == "concordance":
            ends = [rows[metric] + sign * rows["concordance_se"] for sign in (-1, 1)]
            ax.vlines(rows["x"], *ends, color=look["color"], lw=1, alpha=0.6)
    if len(others := results.drop(kept.index)):
        handles += ax.plot(others["x"], others[metric], "x", color=style.GREY, ms=5)
        names.append("other penalties")
    chosen = results[results["chosen"]]
    handles += ax.plot(chosen["x"], chosen[metric], "o", ms=13, mfc="none", mec="black")
    style.legend(ax, handles, [*names, "chosen"], loc="upper left", bbox_to_anchor=(1.01, 1))
    ax.set_xticks(range(len(values)), [rounded(value) for value in values])
    ax.set(xlim=(-0.5, len(values) - 0.5), xlabel=_SETTINGS[along], ylabel=_METRICS[metric])
    ax.margins(y=0.08)
    return ax


def plot_history(result: Result, ax: style.Target = None) -> Axes:
    history = result.history
    # Each step sees one minibatch, and the terms differ in size far more than they move.
    window = int(np.clip(len(history) // 8, 1, _SMOOTHING_STEPS))
    smooth = history.rolling(window).mean().rolling(window).mean().shift(1 - window).dropna()
    change = (smooth - smooth.iloc[0]) / result.n_subjects
    looks = [{"color": style.INK, "lw": 2}, *style.line_styles(change.shape[1] - 1)]
    ax = style.axes(ax, 6.4, 3.8)
    ax.axhline(0, color=style.FAINT, lw=1)
    lines = [ax.plot(change[term], **look)[0] for term, look in zip(change, looks, strict=True)]
    style.legend(ax, lines, list(change.columns), loc="upper left", bbox_to_anchor=(1.01, 1))
    ax.set_xlabel(f"Step (smoothed over {2 * window - 1})" if window > 1 else "Step")
    ax.set_ylabel("Change since the start (nats per subject)")
    ax.margins(x=0)
    return ax
