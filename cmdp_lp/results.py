"""What solving returns, in the model's own units and names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NoReturn, Protocol

import numpy as np

from cmdp_lp.errors import UndecidedError, shown
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.goals import Constraint
from cmdp_lp.model.notebooks import html_table
from cmdp_lp.model.policy import Mixture, Policy, reached_points
from cmdp_lp.model.values import Evaluation
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval

RESULT_FORMAT = "cmdp-result/1"

MethodName = Literal["auto", "simplex", "iteration", "decomposition", "interior", "lp", "cvxpy", "exact"]


@dataclass(frozen=True)
class Certificate:
    gap: float  # the most by which the policy can fall short of the optimum
    violation: float  # the most by which it can miss a limit; negative if it has room
    lower: float  # lower ≤ the optimal value ≤ upper; see `feasibility_proved`
    upper: float
    # If False, the limits are only known to be met within `violation`, and the bound on the side of the policy's
    # value may hold only for limits that are relaxed by as much.
    feasibility_proved: bool


@dataclass(frozen=True, eq=False)
class Slater:
    """The greatest least margin of any policy. Without constraints, `value` and `policy` are None."""

    value: float | None
    policy: Policy | Mixture | None
    weights: Floats  # no policy has a weighted margin above `upper`; they sum to 1
    lower: float
    upper: float
    exact: Fraction | None = None


@dataclass(frozen=True)
class ExactOptimum:
    value: Fraction
    multipliers: tuple[Fraction, ...]
    constraint_values: tuple[Fraction, ...]
    policy: Sequence[list[Any]]  # as Policy.rows(), with fractions; empty if the optimum is only a mixture


class Solver(Protocol):
    """Works out the parts of an optimum that cost more than most callers want to pay."""

    def slater(self) -> Slater: ...
    def mixture(self) -> Mixture: ...
    def mixture_size(self) -> int: ...
    def multiplier_ranges(self) -> list[Interval]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Optimum(Evaluation):
    """A certified optimum. `slater`, `mixture`, `unvisited` and `multiplier_ranges` are computed on demand.

    The `policy` is a Mixture only where policies can go on for ever, and none stands for it.
    """

    multipliers: Floats  # where they are not unique, those with the least sum
    certificate: Certificate
    method: MethodName  # the one whose answer was certified; `solve` can be asked for it
    exact: ExactOptimum | None
    unique_multipliers: bool
    solver: Solver
    status: Literal["optimal", "false", "feasible"] = "optimal"
    bound: Constraint | None = None  # asked of every policy: this optimum is the worst, and "false" if it misses

    def _repr_html_(self) -> str:
        return self._tables_html("The optimum", self.multipliers)

    @cached_property
    def slater(self) -> Slater:
        return self.solver.slater()

    @cached_property
    def mixture(self) -> Mixture:
        """The optimum as a mixture of at most d + 1 deterministic policies."""
        return self.solver.mixture()

    @cached_property
    def multiplier_ranges(self) -> list[tuple[float, float]]:
        """The least and the greatest optimal value of each multiplier; the greatest may be infinite."""
        if self.unique_multipliers:
            return [(price, price) for price in self.multipliers.tolist()]
        return [(each.low, each.high) for each in self.solver.multiplier_ranges()]

    @cached_property
    def unvisited(self) -> list[Any]:
        """The states (with a horizon, [step, state]) that the policy never reaches, so that its row is moot."""
        return self._unvisited(self.model.posed.decisions.dynamics.own_states)

    def _unvisited(self, names: Sequence[Any]) -> list[Any]:
        decisions = self.model.posed.decisions
        policies = [self.policy] if isinstance(self.policy, Policy) else [each for _, each in self.policy]
        reached = np.any([reached_points(self.model, policy) for policy in policies], axis=0)
        unvisited: list[Any] = []
        for step, (stage, is_reached) in enumerate(zip(decisions.steps, reached.reshape(-1, len(names)))):
            states = np.flatnonzero(~is_reached & ~stage.added[stage.first_pair[:-1]]).tolist()
            unvisited += [[step, names[state]] if decisions.timed else names[state] for state in states]
        return unvisited

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the multipliers should know."""
        notes = []
        if isinstance(self.policy, Mixture):
            notes.append(
                "A stationary optimum need not exist here, and none was found. The optimum is a mixture: "
                "draw one of its policies at the start, and keep to it."
            )
        if self.model.posed.decisions.memory:
            notes.append(
                "The policy has memory: a row such as 's after T' holds at state s once T has been visited."
            )
        if not self.certificate.feasibility_proved:
            notes.append(
                f"Feasible within tolerance: the limits are met to {max(self.certificate.violation, 0):.1e}, "
                "and the model is too large to prove more in exact arithmetic."
            )
        if asks_only_feasibility(self.model):
            return tuple(notes)
        try:
            ranges = self.multiplier_ranges
        except UndecidedError:
            return (*notes, "The multipliers may not be unique, and these may not have the least sum.")
        for constraint, price, (low, high) in zip(self.model.constraints, self.multipliers, ranges):
            if high - low > 1e-6 * high or math.isinf(high):
                span = f"{low:.7g} or more" if math.isinf(high) else f"from {low:.7g} to {high:.7g}"
                notes.append(
                    f"The multiplier of {constraint} is not unique: any value {span} can be optimal. "
                    "Those with the least sum are given."
                )
            if price == 0:
                notes.append(f"The limit {constraint} does nothing: the optimum is the same without it.")
        return tuple(notes)

    def to_json(self, exact: bool = False, ranges: bool = False) -> JsonObject:
        notes = [*self.model.notes, *self.notes]
        try:
            slater = self.slater
        except UndecidedError as error:  # the optimum stands without it
            slater = Slater(None, None, np.zeros(0), -math.inf, math.inf)
            notes.append(str(error))
        result = {
            "format": RESULT_FORMAT,
            "status": self.status,
            "value": self.value,
            "multipliers": self.multipliers.tolist(),
            "constraint_values": self.constraint_values.tolist(),
            "slater": slater.value,
            "policy": _rows(self.policy),
            "certificate": vars(self.certificate),
            "method": self.method,
            "margins": self.margins.tolist(),
            "mixture": self.mixture.to_json()["components"],
            "unvisited": self._unvisited(self.model.posed.decisions.dynamics.states),
            **_slater_policy(slater),
            "notes": notes,
            **state_names_json(self.model),
        }
        if ranges:
            result["multiplier_ranges"] = [
                [low, None if math.isinf(high) else high] for low, high in self.multiplier_ranges
            ]
        if exact and self.exact:
            dynamics = self.model.posed.decisions.dynamics
            result["exact"] = {
                "value": fraction_text(self.exact.value),
                "multipliers": [fraction_text(price) for price in self.exact.multipliers],
                "slater": fraction_text(slater.exact),
                "constraint_values": [fraction_text(value) for value in self.exact.constraint_values],
                "policy": [
                    [*when, dynamics.state_name(state), dynamics.action_name(action), fraction_text(chance)]
                    for *when, state, action, chance in self.exact.policy
                ],
            }
        return result

    def __repr__(self) -> str:
        prices = ", ".join(f"{price:.7g}" for price in self.multipliers)
        return f"Optimum(value={self.value:.10g}, multipliers=[{prices}], gap={self.certificate.gap:.1e})"


