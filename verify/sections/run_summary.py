"""What every report of a run says of it: the learner and its work, its values, and the same as JSON."""

import math
from collections.abc import Sequence
from dataclasses import asdict

from cmdp_lp.errors import counted
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.numbers.intervals import Interval
from primal_dual.settings import Settings
from verify.claims.case import Case
from verify.report.document import Table
from verify.report.numbers import NOISE, Cell, Proved, cell_text, proved
from verify.sections.captions import listed, plain_parameters, settings_text

_NAMED_LIMITS = 3


def run_json(case: Case) -> JsonObject:
    run = case.run
    return {
        "format": "cmdp-result/1",
        "algorithm": run.algorithm,
        "parameters": plain_parameters(run.parameters),
        "run": {
            "iterations": run.iterations,
            "executed": run.executed,
            "accounting": run.accounting,
            "queries": run.queries,
            "true": _values_json(case.true_values, settled=run.accounting == "exact"),
            "empirical": run.empirical and _values_json(run.empirical, settled=False),
            "returned_policy": _values_json(case.policy_values, settled=True),
        },
        "notes": run_notes(case),
        **({"regret": asdict(case.iterates.regret)} if run.recording.online else {}),
        **({"bounds": run.bounds.to_json()} if run.bounds else {}),
    }


def _values_json(values: Sequence[Interval], settled: bool) -> JsonObject:
    """`settled` drops the width that is only rounding."""
    value, *constraints = [(each.settled(math.inf) if settled else each).to_json() for each in values]
    return {"value": value, "constraint_values": constraints}


def goal_text(settings: Settings) -> str:
    """Most learners read no recipe, so it is named only if one was chosen."""
    shown = {name: value for name, value in settings.goal.items() if (name, value) != ("recipe", Settings.recipe)}
    return settings_text(shown)


def missed_limits(case: Case) -> str:
    """Such as "wear<=3 by 0.04", for the limits that the returned policy misses beyond rounding. Empty if none."""
    shortfalls = zip(case.model.constraints, case.shortfalls(case.policy_values))
    missed = [(limit, amount) for limit, amount in shortfalls if amount.low > NOISE * abs(limit.limit)]
    missed.sort(key=lambda pair: -pair[1].low)
    entries = [f"{limit} by {proved(amount)}" for limit, amount in missed[:_NAMED_LIMITS]]
    if others := len(missed) - len(entries):
        entries.append(f"{counted(others, 'more limit')} by no more")
    return listed(entries, "and")


def run_facts(case: Case) -> dict[str, str]:
    run = case.run
    work = counted(run.iterations, "iteration")
    if run.iterates is None:
        work += f" ({run.executed:,} executed), accounting {run.accounting}"
    used = "the model was known" if run.settings.known_model and not run.queries else ""
    return {
        "model": repr(case.model),
        "learner": f"{run.algorithm}, {goal_text(run.settings)}, seed={run.settings.seed}",
        "parameters": settings_text(run.parameters),
        "run": f"{work}, {used or f'{cell_text(run.queries)} simulator queries'}",
    }


def run_notes(case: Case) -> list[str]:
    run = case.run
    notes = [*case.model.notes, *run.notes]
    if run.unit_scale and not case.scale.is_identity:
        span = case.scale.largest_span
        rescaled = f" ε is divided by the widest span, {span:.6g}." if span != 1 else ""
        notes.append(
            "Parameters and our claims are in unit scale, where every signal lies in [0, 1] and more is better."
            f"{rescaled} Values, duality and our guarantees are in the model's units."
        )
    return notes


def regret_tables(case: Case) -> list[Table]:
    """One for an online run, and none for any other."""
    if not case.run.recording.online:
        return []
    sums = case.iterates.regret
    rows = [("regret", sums.regret, sums.strong_regret), ("violation", sums.violation, sums.strong_violation)]
    columns = ["sum", "with cancellation", "without"]
    note = "Without cancellation, an episode that does better than it must makes up for no other."
    return [Table("regret", f"Summed over {counted(case.run.iterations, 'episode')}", columns, rows, note)]


def values_table(case: Case) -> Table:
    run = case.run
    columns: dict[str, list[Cell]] = {"signal": list(case.model.posed.goal_names)}
    if run.accounting == "exact":
        columns["run"] = [Proved.of(value, NOISE) for value in case.true_values]
    else:
        columns["run"] = list(case.true_values)
        columns["returned policy"] = [Proved.of(value, NOISE) for value in case.policy_values]
    if run.bounds:
        columns["its own bounds"] = list(run.bounds.values)
    return Table("values", "Values on the true model", list(columns), list(zip(*columns.values())), digits=7)
