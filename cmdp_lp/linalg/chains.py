"""The linear systems of one policy: its values (I − γP_π)⁻¹x, and its visits ρ(I − γP_π)⁻¹."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from cmdp_lp.linalg.dense import LEAST_LEAK, BandChain, BandedKernel, DenseChain
from cmdp_lp.linalg.krylov import iterate
from cmdp_lp.linalg.methods import FEWEST_ITERATIONS, ITERATION_WORK, LinearSolver, Structure, solver_after
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints, Sparse, by_column, offsets_of
from cmdp_lp.problems.graphs import reachable, state_graph
from cmdp_lp.problems.problem import Problem
from cmdp_lp.progress import checkpoint

if TYPE_CHECKING:
    from cmdp_lp.linalg.components import ComponentFactors
    from cmdp_lp.linalg.patterns import Pattern

RESIDUAL = 4 * EPS  # relative, at which iterative methods stop
_SLOW_RATE = 0.85  # sweeps that shrink the error by less than this are given up
_SMALL_TOTAL = 1e-2  # times the greatest value
_FAR = 1000  # steps
_REFINEMENTS = 4
_TINY = 60  # states, for which a dense product is done before SciPy has set up a sparse one
_MOST_ITERATIONS = 5000
_ORDERING_SHARE = 0.005  # of a band LU's work, which ordering by least degree takes at worst
_BLOCK_STATES = 200  # as many cost what setting up the LU of a component does
_HOPELESS_WORK = 3e12


class Solves(Protocol):
    def solve(self, right: Floats, transposed: bool = False) -> Floats: ...


class Chain(Protocol):
    def values(self, payoffs: Floats, guess: Floats | None = None, residual: float = 0.0) -> Floats: ...
    def visits(self, guess: Floats | None = None, residual: float = 0.0) -> Floats: ...
    def reached(self) -> Bools: ...


class Chains:
    """Makes the chain of any policy of one problem. Only `give_up` changes its `method`, by the rules."""

    def __init__(self, problem: Problem, method: LinearSolver | None = None) -> None:
        self.problem = problem
        self.structure = Structure(problem)
        self.method = method or solver_after(None, self.structure)
        self.too_large = problem.size + 1  # the least size of a component that has filled in
        self._slow_work = 0.0  # of Krylov solves, since an order was last sought
        self._ordering_share = _ORDERING_SHARE

    def give_up(self, chain: Sparse) -> None:
        """The method has failed on that chain, so this one and all later ones get the next."""
        if self.method == "components":
            self.structure = Structure(self.problem, chain.nnz)
        self.method = solver_after(self.method, self.structure)

    def repays_ordering(self, work: float) -> bool:
        """Whether slow Krylov solves, with this one's `work`, have cost as much as seeking an order for LU."""
        self._slow_work += work
        if self._slow_work <= self._ordering_share * self.structure.band_work:
            return False
        self._slow_work = 0.0
        self._ordering_share = 10 * _ORDERING_SHARE
        return True

    @property
    def iterative(self) -> bool:
        return self.method in ("sweeps", "krylov")

    @property
    def pattern(self) -> "Pattern | None":
        return self.structure.pattern if self.method == "narrow" else None

    @cached_property
    def dense_kernel(self) -> Floats:
        kernel: Floats = self.problem.kernel.toarray()
        return kernel

    @cached_property
    def band(self) -> BandedKernel | None:
        return BandedKernel.of(self.problem) if self.method == "dense" else None

    def of_choice(self, choice: Ints) -> "AnyChain":
        checkpoint("evaluating a policy")
        problem = self.problem
        exits = problem.exits.chances[choice] if problem.exits else None
        if self.band:
            return BandChain(problem, self.band, self.band.moves.take(choice, axis=0), exits)
        if self.method == "dense":
            return DenseChain(problem, self.dense_kernel[choice], exits)
        return SparseChain(self, problem.kernel[choice], problem.leaks(choice))

    def of(self, policy: Floats) -> "AnyChain":
        checkpoint("evaluating a policy")
        problem = self.problem
        if self.band or self.method == "dense":
            exits = problem.per_state(policy * problem.exits.chances) if problem.exits else None
            if self.band:
                return BandChain(problem, self.band, _averaged(problem, policy, self.band.moves), exits)
            return DenseChain(problem, _averaged(problem, policy, self.dense_kernel), exits)
        used = (policy > 0).nonzero()[0]
        states = problem.pair_state[used]
        rows = problem.kernel[used]
        rows.data *= np.repeat(policy[used], np.diff(rows.indptr))
        first = offsets_of(np.bincount(states, minlength=problem.size))
        leaks = problem.leaks(used)
        if leaks is not None:
            leaks = np.asarray(np.bincount(states, policy[used] * leaks, problem.size), float)
        return SparseChain(self, state_graph(rows, first), leaks)


