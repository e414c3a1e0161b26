"""From a policy that plays the right pairs to the optimum itself, by Newton's method on its probabilities.

Let A be the advantages of the pairs in the states that mix, and x their occupancy. Scaling each probability by
1 + u moves the totals by Σ x·u·A, so the least such change puts the tight constraints on their limits. At the
right multipliers every played pair has a weighted advantage of 0, and they are unique if that fixes them.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints
from cmdp_lp.planning.planner import Planner
from cmdp_lp.solvers.decomposition.multipliers import are_tight

_NEWTON_STEPS = 16
_FAR = 1e-3  # a relative miss, from which steps are damped
_RANK = 1e-11  # relative: a direction in which the totals move less than this is taken for rounding
_SLIGHT = 1e-4  # a relative change of the probabilities, after which the advantages still serve
_CLEAR = 1e-9  # a probability


@dataclass(frozen=True, eq=False)
class Mixing:
    """A policy's values, and the advantages of its pairs in the visited states that mix."""

    values: Floats  # (S, 1 + d)
    totals: Floats
    sizes: Floats  # of each total with its limit
    pairs: Ints
    occupancy: Floats
    advantages: Floats  # (len(pairs), 1 + d)


@dataclass(frozen=True, eq=False)
class Polished:
    policy: Floats
    weights: Floats
    mixing: Mixing


def mixing_of(planner: Planner, policy: Floats) -> Mixing:
    problem = planner.problem
    chain = planner.chain_of(policy)
    values = chain.values(problem.mean_payoffs(policy))
    occupancy = problem.per_pair(chain.visits()) * policy
    pairs = ((occupancy > 0) & (policy < 1)).nonzero()[0]
    q_values = problem.payoffs_of(pairs) + problem.discount * (problem.kernel[pairs] @ values)
    sizes = occupancy @ abs(problem.compact_payoffs) + np.abs(np.append(0.0, problem.limits))
    advantages = q_values - values[problem.pair_state[pairs]]
    sizes = np.where(sizes > 0, sizes, problem.scales)
    return Mixing(values, occupancy @ problem.compact_payoffs, sizes, pairs, occupancy[pairs], advantages)


def fixes_multipliers(mixing: Mixing, policy: Floats, limits: Floats, prices: Floats) -> bool:
    """Whether a little more of the played pairs can move the tight constraints in every direction."""
    tight = np.append(False, are_tight(mixing.totals[1:] - limits, mixing.sizes[1:], prices))
    clear = policy[mixing.pairs] > _CLEAR
    moves = (mixing.advantages * mixing.occupancy[:, None] / mixing.sizes)[clear][:, tight]
    return not tight.any() or (len(moves) > tight.sum() and linalg.svdvals(moves)[-1] > _RANK)


def polish(planner: Planner, policy: Floats, weights: Floats, tight: Bools, limits: Floats) -> Polished:
    """`weights` are (1, λ) for an optimum under `limits`, and (0, y) for the widest margin over them."""
    problem = planner.problem
    policy = policy.copy()
    mixing = mixing_of(planner, policy)
    weights = weights * np.append(True, tight)
    equalities = np.identity(len(weights))[:, 1:][:, tight]  # the combinations of margins that must vanish
    if not weights[0]:  # all tight margins are the same
        leading = (weights * mixing.sizes).argmax()
        equalities = equalities[:, equalities[leading] == 0]
        equalities[leading] = -1.0
    equalities /= mixing.sizes @ np.abs(equalities)
    worst = np.inf
    for _ in range(_NEWTON_STEPS):
        missing = (
            np.append(0.0, inside(problem.duration, limits, weights, mixing.sizes)) - mixing.totals
        ) @ equalities
        before = worst
        worst = np.abs(missing).max(initial=0.0)
        is_far = worst > _FAR  # as where a few rare moves set the shares of whole regions
        is_moving = abs(worst - before) > worst / 100 if is_far else 20 * EPS < worst < before / 2
        if not is_moving or not len(mixing.pairs):
            break
        roots = np.sqrt(mixing.occupancy)
        change = _least_norm(roots[:, None] * mixing.advantages @ equalities, missing) / roots
        policy[mixing.pairs] *= np.exp(change.clip(-1.0, 1.0)) if is_far else np.maximum(1 + change, 0.0)
        policy = problem.policy_of(policy, problem.first_pair[:-1])
        if np.abs(change).max() < _SLIGHT:
            mixing = replace(mixing, totals=planner.occupancy(policy) @ problem.compact_payoffs)
        else:
            mixing = mixing_of(planner, policy)
    if len(mixing.pairs) and equalities.size:
        advantages = np.sqrt(mixing.occupancy)[:, None] * mixing.advantages
        weights = weights - equalities @ _least_squares(advantages @ equalities, advantages @ weights)
    return Polished(policy, np.maximum(weights, 0.0), mixing)


def inside(duration: float, limits: Floats, weights: Floats, sizes: Floats) -> Floats:
    """Aiming just inside the limits lets the policy prove its own feasibility, if the objective can afford it."""
    inset = min(1000 * EPS * duration**0.5, 5e-11) * weights[0]
    price = weights[1:] @ sizes[1:] / sizes[0]
    return np.asarray(limits + min(inset, 2e-10 / max(price, 1.0)) * sizes[1:])


def _least_squares(tall: Floats, right: Floats) -> Floats:
    """The x that brings tall·x nearest to `right`. Pivoting is slow, so it is done on a triangle."""
    triangle = np.asarray(np.linalg.qr(np.column_stack([tall, right]), mode="r"))
    return _pivoted(triangle[:, :-1], triangle[:, -1])


def _least_norm(tall: Floats, right: Floats) -> Floats:
    """The least x with x·tall = `right`."""
    basis, triangle = linalg.qr(tall, mode="economic")
    return np.asarray(basis @ _pivoted(triangle.T, right))


def _pivoted(matrix: Floats, right: Floats) -> Floats:
    return np.asarray(linalg.lstsq(matrix, right, cond=_RANK, lapack_driver="gelsy")[0])
