"""A case whose values come from rational arithmetic, so that rounding cannot break a lemma."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp import CMDP, Mixture, Optimum, Policy
from cmdp_lp.evaluation import has_mass
from cmdp_lp.forms.flat import FlatForm
from cmdp_lp.lagrangian import Dual, checked_weights, softened
from cmdp_lp.model.decisions import Decisions
from cmdp_lp.model.policy_arrays import PolicyLike, as_mixture
from cmdp_lp.model.signals import exact_signal
from cmdp_lp.numbers.arrays import Floats, Scalars
from cmdp_lp.planning.planner import Planner, improvements
from cmdp_lp.reductions.reduction import Reduction
from cmdp_lp.results import Slater
from cmdp_lp.solvers.exact.planner import RationalPlanner
from cmdp_lp.solvers.exact.tables import rationals
from cmdp_lp.solvers.rules import AFFORDABLE, can_tabulate, exact_suits
from primal_dual import Run
from verify.claims.case import Case
from verify.claims.numbers import Exact, exact_array
from verify.claims.unit_scale import exact_mass


class NotInFractionsError(Exception):
    """The claim read something that is known only in floats."""


class _ExactPolicy(Policy):
    """`by_row` stays in floats, and `np.asarray` gives the case's own numbers."""

    table: Scalars

    @classmethod
    def of(cls, decisions: Decisions, rows: Scalars) -> "_ExactPolicy":
        policy = cls(decisions, rows.astype(float))
        object.__setattr__(policy, "table", _spread(decisions, rows))
        return policy

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.table, dtype)


def _spread(decisions: Decisions, by_row: Scalars) -> Scalars:
    """(…, rows) as (…, *shape), in whatever numbers it has."""
    table = np.repeat(0 * by_row[..., :1], np.prod(decisions.shape), axis=-1)
    table[..., decisions.cells] = by_row
    return table.reshape(*by_row.shape[:-1], *decisions.shape)


def _tables(model: CMDP, by_signal: Scalars) -> Scalars:
    tables = _spread(model.posed.decisions, by_signal)
    return tables.swapaxes(0, 1) if model.horizon else tables


class _ExactEvaluation:
    """As an `Evaluation`, of a mixture with those weights and rows."""

    def __init__(
        self, case: "RoundedCase", values: RationalPlanner, components: list[tuple[Any, Scalars]]
    ) -> None:
        self.model = case.model
        self._numbers = case.numbers
        self._values = values
        self._components = components
        totals = self._mean(values.totals)
        from_the_start = self._by_signal(totals)
        self.value = from_the_start[0]
        self.constraint_values = from_the_start[1:]
        self.margins = self._numbers(totals[1:] - values.limits)
        self.violation = -min(self.margins, default=0)
        self.errors = np.zeros(len(totals))

    def _mean(self, of_policy: Callable[[Scalars], Scalars]) -> Scalars:
        return np.asarray(sum(of_policy(rows) * weight for weight, rows in self._components))

    def _by_signal(self, signed: Scalars) -> Scalars:
        return self._numbers(signed * self.model.posed.signs.astype(object)).T

    @cached_property
    def state_values(self) -> Scalars:
        values = self._values
        by_point = self._mean(lambda rows: values.problem.per_state(rows[:, None] * values.q_values(rows)))
        tables = self._by_signal(by_point).reshape(-1, *self.model.posed.decisions.shape[:-1])
        return tables.swapaxes(0, 1) if self.model.horizon else tables

    @cached_property
    def action_values(self) -> Scalars:
        return _tables(self.model, self._by_signal(self._mean(self._values.q_values)))

    @cached_property
    def occupancy(self) -> Scalars:
        return _spread(self.model.posed.decisions, self._numbers(self._mean(self._values.occupancy)))


