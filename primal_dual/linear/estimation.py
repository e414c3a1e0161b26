"""Action values from m rollouts of H steps at each pair of a coreset, extended to all pairs by least squares.

    q(z) = mean of Σ_{t < H} γ^t x(s_t, a_t),      Q̂ = clip(Φ · argmin_θ Σ_z ω(z) (θ·φ(z) − q(z))², 0, 1/(1 − γ))

With a known model, q is the exact Q on the coreset, and the fit is made all the same.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmdp_lp import limits
from cmdp_lp.arrays import Floats
from cmdp_lp.errors import InputError
from cmdp_lp.problem import Problem
from primal_dual.features import FEATURE_PARAMETERS, pair_features
from primal_dual.generative import require_queries, rollout_sums
from primal_dual.linear.design import Design, LeastSquares, optimal_design
from primal_dual.oracle import Oracle
from primal_dual.runs import Request
from primal_dual.settings import Reader, count

ESTIMATION_PARAMETERS: Mapping[str, Reader] = {"T": count, "m": count, "H": count, **FEATURE_PARAMETERS}

_DEFAULT_STEPS = 200_000  # an iteration's simulator steps, from which the default m follows
_MOST_ROLLOUTS = 100  # by default
_LONGEST_ROLLOUT = 10**8
_ROLLOUTS = 0  # the random stream


@dataclass(frozen=True)
class Rollouts:
    count: int  # m
    length: int  # H


@dataclass(frozen=True, eq=False)
class Estimates:
    """What the claims read of a learner that uses an Estimator. All is in unit scale."""

    action_values: Floats  # (T, pairs, 1 + d): the Q̂ that each iteration used
    design: Design
    rollouts: Rollouts | None  # None with a known model
    last_targets: Floats  # (coreset, 1 + d): q for the last policy


class Estimator:
    def __init__(self, request: Request, problem: Problem) -> None:
        self._request, self._payoffs, self._rng = request, problem.payoffs, request.rng(_ROLLOUTS)
        features, self._described = pair_features(request)
        self.design = optimal_design(features, len(problem.payoffs), request.progress)
        self._least_squares = LeastSquares(self.design)
        self._targets: Floats = np.zeros(0)
        self._oracle = Oracle(request.known_model, request.scale) if request.known_model else None
        self.rollouts = _rollouts(request, len(self.design.coreset))

    @property
    def cost(self) -> int:
        """Queries for one policy."""
        return len(self.design.coreset) * self.rollouts.count * self.rollouts.length if self.rollouts else 0

    def require_affordable(self, policies: int, besides: int = 0) -> None:
        require_queries(self._request.simulator, policies * self.cost + besides, "Set a smaller T, m or H")

    def action_values(self, policy: Floats) -> Floats:
        coreset = self.design.coreset
        if self.rollouts:
            counts, simulator = np.full(len(coreset), self.rollouts.count), self._request.simulator
            sums = rollout_sums(simulator, policy, coreset, counts, self.rollouts.length, self._payoffs, self._rng)
            self._targets = sums / self.rollouts.count
        else:
            assert self._oracle is not None
            self._targets = self._oracle.action_values(policy)[coreset]
        return self._least_squares.fit(self._targets).clip(0, self._request.scale.mass)

    def parameters(self) -> dict[str, Any]:
        rollouts, design = self.rollouts, self.design
        sampling = {"m": rollouts and rollouts.count, "H": rollouts and rollouts.length}
        return sampling | self._described | {"dimension": design.dimension, "coreset": len(design.coreset)}

    def record(self, action_values: Floats) -> Estimates:
        return Estimates(action_values, self.design, self.rollouts, self._targets)


def _rollouts(request: Request, coreset: int) -> Rollouts | None:
    """By default, truncation costs at most ε/10."""
    given, mass = request.parameters, request.scale.mass
    if request.known_model:
        if stray := [name for name in ("m", "H") if name in given]:
            raise InputError(f"Parameter {stray[0]} has no meaning with --known-model, which draws no samples.")
        return None
    decay = -math.log1p(-1 / mass) if mass > 1 else math.inf
    length = given.get("H") or max(1, math.ceil(math.log(10 * mass / float(request.unit_epsilon)) / decay))
    limits.require_within("steps in a rollout (parameter H)", length, _LONGEST_ROLLOUT)
    return Rollouts(given.get("m") or max(1, min(_MOST_ROLLOUTS, _DEFAULT_STEPS // (coreset * length))), length)
