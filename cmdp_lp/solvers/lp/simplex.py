"""A dense dual simplex on the occupancy LP, for models so small that a solver's overhead is most of its time.

The unconstrained optimum is a dual feasible basis, so there is no first phase, and few pivots remain. It makes no
attempt at degenerate models: whatever it gets wrong fails the certificate, and the next method takes over.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas

from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problems.problem import Problem
from cmdp_lp.progress import Deadline
from cmdp_lp.solvers.basis import inverse_of
from cmdp_lp.solvers.candidate import Candidate, MethodFailedError

_CLEAR = 1e-7


def entries(problem: Problem) -> int:
    """Of the tableau."""
    d = len(problem.limits)
    return (problem.size + d) * (problem.pair_count + d)


def suits(problem: Problem) -> bool:
    return entries(problem) <= 50_000 * min(1 + len(problem.limits) // 4, 6)


class DenseSimplex:
    def __init__(self, planner: Planner, deadline: Deadline, widest: Callable[[bool], Candidate]) -> None:
        """`widest` is another method's `max_margin`."""
        self._problem = planner.problem
        self._deadline = deadline
        self._widest = widest
        self.planner = planner
        self._interior: Candidate | None = None
        self._scale = planner.problem.scales

    def _matrix(self) -> Floats:
        """Rows: flows, constraints, objective. Columns: pairs, slacks, the objective's value, right-hand side."""
        problem = self._problem
        size = problem.size
        pairs, width = problem.payoffs.shape
        matrix = np.zeros((size + width, pairs + width + 1), order="F")
        matrix[:size, :pairs] = self.planner.chains.dense_kernel.T * -problem.discount
        matrix[problem.pair_state, np.arange(pairs)] += 1.0
        payoffs = (problem.payoffs / -self._scale).T
        matrix[size:-1, :pairs] = payoffs[1:]
        matrix[-1, :pairs] = payoffs[0]
        matrix[size:, pairs:-1] = np.identity(width)
        matrix[:size, -1] = problem.start
        matrix[size:-1, -1] = problem.limits / -self._scale[1:]
        return matrix

    def optimum(self) -> Candidate | None:
        problem = self._problem
        matrix = self._matrix()
        pairs, width = problem.payoffs.shape
        size = problem.size
        unconstrained = self.planner.optimise(np.eye(1, width)[0]).choice
        basis = np.concatenate([unconstrained, np.arange(pairs, pairs + width)])
        if not self._pivot(np.asfortranarray(inverse_of(matrix[:, basis]) @ matrix), basis):
            return None
        inverse = inverse_of(matrix[:, basis])  # afresh, since pivoting gathers rounding errors
        levels = inverse @ matrix[:, -1]
        levels += inverse @ (matrix[:, -1] - matrix[:, basis] @ levels)
        duals = inverse[-1] * self._scale[0]
        weights = np.append(1.0, np.maximum(duals[size:-1], 0.0) / self._scale[1:])
        weights[basis[:-1][basis[:-1] >= pairs] - pairs + 1] = 0.0
        potential = duals[:size]
        greedy = problem.greedy(problem.payoffs @ weights + problem.discount * (problem.kernel @ potential))

        def policy_at(levels: Floats) -> Floats:
            occupancy = np.zeros(matrix.shape[1])
            occupancy[basis] = levels
            return problem.policy_of(np.maximum(occupancy[:pairs], 0.0), greedy)

        # While the limits move by less than `room`, the basis stays feasible, and so λ* is unique.
        drift = np.abs(inverse[:-1, size:-1]).sum(axis=1)
        room = (levels[:-1][drift > 1e-13] / drift[drift > 1e-13]).min(initial=np.inf) / problem.duration
        if _CLEAR < room < np.inf:
            tighter = levels - inverse[:, size:-1].sum(axis=1) * (room * problem.duration)
            self._interior = Candidate(policy_at(tighter), weights, potential)
        return Candidate(policy_at(levels), weights, potential, unique=bool(room > _CLEAR))

    def _pivot(self, tableau: Floats, basis: Ints) -> bool:
        """Until no basic variable is negative. False if a row shows that one must be."""
        noise = 1e-14 * self._problem.duration
        for _ in range(10 * len(basis)):
            self._deadline.remaining()
            row = tableau[:-1, -1].argmin()
            if not tableau[row, -1] < -noise:
                return True
            pivot_row = tableau[row].copy()
            eligible = (pivot_row[:-2] < -1e-9).nonzero()[0]
            if not len(eligible):
                return False
            basis[row] = column = eligible[(tableau[-1, eligible] / pivot_row[eligible]).argmax()]
            pivot_row /= pivot_row[column]
            tableau = blas.dger(-1.0, tableau[:, column].copy(), pivot_row, a=tableau, overwrite_a=True)
            tableau[row] = pivot_row
        raise MethodFailedError("the dense simplex did not settle")

    def max_margin(self, rough: bool = False) -> Candidate:
        return self._interior if rough and self._interior else self._widest(rough)
