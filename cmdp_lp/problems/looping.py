"""Problems in which not every deterministic policy solves the flow equations of problem.py.

Those that do are *admissible*, and the optimum is a mixture of them. No bound on the duration holds for all, so
`duration` only sets the precision of planning here, and certificates/looping.py proves its bounds without it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Sparse
from cmdp_lp.problems.graphs import Routes, graph_of, leading_to, recurrent_classes
from cmdp_lp.problems.problem import Problem

TYPICAL_DURATION = 1e3


@dataclass(frozen=True, eq=False, kw_only=True)
class LoopingProblem(Problem, ABC):
    every_policy_ends = False

    merged: Ints = field(default_factory=lambda: np.zeros(0, int))  # the states that stand for an end component

    def is_stationary(self, policy: Floats) -> bool:
        """No state of a component can toss a coin just once, as a merged state does."""
        return not (self.per_state((policy > 0).astype(float))[self.merged] > 1).any()

    def first_choice(self, reward: Floats) -> Ints:
        return self.admissible(self.greedy(reward), reward=reward)

    def pairs_that_count(self, policy: Floats) -> Bools:
        """All but those that `policy` is known to give no flow."""
        return np.ones(len(policy), bool)

    @abstractmethod
    def admissible(self, choice: Ints, previous: Ints | None = None, reward: Floats | None = None) -> Ints:
        """`choice`, mended. If it improves on an admissible `previous` for some `reward`, so does the result."""

    @abstractmethod
    def within(self, flows: Floats) -> Ints:
        """An admissible choice that keeps to the pairs with flow, as far as they go."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TotalProblem(LoopingProblem):
    """Every loop does harm, and a policy is admissible if it ends with probability 1."""

    ends: Bools  # (pairs,): those after which the episode may be over
    on_loop: Bools  # (pairs,): those that a policy could repeat for ever

    @cached_property
    def way_out(self) -> Ints:
        return Routes(self.kernel, self.first_pair).towards(np.flatnonzero(self.ends))

    def first_choice(self, reward: Floats) -> Ints:
        """A myopic policy may take so long to end that floating point cannot evaluate it."""
        return self.way_out

    def admissible(self, choice: Ints, previous: Ints | None = None, reward: Floats | None = None) -> Ints:
        if not self.on_loop[choice].any():
            return choice
        can_end = leading_to(self.kernel[choice], self.ends[choice])
        return np.where(can_end, choice, self.way_out if previous is None else previous)

    def within(self, flows: Floats) -> Ints:
        has_flow = self.per_state(flows) > 0
        allowed = (flows > 0) | ~has_flow[self.pair_state]
        heading = Routes(self.kernel, self.first_pair, allowed).towards(np.flatnonzero(allowed & self.ends))
        heading = np.where(heading >= 0, heading, self.way_out)
        return self.admissible(np.where(has_flow, self.greedy(flows), heading), heading)


