"""The result of `certify`, and its report."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR
from functools import cached_property
from pathlib import Path

import numpy as np

from cmdp_lp import CMDP, Infeasible, Mixture, Optimum, Policy
from cmdp_lp.confidence.bounds import ConfidenceBounds, with_probability
from cmdp_lp.confidence.forecast import Forecast, OpenPair, forecast
from cmdp_lp.confidence.inquiry import Inquiry
from cmdp_lp.confidence.ranges import range_argument
from cmdp_lp.errors import argument, counted, shown
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.model.goals import Constraint
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.results import RESULT_FORMAT
from primal_dual.settings import Setting
from verify.commands.allowances import allowance_sentence, miss_text
from verify.commands.certify.policies import TITLES, BoundedPolicy, Role, estimates_of
from verify.report.document import Document, Outcome, Plot, Section, Table
from verify.report.numbers import Cell, number
from verify.report.ranges import Range, RangePlot
from verify.report.result import Reported
from verify.sections.captions import settings_text, titled


@dataclass(frozen=True, eq=False, repr=False)
class Certification(Reported):
    """With probability 1 − δ, every (low, high) holds the true number, and `gap` and `violation` are bounds."""

    samples: int
    pairs: int  # that the log tries
    problem: str
    setting: Setting
    delta: float
    policies: dict[Role, BoundedPolicy]  # under "log", "proved" and "empirical"; or else under "given"
    advice: Role  # the one of which the rest of this result speaks
    reason: str | None  # for leaving the log's policy
    one_policy: bool  # the log's policy is bounded by its episodes
    ruled_out: bool  # more data could not meet the goal
    empirical_optimum: Optimum | Infeasible
    open_pairs: Sequence[OpenPair]
    inquiry: Inquiry
    assumptions: Sequence[str]
    assumed_ranges: Sequence[str]  # the signals whose ranges were taken from the data
    notes: Sequence[str]
    inputs: Sequence[Path]

    @property
    def _advised(self) -> BoundedPolicy:
        return self.policies[self.advice]

    @property
    def bounds(self) -> ConfidenceBounds:
        return self._advised.bounds

    @property
    def policy(self) -> Policy | Mixture:
        return self._advised.policy

    @property
    def value(self) -> tuple[float, float]:
        return self._advised.value

    @property
    def constraint_values(self) -> list[tuple[float, float]]:
        return self._advised.constraint_values

    @property
    def optimum(self) -> tuple[float, float] | None:
        """None if no policy is feasible."""
        optimum = self.bounds.optimum
        return None if optimum is None else (optimum.low, optimum.high)

    @property
    def gap(self) -> float | None:
        return None if self.bounds.gap is None else self.bounds.gap.high

    @property
    def violation(self) -> float:
        return self.bounds.violation.high

    @property
    def outcome(self) -> Outcome:
        if not self.assumed_ranges:
            return "yes" if self.bounds.met else "no" if self.ruled_out else "undecided"
        by_the_limits = self.bounds.violated or (self.ruled_out and self.bounds.gap is None)
        return "no" if self.ruled_out and by_the_limits and self._limits_have_ranges else "undecided"

    @property
    def _limits_have_ranges(self) -> bool:
        return not any(limit.signal in self.assumed_ranges for limit in self._model.constraints)

    @cached_property
    def forecast(self) -> Forecast | None:
        """None if the question is settled. It takes longer than the bounds, so it waits until it is read."""
        return forecast(self.inquiry) if self.bounds.gap and not (self.bounds.met or self.ruled_out) else None

    @property
    def _model(self) -> CMDP:
        return self.empirical_optimum.model

    def to_json(self) -> JsonObject:
        forecast = self.forecast
        policies = {role: each.to_json() for role, each in self.policies.items()}
        return {
            "format": RESULT_FORMAT,
            "outcome": self.outcome,
            "advice": self.advice,
            **policies[self.advice],
            **self.bounds.to_json(),
            "met": self.outcome == "yes",
            "feasibility_proved": self.bounds.feasible and self._limits_have_ranges,
            "delta": self.delta,
            "samples": self.samples,
            "empirical_optimum": self._empirical_values[0],
            "policies": policies,
            "open_pairs": [vars(pair) for pair in self.open_pairs],
            "more_samples": forecast and forecast.more,
            "samples_per_pair": forecast and forecast.each,
            "times_as_long": forecast and forecast.times,
            "assumptions": list(self.assumptions),
            "notes": list(self.notes),
        }

    def _document(self) -> Document:
        model = self._model
        goal = self.bounds.goal
        facts = {
            "log": f"{counted(self.samples, 'step')}, from {counted(self.pairs, 'pair')} of a state and an action",
            "problem": self.problem,
            "goal": settings_text({"setting": self.setting, "epsilon": goal.gap, "delta": self.delta}),
        }
        assumed = Table("assumptions", "What was assumed", ["assumption"], [[each] for each in self.assumptions])
        sections = [
            self._bounds_table(),
            *self._policies_table(),
            *self._needs_table(),
            *self._policy_table(),
            assumed,
        ]
        sentences = [self._verdict(), *self._which_policy()]
        leads_with_advice = self.advice == "log" and self.outcome == "undecided" and not self.assumed_ranges
        verdict = " ".join(reversed(sentences) if leads_with_advice else sentences)
        document = Document(titled("certify", model), verdict, self.outcome, sections, facts, self.notes)
        files = {
            f"{role}-policy.json": each.policy.save for role, each in self.policies.items() if role != "given"
        }
        return replace(document, policy=self.policy, files=files, inputs=self.inputs)

    def _illustrated(self) -> Document:
        document = self._document()
        bounds = self.bounds
        model = self._model

        def ranges(column: int, limit: float | None = None) -> list[Range]:
            return [
                Range(TITLES[role], each.bounds.values[column], each.estimates[column], limit)
                for role, each in self.policies.items()
            ]

        panels = {model.objective.signal: ranges(0)}
        if bounds.optimum:
            panels[model.objective.signal].append(Range("the optimum", bounds.optimum, self._empirical_values[0]))
        for column, limit in enumerate(model.constraints[:6], 1):
            panels[str(limit)] = ranges(column, limit.limit)
        plot = Plot("bounds-plot", "The bounds, and the empirical values", RangePlot(panels).draw)
        sections: list[Section] = [document.sections[0], plot, *document.sections[1:]]
        return replace(document, sections=sections)

    @property
    def _empirical_values(self) -> list[float | None]:
        empirical = self.empirical_optimum
        if isinstance(empirical, Infeasible):
            return [None] * len(self.bounds.values)
        return [*estimates_of(empirical, self.inquiry.evidence)]

    def _bounds_table(self) -> Table:
        model = self._model
        columns: dict[str, Sequence[Cell]] = {
            "signal": model.posed.goal_names,
            "policy": self.bounds.values,
            "estimate": self._advised.estimates,
            "optimum": [self.bounds.optimum, *[None] * len(model.constraints)],
            "empirical optimum": self._empirical_values,
        }
        if missed := self._allowed_misses():
            columns["may be missed"] = [None] + [
                miss_text(limit, missed[limit][0], is_bound=True) if limit in missed else None
                for limit in model.constraints
            ]
        proviso = ", if the log shows each signal's whole range" if self.assumed_ranges else ""
        note = (
            f"{with_probability(self.delta)}, every interval holds the true value{proviso}. The estimate "
            "and the empirical optimum take the log's frequencies for the truth, and promise nothing."
        )
        if self.bounds.optimum and not self.bounds.feasible:
            note += " No policy is proved feasible, so the true problem may have no optimum."
        return Table("bounds", "Bounds on the true values", list(columns), list(zip(*columns.values())), note, 5)

    def _policies_table(self) -> list[Table]:
        if self.advice == "given":
            return []
        columns = ["signal", *(TITLES[role] for role in self.policies)]
        columns[-1] += " (an estimate)"
        rows = list(zip(self._model.posed.goal_names, *(each.bounds.values for each in self.policies.values())))
        if self.one_policy:
            note = (
                "The log's bounds come from its episodes, and are for the policy that played them. The log's "
                "frequencies, which are saved and listed in its place, only estimate it."
            )
        else:
            note = (
                "The log's policy takes each action as often as the log does. If one policy played every episode, "
                f"{argument('one_policy', True)} bounds that policy itself, by the episodes' totals."
            )
        return [Table("policies", "Three policies, and their true values", columns, rows, note, 5)]

    def _which_policy(self) -> Iterator[str]:
        if self.advice == "log" and self.bounds.violated:
            yield "The log's own policy misses a limit, but no other is proved to miss it by less."
        elif self.advice == "log":
            yield "Keep the log's own policy: nothing is proved better."
        elif self.advice == "proved" and not self.assumed_ranges:
            yield f"The advice is the proved policy: {self.reason}."

    def _needs_table(self) -> list[Table]:
        each = self.forecast.each if self.forecast else None
        rows: list[list[Cell]] = []
        for pair in self.open_pairs:
            place = ("(the start)", "") if pair.state is None else (pair.state, pair.action or "(any)")
            more = each and max(math.ceil(each) - pair.samples, 0)
            rows.append([*place, pair.samples, pair.share, more])
        columns = ["state", "action", "samples", "share of the width", "more samples"]
        return [Table("needs", "What holds the bounds open", columns, rows, "", 2, 8)] if rows else []

    def _policy_table(self) -> list[Table]:
        if self.inquiry.given or not isinstance(policy := self.policy, Policy):
            return []
        columns = [*(["step"] if self._model.horizon else []), "state", "action", "probability"]
        title = "The log's frequencies" if self.advice == "log" else "The policy"
        return [Table("policy", title, columns, policy.rows(), digits=6, terminal_rows=16)]

    def _allowed_misses(self) -> dict[Constraint, tuple[Interval, float]]:
        """The limits that pass only by their allowance, each with its shortfall and that allowance."""
        bounds = self.bounds
        allowances = np.broadcast_to(bounds.goal.violation, len(bounds.shortfalls)).tolist()
        rows = zip(self._model.constraints, bounds.shortfalls, allowances)
        return {limit: (missed, allowed) for limit, missed, allowed in rows if 0 < missed.high <= allowed}

    def _verdict(self) -> str:
        bounds = self.bounds
        chance = with_probability(self.delta)
        if self.outcome == "no" and bounds.gap is not None:
            return f"The policy misses the goal. {chance}, {' and '.join(self._proved_misses())}."
        violation = f"violation ≤ {number(self.violation, rounding=ROUND_CEILING)}"
        if bounds.gap is None:
            found = f"no use of the log's actions meets every limit; here, {violation}."
        else:
            gap = number(bounds.gap.high, rounding=ROUND_CEILING)
            found = f"gap ≤ {gap} to the optimum among the actions tried, and {violation}."
        if self.outcome == "no":
            return f"Infeasible. {chance}, {found}"
        if self.assumed_ranges:
            names = " and ".join(map(shown, self.assumed_ranges))
            return (
                f"Not certified: a log cannot show all that a step may pay. State the range of {names}, as in "
                f"{range_argument(self.assumed_ranges[0])}. If the log did show it all, then {found}"
            )
        if bounds.gap is None:
            return f"More data is needed, on the policy's other actions. {chance}, {found}"
        misses = [
            allowance_sentence(limit, *miss, is_bound=True) for limit, miss in self._allowed_misses().items()
        ]
        if bounds.met:
            return " ".join([f"Certified: the policy meets the goal. {chance}, {found}", *misses])
        return " ".join([f"More data is needed. {chance}, {found}", *misses, self._forecast_text()])

    def _proved_misses(self) -> Iterator[str]:
        bounds = self.bounds
        if bounds.gap is not None and bounds.gap.low > bounds.goal.gap and not self.assumed_ranges:
            yield f"gap ≥ {number(bounds.gap.low, 4, ROUND_FLOOR)}"
        least = np.array([shortfall.low for shortfall in bounds.shortfalls])
        for index in np.flatnonzero(least > bounds.goal.violation):
            yield f"{self._model.constraints[index]} is missed by at least {number(least[index], 4, ROUND_FLOOR)}"

    def _forecast_text(self) -> str:
        forecast = self.forecast
        if forecast is None or forecast.each is None or forecast.more is None:
            return "No log with these frequencies would settle it: ease the goal, or the limits."
        longer = f" So would a log {number(forecast.times, 2)} times as long." if forecast.times else ""
        return (
            f"About {number(forecast.more, 2)} more samples would settle it, if they bring every pair up to "
            f"{number(forecast.each, 2)}.{longer}"
        )
