"""The bounds of flat.py for a looping problem, where no duration holds for every policy.

    a policy's values:  as there, with its own duration: if w ≥ ½ + P_π w, then it lasts at most 2·max w
    weak duality:       max_π V_x ≤ ρ·v   for any v with x + P v − v ≤ 0 on every pair, outright

Such a v comes from planning again, for the residual of the first guess and a little more. On a *plateau*, where
moving costs nothing at the given prices and changes no value, a policy could collect that little for ever, or
for 1e30 steps. So the states of a plateau are first merged.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cmdp_lp.certificates.flat import DEPTH, Values, chain_values, excess, from_start, mixed, priced
from cmdp_lp.linalg.chains import Chain
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints, by_column, owners
from cmdp_lp.planning.loops import LoopPlanner, loop_planner
from cmdp_lp.planning.planner import improvements
from cmdp_lp.problems.graphs import graph_of, weak_components
from cmdp_lp.problems.looping import LoopingProblem, TotalProblem
from cmdp_lp.reductions.end_components import EndComponents, end_components
from cmdp_lp.reductions.quotient import total_quotient

_MINOR = 1e-16  # times a mixture's total
_AGES = 1e11  # steps, from which their rounding may amount to one
_EXTRA = 0.01  # times the greatest residual
_HOPELESS = 1e7  # times the same: a total that only a policy that dawdles collects
_LEVEL = 256 * EPS  # times a state's value: a cost or a slope that rounding could hide


class LoopBounds:
    def __init__(self, planner: LoopPlanner) -> None:
        self.problem = planner.problem
        self._planner = planner

    def policy_values(self, policy: Floats, guess: Floats | None = None) -> Values:
        """Raises FloatingPointError unless the policy is shown to be admissible."""
        return self._values(self._planner.chain_of(policy), policy, self.problem.payoffs, guess)

    def _values(
        self,
        chain: Chain,
        policy: Floats,
        payoffs: Floats,
        guess: Floats | None = None,
        floor: Floats | float = 0.0,
    ) -> Values:
        duration = _duration(self.problem, chain, policy)
        counted = payoffs * self.problem.pairs_that_count(policy)[:, None]
        return chain_values(replace(self.problem, paid=counted, duration=duration), chain, policy, guess, floor)

    def mixture_values(self, weights: Floats, choices: Sequence[Ints], guesses: Floats) -> Values:
        """`guesses` at each policy's totals only save time."""
        sizes = weights @ np.abs(guesses)
        parts = []
        for choice, guess in zip(choices, guesses, strict=True):
            policy = self.problem.playing(choice)
            parts.append(self._part_values(self._planner.chain_of(policy), policy, guess, sizes))
        return mixed(weights, parts)

    def _part_values(self, chain: Chain, policy: Floats, guess: Floats, sizes: Floats) -> Values:
        """Of one policy in a mixture whose totals have those `sizes`. Negligible totals are bounded together."""
        problem = self.problem
        is_minor = (np.abs(guess) < _MINOR * sizes) & self._has_one_sign & (sizes > 1e-100 * problem.scales)
        if np.count_nonzero(is_minor) < 2:
            return self._values(chain, policy, problem.payoffs, floor=sizes)
        is_major = ~is_minor
        shares = np.divide(1.0, sizes, out=np.zeros(len(sizes)), where=is_minor)
        payoffs = np.column_stack([problem.payoffs[:, is_major], abs(problem.compact_payoffs) @ shares])
        found = self._values(chain, policy, payoffs, floor=np.append(sizes[is_major], 1.0))
        minor_total = abs(found.totals[-1]) + found.errors[-1]
        part = Values(np.zeros(len(sizes)), 2 * minor_total * sizes, np.zeros(len(sizes)))
        part.totals[is_major] = found.totals[:-1]
        part.errors[is_major] = found.errors[:-1]
        part.sizes[is_major] = found.sizes[:-1]
        return part

    @cached_property
    def _has_one_sign(self) -> Bools:
        payoffs = self.problem.payoffs
        return np.asarray((by_column(np.minimum, payoffs) >= 0) | (by_column(np.maximum, payoffs) <= 0))

    def upper_bound(self, weights: Floats, potential: Floats, wanted: float = math.inf) -> float:
        return upper_bound(self.problem, weights, potential, wanted)


