"""The iterates of a run with their true values, as `case.iterates` shows them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmdp_lp import CMDP, Optimum
from cmdp_lp.evaluation import gap_of, margins_of
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.model.policy import Iterates
from cmdp_lp.model.values import violation_of
from cmdp_lp.numbers.arrays import Floats
from primal_dual.simulators.scaling import UnitScale, row_masses
from verify.claims.findings import PremiseFailedError


@dataclass(frozen=True)
class Regret:
    """Sums over the iterates. The strong ones sum positive parts, so that no iterate makes up for another."""

    regret: float | None  # None if the model is infeasible
    strong_regret: float | None
    violation: float  # of the limit for which the sum is greatest
    strong_violation: float


class TrueIterates:
    """`case.iterates`, in the model's units. Each array has the iteration first.

    A table is (S, A), or (H, S, A), and is 0 where an action is missing.
    """

    def __init__(self, model: CMDP, iterates: Iterates, optimum: Callable[[], Optimum]) -> None:
        self._model = model
        self.recorded = iterates
        self._optimum = optimum
        self._evaluator = Evaluator(model.posed.form.problem)
        self._by_pair = model.posed.form.reduced().project(iterates.policies.by_row)

    def __len__(self) -> int:
        return len(self.recorded.policies)

    @cached_property
    def policies(self) -> Floats:
        """A table for each iteration."""
        return self._tables(self.recorded.policies.by_row)

    @property
    def multipliers(self) -> Floats:
        """(T, d)."""
        if self.recorded.multipliers is not None:
            return self.recorded.multipliers
        if self._model.constraints:
            raise PremiseFailedError("the learner has multipliers")
        return np.zeros((len(self), 0))

    @cached_property
    def values(self) -> Floats:
        """(T, 1 + d): the objective's value from the start, and then each constraint's."""
        return self._evaluator.many_totals(self._by_pair) * self._model.posed.signs + 0.0

    @cached_property
    def gaps(self) -> Floats:
        """(T,): how far the objective falls short of the optimum."""
        return gap_of(self._model, self._optimum().value, self.values)

    @cached_property
    def margins(self) -> Floats:
        """(T, d): by how much each limit is met."""
        return margins_of(self._model, self.values)

    @property
    def violations(self) -> Floats:
        """(T,): minus the least margin."""
        return violation_of(self.margins)

    @cached_property
    def regret(self) -> Regret:
        violation = float(violation_of(self.margins.sum(axis=0)))
        strong_violation = float(violation_of(np.minimum(self.margins, 0.0).sum(axis=0)))
        try:
            gaps = self.gaps
        except PremiseFailedError:
            return Regret(None, None, violation, strong_violation)
        return Regret(float(gaps.sum()), float(np.maximum(gaps, 0.0).sum()), violation, strong_violation)

    @cached_property
    def action_values(self) -> Floats:
        """For each iteration, a table of Q^π for each signal."""
        q_values, _ = Evaluator(self._model.posed.form.original).many_q_values(self.recorded.policies.by_row)
        return self._model.posed.decisions.tables(q_values * self._model.posed.signs + 0.0)

    @cached_property
    def estimates(self) -> Floats:
        """The same, as the learner had them."""
        if self.recorded.estimates is None:
            raise PremiseFailedError("the learner had action values of every iterate")
        q_values = UnitScale.of(self._model).model_q_values(self.recorded.estimates, row_masses(self._model))
        return self._model.posed.decisions.tables(q_values)

    @cached_property
    def occupancies(self) -> Floats:
        """A table for each iteration: the expected discounted visits, which sum to 1/(1 − γ), or to H."""
        lift = self._model.posed.form.reduced().lift_occupancy
        occupancies = map(self._evaluator.occupancy, self._by_pair)
        return self._tables(np.array([lift(each) for each in occupancies]))

    def _tables(self, by_row: Floats) -> Floats:
        return self._model.posed.decisions.tables(by_row[..., None])[:, 0]
