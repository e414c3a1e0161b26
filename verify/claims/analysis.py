"""The iterates of a run as the proofs see them: with more being better, and the optimal policy beside them."""

from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from cmdp_lp import Mixture, Policy
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.numbers.arrays import EPS, Floats
from primal_dual.simulators.slater import unit_slater
from verify.claims.case import Case
from verify.claims.findings import TOLERANCE, PremiseFailedError
from verify.claims.unit_scale import exact_mass


class ScaledIterates:
    """A run with estimates is in unit scale, as they are. Any other stays in the model's units.

    Arrays have the iteration first, then the pair of `problem`, then the signal.
    """

    def __init__(self, case: Case) -> None:
        recorded = case.iterates.recorded
        self.case = case
        self.T = len(recorded.policies)
        self.d = len(case.model.constraints)
        self.in_unit_scale = recorded.estimates is not None
        if self.in_unit_scale:
            self.spans = case.scale.spans
            self.h = case.scale.mass
            problem = case.scale.problem(case.model)
            self.problem = replace(problem, limits=problem.limits.clip(0, self.h))  # where values lie
        else:
            self.spans = np.ones(1 + self.d)
            self.problem = case.model.posed.form.problem
            self.h = self.problem.duration
        self._evaluator = Evaluator(self.problem)
        self.policies = self._by_pair(recorded.policies)
        multipliers = np.zeros((self.T, self.d)) if recorded.multipliers is None else recorded.multipliers
        self.multipliers = multipliers * self.spans[1:] / self.spans[0]

        self.exact, error = self._evaluator.many_q_values(self.policies)  # Q^{π_t}
        self.estimates = self.exact if recorded.estimates is None else recorded.estimates  # Q̂
        limits = self.problem.limits
        self.values = self.from_start(self.exact)  # V^{π_t}(ρ)
        self.shortfalls = limits - self.values[:, 1:]
        self.estimated_values = self.from_start(self.estimates)
        self.estimated_margins = self.estimated_values[:, 1:] - limits
        sizes = np.maximum(np.abs(self.exact).max(axis=(0, 1)), np.abs(np.append(0.0, limits)))
        relative = TOLERANCE + 16 * EPS * self.problem.duration
        self.precision = (
            relative * (self.h if self.in_unit_scale else sizes) + 4 * error
        )  # of each signal's values
        self.rounding = float(self.precision.max())

    @cached_property
    def estimation_error(self) -> float:
        return float(np.abs(self.estimates - self.exact).max())

    @property
    def returned_values(self) -> Floats:
        """Of the policy that the learner returned. Solved in this scale, as an offset can swamp a span."""
        mixture = self.case.run.policy
        return np.asarray(mixture.weights @ self._evaluator.many_totals(self._by_pair(mixture)))

    def from_start(self, action_values: Floats) -> Floats:
        return weighted(self.problem.start[self.problem.pair_state] * self.policies, action_values)

    def priced(self, by_signal: Floats) -> Floats:
        """x_r + λ_t·x_c, for each iteration of a (T, …, 1 + d) array."""
        return np.asarray(by_signal[..., 0] + np.einsum("t...l,tl->t...", by_signal[..., 1:], self.multipliers))

    def dual_regret(self, comparator: Floats | float) -> Floats:
        """(d,): Σ_t (λ_t − λ)(V̂_c − b), for each constraint."""
        return np.asarray(((self.multipliers - comparator) * self.estimated_margins).sum(axis=0))

    def tolerance(self, cap: float) -> float:
        """For one iterate's Lagrangian, with multipliers up to `cap`."""
        return float(self.precision[0] + cap * self.precision[1:].sum())

    # Against π*. Each of these makes a claim not applicable to an infeasible model.

    @cached_property
    def optimal_policy(self) -> Floats:
        return self._by_pair(self.case.optimum.policy)

    @cached_property
    def optimal_visits(self) -> Floats:
        """(S,), not normalised."""
        return self._evaluator.visits(self.optimal_policy)

    @cached_property
    def optimal_values(self) -> Floats:
        return np.asarray(self._evaluator.many_totals(self.optimal_policy[None])[0])

    @property
    def largest_optimal_multiplier(self) -> float:
        return float((self.case.optimum.multipliers * self.spans[1:] / self.spans[0]).max(initial=0))

    @property
    def gap(self) -> float:
        """OG, the mean over the iterates."""
        return float(self.optimal_values[0] - self.values[:, 0].mean())

    def advantages(self, action_values: Floats) -> Floats:
        """(T, 1 + d): Σ_s visits*(s) ⟨π* − π_t, Q_t⟩(s)."""
        visits = self.optimal_visits[self.problem.pair_state]
        return weighted(visits * (self.optimal_policy - self.policies), action_values)

    def under_optimum(self, by_pair: Floats) -> Floats:
        """(T, 1 + d): the total that π* collects."""
        return np.asarray((self.optimal_visits[self.problem.pair_state] * self.optimal_policy) @ by_pair)

    def tolerance_with_optimum(self, cap: float) -> float:
        """With what π* may lack of being optimal and feasible."""
        certified_gap = max(self.case.optimum.certificate.gap, 0.0) / self.spans[0]
        missed = np.maximum(self.problem.limits - self.optimal_values[1:], 0.0).sum()
        return self.tolerance(cap) + float(certified_gap + cap * missed)

    def _by_pair(self, policy: Policy | Mixture) -> Floats:
        return policy.by_row if self.in_unit_scale else self.case.model.posed.form.reduced().project(policy.by_row)


def scaled_iterates(case: Case) -> ScaledIterates:
    return case.shared(ScaledIterates)


def weighted(weights: Floats, by_pair: Floats) -> Floats:
    return np.asarray((weights[:, None, :] @ by_pair)[:, 0])


def slater_bound(case: Case, given: Fraction | None) -> Fraction:
    """ζ in unit scale: the user's lower bound, or else the Slater constant. The proofs need it to be at most h."""
    if given is not None and case.model.constraints:
        zeta = given / exact(case.scale.spans[1:].max())
    else:
        zeta = unit_slater(case.model)
    if zeta <= 0:
        raise PremiseFailedError("the Slater constant is positive")
    return min(zeta, exact_mass(case.model))
