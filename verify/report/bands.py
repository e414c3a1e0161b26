"""Means over the seeds as curves, each within its band, in a grid of panels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.report.layout import printable
from verify.report.numbers import number
from verify.report.plots import COLOURS, error_axis, is_narrow, legend

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKERS = "osD^v"
_DASHES = ("-", "--", ":")
_FEW_POINTS = 12  # each gets a marker; on a longer curve, only the last does


@dataclass(frozen=True, eq=False)
class Band:
    name: str
    x: Floats
    mean: Floats
    radius: Floats


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    measure: str
    bands: Sequence[Band]


@dataclass(frozen=True, eq=False)
class BandGrid:
    """Two panels across."""

    axis: str
    panels: Sequence[Panel]
    styles: Mapping[str, int]  # by a curve's name, so that it looks the same in every plot

    def draw(self, figure: "Figure") -> None:
        across = min(len(self.panels), 2)
        down = math.ceil(len(self.panels) / across)
        figure.set_figheight(0.25 + down * (1.3 if is_narrow(figure) else 2.3))
        handles: dict[str, Artist] = {}
        for place, panel in enumerate(self.panels, 1):
            axes = figure.add_subplot(down, across, place)
            self._scale(axes, panel)
            floor = error_axis(axes, panel.measure, np.concatenate([band.mean for band in panel.bands]))
            if place + across > len(self.panels):
                axes.set_xlabel(self.axis)
            for band in panel.bands:
                handles[printable(band.name)] = self._curve(axes, band, floor)
        legend(figure, handles)

    def _scale(self, axes: "Axes", panel: Panel) -> None:
        x = np.unique(np.concatenate([band.x for band in panel.bands]))
        axes.set_title(printable(panel.title)[:40])
        if 0 < 100 * x[0] <= x[-1]:
            axes.set_xscale("log")
        elif 0 < 8 * x[0] <= x[-1] and len(x) <= 4:  # too short a range for two powers of ten
            axes.set_xscale("log")
            axes.set_xticks(x, [number(each, 3) for each in x])
        axes.minorticks_off()

    def _curve(self, axes: "Axes", band: Band, floor: float) -> "Artist":
        style = self.styles[band.name]
        colour = COLOURS[style % len(COLOURS)]
        (line,) = axes.plot(
            band.x,
            np.maximum(band.mean, floor),
            linestyle=_DASHES[style // len(COLOURS) % len(_DASHES)],
            marker=_MARKERS[style % len(_MARKERS)],
            markevery=None if len(band.x) <= _FEW_POINTS else [-1],
            color=colour,
        )
        with np.errstate(invalid="ignore"):  # a truncated run may bound nothing
            low = np.maximum(band.mean - band.radius, floor)
            high = np.maximum(band.mean + band.radius, floor)
        if len(band.x) == 1:
            axes.vlines(band.x, low, high, color=colour)
        else:
            axes.fill_between(band.x, low, high, color=colour, alpha=0.15, linewidth=0)
        return line
