"""Where a simulator's next states come from: a model's kernel, or a user's function."""

import numbers
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from cmdp_lp.errors import InputError, shown
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.numbers.arrays import Floats, Ints, Sparse, owners
from cmdp_lp.progress import Listener, Progress
from primal_dual.simulators.task import Task

if TYPE_CHECKING:
    from primal_dual.simulators.rollouts import AliasTable

Sampler = Callable[[int, int, np.random.Generator], int]

SIMULATED_STEPS = 10**11  # of one run, where each step is really made
_NUMPY_IS_RIGHT_UP_TO = 1e14  # above about 1e15 trials, NumPy's binomial is distorted
_NORMAL_FROM = 1e7  # variance
_SUPPLY_DEPTH = 4096  # draws of one pair
_SUPPLY_ENTRIES = 4_000_000  # of all pairs


def draw(chances: Floats, rng: np.random.Generator) -> int:
    """One index. `rng.choice` takes several times as long."""
    sums = chances.cumsum()
    return int(sums.searchsorted(rng.random() * sums[-1], "right"))


class KernelSource:
    max_queries = np.inf

    def __init__(self, model: CMDP) -> None:
        self._steps = model.posed.steps
        self._discount = model.discount

    def require(self, queries: int, advice: str) -> None:
        """Refuse a run that would make this many queries one by one."""
        if queries > SIMULATED_STEPS:
            raise InputError(
                f"Too large: the run needs {_many(queries)} simulator steps, and the limit is "
                f"{SIMULATED_STEPS:.0e}. {advice}."
            )

    def next_states(self, step: int, pair: int, count: int, rng: np.random.Generator) -> Ints:
        kernel = self._steps[step].kernel
        low, high = kernel.indptr[pair : pair + 2].tolist()
        sums = kernel.data[low:high].cumsum()
        states: Ints = kernel.indices[low + sums.searchsorted(rng.random(count) * sums[-1], "right")]
        return states

    def tallies(self, step: int, draws: Floats, rng: np.random.Generator, progress: Listener) -> Sparse:
        """How often each outcome comes up in each pair's own number of `draws`, at a cost that is free of it.

        A multinomial is a chain of binomials. They are taken over the support only, rarest outcome first, so that
        each has p ≤ 1/2 and the remainder goes to the likeliest outcome.
        """
        kernel = self._steps[step].kernel
        starts = kernel.indptr[:-1]
        lengths = np.diff(kernel.indptr)
        order = np.lexsort((kernel.data, owners(kernel.indptr)))
        left = draws.copy()
        mass = np.add.reduceat(kernel.data, starts)
        counts = np.empty(kernel.nnz)
        rows = np.arange(len(starts))
        for position in range(int(lengths.max()) - 1):
            rows = rows[lengths[rows] > position + 1]
            entries = order[starts[rows] + position]
            counts[entries] = _binomial(left[rows], kernel.data[entries] / mass[rows], rng)
            left[rows] -= counts[entries]
            mass[rows] -= kernel.data[entries]
        counts[order[starts + lengths - 1]] = left
        estimate = kernel.copy()
        estimate.data = counts
        estimate.eliminate_zeros()
        return estimate

    def discounted_sums(
        self, policy: Floats, pairs: Ints, length: int, payoffs: Floats, rng: np.random.Generator
    ) -> Floats:
        """Σ_{t < length} γ^t payoffs, along one rollout from each of `pairs`."""
        from primal_dual.simulators.rollouts import alias_table, discounted_sums

        choices = alias_table(self._steps[0].first_pair, policy, np.arange(len(policy)))
        payoffs = np.array(payoffs, float, order="C")  # one array type, so that the loop is compiled once
        return discounted_sums(self._moves, choices, pairs.astype(np.int64), length, self._discount, payoffs, rng)

    @cached_property
    def _moves(self) -> "AliasTable":
        from primal_dual.simulators.rollouts import alias_table

        kernel = self._steps[0].kernel
        return alias_table(kernel.indptr, kernel.data, kernel.indices)


