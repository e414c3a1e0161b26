"""The values of a policy, in the model's own units. Those from the start have a proved error."""

from typing import Any

from cmdp_lp.certificates.flat import Values
from cmdp_lp.errors import UndecidedError
from cmdp_lp.model.cmdp import CMDP, require_model
from cmdp_lp.model.policy import Mixture
from cmdp_lp.model.policy_arrays import as_mixture
from cmdp_lp.model.values import Evaluation
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.solvers.judgement import is_precise
from cmdp_lp.solvers.rules import exact_is_affordable

_PRECISION = 1e-9  # relative
_FEW_POLICIES = 20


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
    form = model.posed.form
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
    from cmdp_lp.solvers.exact.planner import mixture_totals, rounded_values

    return rounded_values(mixture_totals(model, mixture))


def in_model_units(model: CMDP, totals: Floats, errors: Floats, policy: Mixture) -> Evaluation:
    values = model.posed.signs * totals + 0.0  # adding zero turns -0.0 into 0.0
    margins = totals[1:] - model.posed.signed_limits
    return Evaluation(model, policy, float(values[0]), values[1:], margins, errors)


def occupancy_of(model: CMDP, mixture: Mixture) -> Floats:
    """The discounted visits to each of a policy's rows."""
    return model.posed.form.occupancy(mixture.weights, mixture.by_row)


def has_mass(model: CMDP) -> bool:
    """Whether every policy lasts as long: with a discount below 1, or a horizon."""
    return model.horizon is not None or model.exact_discount < 1


def gap_of(model: CMDP, optimum: float, values: Floats) -> Floats:
    """By how much the objective falls short, for (…, 1 + d) values in the model's units."""
    return (optimum - values[..., 0]) * model.objective.sign + 0.0


def margins_of(model: CMDP, values: Floats) -> Floats:
    """(…, d): by how much each limit is met, for (…, 1 + d) values in the model's units."""
    return (values * model.posed.signs)[..., 1:] - model.posed.signed_limits
