"""A policy drawn on its grid, or by its state variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.report.plots import COLOURS, is_narrow

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

_PALE = 0.25  # the opacity of a cell that is never visited
_MOST_DOTS = 300


@dataclass(frozen=True, eq=False)
class GridPolicy:
    rows: int
    columns: int
    directions: Floats  # (actions, 2)
    occupancy: Floats  # (cells, actions)

    def draw(self, figure: "Figure") -> None:
        visits = self.occupancy.sum(axis=1)
        axes = figure.subplots()
        share = 0.52 if len(visits) <= 100 and not is_narrow(figure) else 0.8  # of the width
        figure.set_figheight(figure.get_figwidth() * min(max(share * self.rows / self.columns, 0.33), 0.93))
        image = axes.imshow(visits.reshape(self.rows, self.columns), cmap="Blues", vmin=0, vmax=1.5 * visits.max())
        figure.colorbar(image, label="visits", shrink=0.8)
        state, action = np.nonzero((self.occupancy > 1e-3 * visits[:, None]) & self.directions.any(axis=1))
        arrows = 0.45 * self.directions[action] * np.sqrt(self.occupancy[state, action] / visits[state])[:, None]
        row, column = np.divmod(state, self.columns)
        axes.quiver(column, row, *arrows.T, angles="xy", units="xy", scale=1, width=0.05)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(True)


@dataclass(frozen=True)
class MapAxis:
    title: str
    ticks: Sequence[str]

    def label(self, axis: "Axis", most_ticks: int) -> None:
        from matplotlib.ticker import MaxNLocator

        last = len(self.ticks) - 1
        places = MaxNLocator(most_ticks, integer=True, steps=[1, 2, 5, 10]).tick_values(0, max(last, 1))
        shown = [int(place) for place in places if 0 <= place <= last]
        axis.set_ticks(shown, [_short(self.ticks[place]) for place in shown])
        axis.set_label_text(_short(self.title))


@dataclass(frozen=True, eq=False)
class PolicyMap:
    """With one axis, each action's probability. With two, the likeliest action, and a dot where there are more."""

    axes: Sequence[MapAxis]
    actions: Sequence[str]
    visits: Floats  # (cells of each axis…, actions)
    chances: Floats  # likewise; they stand in where there are no visits

    def draw(self, figure: "Figure") -> None:
        is_visited = self.visits.sum(axis=-1) > 0
        weights = np.where(is_visited[..., None], self.visits, self.chances)
        totals = weights.sum(axis=-1, keepdims=True)
        shares = weights / np.where(totals > 0, totals, 1.0)
        opacity = np.where(is_visited, 1.0, _PALE) * (totals[..., 0] > 0)
        axes = figure.subplots()
        axes.grid(False)
        axes.spines[:].set_visible(True)
        self.axes[0].label(axes.xaxis, 6 if is_narrow(figure) else 12)
        if len(self.axes) == 1:
            self._draw_probabilities(figure, axes, shares, opacity)
        else:
            self._draw_likeliest(figure, axes, shares, opacity)

    def _draw_probabilities(self, figure: "Figure", axes: "Axes", shares: Floats, opacity: Floats) -> None:
        from matplotlib import colormaps
        from matplotlib.cm import ScalarMappable

        played = np.flatnonzero(shares.any(axis=0))
        figure.set_figheight(figure.get_figheight() * min(0.4 + 0.06 * len(played), 1.1))
        pixels = colormaps["Blues"](shares.T[played])
        pixels[..., 3] = opacity
        axes.imshow(pixels, origin="lower", aspect="auto", interpolation="nearest")
        MapAxis("action", [self.actions[action] for action in played.tolist()]).label(axes.yaxis, 20)
        figure.colorbar(ScalarMappable(cmap="Blues"), ax=axes, label="probability")

    def _draw_likeliest(self, figure: "Figure", axes: "Axes", shares: Floats, opacity: Floats) -> None:
        from matplotlib import colormaps
        from matplotlib.colors import to_rgba_array
        from matplotlib.lines import Line2D

        likeliest = shares.argmax(axis=-1)
        played = np.unique(likeliest[opacity > 0])
        colours = np.zeros((len(self.actions), 4))
        if len(played) <= len(COLOURS):
            colours[played] = to_rgba_array(COLOURS[: len(played)])
        else:
            colours[played] = colormaps["viridis"](np.linspace(0, 1, len(played)))
        pixels = colours[likeliest]
        pixels[..., 3] = opacity
        axes.imshow(pixels.swapaxes(0, 1), origin="lower", aspect="auto", interpolation="nearest")
        self.axes[1].label(axes.yaxis, 12)
        listed = played[:: -(-len(played) // 12)]  # of many, enough to read the scale by
        keys = [
            Line2D([], [], color=tuple(colours[action]), marker="s", markersize=8, linestyle="")
            for action in listed
        ]
        labels = [_short(self.actions[action]) for action in listed]
        several = np.argwhere(np.count_nonzero(shares > 1e-9, axis=-1) > 1)
        if 0 < len(several) <= _MOST_DOTS:
            keys += axes.plot(*several.T, "o", color="white", markeredgecolor="black")
            labels.append("several actions")
        figure.legend(keys, labels, title="likeliest action", loc="outside right upper")


def _short(text: str) -> str:
    return text if len(text) <= 24 else text[:23] + "…"