def _averaged(problem: Problem, policy: Floats, rows: Floats) -> Floats:
    """Each state's mean of its pairs' rows."""
    if problem.size <= _TINY:
        return problem.per_state(policy[:, None] * rows)
    return np.asarray(problem.mean_rows(policy, rows))


def converges(sweep: Callable[[], float], residual: float) -> bool:
    """`sweep` gives its relative change, and is repeated down to `residual` unless that falls too slowly."""
    changes = [sweep()]
    while not changes[-1] <= residual:
        if len(changes) > 12 and not changes[-1] < changes[-9] * _SLOW_RATE**8:
            return changes[-1] < 64 * EPS
        checkpoint("sweeping")
        changes.append(sweep())
    return True


class SparseChain:
    def __init__(self, chains: Chains, matrix: Sparse, leaks: Floats | None) -> None:
        self._known_leaks = leaks
        self._krylov_work = 0.0
        self._chains = chains
        self._problem = chains.problem
        self._matrix = matrix
        self._residual = RESIDUAL

    def reached(self) -> Bools:
        return reachable(self._matrix, self._problem.start > 0)

    def values(self, payoffs: Floats, guess: Floats | None = None, residual: float = 0.0) -> Floats:
        """Iterative methods stop at a relative `residual`, if that is above the usual one."""
        self._residual = max(residual, RESIDUAL)
        values = self._solve(payoffs, payoffs if guess is None else guess)
        return self._refined(payoffs, values) if self._chains.iterative else values

    def _solve(self, right: Floats, guess: Floats, transposed: bool = False) -> Floats:
        chains = self._chains
        if chains.method == "sweeps" or (chains.method == "layers" and not transposed):
            swept = self._visits_by_sweeps(right, guess) if transposed else self._values_by_sweeps(right, guess)
            if swept is not None:
                return swept
            chains.give_up(self._matrix)
        if self.fills_in():
            columns = [self._krylov(*column, transposed) for column in zip(right.T, guess.T)]
            self._reconsider_lu()
            if chains.method == "krylov":
                return np.array(columns).T
        return self.factors.solve(right, transposed)

    def fills_in(self) -> bool:
        """Whether exact `factors` would cost more than a Krylov method."""
        chains = self._chains
        if chains.method == "components" and not self._components.exact:
            chains.give_up(self._matrix)
        return chains.method == "krylov" and not self._components.exact

    def _reconsider_lu(self) -> None:
        """A few far links make a band wide, though LU fills in little. So if iterating is slow, look closer."""
        chains = self._chains
        work = self._krylov_work
        self._krylov_work = 0.0
        if chains.method != "krylov" or work < 2 * FEWEST_ITERATIONS * ITERATION_WORK * self._matrix.nnz:
            return
        if chains.repays_ordering(work):
            self._components.make_exact(work / 2, hopeful=True)
            if self._components.exact:
                chains.give_up(self._matrix)

    def _refined(self, payoffs: Floats, values: Floats) -> Floats:
        """An iterative method errs in proportion to the greatest value, which can swamp a rare failure's."""
        problem = self._problem
        sizes = np.abs(values)
        greatest = by_column(np.maximum, sizes)
        inaccurate = (problem.start @ sizes < _SMALL_TOTAL * greatest).nonzero()[0]
        if not len(inaccurate):
            return values
        backwards = self._matrix.T.tocsr()
        payoffs = payoffs[:, inaccurate]
        greatest = greatest[inaccurate]
        paying = np.array([reachable(backwards, column != 0) for column in payoffs.T]).T
        found = values[:, inaccurate] * paying
        for _ in range(_REFINEMENTS):
            sizes = problem.start @ np.abs(found)
            if not ((sizes < _SMALL_TOTAL * greatest) & (problem.start @ paying > 0)).any():
                break
            residual = payoffs + problem.discount * (self._matrix @ found) - found
            terms = np.abs(payoffs) + problem.discount * (self._matrix @ np.abs(found))
            residual[np.abs(residual) <= 8 * EPS * terms] = 0.0  # mere rounding would swamp the rest again
            correction = self._solve(residual, residual) * paying
            found = found + correction
            greatest = by_column(np.maximum, np.abs(correction))
        values[:, inaccurate] = found
        return values

    def visits(self, guess: Floats | None = None, residual: float = 0.0) -> Floats:
        problem = self._problem
        self._residual = max(residual, RESIDUAL)
        if guess is None:
            guess = problem.start * (problem.duration if problem.discount < 1 else 1.0)  # the total is then right
        return np.maximum(self._solve(problem.start[:, None], guess[:, None], transposed=True)[:, 0], 0.0)

    def visits_from(self, start: Floats) -> Floats:
        self._residual = RESIDUAL
        return np.maximum(self._solve(start[:, None], start[:, None], transposed=True)[:, 0], 0.0)

    @cached_property
    def _system(self) -> Sparse:
        return sparse.eye_array(self._problem.size, format="csr") - self._problem.discount * self._matrix

    @cached_property
    def _leaks(self) -> Floats:
        """Each state's chance of ending, or of being discounted away. Rounding in a row does not count."""
        leaks = self._known_leaks
        if leaks is None:
            leaks = 1 - self._problem.discount * (self._matrix @ np.ones(self._problem.size))
            leaks[np.abs(leaks) <= EPS * np.diff(self._matrix.indptr)] = 0.0
        return leaks + LEAST_LEAK

    @cached_property
    def _components(self) -> "ComponentFactors":
        from cmdp_lp.linalg.components import ComponentFactors

        chains = self._chains
        factors = ComponentFactors(self._matrix, self._problem.discount, self._leaks, chains.too_large)
        if not factors.exact:
            sizes = factors.hard_sizes
            chains.too_large = min(chains.too_large, int(sizes.min()))
            if sizes.sum() + _BLOCK_STATES * len(sizes) <= self._problem.size / 3:
                factors.make_exact(FEWEST_ITERATIONS * ITERATION_WORK * self._matrix.nnz)
        return factors

    @cached_property
    def factors(self) -> Solves:
        chains = self._chains
        if chains.method == "dense":
            return DenseChain(self._problem, self._matrix.toarray(), self._known_leaks)
        if chains.pattern is not None:
            from cmdp_lp.linalg.elimination import Factors

            return Factors.of_chain(chains.pattern, self._matrix, self._problem.discount, self._leaks)
        if not self._components.exact:
            self._components.make_exact()
        return self._components

    def _values_by_sweeps(self, payoffs: Floats, guess: Floats) -> Floats | None:
        from cmdp_lp.linalg.sweeps import LANES

        size, width = payoffs.shape
        blocks = []
        for first in range(0, width, LANES):
            lanes = [np.ascontiguousarray(table[:, first : first + LANES]) for table in (payoffs, guess)]
            if width - first < LANES:
                lanes = [np.hstack([table, np.zeros((size, first + LANES - width))]) for table in lanes]
            if (found := self._sweep_lanes(*lanes)) is None:
                return None
            blocks.append(found)
        return blocks[0] if width == LANES else np.hstack(blocks)[:, :width].copy()

    def _sweep_lanes(self, payoffs: Floats, guess: Floats) -> Floats | None:
        """Gauss–Seidel on w, where the values are w + γ·mean(w)/(1 − γ)."""
        from cmdp_lp.linalg.sweeps import evaluation_sweep, parts

        problem = self._problem
        discount = self._problem.discount
        pull = 1 / problem.size if problem.stochastic else 0.0
        level = np.full(problem.size, pull) @ guess
        w: Floats = guess - discount * level
        mean = level / problem.duration if pull else level  # 1 − γ would lose the digits of a discount near 1
        jump = discount * problem.duration if pull else 0.0
        arguments = (*parts(self._matrix), discount, payoffs.ravel(), w.ravel(), mean, pull)
        if problem.layers is not None:
            evaluation_sweep(*arguments)
            return w
        sample = w[:: 1 + problem.size // 64]  # a low estimate of the values' size only makes the test stricter
        reach = min(jump, _FAR)  # beyond it, an error that is slight beside the values would still add up

        def sweep() -> float:
            change = evaluation_sweep(*arguments)
            return float((change / (np.abs(sample + reach * mean).max(axis=0) + change + 1e-300)).max())

        if not converges(sweep, self._residual):
            return None
        w += jump * mean
        return w

    def _visits_by_sweeps(self, start: Floats, visits: Floats) -> Floats | None:
        problem = self._problem
        backwards = self._matrix.T

        def sweep() -> float:
            nonlocal visits
            previous = visits
            visits = start + problem.discount * (backwards @ visits)
            return float(np.abs(visits - previous).sum() / visits.sum())

        return visits if converges(sweep, self._residual) else None

    def preconditioner(self, transposed: bool) -> Callable[[Floats], Floats]:
        return partial(self._components.solve, transposed=transposed)

    def _krylov(self, target: Floats, guess: Floats, transposed: bool) -> Floats:
        """It gives way to LU once it has cost as much. Where LU is hopeless, it gives the best that it has."""
        chains = self._chains
        if chains.method != "krylov":
            return guess
        system = self._system.T if transposed else self._system
        step_work = ITERATION_WORK * system.nnz
        most_steps = int(min(FEWEST_ITERATIONS + chains.structure.band_work / step_work, _MOST_ITERATIONS))
        found = iterate(system, target, guess, 4 * self._residual, most_steps, self.preconditioner(transposed))
        self._krylov_work += found.steps * step_work / 3
        if not found.has_converged and chains.structure.band_work < _HOPELESS_WORK:
            chains.give_up(self._matrix)
        return found.solution


AnyChain: TypeAlias = BandChain | DenseChain | SparseChain
