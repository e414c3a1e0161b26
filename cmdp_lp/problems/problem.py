"""The problem that solvers see.

    maximise  x·payoffs[:, 0]   subject to   x·payoffs[:, i] ≥ limits[i − 1],   x ≥ 0,
    Σ_a x(s', a) − γ Σ_{s,a} kernel(s'|s, a) x(s, a) = start(s')   for each state s'.

A criterion poses it, and reductions shrink it. Rows of the kernel may sum to less than 1, where the episode ends.
`Stepwise` is the same problem over a horizon, with the tables of a step stored once.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints, Scalars, Sparse, by_column, offsets_of, owners
from cmdp_lp.problems.graphs import graph_of, reachable, state_graph, strong_components

_FEWEST_SPARSE = 10  # limits
_SPARSE_SHARE = 0.15  # of their entries


def payoff_table(columns: Iterable[Floats], pairs: int, width: int) -> Floats | Sparse:
    """Sparse if there are many limits, and each concerns few pairs. Only one column is dense at a time."""
    columns = iter(columns)
    seen = []
    spare = _most_entries(pairs, width)
    while spare >= 0 and (column := next(columns, None)) is not None:
        seen.append(sparse.csr_array(column[None]))
        spare -= seen[-1].nnz
    if spare >= 0:
        return sparse.vstack(seen, format="csr").T.tocsr()
    table = np.empty((pairs, width))
    for place, column in enumerate(chain((each.toarray()[0] for each in seen), columns)):
        table[:, place] = column
    return table


def _most_entries(pairs: int, width: int) -> float:
    """Of a table that is better sparse."""
    return pairs * (1 + _SPARSE_SHARE * width) if width > _FEWEST_SPARSE else -1


def _dense(table: Floats | Sparse) -> Floats:
    return table if isinstance(table, np.ndarray) else np.asarray(table.toarray())


@dataclass(frozen=True, eq=False)
class StepTables:
    """One step of a model, with every signal signed so that more is better."""

    first_pair: Ints  # (S + 1,)
    kernel: Sparse  # (pairs, S)
    paid: Floats | Sparse  # (pairs, 1 + d)

    @cached_property
    def payoffs(self) -> Floats:
        return _dense(self.paid)

    @cached_property
    def pair_state(self) -> Ints:
        return owners(self.first_pair)


@dataclass(frozen=True, eq=False)
class Layout(ABC):
    """What all problems share. A *choice* is a deterministic policy, as planners take it."""

    every_policy_ends: ClassVar[bool] = True

    first_pair: Ints  # (S + 1,)
    kernel: Sparse  # (pairs, S)
    discount: float
    paid: Floats | Sparse  # (pairs, 1 + d): read it as `payoffs`, or as `compact_payoffs`
    limits: Floats  # (d,)
    start: Floats  # (S,)
    duration: float  # an upper bound on E Σ_t γ^t, over all policies and starting states

    @cached_property
    def payoffs(self) -> Floats:
        return _dense(self.paid)

    @property
    def pair_count(self) -> int:
        return int(self.paid.shape[0])

    @property
    def payoff_count(self) -> int:
        return int(self.paid.shape[1])

    @property
    def rounding_allowance(self) -> float:
        """The relative amount by which the bounds of an unfinished solve are widened for rounding."""
        return 1e-8 + 1000 * EPS * self.duration

    @cached_property
    def scales(self) -> Floats:
        """The greatest size of each payoff, or 1 where it is as good as 0."""
        if self.has_sparse_limits:
            sizes: Floats = np.zeros(self.payoff_count)
            np.maximum.at(sizes, self.compact_payoffs.indices, np.abs(self.compact_payoffs.data))
        else:
            sizes = by_column(np.maximum, np.abs(self.payoffs))
        return np.where(sizes > 1e-200, sizes, 1.0)

    @cached_property
    def compact_payoffs(self) -> Sparse:
        """`payoffs` for products: a sparse table if there are many limits, and each concerns few pairs."""
        paid = self.paid
        most = _most_entries(*paid.shape)
        if isinstance(paid, np.ndarray) and most >= 0 and np.count_nonzero(paid) <= most:
            return sparse.csr_array(paid)
        return paid

    @property
    def has_sparse_limits(self) -> bool:
        return not isinstance(self.compact_payoffs, np.ndarray)

    def payoffs_of(self, pairs: Ints) -> Floats:
        paid = self.paid
        return paid.take(pairs, axis=0) if isinstance(paid, np.ndarray) else _dense(paid[pairs])

    @property
    def objective(self) -> Floats:
        """(pairs,): the first payoff."""
        return _dense(self.paid[:, :1])[:, 0]

    @cached_property
    def actions(self) -> Ints:
        """How many each state has."""
        return np.diff(self.first_pair).astype(np.int32)

    @cached_property
    def place_type(self) -> np.dtype[Any]:
        """The least that holds the *place* of an action among those of its state. It mostly takes a byte."""
        return np.min_scalar_type(int(self.actions.max()) - 1)

    @abstractmethod
    def places_of(self, choice: Ints) -> Ints: ...

    @abstractmethod
    def choice_at(self, places: Ints) -> Ints: ...

    @abstractmethod
    def playing(self, choice: Ints) -> Scalars:
        """The policy that does as `choice` says."""

    @abstractmethod
    def is_policy(self, policy: Scalars) -> bool: ...

    def is_stationary(self, policy: Floats) -> bool:
        """Whether one policy of the model does the same."""
        return True

    def is_playable(self, policy: Floats) -> bool:
        """Whether one does, or else a mixture of a few that differ only where they leave an end component."""
        return self.is_stationary(policy)


@dataclass(frozen=True, eq=False)
class Exits:
    """At discount 1, what each true row of the kernel lacks of 1. Subtracting would lose a small one's digits."""

    chances: Floats  # (pairs,)
    terms: int  # the entries of the longest row that the model has


