"""One table in which every policy ends: a discount, a short horizon, or totals with no loops."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cmdp_lp.certificates.flat import Bounds, ChainBounds, Values
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.forms.form import Followed, Regrets, TableForm, VisitsOf
from cmdp_lp.numbers.arrays import Floats, Ints, Scalars
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problems.problem import Problem
from cmdp_lp.reductions.reduction import Origins, Reduction


class FlatForm(TableForm):
    def __init__(self, original: Problem, reduction: Reduction | None = None) -> None:
        """Without a `reduction`, the points that no policy reaches are left out."""
        super().__init__(original)
        self._reduction = reduction

    def reduced(self) -> Reduction:
        if self._reduction is None:
            self._reduction = Reduction.of(self.original, self.original.reached_pairs())
        return self._reduction

    @cached_property
    def origins(self) -> Origins:
        return self.reduced().origins()

    def values(self, weights: Floats, policies: Floats, guesses: Floats | None = None) -> Values:
        reduction = self.reduced()
        guesses = None if guesses is None else guesses.take(reduction.states, axis=1)
        return Evaluator(reduction.problem).certified(reduction.project(policies), weights, guesses)

    def occupancy(self, weights: Floats, policies: Floats) -> Floats:
        reduction = self.reduced()
        evaluator = Evaluator(reduction.problem)
        occupancy = np.zeros(len(reduction.pairs))
        for weight, policy in zip(weights, reduction.project(policies)):
            occupancy += weight * evaluator.occupancy(policy)
        return reduction.lift_occupancy(occupancy)

    def following(self, policy: Scalars) -> Followed:
        return Followed(self.origins, self.reduced().project(policy), np.zeros(len(self.problem.scales), bool))

    def regrets(self, weights: Floats) -> Regrets:
        planner = Planner(self.problem)
        plan = planner.optimise(weights)
        by_row = self.reduced().lift_occupancy(-planner.advantages(plan) @ weights)
        return Regrets(by_row, float(np.abs(plan.totals) @ weights))

    def planning(self) -> tuple[Planner, Bounds]:
        planner = Planner(self.problem, totals_only=True)
        return planner, ChainBounds(planner.chains)

    def lift(self, policy: Scalars) -> Scalars:
        return self.reduced().lift(policy)

    def blend(self, weights: Scalars, choices: Sequence[Ints], visits_of: VisitsOf) -> Scalars:
        first = choices[0]
        policy = np.zeros(self.problem.pair_count, weights.dtype)
        policy[first] = 1
        disputed = np.flatnonzero(np.any([choice != first for choice in choices], axis=0))
        if not len(disputed):
            return self.lift(policy)
        visits = [visits_of(self.origins, choice)[disputed] * weight for weight, choice in zip(weights, choices)]
        for state, shares in zip(disputed, np.array(visits).T):
            if (total := shares.sum()) > 0:
                policy[first[state]] = 0
                for share, choice in zip(shares, choices):
                    policy[choice[state]] += share / total
        return self.lift(policy)
