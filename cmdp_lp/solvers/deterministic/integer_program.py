"""The occupancy LP with a binary z for each cell, solved by HiGHS.

    x(s, a) ≤ M·z(s, a),   Σ_a z(s, a) = 1,   where no policy visits a state more than M times.

Within HiGHS's tolerances, z's policy may miss a limit, or be worth less than x is. It is then cut off, and the
program is solved again.
"""

import highspy
import numpy as np
from scipy import sparse

from cmdp_lp.errors import UndecidedError
from cmdp_lp.numbers.arrays import Floats, Ints, Sparse
from cmdp_lp.progress import Deadline, OutOfTimeError, interruptibly
from cmdp_lp.solvers.deterministic.incumbent import Incumbent
from cmdp_lp.solvers.lp.occupancy import flow_of

_GAP = 1e-7  # relative
_GRACE = 2.0  # seconds for HiGHS to notice its time limit
_OPTIONS = {  # with a tighter mip_feasibility_tolerance, HiGHS cuts off optimal policies
    "output_flag": False,
    "small_matrix_value": 1e-12,  # by default, probabilities of 1e-9 vanish
    "mip_abs_gap": 0.0,
}
_Status = highspy.HighsModelStatus


def search(incumbent: Incumbent, deadline: Deadline) -> None:
    program = _Program(incumbent)
    highs = program.highs
    while not incumbent.attains(min(incumbent.claimed_upper, incumbent.upper), _GAP):
        program.start_from_the_best()
        highs.setOptionValue("time_limit", deadline.remaining())
        with deadline.extended(_GRACE):
            interruptibly(highs.run, "integer program", highs.cancelSolve)
        status = highs.getModelStatus()
        if status == _Status.kInfeasible:
            incumbent.claimed_upper = -np.inf
            return
        if status not in (_Status.kOptimal, _Status.kTimeLimit):
            raise UndecidedError(f"HiGHS did not solve the integer program: {highs.modelStatusToString(status)}.")
        incumbent.claimed_upper = min(incumbent.claimed_upper, highs.getInfo().mip_dual_bound * program.unit)
        if highs.getSolution().value_valid:
            with deadline.extended(np.inf):
                program.offer_and_cut(np.array(highs.getSolution().col_value))
        if status == _Status.kTimeLimit:
            raise OutOfTimeError


class _Program:
    """Its columns are x, for each pair of the reduced problem, and then z, for each of their cells."""

    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent = incumbent
        reduction = incumbent.model.posed.form.reduced()
        problem = reduction.problem
        self._rows = reduction.pairs
        self._cells, self._z = np.unique(incumbent.cell_of_row[self._rows], return_inverse=True)
        _, state = np.unique(incumbent.cells[self._cells] // len(incumbent.model.actions), return_inverse=True)
        pairs, cells = len(self._rows), len(self._cells)

        # Tolerances are absolute, so each signal is measured by what is asked of it.
        units = np.clip(np.abs([incumbent.upper, *problem.limits]), 1e-6 * problem.scales, problem.scales)
        self.unit = float(units[0])
        payoffs = problem.payoffs / units
        most_visits = 1.0 if problem.layered else problem.duration

        highs = self.highs = highspy.Highs()
        highs.HandleUserInterrupt = True
        for option in (_OPTIONS | {"mip_rel_gap": max(_GAP, incumbent.tolerance) / 10}).items():
            highs.setOptionValue(*option)
        highs.addVars(pairs, np.zeros(pairs), np.full(pairs, np.inf))
        highs.addVars(cells, np.zeros(cells), np.ones(cells))
        highs.changeColsIntegrality(cells, pairs + np.arange(cells), np.ones(cells, np.uint8))
        highs.changeColsCost(pairs, np.arange(pairs), payoffs[:, 0].copy())
        highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        self._add_rows(flow_of(problem), problem.start, problem.start)
        self._add_rows(sparse.csr_array(payoffs[:, 1:].T), problem.limits / units[1:], np.inf)
        self._add_rows(sparse.hstack([sparse.eye_array(pairs), -most_visits * _one_hot(self._z)]), -np.inf, 0.0)
        self._add_rows(sparse.hstack([sparse.csr_array((state[-1] + 1, pairs)), _one_hot(state).T]), 1.0, 1.0)

    def _add_rows(self, matrix: Sparse, least: Floats | float, most: Floats | float) -> None:
        rows = sparse.csr_array(matrix)
        bounds = np.full(rows.shape[0], least), np.full(rows.shape[0], most)
        status = self.highs.addRows(rows.shape[0], *bounds, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
        if status == highspy.HighsStatus.kError:
            raise UndecidedError("HiGHS refused the integer program.")

    def start_from_the_best(self) -> None:
        if best := self._incumbent.best:
            chosen = np.zeros(len(self._cells))
            chosen[self._z] = best.policy.by_row[self._rows]
            self.highs.setSolution(len(chosen), len(self._rows) + np.arange(len(chosen), dtype=np.int32), chosen)

    def offer_and_cut(self, solution: Floats) -> None:
        incumbent = self._incumbent
        x, z = np.split(solution, [len(self._rows)])
        scores = np.zeros(len(incumbent.cells))
        scores[self._cells] = z
        policy = incumbent.offer(scores)
        # Where x has no visits to speak of, z is arbitrary, and the optimum's own action is a better guess.
        scores[self._cells] = np.bincount(self._z, x)
        incumbent.offer(scores + 1e-8 * incumbent.preferred)

        reached = incumbent.model.posed.form.reached(policy.by_row)[incumbent.model.posed.decisions.point]
        played = np.unique(self._z[(reached & (policy.by_row > 0))[self._rows]])
        self.highs.addRow(-np.inf, len(played) - 1, len(played), len(x) + played, np.ones(len(played)))


def _one_hot(columns: Ints) -> Sparse:
    return sparse.csr_array((np.ones(len(columns)), columns, np.arange(len(columns) + 1)))
