"""Figures in one style, made without pyplot and without touching the caller's Matplotlib settings."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation

from verify.report.document import Plot
from verify.report.plots import COLOURS, COLUMN_WIDTH, power_text

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name is a dollar
    "figure.figsize": (7.5, 3.8),
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "svg.hashsalt": "cmdp",  # so that the same plot gives the same file
}
_IN_A_COLUMN: dict[Any, Any] = {
    "figure.figsize": (COLUMN_WIDTH, 2.3),
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.titlepad": 3,
    "axes.labelpad": 2,
    "axes.linewidth": 0.6,
    "grid.linewidth": 0.5,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1,
    "lines.markersize": 3,
    "pdf.fonttype": 42,  # many publishers refuse the default, Type 3
}


class _NotebookFigure(Figure):
    """A notebook shows a plain figure as text, until pyplot has been used."""

    def _repr_png_(self) -> bytes:
        pixels = io.BytesIO()
        self.savefig(pixels, format="png", dpi=150)
        return pixels.getvalue()


class _Powers(LogFormatterSciNotation):
    """A logarithmic axis would label its ticks in mathtext, which is off."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return power_text(x) if super().__call__(x, pos) else ""


@contextlib.contextmanager
def drawn(plot: Plot, for_print: bool) -> Iterator[Figure]:
    """The style holds within the block. For print, the figure is one column of a paper wide."""
    with style.context(["default", _STYLE, _IN_A_COLUMN if for_print else {}]), warnings.catch_warnings():
        # A name may be in a script that the font lacks, or too long to fit. The tables have it in full.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        figure = _NotebookFigure()
        plot.draw(figure)
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if type(axis.get_major_formatter()) is LogFormatterSciNotation:
                axis.set_major_formatter(_Powers())
            if type(axis.get_minor_formatter()) is LogFormatterSciNotation:
                axis.set_minor_formatter(_Powers())
        yield figure


def column_figure(plot: Plot) -> Figure:
    with drawn(plot, for_print=True) as figure:
        figure.draw_without_rendering()  # makes the ticks now, while they can take this style
        return figure
