"""Whether a policy's gap and violations are allowed. The optimum is found only as closely as that takes."""

import contextlib
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmdp_lp import Infeasible, Mixture, Optimum, UndecidedError, solve
from cmdp_lp.evaluation import certified_values, in_model_units
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.solvers.rules import exact_is_affordable
from verify.claims.case import Case
from verify.claims.findings import compare
from verify.commands.allowances import Allowances
from verify.commands.check.scales import Scales

_EXACT_COMPONENTS = 200
_USUAL, _FINEST, _COARSEST = 1e-9, 3e-13, 1e-3  # relative tolerances of the optimum
_ROUNDING = 1e-12  # of what a policy accumulates
_MOST_ROUNDING = 1e-3  # of a limit
_UNDERFLOW = 1e-200  # the width that bounds give a value of exactly 0


@dataclass(frozen=True)
class Requirement:
    """That the gap, or the amount by which one limit is missed, is within its allowance."""

    error: Interval
    allowed: float
    rounding: float  # a policy in floats is not failed for its last digits

    @property
    def met(self) -> bool | None:
        return compare(self.error, "<=", Interval.of(self.allowed), self.rounding)

    @property
    def needs_allowance(self) -> bool:
        return bool(self.met) and self.error.high > self.rounding


@dataclass(frozen=True, eq=False)
class Measurement:
    """Intervals that hold the true numbers. Each list has the objective's, and then each constraint's."""

    case: Case
    allowances: Allowances
    values: list[Interval]
    sizes: Floats  # the policy's value of each |signal|
    exact_errors: list[Interval] | None = None
    is_our_optimum: bool = False

    @cached_property
    def errors(self) -> list[Interval]:
        """The gap, which is infinite on an infeasible model, and each limit's shortfall."""
        if self.exact_errors:
            return self.exact_errors
        gap = self.case.gap(self.values) if isinstance(self.case.answer, Optimum) else Interval.of(math.inf)
        return [gap, *self.case.shortfalls(self.values)]

    def against(self, answer: Optimum | Infeasible) -> "Measurement":
        return replace(self, case=replace(self.case, given_answer=answer))

    @property
    def gap(self) -> Interval | None:
        return self.errors[0] if isinstance(self.case.answer, Optimum) else None

    @cached_property
    def requirements(self) -> list[Requirement]:
        scales = Scales(self.case)
        requirements = []
        for index, allowed in enumerate([self.allowances.gap, *self.allowances.limits]):
            error = self.errors[index]
            rounding = self._rounding(index)
            if allowed is None:
                allowed = scales.allowance(index, error) if rounding < error.high and error.low < math.inf else 0.0
            if self.is_our_optimum:
                allowed = max(allowed, error.high)
            requirements.append(Requirement(error, allowed, rounding))
        return requirements

    def _rounding(self, index: int) -> float:
        if not math.isfinite(self.values[index].middle):
            return 0.0
        size = float(self.sizes[index])
        rounding = _ROUNDING * size + min(_width(self.values[index]), _USUAL * size + _UNDERFLOW)
        limit = abs(self.case.model.constraints[index - 1].limit) if index else 0.0
        return min(rounding, _MOST_ROUNDING * limit) if limit else rounding

    @property
    def met(self) -> list[bool | None]:
        return [each.met for each in self.requirements]


def measure(case: Case, allowances: Allowances) -> Measurement:
    evaluated = certified_values(case.model, case.run.policy)
    values = in_model_units(case.model, evaluated.totals, evaluated.errors, case.run.policy).intervals
    found = Measurement(case, allowances, values, evaluated.sizes)
    found = _on_a_small_model(found) if exact_is_affordable(case.model) else _in_floats(found)
    if not all(found.met) and _is_our_optimum(found):
        return replace(found, is_our_optimum=True)
    return found


def _width(value: Interval) -> float:
    return value.high - value.low if value.high > value.low else 0.0


