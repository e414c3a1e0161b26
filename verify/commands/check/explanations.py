"""Where a policy loses, and how a trace went over time."""

from dataclasses import replace
from typing import Any

import numpy as np

from cmdp_lp import Optimum
from cmdp_lp.evaluation import occupancy_of
from verify.claims.case import Case
from verify.report.document import Table
from verify.report.numbers import Cell
from verify.sections.trajectory import errors_of, trajectory

_LOSSES_SHOWN = 10
_NOISE = 1e-10  # of a loss, relative


def losses(case: Case) -> Table:
    """Visits times the regret of the actions taken, for the reward r + λ*·c. They sum to D(λ*) − L(π, λ*)."""
    model = case.model
    when = ["step"] if model.posed.decisions.timed else []
    columns = [*when, "state", "loss", "visits", "worst action", "its probability", "best action"]
    note = "A loss is visits × the regret of the actions taken, with each constraint priced at λ*."
    table = Table("losses", "Where it loses most", columns, [], note)
    optimum = case.answer
    found = model.posed.form.regrets(np.append(1.0, optimum.multipliers)) if isinstance(optimum, Optimum) else None
    if found is None:
        return table
    decisions = model.posed.decisions
    regrets = found.by_row
    noise = _NOISE * found.size
    occupancy = occupancy_of(model, case.run.policy)
    lost = occupancy * regrets
    by_point = np.add.reduceat(lost, decisions.first_row[:-1])
    losing = np.flatnonzero(by_point > noise)
    rows: list[list[Cell]] = []
    for point in losing[np.argsort(-by_point[losing], kind="stable")[:_LOSSES_SHOWN]].tolist():
        own = slice(*decisions.first_row[point : point + 2])
        actions = [str(model.dynamics.actions[action]) for action in decisions.action[own]]
        visits = float(occupancy[own].sum())
        worst = lost[own].argmax()
        chance = float(occupancy[own][worst] / visits)
        best = (regrets[own] <= regrets[own].min() + noise).argmax()  # the first of those that tie
        *step, state = decisions.key(point)
        place = map(str, [*step, decisions.dynamics.state_name(state)])
        rows.append([*place, float(by_point[point]), visits, actions[worst], chance, actions[best]])
    return replace(table, rows=rows)


def is_greedy(case: Case) -> bool:
    """At λ*, wherever the policy goes. Where policies can loop, losses are not computed, and this is not known."""
    return case.model.posed.form.every_policy_ends and not case.shared(losses).rows


def over_time(case: Case) -> Table | None:
    if case.run.iterates is None or not isinstance(optimum := case.answer, Optimum):
        return None
    path = case.shared(trajectory)
    times = path.times.astype(int)
    columns: dict[str, Any] = {"t": times}
    columns["gap"], columns["violation"] = errors_of(case, path.mixture)
    columns["last gap"], columns["last violation"] = errors_of(case, path.last)
    note = ""
    if path.multipliers is not None:
        regrets = ((case.iterates.multipliers - optimum.multipliers) * case.iterates.margins).sum(axis=1)
        columns["dual regret"] = regrets.cumsum()[times - 1]
        note = "The dual regret is Σ (λ_t − λ*)·margin_t."
    rows = list(zip(*(column.tolist() for column in columns.values())))
    return Table("trace", "The mixture so far, and the last iterate", list(columns), rows, note)
