"""A run over time, on the true model and in its units, at about logarithmically spaced iterations."""

from dataclasses import dataclass

import numpy as np

from cmdp_lp import CMDP, Mixture
from cmdp_lp.arrays import Floats
from cmdp_lp.planning.chains import Chains
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problem import unpruned
from primal_dual.model_based.accounting import Account
from verify.case import Case

_POINTS = 120


@dataclass(frozen=True, eq=False)
class History:
    times: Floats  # (n,): iterations so far
    mixture: Floats  # (n, 1 + d): values of the uniform mixture so far
    last: Floats  # (n, 1 + d): values of the last iterate
    multipliers: Floats | None  # (n, d)


def iterate_values(case: Case) -> Floats:
    """(T, 1 + d), for a run that kept its iterates."""
    assert case.run.iterates is not None
    return _values(case.model, case.run.iterates.policies)


def history(case: Case) -> History:
    run = case.run
    if isinstance(run.trace, Account):
        return _of_walk(case, run.trace)
    if run.iterates is None:
        final = np.array([[value.middle for value in case.policy_values]])
        return History(np.ones(1), final, final, None)
    values, prices = case.shared(iterate_values), run.iterates.multipliers
    times = np.unique(np.geomspace(1, len(values), _POINTS).round().astype(int))
    means = values.cumsum(axis=0)[times - 1] / times[:, None]
    return History(times.astype(float), means, values[times - 1], None if prices is None else prices[times - 1])


def _values(model: CMDP, policies: Mixture) -> Floats:
    problem = model.problem
    chains, totals = Chains(problem), []
    for policy in policies.by_row[:, problem.rows]:
        paid = problem.per_state(policy[:, None] * problem.payoffs)
        totals.append(problem.start @ chains.of(policy).values(paid))
    return np.asarray(np.array(totals) * model.signs)


def _of_walk(case: Case, account: Account) -> History:
    planner, walk = Planner(unpruned(case.model)), account.walk
    choices = account.accountant.regions.choices[: len(walk.counts)]
    values = np.array([planner.evaluate(choice).totals for choice in choices]) * case.model.signs
    marks = walk.history
    means = [(mark.counts / mark.time).astype(float) @ values[: len(mark.counts)] for mark in marks]
    prices = case.scale.model_multipliers(np.array([walk.net.multipliers(mark.point) for mark in marks]))
    return History(
        np.array([float(mark.time) for mark in marks]),
        np.array(means),
        values[[mark.last for mark in marks]],
        prices,
    )


def gaps(model: CMDP, optimum: float, values: Floats) -> Floats:
    return (optimum - values[:, 0]) * model.objective.sign


def violations(model: CMDP, values: Floats) -> Floats:
    if not model.constraints:
        return np.zeros(len(values))
    worst: Floats = (model.signed_limits - (values * model.signs)[:, 1:]).max(axis=1)
    return worst
