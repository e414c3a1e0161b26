"""The values of a policy, in the model's own units. Those from the start have a proved error."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cmdp_lp.certificates.flat import Values
from cmdp_lp.criteria import Average
from cmdp_lp.errors import UndecidedError
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.forms.state_values import by_backward_induction, undiscounted
from cmdp_lp.model.cmdp import CMDP, require_model
from cmdp_lp.model.frames import policy_frame, policy_html, values_html, visits_of
from cmdp_lp.model.policy import Mixture, Policy
from cmdp_lp.model.policy_arrays import as_mixture
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.solvers.judgement import is_precise
from cmdp_lp.solvers.rules import exact_is_affordable

if TYPE_CHECKING:
    import pandas as pd

_PRECISION = 1e-9  # relative
_FEW_POLICIES = 20


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Tables are computed on demand. With a horizon the step comes before the state. A missing action has 0."""

    value: float
    constraint_values: Floats
    margins: Floats  # by how much each constraint is met; negative where it is not
    errors: Floats  # bounds on the error of `value`, then of each constraint value
    model: CMDP = field(repr=False)
    policy: Mixture = field(repr=False)

    @cached_property
    def state_values(self) -> Floats:
        """(1 + d, S): V^π of the objective, and then of each constraint. A mixture draws its policy there."""
        decisions = self.model.decisions
        values = np.zeros((len(decisions.first_row) - 1, len(self.errors)))
        for (weight, policy), q_values in zip(self._played, self._q_values):
            chances = policy.by_row[:, None]
            values += weight * np.add.reduceat(
                chances * np.where(chances > 0, q_values, 0), decisions.first_row[:-1]
            )
        return self._steps_first(values.T.reshape(-1, *decisions.shape[:-1]))

    @cached_property
    def action_values(self) -> Floats:
        """(1 + d, S, A): Q^π, likewise."""
        q_values = np.sum([weight * each for (weight, _), each in zip(self._played, self._q_values)], axis=0)
        return self._steps_first(self.model.decisions.tables(q_values))

    @cached_property
    def occupancy(self) -> Floats:
        """(S, A): the expected discounted visits, which sum to 1/(1 − γ) or H. For averages, the share of time."""
        return self.model.decisions.spread(visits_of(self.model, self.policy))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each state and action that is played, with the state's variables and the visits."""
        return policy_frame(self.model, self.policy)

    def _repr_html_(self) -> str:
        values = values_html(self.model, "The policy's values", [self.value, *self.constraint_values])
        return values + policy_html(self.model, self.policy)

    @property
    def _played(self) -> list[tuple[float, Policy]]:
        return [(weight, policy) for weight, policy in self.policy if weight > 0]

    @cached_property
    def _q_values(self) -> list[Floats]:
        return [_signed_q_values(self.model, policy.by_row) * self.model.signs + 0.0 for _, policy in self._played]

    def _steps_first(self, by_signal: Floats) -> Floats:
        return by_signal.swapaxes(0, 1) if self.model.horizon else by_signal

    @property
    def violation(self) -> float:
        """Minus the least margin, so that positive is bad; 0 without constraints."""
        return float(violation_of(self.margins))

    @property
    def intervals(self) -> list[Interval]:
        """They hold the true value of the objective, and then of each constraint."""
        return list(map(Interval.around, [self.value, *self.constraint_values], self.errors))


def evaluate(model: CMDP, policy: Any) -> Evaluation:
    """`policy` is a Policy, a Mixture, an (S, A) array of probabilities, or a list of (weight, array).

    It may also be a function of the state, or a dict, that gives an action or probabilities.

    >>> model = cmdp_lp.load("example:stay-or-leave")
    >>> always_stay = [[1, 0], [1, 0]]
    >>> round(cmdp_lp.evaluate(model, always_stay).value, 6)
    10.0
    """
    require_model(model)
    mixture = as_mixture(model, policy)
    values = certified_values(model, mixture)
    return in_model_units(model, values.totals, values.errors, mixture)


def certified_values(model: CMDP, mixture: Mixture, guesses: Floats | None = None) -> Values:
    """Signed so that more is better. (K, points, 1 + d) `guesses` at each policy's values only save time."""
    form = model.form
    try:
        values = form.values(mixture.weights, mixture.by_row, guesses)
    except UndecidedError:
        if not exact_is_affordable(model):
            raise
        return _exact_values(model, mixture)
    may_last_for_ages = model.discount == 1 and model.horizon is None and len(mixture) <= _FEW_POLICIES
    if may_last_for_ages and not is_precise(form.original, values, _PRECISION) and exact_is_affordable(model):
        return _exact_values(model, mixture)
    return values


def _exact_values(model: CMDP, mixture: Mixture) -> Values:
    from cmdp_lp.solvers.exact.planner import mixture_totals

    totals = np.array([-np.inf if total is None else total for total in mixture_totals(model, mixture)], float)
    sizes = np.where(np.isfinite(totals), np.abs(totals), 0.0)
    return Values(totals, EPS * sizes, sizes)


def in_model_units(model: CMDP, totals: Floats, errors: Floats, policy: Mixture) -> Evaluation:
    values = model.signs * totals + 0.0  # adding zero turns -0.0 into 0.0
    return Evaluation(float(values[0]), values[1:], totals[1:] - model.signed_limits, errors, model, policy)


def occupancy_of(model: CMDP, mixture: Mixture) -> Floats:
    """The discounted visits to each of a policy's rows."""
    return model.form.occupancy(mixture.weights, mixture.by_row)


def has_mass(model: CMDP) -> bool:
    """Whether every policy lasts as long: with a discount below 1, or a horizon."""
    return model.horizon is not None or model.exact_discount < 1


def _signed_q_values(model: CMDP, policy: Floats) -> Floats:
    if model.horizon is not None:
        return by_backward_induction(model.posed.step_tables(), model.discount, policy)
    if has_mass(model):
        return Evaluator(model.form.original).q_values(policy)
    criterion = model.criterion
    is_total = criterion.is_total if isinstance(criterion, Average) else np.ones(len(model.signs), bool)
    return undiscounted(model.form.original, policy, is_total)


def gap_of(model: CMDP, optimum: float, values: Floats) -> Floats:
    """By how much the objective falls short, for (…, 1 + d) values in the model's units."""
    return (optimum - values[..., 0]) * model.objective.sign + 0.0


def margins_of(model: CMDP, values: Floats) -> Floats:
    """(…, d): by how much each limit is met, for (…, 1 + d) values in the model's units."""
    return (values * model.signs)[..., 1:] - model.signed_limits


def violation_of(margins: Floats) -> Floats:
    """Minus the least of (…, d) margins, so that positive is bad; 0 without constraints."""
    if margins.shape[-1] == 0:
        return np.zeros(margins.shape[:-1])
    return np.asarray(0.0 - margins.min(axis=-1))
