"""The distance from a multiplier to the set of optimal ones, {λ ≥ 0: D(λ) = V*}."""

import numpy as np
from scipy.optimize import linprog

from cmdp_lp import Optimum
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.planning.planner import Planner


class MultiplierSet:
    """Where they are not unique, the set is cut out by policies: V^π + λ·margin^π ≤ V* for each π."""

    def __init__(self, optimum: Optimum) -> None:
        self.optimum = optimum
        self._problem = optimum.model.posed.form.problem
        self._planner = Planner(self._problem)
        self._unique = all(high - low <= 1e-9 * max(low, 1e-300) for low, high in optimum.multiplier_ranges)
        self._cuts: list[Floats] = []

    def distance(self, multipliers: Floats) -> float:
        """In the sup norm."""
        nearest = self.optimum.multipliers if self._unique else self._nearest(multipliers)
        return float(np.abs(multipliers - nearest).max(initial=0.0))

    def _nearest(self, multipliers: Floats) -> Floats:
        d = len(multipliers)
        offsets = np.append(self.optimum.value * self.optimum.model.objective.sign, self._problem.limits)
        box = np.column_stack([np.vstack([np.identity(d), -np.identity(d)]), -np.ones(2 * d)])
        while True:
            rows = np.vstack([box, *(np.append(cut[1:], 0.0) for cut in self._cuts)])
            sides = np.concatenate([multipliers, -multipliers, [-cut[0] for cut in self._cuts]])
            found = linprog(np.eye(d + 1)[d], A_ub=rows, b_ub=sides)
            if not found.success:
                return self.optimum.multipliers
            weights = np.append(1.0, found.x[:d])
            cut = self._planner.optimise(weights).totals - offsets
            if cut @ weights <= 1e-9 * (np.abs(offsets) @ weights) or any(
                np.allclose(cut, old, 1e-12, 0) for old in self._cuts
            ):
                return weights[1:]
            self._cuts.append(cut)
