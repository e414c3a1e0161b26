"""A policy's action values as a simulator estimates them. It works in unit scale.

With a discount, m rollouts of H steps start at each pair of a coreset, and least squares extends their means:

    q(z) = mean of Σ_{t < H} γ^t x(s_t, a_t),      Q̂ = clip(Φ · argmin_θ Σ_z ω(z) (θ·φ(z) − q(z))², 0, 1/(1 − γ))

With a known model, q is the exact Q on the coreset, and the fit is made all the same. With a horizon, each pair
draws m next states at each step, and Q̂ follows by backward induction, with no fit.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmdp_lp.errors import InputError, argument
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.validators import count
from cmdp_lp.numbers.arrays import Floats
from primal_dual.features.design import Design, LeastSquares, optimal_design
from primal_dual.features.maps import FEATURE_PARAMETERS, pair_features
from primal_dual.settings import Settings
from primal_dual.simulators.exact import exact_values
from primal_dual.simulators.generative import GenerativeModel
from primal_dual.simulators.scaling import row_masses
from primal_dual.simulators.task import outline

ESTIMATION_PARAMETERS = {"m": count, "H": count, **FEATURE_PARAMETERS}

_DEFAULT_STEPS = 200_000  # an evaluation's simulator steps, from which the default m follows
_MOST_ROLLOUTS = 100  # by default
_LONGEST_ROLLOUT = 10**8


@dataclass(frozen=True)
class Rollouts:
    count: int  # m
    length: int  # H


@dataclass(frozen=True, eq=False)
class Fit:
    """What the claims about the least-squares fit read, in unit scale."""

    design: Design
    rollouts: Rollouts | None  # None with a known model
    last_targets: Floats  # (coreset, 1 + d): q for the last iterate
    targets: Floats | None = None  # (T, coreset, 1 + d). With one-hot features, they are the estimates.


@dataclass(eq=False, slots=True)
class Estimate:
    policy: Floats  # (rows,)
    q_values: Floats  # (rows, 1 + d), in unit scale
    targets: Floats | None = None  # of the simulator's fit; None if the learner made the estimate itself
    extra: Floats | None = None  # (rows,): those of the learner's own signal


class Estimator:
    def __init__(
        self,
        simulator: GenerativeModel,
        settings: Settings,
        given: Mapping[str, Any],
        own_features: bool,
        rng: np.random.Generator,
    ) -> None:
        """`given` has the ESTIMATION_PARAMETERS that the user set."""
        self._simulator = simulator
        self._task = task = simulator.task
        self._rng = rng
        self._model = outline(task)
        self._own_features = own_features and not task.horizon
        if task.horizon and (stray := [name for name in given if name != "m"]):
            raise InputError(f"Parameter {stray[0]} has no meaning for action values with a horizon.")
        self.problem = problem = task.scale.problem(self._model)
        features, self._described = pair_features(self._model, given, self._own_features, task.scale.is_shifted)
        self.design = optimal_design(features, problem.pair_count, simulator.progress)
        self._least_squares = LeastSquares(self.design)
        self.rollouts = self._plan_rollouts(settings, given)
        steps = self.rollouts.count * self.rollouts.length if self.rollouts else 0
        self.cost = len(self.design.coreset) * steps  # in queries, for one policy
        self._is_exact = settings.known_model and features is None
        if self._is_exact and not task.unit_scale:  # both scales are solved for: converting would lose digits
            problem = replace(problem, paid=np.hstack([problem.payoffs, np.concatenate(task.step_payoffs)]))
        self._solver = exact_values(problem) if settings.known_model else None

    def estimate(self, policy: Floats, extra: Floats | None) -> tuple[Floats, Estimate]:
        """The (n, rows) action values in the task's units, and the run's own copy. `extra` is one more payoff."""
        task = self._task
        signals = len(task.signs)
        q_values = targets = self._targets(policy, extra)
        if not self._is_exact:
            q_values = self._least_squares.fit(targets.T).T.copy()
            q_values[:signals] = q_values[:signals].clip(0.0, task.mass)
        in_unit_scale = q_values[:signals].copy().T
        fitted_to = in_unit_scale if self.design.features is None else targets[:signals].T
        if not task.unit_scale and self._is_exact:
            q_values = q_values[signals:]
        elif not task.unit_scale:
            q_values[:signals] = task.scale.model_q_values(in_unit_scale, row_masses(self._model)).T
        return q_values, Estimate(policy, in_unit_scale, fitted_to, None if extra is None else q_values[-1].copy())

    def parameters(self) -> dict[str, Any]:
        """Those that played a part."""
        rollouts = self.rollouts
        sampling = {"m": rollouts and rollouts.count}
        if self._model.horizon is None:
            sampling["H"] = rollouts and rollouts.length
        if self.design.features is None and not self._own_features:
            return sampling if rollouts else {}
        sizes = {"dimension": self.design.dimension, "coreset": len(self.design.coreset)}
        return sampling | self._described | sizes

    def _targets(self, policy: Floats, extra: Floats | None) -> Floats:
        """(n, coreset): q."""
        coreset = self.design.coreset
        if self._solver is not None:
            exact = self._solver.q_values(policy, extra)
            return exact if self._is_exact else exact[:, coreset]
        assert self.rollouts is not None
        payoffs = self.problem.payoffs if extra is None else np.column_stack([self.problem.payoffs, extra])
        if self._model.horizon is not None:
            return self._by_backward_induction(policy, payoffs, self.rollouts.count).T
        counts = np.full(len(coreset), self.rollouts.count)
        sums = self._simulator._rollout_sums(policy, coreset, counts, self.rollouts.length, payoffs, self._rng)
        return sums.T / self.rollouts.count

    def _by_backward_induction(self, policy: Floats, payoffs: Floats, draws: int) -> Floats:
        q_values = payoffs.copy()
        values = np.zeros((len(self._model.states), q_values.shape[1]))
        end = len(policy)
        for step, stage in reversed(list(enumerate(self._model.posed.steps))):
            rows = slice(end - len(stage.pair_action), end)
            kernel = self._simulator._frequencies(step, draws, self._rng)
            q_values[rows] += self._model.discount * (kernel @ values)
            values = np.add.reduceat(policy[rows, None] * q_values[rows], stage.first_pair[:-1])
            end = rows.start
        return q_values

    def _plan_rollouts(self, settings: Settings, given: Mapping[str, Any]) -> Rollouts | None:
        """By default, truncation costs at most ε/10."""
        if settings.known_model:
            if stray := [name for name in ("m", "H") if name in given]:
                raise InputError(
                    f"Parameter {stray[0]} has no meaning with {argument('known_model', True)}, "
                    "which draws no samples."
                )
            return None
        length = 1
        if self._model.horizon is None:
            mass = self._task.mass
            decay = -math.log1p(-1 / mass) if mass > 1 else math.inf
            accuracy = settings.epsilon / self._task.scale.largest_span / 10
            length = given.get("H") or max(1, math.ceil(math.log(mass / accuracy) / decay))
        limits.require_within("steps in a rollout (parameter H)", length, _LONGEST_ROLLOUT)
        affordable = _DEFAULT_STEPS // (len(self.design.coreset) * length)
        return Rollouts(given.get("m") or max(1, min(_MOST_ROLLOUTS, affordable)), length)
