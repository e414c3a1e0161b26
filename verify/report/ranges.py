"""The plot of values against their limits: a row for each, with an interval, a dot and a mark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cmdp_lp.numbers.intervals import Interval
from verify.report.layout import printable
from verify.report.plots import BLUE, RED, is_narrow, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Range:
    label: str
    bounds: Interval
    estimate: float | None
    limit: float | None = None
    missed: bool = False  # the estimate is beyond the limit


@dataclass(frozen=True, eq=False)
class RangePlot:
    panels: Mapping[str, Sequence[Range]]  # by the label of each one's axis
    names: tuple[str, str, str] = ("bounds", "empirical value", "limit")  # in the legend, which leaves out ""
    scale: str = "linear"

    def draw(self, figure: "Figure") -> None:
        heights = [len(ranges) for ranges in self.panels.values()]
        figure.set_figheight(0.6 * len(heights) + (0.13 if is_narrow(figure) else 0.22) * sum(heights))
        column = figure.subplots(len(heights), squeeze=False, height_ratios=heights).flat
        for axes, (name, ranges) in zip(column, self.panels.items()):
            for place, each in enumerate(ranges):
                self._draw_row(axes, place, each)
            labels = [printable(each.label) for each in ranges]
            axes.set_yticks(range(len(ranges)), labels, fontsize="small")
            axes.set(xlabel=printable(name), xscale=self.scale, ylim=(len(ranges) - 0.5, -0.5))
        legend(figure)

    def _draw_row(self, axes: "Axes", place: int, row: Range) -> None:
        bounds, estimate, limit = self.names
        axes.plot([row.bounds.low, row.bounds.high], [place, place], "|-", color=BLUE, markersize=7, label=bounds)
        if row.limit is not None:
            axes.plot([row.limit, row.limit], [place - 0.5, place + 0.5], color=RED, label=limit)
        if row.estimate is not None and row.missed:
            axes.plot(row.estimate, place, "X", color=RED, label=f"{estimate}, beyond the {limit}")
        elif row.estimate is not None:
            axes.plot(row.estimate, place, "o", color="black", label=estimate)
