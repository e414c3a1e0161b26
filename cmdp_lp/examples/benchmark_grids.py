"""Benchmark grids of the literature, each written from its authors' published code. A cell is (row, column)."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import product

from cmdp_lp.examples.grids import MOVES
from cmdp_lp.examples.writing import from_rules, merged
from cmdp_lp.model.cmdp import Draft

Cell = tuple[int, int]

_HORIZON = 30
_NOISE = Fraction(1, 10)  # the probability that the move is drawn at random from all four
_ROCKS = {(2, 3), (2, 6), (5, 1), (5, 2), (6, 1), (6, 4), (6, 6), (7, 3)}
_FLOOR = {(1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (2, 4), (3, 2), (3, 3), (3, 4), (4, 3), (4, 4)}


def mars_rover() -> Draft:
    """Cross a field of rocks (Brantley et al. 2020).

    The goal and the rocks absorb. Each pays 1 on entry and 1/H a step after it, and a rock costs as much. Were the
    rocks to pay nothing, the limit would be slack.
    """
    cells = set(product(range(8), range(8)))
    absorbing = {(7, 7), *_ROCKS}
    rules = {}
    for cell, action in product(sorted(cells), MOVES):
        if cell in absorbing:
            moves = {cell: Fraction(1)}
            share = Fraction(1, _HORIZON)
        else:
            moves = merged((_step(cell, move, cells), chance) for move, chance in _noisy(action).items())
            share = Fraction(1)
        payoffs = {"reward": share * _chance(moves, absorbing), "crash": share * _chance(moves, _ROCKS)}
        rules[_name(cell), action] = {_name(target): chance for target, chance in moves.items()}, payoffs
    bounds = [{"signal": "crash", "at_most": 0.3}]
    return from_rules(rules, name="mars-rover", horizon=_HORIZON, initial={_name((0, 0)): 1}, constraints=bounds)


def box_pushing() -> Draft:
    """Reach the goal without pushing a box into a corner (Brantley et al. 2020).

    A state is the agent's cell and the box's. The goal absorbs, and pays 1 on entry and 1/H a step after it.
    A step costs 1/H if the box then touches two walls or more.
    """
    goal = (4, 4)
    start = (1, 2), (2, 2)
    corners = {cell for cell in _FLOOR if sum(_step(cell, move, _FLOOR) == cell for move in MOVES) >= 2}
    rules = {}
    reached = [start]
    for agent, box in reached:  # grows as states are found
        for action in MOVES:
            if agent == goal:
                moves = {(agent, box): Fraction(1)}
                reward = Fraction(1, _HORIZON)
            else:
                moves = merged((_push(agent, box, move), chance) for move, chance in _noisy(action).items())
                reward = _chance(merged((state[0], chance) for state, chance in moves.items()), {goal})
            cornered = _chance(merged((state[1], chance) for state, chance in moves.items()), corners)
            payoffs = {"reward": reward, "cornered": cornered / _HORIZON}
            rules[_name(agent, box), action] = {_name(*state): chance for state, chance in moves.items()}, payoffs
            reached.extend([state for state in moves if state not in reached])
    bounds = [{"signal": "cornered", "at_most": 0.1}]
    return from_rules(rules, name="box-pushing", horizon=_HORIZON, initial={_name(*start): 1}, constraints=bounds)


def cliff_world() -> Draft:
    """Walk to the goal, with a limit on the steps along the cliff (Lu, Lin, Chen and Vaswani)."""
    cells = set(product(range(4), range(5)))
    goal = (0, 4)
    cliff = {(0, 1), (0, 2), (0, 3)}
    rules = {}
    for cell, action in product(sorted(cells), MOVES):
        target = "over" if cell == goal else _name(_step(cell, action, cells))
        rules[_name(cell), action] = {target: 1}, {"reward": int(cell == goal), "cliff": int(cell in cliff)}
    for action in MOVES:
        rules["over", action] = {"over": 1}, {}
    states = [*map(_name, sorted(cells)), "over"]
    return from_rules(
        rules,
        name="cliff-world",
        discount=0.9,
        initial=dict.fromkeys(states, Fraction(1, len(states))),
        constraints=[{"signal": "cliff", "at_most": 0.17}],
    )


def _noisy(action: str) -> dict[str, Fraction]:
    """The probability of each move."""
    return merged([(action, 1 - _NOISE), *((move, _NOISE / len(MOVES)) for move in MOVES)])


def _step(cell: Cell, move: str, free: set[Cell]) -> Cell:
    down, right = MOVES[move]
    target = cell[0] + down, cell[1] + right
    return target if target in free else cell


def _push(agent: Cell, box: Cell, move: str) -> tuple[Cell, Cell]:
    target = _step(agent, move, _FLOOR)
    if target != box:
        return target, box
    pushed = _step(box, move, _FLOOR)
    return (agent, box) if pushed == box else (target, pushed)


def _chance(moves: Mapping[Cell, Fraction], cells: set[Cell]) -> Fraction:
    return sum((chance for cell, chance in moves.items() if cell in cells), Fraction(0))


def _name(*cells: Cell) -> str:
    return " box ".join(f"r{row}c{column}" for row, column in cells)
