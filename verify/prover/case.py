"""A `Case` on symbols, with the facts that hold of them in every CMDP. These are the prover's axioms.

Inside, more is better: a policy π has a value r(π), and meets limit i if c_i(π) ≥ b_i. The values that policies
reach form a polytope, so the optimum, the Slater constant and the dual obey LP duality (Altman 1999, ch. 3).
"""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from verify.claims.findings import Premise, PremiseFailedError
from verify.prover.branch import Branch
from verify.prover.identity import Sign
from verify.prover.values import Value

Values = NDArray[Any]  # of `Value`s
Made = TypeVar("Made")

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def _array(values: Iterable[object]) -> Values:
    return np.array(list(values), object)


class _StandIn:
    """It has the given attributes of a real object. Any other use of it ends the reading."""

    def __init__(self, branch: Branch, what: str, **attributes: Callable[[], object]) -> None:
        self._branch = branch
        self._what = what
        self._attributes = attributes

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in self._attributes:
            self._branch.refuse(f"reads `{name}` of {self._what}")
        return self._attributes[name]()

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        self._branch.refuse(f"looks inside {self._what}")

    __array__ = __iter__ = __len__ = __getitem__ = __bool__ = __repr__ = __eq__ = __ne__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __pow__ = _refuse
    __hash__ = object.__hash__


class _Policy(_StandIn):
    def __init__(self, branch: Branch, name: str, meaning: str) -> None:
        super().__init__(branch, "a policy")
        self._name = branch.new_name(name, meaning)


@dataclass(frozen=True)
class _Point:
    """A policy's values in one model."""

    name: str
    reward: Value
    signals: Values


class _Question:
    """What the models of one claim share. In a user's own units, the sense and the sides may be either."""

    def __init__(self, branch: Branch, constraints: int, unit_scale: bool) -> None:
        self.branch = branch
        self.constraints = constraints
        self.unit_scale = unit_scale

    @cached_property
    def mass(self) -> Value:
        h = Value.symbol(self.branch, "h", "1/(1 − γ), or the horizon")
        self.branch.know("h is positive", h.numerator, ">")
        self.branch.know("h is at least 1", (h - 1).numerator)
        return h

    @cached_property
    def sense(self) -> int:
        return 1 if self.unit_scale or self.branch.decide() else -1

    @cached_property
    def sides(self) -> Values:
        return _array(1 if self.unit_scale or self.branch.decide() else -1 for _ in range(self.constraints))

    def vector(self, name: str, meaning: str, suffix: str = "") -> Values:
        names = (name + str(index + 1).translate(_LOWERED) + suffix for index in range(self.constraints))
        return _array(Value.symbol(self.branch, each, meaning) for each in names)


