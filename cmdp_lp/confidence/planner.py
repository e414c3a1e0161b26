"""The best value of a payoff over all the models within an `IntervalMDP`, for one policy or for any.

    v(s) = min(cap, max_a or mean_a  [ payoff(s, a) + γ max_p p·v ])

A horizon takes one backward pass. Without one, this is policy iteration over the action and the distribution
together. With a cap, every state is held at it until a backup from values that are too high falls below it.
The worst value of a payoff is minus the best value of its negative. These functions only propose: `certificate.py`
turns what they find into a proved bound.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from cmdp_lp.confidence import backups
from cmdp_lp.confidence.interval_mdp import IntervalMDP
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Sparse

_MOST_ROUNDS = 1000
_KRYLOV_STEPS = 300
_DENSE_STATES = 250  # up to which LAPACK is quicker than a rough Krylov solve


@dataclass(frozen=True, eq=False)
class BestCase:
    payoffs: Floats  # (pairs,)
    policy: Floats  # (rows,)
    greedy: bool  # the policy was chosen too
    values: Floats  # (steps + 1, S). The last row is 0 with a horizon, and otherwise what the first was made from
    q_values: Floats  # (rows,): NaN where a given policy does not play
    thresholds: Floats  # (rows,)
    total: float  # from the start
    cap: float  # which no true value exceeds


def best_case(
    mdp: IntervalMDP,
    payoffs: Floats,
    policy: Floats | None = None,
    near: BestCase | None = None,
    precision: float = 1e-10,
    cap: float = math.inf,
) -> BestCase:
    """Of `policy`, or else of the optimistic optimum. A case that is `near` only saves time.

    Without a horizon, the values are found to within `precision` times the greatest of them.
    """
    payoffs = np.array(payoffs, float)  # copies of one array type, so that the loops are compiled once
    greedy = policy is None
    played = np.zeros(mdp.first_row[-1]) if policy is None else np.array(policy, float)
    values = np.zeros((mdp.steps + 1, mdp.size))
    is_held = np.full(mdp.size, cap < math.inf) & np.logical_not(mdp.ends)
    if mdp.horizon is None:
        values[1] = np.where(is_held, cap, 0.0) if near is None or is_held.any() else near.values[0]
    backup_cap = math.inf if mdp.horizon is None else float(cap)
    for _ in range(_MOST_ROUNDS + np.count_nonzero(is_held)):
        q_values, thresholds = backups.back_up(
            mdp.moves, mdp.first_row, mdp.discount, payoffs, played, values, backup_cap, greedy, greedy
        )
        if mdp.horizon is not None:
            break
        wanted = max(precision * (1 - mdp.discount), 256 * EPS) * np.abs(values[0]).max()
        is_lower = is_held & (values[0] < cap - wanted)
        residual = np.where(is_held, 0.0, values[0] - values[1])
        if is_lower.any() and residual.max() <= wanted:
            is_held &= ~is_lower
            values[1] = np.where(is_held, cap, values[0])
            continue
        values[0, is_held] = cap
        if np.abs(residual).max() <= wanted:
            break
        values[1] += _solve(mdp, _outside(mdp, played, is_held), values[1], residual)
    total, _, _ = backups.best_mean(mdp.start, values[0])
    return BestCase(payoffs, played, greedy, values, q_values, thresholds, total, cap)


def all_q_values(mdp: IntervalMDP, case: BestCase) -> Floats:
    """(rows,): the case's action values, even where its policy does not play."""
    values = case.values.copy()
    q_values, _ = backups.back_up(
        mdp.moves, mdp.first_row, mdp.discount, case.payoffs, case.policy, values, float(case.cap), False, True
    )
    return q_values


def best_kernels(mdp: IntervalMDP, case: BestCase) -> list[Sparse]:
    """For each step, (pairs, S): the distribution of every pair that is best for the case's values."""
    every_row = np.ones(len(case.policy))
    kernels = []
    for (first, last), ahead in zip(pairwise(mdp.first_row[:: mdp.size]), case.values[1:]):
        indptr, indices, data = backups.best_chain(mdp.moves, np.arange(first, last + 1), every_row, ahead)
        kernel = sparse.csr_array((data, indices, indptr), shape=(last - first, mdp.size))
        kernel.sum_duplicates()
        kernel.eliminate_zeros()
        kernels.append(kernel)
    return kernels


def capped_points(mdp: IntervalMDP, case: BestCase) -> Bools:
    """(steps, S): where the value is the cap, so that what follows does not count."""
    capped: Bools = (case.values[:-1] >= case.cap) & np.logical_not(mdp.ends)
    return capped


def occupancy(mdp: IntervalMDP, case: BestCase) -> Floats:
    """(rows,): the discounted visits of the case's policy, in the model that is best for it, up to any cap."""
    _, _, start = backups.best_mean(mdp.start, case.values[0])
    policy = _outside(mdp, case.policy, capped_points(mdp, case))
    if mdp.horizon is None:
        visits = np.maximum(_solve(mdp, policy, case.values[1], start, transposed=True), 0.0)
    else:
        visits = backups.visits_by_step(mdp.moves, mdp.first_row, mdp.discount, policy, case.values, start)
    by_row: Floats = visits.ravel()[mdp.point] * case.policy
    return by_row


def _outside(mdp: IntervalMDP, policy: Floats, points: Bools) -> Floats:
    """The policy, but with no action at those points, or at an end."""
    stops = (points | mdp.ends).ravel()
    return policy * ~stops[mdp.point] if stops.any() else policy


def _solve(mdp: IntervalMDP, policy: Floats, ahead: Floats, right: Floats, transposed: bool = False) -> Floats:
    """(I − γP)⁻¹ `right`, where P is the chain of `policy` that is best for the values `ahead`."""
    indptr, indices, data = backups.best_chain(mdp.moves, mdp.first_row, policy, ahead)
    if mdp.size <= _DENSE_STATES:
        system = backups.dense_system(indptr, indices, data, mdp.discount)
        return np.asarray(lapack.dgesv(system.T if transposed else system, right)[2])
    from scipy.sparse.linalg import LinearOperator, bicgstab, splu

    chain = sparse.csr_array((mdp.discount * data, indices, indptr), shape=(mdp.size, mdp.size))
    chain = chain.T if transposed else chain
    scale = np.abs(right).max()
    operator = LinearOperator(chain.shape, lambda vector: vector - chain @ vector, dtype=float)
    with np.errstate(all="ignore"):  # it can break down, as on a cycle
        solution, _ = bicgstab(operator, right / scale, right / scale, rtol=1e-4, maxiter=_KRYLOV_STEPS)
        solution = solution * scale
        if np.abs(right - operator @ solution).max() < 0.05 * scale:
            return np.asarray(solution)
    return np.asarray(splu((sparse.eye_array(mdp.size) - chain).tocsc()).solve(right))
