"""Bounds on the n iterations that remain when a walk stops short of T. docs/algorithm-1.md has the proof.

Let g_t = V̂_c^{π_t} − b′ and θ = ε₁/(2η). A rounded step is an exact projected step on some g̃_t within θ of g_t,
so for every λ in [0, U]^d, with λ₀ where the walk stopped and M ≥ ‖g̃_t‖₂,

    mean (λ_t − λ)·g̃_t ≤ R(λ) = ‖λ₀ − λ‖²/(2ηn) + ηM²/2.

Each π_t is at least as good at λ_t as a reference policy π° with g° ≥ θ. Hence, for the tail's mean V̄ and ḡ,

    V° − V̄ − λ·(ḡ + θ) ≤ R(λ).                                                                          (*)

That and weak duality, V̄ + μ·ḡ ≤ D(μ) for any μ, give every bound. Unique multipliers are not needed.
"""

from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.certificates.flat import policy_values, upper_bound
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval, spanning
from cmdp_lp.planning.planner import Plan, Planner
from cmdp_lp.problems.problem import Problem
from cmdp_lp.progress import Deadline
from cmdp_lp.solvers.candidate import Column, MethodFailedError
from cmdp_lp.solvers.decomposition import Decomposition
from primal_dual.descent.net import Net
from primal_dual.descent.regions import planning_loss

_TILTS = (0.0, 1e-3, 1e-2, 1e-1)


@dataclass(frozen=True, eq=False)
class Reference:
    """The optimum at b′ + θ or, if that is out of reach, at b′."""

    totals: Floats  # lower bounds on (V°, g°)
    multipliers: Floats
    mixture: list[tuple[float, Column]]


@dataclass(frozen=True, eq=False)
class Tail:
    iterations: int
    start: Floats  # λ₀
    values: list[Interval]  # of the tail's uniform mixture
    gradient_bound: Floats  # on each |g̃_t|
    feasible_value: float  # no D(λ) with λ in the box is lower


class Duality:
    """Certified upper bounds on weights·(V, g) over all policies."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._planner = Planner(problem)
        self._plan: Plan | None = None
        self._bounds: dict[bytes, float] = {}

    def extremes(self) -> tuple[Floats, Floats]:
        """The least and the greatest (V, g) of any policy."""
        axes = np.identity(self.problem.payoff_count)
        return np.array([-self(-axis) for axis in axes]), np.array([self(axis) for axis in axes])

    def __call__(self, weights: Floats) -> float:
        key = weights.tobytes()
        if key not in self._bounds:
            self._plan = self._planner.optimise(weights, self._plan)
            self._bounds[key] = upper_bound(self.problem, weights, self._plan.values @ weights)
        return self._bounds[key]

    def reference(self, theta: float) -> Reference | None:
        """None if the empirical CMDP is infeasible."""
        problem = self.problem
        for margin in (theta + planning_loss(problem) + 1e-11 * problem.duration, 0.0):
            try:
                tightened = replace(problem, limits=problem.limits + margin)
                found = Decomposition(Planner(tightened), Deadline()).optimum()
            except MethodFailedError:
                continue
            if found is not None:
                values = policy_values(self._planner.chains, found.policy)
                lowest = values.totals - values.errors - np.append(0.0, problem.limits)
                return Reference(lowest, found.weights[1:], found.mixture or [])
        return None


def enclose(duality: Duality, reference: Reference, net: Net, start: Floats, iterations: int) -> Tail | None:
    """None if the bounds contradict one another, which would mean that a premise is false."""
    cap = float(net.cap)
    eta = net.eta
    theta = float(net.resolution) / (2 * eta)
    low, high = duality.extremes()
    idle = (low[1:] >= 0) & (start == 0)  # every policy meets these limits, so their multipliers never move
    gradient_bound = np.where(idle, 0.0, np.maximum(-low, high)[1:] + theta)
    loss = planning_loss(duality.problem)
    shortfall = np.where(idle, 0.0, np.maximum(theta + loss - reference.totals[1:], 0.0))
    assured = float(reference.totals[0] - loss - cap * shortfall.sum())  # V°, less the price of any missing margin

    def regret(comparator: Floats) -> float:
        distance = ((start - comparator) ** 2).sum()
        return float(distance / (2 * eta * iterations) + eta * (gradient_bound**2).sum() / 2)

    low[0] = max(low[0], assured - regret(0 * start))  # (*) at λ = 0
    prices = np.minimum(reference.multipliers, cap)
    for mu in (prices, 0 * prices):
        slack = duality(np.append(1.0, mu)) + theta * mu.sum() - assured
        for i in np.flatnonzero(mu < cap):  # (*) at μ with its i-th entry raised to U
            raised = np.where(np.arange(len(mu)) == i, cap, mu)
            low[1 + i] = max(low[1 + i], -theta - (regret(raised) + slack) / (cap - mu[i]))
    _tighten(duality, np.append(1.0, prices), low, high)
    if not (low <= high + 1e-12 * duality.problem.duration).all():
        return None
    limits = np.append(0.0, duality.problem.limits)
    return Tail(iterations, start, spanning(low + limits, high + limits), gradient_bound, assured)


def _tighten(duality: Duality, prices: Floats, low: Floats, high: Floats) -> None:
    """Given lower bounds on the others, weak duality at tilted prices bounds each value from either side."""
    for i in range(len(prices)):
        own_prices = [1.0] if i == 0 else [prices[i] + tilt for tilt in _TILTS]
        if prices[i] == 0:
            own_prices = [sign * tilt for sign in (1, -1) for tilt in _TILTS[1:]]
        others = np.where(np.arange(len(prices)) == i, 0.0, prices)
        for own in own_prices:
            bound = (duality(np.where(np.arange(len(prices)) == i, own, prices)) - others @ low) / own
            if own > 0:
                high[i] = min(high[i], bound)
            else:
                low[i] = max(low[i], bound)