class SymbolicCase(_StandIn):
    """It offers the parts of a `Case` that speak only of values, limits and multipliers."""

    def __init__(self, question: _Question, limits: Values, model_name: str, is_bounded: bool) -> None:
        super().__init__(question.branch, "the case")
        self._question = question
        self._limits = limits
        self._suffix = model_name and f"|{model_name}"  # of a policy's values in it
        self._place = model_name and f" in {model_name}"
        self._is_bounded = is_bounded  # its signals lie in [0, 1]
        self._points: dict[str, _Point] = {}
        self._for_every_policy: list[Callable[[_Point], None]] = []
        self._met_limits: list[Values] = []  # those of each optimum
        self._slater_constants: list[tuple[Value, Values]] = []  # each with its limits
        self._made: dict[object, Any] = {}

    @classmethod
    def of(cls, branch: Branch, constraints: int, unit_scale: bool) -> "SymbolicCase":
        question = _Question(branch, constraints, unit_scale)
        return cls(question, question.vector("b", "a limit"), "", unit_scale)

    @property
    def mass(self) -> Value:
        return self._question.mass

    @property
    def limits(self) -> Values:
        return _array(self._limits * self._question.sides)

    @cached_property
    def epsilon(self) -> Value:
        epsilon = Value.symbol(self._branch, "ε", "the error allowed")
        self._know("ε is positive", [epsilon], ">")
        return epsilon

    @property
    def model(self) -> _StandIn:
        """Only its number of constraints can be read."""
        limit = _StandIn(self._branch, "a constraint")
        return _StandIn(self._branch, "the model", constraints=lambda: (limit,) * self._question.constraints)

    @property
    def optimum(self) -> _StandIn:
        return self._optimum(self._limits)

    def optimum_at(self, limits: object) -> _StandIn:
        return self._optimum(self._vector_of(limits) * self._question.sides)

    def evaluate(self, policy: object) -> _StandIn:
        if not isinstance(policy, _Policy):
            self._branch.refuse("evaluates a policy that it built itself")
        return _StandIn(self._branch, "an evaluation", **self._values_of(policy, self._limits))

    def dual(self, multipliers: object, entropy: object = 0) -> _StandIn:
        prices = self._vector_of(multipliers)
        if Value.of(self._branch, entropy).numerator.terms:
            self._branch.refuse("uses the dual with entropy")
        if any(price < 0 for price in prices):
            raise ValueError("a multiplier is negative")
        return self._once(("dual", *self._key(prices)), lambda: self._new_dual(prices))

    def any_number(self, name: str, low: float, high: float) -> Value:
        number = self._once(("number", name), lambda: Value.symbol(self._branch, name, "any number"))
        self._confine(name, [number], low, high)
        return number

    def any_multipliers(self, name: str, high: float) -> Values:
        prices = self._once(("multipliers", name), lambda: self._question.vector(name, "any multiplier"))
        self._confine(name, prices, 0, high)
        return prices.copy()

    def any_policy(self, name: str) -> _Policy:
        return self._once(("policy", name), lambda: _Policy(self._branch, name, "any policy"))

    def any_model(self, name: str) -> "SymbolicCase":
        return self._once(("model", name), lambda: self._other_model(name, self._limits, self._is_bounded))

    def assume(self, premise: Premise) -> None:
        if premise.met is False:
            raise PremiseFailedError(premise.text)

    # A run is read as any policy, any numbers and any other model, which covers whatever a learner does.

    planned = None

    @cached_property
    def run(self) -> _StandIn:
        policy = _Policy(self._branch, "π̄", "the run's policy, taken as any policy")
        return _StandIn(self._branch, "the run", policy=lambda: policy)

    @cached_property
    def empirical(self) -> "SymbolicCase":
        return self._other_model("emp", self._question.vector("b′", "a limit of the empirical model"), False)

    @cached_property
    def parameters(self) -> "_Parameters":
        return _Parameters(self)

    def after_run(self, measure: Callable[[], Made]) -> Made:
        return measure()

    def shared(self, analysis: Callable[["SymbolicCase"], Made]) -> Made:
        return self._once(analysis, lambda: analysis(self))

    def _once(self, key: object, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            self._made[key] = make()
        made: Made = self._made[key]
        return made

    @staticmethod
    def _key(values: Iterable[Value]) -> tuple[object, ...]:
        return tuple((each.numerator, frozenset(each.divisors.items())) for each in values)

    def _vector_of(self, given: object) -> Values:
        each = np.broadcast_to(np.array(given, object), self._question.constraints)
        return _array(Value.of(self._branch, number) for number in each)

    def _know(self, name: str, values: Iterable[object], sign: Sign = ">=") -> None:
        for value in values:
            self._branch.know(name, Value.of(self._branch, value).numerator, sign)

    def _confine(self, name: str, chosen: Iterable[Value], low: float, high: float) -> None:
        if not low <= high:
            raise PremiseFailedError(f"the range of {name} is not empty")
        finite = [(end, side) for end, side in ((low, 1), (high, -1)) if -math.inf < end < math.inf]
        ends = [(Value.of(self._branch, end), side) for end, side in finite]
        stated = [(self._key([end]), side) for end, side in ends]
        if self._once(("range", name), lambda: stated) != stated:
            self._branch.refuse(f"gives {name} two ranges")
        self._know(f"the range of {name}", [(each - end) * side for each in chosen for end, side in ends])

    def _other_model(self, name: str, limits: Values, is_bounded: bool) -> "SymbolicCase":
        meaning = "another model, with any transitions" if limits is self._limits else "any empirical model"
        return SymbolicCase(self._question, limits, self._branch.new_name(name, meaning), is_bounded)

    def _point(self, policy: _Policy) -> _Point:
        if policy._name not in self._points:
            name = policy._name + self._suffix
            reward = Value.symbol(self._branch, f"r({name})", "a policy's value")
            signals = self._question.vector("c", "a policy's value of a limited signal", f"({name})")
            point = self._points[policy._name] = _Point(name, reward, signals)
            if self._is_bounded:
                values = _array([reward, *signals])
                self._know("a value is not negative", values)
                self._know("a value is at most h", self.mass - values)
            for fact_about in self._for_every_policy:
                fact_about(point)
        return self._points[policy._name]

    def _know_of_every_policy(self, name: str, nonnegative: Callable[[_Point], Value]) -> None:
        """Of those named so far, and of those to come."""

        def fact_about(point: _Point) -> None:
            self._know(f"{name}, against {point.name}", [nonnegative(point)])

        self._for_every_policy.append(fact_about)
        for point in self._points.values():
            fact_about(point)

    def _values_of(self, policy: _Policy, limits: Values) -> dict[str, Callable[[], object]]:
        point = self._point(policy)
        return {
            "value": lambda: point.reward * self._question.sense,
            "constraint_values": lambda: point.signals * self._question.sides,
            "margins": lambda: point.signals - limits,
            "violation": lambda: max(limits - point.signals, default=0),
        }

    def _optimum(self, limits: Values) -> _StandIn:
        optimum = self._once(("optimum", *self._key(limits)), lambda: self._new_optimum(limits))
        if optimum is None:
            raise PremiseFailedError("the CMDP is feasible")
        return optimum

    def _new_optimum(self, limits: Values) -> _StandIn | None:
        if not self._branch.decide():
            return None
        at = ", ".join(str(each.numerator) for each in limits if not each.divisors)
        policy = _Policy(self._branch, "π*", f"an optimal policy{self._place}, at the limits {at}")
        best = self._point(policy)
        prices = self._question.vector(policy._name.replace("π", "λ"), f"a multiplier of {policy._name}")
        margins = best.signals - limits
        self._know(f"{best.name} is feasible", margins)
        self._know("a multiplier is not negative", prices)
        self._know(f"complementary slackness of {best.name}", prices * margins, "==")
        self._know_of_every_policy(
            f"strong duality at {best.name}",
            lambda other: best.reward - other.reward - np.sum(prices * (other.signals - limits)),
        )
        self._met_limits.append(limits)
        self._bound_slater_constants()
        values = self._values_of(policy, limits)
        del values["violation"]  # which a real optimum lacks
        return _StandIn(
            self._branch,
            "an optimum",
            **values,
            policy=lambda: policy,
            multipliers=prices.copy,
            slater=lambda: self._once(("slater", best.name), lambda: self._new_slater(limits)),
        )

    def _new_slater(self, limits: Values) -> _StandIn:
        """Of limits that some policy meets."""
        if not len(limits):
            self._branch.refuse("reads the Slater constant of a model with no limits")
        policy = _Policy(self._branch, "πₛ", "a policy with the greatest least margin")
        safest = self._point(policy)
        zeta = Value.symbol(self._branch, "ζ", f"the Slater constant, which {safest.name} attains")
        weights = self._question.vector("w", "a weight of the limits, which proves the Slater constant")
        self._slater_constants.append((zeta, limits))
        self._bound_slater_constants()
        self._know(f"{safest.name} has the Slater constant as its margin", safest.signals - limits - zeta)
        self._know("a weight is not negative", weights)
        self._know("the weights sum to 1", [np.sum(weights) - 1], "==")
        self._know_of_every_policy(
            "no weighted margin is above the Slater constant",
            lambda other: zeta - np.sum(weights * (other.signals - limits)),
        )
        attributes = {"value": lambda: zeta, "policy": lambda: policy, "weights": weights.copy}
        return _StandIn(self._branch, "the Slater constant", **attributes)

    def _bound_slater_constants(self) -> None:
        """If limits that are all higher by Δ can be met, then ζ ≥ Δ. To derive that would take a degree more."""
        for (zeta, limits), met in itertools.product(self._slater_constants, self._met_limits):
            shifts = met - limits
            if len(set(self._key(shifts))) == 1:
                self._know("the Slater constant is at least an optimum's margin", [zeta - shifts[0]])

    def _new_dual(self, prices: Values) -> _StandIn:
        at = ", ".join(str(each.numerator) for each in prices if not each.divisors)
        policy = _Policy(self._branch, "π°", f"a policy that attains the dual{self._place}, at {at}")

        def lagrangian(point: _Point) -> Value:
            value: Value = point.reward + np.sum(prices * (point.signals - self._limits))
            return value

        best = self._point(policy)
        self._know_of_every_policy(
            f"{best.name} maximises the Lagrangian", lambda other: lagrangian(best) - lagrangian(other)
        )
        return _StandIn(
            self._branch,
            "the dual",
            value=lambda: lagrangian(best) * self._question.sense,
            margins=lambda: best.signals - self._limits,
            policy=lambda: policy,
        )


class _Parameters(_StandIn):
    def __init__(self, case: SymbolicCase) -> None:
        super().__init__(case._branch, "the parameters")
        self._once = case._once

    def __contains__(self, name: str) -> bool:
        return self._once(("has parameter", name), self._branch.decide)

    def __getitem__(self, name: str) -> Value:  # type: ignore[override]
        meaning = "the run's parameter, taken as any number"
        return self._once(("parameter", name), lambda: Value.symbol(self._branch, name, meaning))
