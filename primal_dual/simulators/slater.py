"""The Slater constant as a learner is told it. The theorems assume that a lower bound is known."""

from dataclasses import replace
from fractions import Fraction
from typing import TypeVar
from weakref import WeakKeyDictionary

from cmdp_lp import CMDP, InputError, slater
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model.cmdp import with_signals
from cmdp_lp.model.goals import Constraint
from primal_dual.simulators.scaling import UnitScale

Number = TypeVar("Number", Fraction, float)

_SLATER_CONSTANTS: WeakKeyDictionary[CMDP, Fraction] = WeakKeyDictionary()  # a sweep asks again for every seed


class NoMarginError(InputError):
    """The learner needs a positive Slater constant, and the model has none."""


def require_margin(constant: Number) -> Number:
    if constant <= 0:
        state = "infeasible" if constant < 0 else "feasible with no margin: its Slater constant is 0"
        raise NoMarginError(f"This run needs a strictly feasible policy, and the model is {state}.")
    return constant


def unit_slater(model: CMDP) -> Fraction:
    """The Slater constant in unit scale, to 12 digits, so that a recipe does not depend on the last bits."""
    if model not in _SLATER_CONSTANTS:
        scale = UnitScale.of(model)
        found = slater(model)
        value = scale.mass if found.value is None else found.value / scale.spans[1:].max()
        if value > 0 and len(set(scale.spans[1:])) > 1:
            value = max(value, slater(_with_unit_constraints(model, scale)).value or 0.0)
        _SLATER_CONSTANTS[model] = Fraction(f"{value:.12g}")
    return _SLATER_CONSTANTS[model]


def _with_unit_constraints(model: CMDP, scale: UnitScale) -> CMDP:
    names = [f"unit {index}" for index in range(len(model.constraints))]
    extended = with_signals(model, lambda stage: dict(zip(names, scale.signals(model.posed.payoffs(stage)).T[1:])))
    bounds = tuple(Constraint(name, "at_least", exact(limit)) for name, limit in zip(names, scale.limits(model)))
    return replace(extended, constraints=bounds)
