"""The layout that a policy fills: a row per available pair, and per step if there is a horizon."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cmdp_lp.inputs import limits
from cmdp_lp.model.dynamics import Dynamics, Stage
from cmdp_lp.model.product import Memory
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, joined_offsets, offsets_of, owners


@dataclass(frozen=True, eq=False)
class Decisions:
    """A *point* is a state, or with a horizon a state at a step, numbered step · S + state.

    Where a policy needs memory, the states of `dynamics` are the nodes of that memory.
    """

    dynamics: Dynamics
    steps: Sequence[Stage]
    timed: bool  # whether there is a horizon
    memory: Memory | None = None

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """(S, A) or (H, S, A)"""
        table = len(self.dynamics.states), len(self.dynamics.actions)
        return (len(self.steps), *table) if self.timed else table

    @cached_property
    def first_row(self) -> Ints:
        """(points + 1,). Over a long horizon such arrays are large, so each is made when it is first read."""
        return joined_offsets([stage.first_pair for stage in self.steps])

    @cached_property
    def first_row_of_step(self) -> Ints:
        return offsets_of(np.array([len(stage.added) for stage in self.steps]))

    @cached_property
    def action(self) -> Ints:
        """(rows,)"""
        if not self.timed:
            return self.steps[0].pair_action
        return np.concatenate([stage.pair_action for stage in self.steps], dtype=np.int32)

    @cached_property
    def added(self) -> Bools:
        """(rows,)"""
        return np.concatenate([stage.added for stage in self.steps])

    @property
    def rows(self) -> int:
        return int(self.first_row_of_step[-1])

    @cached_property
    def point(self) -> Ints:
        return owners(self.first_row)

    @cached_property
    def cells(self) -> Ints:
        """Each row's place in a flattened table of `shape`."""
        return self.point * self.shape[-1] + self.action

    def spread(self, by_row: Floats) -> Floats:
        """Rows laid out as (S, A, …) or (H, S, A, …), with zeros for the actions that do not exist."""
        size = math.prod(self.shape)
        limits.require_within("entries in a dense table", size, limits.DENSE_ENTRIES)
        dense = np.zeros((size, *by_row.shape[1:]))
        dense[self.cells] = by_row
        return dense.reshape(self.shape + by_row.shape[1:])

    def tables(self, by_row: Floats) -> Floats:
        """The same for (…, rows, n) values, as n tables: (…, n, *shape)."""
        by_column = by_row.swapaxes(-1, -2)
        shape = *by_column.shape[:-1], math.prod(self.shape)
        limits.require_within("entries in a dense table", math.prod(shape), limits.DENSE_ENTRIES)
        dense = np.zeros(shape)
        dense[..., self.cells] = by_column
        return dense.reshape(shape[:-1] + self.shape)

    def key(self, point: int) -> list[Any]:
        """[state] or [step, state], as the rows of a policy begin."""
        step, state = divmod(point, len(self.dynamics.states))
        return [step, self.dynamics.own_states[state]] if self.timed else [self.dynamics.own_states[state]]

    def place(self, point: int, with_step: bool = True) -> str:
        step, state = divmod(point, len(self.dynamics.states))
        name = self.dynamics.shown_state(self.dynamics.states[state])
        return f"Step {step}, state {name}" if self.timed and with_step else f"State {name}"

    def same_as(self, other: "Decisions") -> bool:
        return self is other or (
            self.shape == other.shape
            and list(self.dynamics.states) == list(other.dynamics.states)
            and list(self.dynamics.actions) == list(other.dynamics.actions)
            and np.array_equal(self.first_row, other.first_row)
            and np.array_equal(self.action, other.action)
        )
