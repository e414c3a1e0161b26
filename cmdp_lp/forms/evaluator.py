"""The values of the policies of one flat problem: for every pair, and for many policies at once."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from cmdp_lp.certificates.flat import LONG, ChainBounds, Values, guessed_values, mixed, mixture_values
from cmdp_lp.linalg.chains import Chains
from cmdp_lp.linalg.methods import BATCHED_STATES, DENSE_STATES
from cmdp_lp.numbers.arrays import Floats, Sparse, offsets_of
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.problems.problem import Problem

_BATCH_ENTRIES = 4_000_000  # of the largest table in a batch of policies, which bounds the memory
_CERTIFIED_ENTRIES = 50_000  # the same for the certificate, whose many tables should stay in the cache
_SEVERAL_POLICIES = 4  # from which judging them together is quicker
_MANY_POLICIES = 100  # and from which that outweighs sharper bounds, or the calls for each layer
_AGES = 1e6  # steps, beyond which LAPACK would lose the digits of an exit


class Evaluator:
    """For one problem. A policy gives each pair a probability, and K policies are a (K, pairs) array."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        has_rare_exit = problem.exits is not None and _AGES < problem.duration < np.inf
        self._chains = Chains(problem, "components" if has_rare_exit else None)
        self._latest: Floats | None = None  # the last policy's values, from which iterative methods start

    def certified(self, policies: Floats, weights: Floats, guesses: Floats | None = None) -> Values:
        """Many policies of a small or layered problem are judged together, wherever that gives fine bounds."""
        problem = self.problem
        bounds = ChainBounds(self._chains)
        is_sharper_alone = problem.duration > LONG or problem.exits is not None
        fewest = _MANY_POLICIES if is_sharper_alone or problem.layered else _SEVERAL_POLICIES
        if len(policies) < fewest or not (problem.size <= DENSE_STATES or problem.layered):
            return mixture_values(bounds, weights, policies)
        entries = _CERTIFIED_ENTRIES * (4 if problem.layered else 1)  # there a batch makes calls for each layer
        parts = []
        for batch in _slices(len(policies), entries // problem.payoffs.size):
            judged = partial(guessed_values, problem, weights[batch], policies[batch])
            together = None
            if guesses is not None and np.isfinite(guesses[batch]).all():
                together = judged(guesses[batch])
            together = together or judged(self._many_state_values(policies[batch]))
            parts.append(together or mixture_values(bounds, weights[batch], policies[batch]))
        return mixed(np.ones(len(parts)), parts)

    def intervals(self, policies: Floats, weights: Floats) -> list[Interval]:
        values = self.certified(policies, weights)
        return list(map(Interval.around, values.totals, values.errors))

    def occupancy(self, policy: Floats) -> Floats:
        """(pairs,): the expected discounted number of visits."""
        occupancy: Floats = self.visits(policy)[self.problem.pair_state] * policy
        return occupancy

    def visits(self, policy: Floats) -> Floats:
        """(S,): the same for states."""
        return self._chains.of(policy).visits()

    def state_values(self, policy: Floats) -> Floats:
        """(S, 1 + d): V^π."""
        payoffs = self.problem.per_state(policy[:, None] * self.problem.payoffs)
        self._latest = self._chains.of(policy).values(payoffs, self._latest)
        return self._latest

    def q_values(self, policy: Floats) -> Floats:
        """(pairs, 1 + d): Q^π."""
        problem = self.problem
        kernel = self._chains.dense_kernel if self._chains.method == "dense" else problem.kernel
        q_values: Floats = problem.payoffs + problem.discount * (kernel @ self.state_values(policy))
        return q_values

    def many_q_values(self, policies: Floats) -> tuple[Floats, Floats]:
        """(K, pairs, 1 + d): each Q^π. And for each payoff a bound on the error, from the Bellman residual."""
        problem = self.problem
        pairs, signals = problem.payoffs.shape
        q_values = np.empty((len(policies), pairs, signals))
        residual = np.zeros(signals)
        for batch in self._batches(len(policies)):
            values = self._many_state_values(policies[batch])
            q_values[batch] = problem.payoffs + one_step_on(problem, values)
            missed = np.abs(policy_means(problem, policies[batch], q_values[batch]) - values)
            residual = np.maximum(residual, missed.max(axis=(0, 1)))
        return q_values, problem.duration * residual

    def many_totals(self, policies: Floats) -> Floats:
        """(K, 1 + d): each policy's values from the start, with no bound on their error."""
        batches = self._batches(len(policies))
        return np.concatenate([self.problem.start @ self._many_state_values(policies[each]) for each in batches])

    @property
    def _is_small(self) -> bool:
        chains = self._chains
        is_dense = chains.method == "dense" and not chains.band
        return is_dense and not self.problem.layered and self.problem.size <= BATCHED_STATES

    def _batches(self, count: int) -> list[slice]:
        pairs, signals = self.problem.payoffs.shape
        return _slices(count, _BATCH_ENTRIES // (pairs * (self.problem.size if self._is_small else signals)))

    def _many_state_values(self, policies: Floats) -> Floats:
        """(K, S, 1 + d), for one batch."""
        problem = self.problem
        if problem.layered:
            return self._by_backward_induction(policies)
        if not self._is_small:
            return np.array([self.state_values(policy) for policy in policies])
        averaging = _averaging(problem, policies)
        shape = len(policies), problem.size, -1
        systems = (averaging @ self._chains.dense_kernel).reshape(shape)
        systems *= -problem.discount
        systems += np.identity(problem.size)
        return np.linalg.solve(systems, (averaging @ problem.payoffs).reshape(shape))

    def _by_backward_induction(self, policies: Floats) -> Floats:
        problem = self.problem
        assert problem.layers is not None
        values = np.zeros((problem.size, len(policies), problem.payoff_count))
        for low, high in reversed(list(pairwise(problem.layers))):
            first = problem.first_pair[low : high + 1]
            pairs = slice(first[0], first[-1])
            ahead = (problem.kernel[pairs] @ values.reshape(problem.size, -1)).reshape(-1, *values.shape[1:])
            q_values = problem.payoffs[pairs, None] + problem.discount * ahead
            values[low:high] = np.add.reduceat(policies.T[pairs, :, None] * q_values, first[:-1] - first[0])
        return values.swapaxes(0, 1)


def _slices(count: int, size: int) -> list[slice]:
    return [slice(low, low + max(size, 1)) for low in range(0, count, max(size, 1))]


def _averaging(problem: Problem, policies: Floats) -> Sparse:
    """(K·S, pairs): `Problem.averaging` for each policy, one below another."""
    count, pairs = policies.shape
    first = offsets_of(np.tile(problem.actions, count))
    return sparse.csr_array((policies.ravel(), np.tile(np.arange(pairs), count), first), (len(first) - 1, pairs))


def policy_means(problem: Problem, policies: Floats, by_pair: Floats) -> Floats:
    """(K, S, n): Σ_a π(a|s)·x(s, a), for K policies and (K, pairs, n) or (pairs, n) values x."""
    return np.add.reduceat(policies[..., None] * by_pair, problem.first_pair[:-1], axis=1)


def one_step_on(problem: Problem, by_state: Floats) -> Floats:
    """(K, pairs, n): γ·P·V, for (K, S, n) values V."""
    count, size, signals = by_state.shape
    ahead = problem.discount * (problem.kernel @ by_state.swapaxes(0, 1).reshape(size, -1))
    return np.ascontiguousarray(ahead.reshape(-1, count, signals).swapaxes(0, 1))