@dataclass(frozen=True, eq=False)
class Problem(Layout):
    """A policy gives each pair a probability, and a choice gives each state a pair."""

    layers: Ints | None = None  # where every move leads to the next layer: each layer's first state, and then S
    exits: Exits | None = None

    @property
    def size(self) -> int:
        return len(self.start)

    @cached_property
    def pair_state(self) -> Ints:
        return owners(self.first_pair)

    @property
    def layered(self) -> bool:
        return self.layers is not None

    @property
    def stochastic(self) -> bool:
        """Every true row of the kernel sums to 1, and so every policy lasts just `duration`."""
        return self.discount < 1 and not self.layered

    def largest_block(self) -> int:
        """The most states that can all reach one another: the size of the largest dense system."""
        if self.layered or self.discount == 0:
            return 1
        return int(np.bincount(strong_components(state_graph(self.kernel, self.first_pair))).max())

    def reached_pairs(self, allowed: Bools | None = None) -> Bools:
        """Those of the `allowed` pairs, or of all, to which such pairs lead from the start."""
        if allowed is None:
            allowed = np.ones(self.pair_count, bool)
        if self.start.all():
            return allowed
        reached = reachable(graph_of(self.kernel, self.first_pair, allowed), self.start > 0)
        return allowed & reached.repeat(self.actions)

    def admissible(self, choice: Ints, previous: Ints | None = None, reward: Floats | None = None) -> Ints:
        """`choice`, mended if it does not solve the flow equations. Here every choice does."""
        return choice

    def exits_without(self, dropped: Bools, pairs: Ints) -> Exits | None:
        """Those of `pairs`, once a move to a `dropped` state ends the episode."""
        if self.exits is None:
            return None
        return Exits((self.exits.chances + self.kernel @ dropped.astype(float))[pairs], self.exits.terms)

    def leaks(self, pairs: Ints) -> Floats | None:
        """For each of `pairs`, 1 − γ·(the sum of its true row), if that is known to its last digits."""
        if self.stochastic:
            return np.full(len(pairs), 1 / self.duration)
        return None if self.exits is None else self.exits.chances[pairs]

    @cached_property
    def paying(self) -> Bools:
        """(pairs,): those with a payoff that is not 0."""
        return np.asarray(abs(self.paid) @ np.ones(self.payoff_count) > 0)

    @cached_property
    def _table_width(self) -> int:
        """The actions of every state, where a table of states by actions is the faster form; otherwise 0."""
        width = int(self.first_pair[1])
        suits = len(self.actions) > 100 * width and (self.actions == width).all()
        return width if suits else 0

    def per_state(self, by_pair: Floats) -> Floats:
        return np.add.reduceat(by_pair, self.first_pair[:-1])

    def per_pair(self, by_state: Scalars) -> Scalars:
        return np.repeat(by_state, self.actions, axis=0)

    def best_per_state(self, by_pair: Floats) -> Floats:
        if self._table_width:
            return reduce(np.maximum, by_pair.reshape(-1, self._table_width).T)
        return np.maximum.reduceat(by_pair, self.first_pair[:-1])

    def first_where(self, marked: Bools) -> Ints:
        """Each state's first marked pair; every state must have one."""
        pairs = marked.nonzero()[0]
        return pairs if len(pairs) == len(self.actions) else pairs[pairs.searchsorted(self.first_pair[:-1])]

    def greedy(self, by_pair: Floats) -> Ints:
        is_worse = by_pair < self.per_pair(self.best_per_state(by_pair))  # so that a NaN leaves a state a pair
        return self.first_where(~is_worse)

    def playing(self, choice: Ints) -> Floats:
        policy = np.zeros(self.first_pair[-1])
        policy[choice] = 1.0
        return policy

    def policy_of(self, occupancy: Floats, otherwise: Ints) -> Floats:
        """π(a|s) = x(s, a) / Σ_a x(s, a), and the pair `otherwise[s]` where s is never visited."""
        visits = self.per_state(occupancy)
        policy = self.per_pair(np.where(visits > 0, visits, 1.0))
        np.divide(occupancy, policy, out=policy)
        policy[otherwise[visits <= 0]] = 1.0
        return policy

    def places_of(self, choice: Ints) -> Ints:
        return np.asarray(choice - self.first_pair[:-1], self.place_type)

    def choice_at(self, places: Ints) -> Ints:
        return np.add(self.first_pair[:-1], places, dtype=np.int32)

    def is_policy(self, policy: Floats) -> bool:
        return _are_distributions(policy, self.first_pair)

    def any_per_state(self, by_pair: Bools) -> Bools:
        return np.logical_or.reduceat(by_pair, self.first_pair[:-1])

    def moves_and_reset(self, pairs: Ints, values: Floats) -> tuple[Sparse, Floats | float]:
        """The probabilities in those rows of the kernel, and what the rest of each row makes of `values`."""
        return self.kernel[pairs], 0.0

    def unsigned(self, rows: Sparse) -> Sparse:
        """The size of each entry, for some rows of the kernel."""
        return rows

    def mean_rows(self, policy: Floats, rows: Sparse) -> Sparse:
        """Each state's mean of its pairs' `rows`, under `policy`. They may be dense."""
        used = (policy > 0).nonzero()[0]
        if len(used) == self.size and (policy[used] == 1).all():
            return rows[used]
        return self.averaging(policy) @ rows

    def mean_payoffs(self, policy: Floats) -> Floats:
        """(S, 1 + d)."""
        return _dense(self.averaging(policy) @ self.paid)

    def averaging(self, policy: Floats) -> Sparse:
        """(S, pairs): it takes the mean over each state's pairs, under `policy`."""
        pairs = (policy > 0).nonzero()[0]
        first = offsets_of(np.bincount(self.pair_state[pairs], minlength=self.size))
        return sparse.csr_array((policy[pairs], pairs, first), shape=(self.size, len(policy)))


