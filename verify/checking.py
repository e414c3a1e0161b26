"""`check`: somebody else's policy, mixture or trace, against the certified optimum."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cmdp_lp import CMDP, InputError, Mixture, Optimum, Policy
from cmdp_lp.arrays import Floats
from cmdp_lp.formats.policies import read_policy
from cmdp_lp.numerals import exact
from cmdp_lp.planning.planner import Planner
from cmdp_lp.policy import as_mixture
from cmdp_lp.progress import Listener, ignore
from cmdp_lp.solvers.ladder import exact_is_affordable
from cmdp_lp.trace import Trace, trace_of
from primal_dual import Run
from primal_dual.settings import Goal, nonnegative
from verify.case import Case, require_model
from verify.claims.claim import USER_TRACE
from verify.claims.findings import compare
from verify.claims.registry import registry
from verify.claims.rows import Row, combine, rows_of
from verify.describing import titled
from verify.history import gaps, history, iterate_values, violations
from verify.intervals import Interval
from verify.report.claims import brief_tables, claims_table
from verify.report.document import Document, Outcome, Plot, Reported, Table, thinned
from verify.report.grids import policy_plot
from verify.report.numbers import Cell, number
from verify.report.plots import run_plots

_EXACT_COMPONENTS = 200
_LOSSES_SHOWN = 10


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


def _rounding(value: Interval) -> float:
    """A policy in floats cannot meet a limit exactly, and is not failed for its last digits."""
    return 1e-11 * abs(value).high + value.high - value.low


def _exact_errors(optimum: Optimum, mixture: Mixture) -> list[Interval]:
    """The gap and each constraint's shortfall, in rational arithmetic."""
    from cmdp_lp.planning.rational import RationalPlanner, fraction, rationals

    assert optimum.exact is not None
    model, problem = optimum.model, optimum.model.problem
    planner, weights = RationalPlanner(model), rationals(map(exact, mixture.weights.tolist()))
    errors = np.append(rationals([optimum.exact.value * model.objective.sign]), planner.limits)
    for weight, row in zip(weights / weights.sum(), mixture.by_row[:, problem.rows]):
        policy = rationals(map(exact, row.tolist()))
        errors = errors - planner.totals(policy / problem.per_state(policy)[problem.pair_state]) * weight
    return [Interval.of(fraction(error)) for error in errors]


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
        """The gap's test, and then each constraint's."""
        case, values = self._case, self._case.policy_values
        errors = [case.gap(values) if isinstance(case.answer, Optimum) else Interval.of(np.inf)]
        errors += [(bound.limit - value) * bound.sign for bound, value in zip(case.model.constraints, values[1:])]
        if case.exact and isinstance(case.answer, Optimum) and len(case.run.policy) <= _EXACT_COMPONENTS:
            errors = _exact_errors(case.answer, case.run.policy)
        allowed = [self._epsilon, *[0.0 if case.goal.strict else self._epsilon] * len(values)]
        return [
            compare(error, "<=", Interval.of(room), min(self._most_rounding, _rounding(value)))
            for error, room, value in zip(errors, allowed, values)
        ]

    @property
    def _most_rounding(self) -> float:
        return max(1e-3 * self._epsilon, 1e-9)

    @property
    def outcome(self) -> Outcome:
        return "no" if False in self._met else "undecided" if None in self._met else "yes"

    @cached_property
    def _losses(self) -> Table:
        """Visits times the regret of the actions taken, for the reward r + λ*·c. They sum to D(λ*) − L(π, λ*)."""
        case, model, problem = self._case, self._case.model, self._case.model.problem
        columns = [
            *["step"] * model.decisions.timed,
            "state",
            "loss",
            "visits",
            "worst action",
            "its probability",
            "best action",
        ]
        note = "A loss is visits × the regret of the actions taken, with each constraint priced at λ*."
        if not isinstance(optimum := case.answer, Optimum):
            return Table("losses", "Where it loses most", columns, [], note)
        planner, weights = Planner(problem), np.append(1.0, optimum.multipliers)
        plan = planner.optimise(weights)
        occupancy = np.zeros(len(problem.payoffs))
        for weight, played in zip(case.run.policy.weights, case.run.policy.by_row[:, problem.rows]):
            occupancy += weight * planner.chains.of(played).visits()[problem.pair_state] * played
        lost = -occupancy * (planner.advantages(plan) @ weights)
        by_state, visits, worst = problem.per_state(lost), problem.per_state(occupancy), problem.greedy(lost)
        noise = 1e-10 * float(np.abs(plan.totals) @ weights)

        def action(pair: int) -> str:
            return str(model.actions[model.decisions.action[problem.rows[pair]]])

        rows: list[list[Cell]] = []
        for state in np.argsort(-by_state, kind="stable")[: min(_LOSSES_SHOWN, int((by_state > noise).sum()))]:
            place = map(str, model.decisions.key(int(problem.points[state])))
            chance = float(occupancy[worst[state]] / visits[state])
            rows.append(
                [
                    *place,
                    float(by_state[state]),
                    float(visits[state]),
                    action(worst[state]),
                    chance,
                    action(plan.choice[state]),
                ]
            )
        return Table("losses", "Where it loses most", columns, rows, note)

    @cached_property
    def _over_time(self) -> Table | None:
        case, model, trace = self._case, self._case.model, self._case.run.iterates
        if trace is None or not isinstance(optimum := case.answer, Optimum):
            return None
        path = case.shared(history)
        times, note = path.times.astype(int), ""
        columns: dict[str, Any] = {"t": times}
        for name, values in (("", path.mixture), ("last ", path.last)):
            columns |= {
                f"{name}gap": gaps(model, optimum.value, values),
                f"{name}violation": violations(model, values),
            }
        if trace.multipliers is not None:
            margins = (case.shared(iterate_values) * model.signs)[:, 1:] - model.signed_limits
            columns["dual regret"] = (
                ((trace.multipliers - optimum.multipliers) * margins).sum(axis=1).cumsum()[times - 1]
            )
            note = "The dual regret is Σ (λ_t − λ*)·margin_t."
        rows = list(zip(*(column.tolist() for column in columns.values())))
        return Table("trace", "The mixture so far, and the last iterate", list(columns), rows, note)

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
        facts = {
            "model": repr(model),
            "test": f"{case.goal.setting}, epsilon={number(self._epsilon)}, rounding ≤ {self._most_rounding:g}",
        }
        sections = [values, *[self._losses] * bool(self._losses.rows), *more]
        return Document(
            titled("check", model), self._verdict(), self.outcome, sections, facts, model.notes, [model]
        )
