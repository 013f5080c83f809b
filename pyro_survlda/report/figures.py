"""Plots as images that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

_PIXELS_PER_INCH = 105
# Text is left to the browser, which is quicker than outlines and knows every script.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "report", "figure.dpi": 72}


@dataclass(frozen=True)
class Image:
    source: str
    width: int


def embed(plot: Callable[..., Any], result: Any, **options: Any) -> Image:
    """Draw without pyplot or the user's style. As an image, an SVG can run and fetch nothing."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure()
        plot(result, figure, **options)
        drawing = io.BytesIO()
        figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(drawing.getvalue()).decode()
    width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
    return Image(f"data:image/svg+xml;base64,{encoded}", width)
