"""A cost that is limited to 0 is a *prohibition*: it rules out the pairs that pay it, or that may force one.

The LP then has no interior, and a mixture keeps a trace of what is ruled out. So a method solves what is left,
and the prohibitions are priced afterwards. The certificate judges the result on the whole problem.
"""

from dataclasses import replace

import numpy as np

from cmdp_lp.numbers.arrays import Bools
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problems.problem import Layout, Problem
from cmdp_lp.reductions.end_components import withdraw
from cmdp_lp.reductions.reduction import Reduction
from cmdp_lp.solvers.candidate import Candidate, Method, MethodFailedError

_RISE = 4.0  # of a price that does not yet deter
_MOST_RISES = 100
_ROUNDING = 1e-12  # of a margin, relative


def prohibitions_of(problem: Layout) -> Bools:
    """(1 + d,): which payoffs are prohibitions. The objective never is."""
    marked = np.append(False, problem.limits == 0)
    return marked & ((problem.paid > 0).sum(axis=0) == 0) if marked.any() else marked


def restriction_of(problem: Problem) -> Reduction | None:
    """The problem without its prohibitions and what they rule out. None if it has none, or they cannot be kept."""
    is_prohibition = prohibitions_of(problem)
    if not is_prohibition.any():
        return None
    allowed: Bools = np.count_nonzero(problem.payoffs[:, is_prohibition], axis=1) == 0
    withdraw(problem.kernel, problem.pair_state, allowed, np.zeros(problem.size, bool))
    if not problem.any_per_state(allowed)[problem.start > 0].all():
        return None
    restriction = Reduction.of(problem, problem.reached_pairs(allowed))
    payoffs = np.ascontiguousarray(restriction.problem.payoffs[:, ~is_prohibition])
    rest = replace(restriction.problem, paid=payoffs, limits=problem.limits[~is_prohibition[1:]])
    return replace(restriction, problem=rest)


class Restricted:
    """A method for the `restriction` of the planner's problem, as one for the whole."""

    def __init__(self, planner: Planner, restriction: Reduction, method: Method) -> None:
        self._planner = planner
        self._restriction = restriction
        self._method = method
        self._is_prohibition = prohibitions_of(planner.problem)

    def optimum(self) -> Candidate | None:
        if (found := self._method.optimum()) is None:
            return None
        planner = self._planner
        scales = planner.problem.scales
        weights = scales[0] / scales
        weights[~self._is_prohibition] = found.weights
        policy = self._restriction.lift(found.policy)
        plan = planner.evaluate(planner.problem.greedy(policy))
        for _ in range(_MOST_RISES):
            plan = planner.optimise(weights, plan)
            is_broken = self._is_prohibition & (plan.totals < 0)
            if not is_broken.any():
                return Candidate(policy, weights, planner.potential(plan, weights))
            weights[is_broken] *= _RISE
        raise MethodFailedError("no price made a policy keep the prohibitions")

    def max_margin(self, rough: bool = False) -> Candidate:
        """No policy has a margin on a prohibition. So if one meets the other limits too, the widest is 0."""
        problem = self._planner.problem
        rest = self._restriction.problem
        if len(rest.limits):
            policy = self._restriction.lift(self._method.max_margin(rough=True).policy)
        else:
            policy = self._restriction.lift(rest.playing(rest.first_pair[:-1]))
        totals = self._planner.occupancy(policy) @ problem.payoffs
        if (totals[1:] < problem.limits - _ROUNDING * np.abs(problem.limits)).any():
            raise MethodFailedError("the widest margin breaks a prohibition")
        weights = self._is_prohibition / self._is_prohibition.sum()
        return Candidate(policy, weights, np.zeros(problem.size))