@dataclass(frozen=True, eq=False)
class Stepwise(Layout):
    """The tables hold each distinct step once, one below another. `start` is that of step 0.

    A choice gives state s of step t, at t·S + s, the place of its action. A policy gives each pair of each step a
    probability. That takes 8·A times the memory, so a deterministic policy stays a choice.
    """

    first_state: Ints  # (H,): the place in `first_pair` of each step's state 0

    @property
    def points(self) -> int:
        return len(self.first_state) * len(self.start)

    @cached_property
    def _first_row(self) -> Ints:
        """(H + 1,): where each step begins in a policy."""
        return offsets_of(self.first_pair[self.first_state + len(self.start)] - self.first_pair[self.first_state])

    @property
    def policy_size(self) -> int:
        return int(self._first_row[-1])

    @cached_property
    def shifts(self) -> Ints:
        """(H,): at step t, a policy has the probability of a pair at pair + shifts[t]."""
        return self._first_row[:-1] - self.first_pair[self.first_state]

    @cached_property
    def extents(self) -> Ints:
        """(H,): at step t, no policy has got beyond the first extents[t] states, so passes skip the rest.

        That saves much where states are numbered as a search from the start finds them, as in PRISM models.
        """
        furthest = np.append(-1, np.maximum.accumulate(self.kernel.indices))[self.kernel.indptr[self.first_pair]]
        extents = [int(np.flatnonzero(self.start)[-1]) + 1]
        for first in self.first_state[:-1].tolist():
            extents.append(int(furthest[first + extents[-1]]) + 1)
        return np.array(extents)

    @staticmethod
    def is_choice(policy: Scalars) -> bool:
        return policy.dtype.kind == "u"

    def places_of(self, choice: Ints) -> Ints:
        return choice

    def choice_at(self, places: Ints) -> Ints:
        return places

    def playing(self, choice: Ints) -> Scalars:
        return choice

    def is_policy(self, policy: Scalars) -> bool:
        size = len(self.start)
        if self.is_choice(policy):
            by_step = zip(self.first_state, policy.reshape(-1, size), strict=True)
            return all((places < self.actions[first : first + size]).all() for first, places in by_step)
        by_step = zip(self.first_state, self.shifts, strict=True)
        return all(
            _are_distributions(policy, self.first_pair[first : first + size + 1] + shift)
            for first, shift in by_step
        )


def _are_distributions(policy: Floats, first: Ints) -> bool:
    """Whether each policy[first[i] : first[i + 1]] is one, to within rounding."""
    piece = policy[first[0] : first[-1]]
    sums = np.add.reduceat(piece, first[:-1] - first[0])
    return bool(piece.min() >= 0 and (np.abs(sums - 1) <= EPS * (first[1:] - first[:-1])).all())
