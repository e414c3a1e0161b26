"""Whether an answer is right, against the certified optimum and within what floating point can do."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from cmdp_lp import CMDP, Infeasible, Mixture, Optimum, solve
from cmdp_lp.evaluation import certified_values, occupancy_of
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from verify.claims.case import optimal_value
from verify.commands.allowances import miss_text
from verify.report.numbers import number

Symptom = Literal["limit", "value", "feasibility", "policy", "crash", "hang"]

# An LP solver meets each equation to about 1e-7, and each of h steps carries that error on.
_SHARE = 1e-6
_SHARE_PER_STEP = 1e-7
_LEAST_PER_STEP = 3e-7


@dataclass(frozen=True)
class Fault:
    symptom: Symptom
    reason: str
    severity: float = math.inf  # the error, in allowances


@dataclass(frozen=True, eq=False)
class Oracle:
    """Every array has the objective first, and then the limits."""

    model: CMDP
    epsilon: float | None = None  # for a solver that is only meant to come near
    strict: bool = False  # then ε is for the gap alone

    @cached_property
    def answer(self) -> Optimum | Infeasible:
        return solve(self.model)

    @cached_property
    def rounding(self) -> Floats:
        """What is allowed for floating point: a share of the most that each signal can add up to."""
        model = self.model
        steps = model.posed.criterion.mass
        if steps == math.inf:
            policy = self.answer.policy if isinstance(self.answer, Optimum) else self.answer.slater.policy
            steps = max(float(occupancy_of(model, policy.as_mixture()).sum()), 1.0) if policy else 1.0
        sizes = np.max(
            [np.abs(model.posed.payoffs(stage)).max(axis=0) for stage in set(model.posed.steps)], axis=0
        )
        return np.asarray(steps * ((_SHARE + _SHARE_PER_STEP * steps) * sizes + _LEAST_PER_STEP))

    @cached_property
    def allowed(self) -> Floats:
        """To stay inside a limit by its rounding is as right as to miss it by that, and costs λ* times as much."""
        allowed = self.rounding.copy()
        if isinstance(self.answer, Optimum):
            allowed[0] += self.answer.multipliers @ allowed[1:]
        approximate = slice(1 if self.strict else None)
        allowed[approximate] = np.maximum(allowed[approximate], self.epsilon or 0.0)
        return allowed

    def fault(self, policy: Mixture | None) -> Fault | None:
        """None stands for the answer "infeasible"."""
        if isinstance(self.answer, Infeasible):
            reason = "It gives a policy, but the model is infeasible: no policy meets the limits."
            return None if policy is None else Fault("feasibility", reason)
        if policy is None:
            optimum = number(self.answer.value, 7)
            return Fault("feasibility", f"It finds the model infeasible, but it has the optimum {optimum}.")
        severities = self.severities(policy)
        if (severities <= 1).all():
            return None
        index = 1 + int(severities[1:].argmax()) if (severities[1:] > 1).any() else 0
        error = Interval.of(float(severities[index] * self.allowed[index]))
        value = number(self.model.posed.signs[index] * certified_values(self.model, policy).totals[index], 7)
        if index:
            limit = self.model.constraints[index - 1]
            reason = f"It misses the limit {limit} {miss_text(limit, error)}: its policy gives {value}."
        else:
            optimum = number(self.answer.value, 7)
            reason = f"It loses {number(error.low)} of value: its policy gives {value}, and the optimum {optimum}."
        return Fault("limit" if index else "value", reason, float(severities[index]))

    def severities(self, policy: Mixture) -> Floats:
        """The least that the gap and each limit's shortfall can be, in allowances."""
        assert isinstance(self.answer, Optimum)
        found = certified_values(self.model, policy)
        optimum = optimal_value(self.answer) * self.model.objective.sign
        targets = np.append(optimum.low, self.model.posed.signed_limits)
        return np.asarray((targets - found.totals - found.errors) / self.allowed)
