"""The best deterministic policy so far. Each that is offered is evaluated on the original model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeAlias

import numpy as np

from cmdp_lp.certificates.flat import Values
from cmdp_lp.errors import InputError, UnboundedError, UndecidedError
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Policy
from cmdp_lp.numbers.arrays import EPS, Floats, Ints
from cmdp_lp.progress import Deadline
from cmdp_lp.results import Infeasible, Optimum

Solve: TypeAlias = Callable[..., Optimum | Infeasible]  # of a model, and `time_limit`
RestsOn: TypeAlias = Literal["certificate", "HiGHS"]


@dataclass(frozen=True, eq=False)
class Feasible:
    policy: Policy
    values: Values  # signed, so that more is better
    violation: float  # at most; above 0 only if the model is too large for exact arithmetic to settle it


def cells_of(model: CMDP) -> Ints:
    """A number for the step, state and action of each of a policy's rows. Memory makes no difference to it."""
    decisions = model.posed.decisions
    step, node = np.divmod(decisions.point.astype(np.int64), decisions.shape[-2])
    state = decisions.memory.state[node] if decisions.memory else node
    return np.asarray((step * len(model.states) + state) * len(model.actions) + decisions.action)


class Incumbent:
    """A *cell* is an action of a state, at a step. A deterministic policy takes one cell of each."""

    def __init__(self, optimum: Optimum, tolerance: float) -> None:
        self.model = optimum.model
        self.tolerance = tolerance
        self.best: Feasible | None = None
        self.upper = signed_upper(optimum)  # certified, on the value of every deterministic policy
        self.claimed_upper = np.inf  # the same, on HiGHS's word
        self.cells, self.cell_of_row = np.unique(cells_of(self.model), return_inverse=True)
        self.preferred = self.by_cell(self.model, optimum.policy.as_mixture().by_row.sum(axis=0))

    @property
    def rests_on(self) -> RestsOn:
        return "HiGHS" if self.claimed_upper < self.upper and not self.attains(self.upper) else "certificate"

    def attains(self, upper: float, tolerance: float = 0.0) -> bool:
        if self.best is None:
            return False
        values = self.best.values
        allowed = max(tolerance, self.tolerance) * values.sizes[0] + values.errors[0]
        return bool(upper <= values.totals[0] + allowed)

    def by_cell(self, model: CMDP, by_row: Floats) -> Floats:
        """The sum over each cell's rows, for this model or one with fewer actions."""
        return np.bincount(self.cells.searchsorted(cells_of(model)), by_row, len(self.cells)).astype(float)

    def offer_parts(self, optimum: Optimum) -> None:
        """The likeliest actions of an optimum, and the deterministic policies of which it is a mixture."""
        self.offer(self.by_cell(optimum.model, optimum.policy.as_mixture().by_row.sum(axis=0)))
        if not self.attains(self.upper):
            for _, policy in optimum.mixture:
                self.offer(self.by_cell(optimum.model, policy.by_row))

    def offer(self, scores: Floats) -> Policy:
        """The policy that takes the cells with the highest scores."""
        problem = self.model.posed.form.original
        policy = Policy(self.model.posed.decisions, problem.playing(problem.greedy(scores[self.cell_of_row])))
        try:
            values = self.model.posed.form.values(np.ones(1), policy.by_row[None])
        except UndecidedError:
            values = exact_values(self.model, policy)[0]
        is_better = self.best is None or values.totals[0] > self.best.values.totals[0]
        if is_better and np.isfinite(values.totals).all():
            self.best = self._if_feasible(policy, values) or self.best
        return policy

    def _if_feasible(self, policy: Policy, values: Values) -> Feasible | None:
        limits = self.model.posed.signed_limits
        margins = values.totals[1:] - limits
        errors = values.errors[1:] + EPS * np.abs(limits)
        if (margins + errors < 0).any():
            return None
        violation = 0.0 - float((margins - errors).min()) if len(limits) else 0.0
        if violation <= 0:
            return Feasible(policy, values, violation)
        try:
            values, totals = exact_values(self.model, policy)
        except InputError:  # too large
            return Feasible(policy, values, violation)
        bounds = zip(totals[1:], self.model.constraints)
        is_met = all(total >= bound.sign * bound.exact_limit for total, bound in bounds)
        return Feasible(policy, values, 0.0) if is_met else None


def optimum_in_time(model: CMDP, solve: Solve, deadline: Deadline) -> Optimum | None:
    seconds = deadline.remaining()
    try:
        found = solve(model, time_limit=seconds if math.isfinite(seconds) else None)
    except UnboundedError:  # no policy that is left has a finite value
        return None
    except UndecidedError:
        deadline.remaining()  # which raises, if time was the cause
        raise
    return found if isinstance(found, Optimum) else None


def signed_upper(optimum: Optimum) -> float:
    certificate = optimum.certificate
    return certificate.upper if optimum.model.objective.sign > 0 else -certificate.lower


def exact_values(model: CMDP, policy: Policy) -> tuple[Values, list[Fraction]]:
    """Signed. The fractions mean nothing where a value is −∞."""
    from cmdp_lp.solvers.exact.planner import mixture_totals, rounded_values

    totals = mixture_totals(model, policy.as_mixture())
    return rounded_values(totals), [total or Fraction(0) for total in totals]
