"""Every iterate of a run, evaluated on the true model, and the optimal policy beside them.

A learner's run is in unit scale. Somebody else's trace stays in the model's units, signed so that more is better.
Arrays have the iteration first, then the pair or the state, then the signal.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from cmdp_lp.arrays import EPS, Floats
from cmdp_lp.planning.chains import Chains
from cmdp_lp.problem import Problem
from primal_dual.episodic.opdop import Episodes
from primal_dual.history import unit_problem
from primal_dual.linear.estimation import Estimates
from verify.case import Case
from verify.claims.findings import TOLERANCE, PremiseFailedError

_DENSE_STATES = 150
_BATCH_ENTRIES = 4_000_000


@dataclass(frozen=True, eq=False)
class Iterates:
    problem: Problem
    policies: Floats  # (T, pairs)
    multipliers: Floats  # (T, d); 0 for a method that has none
    exact: Floats  # (T, pairs, 1 + d): Q^{π_t}
    estimates: Floats  # the Q̂ that the learner used; for somebody else's trace, `exact`
    precision: Floats  # (1 + d,): what rounding may cost in one iterate's values
    price_units: Floats  # (d,): what turns the model's multipliers into these

    def __len__(self) -> int:
        return len(self.policies)

    @cached_property
    def values(self) -> Floats:
        """(T, 1 + d): V^{π_t}(ρ)."""
        return self.from_start(self.exact)

    @cached_property
    def estimated_margins(self) -> Floats:
        """(T, d): V̂_c^{π_t}(ρ) − b."""
        return self.from_start(self.estimates)[:, 1:] - self.problem.limits

    @property
    def shortfalls(self) -> Floats:
        """(T, d): b − V_c^{π_t}(ρ)."""
        return self.problem.limits - self.values[:, 1:]

    @cached_property
    def estimation_error(self) -> float:
        return float(np.abs(self.estimates - self.exact).max())

    def from_start(self, action_values: Floats) -> Floats:
        return weighted(self.problem.start[self.problem.pair_state] * self.policies, action_values)

    def priced(self, by_signal: Floats) -> Floats:
        """x_r + λ_t·x_c, for each iteration of a (T, …, 1 + d) array."""
        total: Floats = by_signal[..., 0] + np.einsum("t...l,tl->t...", by_signal[..., 1:], self.multipliers)
        return total

    def dual_regret(self, comparator: Floats | float) -> Floats:
        """(d,): Σ_t (λ_t − λ)(V̂_c − b), for each constraint."""
        regret: Floats = ((self.multipliers - comparator) * self.estimated_margins).sum(axis=0)
        return regret

    def tolerance(self, cap: float) -> float:
        """For one iterate's Lagrangian, with multipliers up to `cap`."""
        return float(self.precision[0] + cap * self.precision[1:].sum())


@dataclass(frozen=True, eq=False)
class Comparison:
    """The iterates against π*."""

    run: Iterates
    policy: Floats  # (pairs,)
    visits: Floats  # (S,): π*'s occupancy, not normalised
    values: Floats  # (1 + d,)
    multipliers: Floats
    certified_gap: float

    @property
    def gap(self) -> float:
        """OG."""
        return float(self.values[0] - self.run.values[:, 0].mean())

    @property
    def greatest_multiplier(self) -> float:
        return float(self.multipliers.max(initial=0))

    def advantages(self, action_values: Floats) -> Floats:
        """(T, 1 + d): Σ_s visits(s) ⟨π* − π_t, Q_t⟩(s)."""
        weights = self.visits[self.run.problem.pair_state] * (self.policy - self.run.policies)
        return weighted(weights, action_values)

    def expected(self, by_pair: Floats) -> Floats:
        """(T, 1 + d): the total that π* collects."""
        total: Floats = (self.visits[self.run.problem.pair_state] * self.policy) @ by_pair
        return total

    def tolerance(self, cap: float) -> float:
        """With what π* may lack of being optimal and feasible."""
        missed = np.maximum(self.run.problem.limits - self.values[1:], 0.0).sum()
        return self.run.tolerance(cap) + self.certified_gap + cap * float(missed)


def iterates(case: Case) -> Iterates:
    return case.shared(_iterates)


def comparison(case: Case) -> Comparison:
    return case.shared(_comparison)


