"""End components: sets of states and pairs within which a policy can stay for ever, and go everywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from cmdp_lp.linalg.methods import DENSE_STATES
from cmdp_lp.numbers.arrays import Bools, Ints, Sparse
from cmdp_lp.problems.graphs import any_per_row, graph_of, per_entry, recurrent_classes, strong_components
from cmdp_lp.problems.problem import Problem


@dataclass(frozen=True, eq=False)
class EndComponents:
    label: Ints  # (S,): shared by the states of one component, and −1 for a state in none
    inside: Bools  # (pairs,): those that never leave their component

    @property
    def members(self) -> Bools:
        return self.label >= 0

    def representatives(self) -> Ints:
        """(S,): the first state of each state's component, or the state itself."""
        states = np.arange(len(self.label))
        members = states[self.members][::-1]
        first = np.zeros(len(states), int)
        first[self.label[members]] = members
        return np.where(self.members, first[self.label], states)

    def among(self, problem: Problem, states: Bools) -> "EndComponents":
        """`states` must hold each component whole, or none of it."""
        return EndComponents(np.where(states, self.label, -1), self.inside & states[problem.pair_state])


def end_components(problem: Problem, allowed: Bools) -> EndComponents:
    """The maximal ones that use only `allowed` pairs, whose rows must sum to 1."""
    kernel = problem.kernel
    moves_on = any_per_row(kernel, kernel.indices != per_entry(kernel, problem.pair_state.astype(np.int32)))
    # A pair that only returns to its state is a component in any case, and is no reason to keep that state.
    usable = allowed & moves_on
    while True:
        withdraw(kernel, problem.pair_state, usable, np.zeros(problem.size, bool))
        if not usable.any():
            label = np.arange(problem.size)
            break
        label = strong_components(graph_of(kernel, problem.first_pair, usable))
        leaving = usable & any_per_row(
            kernel, label[kernel.indices] != per_entry(kernel, label[problem.pair_state])
        )
        if not leaving.any():
            break
        usable &= ~leaving
    inside = usable | (allowed & ~moves_on)
    return EndComponents(np.where(problem.any_per_state(inside), label, -1), inside)


def closed_classes(problem: Problem, played: Bools) -> EndComponents:
    """The recurrent classes of a policy that plays those pairs."""
    label = recurrent_classes(graph_of(problem.kernel, problem.first_pair, played))
    label = np.where(problem.any_per_state(played), label, -1)
    return EndComponents(label, played & (label >= 0)[problem.pair_state])


def sure_to_reach(problem: Problem, allowed: Bools, components: EndComponents, goal: Bools) -> Bools:
    """The allowed pairs after which the goal can still be reached with probability 1.

    `components` are those of the allowed pairs. With each taken as one state, a policy cannot loop, and so it
    need only keep away from dead ends.
    """
    group = components.representatives()
    kernel = problem.kernel
    merged = sparse.csr_array((kernel.data, group[kernel.indices], kernel.indptr), shape=kernel.shape)
    owner = group[problem.pair_state]
    is_goal = np.zeros(problem.size, bool)
    is_goal[group[goal]] = True
    usable = allowed & ~components.inside
    withdraw(merged, owner, usable, is_goal)
    is_alive = is_goal.copy()
    is_alive[owner[usable]] = True
    kept: Bools = usable | (components.inside & is_alive[owner])
    return kept


def withdraw(kernel: Sparse, owner: Ints, usable: Bools, is_safe: Bools) -> None:
    """Make `usable` false for each pair that may lead to an unsafe state with no usable pair left."""
    left = np.bincount(owner[usable], minlength=len(is_safe)) + is_safe * (len(owner) + 1)
    if left.all():
        return
    incoming = kernel.tocsc()
    cascade = _cascade if len(left) <= DENSE_STATES else _compiled_cascade()  # a small model does without Numba
    cascade(incoming.indptr.astype(np.int64), incoming.indices.astype(np.int64), owner, usable, left)


def _cascade(first_incoming: Ints, incoming: Ints, owner: Ints, usable: Bools, left: Ints) -> None:
    dead_ends = [state for state in range(len(left)) if left[state] == 0]
    while dead_ends:
        state = dead_ends.pop()
        for pair in incoming[first_incoming[state] : first_incoming[state + 1]]:
            if usable[pair]:
                usable[pair] = False
                left[owner[pair]] -= 1
                if left[owner[pair]] == 0:
                    dead_ends.append(owner[pair])


@cache
def _compiled_cascade() -> Callable[[Ints, Ints, Ints, Bools, Ints], None]:
    from cmdp_lp.linalg.compiled import compiled

    return compiled(_cascade)
