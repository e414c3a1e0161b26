"""The plots of a run. Each is a record of its numbers, which can draw itself."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from verify.report.layout import printable
from verify.report.numbers import number

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FLOOR_NOTE = (
    "Errors are on a logarithmic axis. One below its lowest mark, or 0 or negative, is drawn at that mark."
)

_DECADES = 4  # that an axis of errors shows below their median
_FARTHEST = 100  # the greatest power of ten, or its inverse, on such an axis
_SHOWN_CONSTRAINTS = 6

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")  # safe if colour-blind
BLUE, RED, _GREEN, *_, GREY = COLOURS
COLUMN_WIDTH = 3.3  # inches: one of a paper's two columns


def is_narrow(figure: "Figure") -> bool:
    """Whether a plot is being drawn for a column of a paper, and not for the page."""
    return figure.get_figwidth() <= COLUMN_WIDTH


def error_axis(axes: "Axes", name: str, errors: Floats) -> float:
    """Make the y axis logarithmic, and give its floor, at which a smaller error is to be drawn: see FLOOR_NOTE."""
    positive = errors[np.isfinite(errors) & (errors > 0)]
    logs = np.log10(positive if len(positive) else [0.01, 1.0]).clip(-_FARTHEST, _FARTHEST)
    top = math.ceil(logs.max())
    bottom = min(math.floor(max(logs.min(), np.median(logs) - _DECADES)), top - 1)
    floor = 10.0**bottom
    powers = range(bottom, top + 1, math.ceil((top - bottom) / 4))
    labels = [number(10.0**power) for power in powers]
    if (errors < floor).any():
        labels[0] = f"≤ {labels[0]}"
    axes.set(yscale="log", ylim=(floor / 1.4, 1.4 * 10.0**top), ylabel=textwrap.fill(f"{name} (log)", 16))
    axes.set_yticks([10.0**power for power in powers], labels)
    axes.set_yticks([], minor=True)
    axes.axhline(floor, color="#999999", linewidth=0.6)
    return float(floor)


def panels(figure: "Figure", count: int) -> list["Axes"]:
    """With one x axis: side by side on the page, and one above another in a column."""
    if is_narrow(figure):
        figure.set_figheight(0.6 + 1.25 * count)
        stacked = list(figure.subplots(count, 1, squeeze=False, sharex=True).flat)
        for axes in stacked[:-1]:
            axes.xaxis.label.set_visible(False)
        return stacked
    return list(figure.subplots(1, count, squeeze=False, sharex=True).flat)


def legend(figure: "Figure", handles: Mapping[str, "Artist"] | None = None) -> None:
    """Beneath the plot, which grows to make room. By default it names what is labelled in any panel."""
    if handles is None:
        handles = {name: handle for axes in figure.axes for handle, name in zip(*axes.get_legend_handles_labels())}
    line = 68 if is_narrow(figure) else 115  # characters
    across = max(1, line // (8 + max(map(len, handles), default=0)))
    down = -(-len(handles) // across)
    figure.set_figheight(figure.get_figheight() + down * (0.15 if is_narrow(figure) else 0.19))
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=across)


@dataclass(frozen=True, eq=False)
class MultiplierPaths:
    times: Floats
    paths: Floats  # (times, d)
    constraints: Sequence[str]
    true: Floats | None  # λ*
    empirical: Floats | None
    cap: float | None

    def draw(self, figure: "Figure") -> None:
        axes = figure.subplots()
        highest = self.paths.max()
        for index, (name, colour) in enumerate(zip(self.constraints[:_SHOWN_CONSTRAINTS], COLOURS)):
            axes.plot(self.times, self.paths[:, index], color=colour, label=f"λ of {printable(name)}")
            for optimal, style in ((self.true, "--"), (self.empirical, ":")):
                if optimal is not None:
                    axes.axhline(optimal[index], color=colour, linestyle=style, linewidth=0.9)
                    highest = max(highest, optimal[index])
        label = "multiplier"
        if self.cap is not None:
            axes.axhline(self.cap, color=GREY, linewidth=1.2, label="U")
            if self.cap > 10 * highest > 0:
                decades = 10 ** np.arange(np.ceil(np.log10(highest)), np.log10(2 * self.cap))
                axes.set_yscale("symlog", linthresh=decades[0], linscale=max(4, len(decades)))
                ticks = [*(decades[0] * np.arange(5) / 5), *decades]
                axes.set_yticks(ticks, [number(tick) for tick in ticks])
                axes.set_ylim(0, 2 * self.cap)
                label = f"multiplier (log above {number(decades[0])})"
        axes.set(xscale="log", xlabel="iteration", ylabel=label)
        legend(figure)


@dataclass(frozen=True, eq=False)
class ErrorsBySamples:
    samples: Floats
    errors: Floats  # (samples, 2): the gap and the violation
    epsilon: float

    def draw(self, figure: "Figure") -> None:
        axes = figure.subplots()
        floor = error_axis(axes, "error", np.append(self.errors, self.epsilon))
        axes.plot(self.samples, np.maximum(self.errors, floor), marker="o", label=["gap", "violation"])
        axes.axhline(self.epsilon, color=GREY, linestyle="--", linewidth=0.9, label="ε")
        axes.set(xscale="log", xlabel="samples per state–action pair")
        legend(figure)


@dataclass(frozen=True, eq=False)
class ErrorBudgets:
    names: Sequence[str]
    measured: Sequence[Interval]
    budgets: Sequence[float]

    def draw(self, figure: "Figure") -> None:
        figure.set_figheight(2.4)
        axes = figure.subplots()
        places = np.arange(len(self.names))
        middles = [each.middle for each in self.measured]
        widths = [each.high - each.middle for each in self.measured]
        axes.barh(places, self.budgets, color="#dddddd", label="budget")
        axes.errorbar(middles, places, xerr=np.abs(widths), fmt="o", color=BLUE, capsize=3, label="measured")
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(places, self.names)
        axes.set(xlabel="part of the gap, in unit scale", ylim=(len(self.names) - 0.5, -0.5))
        axes.use_sticky_edges = False
        legend(figure)
