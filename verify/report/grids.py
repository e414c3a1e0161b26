"""A policy drawn on its grid, for any model whose states are cells numbered by rows."""

from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp import CMDP, Mixture
from cmdp_lp.arrays import Floats, owners
from cmdp_lp.planning.chains import Chains
from cmdp_lp.problem import unpruned
from verify.report.document import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CELLS = 2500


def _layout(model: CMDP) -> tuple[int, int, Floats] | None:
    """(rows, columns, each action's direction), if most moves lead to a neighbouring cell."""
    numbered = [str(name) == str(index) for index, name in enumerate(model.states[: _MOST_CELLS + 1])]
    cells = int(np.argmin([*numbered, False]))  # a sink may follow them
    if model.horizon or not (
        4 <= cells <= _MOST_CELLS and len(model.states) <= cells + 1 and len(model.actions) <= 5
    ):
        return None
    stage = model.steps[0]
    pair, target, chance = owners(stage.kernel.indptr), stage.kernel.indices, stage.kernel.data
    jump = np.where(target < cells, target - stage.pair_state[pair], 0)
    if not (far := np.abs(jump) > 1).any() or cells % (width := int(np.bincount(np.abs(jump[far])).argmax())):
        return None
    moves = np.column_stack([np.sign(jump) * (np.abs(jump) == 1), np.sign(jump) * (np.abs(jump) == width)])
    if chance[moves.any(axis=1)].sum() < 0.7 * chance[jump != 0].sum():
        return None
    drift = np.zeros((len(model.actions), 2))
    np.add.at(drift, stage.pair_action[pair], moves * chance[:, None])
    main = np.abs(drift) == np.abs(drift).max(axis=1, keepdims=True)
    return cells // width, width, np.sign(drift) * main


def policy_plot(model: CMDP, policy: Mixture) -> list[Plot]:
    if (layout := _layout(model)) is None:
        return []
    rows, columns, directions = layout

    def draw(figure: "Figure") -> None:
        problem, cells = unpruned(model), rows * columns
        flows = (
            weight * Chains(problem).of(each.by_row).visits()[problem.pair_state] * each.by_row
            for weight, each in policy
        )
        occupancy = model.decisions.spread(sum(flows, np.zeros(len(problem.payoffs))))[:cells]
        visits, axes = occupancy.sum(axis=1), figure.subplots()
        figure.set_figheight(min(7.0, max(2.5, 6.0 * rows / columns * (0.65 if cells <= 100 else 1))))
        image = axes.imshow(visits.reshape(rows, columns), cmap="Blues", vmin=0, vmax=1.5 * visits.max())
        figure.colorbar(image, label="discounted visits", shrink=0.8)
        state, action = np.nonzero((occupancy > 1e-3 * visits[:, None]) & directions.any(axis=1))
        arrows = 0.45 * directions[action] * np.sqrt(occupancy[state, action] / visits[state])[:, None]
        axes.quiver(state % columns, state // columns, *arrows.T, angles="xy", units="xy", scale=1, width=0.05)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(True)

    caption = "A longer arrow is a likelier action. Cells that are never visited have none."
    return [Plot("policy-grid", "The policy on the grid", draw, caption)]
