"""A reduced problem, and how policies pass between it and the problem that it came from."""

from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars, offsets_of
from cmdp_lp.problems.problem import Problem

STAY = -1  # in place of one of the original's pairs: the episode stays in an end component for good


@dataclass(frozen=True, eq=False)
class Origins:
    """Where each number of a problem came from, so that its tables can be made again from exact numbers."""

    problem: Problem
    pairs: Ints  # the original's pair for each of the problem's, or STAY
    image: Ints  # the problem's state for each of the original's, or −1 where the episode is over
    settled_image: Ints | None = None  # with averages: the image for the moves within a component


@dataclass(frozen=True, eq=False)
class Reduction:
    problem: Problem
    original_first_pair: Ints
    states: Ints  # the original's state for each of the problem's
    pairs: Ints  # the original's pair for each of the problem's

    @classmethod
    def of(cls, problem: Problem, kept: Bools) -> "Reduction":
        """Only the `kept` pairs stay. A move to a state that is left without any ends the episode."""
        is_left = problem.any_per_state(kept)
        states = np.flatnonzero(is_left)
        pairs = np.flatnonzero(kept)
        if kept.all():
            return cls(problem, problem.first_pair, states, pairs)
        smaller = replace(
            problem,
            first_pair=np.append(pairs.searchsorted(problem.first_pair[states]), len(pairs)),
            kernel=problem.kernel[pairs][:, states],
            paid=problem.paid[pairs],
            start=problem.start[states],
            exits=problem.exits_without(~is_left, pairs),
            layers=None if problem.layers is None else np.unique(offsets_of(is_left)[problem.layers]),
        )
        return cls(smaller, problem.first_pair, states, pairs)

    def origins(self) -> Origins:
        image = np.full(len(self.original_first_pair) - 1, -1)
        image[self.states] = np.arange(len(self.states))
        return Origins(self.problem, self.pairs, image)

    def project(self, policies: Scalars) -> Scalars:
        """One policy of the original, or several, as policies of the reduced problem."""
        return policies[..., self.pairs]

    def lift(self, policy: Scalars) -> Scalars:
        """A policy of the reduced problem as one of the original. States that were left out play their first."""
        lifted = np.zeros(self.original_first_pair[-1], policy.dtype)
        lifted[np.delete(self.original_first_pair[:-1], self.states)] = 1
        lifted[self.pairs] = policy
        return lifted

    def lift_occupancy(self, occupancy: Floats) -> Floats:
        """The pairs that were left out get 0."""
        lifted = np.zeros(self.original_first_pair[-1])
        lifted[self.pairs] = occupancy
        return lifted