@dataclass(frozen=True, eq=False, repr=False)
class Infeasible:
    """No policy of finite value meets every limit: each has a weighted margin of at most −`shortfall`."""

    model: CMDP
    slater: Slater
    status: Literal["infeasible"] = "infeasible"
    infinite_policies: Literal["none", "miss them", "meet the limits", "unknown"] = "none"

    def __getattr__(self, name: str) -> NoReturn:
        """So that `solve(model).value` passes a type checker, and fails with advice."""
        raise AttributeError(f"There is no optimum, and so no `{name}`. Test `status` first, and see `reason`.")

    @property
    def among_finite(self) -> bool:
        """Whether a policy whose objective has no finite total may meet the limits."""
        return self.infinite_policies in ("meet the limits", "unknown")

    @property
    def covered(self) -> str:
        """The policies for which `weights` and `shortfall` hold, as in "every policy of finite value"."""
        return self._admitted if self.infinite_policies == "none" else f"{self._admitted} of finite value"

    @property
    def _admitted(self) -> str:
        return "policy" if not self.model.posed.product.pending.any() else "policy that reaches the target"

    @property
    def reason(self) -> str:
        if self.infinite_policies == "meet the limits":
            return (
                f"The limits can be met only by going on for ever, so that the total of "
                f"{shown(self.model.objective.signal)} is infinite. No policy of finite value meets them."
            )
        return f"No {self.covered if self.among_finite else self._admitted} meets every limit."

    @property
    def weights(self) -> Floats:
        return self.slater.weights

    @property
    def shortfall(self) -> float:
        """How far all the limits must move together before some policy meets them."""
        return -self.slater.lower

    @property
    def feasible_limits(self) -> list[float]:
        return [constraint.limit - constraint.sign * self.shortfall for constraint in self.model.constraints]

    def to_json(self, exact: bool = False, ranges: bool = False) -> JsonObject:
        result = unanswered(self.status) | {
            "slater": self.slater.value,
            **_slater_policy(self.slater),
            "weights": self.weights.tolist(),
            "shortfall": self.shortfall,
            "feasible_limits": self.feasible_limits,
            "notes": [*self.model.notes, *([self.reason] if self.among_finite else [])],
            **state_names_json(self.model),
        }
        if exact:
            result["exact"] = {"value": None, "multipliers": None, "slater": fraction_text(self.slater.exact)}
        return result

    def _repr_html_(self) -> str:
        rows = zip(self.model.constraints, self.weights, self.feasible_limits)
        return html_table(self.reason, [("constraint", "weight", "feasible limit"), *rows])

    def __repr__(self) -> str:
        return f"Infeasible(shortfall={self.shortfall:.6g}, weights={self.weights.round(6).tolist()})"


def _rows(policy: Policy | Mixture | None) -> list[list[Any]] | None:
    return policy.named_rows() if isinstance(policy, Policy) else None


def _slater_policy(slater: Slater) -> JsonObject:
    if isinstance(slater.policy, Mixture):
        return {"slater_policy": None, "slater_mixture": slater.policy.to_json()["components"]}
    return {"slater_policy": _rows(slater.policy)}


def asks_only_feasibility(model: CMDP) -> bool:
    """There are limits, and the objective is a signal that is 0 everywhere."""
    columns = [stage.signals.get(model.objective.signal) for stage in model.dynamics.stages]
    return bool(model.constraints) and all(column is not None and not column.any() for column in columns)


def state_names_json(model: CMDP) -> dict[str, list[str]]:
    """Where states are numbers that stand for the values of variables, those values by number."""
    return {"state_names": list(model.state_names)} if model.dynamics.is_numbered else {}


def unanswered(status: str) -> JsonObject:
    keys = ("value", "multipliers", "constraint_values", "slater", "policy", "certificate")
    return {"format": RESULT_FORMAT, "status": status, **dict.fromkeys(keys)}


def fraction_text(value: Fraction | None) -> str | None:
    from flint import fmpq  # Python itself refuses to print integers of more than 4,300 digits

    return None if value is None else str(fmpq(value.numerator, value.denominator))