@dataclass(frozen=True, eq=False, kw_only=True)
class AverageProblem(LoopingProblem):
    """The multichain LP (Altman 1999, ch. 4; Kallenberg 1983), as flows.

    A policy passes through the first states, and settles by moving to the *anchor* of an end component among
    the rest. There each row of the kernel is P(·|s, a) less 1 at the anchor. So the flows x of a component solve
    x = xP and sum to the chance of settling in it, and the anchor's value is the long-run average.
    A policy is admissible if it has one recurrent class in each component. Periodic chains need no care.
    """

    moves: Sparse  # (pairs, S): the probabilities in the kernel
    resets: Sparse  # (pairs, S): the rest of it, which is +1 on settling and −1 at the anchor
    anchor: Ints  # of each of the last states, which are those of the components

    @property
    def first_settled(self) -> int:
        return self.size - len(self.anchor)

    def first_choice(self, reward: Floats) -> Ints:
        """It settles soon, since a myopic policy may take too long for floating point."""
        first = self.first_settled
        is_passing = self.pair_state < first
        choice = self.admissible(self.greedy(reward), reward=reward)
        settles = is_passing & (np.diff(self.resets.indptr) > 0)
        choice[:first] = Routes(self.moves, self.first_pair, is_passing).towards(np.flatnonzero(settles))[:first]
        return choice

    def until_settled(self, prizes: Floats) -> TotalProblem:
        """The first states alone. An added payoff, with limit 0, is `prizes` at the anchor, paid on settling."""
        assert self.exits is not None
        first = self.first_settled
        pairs = self.first_pair[first]
        settling = self.resets[:pairs]
        return TotalProblem(
            first_pair=self.first_pair[: first + 1],
            kernel=self.moves[:pairs, :first],
            discount=1.0,
            paid=np.column_stack([self.payoffs[:pairs], settling @ prizes]),
            limits=np.append(self.limits, 0.0),
            start=self.start[:first],
            duration=self.duration,
            exits=replace(self.exits, chances=self.exits.chances[:pairs]),
            ends=np.diff(settling.indptr) > 0,
            on_loop=np.zeros(pairs, bool),
            merged=self.merged,
        )

    @cached_property
    def components(self) -> int:
        return len(np.unique(self.anchor))

    def classes_of(self, played: Bools) -> Ints:
        """The recurrent classes of the last states, as `recurrent_classes` labels them."""
        return recurrent_classes(graph_of(self.moves, self.first_pair, played))[self.first_settled :]

    def is_stationary(self, policy: Floats) -> bool:
        return super().is_stationary(policy) and self.is_playable(policy)

    def is_playable(self, policy: Floats) -> bool:
        """The model's policy may enter a component anywhere, so there must be one recurrent class."""
        classes = self.classes_of(policy > 0)
        return len(np.unique(classes[classes >= 0])) == self.components

    def wells_of(self, played: Bools, has_flow: Bools) -> Ints:
        """The same labels, if no move counted that leads to a state without flow."""
        graph = graph_of(self.moves, self.first_pair, played & has_flow[self.pair_state]).copy()
        graph.data = graph.data * has_flow[graph.indices]
        graph.eliminate_zeros()
        return recurrent_classes(graph)[self.first_settled :]

    def within(self, flows: Floats) -> Ints:
        """It keeps to the fullest well of each component. From the others a chain could take ages to get there."""
        first = self.first_settled
        choice = self.greedy(flows)
        visits = self.per_state(flows)
        wells = self.wells_of(self.playing(choice) > 0, visits > 0)
        members = np.flatnonzero(wells >= 0)
        fullness = np.bincount(wells[members], visits[first + members])[wells[members]]
        ranked = members[np.argsort(-fullness, kind="stable")]
        fullest = ranked[np.unique(self.anchor[ranked], return_index=True)[1]]
        return self.heading_for(np.isin(wells, wells[fullest]), choice)

    @cached_property
    def _settled_routes(self) -> Routes:
        return Routes(self.moves, self.first_pair, self.pair_state >= self.first_settled)

    def heading_for(self, is_kept: Bools, choice: Ints) -> Ints:
        """`choice`, except that the last states head for those of them that are kept."""
        first = self.first_settled
        heading = self._settled_routes.towards(choice[first:][is_kept])[first:]
        return np.concatenate([choice[:first], np.where(is_kept | (heading < 0), choice[first:], heading)])

    def pairs_that_count(self, policy: Floats) -> Bools:
        counts = np.append(np.ones(self.first_settled, bool), self.classes_of(policy > 0) >= 0)
        return counts[self.pair_state]

    def moves_and_reset(self, pairs: Ints, values: Floats) -> tuple[Sparse, Floats]:
        return self.moves[pairs], self.resets[pairs] @ values

    def unsigned(self, rows: Sparse) -> Sparse:
        return sparse.csr_array((np.abs(rows.data), rows.indices, rows.indptr), shape=rows.shape)

    def admissible(self, choice: Ints, previous: Ints | None = None, reward: Floats | None = None) -> Ints:
        """Of several classes, one with a changed action is kept: its average is higher (Puterman 1994, §9.5)."""
        first = self.first_settled
        chain = self.moves[choice[first:]][:, first:]
        classes = recurrent_classes(chain)
        recurrent = np.flatnonzero(classes >= 0)
        _, member, label = np.unique(classes[recurrent], return_index=True, return_inverse=True)
        component = self.anchor[recurrent[member]]
        if len(np.unique(component)) == len(component):
            return choice
        pairs = choice[first + recurrent]
        changed = np.zeros(len(pairs)) if previous is None else pairs != previous[first + recurrent]
        paid = np.zeros(len(pairs)) if reward is None else reward[pairs]
        ranked = np.lexsort((-np.bincount(label, paid) / np.bincount(label), np.bincount(label, changed) == 0))
        kept = ranked[np.unique(component[ranked], return_index=True)[1]]
        in_kept = np.zeros(len(classes), bool)
        in_kept[recurrent[np.isin(label, kept)]] = True
        return self.heading_for(~leading_to(chain, (classes >= 0) & ~in_kept), choice)
