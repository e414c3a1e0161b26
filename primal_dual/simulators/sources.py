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
from cmdp_lp.numbers.arrays import Floats, Ints, Sparse
from cmdp_lp.progress import Listener, Progress
from primal_dual.simulators import sampling

if TYPE_CHECKING:
    from primal_dual.simulators.rollouts import AliasTable

Sampler = Callable[[int, int, np.random.Generator], int]

SIMULATED_STEPS = 10**11  # of one run, where each step is really made


def draw(chances: Floats, rng: np.random.Generator) -> int:
    """One index. `rng.choice` takes several times as long."""
    sums = chances.cumsum()
    return int(sums.searchsorted(rng.random() * sums[-1], "right"))


class KernelSource:
    max_queries = np.inf

    def __init__(self, model: CMDP) -> None:
        self._steps = model.steps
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
        return sampling.tallies(self._steps[step].kernel, draws, rng)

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


def _many(count: int) -> str:
    return f"{count:.3g}" if count < 10**300 else "more than 1e300"
