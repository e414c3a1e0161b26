"""A log's steps, as arrays."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp.numbers.arrays import Bools, Floats, Ints

if TYPE_CHECKING:  # it loads PyArrow
    from cmdp_lp.formats.table.columns import Columns

MOST_STEPS = 1e15  # floats count exactly, with room to spare
UNNAMED = -1  # the next state of a row that gives none


@dataclass(frozen=True, eq=False)
class Log:
    """The arrays from `row` to `signals` have an entry for each step, or for `count` identical ones."""

    table: "Columns"
    states: list[str]
    actions: list[str]
    row: Ints  # of the table
    state: Ints
    action: Ints
    target: Ints
    count: Floats
    terminated: Bools
    truncated: Bools
    age: Ints  # how many steps of its episode came before, or −1 if the episode's start is not known
    signals: dict[str, Floats]  # NaN where a step does not say
    starts: Floats  # (S,): how many episodes are known to begin in each state
    truths: frozenset[str]  # the signals that are written as true and false
    possible_endings: tuple[str, ...] = ()  # the signals that could be the ending, where none is known

    def __getitem__(self, steps: Bools | Ints) -> "Log":
        arrays = ("row", "state", "action", "target", "count", "terminated", "truncated", "age")
        signals = {name: values[steps] for name, values in self.signals.items()}
        return replace(self, signals=signals, **{name: getattr(self, name)[steps] for name in arrays})

    @property
    def can_end(self) -> bool:
        return "terminated" in self.table.roles or "done" in self.table.roles

    @property
    def pair(self) -> Ints:
        return self.state * len(self.actions) + self.action

    @property
    def stops(self) -> Bools:
        return self.terminated | self.truncated

    @property
    def reward(self) -> Floats:
        """0 where there is none."""
        return np.nan_to_num(self.signals.get("reward", np.zeros(len(self.row))))

    @property
    def loose_ends(self) -> float:
        """The fewest paths into which the steps could be joined, if they are not one loop."""
        return float(np.abs(self.by_state(self.state) - self.by_state(self.target)).sum() / 2)

    def place(self, steps: Bools) -> str:
        """Of the first of those steps in the table."""
        return self.table.place(int(self.row[steps].min()))

    def by_state(self, states: Ints, steps: Bools | slice = slice(None)) -> Floats:
        """(S,): how many of those steps have each state as their entry of `states`."""
        chosen = states[steps]
        return np.asarray(np.bincount(chosen + 1, self.count[steps], len(self.states) + 1)[1:], float)
