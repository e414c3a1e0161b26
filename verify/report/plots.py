"""What plots share: their colours, panels and legend. And the plot of a run's multipliers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.report.layout import printable
from verify.report.numbers import number

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SHOWN_CONSTRAINTS = 6

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")  # safe if colour-blind
BLUE, RED, *_, GREY = COLOURS
COLUMN_WIDTH = 3.3  # inches: one of a paper's two columns


def is_narrow(figure: "Figure") -> bool:
    """Whether a plot is being drawn for a column of a paper, and not for the page."""
    return figure.get_figwidth() <= COLUMN_WIDTH


def power_text(x: float) -> str:
    """For a tick of a logarithmic axis: 0.01, or 2×10⁴."""
    mantissa, exponent = f"{x:.3e}".split("e")
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):g}×"
    power = str(int(exponent)).translate(_SUPERSCRIPTS)
    return f"{x:g}" if abs(int(exponent)) < 3 else f"{factor}10{power}"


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
