"""Iterates as an update rule reads them, whether one of our runs recorded them or somebody else's code did."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from cmdp_lp.errors import shown
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.model.policy import Iterates
from cmdp_lp.numbers.arrays import EPS, Floats, Ints
from primal_dual.engine.run import TRACE
from primal_dual.simulators.scaling import row_masses
from primal_dual.simulators.slater import require_margin
from verify.claims.analysis import scaled_iterates, slater_bound, weighted
from verify.claims.case import Case
from verify.claims.expectations import Expected

Value = TypeVar("Value")
Side: TypeAlias = Floats | float

_OUR_PRECISION = 1e-9
_SAME_NUMBERS = 1e-12  # where the learner worked on the very estimates that were recorded
_FOREIGN_PRECISION = 5e-6  # single precision, or six digits in a text file


class IncompleteTraceError(Exception):
    """The iterates lack something that the algorithm has. Its text is what they lack."""


class Trace:
    """Every signal lies in [0, 1] and more is better. With `rescaled` false, no signal is divided by its span.

    Arrays have the iteration first, then a policy's row, then the signal. A row is a pair of `problem`.
    """

    def __init__(self, case: Case, rescaled: bool = True) -> None:
        self.case = case
        self.given = case.given_parameters
        self.rescaled = rescaled
        self.scale = case.scale if rescaled else replace(case.scale, spans=np.ones_like(case.scale.spans))
        self.problem = self.scale.problem(case.model)
        self.h = self.scale.mass  # 1/(1 − γ), or H
        self.d = len(case.model.constraints)
        self.actions = int(self.problem.actions.max())  # the most that any state has
        self.log_actions = math.log(max(self.actions, 2))
        self.uniform: Floats = 1 / self.problem.actions[self.problem.pair_state]
        self.is_foreign = case.run.algorithm == TRACE  # then there are iterates, and no other record of a run
        self.precision = _FOREIGN_PRECISION if self.is_foreign else _OUR_PRECISION  # of a recorded number
        self._greatest_value = self.h * max(1.0, float(np.abs(self.problem.payoffs).max()))
        self.parameters: dict[str, Any] = {}  # those that the rule has read
        self.unrecorded: str | None = None  # see `may_rest_on`

    def __len__(self) -> int:
        return len(self.policies)

    def parameter(self, name: str, formula: Value) -> Value:
        """What the user set, or else the formula's value. A run of ours must report the same."""
        value = self.given.get(name, formula)
        self.parameters[name] = float(value) if isinstance(value, Fraction) else value
        return cast(Value, self.parameters[name])

    def may_rest_on(self, samples: str) -> None:
        """The rule takes exact values in place of `samples`, so a foreign trace cannot be faulted."""
        if self.is_foreign:
            self.unrecorded = samples

    def multiplier_cap(self, name: str) -> float:
        """The parameter `name`, which is 2h/ζ unless it is set."""
        return self.parameter(name, math.nan if name in self.given else 2 * self.h / self.slater())

    @property
    def T(self) -> int:
        """The number of iterations for which the step sizes are tuned. A foreign trace may stop short of it."""
        return self.parameter("T", self.case.run.iterations)

    @property
    def has_theory_constants(self) -> bool:
        return self.parameter("constants", "practical") == "theory"

    def slater(self) -> float:
        """ζ: the user's parameter `zeta`, or else the model's Slater constant."""
        if not self.d:
            return self.h
        given = self.given.get("zeta")
        if given is not None:
            self.parameter("zeta", given)
        if self.rescaled:
            return float(slater_bound(self.case, given))
        constant = float(given or self.case.answer.slater.value or 0.0)
        require_margin(constant)
        return constant

    @property
    def policies(self) -> Floats:
        """(T, rows)."""
        return self._iterates.policies.by_row

    @cached_property
    def multipliers(self) -> Floats:
        """(T, d)."""
        if self._iterates.multipliers is not None:
            return self.scale.multipliers(self._iterates.multipliers)
        if self.d:
            raise IncompleteTraceError("multipliers")
        return np.zeros((len(self), 0))

    @property
    def has_estimates(self) -> bool:
        return self._iterates.estimates is not None

    @cached_property
    def q_values(self) -> Floats:
        """(T, rows, 1 + d): the action values that the learner had of each policy, or else the exact ones."""
        if (estimates := self._iterates.estimates) is not None:
            return estimates if self.rescaled else estimates * self.case.scale.spans
        if not (self.is_foreign or self.case.known_model):
            raise IncompleteTraceError("action values")
        return self.exact_q_values

    @property
    def exact_q_values(self) -> Floats:
        return self._solved[0]

    @cached_property
    def value_error(self) -> float:
        """By how much a correct learner's values may differ from these."""
        if not self.has_estimates:
            return self.exact_value_error
        if self.case.run.unit_scale:
            return _SAME_NUMBERS * self._greatest_value
        if not self.is_foreign:
            return self.precision * self._greatest_value
        shifts = (1 + self.h * np.abs(self.scale.offsets)) / self.scale.spans  # it rounded in the model's units
        return self.precision * (self._greatest_value + float(shifts.max()))

    @property
    def exact_value_error(self) -> float:
        """The same for `exact_q_values`. Solving for them magnifies rounding by up to h."""
        rounding = self.precision / 10 if self.is_foreign else 16 * EPS
        return (self.precision + rounding * self.h) * self._greatest_value + 4 * float(self._solved[1].max())

    @cached_property
    def values(self) -> Floats:
        """(T, 1 + d): V̂^{π_t}(ρ), from `q_values`."""
        return weighted(self.problem.start[self.problem.pair_state] * self.policies, self.q_values)

    @cached_property
    def margins(self) -> Floats:
        """(T, d): V̂_c − b. In unit scale b is moved into [0, h], as the theorems assume."""
        limits = self.problem.limits
        return self.values[:, 1:] - (limits.clip(0, self.h) if self.rescaled else limits)

    @cached_property
    def lagrangian(self) -> Floats:
        """(T, rows): Q̂_r + λ_t·Q̂_c."""
        priced = self.q_values[..., 1:] @ self.multipliers[..., None]
        return np.asarray(self.q_values[..., 0] + priced[..., 0])

    @property
    def lagrangian_error(self) -> Floats:
        """(T, 1)."""
        of_values = self.value_error * (1 + np.abs(self.multipliers).sum(axis=1, keepdims=True))
        return np.asarray(of_values + self._greatest_value * self.multiplier_rounding.sum())

    @property
    def multiplier_rounding(self) -> Floats:
        """(d,): what six decimals in the model's units lose of a foreign trace's multiplier."""
        return self.scale.multipliers(np.full(self.d, 5e-7 * self.is_foreign))

    def state_sums(self, by_row: Floats) -> Floats:
        """(…, rows): at each row, the sum over the rows of its state."""
        return np.add.reduceat(by_row, self.problem.first_pair[:-1], axis=-1)[..., self.problem.pair_state]

    def state_maxima(self, by_row: Floats) -> Floats:
        return np.maximum.reduceat(by_row, self.problem.first_pair[:-1], axis=-1)[..., self.problem.pair_state]

    def policies_are(self, expected: Floats, slack: Side = 0.0) -> Expected:
        """`expected` is (T, rows), or shorter for the first iterations alone."""
        found = self.policies[: len(expected)]
        return Expected("policy", found, expected, slack + 4 * self.precision, place=self.row_name)

    def multipliers_are(self, expected: Floats, slack: Side = 0.0) -> Expected:
        """`expected` is (T, d), or shorter. A departure is shown in the model's units."""
        found = self.multipliers[: len(expected)]
        room = slack + 2 * self.precision * (np.abs(expected) + self.is_foreign) + 2 * self.multiplier_rounding
        return self.multipliers_equal("multiplier", found, expected, room)

    def multipliers_equal(
        self, what: str, found: Floats, expected: Side, slack: Side = 0.0, times: Floats | None = None
    ) -> Expected:
        """For anything that is in the units of the multipliers."""
        sides = (self.scale.model_multipliers(np.asarray(side)) for side in (found, expected, slack))
        return Expected(what, *sides, place=self.constraint_name, times=times)

    def estimates_are(self, expected: Floats, slack: Side = 0.0) -> Expected:
        """`expected` is (T, rows, 1 + d). A departure is shown in the model's units."""
        masses = row_masses(self.case.model)
        signals = self.case.model.posed.used_signals
        sides = [self.scale.model_q_values(side, masses) for side in (self.q_values, expected)]
        rounding = 8 * EPS * self.h * np.abs(self.scale.offsets)
        sides.append(np.broadcast_to((slack + self.value_error) * self.scale.spans + rounding, expected.shape))

        def place(entry: int) -> str:
            row, signal = divmod(entry, len(signals))
            return f"{self.row_name(row)}, signal {shown(signals[signal])}"

        return Expected("action value", *(side.reshape(len(side), -1) for side in sides), place=place)

    def output_is(self, iterations: Ints) -> Expected:
        """The run returns the even mixture of these iterates."""
        chosen = self.policies[iterations]
        return self.output_has(chosen.mean(axis=0), (chosen**2).mean(axis=0))

    def output_has(self, means: Floats, squares: Floats) -> Expected:
        """(rows,): over the mixture that is returned. The squares tell it from one policy with those means."""
        returned = self.case.run.policy
        found = np.array([returned.weights @ returned.by_row**power for power in (1, 2)])
        expected = np.array([means, squares])
        return Expected("returned policy", found, expected, self.precision, place=self.row_name, first=None)

    def row_name(self, row: int) -> str:
        model = self.case.model
        *step, state = model.posed.decisions.key(int(model.posed.decisions.point[row]))
        action = model.actions[model.posed.decisions.action[row]]
        return "".join(f"step {each}, " for each in step) + f"state {shown(state)}, action {shown(action)}"

    def constraint_name(self, index: int) -> str:
        return str(self.case.model.constraints[index])

    @property
    def _iterates(self) -> Iterates:
        if self.case.run.iterates is None:
            raise IncompleteTraceError("iterates")
        return self.case.run.iterates

    @cached_property
    def _solved(self) -> tuple[Floats, Floats]:
        """The exact action values, and each signal's error."""
        if self.has_estimates and self.rescaled:  # the other claims have them
            shared = scaled_iterates(self.case)
            return shared.exact, shared.precision
        return Evaluator(self.problem).many_q_values(self.policies)
