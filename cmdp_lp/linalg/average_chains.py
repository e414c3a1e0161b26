"""The linear systems of one policy of an AverageProblem.

Its settled states solve (I − P + 1·anchorᵀ) v = x, which is as well conditioned as the chain mixes, however rarely
the anchor is visited. The states before them are a chain that ends, like any other.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from cmdp_lp.linalg.chains import RESIDUAL, Chains, SparseChain, converges
from cmdp_lp.linalg.dense import stationary
from cmdp_lp.linalg.krylov import iterate
from cmdp_lp.linalg.methods import BATCHED_STATES, DENSE_STATES, ITERATION_WORK
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints, Sparse, by_column
from cmdp_lp.problems.graphs import reachable, recurrent_classes
from cmdp_lp.problems.looping import TYPICAL_DURATION, AverageProblem
from cmdp_lp.problems.problem import Problem

_LEAK = 1e-12
_DRAIN = 1e-3  # the leak of a preconditioner, which must not magnify a constant much
_SPLITTING = 1e8  # steps to mix, from which refinement gains few digits
_SLOW = 1e4  # steps to mix, from which solving for the shares of the time loses too many digits
_REFINEMENTS = 8
_KRYLOV_STEPS = 120  # and as many more as would cost what LU does


class AverageChains:
    precision = 16 * EPS

    def __init__(self, problem: AverageProblem) -> None:
        self.problem = problem
        first = problem.first_settled
        pairs = problem.first_pair[first]
        passing = Problem(
            first_pair=problem.first_pair[: first + 1],
            kernel=problem.moves[:pairs, :first],
            discount=1.0,
            paid=problem.payoffs[:pairs],
            limits=problem.limits,
            start=problem.start[:first],
            duration=TYPICAL_DURATION,
        )
        self.passing = Chains(passing)
        leaky = Problem(
            first_pair=problem.first_pair[first:] - pairs,
            kernel=problem.moves[pairs:, first:],
            discount=1 - _LEAK,
            paid=problem.payoffs[pairs:],
            limits=problem.limits,
            start=problem.start[first:],
            duration=1 / _LEAK,
        )
        # With sparse limits there are many chains to solve, and they repay compiled code sooner.
        self.is_small = leaky.size <= (BATCHED_STATES if problem.has_sparse_limits else DENSE_STATES)
        self.settled = Chains(leaky, "components" if self.is_small else "sweeps")
        self.anchors, self.component = np.unique(problem.anchor - first, return_inverse=True)
        self.summing = sparse.csr_array((np.ones(leaky.size), (self.component, np.arange(leaky.size))))
        self.settling = problem.resets[:pairs, first:]
        self.anchored = sparse.eye_array(leaky.size, format="csr") + sparse.csr_array(
            (np.ones(leaky.size), (np.arange(leaky.size), problem.anchor - first)), shape=(leaky.size, leaky.size)
        )


class AverageChain:
    def __init__(self, chains: AverageChains, policy: Floats) -> None:
        problem = chains.problem
        first = problem.first_settled
        self._chains = chains
        self._first = first
        self.is_split = False  # its parts meet too rarely for floating point, so its values are only a guide
        self._mixing_time = 0.0  # as far as refinement has shown it
        self._passing = chains.passing.of(policy[: problem.first_pair[first]])
        pairs = problem.first_pair[first]
        self._moves = chains.settled.problem.mean_rows(policy[pairs:], chains.settled.problem.kernel)
        self._settling = chains.passing.problem.mean_rows(policy[:pairs], chains.settling)

    @cached_property
    def _system(self) -> Sparse:
        return self._chains.anchored - self._moves

    def reached(self) -> Bools:
        passed = self._passing.reached()
        return np.concatenate([passed, reachable(self._moves, self._settling.T @ passed.astype(float) > 0)])

    def values(self, payoffs: Floats, guess: Floats | None = None, residual: float = 0.0) -> Floats:
        first = self._first
        settled = self._solve(payoffs[first:], None if guess is None else guess[first:], transposed=False)
        # Where nothing is paid in the recurrent class, the average is 0 exactly, and not a rounding error.
        chains = self._chains
        settled[chains.anchors] *= chains.summing @ (np.abs(payoffs[first:]) * self._is_recurrent[:, None]) > 0
        before = self._passing.values(payoffs[:first] + self._settling @ settled)
        return np.concatenate([before, settled])

    def visits(self, guess: Floats | None = None, residual: float = 0.0) -> Floats:
        before = self._passing.visits()
        settling = self._settling.T @ before
        chains = self._chains
        chances = (chains.summing @ settling)[chains.component]
        if not self.is_eliminated:
            shares = self._solve(settling[:, None], None, transposed=True)[:, 0]
        # Elimination never subtracts, so it keeps every digit however rarely the parts of a chain meet.
        if self.is_eliminated:  # also if that solve has just shown that sweeps will not do
            shares = chances * self._lasting_shares
        elif self._mixing_time > _SLOW and chains.is_small:
            for component in range(len(chains.anchors)):
                states = np.flatnonzero(self._is_recurrent & (chains.component == component))
                shares[states] = chances[states] * stationary(self._moves[states][:, states].toarray())
        return np.concatenate([before, np.maximum(shares, 0.0) * self._is_recurrent])

    @property
    def is_slow(self) -> bool:
        """Whether its values have lost digits that its visits keep."""
        return self._mixing_time > _SPLITTING / 10

    @property
    def is_eliminated(self) -> bool:
        return not self._chains.is_small and self._can_eliminate

    @cached_property
    def _is_recurrent(self) -> Bools:
        return recurrent_classes(self._moves) >= 0

    def _solve(self, right: Floats, guess: Floats | None, transposed: bool) -> Floats:
        if self._chains.settled.method == "sweeps":
            if (solution := self._swept(right, guess, transposed)) is not None:
                return solution
            self._chains.settled.give_up(self._moves)
        if not self._chains.is_small and self._leaky.fills_in():
            if (solution := self._iterated(right, guess, transposed)) is not None:
                return solution
            self._chains.settled.give_up(self._moves)
        return self._refined(right, transposed)

    def _swept(self, right: Floats, guess: Floats | None, transposed: bool) -> Floats | None:
        """Relative value iteration, for all columns at once. None unless the chain mixes fast."""
        system = self._system.T if transposed else self._system
        solution = (right if guess is None else guess).copy()

        def sweep() -> float:
            change = right - system @ solution
            np.add(solution, change, out=solution)
            size = np.abs(solution).sum(axis=0) if transposed else by_column(np.maximum, np.abs(solution))
            return float((by_column(np.maximum, np.abs(change)) / (size + 1e-300)).max())

        return solution if converges(sweep, RESIDUAL) else None

    def _iterated(self, right: Floats, guess: Floats | None, transposed: bool) -> Floats | None:
        system = self._system.T if transposed else self._system
        as_costly_as_lu = self._chains.settled.structure.band_work / (ITERATION_WORK * system.nnz)
        steps = _KRYLOV_STEPS + int(min(as_costly_as_lu, 2000))
        starts = right + right.mean(axis=0) if guess is None else guess  # from a single state it breaks down
        draining = SparseChain(self._chains.settled, self._moves, np.full(len(right), _DRAIN))
        precondition = draining.preconditioner(transposed)
        columns = []
        for target, start in zip(right.T, starts.T):
            found = iterate(system, target, start, AverageChains.precision, steps, precondition)
            # Transposed, an anchor's row sums all the shares, and keeps the rounding of that sum.
            rounding = AverageChains.precision * np.abs(found.solution).sum() if transposed else 0.0
            if not (found.has_converged or np.abs(target - system @ found.solution).max() <= rounding):
                return None
            columns.append(found.solution)
        return np.array(columns).T

    def _refined(self, right: Floats, transposed: bool) -> Floats:
        """The factors are those of a chain with a slight leak, which refinement takes out again if it can."""
        system = self._system.T if transposed else self._system
        solution: Floats = self._factored(right, transposed)
        for _ in range(_REFINEMENTS):
            correction = self._factored(right - system @ solution, transposed)
            change = (np.abs(correction).max(axis=0) / (np.abs(solution).max(axis=0) + 1e-300)).max()
            self._mixing_time = max(self._mixing_time, change / _LEAK)
            if change > 0.1:
                self.is_split = True
                break
            solution = solution + correction
            if change < 1e-8:
                break
        return solution

    def _factored(self, right: Floats, transposed: bool) -> Floats:
        if not self._chains.is_small:
            return self._by_leaky_chain(right, transposed)
        return np.asarray(lapack.dgetrs(*self._dense_factors, right, trans=int(transposed))[0])

    @cached_property
    def _dense_factors(self) -> tuple[Floats, Ints]:
        factors, pivots, _ = lapack.dgetrf((self._system + _LEAK * self._moves).toarray())
        return factors, pivots

    @cached_property
    def _leaky(self) -> SparseChain:
        return SparseChain(self._chains.settled, self._moves, np.full(self._moves.shape[0], _LEAK))

    @cached_property
    def _lasting(self) -> SparseChain:
        return SparseChain(self._chains.settled, self._moves, np.zeros(self._moves.shape[0]))

    @property
    def _can_eliminate(self) -> bool:
        settled = self._chains.settled
        if settled.method == "sweeps" or self._lasting.fills_in():
            return False
        return settled.method != "dense"  # to which `fills_in` may just have moved on

    @cached_property
    def _lasting_shares(self) -> Floats:
        return self._time_in(self._lasting, self._is_recurrent)[:, 0]

    @cached_property
    def _shares(self) -> Floats:
        return self._time_in(self._leaky, np.isin(np.arange(self._moves.shape[0]), self._chains.anchors))

    def _time_in(self, chain: SparseChain, starts: Bools) -> Floats:
        """(states, 1): the shares of the time in each component, from those states."""
        visits = chain.factors.solve(starts[:, None].astype(float), transposed=True)
        return np.asarray(visits / (self._chains.summing @ visits)[self._chains.component])

    def _by_leaky_chain(self, right: Floats, transposed: bool) -> Floats:
        """That chain magnifies a constant by 1/leak, so each component's constant is taken out and put back."""
        chains = self._chains
        if transposed:
            masses = chains.summing @ right
            balanced = right.copy()
            balanced[chains.anchors] -= masses
            flows = self._leaky.factors.solve(balanced, transposed=True)
            return np.asarray(flows + self._shares * (masses - chains.summing @ flows)[chains.component])
        averages = chains.summing @ (self._shares * right)
        biases = self._leaky.factors.solve(right - averages[chains.component])
        return np.asarray(biases + (averages - biases[chains.anchors])[chains.component])


