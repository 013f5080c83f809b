"""What the pictures share: axes, colours and legends."""

from collections.abc import Sequence
from typing import Any, cast

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2DBase, ScaledTranslation, Transform

from pyro_survlda.errors import InputError
from pyro_survlda.plots.text import inches, label, literal
from pyro_survlda.results import time_scale
from pyro_survlda.results.result import Result

STABLE = 0.7  # a topic or word that comes back in a smaller share of refits is marked as unstable
Z_95 = 1.959964  # standard errors
INK, GREY, FAINT = "#222222", "#6B6B6B", "#E3E3E3"
BLUE, VERMILLION = "#0072B2", "#D55E00"

# Okabe and Ito's colours from cool to warm, with grey for their yellow, which white swallows.
_COLOURS = (BLUE, "#56B4E9", "#009E73", "#999999", "#000000", "#CC79A7", "#E69F00", VERMILLION)
_MOST_DISTINCT_FIRST = (0, 7, 2, 6, 5, 1, 4, 3)
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
_LEGEND_ROWS, _MOST_INSIDE = 16, 5

# Where to draw: on given axes, on a figure that is to be sized and filled, or on a new figure.
Target = Axes | Figure | None


def axes(target: Target, width: float, height: float) -> Axes:
    """The axes to draw on. A size in inches applies only where the caller has made no axes."""
    if target is None:
        from matplotlib import pyplot

        target = pyplot.figure()
    if isinstance(target, Figure):
        target.set_size_inches(width, height)
        target.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)
        target = target.add_subplot()
    if not isinstance(target, Axes):
        raise InputError(f"ax must be one matplotlib Axes; got {type(target).__name__}.")
    target.spines[["top", "right"]].set_visible(False)
    target.tick_params(labelsize=9)
    return target


def line_styles(n: int) -> list[dict[str, Any]]:
    """A colour and dash for each of `n` series in rising risk. Up to 32 all differ."""
    colours = [_COLOURS[i] for i in sorted(_MOST_DISTINCT_FIRST[:n])]
    per_colour = -(-n // len(colours))
    spare = per_colour * len(colours) - n
    pairs = [
        (colour, _DASHES[dash % len(_DASHES)])
        for i, colour in enumerate(colours)
        for dash in range(per_colour - (i < spare))
    ]
    return [{"color": colour, "linestyle": dash} for colour, dash in pairs]


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str], **options: Any) -> None:
    """A legend of literal names. A long one goes beside the axes."""
    if len(names) > _MOST_INSIDE:
        columns = -(-len(names) // _LEGEND_ROWS)
        options |= {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "ncols": columns}
    # The names go in afterwards, since matplotlib drops one that starts with an underscore.
    box = ax.legend(handles, [" "] * len(names), frameon=False, title_fontsize=9, **options)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **literal())


def legend_inches(names: Sequence[str]) -> float:
    """The width that `legend` takes beside the axes."""
    columns = -(-len(names) // _LEGEND_ROWS) * (len(names) > _MOST_INSIDE)
    return columns * (0.7 + inches(names))


def inches_from(ax: Axes, x: float, y: float) -> Transform:
    """Coordinates in inches from a point of the axes, so that a key keeps its size."""
    return ax.figure.dpi_scale_trans + ScaledTranslation(x, y, cast(Affine2DBase, ax.transAxes))


def survival_axes(ax: Axes, result: Result, end: float) -> None:
    """Where events compete, a survival curve is of a world without the others."""
    ax.set(xlim=(0, end or 1), ylim=(0, 1.02), ylabel="Probability of no event yet")
    if len(result.causes) > 1:
        ax.set_ylabel("No event yet, were there no competing events")
    ax.set_xlabel(label(time_scale.axis_label(result), 60), **literal(10))
