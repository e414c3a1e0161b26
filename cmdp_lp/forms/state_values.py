"""A policy's values from every point, also those that it never reaches. They come with no bound on their error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from cmdp_lp.errors import InputError
from cmdp_lp.linalg.chains import Chains
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Sparse
from cmdp_lp.problems.graphs import leading_to, recurrent_classes
from cmdp_lp.problems.problem import Exits, Problem, StepTables
from cmdp_lp.reductions.reduction import Reduction


def by_backward_induction(steps: Sequence[StepTables], discount: float, policy: Floats) -> Floats:
    """(rows, 1 + d): Q^π over a horizon."""
    values = np.zeros((steps[0].kernel.shape[1], steps[0].payoffs.shape[1]))
    q_values = np.empty((len(policy), values.shape[1]))
    end = len(policy)
    for step in reversed(steps):
        rows = slice(end - len(step.payoffs), end)
        q_values[rows] = step.payoffs + discount * (step.kernel @ values)
        values = np.add.reduceat(policy[rows, None] * q_values[rows], step.first_pair[:-1])
        end = rows.start
    return q_values


def undiscounted(problem: Problem, policy: Floats, is_total: Bools) -> Floats:
    """(pairs, 1 + d): Q^π, for payoffs that are summed for ever, or else averaged. A sum may be infinite."""
    averaging = problem.averaging(policy)
    chain = sparse.csr_array(averaging @ problem.kernel)
    label = recurrent_classes(chain)
    is_recurrent = label >= 0
    payoffs = averaging @ problem.payoffs

    values = np.zeros_like(payoffs)
    if not is_total.all():
        gains = _gains(chain[is_recurrent][:, is_recurrent], payoffs[is_recurrent], label[is_recurrent])
        values[is_recurrent] = gains * ~is_total
    if not is_recurrent.all():
        paid = payoffs * is_total + chain @ values
        values[~is_recurrent] = _until_leaving(problem, policy, ~is_recurrent, paid)
    q_values: Floats = problem.payoffs * is_total + problem.kernel @ values

    lasting = (policy > 0) & is_recurrent[problem.pair_state]
    for column in np.flatnonzero(is_total):
        paid = problem.payoffs[:, column] * lasting
        rises, falls = (leading_to(chain, problem.any_per_state(sign * paid > 0)) for sign in (1, -1))
        rises, falls = problem.kernel @ rises.astype(float) > 0, problem.kernel @ falls.astype(float) > 0
        if (rises & falls).any():
            raise InputError(
                "From some states this policy may gain for ever, and lose for ever, so it has no total there. "
                "Values for each state need a discount, a horizon or long-run averages."
            )
        q_values[rises, column] = np.inf
        q_values[falls, column] = -np.inf
    return q_values


def _until_leaving(problem: Problem, policy: Floats, states: Bools, paid: Floats) -> Floats:
    """From each of `states`, the sum of what is `paid` in them. Elimination keeps the digits of a rare exit."""
    exits = Exits(np.zeros(len(policy)), problem.size)
    everywhere = np.full(problem.size, 1 / problem.size)
    within = Reduction.of(replace(problem, start=everywhere, exits=exits), states[problem.pair_state])
    return Chains(within.problem, "components").of(within.project(policy)).values(paid[states])


def _gains(chain: Sparse, payoffs: Floats, label: Ints) -> Floats:
    """g + h − P·h = r on recurrent classes. h is 0 at each one's first state, whose unknown is its g instead."""
    from scipy.sparse.linalg import splu

    size = len(label)
    _, firsts, member_of = np.unique(label, return_index=True, return_inverse=True)
    first = firsts[member_of]
    moves = chain - sparse.diags_array(chain.diagonal())
    system = sparse.diags_array(moves.sum(axis=1)) - moves  # I − P, without the cancellation in 1 − P(s|s)
    bias = system @ sparse.diags_array((first != np.arange(size)).astype(float))
    gain = sparse.csr_array((np.ones(size), (np.arange(size), first)), shape=(size, size))
    return np.asarray(splu(sparse.csc_array(bias + gain)).solve(payoffs)[first])
