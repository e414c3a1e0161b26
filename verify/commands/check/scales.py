"""What `check` allows where the user gave no allowance. No amount here depends on a signal's units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmdp_lp import InputError, Optimum, Policy, UndecidedError, evaluate, solve
from cmdp_lp.evaluation import certified_values, has_mass, occupancy_of
from cmdp_lp.model.goals import Objective
from cmdp_lp.numbers.arrays import Bools, Floats
from cmdp_lp.numbers.intervals import Interval
from verify.claims.case import Case, optimal_value

_SHARE_OF_SCALE = 1e-6
_SHARE_OF_ROOM = 1e-4
_STRAY = 1e-7  # a probability below this is a solver's noise; it is HiGHS's feasibility tolerance
_STRAY_VISITS = 1e-6  # to all of them together: in a long enough run, a rare choice is sure to be made


@dataclass(frozen=True, eq=False)
class Scales:
    """Index 0 is the objective, and then come the limits.

    The allowance is a millionth of the limit, or of what the optimum accumulates. An offset in a signal inflates
    that, so it is also held to a share of the room that policies have. A limit of 0 has no scale, and is allowed
    what the policy's stray probabilities cost.
    """

    case: Case

    def allowance(self, index: int, error: Interval) -> float:
        """It takes a solve. So where `error` passes or fails without that, this is only enough to tell which."""
        if index == 0 and error.high <= (least := self._least_for_the_gap()):
            return least
        most = _SHARE_OF_SCALE * self._scale(index)
        if abs(self._target(index)).low == 0:
            most += self._stray_costs[index]
        if error.low > 2 * most:
            return most
        return float(min(most, _SHARE_OF_ROOM * self._room(index) + self._stray_costs[index]))

    def _least_for_the_gap(self) -> float:
        """The optimum accumulates at least its value, and the worst policy is no better than any other."""
        model = self.case.model
        if not has_mass(model):
            return 0.0
        first_actions = np.zeros(len(model.posed.decisions.action))
        first_actions[model.posed.decisions.first_row[:-1]] = 1.0
        room = self.case.gap(evaluate(model, Policy(model.posed.decisions, first_actions)).intervals).low
        return max(min(_SHARE_OF_SCALE * abs(self._target(0)).low, _SHARE_OF_ROOM * room), 0.0)

    def _target(self, index: int) -> Interval:
        if index == 0:
            return optimal_value(self.case.optimum)
        return Interval.of(self.case.model.constraints[index - 1].limit)

    def _scale(self, index: int) -> float:
        limit = self.case.model.constraints[index - 1].limit if index else 0.0
        return abs(limit) or float(self._optimal_sizes[index])

    @cached_property
    def _optimal_sizes(self) -> Floats:
        """The optimum's value of each |signal|."""
        model = self.case.model
        if not isinstance(optimum := self.case.answer, Optimum):
            return np.zeros(len(model.posed.used_signals))
        return certified_values(model, optimum.policy.as_mixture()).sizes

    def _room(self, index: int) -> float:
        """From a limit to its signal's best value, or from the optimum to the objective's worst."""
        model = self.case.model
        direction = model.posed.signs[index] if index else -model.objective.sign
        goal = Objective(model.posed.used_signals[index], "maximize" if direction > 0 else "minimize")
        try:
            extreme = solve(replace(model, objective=goal, constraints=()), progress=self.case.progress)
        except (InputError, UndecidedError):  # as when a loop makes the total unbounded
            return math.inf
        assert isinstance(extreme, Optimum)
        return max(((optimal_value(extreme) - self._target(index)) * direction).high, 0.0)

    @cached_property
    def _stray_costs(self) -> Floats:
        """By how much each value would improve without the policy's stray probabilities."""
        model = self.case.model
        policy = self.case.run.policy
        is_stray = (policy.by_row > 0) & (policy.by_row < _STRAY)
        if not is_stray.any() or self._visits(is_stray) > _STRAY_VISITS:
            return np.zeros(len(model.posed.used_signals))
        kept = np.where(is_stray, 0.0, policy.by_row)
        sums = np.add.reduceat(kept, model.posed.decisions.first_row[:-1], axis=1)
        trimmed = replace(policy, by_row=kept / sums[:, model.posed.decisions.point])
        without = certified_values(model, trimmed).totals
        given = certified_values(model, policy).totals
        is_finite = np.isfinite(without) & np.isfinite(given)
        gains = np.subtract(without, given, out=np.zeros(len(given)), where=is_finite)
        return np.maximum(gains, 0.0) * (1 + _SHARE_OF_SCALE)  # with room for the rounding of these values

    def _visits(self, chosen: Bools) -> float:
        """The expected number of times that the policy's components play their `chosen` rows."""
        policy = self.case.run.policy
        return sum(
            weight * float(occupancy_of(self.case.model, component.as_mixture())[rows].sum())
            for (weight, component), rows in zip(policy, chosen)
            if rows.any()
        )
