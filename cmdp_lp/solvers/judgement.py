"""Whether a candidate is the answer: its policy bounds the optimum from below, and its prices from above."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmdp_lp.certificates.flat import Bounds, Values
from cmdp_lp.certificates.looping import LoopBounds
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.problems.problem import Layout
from cmdp_lp.solvers.candidate import Candidate, MethodFailedError

_NOTHING = 1e-150  # times the largest payoff: the tolerance where nothing is accumulated


@dataclass(frozen=True, eq=False)
class Judgement:
    """In canonical signs. One that is `accepted` but not `proved` rests on feasibility within tolerance."""

    values: Values
    lower: float
    upper: float
    accepted: bool
    proved: bool


def assured_margins(problem: Layout, values: Values) -> Floats:
    margins: Floats = values.totals[1:] - problem.limits - values.errors[1:] - EPS * np.abs(problem.limits)
    return margins


def _values_of(bounds: Bounds, candidate: Candidate) -> Values:
    problem = bounds.problem
    if not problem.every_policy_ends and candidate.mixture:  # then one policy may not stand for it
        weights = np.array([weight for weight, _ in candidate.mixture])
        if not weights.min() > 0:
            raise MethodFailedError("the policies are not a mixture")
        assert isinstance(bounds, LoopBounds)
        choices = [column.choice for _, column in candidate.mixture]
        guesses = np.array([column.totals for _, column in candidate.mixture])
        return bounds.mixture_values(weights / weights.sum(), choices, guesses)
    policy = candidate.policy
    if not problem.is_policy(policy):
        raise MethodFailedError("the policy is not a probability distribution")
    if not problem.is_playable(policy):
        raise MethodFailedError("no policy of the model does the same")
    return bounds.policy_values(policy, candidate.values)


def _require_prices(candidate: Candidate, objective_weight: float) -> None:
    """Weak duality holds only for prices of 0 or more."""
    weights = candidate.weights
    finite = np.isfinite(weights).all() and np.isfinite(candidate.potential).all()
    if not (finite and weights[0] == objective_weight and weights.min() >= 0 and weights.max() > 0):
        raise MethodFailedError("the prices are not multipliers")


def allowed_gap(problem: Layout, values: Values, tolerance: float) -> float:
    """Relative to what the policy accumulates. If that is nothing, the optimum must be shown to be 0 too."""
    return float(max(tolerance * values.sizes[0], _NOTHING * problem.scales[0]))


def _allowed_shortfalls(problem: Layout, values: Values, tolerance: float) -> Floats:
    relative = tolerance * (values.sizes[1:] + np.abs(problem.limits))
    allowed: Floats = np.maximum(relative, _NOTHING * problem.scales[1:])
    return allowed


def is_precise(problem: Layout, values: Values, tolerance: float) -> bool:
    """Whether every value is known to within the tolerance, even that of a limit which is far from binding."""
    return bool((values.errors <= np.maximum(tolerance * values.sizes, EPS * problem.scales)).all())


def dual_bound(bounds: Bounds, weights: Floats, potential: Floats, values: Values, tolerance: float) -> float:
    """The upper bound that `weights` give, sought to well within the tolerance of `values`."""
    wanted = values.totals[0] + values.errors[0] + allowed_gap(bounds.problem, values, tolerance) / 4
    upper = bounds.upper_bound(weights, potential, wanted)
    if upper > wanted and values.sizes[0] == 0:  # rounding hides a tie, which slightly higher prices break
        upper = min(upper, bounds.upper_bound(np.append(1.0, weights[1:] * (1 + tolerance)), potential, wanted))
    return upper


def judge_optimum(
    bounds: Bounds, candidate: Candidate, tolerance: float, interior: Callable[[], Candidate]
) -> Judgement:
    """`interior` gives a policy with room to spare. A little of it makes a nearly feasible policy feasible."""
    _require_prices(candidate, 1.0)
    problem = bounds.problem
    values = _values_of(bounds, candidate)
    shortfall = np.maximum(-assured_margins(problem, values), 0.0)
    if not (shortfall <= _allowed_shortfalls(problem, values, tolerance)).all():
        return Judgement(values, -np.inf, np.inf, False, False)
    value = values.totals[0]
    error = values.errors[0]
    allowed = allowed_gap(problem, values, tolerance)
    upper = dual_bound(bounds, candidate.weights, candidate.potential, values, tolerance)
    top = max(upper, value + error)
    bottom = value - error
    estimate = bottom - candidate.weights[1:] @ shortfall
    accepted = top - estimate <= allowed
    lower = -np.inf if shortfall.any() else bottom
    if accepted and shortfall.any():
        inside = _values_of(bounds, interior())
        room = assured_margins(problem, inside)
        short = shortfall > 0
        if (room >= 0).all():
            share = (shortfall[short] / (shortfall[short] + room[short])).max()
            lower = bottom - share * max(bottom - inside.totals[0] + inside.errors[0], 0.0)
    proved = accepted and top - lower <= allowed
    lower = lower if lower > -np.inf or not accepted else min(estimate, upper)
    return Judgement(values, float(lower), upper, bool(accepted), bool(proved))


def judge_margin(bounds: Bounds, candidate: Candidate, tolerance: float) -> Judgement:
    """Bounds on the Slater constant. They are `proved` only if they also fix its sign and its leading digits."""
    _require_prices(candidate, 0.0)
    problem = bounds.problem
    values = _values_of(bounds, candidate)
    margins = assured_margins(problem, values)
    shortfalls = _allowed_shortfalls(problem, values, tolerance)
    lower = float(margins.min())
    total = candidate.weights.sum()
    weights = candidate.weights / total
    allowed = max(weights[1:] @ shortfalls, shortfalls[np.argmin(margins)])
    wanted = lower + max(tolerance * abs(lower), allowed / 1000)
    upper = bounds.upper_bound(weights, candidate.potential / total, wanted)
    accepted = upper - lower <= allowed
    proved = accepted and upper - lower <= min(30 * tolerance, 0.5) * abs(lower)
    return Judgement(values, lower, upper, bool(accepted), bool(proved))
