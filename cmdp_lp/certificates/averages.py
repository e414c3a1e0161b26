"""What long-run averages add to the bounds of looping.py.

Plateaus lie on the way to the components. So each component's average is bounded first, and the way there is a
total that ends in that bound.
"""

import math
from functools import cached_property

import numpy as np

from cmdp_lp.certificates.flat import FlowBalance, Values, excess, priced, values_of_flows
from cmdp_lp.certificates.looping import LoopBounds, upper_bound
from cmdp_lp.linalg.average_chains import PreciseAverageChain
from cmdp_lp.linalg.chains import Chain
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.planning.planner import MANY_LIMITS
from cmdp_lp.problems.looping import AverageProblem

_FINE = 2e-12  # a relative error that a mixture, which aims just inside its limits, can bear
_UNSEEN = 1e-200  # a share of the time that covers underflow


class AverageBounds(LoopBounds):
    problem: AverageProblem

    def upper_bound(self, weights: Floats, potential: Floats, wanted: float = math.inf) -> float:
        problem = self.problem
        passing = problem.until_settled(_greatest_averages(problem, weights, potential))
        bound = upper_bound(passing, np.append(weights, 1.0), potential[: passing.size], wanted)
        return bound if bound <= wanted else min(bound, super().upper_bound(weights, potential, wanted))

    def _part_values(self, chain: Chain, policy: Floats, guess: Floats, sizes: Floats) -> Values:
        assert isinstance(chain, PreciseAverageChain)
        found = average_from_shares(self.problem, chain, policy) if self._suits_shares else None
        if found and (found.errors <= _FINE * np.maximum(found.sizes, sizes)).all():
            return found
        return super()._part_values(chain, policy, guess, sizes)

    @cached_property
    def _suits_shares(self) -> bool:
        """Many limits, all on the averages in a single component, where every policy must settle."""
        problem = self.problem
        pays_on_the_way = problem.paying[: problem.first_pair[problem.first_settled]].any()
        return len(problem.limits) >= MANY_LIMITS and problem.components == 1 and not pays_on_the_way


def _greatest_averages(problem: AverageProblem, weights: Floats, potential: Floats) -> Floats:
    """(S,): at each anchor, a proved bound on its component's average. The flows there sum to 1."""
    first = problem.first_settled
    reward, magnitude, _ = priced(problem, weights)
    by_pair = excess(problem, reward, magnitude, potential, sharply=True)
    greatest = np.full(problem.size, -np.inf)
    np.maximum.at(greatest, problem.anchor, np.maximum.reduceat(by_pair, problem.first_pair[:-1])[first:])
    averages = np.zeros(problem.size)
    averages[problem.anchor] = (potential + greatest)[problem.anchor]
    return np.asarray(averages + 2 * EPS * np.abs(averages))


def average_from_shares(problem: AverageProblem, chain: PreciseAverageChain, policy: Floats) -> Values | None:
    """Two solves, however many limits there are. None if the chain's parts meet too rarely for that.

    Let u be a guess at the shares of the time, and A = I − P_π, with 1 more on the diagonal at u's busiest state.
    If some e > 0 has eA > |u − uP_π|, then there is one recurrent class, and u is within e of a multiple of its
    true shares.
    """
    if not chain.is_eliminated:
        return None
    first = problem.first_settled
    pairs = np.flatnonzero((policy > 0) & (problem.pair_state >= first))
    balance = FlowBalance(problem.moves[pairs], problem.pair_state[pairs], policy[pairs], 1.0)
    nothing = np.zeros(problem.size)
    shares = np.append(nothing[:first], chain.shares())
    arriving, noise = balance.arriving(nothing, shares)
    residual = np.abs(arriving - shares) * (1 + EPS) + noise + _UNSEEN
    errors = np.append(nothing[:first], 1.1 * chain.visits_until_busiest(residual[first:]))
    arriving, noise = balance.arriving(residual, errors)
    leaving = errors.copy()
    leaving[shares.argmax()] *= 2
    if not (shares.min() >= 0 and errors.min() >= 0 and (leaving > arriving + noise)[first:].all()):
        return None
    off_scale = abs(shares.sum() - 1) + 90 * EPS + errors.sum()  # how far that multiple can be from 1
    if not off_scale < 1e-3:
        return None
    errors = 1.01 * (errors + off_scale * shares)
    return values_of_flows(problem, pairs, balance.flows(shares), balance.flows(errors))
