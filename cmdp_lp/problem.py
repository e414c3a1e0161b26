"""The one form that every solver sees, and the way back from it.

    maximise  x·payoffs[:, 0]   subject to   x·payoffs[:, i] ≥ limits[i − 1],   x ≥ 0,
    Σ_a x(s', a) − γ Σ_{s,a} kernel(s'|s, a) x(s, a) = start(s')   for each state s'.

A horizon is unrolled into one layer of states per step. With discount 1 the terminal states are left out. In
both cases rows of the kernel may sum to less than 1, and every policy ends, so nothing else has to change.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from cmdp_lp.arrays import EPS, Bools, Floats, Ints, Sparse, by_column, offsets_of, owners
from cmdp_lp.errors import InputError, shown
from cmdp_lp.graphs import reachable, state_graph, state_on_endless_loop

if TYPE_CHECKING:
    from cmdp_lp.model import CMDP


@dataclass(frozen=True, eq=False)
class Problem:
    first_pair: Ints  # (S + 1,)
    kernel: Sparse  # (pairs, S)
    discount: float
    payoffs: Floats  # (pairs, 1 + d)
    limits: Floats  # (d,)
    start: Floats  # (S,)
    known_duration: float | None  # None where it has to be computed: discount 1 without a horizon
    layered: bool  # every transition leads to a later state
    points: Ints  # the model's decision point for each state
    rows: Ints  # the model's decision row for each pair

    @property
    def size(self) -> int:
        return len(self.start)

    @cached_property
    def pair_state(self) -> Ints:
        return owners(self.first_pair)

    @cached_property
    def duration(self) -> float:
        """An upper bound on E Σ_t γ^t, over all policies and starting states."""
        if self.known_duration is not None:
            return self.known_duration
        from cmdp_lp.certificate import longest_duration

        return longest_duration(self)

    @property
    def doubt(self) -> float:
        """The relative amount by which the bounds of an unfinished solve are widened for rounding."""
        return 1e-8 + 1000 * EPS * self.duration

    @cached_property
    def scales(self) -> Floats:
        """The greatest size of each payoff, or 1 where it is as good as 0."""
        sizes = by_column(np.maximum, np.abs(self.payoffs))
        return np.where(sizes > 1e-200, sizes, 1.0)

    @cached_property
    def _actions(self) -> int:
        """The number in every state, where a table of states by actions is the faster form; otherwise 0."""
        actions = int(self.first_pair[1])
        suits = self.size > 100 * actions and (np.diff(self.first_pair) == actions).all()
        return actions if suits else 0

    def per_state(self, by_pair: Floats) -> Floats:
        return np.add.reduceat(by_pair, self.first_pair[:-1])

    def best_per_state(self, by_pair: Floats) -> Floats:
        if self._actions:
            return reduce(np.maximum, by_pair.reshape(-1, self._actions).T)
        return np.maximum.reduceat(by_pair, self.first_pair[:-1])

    def first_where(self, marked: Bools) -> Ints:
        """Each state's first marked pair; every state must have one."""
        pairs = marked.nonzero()[0]
        return pairs if len(pairs) == self.size else pairs[pairs.searchsorted(self.first_pair[:-1])]

    def greedy(self, by_pair: Floats) -> Ints:
        return self.first_where(by_pair >= self.best_per_state(by_pair)[self.pair_state])

    def playing(self, choice: Ints) -> Floats:
        """The probability of each pair under the policy that takes pair `choice[s]` in state s."""
        policy = np.zeros(len(self.payoffs))
        policy[choice] = 1.0
        return policy

    def averaging(self, policy: Floats) -> Sparse:
        """(S, pairs): it takes the mean over each state's pairs, under `policy`."""
        pairs = (policy > 0).nonzero()[0]
        first = offsets_of(np.bincount(self.pair_state[pairs], minlength=self.size))
        return sparse.csr_array((policy[pairs], pairs, first), shape=(self.size, len(policy)))

    def policy_of(self, occupancy: Floats, otherwise: Ints) -> Floats:
        """π(a|s) = x(s, a) / Σ_a x(s, a), and the pair `otherwise[s]` where s is never visited."""
        visits = self.per_state(occupancy)
        policy: Floats = occupancy / np.where(visits > 0, visits, 1.0)[self.pair_state]
        policy[otherwise[visits <= 0]] = 1.0
        return policy

    def keeping(self, states: Bools) -> "Problem":
        if states.all():
            return self
        pairs = states[self.pair_state]
        return replace(
            self,
            first_pair=offsets_of(np.diff(self.first_pair)[states]),
            kernel=self.kernel[np.flatnonzero(pairs)][:, np.flatnonzero(states)],
            payoffs=self.payoffs[pairs],
            start=self.start[states],
            points=self.points[states],
            rows=self.rows[pairs],
        )


def unpruned(model: "CMDP") -> Problem:
    """The problem with a state for every decision point, reachable or not."""
    decisions, steps, factor = model.decisions, model.steps, model.exact_discount
    points, timed = len(decisions.first_row) - 1, model.horizon is not None
    duration = None if factor == 1 else 1 / max(float(1 - factor), 1e-300)
    if timed:
        tables = {stage: model.payoffs(stage) for stage in set(steps)}
        kernel, payoffs = _unrolled(model), np.concatenate([tables[stage] for stage in steps])
        duration = min(len(steps), duration or np.inf)
    else:
        kernel, payoffs = steps[0].kernel, model.payoffs(steps[0])
    start = np.zeros(points)
    start[: len(model.states)] = model.initial
    identity = np.arange(points), np.arange(len(payoffs))
    return Problem(
        decisions.first_row,
        kernel,
        model.discount,
        payoffs,
        model.signed_limits,
        start,
        duration,
        timed,
        *identity,
    )


def canonical(model: "CMDP") -> Problem:
    """The problem on the states that some policy can reach."""
    problem = unpruned(model)
    if not problem.start.all():
        problem = problem.keeping(reachable(state_graph(problem.kernel, problem.first_pair), problem.start > 0))
    return problem if problem.known_duration is not None else _until_terminal(model, problem)


def _unrolled(model: "CMDP") -> Sparse:
    steps, size = model.steps, len(model.states)
    moving = [stage.kernel for stage in steps[:-1]]
    lengths = np.concatenate([*(np.diff(kernel.indptr) for kernel in moving), np.zeros(len(steps[-1].added), int)])
    data = np.concatenate([np.zeros(0), *(kernel.data for kernel in moving)])
    later = (kernel.indices.astype(np.int32) + size * (step + 1) for step, kernel in enumerate(moving))
    indices = np.concatenate([np.zeros(0, np.int32), *later])
    parts = data, indices, offsets_of(lengths).astype(np.int32)
    return sparse.csr_array(parts, shape=(len(lengths), size * len(steps)))


def _until_terminal(model: "CMDP", problem: Problem) -> Problem:
    paying = problem.best_per_state(np.abs(problem.payoffs).max(axis=1)) > 0
    live = reachable(state_graph(problem.kernel, problem.first_pair).T.tocsr(), paying)
    looping = state_on_endless_loop(problem.kernel, problem.first_pair, ~live)
    if looping is not None:
        raise InputError(
            f"With discount 1 every policy must end, but one can return to state "
            f"{shown(model.states[problem.points[looping]])} for ever. Give a discount below 1, or a horizon."
        )
    if not live.any():  # nothing is ever paid, so the first step says it all
        return replace(problem, discount=0.0, known_duration=1.0)
    return problem.keeping(live)
