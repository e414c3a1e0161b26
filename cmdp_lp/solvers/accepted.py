"""A candidate that the certificate has accepted, in the model's own terms."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmdp_lp.certificates.flat import Values
from cmdp_lp.errors import UndecidedError
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Mixture, Policy
from cmdp_lp.model.policy_arrays import as_mixture
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.planning.loops import planner_for
from cmdp_lp.planning.planner import Planner
from cmdp_lp.reductions.reduction import Origins
from cmdp_lp.results import Certificate, Optimum, Slater, Solver
from cmdp_lp.solvers.candidate import Candidate, Column, MethodFailedError
from cmdp_lp.solvers.decomposition.mixtures import mixture_from, split_at_merged
from cmdp_lp.solvers.decomposition.multipliers import clearly_unique
from cmdp_lp.solvers.judgement import Judgement, assured_margins
from cmdp_lp.solvers.least import OptimalMultipliers
from cmdp_lp.solvers.rules import Rung


@dataclass(frozen=True, eq=False)
class Accepted:
    model: CMDP
    rung: Rung
    candidate: Candidate
    judgement: Judgement
    tolerance: float

    def slater(self) -> Slater:
        """Of a candidate for the widest margin."""
        lower = self.judgement.lower
        upper = self.judgement.upper
        margin = float((self.judgement.values.totals[1:] - self.rung.methods.problem.limits).min())
        value = 0.0 if lower <= 0 <= upper else min(margin, upper)
        prices = self.candidate.weights[1:]
        return Slater(value, self._policy_and_values[0], prices / prices.sum(), lower, upper)

    def optimum(self, multipliers: Floats, solver: Solver) -> Optimum:
        problem = self.rung.methods.problem
        judgement = self.judgement
        policy, values = self._policy_and_values
        sign = self.model.objective.sign
        totals = self.model.posed.signs * values.totals + 0.0
        violation = 0.0 - float(assured_margins(problem, values).min()) if len(multipliers) else 0.0
        gap = float(judgement.upper - values.totals[0] + values.errors[0])
        lower, upper = sorted([sign * judgement.lower + 0.0, sign * judgement.upper + 0.0])
        return Optimum(
            model=self.model,
            value=float(totals[0]),
            multipliers=multipliers,
            constraint_values=totals[1:],
            margins=values.totals[1:] - problem.limits,
            errors=values.errors,
            policy=policy,
            certificate=Certificate(gap, violation, lower, upper, judgement.proved),
            method=self.rung.name,
            exact=None,
            unique_multipliers=self.has_unique_multipliers,
            solver=solver,
        )

    @cached_property
    def has_unique_multipliers(self) -> bool:
        methods = self.rung.methods
        if not methods.has_mixtures:
            return bool(self.candidate.unique)
        if methods.fixes_multipliers(self.candidate):
            return True
        limits = methods.problem.limits
        sizes = self.judgement.values.sizes[1:] + np.abs(limits)
        with suppress(MethodFailedError):
            return clearly_unique(self._columns, limits, sizes, self.candidate.weights[1:])
        return False

    def least_multipliers(self) -> Floats:
        """Those with the least sum, or else the candidate's own, if no others can be certified."""
        if self.has_unique_multipliers or not self.rung.methods.has_mixtures:
            return self.candidate.weights[1:]
        return self._optimal_multipliers.least()

    def multiplier_ranges(self) -> list[Interval]:
        return self._optimal_multipliers.ranges()

    @cached_property
    def _optimal_multipliers(self) -> OptimalMultipliers:
        prices = self.candidate.weights[1:]
        return OptimalMultipliers(self.rung.methods, self.judgement.values, prices, self.tolerance)

    @cached_property
    def _columns(self) -> list[tuple[float, Column]]:
        return self.rung.methods.columns_of(self.candidate)

    def mixture(self) -> Mixture:
        methods = self.rung.methods
        if not methods.has_mixtures:
            return as_mixture(self.model, self._policy_and_values[0])
        return mixture_from(self.model.posed.decisions, methods.form, methods.problem, self._columns)

    def mixture_size(self) -> int:
        """Without the mixture's rows, which over a long horizon take far more memory than the solve."""
        return len(self._columns if self.rung.methods.has_mixtures else self.mixture())

    @cached_property
    def _policy_and_values(self) -> tuple[Policy | Mixture, Values]:
        """One policy stands for a mixture if it can."""
        form = self.rung.methods.form
        decisions = self.model.posed.decisions
        values = self.judgement.values
        if form.every_policy_ends or not self.candidate.mixture:
            if not self.rung.methods.problem.is_stationary(self.candidate.policy):
                return self._split()
            return Policy(decisions, form.lift(self.candidate.policy)), values
        mixture = self.mixture()
        if len(mixture) == 1:
            return Policy(decisions, mixture.by_row[0]), values
        if self.rung.name == "interior":  # it has tried a stationary policy first
            return mixture, values
        with suppress(UndecidedError, FloatingPointError):
            choices = [column.choice for _, column in self._columns]
            blend = form.tabulated().blend(mixture.weights, choices, _visits)
            if own := self._same_values(np.ones(1), blend[None]):
                return Policy(decisions, blend), own
        return mixture, values

    def _split(self) -> tuple[Mixture, Values]:
        """For a policy that tosses a coin, once, for whether to leave an end component."""
        methods = self.rung.methods
        assert isinstance(methods.planner, Planner)
        parts = split_at_merged(methods.planner, self.candidate.policy)
        weights = np.array([weight for weight, _ in parts])
        weights /= weights.sum()
        by_row = np.array([methods.form.lift(part) for _, part in parts])
        with suppress(UndecidedError):
            if own := self._same_values(weights, by_row):
                return Mixture(self.model.posed.decisions, weights, by_row), own
        raise MethodFailedError("no mixture of the model's policies was found that does the same")

    def _same_values(self, weights: Floats, policies: Floats) -> Values | None:
        """Those of a mixture of the model's policies, if they are the candidate's to well within the tolerance."""
        values = self.judgement.values
        own = self.rung.methods.form.values(weights, policies)
        difference = np.abs(own.totals - values.totals) + own.errors
        return own if (difference <= self.tolerance / 10 * values.sizes + values.errors).all() else None


def _visits(origins: Origins, choice: Ints) -> Floats:
    return planner_for(origins.problem).visits(origins.problem.playing(choice))
