"""Optima and values with no certificate, at a fraction of the cost. They only guide a search."""

from dataclasses import dataclass
from functools import cached_property

import highspy
import numpy as np

from cmdp_lp import CMDP, Infeasible, Mixture, Optimum, Policy, UndecidedError, solve
from cmdp_lp.evaluation import evaluate, has_mass, in_model_units
from cmdp_lp.model.policy_arrays import PolicyLike, as_mixture
from cmdp_lp.model.values import Evaluation
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.problems.problem import Problem
from cmdp_lp.results import Certificate, Slater

_ROOM = 1e-8  # limits are relaxed by this, which picks the multipliers with the least sum, as `solve` does
_MOST_ENTRIES = 400_000
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "simplex_iteration_limit": 10_000,
}


def approximate_answer(model: CMDP) -> Optimum | Infeasible:
    if model.constraints and _is_one_small_table(model):
        return _PlainLP(model, model.posed.form.original).answer()
    return solve(model)


def approximate_values(model: CMDP, policy: PolicyLike) -> Evaluation:
    mixture = as_mixture(model, policy)
    if len(mixture) > 1 or not _is_one_small_table(model):
        return evaluate(model, mixture)
    problem = model.posed.form.original
    chances = mixture.by_row[0]
    moves = np.add.reduceat(chances[:, None] * problem.kernel.toarray(), problem.first_pair[:-1])
    visits = np.linalg.solve(np.eye(problem.size) - problem.discount * moves.T, problem.start)
    totals = visits[problem.pair_state] * chances @ problem.payoffs
    return in_model_units(model, totals, np.zeros(len(totals)), mixture)


def _is_one_small_table(model: CMDP) -> bool:
    form = model.posed.form
    if model.posed.has_stops or not has_mass(model) or not form.is_one_table:
        return False
    return form.original.size * form.original.pair_count <= _MOST_ENTRIES


@dataclass(frozen=True, eq=False)
class _PlainLP:
    model: CMDP
    problem: Problem

    def answer(self) -> Optimum | Infeasible:
        problem = self.problem
        if (found := self._maximised(np.append(problem.payoffs[:, 0], 0.0), -_ROOM, -_ROOM)) is None:
            slater = self.slater()
            return Infeasible(self.model, slater) if slater.upper < 0 else solve(self.model)
        occupancy, multipliers = found
        totals = occupancy @ problem.payoffs
        totals[0] -= _ROOM * multipliers.sum()
        value, *others = (totals * self.model.posed.signs).tolist()
        return Optimum(
            model=self.model,
            value=value,
            multipliers=multipliers,
            constraint_values=np.array(others),
            margins=(totals[1:] - problem.limits).clip(0),
            errors=np.zeros(len(totals)),
            policy=self._policy(occupancy),
            certificate=Certificate(0.0, 0.0, value, value, feasibility_proved=False),
            method="lp",
            exact=None,
            unique_multipliers=False,
            solver=self,
        )

    def slater(self) -> Slater:
        problem = self.problem
        if (found := self._maximised(np.append(0 * problem.payoffs[:, 0], 1.0), -np.inf, np.inf)) is None:
            raise UndecidedError("The Slater constant was not found.")
        occupancy, weights = found
        value = round(float((occupancy @ problem.payoffs[:, 1:] - problem.limits).min()), 9) + 0.0
        return Slater(value, self._policy(occupancy), weights, value, value)

    def _policy(self, occupancy: Floats) -> Policy:
        return Policy(self.model.posed.decisions, self.problem.policy_of(occupancy, self.problem.first_pair[:-1]))

    @cached_property
    def _columns(self) -> Floats:
        """A row for each pair's occupancy, and one for the least margin; the flows, and then the limits."""
        problem = self.problem
        pairs, size = problem.kernel.shape
        columns = np.zeros((pairs + 1, size + len(problem.limits)))
        columns[:-1, :size] = -problem.discount * problem.kernel.toarray()
        columns[np.arange(pairs), problem.pair_state] += 1
        columns[:-1, size:] = problem.payoffs[:, 1:]
        columns[-1, size:] = -1
        return columns

    def _maximised(self, cost: Floats, least: float, most: float) -> tuple[Floats, Floats] | None:
        """The occupancy and the multipliers, with the least margin between `least` and `most`."""
        problem = self.problem
        highs = highspy.Highs()
        for option in _OPTIONS.items():
            highs.setOptionValue(*option)
        lp = highspy.HighsLp()
        lp.num_col_, lp.num_row_ = self._columns.shape
        lp.col_cost_ = -cost
        lp.col_lower_ = np.append(np.zeros(len(cost) - 1), least)
        lp.col_upper_ = np.append(np.full(len(cost) - 1, np.inf), most)
        lp.row_lower_ = np.append(problem.start, problem.limits)
        lp.row_upper_ = np.append(problem.start, np.full(len(problem.limits), np.inf))
        columns, rows = self._columns.nonzero()
        lp.a_matrix_.start_ = np.searchsorted(columns, np.arange(len(cost) + 1)).tolist()
        lp.a_matrix_.index_ = rows.tolist()
        lp.a_matrix_.value_ = self._columns[columns, rows].tolist()
        highs.passModel(lp)
        highs.run()
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution = highs.getSolution()
        return np.array(solution.col_value[:-1]).clip(0), np.array(solution.row_dual[problem.size :]).clip(0)

    def mixture(self) -> Mixture:
        return solve(self.model).mixture

    def mixture_size(self) -> int:
        return len(self.mixture())

    def multiplier_ranges(self) -> list[Interval]:
        return [Interval(*ends) for ends in solve(self.model).multiplier_ranges]
