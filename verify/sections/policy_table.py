"""A policy as a table, with each state as its reader knows it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np

from cmdp_lp import CMDP, Mixture, Optimum, Policy
from cmdp_lp.model.decisions import Decisions
from cmdp_lp.model.policy import reached_points
from cmdp_lp.numbers.arrays import Ints, offsets_of
from verify.report.document import Table
from verify.report.numbers import Cell

_BATCH = 20_000
_NOISE = 1e-20  # a smaller probability is what rounding left of 0


def policy_table(optimum: Optimum, exact: bool, title: str) -> Table:
    if isinstance(optimum.policy, Mixture):
        return _mixture_table(optimum.model, optimum.policy)
    policy = optimum.policy
    decisions = policy.decisions
    first_of_step = offsets_of(np.array([len(policy.played(step)) for step in range(len(decisions.steps))]))
    visited = reached_points(optimum.model, policy).reshape(len(decisions.steps), -1)

    def rows(span: slice) -> list[list[Cell]]:
        wanted = np.arange(*span.indices(first_of_step[-1]))
        steps = first_of_step.searchsorted(wanted, "right") - 1
        found: list[list[Cell]] = []
        for step in dict.fromkeys(steps.tolist()):
            indices = wanted[steps == step]
            pairs = policy.played(step)[indices - first_of_step[step]]
            chances = policy.at_step(step)[pairs].tolist()
            if exact and optimum.exact:
                chances = [optimum.exact.policy[index][-1] for index in indices]
            visits = visited[step, decisions.steps[step].pair_state[pairs]].tolist()
            cells = zip(_choices(decisions, step, pairs), chances, visits, strict=True)
            found += [[*choice, chance, is_visited] for choice, chance, is_visited in cells]
        return found

    columns = [*(["step"] if decisions.timed else []), "state", "action", "probability", "visited"]
    lazy_rows = _LazyRows(int(first_of_step[-1]), rows)
    return Table("policy", title, columns, lazy_rows, digits=7, terminal_rows=24)


def randomised_table(model: CMDP, policy: Policy | Mixture) -> list[Table]:
    """The states that a policy can get to, and at which it plays several actions."""
    if isinstance(policy, Mixture) or policy.is_choice:
        return []
    decisions = policy.decisions
    reached = reached_points(model, policy).reshape(len(decisions.steps), -1)
    rows: list[list[Cell]] = []
    for step, stage in enumerate(decisions.steps):
        played = policy.played(step)
        played = played[policy.at_step(step)[played] > _NOISE]
        states = stage.pair_state[played]
        pairs = played[(np.bincount(states)[states] > 1) & reached[step, states]]
        if len(pairs):
            cells = zip(_choices(decisions, step, pairs), policy.at_step(step)[pairs].tolist())
            rows += [[*choice, chance] for choice, chance in cells]
    columns = [*(["step"] if decisions.timed else []), "state", "action", "probability"]
    note = "Everywhere else it plays one action."
    return [Table("randomised", "Where the policy randomises", columns, rows, note, 7, 12)] if rows else []


def _mixture_table(model: CMDP, mixture: Mixture) -> Table:
    """An optimum is a mixture only where there is no horizon."""
    decisions = model.posed.decisions
    visited = np.array([reached_points(model, policy)[decisions.point] for _, policy in mixture])
    component, played = np.nonzero((mixture.by_row > 0) & ~decisions.added & visited)

    def rows(span: slice) -> list[list[Cell]]:
        cells = zip(component[span].tolist(), _choices(decisions, 0, played[span]))
        return [[index + 1, float(mixture.weights[index]), *choice] for index, choice in cells]

    columns = ["policy", "weight", "state", "action"]
    lazy_rows = _LazyRows(len(played), rows)
    return Table("policy", "The optimal mixture", columns, lazy_rows, digits=7, terminal_rows=24)


def _choices(decisions: Decisions, step: int, pairs: Ints) -> list[list[str]]:
    """The step, if there is a horizon, the state and the action of each of those pairs."""
    dynamics = decisions.dynamics
    stage = decisions.steps[step]
    when = [str(step)] if decisions.timed else []
    states = dynamics.state_texts([dynamics.states[state] for state in stage.pair_state[pairs].tolist()])
    actions = [str(dynamics.actions[action]) for action in stage.pair_action[pairs]]
    return [[*when, state, action] for state, action in zip(states, actions)]


def with_state_names(table: Table, model: CMDP) -> Table:
    """For a table whose column `state` has the states as JSON gives them."""
    column = table.columns.index("state")
    names = model.dynamics.state_texts([str(row[column]) for row in table.rows])
    return replace(table, rows=[[*row[:column], name, *row[column + 1 :]] for row, name in zip(table.rows, names)])


@dataclass(frozen=True, eq=False)
class _LazyRows(Sequence[list[Cell]]):
    """Made when they are read, since a terminal shows 24 of what may be millions."""

    size: int
    make: Callable[[slice], list[list[Cell]]]

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[list[Cell]]:
        for first in range(0, self.size, _BATCH):
            yield from self[first : first + _BATCH]

    @overload
    def __getitem__(self, index: int) -> list[Cell]: ...
    @overload
    def __getitem__(self, index: slice) -> list[list[Cell]]: ...
    def __getitem__(self, index: int | slice) -> list[Cell] | list[list[Cell]]:
        if isinstance(index, slice):
            return self.make(index)
        row = range(self.size)[index]
        return self.make(slice(row, row + 1))[0]
