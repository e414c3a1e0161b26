"""What `check` found, as JSON and as a document."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cmdp_lp import Infeasible, Mixture, Optimum
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.model.goals import Constraint
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval, greatest
from cmdp_lp.results import state_names_json
from verify.claims.case import Case
from verify.claims.rows import Row
from verify.commands.allowances import allowance_sentence, miss_text
from verify.commands.check.explanations import is_greedy, losses, over_time
from verify.commands.check.following import Following
from verify.commands.check.passing import Measurement, Requirement
from verify.report.document import Document, Judged, Outcome, Plot, Table, thinned
from verify.report.numbers import Proved, cell_text, number, proved
from verify.report.result import Reported
from verify.sections.captions import titled
from verify.sections.claim_tables import brief_tables, claims_table
from verify.sections.optima import optimal_values
from verify.sections.policy_plot import policy_plot
from verify.sections.policy_table import with_state_names
from verify.sections.run_plots import run_plots

_OPENINGS = {
    True: ("Passes", "passes"),
    False: ("Fails", "fails"),
    None: ("Undecided, within rounding of the limit", "is too close to call"),
}
_CERTIFIED = "This is the policy that `solve` certifies, so it is allowed the tolerance of that certificate."
_ENDLESS = "A total is infinite, and null in JSON: the policy may never reach its target, or pay for ever."
_MUST_MIX = "Every action that it takes is greedy at λ*, but the optimum mixes them to meet the limits."


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Reported):
    """True if the policy passed and followed any rule. `gap` is None on an infeasible model, where none passes."""

    _measured: Measurement
    _following: Following | None
    _rows: list[Row]
    _inputs: list[Path]

    @property
    def value(self) -> float:
        return self._measured.values[0].middle

    @property
    def constraint_values(self) -> Floats:
        return np.array([value.middle for value in self._measured.values[1:]])

    @property
    def gap(self) -> float | None:
        gap = self._measured.gap
        if gap is None:
            return None
        estimate = (self._case.optimum.value - self.value) * self._case.model.objective.sign
        return min(max(estimate, gap.low), gap.high) + 0.0

    @property
    def violation(self) -> float:
        return greatest(self._measured.errors[1:]).middle + 0.0

    @property
    def follows_rule(self) -> bool | None:
        """None if no algorithm was named."""
        return None if self._following is None else self._following.departure is None

    @property
    def first_departure(self) -> int | None:
        """The first iteration, counted from 0, whose policy or multipliers are not the rule's."""
        return None if self._following is None else self._following.first_departure

    @property
    def passed(self) -> bool:
        return self.outcome == "yes"

    def __bool__(self) -> bool:
        return self.passed

    @property
    def outcome(self) -> Outcome:
        met = self._measured.met
        return "no" if False in met or self.follows_rule is False else "undecided" if None in met else "yes"

    @property
    def _case(self) -> Case:
        return self._measured.case

    def _to_prove(self) -> tuple[Optimum | Infeasible, Mixture]:
        return self._case.answer, self._case.run.policy.as_mixture()

    @property
    def _notes(self) -> tuple[str, ...]:
        notes = [*self._case.model.notes, *self._case.run.policy.notes, *self._measured.allowances.notes]
        if self._measured.is_our_optimum:
            notes.append(_CERTIFIED)
        if not all(math.isfinite(value.middle) for value in self._measured.values):
            notes.append(_ENDLESS)
        if self._following and self._following.unused:
            notes.append(f"The rule does not read {', '.join(self._following.unused)}.")
        return tuple(notes)

    @property
    def _over_time(self) -> Table | None:
        return self._case.shared(over_time)

    def to_json(self) -> JsonObject:
        result: JsonObject = {
            "format": "cmdp-result/1",
            "value": _finite(self.value),
            "constraint_values": list(map(_finite, self.constraint_values.tolist())),
            "gap": _finite(self.gap),
            "violation": _finite(self.violation),
            "passed": self.passed,
            "outcome": self.outcome,
            "losses": self._case.shared(losses).records(),
            "notes": [*self._allowed_misses(), *self._notes],
            **state_names_json(self._case.model),
        }
        if rule := self._following:
            result |= {
                "follows_rule": self.follows_rule,
                "first_departure": self.first_departure,
                "departure": None if rule.departure is None else str(rule.departure),
                "parameters": dict(rule.parameters),
            }
        if self._over_time:
            result |= {"trace": self._over_time.records(), "claims": [row.to_json() for row in self._rows]}
        return result

    def _verdict(self) -> str:
        rule = self._following
        met = self._measured.met
        alone, after_rule = _OPENINGS[False if False in met else None if None in met else True]
        if rule is None:
            return f"{alone}: {self._on_the_values()}"
        subject = "Its mixture" if rule.iterations > 1 else "Its policy"
        return f"{rule.sentence} {subject} {after_rule}: {self._on_the_values()}"

    def _on_the_values(self) -> str:
        measured = self._measured
        of_gap, *of_limits = measured.requirements
        violation = proved(greatest(map(_beyond_rounding, of_limits)))
        if isinstance(answer := self._case.answer, Infeasible):
            cause = "the model has no finite optimum" if answer.among_finite else "the model is infeasible"
            return f"{cause}, so no policy passes. The violation is {violation}."
        if False not in measured.met:
            summary = f"gap = {proved(_beyond_rounding(of_gap))}, violation = {violation}."
            return " ".join([summary, *self._allowed_misses()])
        sentences = [f"{'; '.join(self._faults())}.", *self._allowed_misses()]
        if is_greedy(self._case) and self._case.optimum.multipliers.any():
            sentences.append(_MUST_MIX)
        return " ".join(sentences)

    def _faults(self) -> list[str]:
        of_gap, *of_limits = self._measured.requirements
        value, *constraint_values = (proved(each, 7) for each in self._measured.values)
        faults = []
        if of_gap.met is False:
            optimum = optimal_values(self._case.optimum)[0]
            faults.append(
                f"its value {value} is {proved(of_gap.error)} short of the optimum {cell_text(optimum, 7)}, "
                f"and at most {number(of_gap.allowed)} is allowed"
            )
        for limit, found, each in zip(self._case.model.constraints, constraint_values, of_limits):
            if each.met is False:
                faults.append(f"it breaks {limit} {miss_text(limit, each.error)}, with {found}")
        return faults

    def _allowed_misses(self) -> list[str]:
        return [
            allowance_sentence(limit, each.error, each.allowed, is_bound=each.error.low <= 0)
            for limit, each in zip(self._case.model.constraints, self._measured.requirements[1:])
            if each.needs_allowance
        ]

    def _document(self) -> Document:
        timed: list[Table | Plot] = [self._over_time] if self._over_time else []
        return self._with([*timed, claims_table(self._rows)] if self._rows else timed)

    def _illustrated(self) -> Document:
        case = self._case
        timed: list[Table | Plot] = [self._over_time, *run_plots(case)] if self._over_time else []
        judged = [claims_table(self._rows)] if self._rows else []
        return self._with([*timed, *judged, *policy_plot(case.model, case.run.policy)])

    def _summary(self) -> Document:
        timed = [thinned(self._over_time, 8)] if self._over_time else []
        return self._with([*timed, *(brief_tables(self._rows) if self._rows else [])])

    def _with(self, more: list[Table | Plot]) -> Document:
        case = self._case
        model = case.model
        measured = self._measured
        found = [Proved.of(value, each.rounding) for value, each in zip(measured.values, measured.requirements)]
        best = optimal_values(case.answer) if isinstance(case.answer, Optimum) else [None] * len(found)
        verdicts = map(_judged, measured.requirements, [None, *model.constraints])
        rows = list(zip(model.posed.goal_names, found, best, verdicts))
        values = Table("values", "Values", ["signal", "policy", "optimum", "verdict"], rows, digits=8)
        allowed = measured.allowances.text or "ε by each signal's scale"
        facts = {"model": repr(model), "test": f"{case.settings.setting}, {allowed}"}
        if self._following:
            facts["rule"] = self._following.terms
        named = with_state_names(self._case.shared(losses), self._case.model)
        sections = [values, named, *more] if named.rows else [values, *more]
        title = titled("check", model)
        return Document(
            title, self._verdict(), self.outcome, sections, facts, self._notes, [model], inputs=self._inputs
        )


def _judged(requirement: Requirement, limit: Constraint | None) -> Judged:
    if limit and requirement.needs_allowance:
        missed = miss_text(limit, requirement.error, is_bound=requirement.error.low <= 0)
        return Judged.of("holds", text=f"allowed: missed {missed}")
    return Judged.of({True: "holds", False: "violated", None: "undecided"}[requirement.met])


def _beyond_rounding(requirement: Requirement) -> Interval:
    """The error, or 0 if it is only rounding."""
    return Interval.of(0.0) if abs(requirement.error).high <= requirement.rounding else requirement.error


def _finite(value: float | None) -> float | None:
    """JSON has no infinity, which is the total of a policy that never stops."""
    return value if value is not None and math.isfinite(value) else None
