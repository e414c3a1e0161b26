"""An MDP whose probabilities are known only to lie in intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cmdp_lp.numbers.arrays import Bools, Floats, Ints, offsets_of, owners


class IntervalRows(NamedTuple):
    """For each row, the distributions p with low ≤ p ≤ high on its entries, and some more mass on any states.

    Every row must allow one: Σ low ≤ 1 ≤ Σ high + elsewhere.
    """

    first_entry: Ints  # (rows + 1,)
    target: Ints  # (entries,): rising within each row
    low: Floats  # (entries,)
    high: Floats  # (entries,)
    elsewhere: Floats  # (rows,): the most that may go to states of one's choice, besides the entries

    @classmethod
    def exactly(cls, distribution: Floats) -> "IntervalRows":
        """One row, which allows just this distribution."""
        support = np.flatnonzero(distribution)
        return cls(np.array([0, len(support)]), support, distribution[support], distribution[support], np.zeros(1))


@dataclass(frozen=True, eq=False)
class IntervalMDP:
    """It has one stage, which serves at every step, or else a stage for each step of its horizon.

    Payoffs are given by *pair*, stage after stage. A policy has a *row* for each pair at each step, as a `Policy`
    has. The two layouts differ only where one stage serves a horizon.
    """

    size: int  # S
    first_pair: Ints  # (stages · S + 1,)
    moves: IntervalRows  # a row for each pair
    start: IntervalRows  # one row
    discount: float
    horizon: int | None
    ends: Bools | bool = False  # (S,): the states that are known to pay nothing more

    @property
    def steps(self) -> int:
        return self.horizon or 1

    @cached_property
    def first_row(self) -> Ints:
        """(steps · S + 1,)"""
        has_one_stage = len(self.first_pair) == self.size + 1
        if has_one_stage and self.steps > 1:
            return offsets_of(np.tile(np.diff(self.first_pair), self.steps))
        return self.first_pair

    @cached_property
    def point(self) -> Ints:
        """(rows,): step · S + state."""
        return owners(self.first_row)