class FunctionSource:
    """Every state has every action, so pair s·A + a is (s, a)."""

    def __init__(self, sample: Sampler, task: CMDP, max_queries: int) -> None:
        self._sample = sample
        self.max_queries: float = max_queries
        self._discount = task.discount
        self._states = len(task.states)
        self._actions = len(task.actions)

    def require(self, queries: int, advice: str) -> None:
        if queries > self.max_queries:
            raise InputError(
                f"The run needs {_many(queries)} samples, which is more than {self.max_queries:,} calls of the "
                f"sampling function. {advice}, or raise max_queries."
            )

    def next_states(self, step: int, pair: int, count: int, rng: np.random.Generator) -> Ints:
        return np.array([self._next_state(pair, rng) for _ in range(count)])

    def tallies(self, step: int, draws: Floats, rng: np.random.Generator, progress: Listener) -> Sparse:
        self.require(int(draws.sum()), "Set a smaller N")
        counts = sparse.lil_array((len(draws), self._states))
        for pair, wanted in enumerate(draws.astype(int).tolist()):
            progress(Progress("sampling", pair / len(draws)))
            for target, count in Counter(self._next_state(pair, rng) for _ in range(wanted)).items():
                counts[pair, target] = count
        return counts.tocsr()

    def discounted_sums(
        self, policy: Floats, pairs: Ints, length: int, payoffs: Floats, rng: np.random.Generator
    ) -> Floats:
        thresholds = policy.reshape(self._states, self._actions).cumsum(axis=1)
        sums = np.zeros((len(pairs), payoffs.shape[1]))
        for step in range(length):
            sums += self._discount**step * payoffs[pairs]
            states = np.array([self._next_state(pair, rng) for pair in pairs.tolist()])
            rows = thresholds[states]
            pairs = states * self._actions + (rows <= rng.random((len(rows), 1)) * rows[:, -1:]).sum(axis=1)
        return sums

    def _next_state(self, pair: int, rng: np.random.Generator) -> int:
        state, action = divmod(pair, self._actions)
        target = self._sample(state, action, rng)
        if not (isinstance(target, numbers.Integral) and 0 <= target < self._states):
            raise InputError(
                f"State {state}, action {action}: the sampling function returned {shown(target)}, "
                f"which is not a state from 0 to {self._states - 1}."
            )
        return int(target)


Source = KernelSource | FunctionSource


class Supply:
    """Next states that are drawn ahead, for a compiled loop that makes one query at each step.

    A loop takes a next state of (s, a) by lowering `left[s, a]` by 1, and reading `states[s, a, left[s, a]]`.

    Where none is left it asks for a `refill`. Only what it took counts as queries, once it calls `settle`. The
    draws of one pair are independent of each other and of the loop, so it cannot tell them from fresh ones.
    """

    def __init__(self, task: Task, source: Source, rng: np.random.Generator, count: Callable[[int], None]) -> None:
        if task.horizon is not None:
            raise InputError("A supply of next states needs a model without a horizon.")
        may_draw_ahead = isinstance(source, KernelSource)  # a user's function is called only for what is needed
        depth = max(1, min(_SUPPLY_DEPTH, _SUPPLY_ENTRIES // task.available.size)) if may_draw_ahead else 1
        self.states = np.zeros((*task.shape, depth), np.int64)
        self.left = np.zeros(task.shape, np.int64)
        self._pairs = task.available.cumsum().reshape(task.shape) - 1
        self._source = source
        self._rng = rng
        self._count = count
        self._uncounted = 0

    def refill(self, state: int, action: int) -> None:
        depth = self.states.shape[-1]
        self.states[state, action] = self._source.next_states(0, int(self._pairs[state, action]), depth, self._rng)
        self._uncounted += depth - int(self.left[state, action])
        self.left[state, action] = depth

    def settle(self) -> None:
        taken = self._uncounted - int(self.left.sum())
        self._uncounted -= taken
        self._count(taken)


def _binomial(trials: Floats, chance: Floats, rng: np.random.Generator) -> Floats:
    """Exact up to 1e14 trials. Beyond, within about 1e-7 in total variation, by one of two limits.

    A small variance then means p < 1e-7, where the Poisson law is within p. A large one allows the normal law
    with its skewness correction, whose error is of order 1/variance.
    """
    counts = np.empty(len(trials))
    mean = trials * chance
    variance = mean * (1 - chance)
    plain = trials <= _NUMPY_IS_RIGHT_UP_TO
    counts[plain] = rng.binomial(trials[plain].astype(np.int64), chance[plain])
    if not plain.all():
        rare = ~plain & (variance < _NORMAL_FROM)
        wide = ~plain & (variance >= _NORMAL_FROM)
        counts[rare] = rng.poisson(mean[rare])
        z = rng.standard_normal(np.count_nonzero(wide))
        counts[wide] = np.rint(mean[wide] + z * np.sqrt(variance[wide]) + (1 - 2 * chance[wide]) * (z * z - 1) / 6)
    return counts


def _many(count: int) -> str:
    return f"{count:.3g}" if count < 10**300 else "more than 1e300"
