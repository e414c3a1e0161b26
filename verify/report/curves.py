"""The plot of errors against effort: curves on a logarithmic axis, each within its band, in a grid of panels."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.report.document import Plot
from verify.report.layout import printable
from verify.report.numbers import number
from verify.report.plots import COLOURS, GREY, is_narrow, legend, power_text

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FLOOR_NOTE = "The axis is logarithmic. A value below its lowest mark, or 0 or negative, is drawn at that mark."
_FARTHEST = 100  # the greatest power of ten, or its inverse, on that axis
_MARKERS = "osD^v"
_DASHES = ("-", "--", ":")
_FEW_POINTS = 14  # each gets a marker; on a longer curve, only the last does


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    x: Floats
    y: Floats | None  # None for a band alone, which at each x holds all that came since the x before
    band: Floats | None = None  # (points, 2): its low and high ends


@dataclass(frozen=True, eq=False)
class Panel:
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    title: str = ""
    allowed: float | None = None  # a level that is marked
    decades: int = 4  # that the axis shows below the median value


def curve_plot(name: str, title: str, panels: Sequence[Panel], caption: str, order: Iterable[str] = ()) -> Plot:
    """Plots that have the same `order` of the curves' names give each curve the same look."""
    lines = (curve.name for panel in panels for curve in panel.curves if curve.y is not None)
    styles = list(dict.fromkeys([*order, *lines]))
    return Plot(name, title, partial(_draw, panels, styles), f"{caption} {_FLOOR_NOTE}")


def _draw(panels: Sequence[Panel], styles: Sequence[str], figure: "Figure") -> None:
    across = min(len(panels), 2)
    down = math.ceil(len(panels) / across)
    figure.set_figheight(0.25 + down * (1.3 if is_narrow(figure) else 2.3))
    handles: dict[str, Artist] = {}
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1)
        axes.set_title(printable(panel.title)[:40])
        _x_axis(axes, panel)
        floor = _y_axis(axes, panel)
        axes.minorticks_off()
        if place + across >= len(panels) or panels[place + across].x_label != panel.x_label:
            axes.set_xlabel(panel.x_label)
        for curve in panel.curves:
            handles[printable(curve.name)] = _curve(axes, curve, floor, styles)
        if panel.allowed is not None:
            handles["allowed"] = axes.axhline(max(panel.allowed, floor), color=GREY, linestyle="--", linewidth=0.9)
    legend(figure, handles)


def _x_axis(axes: "Axes", panel: Panel) -> None:
    x = np.unique(np.concatenate([curve.x for curve in panel.curves]))
    axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    if 0 < 100 * x[0] <= x[-1]:
        axes.set_xscale("log")
    elif 0 < 4 * x[0] <= x[-1] and len(x) <= 5:  # too short a range for two powers of ten
        axes.set_xscale("log")
        axes.set_xticks(x, [number(each, 3) for each in x])


def _y_axis(axes: "Axes", panel: Panel) -> float:
    """Gives its floor, at which any smaller value is to be drawn."""
    level = [] if panel.allowed is None else [panel.allowed]
    drawn = [curve.band if curve.y is None else curve.y for curve in panel.curves]
    values = np.concatenate([level, *(each.ravel() for each in drawn if each is not None)])
    positive = values[np.isfinite(values) & (values > 0)]
    logs = np.log10(positive if len(positive) else [0.01, 1.0]).clip(-_FARTHEST, _FARTHEST)
    top = math.ceil(logs.max())
    bottom = min(math.floor(max(logs.min(), np.median(logs) - panel.decades)), top - 1)
    floor = 10.0**bottom
    ticks = [10.0**power for power in range(bottom, top + 1, math.ceil((top - bottom) / 4))]
    labels = [power_text(tick) for tick in ticks]
    if (values < floor).any():
        labels[0] = f"≤ {labels[0]}"
    axes.set(yscale="log", ylim=(floor / 1.4, 1.4 * 10.0**top), ylabel=textwrap.fill(f"{panel.y_label} (log)", 16))
    axes.set_yticks(ticks, labels)
    axes.axhline(floor, color="#999999", linewidth=0.6)
    return float(floor)


def _curve(axes: "Axes", curve: Curve, floor: float, styles: Sequence[str]) -> "Artist":
    low, high = np.maximum(np.full((len(curve.x), 2), np.nan) if curve.band is None else curve.band, floor).T
    if curve.y is None:
        return axes.fill_between(curve.x, low, high, step="pre", color="#cccccc")
    style = styles.index(curve.name)
    colour = COLOURS[style % len(COLOURS)]
    if len(curve.x) == 1:
        axes.vlines(curve.x, low, high, color=colour)
    else:
        axes.fill_between(curve.x, low, high, color=colour, alpha=0.15, linewidth=0)
    (line,) = axes.plot(
        curve.x,
        np.maximum(curve.y, floor),
        linestyle=_DASHES[style // len(COLOURS) % len(_DASHES)],
        marker=_MARKERS[style % len(_MARKERS)],
        markevery=None if len(curve.x) <= _FEW_POINTS else [-1],
        color=colour,
    )
    return line
