"""The judge of every solver: bounds computed from the original data, in a few plain lines.

Solvers and linear algebra only supply guesses here. Each bound holds whatever the guess, because it is built from
the guess's residual, with an allowance for rounding in the data and in these sums.

    a policy's values:  |V − ρ·w| ≤ duration · max |x_π + γ P_π w − w|                     for any w
    weak duality:       max_π V_x ≤ ρ·v + duration · max(x + γ P v − v, 0)                 for any v

Where that is too coarse, as with rare failures, the residual is treated as a signal and bounded in the same way.
"""

from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.arrays import EPS, Bools, Floats, Sparse
from cmdp_lp.errors import UndecidedError
from cmdp_lp.planning.chains import Chains
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problem import Problem

_FINE = 1e-11  # a relative error above this is worth a second solve


@dataclass(frozen=True, eq=False)
class Values:
    """Of each payoff column under one policy."""

    totals: Floats
    errors: Floats
    sizes: Floats  # the value of |payoff|, against which errors are relative
    reached: Bools


def _rounding(kernel: Sparse, other_terms: int) -> Floats:
    """The relative error of each row's backup, with that of the data themselves."""
    allowance: Floats = EPS * (kernel.indptr[1:] - kernel.indptr[:-1] + (other_terms + 3))
    return allowance


def _from_start(problem: Problem, values: Floats) -> tuple[Floats, Floats]:
    """ρ·values and its rounding error. NumPy sums a contiguous row pairwise, so the error grows as log S."""
    terms = np.ascontiguousarray(values.T) * problem.start
    return terms.sum(axis=-1), EPS * (min(problem.size, 40) + 2) * np.abs(terms).sum(axis=-1)


def policy_values(chains: Chains, policy: Floats) -> Values:
    problem, chain = chains.problem, chains.of(policy)
    reached = chain.reached()
    used = np.flatnonzero(policy)
    first = np.searchsorted(used, problem.first_pair[:-1])
    kernel = problem.kernel[used] if len(used) > 2000 else problem.kernel
    rows = slice(None) if len(used) > 2000 else used
    chance = (policy[used] * reached[problem.pair_state[used]])[:, None]
    rounding = _rounding(kernel, int(np.diff(problem.first_pair).max()))[rows, None]

    def solve(paid: Floats, magnitude: Floats) -> tuple[Floats, Floats]:
        values = chain.values(paid)
        ahead = problem.discount * (kernel @ values)[rows]
        noise = rounding * problem.discount * (kernel @ np.abs(values))[rows]
        residual = np.abs(paid + np.add.reduceat(chance * ahead, first) - values)
        residual += np.add.reduceat(chance * noise, first) + magnitude + EPS * np.abs(values)
        return values, residual * reached[:, None]

    terms = chance * problem.payoffs[used]
    values, residual = solve(np.add.reduceat(terms, first), np.add.reduceat(rounding * np.abs(terms), first))
    totals, errors = _from_start(problem, values)
    sizes = np.abs(totals)
    if ((terms.min(axis=0) < 0) & (terms.max(axis=0) > 0)).any():
        sizes = np.abs(problem.start @ chain.values(np.add.reduceat(np.abs(terms), first)))
    spread = problem.duration * residual.max(axis=0)
    if (spread > _FINE * sizes).any():
        second, remainder = solve(residual, EPS * residual)
        spread = np.minimum(spread, sum(_from_start(problem, second)) + problem.duration * remainder.max(axis=0))
    return Values(totals, errors + spread, sizes, reached)


def _excess(problem: Problem, reward: Floats, magnitude: Floats, potential: Floats) -> Floats:
    """For each pair, an upper bound on reward + γ P v − v."""
    here, size = potential[problem.pair_state], np.abs(potential)
    magnitude = magnitude + problem.discount * (problem.kernel @ size) + np.abs(here)
    rounding = _rounding(problem.kernel, problem.payoffs.shape[1])
    excess: Floats = reward + problem.discount * (problem.kernel @ potential) - here + rounding * magnitude
    return excess


def upper_bound(problem: Problem, weights: Floats, potential: Floats, wanted: float = np.inf) -> float:
    """A bound on weights·(V_0, V_1 − b_1, …, V_d − b_d) for every policy. It tries harder while above `wanted`."""
    excess = _excess(problem, problem.payoffs @ weights, np.abs(problem.payoffs) @ np.abs(weights), potential)
    price = weights[1:] * problem.limits
    base = float(sum(_from_start(problem, potential)) - price.sum() + EPS * len(weights) * np.abs(price).sum())
    bound = base + problem.duration * max(float(excess.max()), 0.0)
    if bound > wanted >= base - problem.duration * abs(float(excess.max())):
        second = _best_values(problem, excess)
        remainder = _excess(problem, excess, np.abs(excess), second).max()
        gain = float(sum(_from_start(problem, second)))
        bound = min(bound, base + gain + problem.duration * max(remainder, 0.0))
    return float(bound)


def _best_values(problem: Problem, reward: Floats) -> Floats:
    single = replace(problem, payoffs=reward[:, None], limits=np.zeros(0), known_duration=problem.duration)
    return Planner(single).optimise(np.ones(1)).values[:, 0]


def longest_duration(problem: Problem) -> float:
    """For discount 1: if w ≥ (1 − δ) + P w on every pair, then no policy lasts longer than w / (1 − δ)."""
    ones = np.ones(len(problem.payoffs))
    steps = _best_values(replace(problem, known_duration=1e3), ones)  # the 1e3 only sets the planner's precision
    shortfall = float(_excess(problem, ones, ones, steps).max())
    if not shortfall < 0.5:
        raise UndecidedError("Some policy takes too long to end for floating point to bound its values.")
    return float(steps.max()) / (1 - max(shortfall, 0.0)) * (1 + 4 * EPS)
