"""The best constrained optimum of any model within an `IntervalMDP`: the extended LP, without its S²A columns.

The occupancies of all the pairs (policy, model) form a convex set. So this is the decomposition again: mix the
occupancies known so far, price the constraints, and ask the interval planner for the best one at those prices.
"""

from dataclasses import dataclass

import numpy as np

from cmdp_lp.confidence.interval_mdp import IntervalMDP
from cmdp_lp.confidence.planner import BestCase, best_case, capped_points, occupancy
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.solvers.decomposition.master import FLOATS, Master

_MOST_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class OptimisticOptimum:
    """If no model within the intervals is `feasible`, it is the greatest least margin that is sought instead."""

    feasible: bool
    policy: Floats  # (rows,)
    totals: Floats  # (1 + d,): of each payoff, in the optimistic model
    weights: Floats  # (1 + d,): (1, λ); or (0, y), under which no policy has a margin of 0
    case: BestCase  # greedy at `weights`
    made_at: tuple[Floats, ...]  # the weights at which the parts of the mixture were found


@dataclass(frozen=True, eq=False)
class _Column:
    weights: Floats
    occupancy: Floats
    totals: Floats


def optimistic_optimum(
    mdp: IntervalMDP,
    payoffs: Floats,
    limits: Floats,
    near: OptimisticOptimum | None = None,
    precision: float = 1e-9,
    caps: Floats | None = None,
) -> OptimisticOptimum:
    """Maximise the first of `payoffs` (pairs, 1 + d), with each other one's value at least its limit.

    The result for a model that is `near` only saves time. `precision` is relative to the sizes of the values.
    No true value exceeds `caps` (1 + d,).
    """
    case = near.case if near else None  # the latest plan

    def best_at(weights: Floats) -> _Column:
        nonlocal case
        cap = np.inf if caps is None else float(caps @ weights)
        case = best_case(mdp, payoffs @ weights, near=case, precision=precision, cap=cap)
        visits = occupancy(mdp, case)
        is_capped = capped_points(mdp, case).ravel()[mdp.point]
        totals = (visits * ~is_capped).reshape(-1, len(payoffs)).sum(axis=0) @ payoffs
        return _Column(weights, visits, totals if caps is None else totals + (visits @ is_capped) * caps)

    first_weights = near.made_at if near else [np.eye(1 + len(limits))[0]]
    columns = [best_at(weights) for weights in first_weights]
    master = Master(FLOATS, limits, [column.totals for column in columns], user_units=True)

    def add_column() -> bool:
        """Plan at the master's prices, and hand it the result if that beats all that it has."""
        weights = master.weights
        column = best_at(weights)
        level = (np.array([each.totals for each in columns]) @ weights).max()
        negligible = precision * (np.abs(column.totals) @ weights)
        if column.totals @ weights <= level + negligible or len(columns) >= _MOST_COLUMNS:
            return False
        columns.append(column)
        master.add(column.totals)
        return True

    feasible = True
    if len(limits):
        master.optimise()
        while master.margin < 0 and add_column():
            master.optimise()
        feasible = bool(master.margin >= -precision * np.abs(limits).max())
    if feasible:
        master.begin_second_phase()
        master.optimise()
        while len(limits) and add_column():
            master.optimise()
    shares = np.array([share for share, _ in master.mixture])
    parts = [columns[index] for _, index in master.mixture]
    visits = shares @ np.array([part.occupancy for part in parts])
    of_state = np.add.reduceat(visits, mdp.first_row[:-1])[mdp.point]
    assert case is not None
    return OptimisticOptimum(
        feasible=feasible,
        policy=np.divide(visits, of_state, out=case.policy.copy(), where=of_state > 0),
        totals=shares @ np.array([part.totals for part in parts]),
        weights=master.weights,
        case=case,
        made_at=tuple(part.weights for part in parts),
    )
