"""In floating point, the least of several optimal multipliers, and their ranges."""

import numpy as np

from cmdp_lp.certificates.flat import Values
from cmdp_lp.errors import UndecidedError, argument
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.solvers.candidate import MethodFailedError, StalledError, attempt
from cmdp_lp.solvers.decomposition.multipliers import Extremes
from cmdp_lp.solvers.judgement import allowed_gap, dual_bound
from cmdp_lp.solvers.methods import Methods


class OptimalMultipliers:
    def __init__(self, methods: Methods, values: Values, tolerance: float) -> None:
        """`values` are those of an optimal policy."""
        self._methods = methods
        self._values = values
        self._tolerance = tolerance
        sizes = values.sizes[1:] + np.abs(methods.problem.limits)
        self._sizes = np.where(sizes > 0, sizes, methods.problem.scales[1:])
        self._resolved = False

    def least(self) -> Floats | None:
        """None if they cannot be certified."""
        with attempt():
            if self._methods.suits_interior:
                return self._least_by_easing()
            try:
                outcome = self._extremes().least()
            except StalledError:
                return self._least_by_easing()
            potential = self._methods.planner.potential(outcome.plan, outcome.weights)
            self._resolved = self._are_optimal(outcome.weights, potential)
            if self._resolved:
                return outcome.weights[1:]
        return None

    def ranges(self) -> list[Interval]:
        if not self._resolved:
            raise _no_ranges("floating point cannot resolve them")
        try:
            return [Interval(float(low), float(high)) for low, high in self._extremes().ranges()]
        except MethodFailedError as error:
            raise _no_ranges(str(error)) from None

    def _extremes(self) -> Extremes:
        columns = self._methods.decomposition.columns
        limits = self._methods.problem.limits
        if (best := columns.optimum(limits, "multipliers")) is None:
            raise MethodFailedError("the limits looked out of reach")
        return Extremes(columns, limits, best, self._sizes)

    def _least_by_easing(self) -> Floats | None:
        for step in (1e-5, 1e-7):
            found = self._methods.optimum_under(self._methods.problem.limits - step * self._sizes.max())
            if found is not None and self._are_optimal(found.weights, found.potential):
                return found.weights[1:]
        return None

    def _are_optimal(self, weights: Floats, potential: Floats) -> bool:
        values = self._values
        upper = dual_bound(self._methods.bounds, weights, potential, values, self._tolerance)
        return bool(upper <= values.totals[0] + allowed_gap(self._methods.problem, values, self._tolerance))


def _no_ranges(cause: str) -> UndecidedError:
    return UndecidedError(f"No ranges for the multipliers: {cause}. Try {argument('exact', True)}.")
