"""The premises and the kinds of finding that several papers share."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import truediv

import numpy as np

from cmdp_lp import Optimum, UndecidedError
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval, Number, greatest
from verify.claims.analysis import ScaledIterates, slater_bound
from verify.claims.case import Case
from verify.claims.findings import Finding, Premise, PremiseFailedError, at_most


def least_constant(name: str, least: Number, part: str | None = None) -> Finding:
    """For a constant that the source leaves open, so that there is no verdict to give."""
    unstated = Premise(f"the source gives no value for {name}, so the least that fits is shown", False)
    return Finding(least, "<=", math.inf, part=part or name, model="true", premises=[unstated])


def is_feasible(case: Case) -> Premise:
    """With its margin, where the Slater constant can be had."""
    premise = Premise("the CMDP is feasible", isinstance(case.answer, Optimum))
    with contextlib.suppress(UndecidedError):
        if (slater := case.answer.slater.value) is not None:
            text = f"{premise.text}: ζ* ≥ 0"
            return replace(premise, text=text, measured=Interval.of(slater), relation=">=", bound=Interval.of(0))
    return premise


def one_constraint(case: Case) -> Premise:
    return replace(Premise.comparing("there is one constraint", len(case.model.constraints), "==", 1), scope=True)


def require_constraints(case: Case) -> None:
    if not case.model.constraints:
        raise PremiseFailedError("the model has a constraint")


def is_set(text: str, found: Number, stated: Number) -> Premise:
    """A parameter has the value that the claim states."""
    return Premise.comparing(text, found, "==", stated, 1e-9)


def log_actions(case: Case) -> float:
    """log |A|, for the state with most actions. With only one, log 2, so that no step size is 0."""
    return math.log(max(int(np.diff(case.model.posed.decisions.first_row).max()), 2))


def multiplier_cap(case: Case, true_margin: bool = False) -> float:
    """2h/ζ, or 2H/ζ, in unit scale. ζ is any lower bound that the user gave, unless `true_margin`."""
    given = None if true_margin else case.given_parameters.get("zeta")
    return 2 * case.scale.mass / float(slater_bound(case, given))


def roomy_multipliers(case: Case, symbol: str, cap: float) -> Premise:
    """The cap is at least twice each optimal multiplier, in unit scale."""
    largest = case.scale.multipliers(case.optimum.multipliers).max(initial=0)
    return at_most(f"2λ* ≤ {symbol}", 2 * largest, cap, 1e-9)


def worst_errors(case: Case, spans: Floats) -> tuple[Interval, Interval]:
    """The greatest gap of any policy and the greatest violation, with each signal divided by its span."""
    return case.worst_gap / spans[0], greatest(map(truediv, case.worst_shortfalls, spans[1:]))


def within_epsilon(case: Case, values: list[Interval], risk: float) -> Iterator[Finding]:
    """A policy with these true values has a gap of at most ε, and the violation that the setting allows."""
    finding = partial(Finding, model="true", risk=risk, tolerance=1e-12 * case.epsilon)
    yield finding(case.gap(values), "<=", case.epsilon, part="gap", worst=case.worst_gap)
    if case.model.constraints:
        allowed = case.settings.allowed_violation
        yield finding(case.violation(values), "<=", allowed, part="violation", worst=case.worst_violation)


def in_model_units(run: ScaledIterates, signal: int, finding: Finding, summed_over: int = 1) -> Finding:
    """A guarantee on the gap, or on a limit, from unit scale. It is of a mean, or of a total over so many."""
    span = run.spans[signal]
    worst = worst_errors(run.case, run.spans)[bool(signal)] * span * summed_over
    measured, bound, tolerance = (span * each for each in (finding.measured, finding.bound, finding.allowance))
    return replace(finding, measured=measured, bound=bound, tolerance=tolerance, worst=worst, model="true")


def gap_and_violation(
    run: ScaledIterates, gap: Finding, shortfalls: Floats, bound: float, summed_over: int = 1
) -> Iterator[Finding]:
    """`gap`, and on the same premises that none of the (d,) `shortfalls` is above `bound`."""
    yield in_model_units(run, 0, gap, summed_over)
    if run.d:
        violation = replace(gap, measured=max(shortfalls.max(), 0.0), bound=bound, part="violation")
        yield in_model_units(run, 1 + int(shortfalls.argmax()), violation, summed_over)