def _iterates(case: Case) -> Iterates:
    trace, record = case.run.iterates, case.run.trace
    if trace is None:
        raise PremiseFailedError("the run kept its iterates")
    ours, d = isinstance(record, Estimates | Episodes), len(case.model.constraints)
    problem = unit_problem(case.model, case.scale) if ours else case.model.problem
    units = case.scale.multipliers(np.ones(d)) if ours else np.ones(d)
    policies = trace.policies.by_row if ours else trace.policies.by_row[:, problem.rows]
    multipliers = np.zeros((len(policies), d)) if trace.multipliers is None else trace.multipliers * units
    exact, error = action_values(problem, policies, len(case.model.states))
    sizes = np.ones(1 + d) * case.scale.mass if ours else np.abs(exact).max(axis=(0, 1))
    precision = (TOLERANCE + 16 * EPS * problem.duration) * sizes + 4 * error
    estimates = record.action_values if ours else exact
    return Iterates(problem, policies, multipliers, exact, estimates, precision, units)


def _comparison(case: Case) -> Comparison:
    optimum, run = case.optimum, iterates(case)
    problem = run.problem
    policy = optimum.policy.by_row[problem.rows]
    exact = action_values(problem, policy[None], len(case.model.states))[0][0]
    values = (problem.start[problem.pair_state] * policy) @ exact
    span = case.scale.spans[0] if isinstance(case.run.trace, Estimates | Episodes) else 1.0
    gap = max(optimum.certificate.gap, 0.0) / float(span)
    return Comparison(run, policy, visits(problem, policy), values, optimum.multipliers * run.price_units, gap)


def returned_values(case: Case) -> Floats:
    """Of the policy that the learner returned. Solved in unit scale, as a signal's offset can swamp its span."""
    problem, mixture = iterates(case).problem, case.run.policy
    worth = action_values(problem, mixture.by_row, len(case.model.states))[0]
    values: Floats = mixture.weights @ weighted(problem.start[problem.pair_state] * mixture.by_row, worth)
    return values


def visits(problem: Problem, policy: Floats) -> Floats:
    return Chains(problem).of(policy).visits()


def weighted(weights: Floats, by_pair: Floats) -> Floats:
    total: Floats = (weights[:, None, :] @ by_pair)[:, 0]
    return total


def state_values(problem: Problem, policies: Floats, by_pair: Floats) -> Floats:
    return np.add.reduceat(policies[..., None] * by_pair, problem.first_pair[:-1], axis=1)


def one_step_on(problem: Problem, by_state: Floats) -> Floats:
    """γ·P·V, for each pair."""
    count, size, signals = by_state.shape
    ahead = problem.discount * (problem.kernel @ by_state.swapaxes(0, 1).reshape(size, -1))
    return np.ascontiguousarray(ahead.reshape(-1, count, signals).swapaxes(0, 1))


def action_values(problem: Problem, policies: Floats, states: int) -> tuple[Floats, Floats]:
    """Q of each policy, and for each signal a bound on its error, from the Bellman residual."""
    pairs, signals = problem.payoffs.shape
    dense = not problem.layered and problem.size <= _DENSE_STATES
    batch = max(1, _BATCH_ENTRIES // (pairs * (problem.size if dense else signals)))
    worth, residual = np.empty((len(policies), pairs, signals)), np.zeros(signals)
    for low in range(0, len(policies), batch):
        some = policies[low : low + batch]
        if problem.layered:
            values = _backwards(problem, some, states)
        else:
            values = _by_dense_solves(problem, some) if dense else _one_by_one(problem, some)
        found = worth[low : low + batch] = problem.payoffs + one_step_on(problem, values)
        residual = np.maximum(residual, np.abs(state_values(problem, some, found) - values).max(axis=(0, 1)))
    return worth, problem.duration * residual


def _by_dense_solves(problem: Problem, policies: Floats) -> Floats:
    chains = state_values(problem, policies, problem.kernel.toarray())
    system = np.identity(problem.size) - problem.discount * chains
    return np.linalg.solve(system, state_values(problem, policies, problem.payoffs))


def _one_by_one(problem: Problem, policies: Floats) -> Floats:
    chains, paid = Chains(problem), state_values(problem, policies, problem.payoffs)
    return np.array([chains.of(policy).values(each) for policy, each in zip(policies, paid)])


def _backwards(problem: Problem, policies: Floats, states: int) -> Floats:
    values = np.zeros((problem.size, len(policies), problem.payoffs.shape[1]))
    steps = problem.points // states
    for low, high in reversed(list(pairwise(steps.searchsorted(np.arange(steps[-1] + 2))))):
        first = problem.first_pair[low : high + 1]
        pairs = slice(first[0], first[-1])
        ahead = (problem.kernel[pairs] @ values.reshape(problem.size, -1)).reshape(-1, *values.shape[1:])
        worth = problem.payoffs[pairs, None] + problem.discount * ahead
        values[low:high] = np.add.reduceat(policies.T[pairs, :, None] * worth, first[:-1] - first[0])
    return values.swapaxes(0, 1)
