"""`check`: somebody else's policy, mixture or trace, against the certified optimum."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cmdp_lp import CMDP, InputError, Mixture, Optimum, Policy
from cmdp_lp.arrays import Floats
from cmdp_lp.formats.policies import read_policy
from cmdp_lp.policy import as_mixture
from cmdp_lp.progress import Listener, ignore
from cmdp_lp.solvers.ladder import exact_is_affordable
from cmdp_lp.trace import Trace, trace_of
from primal_dual import Run
from primal_dual.settings import Goal, nonnegative
from verify.case import Case, require_model
from verify.checking.explanations import losses, over_time
from verify.checking.passing import bounds_met, most_rounding
from verify.claims.claim import USER_TRACE
from verify.claims.registry import registry
from verify.claims.rows import Row, combine, rows_of
from verify.describing import titled
from verify.report.claims import brief_tables, claims_table
from verify.report.document import Document, Outcome, Plot, Reported, Table, thinned
from verify.report.grids import policy_plot
from verify.report.numbers import number
from verify.report.plots import run_plots


def check(
    model: CMDP,
    policy: Any,
    *,
    setting: str = "relaxed",
    epsilon: float = 1e-6,
    multipliers: Any = None,
    progress: Listener = ignore,
) -> "Verdict":
    """It passes with a gap of at most `epsilon`, and a violation of at most `epsilon` (relaxed) or 0 (strict).

    `policy` is an (S, A) array of probabilities, a Policy, a Mixture, a list of (weight, array), or a file. A
    (T, S, A) array is a trace, whose even mixture is judged; `multipliers` (T, d) may come with it.
    """
    require_model(model)
    allowed = float(nonnegative(epsilon, "Epsilon (--epsilon)"))
    goal, given = Goal(setting, max(allowed, 1e-99)), _read(model, policy, multipliers)
    trace, mixture = (given, given.policies) if isinstance(given, Trace) else (None, given)
    length = len(mixture) if trace else 1
    run = Run(USER_TRACE, goal, {}, mixture, length, length, iterates=trace)
    verdict = Verdict(Case(model, USER_TRACE, goal, progress=progress, given_run=run), allowed)
    if verdict.outcome == "undecided" and exact_is_affordable(model):
        return Verdict(Case(model, USER_TRACE, goal, progress=progress, exact=True, given_run=run), allowed)
    return verdict


def _read(model: CMDP, policy: Any, multipliers: Any) -> Mixture | Trace:
    if isinstance(policy, str | os.PathLike):
        if multipliers is not None:
            raise InputError("A trace in a file brings its own multipliers.")
        return read_policy(model, policy)
    depth, first = 0, policy
    while isinstance(first, list | tuple) and first:
        depth, first = depth + 1, first[0]
    axes = depth + (len(first.decisions.shape) if isinstance(first, Policy) else np.ndim(first))
    if multipliers is not None or axes > len(model.decisions.shape):
        return trace_of(model, policy, multipliers)
    return as_mixture(model, policy)


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Reported):
    """True if the policy passed. `gap` is None on an infeasible model, where no policy passes."""

    _case: Case
    _epsilon: float

    @property
    def value(self) -> float:
        return self._case.policy_values[0].middle

    @property
    def constraint_values(self) -> Floats:
        return np.array([value.middle for value in self._case.policy_values[1:]])

    @property
    def gap(self) -> float | None:
        case = self._case
        return (
            (case.answer.value - self.value) * case.model.objective.sign + 0.0
            if isinstance(case.answer, Optimum)
            else None
        )

    @property
    def violation(self) -> float:
        return self._case.violation(self._case.policy_values).middle + 0.0

    @property
    def passed(self) -> bool:
        return self.outcome == "yes"

    def __bool__(self) -> bool:
        return self.passed

    @cached_property
    def _met(self) -> list[bool | None]:
        return bounds_met(self._case, self._epsilon)

    @property
    def outcome(self) -> Outcome:
        return "no" if False in self._met else "undecided" if None in self._met else "yes"

    @property
    def _losses(self) -> Table:
        return self._case.shared(losses)

    @property
    def _over_time(self) -> Table | None:
        return self._case.shared(over_time)

    @cached_property
    def _rows(self) -> list[Row]:
        general = [claim for claim in registry() if USER_TRACE in (claim.algorithms or ())]
        return (
            [row for claim in general for row in combine([rows_of(claim, self._case)])]
            if self._case.run.iterates
            else []
        )

    def to_json(self) -> dict[str, Any]:
        result = {
            "format": "cmdp-result/1",
            "value": self.value,
            "constraint_values": self.constraint_values.tolist(),
            "gap": self.gap,
            "violation": self.violation,
            "passed": self.passed,
            "outcome": self.outcome,
            "losses": self._losses.records(),
            "notes": self._case.model.notes,
        }
        if self._over_time:
            result |= {"trace": self._over_time.records(), "claims": [row.to_json() for row in self._rows]}
        return result

    def _verdict(self) -> str:
        case, allowed = self._case, number(self._epsilon)
        if not isinstance(optimum := case.answer, Optimum):
            return (
                f"Fails: the model is infeasible, so no policy passes. The violation is {number(self.violation)}."
            )
        errors = f"gap = {number(self.gap or 0.0)}, violation = {number(self.violation)}"
        if self.outcome != "no":
            return f"{'Passes' if self.passed else 'Undecided, within rounding of the limit'}: {errors}."
        faults = [
            f"its value {number(self.value, 7)} is {number(self.gap or 0.0)} short of the optimum "
            f"{number(optimum.value, 7)}, and {allowed} is allowed"
        ]
        for bound, value in zip(case.model.constraints, self.constraint_values):
            faults.append(f"it breaks {bound} by {number(abs(value - bound.limit))}, with {number(value, 7)}")
        verdict = f"Fails: {'; '.join(fault for fault, met in zip(faults, self._met) if met is False)}."
        if not self._losses.rows and optimum.multipliers.any():
            verdict += (
                " Every action that it takes is greedy at λ*, but the optimum mixes them to meet the limits."
            )
        return verdict

    def _document(self) -> Document:
        case = self._case
        timed: list[Table | Plot] = [self._over_time, *run_plots(case)] if self._over_time else []
        judged = [claims_table(self._rows)] if self._rows else []
        return self._with([*timed, *judged, *policy_plot(case.model, case.run.policy)])

    def _summary(self) -> Document:
        timed = [thinned(self._over_time, 8)] if self._over_time else []
        return self._with([*timed, *(brief_tables(self._rows) if self._rows else [])])

    def _with(self, more: list[Table | Plot]) -> Document:
        case, model, optimum = self._case, self._case.model, self._case.answer
        names = [f"{model.objective.sense} {model.objective.signal}", *map(str, model.constraints)]
        best = (
            [optimum.value, *optimum.constraint_values.tolist()]
            if isinstance(optimum, Optimum)
            else [None] * len(names)
        )
        verdicts = [{True: "holds", False: "violated", None: "undecided"}[met] for met in self._met]
        rows = list(zip(names, [self.value, *self.constraint_values.tolist()], best, verdicts))
        values = Table("values", "Values", ["signal", "policy", "optimum", "verdict"], rows, digits=8)
        rounding = most_rounding(self._epsilon)
        facts = {
            "model": repr(model),
            "test": f"{case.goal.setting}, epsilon={number(self._epsilon)}, rounding ≤ {rounding:g}",
        }
        sections = [values, *[self._losses] * bool(self._losses.rows), *more]
        return Document(
            titled("check", model), self._verdict(), self.outcome, sections, facts, model.notes, [model]
        )
