"""Where a policy loses, and how a trace went over time."""

from typing import Any

import numpy as np

from cmdp_lp import Optimum
from cmdp_lp.planning.planner import Planner
from verify.case import Case
from verify.history import gaps, history, iterate_values, violations
from verify.report.document import Table
from verify.report.numbers import Cell

_LOSSES_SHOWN = 10


def losses(case: Case) -> Table:
    """Visits times the regret of the actions taken, for the reward r + λ*·c. They sum to D(λ*) − L(π, λ*)."""
    model, problem = case.model, case.model.problem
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


def over_time(case: Case) -> Table | None:
    model, trace = case.model, case.run.iterates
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
