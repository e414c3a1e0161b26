"""The values of a policy or a mixture, from a linear solve whose error is bounded afterwards."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cmdp_lp.arrays import EPS, Floats
from cmdp_lp.certificate import policy_values
from cmdp_lp.model import CMDP
from cmdp_lp.planning.chains import Chains
from cmdp_lp.policy import as_mixture


@dataclass(frozen=True, eq=False)
class Evaluation:
    value: float
    constraint_values: Floats
    margins: Floats  # by how much each constraint is met; negative where it is not
    errors: Floats  # bounds on the error of `value`, then of each constraint value

    @property
    def violation(self) -> float:
        """Minus the least margin, so that positive is bad; 0 without constraints."""
        return 0.0 - float(self.margins.min()) if len(self.margins) else 0.0


def in_model_units(model: CMDP, totals: Floats, errors: Floats) -> Evaluation:
    values = model.signs * totals + 0.0  # adding zero turns -0.0 into 0.0
    return Evaluation(float(values[0]), values[1:], totals[1:] - model.signed_limits, errors)


def evaluate(model: CMDP, policy: Any) -> Evaluation:
    """`policy` is a Policy, a Mixture, an (S, A) array of probabilities, or a list of (weight, array)."""
    mixture, problem = as_mixture(model, policy), model.problem
    chains = Chains(problem)
    totals, errors = np.zeros((2, len(problem.limits) + 1))
    for weight, by_row in zip(mixture.weights, mixture.by_row):
        found = policy_values(chains, by_row[problem.rows])
        totals += weight * found.totals
        errors += weight * (found.errors + EPS * len(mixture) * np.abs(found.totals))
    return in_model_units(model, totals, errors)
