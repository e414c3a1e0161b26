"""In floating point, the least of several optimal multipliers, and their ranges."""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from cmdp_lp.certificates.flat import Values
from cmdp_lp.errors import UndecidedError, argument
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.solvers.candidate import MethodFailedError, StalledError, attempt
from cmdp_lp.solvers.decomposition.multipliers import Extremes, are_tight
from cmdp_lp.solvers.judgement import allowed_gap, dual_bound
from cmdp_lp.solvers.methods import Methods
from cmdp_lp.solvers.prohibitions import prohibitions_of


class OptimalMultipliers:
    def __init__(self, methods: Methods, values: Values, prices: Floats, tolerance: float) -> None:
        """`values` are those of an optimal policy, and `prices` are optimal too."""
        self._prices = prices
        self._methods = methods
        self._values = values
        self._tolerance = tolerance
        sizes = values.sizes[1:] + np.abs(methods.problem.limits)
        self._sizes = np.where(sizes > 0, sizes, methods.problem.scales[1:])
        self._resolved = False

    def least(self) -> Floats:
        """The prices that were given, if no others can be certified."""
        with attempt():
            if not self._methods.suits_interior:
                with suppress(StalledError):
                    outcome = self._extremes.least()
                    potential = self._methods.planner.potential(outcome.plan, outcome.weights)
                    self._resolved = self._are_optimal(outcome.weights, potential)
                    return outcome.weights[1:] if self._resolved else self._prices
            return self._least_by_easing()
        return self._prices

    def ranges(self) -> list[Interval]:
        """Some ends need no search: a slack limit costs nothing, and a prohibition's price can rise for ever."""
        problem = self._methods.problem
        is_tight = are_tight(self._values.totals[1:] - problem.limits, self._sizes, self._prices)
        is_prohibition = prohibitions_of(problem)[1:]
        ranges = []
        for index, price in enumerate(self._prices):
            if price == 0 and not is_tight[index]:
                ranges.append(Interval(0.0, 0.0))
            elif is_prohibition[index]:
                ranges.append(Interval(self._end(index, -1) if price else 0.0, math.inf))
            else:
                ranges.append(Interval(self._end(index, -1), self._end(index, 1)))
        return ranges

    def _end(self, index: int, sign: int) -> float:
        if not self._resolved:
            raise _no_ranges("floating point cannot resolve them")
        try:
            return float(self._extremes.end(index, sign))
        except MethodFailedError as error:
            raise _no_ranges(str(error)) from None

    @cached_property
    def _extremes(self) -> Extremes:
        columns = self._methods.decomposition.columns
        limits = self._methods.problem.limits
        if (best := columns.optimum(limits, "multipliers")) is None:
            raise MethodFailedError("the limits looked out of reach")
        return Extremes(columns, limits, best, self._sizes)

    def _least_by_easing(self) -> Floats:
        for step in (1e-5, 1e-7):
            found = self._methods.optimum_under(self._methods.problem.limits - step * self._sizes.max())
            if found is not None and self._are_optimal(found.weights, found.potential):
                return found.weights[1:]
        return self._prices

    def _are_optimal(self, weights: Floats, potential: Floats) -> bool:
        values = self._values
        upper = dual_bound(self._methods.bounds, weights, potential, values, self._tolerance)
        return bool(upper <= values.totals[0] + allowed_gap(self._methods.problem, values, self._tolerance))


def _no_ranges(cause: str) -> UndecidedError:
    return UndecidedError(f"No ranges for the multipliers: {cause}. Try {argument('exact', True)}.")
