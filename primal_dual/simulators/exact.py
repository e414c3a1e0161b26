"""Exact action values, for a learner that asks for them at every iteration.

On a small model a NumPy call costs more than its arithmetic, so the code there makes as few calls as it can.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.linalg.methods import BATCHED_STATES
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.problems.problem import Problem

_DENSE_ENTRIES = 250_000  # of P, once every state has as many actions as any


class SparseValues:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._evaluator = Evaluator(problem)

    def q_values(self, policy: Floats, extra: Floats | None = None) -> Floats:
        """(n, pairs): Q^π of the problem's payoffs, and then of the payoff `extra`."""
        evaluator = self._evaluator
        if extra is not None:
            evaluator = Evaluator(replace(self._problem, paid=np.column_stack([self._problem.payoffs, extra])))
        return evaluator.q_values(policy).T.copy()


class DenseValues:
    def __init__(self, problem: Problem) -> None:
        moves = problem.discount * problem.kernel.toarray()
        equations = np.hstack([np.identity(problem.size)[problem.pair_state] - moves, problem.payoffs])
        slots = np.arange(problem.actions.max())
        exists = slots < problem.actions[:, None]
        pairs = problem.first_pair[:-1, None] + slots * exists
        self._pairs = pairs[:, None]  # (S, 1, A)
        self._equations = equations[pairs] * exists[..., None]  # (S, A, S + n): a pair's row of [I − γP | x]
        self._size = problem.size
        self._first_pairs = problem.first_pair[:-1]
        self._arrivals = moves.T.copy()
        self._payoffs = problem.payoffs.T.copy()

    def q_values(self, policy: Floats, extra: Floats | None = None) -> Floats:
        """As that of SparseValues."""
        equations = np.matmul(policy.take(self._pairs), self._equations)
        system = equations[:, 0, : self._size]
        paid = equations[:, 0, self._size :]
        payoffs = self._payoffs
        if extra is not None:
            paid = np.concatenate((paid, np.add.reduceat(policy * extra, self._first_pairs)[:, None]), axis=1)
            payoffs = np.concatenate((payoffs, extra[None]))
        values = lapack.dgesv(system, paid)[2]  # it stays on one thread, where dgetrs would leave another spinning
        q_values: Floats = payoffs + values.T.dot(self._arrivals)
        return q_values


def exact_values(problem: Problem) -> DenseValues | SparseValues:
    is_small = problem.size <= BATCHED_STATES and problem.size**2 * problem.actions.max() <= _DENSE_ENTRIES
    return DenseValues(problem) if is_small else SparseValues(problem)
