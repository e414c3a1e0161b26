"""The optimum and the Slater constant as fractions: column generation again, from the floating-point basis."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq

from cmdp_lp.errors import UndecidedError
from cmdp_lp.forms.form import TableForm
from cmdp_lp.inputs.limits import EXACT_BLOCK
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Mixture, Policy
from cmdp_lp.numbers.arrays import Ints, Scalars
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.planning.loops import planner_for
from cmdp_lp.progress import Deadline
from cmdp_lp.reductions.reduction import Origins
from cmdp_lp.results import Certificate, ExactOptimum, Infeasible, Optimum, Slater, Solver
from cmdp_lp.solvers.candidate import Column, attempt
from cmdp_lp.solvers.decomposition import Decomposition
from cmdp_lp.solvers.decomposition.columns import ColumnGeneration, Outcome
from cmdp_lp.solvers.decomposition.master import Arithmetic
from cmdp_lp.solvers.decomposition.mixtures import mixture_from
from cmdp_lp.solvers.decomposition.multipliers import Extremes
from cmdp_lp.solvers.exact.planner import RationalPlanner, exact_totals, fraction, rounded, solve_dense

RATIONALS = Arithmetic(fmpq(1), 0, solve_dense)


class ExactSolver:
    def __init__(self, model: CMDP, form: TableForm, deadline: Deadline) -> None:
        self._model = model
        self._form = form
        self._deadline = deadline
        self.planner = RationalPlanner(model, form.origins, deadline)
        self._floats = Decomposition(planner_for(form.problem), deadline)

    def _started_from(self, *questions: Callable[[ColumnGeneration, Scalars], Outcome | None]) -> ColumnGeneration:
        """Exact column generation that begins with the basis of the first question that floats can answer."""
        problem = self._form.problem
        greedy = problem.first_pair[:-1]
        basis = []
        with attempt():
            answers = (question(self._floats.columns, problem.limits) for question in questions)
            if guess := next(filter(None, answers), None):
                greedy = guess.plan.choice
                basis = [column.choice for _, column in guess.mixture]
        known = [Column(choice, self.planner.choice_totals(choice)) for choice in basis if len(basis) > 1]
        return ColumnGeneration(self.planner, RATIONALS, greedy, self._deadline, known)

    def slater(self) -> Slater:
        limits = self.planner.limits
        outcome = self._started_from(ColumnGeneration.max_margin).max_margin(limits)
        margin = (outcome.totals[1:] - limits).min()
        _require(outcome.weights[0] == 0 and outcome.weights.sum() == 1 and margin == outcome.dual_value(limits))
        self._require_bounds(outcome, outcome)
        value = float(fraction(margin))
        policy = self._policy(outcome, self._rows(outcome))
        return Slater(value, policy, rounded(outcome.weights[1:]), value, value, fraction(margin))

    def answer(self, solver: Solver) -> Optimum | Infeasible:
        model = self._model
        limits = self.planner.limits
        columns = self._started_from(ColumnGeneration.optimum, ColumnGeneration.max_margin)
        if (best := columns.optimum(limits)) is None:
            slater = self.slater()
            _require(slater.exact is not None and slater.exact < 0)
            return Infeasible(model, slater)
        extremes = Extremes(columns, limits, best, np.ones(len(limits)))
        totals = best.totals
        margins = totals[1:] - limits
        unique = len(best.played) + np.count_nonzero(margins > 0) == len(limits) + 1  # the basis is not degenerate
        priced = best if unique else extremes.least()
        _require((margins >= 0).all() and priced.weights[0] == 1 and totals[0] == priced.dual_value(limits))
        self._require_bounds(best, priced)

        self._extremes = extremes
        self._best = best
        rows = self._rows(best)
        policy = self._policy(best, rows)
        values = [fraction(total) * int(sign) for total, sign in zip(totals, model.posed.signs)]
        multipliers = tuple(map(fraction, priced.weights[1:]))
        bounds = _rounded_outward(values[0])
        slack = rounded(margins)
        violation = 0.0 - float(slack.min()) if len(slack) else 0.0
        nearest = np.array(values, float)
        is_rounded = [exact != near for exact, near in zip(values, nearest.tolist())]
        return Optimum(
            model=model,
            value=float(values[0]),
            multipliers=rounded(priced.weights[1:]),
            constraint_values=nearest[1:],
            margins=slack,
            errors=np.spacing(np.abs(nearest)) * is_rounded,
            policy=policy,
            certificate=Certificate(0.0, violation, bounds.low, bounds.high, True),
            method="exact",
            exact=ExactOptimum(values[0], multipliers, tuple(values[1:]), self._listed(rows)),
            unique_multipliers=bool(unique),
            solver=solver,
        )

    def _require_bounds(self, mixed: Outcome, priced: Outcome) -> None:
        """Apart from the simplex that found them: a true mixture, and true prices at which no action is better."""
        shares = [weight for weight, _ in mixed.mixture]
        plan = priced.plan
        _require(min(shares) >= 0 and sum(shares) == 1 and priced.weights.min() >= 0)
        if self._form.needs_exact:
            values = plan.values @ priced.weights
            self._form.refuse_better_loops(self.planner.advantages(values, priced.weights), values)
        _require((self.planner.improve(plan, priced.weights)[0] == plan.choice).all())

    def mixture(self) -> Mixture:
        """Of the optimum that `answer` found, as are the ranges."""
        return self._mixture(self._best)

    def mixture_size(self) -> int:
        return len(self._best.played)

    def _mixture(self, outcome: Outcome) -> Mixture:
        columns = [(float(fraction(weight)), column) for weight, column in outcome.played]
        return mixture_from(self._model.posed.decisions, self._form, self._form.problem, columns)

    def multiplier_ranges(self) -> list[Interval]:
        return [Interval(_approximately(low), _approximately(high)) for low, high in self._extremes.ranges()]

    def _rows(self, outcome: Outcome) -> Scalars | None:
        """The probability of each of the model's rows, or None if no one policy is found for the mixture."""
        form = self._form
        weights = np.array([weight for weight, _ in outcome.played])
        choices = [column.choice for weight, column in outcome.played]
        if len(choices) == 1:
            return form.lift(form.problem.playing(choices[0])).astype(int).astype(object)
        if form.every_policy_ends:
            return form.blend(weights, choices, self._visits)
        if form.original.largest_block() > EXACT_BLOCK:
            return None
        rows = form.blend(weights, choices, self._visits)
        return rows if (exact_totals(self._model, rows, self._deadline) == outcome.totals).all() else None

    def _visits(self, origins: Origins, choice: Ints) -> Scalars:
        is_own = origins is self._form.origins
        return (self.planner if is_own else RationalPlanner(self._model, origins, self._deadline)).visits(choice)

    def _policy(self, outcome: Outcome, rows: Scalars | None) -> Policy | Mixture:
        if rows is None:
            return self._mixture(outcome)
        played = np.flatnonzero(rows != 0)
        by_row = np.zeros(len(rows))
        by_row[played] = rounded(rows[played])
        return Policy(self._model.posed.decisions, by_row)

    def _listed(self, rows: Scalars | None) -> Sequence[list[Any]]:
        if rows is None:
            return []
        decisions = self._model.posed.decisions
        listed = []
        for row in np.flatnonzero((rows != 0) & ~decisions.added):
            point = decisions.key(int(decisions.point[row]))
            action = self._model.actions[int(decisions.action[row])]
            listed.append([*point, action, fraction(rows[row])])
        return listed


def _rounded_outward(value: Fraction) -> Interval:
    """The floats next to `value`, or itself if it is one."""
    nearest = float(value)
    low = nearest if nearest <= value else math.nextafter(nearest, -math.inf)
    high = nearest if nearest >= value else math.nextafter(nearest, math.inf)
    return Interval(low, high)


def _approximately(value: Any) -> float:
    return math.inf if isinstance(value, float) else float(fraction(value))


def _require(step_of_proof: object) -> None:
    if not step_of_proof:
        raise UndecidedError(
            "The exact solution failed its own proof. This is a bug in cmdp-verify; please report it."
        )
