"""Where the optimal multipliers are not unique: the least of them, and the range of each.

At limits b + t·u the dual minimises D(λ) − t·u·λ. So multipliers found there that are also optimal at b are
the optimal ones with the greatest u·λ, and for small enough t they are.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Scalars
from cmdp_lp.solvers.candidate import Column, MethodFailedError
from cmdp_lp.solvers.decomposition.columns import ColumnGeneration, Outcome

_CLEAR = 1e-7
_SLACK = 3e-9  # a relative margin that is clear enough where the price is 0


def are_tight(margins: Floats, sizes: Floats, prices: Floats) -> Bools:
    return np.asarray(margins <= np.where(prices > 0, _CLEAR, _SLACK) * sizes)


def clearly_unique(mixture: Sequence[tuple[float, Column]], limits: Floats, sizes: Floats, prices: Floats) -> bool:
    """Every policy in the mixture is optimal at λ*, and slack constraints have λ* = 0: does that fix λ*?"""
    values = np.array([column.totals[1:] for _, column in mixture])
    weights = np.array([weight for weight, _ in mixture])
    tight = are_tight(weights @ values - limits, sizes, prices)
    if not tight.any():
        return True
    played = values[weights > _CLEAR][:, tight] / np.where(sizes > 0, sizes, 1.0)[tight]
    if len(played) <= tight.sum():
        return False
    return bool(np.linalg.svd(played[1:] - played[0], compute_uv=False)[-1] > 1e-11)


class Extremes:
    def __init__(self, columns: ColumnGeneration, limits: Scalars, best: Outcome, sizes: Floats) -> None:
        """`sizes` are those of the constraints' values."""
        self._columns = columns
        self._limits = limits
        self._sizes = sizes
        self._value = min(best.totals[0], best.dual_value(limits))
        self._noise = columns.arithmetic.noise and max(4e-12, min(EPS * columns.planner.problem.duration, 1e-9))

    def least(self) -> Outcome:
        """Optimal multipliers with the least sum, and the policy that is greedy at them."""
        found = self._furthest(self._limits * 0 - 1, self._sizes)
        assert found is not None, "relaxed limits stay feasible"
        return found

    def end(self, index: int, sign: int) -> Any:
        """The greatest optimal value of one multiplier, or with a `sign` of −1 the least."""
        axis = np.eye(1, len(self._limits), index, int)[0].astype(self._limits.dtype)
        found = self._furthest(sign * axis, self._sizes[[index]])
        return math.inf if found is None else found.weights[1 + index]

    def ranges(self) -> list[tuple[Any, Any]]:
        return [(self.end(index, -1), self.end(index, 1)) for index in range(len(self._limits))]

    def _furthest(self, direction: Scalars, sizes: Floats) -> Outcome | None:
        """None if the optimal multipliers go on for ever in `direction`."""
        one = self._columns.arithmetic.one
        if self._noise:  # from large for the largest constraint, to barely visible for the smallest
            longest = 1e-6 * sizes.max()
            shortest = 25 * self._noise * sizes.min()
            count = min(1 + round(math.log10(longest / shortest) / 2), 20)
            steps = np.geomspace(longest, shortest, count).tolist()
        else:
            steps = [one / 2 ** (40 << doubling) for doubling in range(12)]
        for step in steps:
            moved = self._limits + direction * step
            found = self._columns.optimum(moved, "multipliers")
            if found is not None and self._dual_is_at_most(found, self._value):
                return found
            if found is None and direction.max() > 0:
                widest = self._columns.max_margin(moved, rough=bool(self._noise))
                if self._dual_is_at_most(widest, 0):
                    return None
        raise MethodFailedError("the optimal multipliers could not be told from nearly optimal ones")

    def _dual_is_at_most(self, outcome: Outcome, value: Any) -> bool:
        slack = self._noise * (np.abs(outcome.plan.totals) @ outcome.weights) if self._noise else 0
        return bool(outcome.dual_value(self._limits) <= value + slack)
