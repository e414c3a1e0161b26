"""A small model in full."""

from collections.abc import Sequence

from cmdp_lp import CMDP
from cmdp_lp.numbers.arrays import Floats
from verify.report.document import Table
from verify.report.numbers import Cell, number


def model_table(model: CMDP, name: str = "", title: str = "") -> Table:
    """A row for each state and action of its first step."""
    posed = model.posed
    stage = posed.steps[0]
    states = posed.decisions.dynamics.states
    rows: list[list[Cell]] = []
    for pair, (moves, payoffs) in enumerate(zip(stage.kernel.toarray(), posed.signs * posed.payoffs(stage) + 0.0)):
        place = states[stage.pair_state[pair]], model.actions[stage.pair_action[pair]]
        rows.append([*map(str, place), chances_text(states, moves), *payoffs.tolist()])
    start = chances_text(model.states, model.initial)
    where = f"state {start.removesuffix(': 1')}" if model.initial.max() == 1 else f"the states {start}"
    columns = ["state", "action", "leads to", *posed.used_signals]
    return Table(name, title, columns, rows, f"It starts in {where}.", digits=7)


def chances_text(names: Sequence[object], chances: Floats) -> str:
    return ", ".join(f"{name}: {number(chance, 7)}" for name, chance in zip(names, chances) if chance)