def _is_our_optimum(found: Measurement) -> bool:
    """The policy that `solve` returns has its certificate, whose tolerance may exceed the allowance."""
    case = found.case
    limits = np.abs([0.0, *case.model.posed.signed_limits])
    tolerances = 10 * _USUAL * (found.sizes + limits)
    if found.gap is None or not all(
        error.high < math.inf and (met or error.low <= tolerance)
        for met, error, tolerance in zip(found.met, found.errors, tolerances)
    ):
        return False
    try:
        optimum = solve(case.model, tolerance=_USUAL, progress=case.progress)
    except UndecidedError:
        return False
    return isinstance(optimum, Optimum) and _are_alike(case.run.policy, optimum.policy.as_mixture())


def _are_alike(one: Mixture, other: Mixture) -> bool:
    """Up to the rounding of a file that is read and normalised again."""
    pairs = (one.weights, other.weights), (one.by_row, other.by_row)
    return len(one) == len(other) and all(np.allclose(*pair, rtol=1e-14, atol=0) for pair in pairs)


def _on_a_small_model(found: Measurement) -> Measurement:
    """Floats come first, and stand if they settle the verdict and give eight digits."""
    is_blurred = any(_width(value) > 1e-8 * size + _UNDERFLOW for value, size in zip(found.values, found.sizes))
    if not is_blurred and (False in found.met or None not in found.met):
        return found
    found = replace(found, case=replace(found.case, exact=True))
    is_finite = all(math.isfinite(value.middle) for value in found.values)
    return _exactly(found) if is_finite and len(found.case.run.policy) <= _EXACT_COMPONENTS else found


def _in_floats(found: Measurement) -> Measurement:
    """The optimum is first found to a thousandth of the gap's allowance, and more closely only if need be."""
    case = found.case
    size = max(abs(found.values[0]).high, 1e-100)
    reached = min(max((found.allowances.gap or 0.0) / size / 1000, _USUAL), _COARSEST)
    found = found.against(_some_answer(case, reached))
    for tolerance in (_USUAL, max(found.requirements[0].allowed / size / 2, _FINEST)):
        if tolerance < reached and _needs_a_closer_optimum(found):
            with contextlib.suppress(UndecidedError):
                found = found.against(solve(case.model, tolerance=tolerance, progress=case.progress))
    return found


def _some_answer(case: Case, tolerance: float) -> Optimum | Infeasible:
    """To `tolerance` if that can be certified, and otherwise as closely as can."""
    while True:
        try:
            return solve(case.model, tolerance=tolerance, progress=case.progress)
        except UndecidedError as error:
            if tolerance >= _COARSEST:
                message = f"No method could certify the optimum, even to a relative {tolerance:g}."
                raise UndecidedError(message, error.lower, error.upper) from None
            tolerance = min(1000 * tolerance, _COARSEST)


def _needs_a_closer_optimum(found: Measurement) -> bool:
    """A policy that meets the limits only to within the tolerance does not prove that another falls short."""
    optimum = found.case.answer
    if not isinstance(optimum, Optimum) or False in found.met[1:]:
        return False
    return found.met[0] is None or not (found.met[0] or optimum.certificate.feasibility_proved)


def _exactly(found: Measurement) -> Measurement:
    from cmdp_lp.solvers.exact.planner import mixture_totals

    case = found.case
    model = case.model
    signed = [total for total in mixture_totals(model, case.run.policy) if total is not None]
    assert len(signed) == len(found.sizes), "no total is endless"
    values = [Interval.of(total * int(sign)) for total, sign in zip(signed, model.posed.signs)]
    limits = [bound.sign * bound.exact_limit for bound in model.constraints]
    shortfalls = [Interval.of(limit - total) for limit, total in zip(limits, signed[1:])]
    gap = Interval.of(math.inf)
    if isinstance(case.answer, Optimum):
        assert case.answer.exact is not None
        gap = Interval.of(case.answer.exact.value * model.objective.sign - signed[0])
    return replace(found, values=values, exact_errors=[gap, *shortfalls])
