"""The reports of `solve` and `learn`, and the parts of them that other reports share."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from cmdp_lp import CMDP, Infeasible, InputError, Optimum
from cmdp_lp.errors import counted
from cmdp_lp.results import fraction_text
from primal_dual import Run
from verify.case import Case, as_bounds
from verify.intervals import Interval
from verify.report.document import Document, Outcome, Plot, Reported, Table
from verify.report.grids import policy_plot
from verify.report.numbers import Cell, cell_text, number


def describe(model: CMDP, result: Optimum | Infeasible | Run) -> "Solved | Learned":
    """What `cmdp_lp.solve` or `primal_dual.learn` returned for `model`, as a report with tables."""
    if isinstance(result, Optimum | Infeasible):
        return Solved(result)
    if not isinstance(result, Run):
        raise InputError(f"Expected the result of solve or of learn; found {type(result).__name__}.")
    return Learned(Case(model, result.algorithm, result.goal, result.seed, given_run=result))


def titled(job: str, model: CMDP) -> str:
    return f"{job}: {model.name}" if model.name else job


@dataclass(frozen=True, eq=False, repr=False)
class Solved(Reported):
    answer: Optimum | Infeasible
    exact: bool = False
    ranges: bool = False

    def to_json(self) -> dict[str, Any]:
        return self.answer.to_json(exact=self.exact, ranges=self.ranges)

    @property
    def outcome(self) -> Outcome:
        return "yes" if isinstance(self.answer, Optimum) else "no"

    def _document(self) -> Document:
        answer, model = self.answer, self.answer.model
        facts = {"model": repr(model)}
        if answer.slater.value is not None:
            exact = f" = {fraction_text(answer.slater.exact)}" if self.exact else ""
            facts["Slater constant ζ*"] = number(answer.slater.value, 10) + exact
        blank = Document(titled("solve", model), "", "no", [], facts, model.notes, [model])
        return _infeasible(answer, blank) if isinstance(answer, Infeasible) else self._optimal(answer, blank)

    def _optimal(self, optimum: Optimum, blank: Document) -> Document:
        model, certificate, exact = optimum.model, optimum.certificate, optimum.exact if self.exact else None
        facts = {**blank.facts, "method": optimum.method}
        facts["certificate"] = f"gap ≤ {certificate.gap:.1e}, violation ≤ {certificate.violation + 0.0:.1e}"
        facts["as a mixture"] = counted(len(optimum.mixture), "deterministic policy", "deterministic policies")
        if exact:
            facts["exact V*"] = cell_text(exact.value)
        timed = ["step"] * model.decisions.timed
        unvisited = {tuple(key) if timed else (key,) for key in optimum.unvisited}
        rows = [
            [*map(str, row[:-1]), row[-1], tuple(row[:-2]) not in unvisited]
            for row in (exact.policy if exact else optimum.policy.rows())
        ]
        sections: list[Table | Plot] = [self._constraints(optimum)] if model.constraints else []
        sections += policy_plot(model, policy := optimum.policy.as_mixture())
        sections.append(
            Table(
                "policy",
                "The optimal policy",
                [*timed, "state", "action", "probability", "visited"],
                rows,
                digits=7,
            )
        )
        verdict = f"Optimal, and certified: V* = {number(optimum.value, 10)}."
        notes = [*blank.notes, *optimum.notes]
        return replace(
            blank, verdict=verdict, outcome="yes", sections=sections, facts=facts, notes=notes, policy=policy
        )

    def _constraints(self, optimum: Optimum) -> Table:
        bounds, noise = optimum.model.constraints, 1e-12 * abs(optimum.constraint_values)
        slack = optimum.margins * (abs(optimum.margins) > noise)
        columns: dict[str, Any] = {"constraint": map(str, bounds), "value": optimum.constraint_values.tolist()}
        columns |= {"slack": slack.tolist(), "price λ*": optimum.multipliers.tolist()}
        if self.exact and optimum.exact:
            columns["exact λ*"] = optimum.exact.multipliers
        if self.ranges:
            columns["range of λ*"] = [Interval(*ends) for ends in optimum.multiplier_ranges]
        note = "A price is what the objective gains for each unit by which the limit is eased."
        return Table("constraints", "Constraints", list(columns), list(zip(*columns.values())), note, 8)


def _infeasible(answer: Infeasible, blank: Document) -> Document:
    rows = list(zip(map(str, answer.model.constraints), answer.weights.tolist(), answer.feasible_limits))
    shortfall = number(answer.shortfall, 7)
    note = f"Under these weights, the margins of every policy sum to −{shortfall} or less."
    verdict = f"Infeasible: no policy meets every limit. Easing them all by {shortfall} is just enough."
    table = Table("constraints", "The proof", ["constraint", "weight", "feasible limit"], rows, note, 10)
    return replace(blank, verdict=verdict, sections=[table])


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Reported):
    case: Case

    def to_json(self) -> dict[str, Any]:
        return run_json(self.case)

    def _document(self) -> Document:
        case, run = self.case, self.case.run
        returned = f"a mixture of {len(run.policy):,} policies" if len(run.policy) > 1 else "one policy"
        verdict = f"{run.algorithm} returned {returned}. `cmdp verify` judges the run."
        sections: list[Table | Plot] = [
            values_table(case, with_optima=False),
            *policy_plot(case.model, run.policy),
        ]
        return Document(
            titled("learn", case.model),
            verdict,
            "yes",
            sections,
            run_facts(case),
            run_notes(case),
            [case.model],
            policy=run.policy,
        )


def run_json(case: Case) -> dict[str, Any]:
    run = case.run
    return {
        "format": "cmdp-result/1",
        "algorithm": run.algorithm,
        "parameters": run.parameters,
        "run": {
            "iterations": run.iterations,
            "executed": run.executed,
            "accounting": run.accounting,
            "queries": run.queries,
            "true": as_bounds(case.true_values, settled=run.accounting == "exact").to_json(),
            "empirical": run.empirical and run.empirical.to_json(),
            "returned_policy": as_bounds(case.policy_values, settled=True).to_json(),
        },
        "notes": run_notes(case),
    }


def settings_text(settings: dict[str, Any]) -> str:
    shown = {name: value for name, value in settings.items() if isinstance(value, str | int | float | Fraction)}
    return ", ".join(f"{name}={cell_text(value, 6)}" for name, value in shown.items())


def run_facts(case: Case) -> dict[str, str]:
    run = case.run
    work = f"{counted(run.iterations, 'iteration')} ({run.executed:,} executed), accounting {run.accounting}"
    return {
        "model": repr(case.model),
        "learner": f"{run.algorithm}, " + settings_text({**vars(run.goal), "seed": case.seed}),
        "parameters": settings_text(run.parameters),
        "run": f"{work}, {cell_text(run.queries)} simulator queries",
    }


def run_notes(case: Case) -> list[str]:
    notes = [*case.model.notes, *case.run.notes]
    if not case.scale.is_identity:
        rescaled = f" ε is divided by the widest span, {case.scale.widest:.6g}." * (case.scale.widest != 1)
        notes.append(
            "Parameters and claims are in unit scale, where every signal lies in [0, 1] and more is better."
            f"{rescaled} Values, duality and the final guarantee are in the model's units."
        )
    return notes


def values_table(case: Case, with_optima: bool) -> Table:
    model, run = case.model, case.run
    names = [f"{model.objective.sense} {model.objective.signal}", *map(str, model.constraints)]
    columns: dict[str, list[Cell]] = {"signal": list(names)}
    if with_optima and isinstance(optimum := case.answer, Optimum):
        columns["optimum"] = [optimum.value, *optimum.constraint_values.tolist()]
        columns["λ*"] = [None, *optimum.multipliers.tolist()]
    if run.accounting == "exact":
        columns["run"] = [value.middle for value in case.true_values]
    else:
        columns["run"] = list(case.true_values)
        columns["returned policy"] = [value.middle for value in case.policy_values]
    return Table("values", "Values on the true model", list(columns), list(zip(*columns.values())), digits=7)
