"""Whether somebody else's trace follows an algorithm's update rule."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import argument, counted
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.policy import Iterates
from cmdp_lp.model.probabilities import require_finite
from cmdp_lp.numbers.arrays import Floats
from primal_dual.engine.interface import require_fit
from primal_dual.registry import find_learner
from primal_dual.simulators.scaling import UnitScale, row_masses
from primal_dual.simulators.slater import NoMarginError
from verify.claims.case import Case
from verify.claims.expectations import Entry
from verify.claims.findings import PremiseFailedError
from verify.claims.rules import Rule
from verify.claims.trace import IncompleteTraceError
from verify.registry import registry
from verify.report.numbers import number


@dataclass(frozen=True)
class Following:
    algorithm: str
    iterations: int
    departure: Entry | None  # the first
    parameters: Mapping[str, float | str]  # as the rule took them
    unused: tuple[str, ...]  # set, and not read by the rule
    with_estimates: bool
    units: str  # in which the parameters were read, where that matters
    unrecorded: str | None  # samples that could explain a departure

    @property
    def first_departure(self) -> int | None:
        if self.departure is None:
            return None
        return self.iterations - 1 if self.departure.iteration is None else self.departure.iteration

    @property
    def sentence(self) -> str:
        if self.departure is None:
            length = counted(self.iterations, "iteration")
            return f"The trace follows the rule of {self.algorithm} over its {length}."
        caveat = "" if self.with_estimates else " It was taken to have used exact values, and no samples."
        return f"The trace departs from the rule of {self.algorithm}, first in the {self.departure}.{caveat}"

    @property
    def terms(self) -> str:
        """On what the rule was judged."""
        values = "the trace's estimates" if self.with_estimates else "exact values"
        shown = (f"{name}={number(x, 6) if isinstance(x, float) else x}" for name, x in self.parameters.items())
        return ", ".join(filter(None, [f"{self.algorithm} with {values}", *shown, self.units]))


def rule_of(algorithm: str) -> Rule:
    name = find_learner(algorithm).name
    for claim in registry():
        if isinstance(claim.measure, Rule) and claim.measure.algorithm == name:
            return claim.measure
    raise InputError(f"No update rule is stated for {name}, so a trace cannot be held to it.")


def following(case: Case, rule: Rule, iterates: Iterates, parameters: Mapping[str, Any]) -> Following:
    """Our learners rescale every signal to [0, 1], and a user's code may or may not. Either reading will do."""
    learner = find_learner(rule.algorithm)
    require_fit(case.model, learner)
    length = len(iterates.policies)
    if "T" in learner.parameters:
        parameters = {"T": length, **parameters}
    settings = replace(case.settings, known_model=True, parameters=parameters)
    run = replace(case.run, iterations=length, iterates=iterates)
    case = replace(case, algorithm=rule.algorithm, settings=settings, given_run=run)
    rescaled = _reading(case, rule, rescaled=True)
    if rescaled.departure is None:
        return rescaled
    readings = rescaled, _reading(case, rule, rescaled=False)
    best = max(readings, key=_reach)
    for each in readings:
        if best.departure and each.unrecorded:
            raise InputError(
                f"The rule of {rule.algorithm} needs {each.unrecorded}, which this trace lacks. With exact values "
                f"in their place, it would depart in the {each.departure}."
            )
    return best


def _reach(found: Following) -> int:
    return found.iterations if found.first_departure is None else found.first_departure


def _reading(case: Case, rule: Rule, rescaled: bool) -> Following:
    trace = rule.trace(case, rescaled)
    try:
        expectations = rule.expectations(trace)
    except IncompleteTraceError as lacking:
        raise InputError(f"The rule of {rule.algorithm} needs {lacking}, which this trace lacks.") from None
    except (NoMarginError, PremiseFailedError):
        raise InputError(
            f"The parameters of {rule.algorithm} follow from a positive Slater constant, which this model lacks. "
            f"Give them with {argument('parameters', 'NAME=VALUE')}."
        ) from None
    departures = [each.departure for each in expectations if each.departure]
    first = min(departures, key=lambda each: math.inf if each.iteration is None else each.iteration, default=None)
    used = {name: _plain(value) for name, value in trace.parameters.items()}
    unused = tuple(name for name in trace.given if name not in used and name != "T")
    units = "in unit scale" if rescaled else "in the model's units"
    units = units if (case.scale.spans != 1).any() else ""
    return Following(rule.algorithm, len(trace), first, used, unused, trace.has_estimates, units, trace.unrecorded)


def _plain(value: Any) -> float | str:
    if isinstance(value, numbers.Real):
        return value if isinstance(value, int) else float(value)
    return str(getattr(value, "label", value))


def with_estimates(model: CMDP, iterates: Iterates, estimates: Any) -> Iterates:
    """`estimates` has, for each iterate, a table of action values for each signal, in the model's units."""
    tables = real_array(estimates, "estimates")
    shape = (len(iterates.policies), len(model.posed.used_signals), *model.posed.decisions.shape)
    if tables.shape != shape:
        raise InputError(
            f"estimates must have shape {shape}: for each policy, a table of action values for the objective and "
            f"then for each constraint; found {tables.shape}."
        )
    by_row: Floats = tables.reshape(*shape[:2], -1)[..., model.posed.decisions.cells].swapaxes(1, 2)
    require_finite(by_row.ravel(), "an action value", lambda index: f"estimates[{index // np.size(by_row[0])}]")
    return replace(iterates, estimates=UnitScale.of(model).q_values(by_row, row_masses(model)))
