"""`frontier`: the optimum against one limit, with every other limit held."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

from cmdp_lp import CMDP, Infeasible, InputError, Optimum, UndecidedError, solve
from cmdp_lp.errors import UnboundedError, argument
from cmdp_lp.inputs.validators import real
from cmdp_lp.model.goals import Constraint, Objective
from cmdp_lp.model.signals import as_named, identity
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.progress import Listener, ignore
from cmdp_lp.solvers.frontier import Point, Sweep, trace
from verify.claims.case import optimal_value
from verify.commands.frontier.result import SIDES, Frontier, FrontierCurve, Side
from verify.commands.plain_limits import with_plain_limits
from verify.report.numbers import Proved

_NEGLIGIBLE = 1e-10  # of a column's greatest: a number that may be 0, and is this small, is shown as 0


def frontier(model: CMDP, vary: str, *, tolerance: float = 1e-9, progress: Listener = ignore) -> Frontier:
    """For each side on which the model limits `vary`, or for both if it does not.

    A bend that moves the curve by less than `tolerance`, relative to its values, may be left out.

    >>> model = cmdp_lp.load("example:stay-or-leave")
    >>> [round(end, 6) for end in verify.frontier(model, model.constraints[0].signal).range]
    [0.0, 9.0]
    """
    model = with_plain_limits(model)
    tolerance = float(real(tolerance, argument("tolerance")))
    if not 0 < tolerance < 1:
        raise InputError(f"{argument('tolerance')} must lie between 0 and 1; found {tolerance}.")
    signal = as_named(model.dynamics, vary)
    varied = identity(model.dynamics, signal)
    own = [bound for bound in model.constraints if identity(model.dynamics, bound.signal) == varied]
    unlimited = _without(model, own)
    if isinstance(free := solve(unlimited), Infeasible):
        return Frontier(model, signal, own, None, [], free.shortfall, free.among_finite)
    extremes = {}
    for side in SIDES:
        with contextlib.suppress(UnboundedError):  # a loop pays the signal, so that side has no end and no curve
            extremes[side] = _extreme(unlimited, signal, side)
    curves = []
    for side, extreme in extremes.items():
        moved = [bound for bound in own if bound.side == side]
        opposite = next((each for each in extremes.values() if each is not extreme), None)
        sweep = Sweep(free, Constraint(signal, side, Fraction(0)), extreme, opposite)
        if len(moved) == len(own):
            curves.append(_curve(sweep, tolerance, progress))
        elif moved and isinstance(held := solve(_without(model, moved)), Optimum):  # the other side stays
            sweep = replace(sweep, free=held, extreme=_extreme(held.model, signal, side))
            curves.append(_curve(sweep, tolerance, progress))
    ends = dict(zip(extremes, _cells([(each.value, optimal_value(each)) for each in extremes.values()], 1)))
    return Frontier(model, signal, own, (ends.get("at_most", -math.inf), ends.get("at_least", math.inf)), curves)


def _without(model: CMDP, bounds: Sequence[Constraint]) -> CMDP:
    return replace(model, constraints=tuple(bound for bound in model.constraints if bound not in bounds))


def _extreme(feasible: CMDP, signal: str, side: Side) -> Optimum:
    objective = Objective(signal, "maximize" if side == "at_least" else "minimize")
    optimum = solve(replace(feasible, objective=objective))
    if not isinstance(optimum, Optimum):
        raise UndecidedError("The other limits are too near to infeasible for the curve to be traced.")
    return optimum


def _curve(sweep: Sweep, tolerance: float, progress: Listener) -> FrontierCurve:
    varied = sweep.varied
    points = trace(sweep, tolerance, progress)
    limits = [(point.limit, Interval.around(point.limit, point.limit_error)) for point in points]
    values = [(point.value, point.bounds) for point in points]
    multipliers = [_slope(left, right) for left, right in pairwise(points)]
    sign = sweep.free.model.objective.sign
    return FrontierCurve(varied.side, _cells(limits, varied.sign), _cells(values, sign), multipliers)


def _cells(numbers: Sequence[tuple[float, Interval]], sign: int) -> list[Proved]:
    negligible = _NEGLIGIBLE * max((abs(value) for value, _ in numbers), default=0.0)
    return [Proved.of(bounds * sign, negligible, value * sign + 0.0) for value, bounds in numbers]


def _slope(left: Point, right: Point) -> Proved:
    span = right.limit - left.limit
    slope = (left.value - right.value) / span
    uncertainty = Interval.around(0, slope * (left.limit_error + right.limit_error))
    return Proved.of((left.bounds - right.bounds + uncertainty) / span, value=slope)
