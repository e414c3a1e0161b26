"""A policy drawn on its grid, or by its state variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.report.plots import COLOURS, is_narrow, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

_PALE = 0.25  # the opacity of a cell that is never visited
_MOST_DOTS = 300
_CELLS: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}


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
        draw = self._draw_probabilities if len(self.axes) == 1 else self._draw_likeliest
        draw(figure, axes, shares, opacity)
        self.axes[0].label(axes.xaxis, 6 if is_narrow(figure) else 12)

    def _draw_probabilities(self, figure: "Figure", axes: "Axes", shares: Floats, opacity: Floats) -> None:
        played = np.flatnonzero(shares.any(axis=0))
        figure.set_figheight(figure.get_figheight() * min(0.4 + 0.06 * len(played), 1.1))
        alpha = np.tile(opacity, (len(played), 1))
        image = axes.imshow(shares.T[played], "Blues", vmin=0, vmax=1, alpha=alpha, **_CELLS)
        figure.colorbar(image, label="probability")
        MapAxis("action", [self.actions[action] for action in played.tolist()]).label(axes.yaxis, 20)

    def _draw_likeliest(self, figure: "Figure", axes: "Axes", shares: Floats, opacity: Floats) -> None:
        from matplotlib.colors import ListedColormap

        likeliest = shares.argmax(axis=-1)
        played = np.unique(likeliest[opacity > 0])
        colours = ListedColormap(COLOURS[: len(played)]) if len(played) <= len(COLOURS) else "viridis"
        ranks = played.searchsorted(likeliest)
        image = axes.imshow(ranks.T, colours, vmin=-0.5, vmax=len(played) - 0.5, alpha=opacity.T, **_CELLS)
        key = figure.colorbar(image).ax.yaxis
        MapAxis("likeliest action", [self.actions[action] for action in played.tolist()]).label(key, 12)
        self.axes[1].label(axes.yaxis, 12)
        several = np.argwhere(np.count_nonzero(shares > 1e-9, axis=-1) > 1)
        if 0 < len(several) <= _MOST_DOTS:
            axes.plot(*several.T, "o", color="white", markeredgecolor="black", label="several actions")
            legend(figure)


def _short(text: str) -> str:
    return text if len(text) <= 24 else text[:23] + "…"
