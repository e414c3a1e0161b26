"""Whether a candidate is the answer: its policy bounds the optimum from below, and its prices from above."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmdp_lp.arrays import EPS, Floats
from cmdp_lp.certificate import Values, policy_values, upper_bound
from cmdp_lp.planning.chains import Chains
from cmdp_lp.problem import Problem
from cmdp_lp.solvers.candidate import Candidate


@dataclass(frozen=True, eq=False)
class Judgement:
    """In canonical signs. One that is `accepted` but not `proved` rests on feasibility within tolerance."""

    values: Values
    lower: float
    upper: float
    accepted: bool
    proved: bool


def assured_margins(problem: Problem, values: Values) -> Floats:
    margins: Floats = values.totals[1:] - problem.limits - values.errors[1:] - EPS * np.abs(problem.limits)
    return margins


def judge_optimum(
    chains: Chains, candidate: Candidate, tolerance: float, interior: Callable[[], Floats]
) -> Judgement:
    """`interior` gives a policy with room to spare. A little of it makes a nearly feasible policy feasible."""
    problem = chains.problem
    values = policy_values(chains, candidate.policy)
    value, error = values.totals[0], values.errors[0]
    allowed = tolerance * values.sizes[0]
    upper = upper_bound(problem, candidate.weights, candidate.potential, value + allowed / 10)
    top, bottom = max(upper, value + error), value - error
    shortfall = np.maximum(-assured_margins(problem, values), 0.0)
    if not (shortfall <= tolerance * (values.sizes[1:] + np.abs(problem.limits))).all():
        return Judgement(values, -np.inf, upper, False, False)
    estimate = bottom - candidate.weights[1:] @ shortfall
    negligible = 1e-25 * np.abs(problem.payoffs[:, 0]).max()  # for an optimum of 0, where nothing is relative
    accepted = top - estimate <= allowed + negligible
    lower = -np.inf if shortfall.any() else bottom
    if accepted and shortfall.any():
        inside = policy_values(chains, interior())
        room, short = assured_margins(problem, inside), shortfall > 0
        if (room >= 0).all():
            share = (shortfall[short] / (shortfall[short] + room[short])).max()
            lower = bottom - share * max(bottom - inside.totals[0] + inside.errors[0], 0.0)
    proved = top - lower <= allowed
    return Judgement(values, float(lower if proved else estimate), upper, bool(accepted), bool(proved))


def judge_margin(chains: Chains, candidate: Candidate, tolerance: float) -> Judgement:
    """Bounds on the Slater constant. They are `proved` only if they also fix its sign and its leading digits."""
    problem, total = chains.problem, candidate.weights[1:].sum()
    values = policy_values(chains, candidate.policy)
    margins, sizes = assured_margins(problem, values), values.sizes[1:] + np.abs(problem.limits)
    lower = float(margins.min())
    if not total > 0:
        return Judgement(values, lower, np.inf, False, False)
    weights = np.append(0.0, candidate.weights[1:] / total)
    upper = upper_bound(problem, weights, candidate.potential / total, lower + tolerance * abs(lower))
    accepted = upper - lower <= tolerance * max(weights[1:] @ sizes, sizes[np.argmin(margins)])
    proved = accepted and upper - lower <= min(30 * tolerance, 0.5) * abs(lower)
    return Judgement(values, lower, upper, bool(accepted), bool(proved))