class PreciseAverageChain(AverageChain):
    """Its values keep their digits even if it is split. Planning does better to pass over such a chain."""

    def _solve(self, right: Floats, guess: Floats | None, transposed: bool) -> Floats:
        if transposed or not self.is_eliminated:
            solution = super()._solve(right, guess, transposed)
            if transposed or self._mixing_time < _SPLITTING or not self._can_eliminate:
                return solution
        chains = self._chains
        averages = chains.summing @ (self._lasting_shares[:, None] * right)
        biases = self._until_busiest.factors.solve(right - averages[chains.component])
        return np.asarray(biases + (averages - biases[chains.anchors])[chains.component])

    def shares(self) -> Floats:
        """Of the time, at each settled state, once it is known that the chain `is_eliminated`."""
        return self._lasting_shares

    def visits_until_busiest(self, start: Floats) -> Floats:
        return self._until_busiest.factors.solve(start[:, None], transposed=True)[:, 0]

    @cached_property
    def _until_busiest(self) -> SparseChain:
        """The chain that may end at the most visited state of each component. Its values are biases."""
        ranked = np.argsort(-self._lasting_shares, kind="stable")
        leaks = np.zeros(len(ranked))
        leaks[ranked[np.unique(self._chains.component[ranked], return_index=True)[1]]] = 1.0
        return SparseChain(self._chains.settled, self._moves, leaks)