def upper_bound(problem: LoopingProblem, weights: Floats, potential: Floats, wanted: float) -> float:
    reward, magnitude, found = priced(problem, weights)
    if found <= wanted and (reward + EPS * (len(weights) + 1) * magnitude <= 0).all():
        return found  # with v = 0, which can prove an optimum of 0
    if isinstance(problem, TotalProblem):
        problem, potential = _without_plateaus(problem, weights, potential)
        reward, magnitude, found = priced(problem, weights)
    bound = math.inf
    for _ in range(DEPTH):
        reward = excess(problem, reward, magnitude, potential, sharply=True)
        magnitude = np.abs(reward)
        found += float(sum(from_start(problem, potential)))
        bound = min(bound, found + _greatest_total(problem, reward, wanted - found))
        if bound <= wanted:
            break
        potential = _best_values(problem, reward)
        if found + float(from_start(problem, potential)[0]) > wanted and bound < math.inf:
            break
    return bound


def _greatest_total(problem: LoopingProblem, reward: Floats, wanted: float) -> float:
    """A proved bound on the total of a small `reward`, or infinity."""
    if reward.max() <= 0:
        return 0.0
    generous = _best_values(problem, reward + _EXTRA * reward.max(), max(wanted, _HOPELESS * reward.max()))
    if not excess(problem, reward, np.abs(reward), generous).max() <= 0:
        return math.inf
    return float(sum(from_start(problem, generous)))


def _duration(problem: LoopingProblem, chain: Chain, policy: Floats) -> float:
    reached = chain.reached()
    steps = np.where(reached, chain.values(np.ones((problem.size, 1)))[:, 0], 0.0)
    ones = np.ones(len(policy))
    is_long = bool(steps.max() > _AGES)
    residuals = policy * excess(replace(problem, duration=1.0), ones, ones, steps, sharply=is_long)
    shortfall = problem.per_state(residuals) + EPS * problem.actions * problem.per_state(np.abs(residuals))
    if not shortfall[reached].max(initial=0.0) < 0.5:
        raise FloatingPointError("the policy takes too long to end")
    return 2 * float(steps.max())


def _best_values(problem: LoopingProblem, reward: Floats, most: float = math.inf) -> Floats:
    """Planning stops early at a total above `most`."""
    planner = loop_planner(replace(problem, paid=reward[:, None], limits=np.zeros(0)))
    plan = planner.evaluate(problem.admissible(problem.greedy(reward), reward=reward))  # the one that was guessed
    for plan, _ in improvements(planner, plan, np.ones(1)):  # noqa: B020
        if plan.totals[0] > most:
            break
    return plan.values[:, 0]


def _without_plateaus(problem: TotalProblem, weights: Floats, potential: Floats) -> tuple[TotalProblem, Floats]:
    """Merging states, and dropping pairs within them that gain nothing, can only raise the optimum."""
    here = potential[problem.pair_state]
    priced_payoffs = problem.payoffs * weights
    is_free = (priced_payoffs <= 0).all(axis=1) & (-priced_payoffs.sum(axis=1) <= _LEVEL * np.abs(here))
    is_free &= ~problem.ends
    pair = owners(problem.kernel.indptr)
    is_flat = is_free.copy()
    is_flat[pair[np.abs(potential[problem.kernel.indices] - here[pair]) > _LEVEL * np.abs(here[pair])]] = False
    if is_flat.any():
        label = weak_components(graph_of(problem.kernel, problem.first_pair, is_flat))
        problem, potential, kept = _merged(problem, potential, EndComponents(label, is_flat))
        is_free = is_free[kept]
    if (free_loops := end_components(problem, is_free & problem.on_loop)).inside.any():
        problem, potential, _ = _merged(problem, potential, free_loops)
    return problem, potential


def _merged(problem: TotalProblem, potential: Floats, groups: EndComponents) -> tuple[TotalProblem, Floats, Ints]:
    """With the highest potential of each group, and the pairs that are kept."""
    every_pair = np.ones(len(problem.ends), bool)
    quotient = total_quotient(problem, every_pair, groups, np.zeros(problem.size, bool), ~problem.ends)
    merged = quotient.problem
    assert isinstance(merged, TotalProblem)
    highest = np.full(merged.size, -np.inf)
    np.maximum.at(highest, quotient.image, potential)
    return replace(merged, ends=problem.ends[quotient.pairs]), highest, quotient.pairs
