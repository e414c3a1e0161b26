"""The optimum against one limit, as a chain of certified points. More is better on both axes.

The curve is concave and piecewise linear. Each point has a policy, which bounds the curve from below, and prices,
which bound it from above by a line. Between two points the curve therefore lies above their chord and below both
lines. The parametric simplex method proposes the points. Where that leaves too much room, a certified solve at the
limit at which the two lines cross gives another.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from cmdp_lp.certificates.flat import ChainBounds, Values, guessed_values
from cmdp_lp.errors import UndecidedError
from cmdp_lp.model.goals import Constraint
from cmdp_lp.numbers.arrays import EPS
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.planning.planner import Planner
from cmdp_lp.progress import Listener, Progress
from cmdp_lp.results import Optimum
from cmdp_lp.solvers.candidate import MethodFailedError
from cmdp_lp.solvers.frontier.parametric import Vertex, vertices
from cmdp_lp.solvers.judgement import assured_margins
from cmdp_lp.solvers.ladder import solve
from cmdp_lp.solvers.rules import can_tabulate

_CERTIFIED = 1e-9  # the relative error that a point may have, as for `solve`
_ROUNDING = 1e-12  # relative differences below this make no bend
_ATTEMPTS = 30


@dataclass(frozen=True)
class Point:
    limit: float
    limit_error: float  # its policy is proved to meet a limit that is looser by this much
    value: float
    bounds: Interval  # what that policy is proved to reach, and the height of the line at `limit`
    price: float  # the line falls at this rate

    def line(self, limit: float) -> float:
        return self.bounds.high - self.price * (limit - self.limit)

    @property
    def error(self) -> float:
        return self.bounds.high - self.bounds.low + self.price * self.limit_error


@dataclass(frozen=True, eq=False)
class Sweep:
    """One limit, from where it cannot bind to the tightest that can be met."""

    free: Optimum  # without that limit
    varied: Constraint
    extreme: Optimum  # takes the signal as far as the other limits allow
    opposite: Optimum | None  # and as far the other way, if there is an end


def trace(sweep: Sweep, tolerance: float, progress: Listener) -> list[Point]:
    """The corners, from where the limit begins to bind."""
    return _Tracer(sweep, max(tolerance, _ROUNDING), progress).corners()


class _Tracer:
    def __init__(self, sweep: Sweep, tolerance: float, progress: Listener) -> None:
        free = sweep.free
        extreme = sweep.extreme
        at_zero = replace(sweep.varied, exact_limit=Fraction(0))
        self._model = replace(free.model, constraints=(*free.model.constraints, at_zero))
        self._sign = sweep.varied.sign
        self._tolerance = tolerance
        self._progress = progress
        self._tightest = extreme.exact.value * self._sign if extreme.exact else Fraction(_proved(extreme).low)
        self._multipliers = free.multipliers
        first = _point_of(free, -_proved(sweep.opposite).high, price=0.0) if sweep.opposite else self._unbound()
        self._points = [first]
        self._height = abs(first.value)  # errors are relative to this, or to the values in hand

    def corners(self) -> list[Point]:
        for point in self._proposed():
            self._extend(point)
        last = self._points[-1]
        if last.limit + last.limit_error + _CERTIFIED * abs(last.limit) < self._tightest:
            self._extend(self._solved(self._tightest))
        return _corners(self._points)

    def _extend(self, end: Point) -> None:
        pending = [end]
        while pending:
            if (limit := self._widest_gap(self._points[-1], pending[-1])) is None:
                self._points.append(pending.pop())
                self._report()
            else:
                pending.append(self._solved(Fraction(limit)))

    def _report(self) -> None:
        first = self._points[1].limit
        done = (self._points[-1].limit - first) / max(float(self._tightest) - first, math.ulp(0.0))
        self._progress(Progress("frontier", min(max(done, 0.0), 1.0), f"{len(self._points):,} breakpoints"))

    def _allowed(self, values: Sequence[float], limits: Sequence[float], price: float) -> float:
        """How far from a chord the curve may lie."""
        return self._tolerance * (max(self._height, *map(abs, values)) + price * max(map(abs, limits)))

    def _widest_gap(self, left: Point, right: Point) -> float | None:
        """The limit at which the curve may lie furthest above their chord, unless that is near enough."""
        span = right.limit - left.limit
        if span <= _ROUNDING * max(abs(left.limit), abs(right.limit)):
            return None
        # How far each line lies above the other point.
        over_right = left.line(right.limit) - right.bounds.high
        over_left = right.line(left.limit) - left.bounds.high
        slope = max(left.value - right.value, 0.0) / span
        allowed = self._allowed([left.value, right.value], [left.limit, right.limit], slope)
        if min(over_left, over_right) <= allowed + left.error + right.error:
            return None
        if over_left * over_right / (over_left + over_right) <= allowed:
            return None
        limit = (over_right * left.limit + over_left * right.limit) / (over_left + over_right)
        return limit if left.limit < limit < right.limit else None

    def _solved(self, limit: Fraction) -> Point:
        """At `limit`, or at the tightest that can be met. In a model with loops that may be less than was thought,
        since the policy that takes the signal furthest may have no finite objective."""
        held = [bound.exact_limit for bound in self._model.constraints[:-1]]
        for _ in range(_ATTEMPTS):
            answer = solve(self._model.with_limits([*held, limit * self._sign]))
            if isinstance(answer, Optimum):
                return _point_of(answer, float(limit), float(answer.multipliers[-1]))
            if not answer.weights[-1] > 0:
                break
            limit -= Fraction(answer.shortfall / answer.weights[-1]) * (1 + Fraction(EPS))
        raise UndecidedError("The other limits are too near to infeasible for the curve to be traced.")

    def _unbound(self) -> Point:
        """A point at which the limit does not bind, for a signal that a loop can pay without end."""
        for power in range(_ATTEMPTS):
            point = self._solved(self._tightest - (1 + abs(self._tightest)) * 10**power)
            if point.price == 0:
                return point
        raise UndecidedError("No limit was found that is so loose that it does not bind.")

    def _proposed(self) -> Iterator[Point]:
        """Those of the simplex method's corners that can be certified."""
        form = self._model.posed.form
        if not form.every_policy_ends:  # one that loops has no values to pivot on
            return
        # Its pivots grow with the states, and the solves that it saves only with 1/√tolerance.
        if len(self._model.states) * (self._model.horizon or 1) > 8 / math.sqrt(self._tolerance):
            return
        if not can_tabulate(form):
            return
        planner = Planner(form.problem)
        bounds = ChainBounds(planner.chains)
        try:
            for vertex in self._bends(vertices(planner, self._multipliers)):
                if point := self._certified(vertex, bounds):
                    yield point
        except MethodFailedError:
            return  # solves go on from the last point

    def _bends(self, walk: Iterator[Vertex]) -> Iterator[Vertex]:
        """Of the vertices that lie near the last corner's line, only the last is a corner."""
        near = next(walk)
        value, *_, limit = near.basis.totals.tolist()
        price = 0.0
        end = float(self._tightest) - _ROUNDING * abs(limit)  # later pivots only settle unvisited states
        for vertex in walk:
            y, *_, x = vertex.basis.totals.tolist()
            if value - price * (x - limit) - y > self._allowed([value, y], [limit, x], price):
                yield near
                value, *_, limit = near.basis.totals.tolist()
                price = near.weights[-1]
            near = vertex
            if x >= end:
                break
        yield near

    def _certified(self, vertex: Vertex, bounds: ChainBounds) -> Point | None:
        weights = np.maximum(vertex.weights, 0.0)  # weak duality needs that, and rounding can break it
        price = float(weights[-1])
        value, *_, limit = vertex.basis.totals.tolist()
        allowed = _CERTIFIED * (max(self._height, abs(value)) + price * abs(limit))
        upper = bounds.upper_bound(weights, vertex.potential, wanted=value + price * limit + allowed / 4)

        def point_with(values: Values) -> Point | None:
            value, *_, limit = values.totals.tolist()
            proved = Interval(value - values.errors[0], upper - price * limit)
            point = Point(limit, float(values.errors[-1]), value, proved, price)
            feasible = (assured_margins(bounds.problem, values)[:-1] >= 0).all()
            precise = point.error <= allowed and point.limit_error <= _CERTIFIED * values.sizes[-1]
            return point if feasible and precise else None

        policy, guess = vertex.basis.stationary()
        guessed = guessed_values(bounds.problem, np.ones(1), policy[None], guess[None], _CERTIFIED)
        if guessed and (point := point_with(guessed)):
            return point
        return point_with(bounds.policy_values(policy))


