"""What the tabular claims measure, in unit scale: policies on both models, and the optima."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmdp_lp import Mixture, Optimum
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.numbers.intervals import Interval, between, greatest
from primal_dual.descent.accounting import Account
from primal_dual.descent.recipes import Parameters, planned_parameters
from primal_dual.descent.regions import planning_loss
from primal_dual.registry import find_learner
from primal_dual.simulators.slater import NoMarginError
from verify.claims.case import Case, NoRunError, optimal_value
from verify.claims.findings import Finding, Premise
from verify.claims.returned import sampling_error
from verify.claims.supplements import derives_parameters_of
from verify.papers.buckley.prescription import Prescription

MODEL_BASED = ("model-based",)
RECIPE_LEARNERS = ("model-based", "plug-in")


@dataclass(frozen=True)
class PolicyValues:
    """Of one policy. Each list has r_p and then every c_i."""

    empirical: list[Interval]
    error: list[Interval]  # V − V̂
    bonus: Interval  # V_{r_p} − V_r, under P

    @property
    def true(self) -> list[Interval]:
        return [value + error for value, error in zip(self.empirical, self.error)]

    @property
    def reward_deviation(self) -> Interval:
        return abs(self.error[0])

    @property
    def constraint_deviation(self) -> Interval:
        return greatest(map(abs, self.error[1:]))


def shortfall(limits: Floats, values: list[Interval]) -> Interval:
    """The greatest violation of `limits` by `values`, which begin with the reward's."""
    return greatest(limit - value for limit, value in zip(limits, values[1:]))


class Setup:
    """Algorithm 1's parameters, as a run used them or would. The conditions of the claims need no more."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.parameters = _parameters(case)
        self.formulas = Prescription(case, {})
        self.d = len(case.model.constraints)
        self.h = float(self.formulas.h)
        self.cap = float(self.parameters.U)
        self.omega = float(self.parameters.omega)
        self.shift = float(self.parameters.shift)
        self.eps_opt = float(self.parameters.eps_opt)
        self.epsilon = case.epsilon / case.scale.largest_span
        # Of a run's accuracy, which at a theorem's own constants can be below the usual tolerance.
        self.tolerance = min(1e-9, 1e-4 * self.eps_opt)


def _parameters(case: Case) -> Parameters:
    if case.planned is None:
        details = case.run.details
        return details.parameters if isinstance(details, Account) else case.details(Parameters)
    try:
        return planned_parameters(case.model, case.settings, case.given_parameters)
    except NoMarginError as error:
        raise NoRunError(str(error)) from None


@derives_parameters_of(*RECIPE_LEARNERS)
def _as_the_recipe_gives(case: Case) -> dict[str, object]:
    found = setup(case).parameters.to_json()
    return {name: value for name, value in found.items() if name in find_learner(case.algorithm).parameters}


class Facts(Setup):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.true = case.in_unit_scale
        self.empirical = self.true.empirical
        true_problem = self.true.model.posed.form.original
        self.problem = self.empirical.model.posed.form.original  # the empirical one
        self._offsets = np.abs(case.scale.offsets) / case.scale.spans
        self.noise = self.problem.payoffs[:, 0] - true_problem.payoffs[:, 0]
        payoffs = np.column_stack([self.problem.payoffs, self.noise])
        self.evaluators = [Evaluator(replace(each, paid=payoffs)) for each in (true_problem, self.problem)]

    def unless_rounding(self, finding: Finding, factor: float = 1.0) -> Finding:
        """The theorems assume exact planning, so a miss that its rounding could explain is left undecided.

        A loss in the Lagrangian passes to the gap as it is, and to a violation divided by κ; `factor` says which.
        """
        walk = self.account.walk
        mean_prices = walk.sums.sum() / walk.time + walk.net.multipliers(walk.point).sum()
        loss = (planning_loss(self.problem) + 4 * EPS * self.h * self._offsets.max()) * (1 + mean_prices)
        if finding.met is False and finding.excess <= factor * loss:
            resolved = Premise("a bound that floating point resolves", None)
            return replace(finding, premises=[*finding.premises, resolved])
        return finding

    @property
    def account(self) -> Account:
        return self.case.details(Account)

    def values(self, policy: Mixture) -> PolicyValues:
        true, empirical = (each.intervals(policy.by_row, policy.weights) for each in self.evaluators)
        errors = [one - other for one, other in zip(true, empirical)]
        if self.parameters.N is None:
            errors = [Interval.of(0.0)] * len(errors)
        return PolicyValues(empirical[:-1], errors[:-1], true[-1])

    @cached_property
    def returned(self) -> PolicyValues:
        return self.values(self.case.run.policy)

    @cached_property
    def mixture(self) -> PolicyValues:
        """π̄. If it was not counted out, the simulation lemma bounds its errors, as it does any policy's."""
        if self.case.run.accounting == "exact":
            return self.returned
        bonus = Interval(self.h * self.noise.min(), self.h * self.noise.max())
        errors = sampling_error(self.true.model, self.empirical.model, self.problem.payoffs)
        return PolicyValues(self.account.values, between(-errors, errors), bonus)

    @cached_property
    def optimal(self) -> PolicyValues:
        """π*, of the true CMDP."""
        return self.values(self.true.optimum.policy.as_mixture())

    def lp_tolerance(self, optimum: Optimum) -> float:
        """Optima are certified relative to what they accumulate, and the run's values lose digits to offsets."""
        return 2e-9 * self.h * float(np.append(1.0, optimum.multipliers) @ (1 + self._offsets))

    def optimisation_errors(self, empirical: list[Interval]) -> tuple[Interval, Interval]:
        """The gap and the violation on the empirical CMDP."""
        gap = optimal_value(self.empirical.optimum) - empirical[0]
        return gap, shortfall(self.problem.limits, empirical)


def setup(case: Case) -> Setup:
    return case.shared(Setup)


def facts(case: Case) -> Facts:
    return case.shared(Facts)
