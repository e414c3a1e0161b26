"""A policy as a picture: by its state variables, or on its grid if the states are cells numbered by rows."""

import math

import numpy as np

from cmdp_lp import CMDP, Mixture, Policy
from cmdp_lp.model.values import visits_of
from cmdp_lp.numbers.arrays import Floats, Ints, owners
from verify.report.document import Plot
from verify.report.grids import GridPolicy, MapAxis, PolicyMap

_MOST_CELLS = 2500
_MOST_MAP_ENTRIES = 5_000_000  # of a heat map's cells times the actions, and of the policy's rows


def _layout(model: CMDP) -> tuple[int, int, Floats] | None:
    """(rows, columns, each action's direction), if most moves lead to a neighbouring cell."""
    numbered = [str(name) == str(index) for index, name in enumerate(model.states[: _MOST_CELLS + 1])]
    cells = int(np.argmin([*numbered, False]))  # a sink may follow them
    is_grid_sized = 4 <= cells <= _MOST_CELLS and len(model.states) <= cells + 1 and len(model.actions) <= 5
    if model.horizon or model.posed.decisions.memory or not is_grid_sized:
        return None
    stage = model.posed.steps[0]
    pair = owners(stage.kernel.indptr)
    target = stage.kernel.indices
    chance = stage.kernel.data
    jump = np.where(target < cells, target - stage.pair_state[pair], 0)
    long_jumps = np.abs(jump[np.abs(jump) > 1])
    width = int(np.bincount(long_jumps, minlength=1).argmax())
    if width == 0 or cells % width:
        return None
    moves = np.column_stack([np.sign(jump) * (np.abs(jump) == 1), np.sign(jump) * (np.abs(jump) == width)])
    if chance[moves.any(axis=1)].sum() < 0.7 * chance[jump != 0].sum():
        return None
    drift = np.zeros((len(model.actions), 2))
    np.add.at(drift, stage.pair_action[pair], moves * chance[:, None])
    main = np.abs(drift) == np.abs(drift).max(axis=1, keepdims=True)
    return cells // width, width, np.sign(drift) * main


def policy_plot(model: CMDP, policy: Policy | Mixture) -> list[Plot]:
    if maps := _heat_map(model, policy):
        return maps
    if (layout := _layout(model)) is None:
        return []
    rows, columns, directions = layout
    occupancy = model.posed.decisions.spread(visits_of(model, policy.as_mixture()))[: rows * columns]
    caption = "A longer arrow is a likelier action. Cells that are never visited have none."
    grid = GridPolicy(rows, columns, directions, occupancy)
    return [Plot("policy-grid", "The policy on the grid", grid.draw, caption)]


def _heat_map(model: CMDP, policy: Policy | Mixture) -> list[Plot]:
    """For one or two variables that vary. Beside a single one, a horizon's step is the other axis."""
    decisions = model.posed.decisions
    if (valuations := model.dynamics.valuations) is None or decisions.rows > _MOST_MAP_ENTRIES:
        return []
    rows = np.flatnonzero(~decisions.added)
    step, node = np.divmod(decisions.point[rows], decisions.shape[-2])
    state = decisions.memory.state[node] if decisions.memory else node
    axes: list[tuple[MapAxis, Ints]] = []  # with each row's place on it
    for variable in valuations.variables:
        codes, place = np.unique(valuations.values(variable, state), return_inverse=True)
        if len(codes) > 1:
            axes.append((MapAxis(variable.name, list(map(variable.text, codes.tolist()))), place))
        if len(axes) > 2:
            return []
    is_over_steps = len(axes) == 2 and len(decisions.steps) > 1
    if len(axes) == 1 and len(decisions.steps) > 1:
        axes.insert(0, (MapAxis("step", list(map(str, range(len(decisions.steps))))), step))
    shape = *(len(axis.ticks) for axis, _ in axes), len(model.actions)
    if not axes or math.prod(shape) > _MOST_MAP_ENTRIES:
        return []
    mixture = policy.as_mixture()
    cells = *(place for _, place in axes), decisions.action[rows]
    visits, chances = np.zeros(shape), np.zeros(shape)
    np.add.at(visits, cells, visits_of(model, mixture)[rows])
    np.add.at(chances, cells, (mixture.weights @ mixture.by_row)[rows])
    picture = PolicyMap([axis for axis, _ in axes], list(map(str, model.dynamics.actions)), visits, chances)
    caption = "The policy never acts in the pale cells, and the blank ones have no actions."
    if is_over_steps or decisions.memory:
        caption += " A cell adds up the visits of a whole episode, so it may have several actions and no coin."
    return [Plot("policy-grid", "The policy, by state variable", picture.draw, caption)]
