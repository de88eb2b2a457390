"""A `Plot` as inline SVG. Only a report that has one imports this, and with it matplotlib."""

import io
import warnings
from typing import Any

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from . import COLOURS, Plot

_INK, _RULE = "#39414b", "#c5cad1"
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": _RULE,
    "axes.grid": True,
    "axes.labelcolor": _INK,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "font.size": 9,
    "grid.color": "#eceef1",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # text stays text, in the reader's own fonts
    "svg.hashsalt": "muster",
    "text.color": _INK,
    "text.parse_math": False,  # a label with dollar signs is not a formula
    "xtick.color": _RULE,
    "xtick.labelcolor": _INK,
    "ytick.color": _RULE,
    "ytick.labelcolor": _INK,
}


def picture(plot: Plot) -> Markup:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the glyphs
        figure = Figure(figsize=(8, plot.height), layout="constrained")
        canvas = FigureCanvasSVG(figure)
        plot.draw(figure)
        buffer = io.StringIO()
        canvas.print_svg(buffer, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = buffer.getvalue()
    return Markup(svg[svg.index("<svg") :])