def _proved(optimum: Optimum) -> Interval:
    """The optimal value, signed."""
    return Interval(optimum.certificate.lower, optimum.certificate.upper) * optimum.model.objective.sign


def _point_of(optimum: Optimum, limit: float, price: float) -> Point:
    return Point(limit, 0.0, optimum.value * optimum.model.objective.sign, _proved(optimum), price)


def _corners(points: Sequence[Point]) -> list[Point]:
    """Without those on the flat start, on a vertical end or in the middle of a piece."""
    wide = _ROUNDING * max(abs(point.limit) for point in points[1:] or points)
    high = _ROUNDING * max(abs(point.value) for point in points)
    kept: list[Point] = []
    for point in points:
        if len(kept) == 1 and kept[0].value - point.value <= high + _value_error(kept[0]) + _value_error(point):
            kept.pop()
        elif kept and point.limit - kept[-1].limit <= wide:
            continue
        while len(kept) > 1:
            left, middle = kept[-2:]
            slope = (left.value - point.value) / (point.limit - left.limit)
            if middle.value - left.value + slope * (middle.limit - left.limit) > high + slope * wide:
                break
            kept.pop()
        kept.append(point)
    return kept


def _value_error(point: Point) -> float:
    """The error of its value. Where the curve is steep, the rest of its error lies sideways."""
    return min(point.error, _CERTIFIED * abs(point.value))
