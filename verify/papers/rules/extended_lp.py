"""The extended LP, written out for HiGHS, so that it shares nothing with the interval planner.

Its variables are the occupancy x of each row, the flow z from a row to each next state, with low·x ≤ z ≤ high·x,
the flow f into each state from rows that were never visited, and the least margin t.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cmdp_lp import UndecidedError
from cmdp_lp.numbers.arrays import Floats, Ints, Sparse
from verify.claims.expectations import Expected
from verify.claims.trace import Trace

MOST_FLOWS = 20_000


@dataclass(frozen=True, eq=False)
class Box:
    """The models within `radii` of `kernel`, both (rows, S). A row whose `kernel` is 0 may lead anywhere."""

    kernel: Floats
    radii: Floats

    @property
    def low(self) -> Floats:
        return np.maximum(self.kernel - self.radii, 0.0)

    @property
    def high(self) -> Floats:
        return np.minimum(self.kernel + self.radii, 1.0)

    @property
    def unseen(self) -> Floats:
        return np.where(self.kernel.any(axis=1), 0.0, 1.0)

    @property
    def flows(self) -> int:
        return int(np.count_nonzero(self.high))


def solves_extended_lp(trace: Trace, iteration: int, box: Box, payoffs: Floats, precision: float) -> Expected:
    """The policy need not be unique. So some model in the box must make it feasible, and as good as the optimum.

    If no policy is feasible, its least margin must be the greatest. `precision` is relative to the values.
    """
    slack = precision * trace.h * max(1.0, float(np.abs(payoffs).max()))
    program = _Program(trace, box, payoffs)
    policy = trace.policies[iteration]
    optimum = program.value(None, slack)
    found = None if optimum is None else program.value(policy, -slack)
    if optimum is None or found is None:
        what = "least margin in the most favourable model"
        best = min(program.margin(None), 0.0)
        return Expected(what, np.array([program.margin(policy)]), best, slack, relation=">=", first=iteration)
    what = "value in the most favourable model"
    return Expected(what, np.array([found]), optimum, slack, relation=">=", first=iteration)


class _Program:
    def __init__(self, trace: Trace, box: Box, payoffs: Floats) -> None:
        model = trace.case.model
        S = len(model.states)
        point = model.posed.decisions.point
        points = len(model.posed.decisions.first_row) - 1
        rows = len(point)
        layer_ahead = point // S + (model.horizon is not None)  # the last step leads to a layer that is left out
        layers = int(layer_ahead.max()) + 1
        row, target = np.nonzero(box.high)
        of_point = _incidence(point, points)
        of_row = _incidence(row, rows)
        arrivals = model.discount * _incidence(layer_ahead[row] * S + target, layers * S)[:points]
        free_arrivals = model.discount * sparse.eye_array(points, layers * S)
        unseen = _incidence(layer_ahead, layers) * box.unseen
        nothing = sparse.csr_array((points, 1))
        self._equalities = sparse.block_array(
            [
                [of_point, -arrivals, -free_arrivals, nothing],
                [sparse.diags_array(box.unseen - 1), of_row, None, None],
                [unseen, None, -_incidence(np.arange(layers * S) // S, layers), None],
            ]
        )
        self._start = np.append(model.initial, np.zeros(self._equalities.shape[0] - S))
        flows = sparse.eye_array(len(row))
        self._inequalities = sparse.block_array(
            [
                [-payoffs[:, 1:].T, None, sparse.csr_array((trace.d, layers * S)), np.ones((trace.d, 1))],
                [of_row.T * box.low[row, target][:, None], -flows, None, None],
                [-of_row.T * box.high[row, target][:, None], flows, None, None],
            ]
        )
        self._ceilings = np.append(-trace.problem.limits, np.zeros(2 * len(row)))
        self._rewards = payoffs[:, 0]
        self._visits = of_point.T @ of_point  # (rows, rows): to each row, the occupancy of its state

    def value(self, policy: Floats | None, margin: float) -> float | None:
        """The greatest, of `policy` or of any, with every limit met by `margin`. None if that cannot be."""
        costs = np.zeros(self._equalities.shape[1])
        costs[: len(self._rewards)] = -self._rewards
        return self._maximum(costs, policy, (margin, margin))

    def margin(self, policy: Floats | None) -> float:
        """The greatest least margin, up to 1."""
        costs = np.zeros(self._equalities.shape[1])
        costs[-1] = -1.0
        if (margin := self._maximum(costs, policy, (-np.inf, 1.0))) is None:
            raise UndecidedError("HiGHS found no model within the intervals.")
        return margin

    def _maximum(self, costs: Floats, policy: Floats | None, margins: tuple[float, float]) -> float | None:
        from scipy.optimize import linprog

        equalities = self._equalities
        if policy is not None:
            following = (sparse.eye_array(len(policy)) - self._visits * policy[:, None]).tocsr()
            following.resize(len(policy), len(costs))
            equalities = sparse.vstack([equalities, following])
        right = np.append(self._start, np.zeros(equalities.shape[0] - len(self._start)))
        bounds = [(0.0, np.inf)] * (len(costs) - 1) + [margins]
        options = {"presolve": False}  # it takes narrow intervals for empty ones
        result = linprog(costs, self._inequalities, self._ceilings, equalities, right, bounds, options=options)
        if result.status not in (0, 2):
            raise UndecidedError(f"HiGHS did not solve the extended LP: {result.message}")
        return None if result.status else -float(result.fun)


def _incidence(groups: Ints, count: int) -> Sparse:
    """(count, items): it sums the items of each group."""
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape=(count, len(groups)))