class RoundedCase(Case):
    """Each value is found exactly, and then rounded. It serves the claims that cannot compute with fractions."""

    def numbers(self, values: ArrayLike) -> Scalars:
        return exact_array(values).astype(float)

    @cached_property
    def _values(self) -> RationalPlanner | None:
        """None where exact values for every state are not defined, or cost too much."""
        if not (has_mass(self.model) and can_tabulate(self.model.posed.form)):
            return None
        problem = self.model.posed.form.original
        whole = FlatForm(problem, Reduction.of(problem, np.ones(problem.pair_count, bool)))
        return RationalPlanner(self.model, whole.origins) if exact_suits(whole, AFFORDABLE) else None

    def _in_floats(self) -> None:
        self.reading.has_float_values = True

    @property
    def transitions(self) -> Scalars:
        table = super().transitions.astype(object)
        by_cell = table.reshape(-1, table.shape[-1])
        rows = (row for stage in self.model.posed.steps for row in stage.exact_rows())
        for cell, row in zip(self.model.posed.decisions.cells, rows):
            by_cell[cell, list(row)] = np.array(list(row.values())) / sum(row.values())
        return self.numbers(table)

    @property
    def signals(self) -> Scalars:
        model = self.model
        by_row = [
            [value for stage in model.posed.steps for value in exact_signal(model.dynamics, stage, name)]
            for name in model.posed.used_signals
        ]
        return _tables(model, self.numbers(np.array(by_row)))

    def evaluate(self, policy: PolicyLike) -> Any:
        if self._values is None:
            self._in_floats()
            return super().evaluate(policy)
        mixture = as_mixture(self.model, policy)
        given: Any = mixture if isinstance(policy, Mixture) else [(1, policy)]
        if isinstance(policy, list | tuple) and np.ndim(policy[0][0]) < np.ndim(policy[0][-1]):
            given = policy
        weights = rationals(exact_array([weight for weight, _ in given]))
        rows = [self._rows(each, checked) for (_, each), checked in zip(given, mixture.by_row)]
        return _ExactEvaluation(self, self._values, list(zip(weights / weights.sum(), rows)))

    def _rows(self, policy: Any, checked: Floats) -> Scalars:
        """The given probabilities where the `checked` ones are theirs, divided by their sums."""
        decisions = self.model.posed.decisions
        rows = checked.astype(object)
        table = np.asarray(policy)
        if table.dtype == object and table.shape in (decisions.shape, decisions.shape[-2:]):
            given = np.broadcast_to(table, decisions.shape).ravel()[decisions.cells]
            rows = np.where(np.isclose(given.astype(float), checked, rtol=1e-6, atol=0), given, rows)
        rows = rationals(exact_array(rows))
        return np.asarray(rows / np.add.reduceat(rows, decisions.first_row[:-1])[decisions.point])

    def dual(self, multipliers: ArrayLike, entropy: float = 0) -> Dual:
        if (values := self._values) is None:
            self._in_floats()
            return super().dual(multipliers, entropy)
        near = checked_weights(self.model, multipliers, entropy)
        self.reading.note_size(near)
        weights = rationals(exact_array(np.append(1, np.array(multipliers, object))))
        plan = values.evaluate(Planner(values.problem).optimise(near).choice)
        for better, _ in improvements(values, plan, weights):
            plan = better
        best = exact_array(plan.totals @ weights - values.limits @ weights[1:]).item()
        rows = values.problem.playing(plan.choice)
        if entropy:  # only what the entropy adds is found in floats
            advantages = exact_array(values.advantages(plan.values @ weights, weights)).astype(float)
            rows, gain = softened(values.problem, advantages, float(entropy), rows)
            best += gain
        policy = _ExactPolicy.of(self.model.posed.decisions, self.numbers(rows))
        return Dual(self.numbers(best * self.model.objective.sign).item(), policy, self.evaluate(policy).margins)


class FractionCase(RoundedCase):
    """Values, limits, multipliers and choices are fractions. A run has none, apart from its empirical model."""

    def numbers(self, values: ArrayLike) -> Scalars:
        return exact_array(values)

    def _in_floats(self) -> None:
        raise NotInFractionsError

    @cached_property
    def run(self) -> Run:
        raise NotInFractionsError

    @cached_property
    def empirical(self) -> Self:
        assert self._source is not None
        in_floats = self._source.empirical
        return in_floats.view(type(self), in_floats.model)

    @property
    def mass(self) -> Any:
        _ = super().mass
        return Exact(exact_mass(self.model))

    @property
    def limits(self) -> Scalars:
        return exact_array(np.array([each.exact_limit for each in self.model.constraints]))

    @cached_property
    def optimum(self) -> Optimum:
        found = super().optimum
        if found.exact is None or not isinstance(found.policy, Policy):
            raise NotInFractionsError
        values = exact_array(np.array([found.exact.value, *found.exact.constraint_values]))
        rows = found.policy.by_row.astype(object)
        rows[(rows != 0) & ~self.model.posed.decisions.added] = [row[-1] for row in found.exact.policy]
        return replace(
            _ExactOptimum(**{each.name: getattr(found, each.name) for each in fields(found)}, case=self),
            value=values[0],
            multipliers=exact_array(np.array(found.exact.multipliers)),
            constraint_values=values[1:],
            margins=(values[1:] - self.limits) * self.model.posed.signs[1:],
            policy=_ExactPolicy.of(self.model.posed.decisions, exact_array(rows)),
        )

    def any_number(self, name: str, low: Any, high: Any) -> Any:
        return _within(super().any_number(name, low, high), low, high).item()

    def any_multipliers(self, name: str, high: Any) -> Scalars:
        return _within(super().any_multipliers(name, high), 0, high)

    def any_policy(self, name: str) -> Scalars:
        table = exact_array(super().any_policy(name))
        return np.asarray(table / table.sum(axis=1, keepdims=True))


def _within(chosen: ArrayLike, low: Any, high: Any) -> Scalars:
    """A choice at an end of its range is that very end, though no float stands for it."""
    floats = np.asarray(chosen)
    return exact_array(np.where(floats >= float(high), high, np.where(floats <= float(low), low, floats)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _ExactOptimum(Optimum):
    case: FractionCase

    @cached_property
    def slater(self) -> Slater:
        found = self.solver.slater()
        value: Any = found.value if found.exact is None else Exact(found.exact)
        return replace(found, value=value)

    @cached_property
    def occupancy(self) -> Scalars:
        return np.asarray(self.case.evaluate(self.policy).occupancy)
