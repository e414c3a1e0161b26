"""Policy iteration among the admissible policies of a looping problem."""

import math
from dataclasses import replace

import numpy as np

from cmdp_lp.linalg.average_chains import AverageChain, AverageChains, PreciseAverageChain
from cmdp_lp.numbers.arrays import Bools, Floats, Ints
from cmdp_lp.planning.planner import Plan, Planner
from cmdp_lp.problems.looping import AverageProblem, LoopingProblem
from cmdp_lp.problems.problem import Problem

_MOST_PASSED_OVER = 100


class LoopPlanner(Planner):
    """As it stands, for totals."""

    problem: LoopingProblem

    @property
    def may_mix_fast(self) -> bool:
        return False

    def first_choice(self, weights: Floats) -> Ints:
        return self.problem.first_choice(self.problem.compact_payoffs @ weights)

    def improve(self, plan: Plan, weights: Floats) -> tuple[Ints, float]:
        choice, _ = super().improve(plan, weights)
        if (choice != plan.choice).any():
            choice = self.problem.admissible(choice, plan.choice, self.problem.compact_payoffs @ weights)
        return choice, math.inf


class AveragePlanner(LoopPlanner):
    """With each component's average held at the plan's, a policy is improved as for totals."""

    problem: AverageProblem

    def __init__(self, problem: AverageProblem, *, totals_only: bool = False) -> None:
        super().__init__(problem, totals_only=totals_only)
        self._moves = problem.moves
        self._average_chains = AverageChains(problem)
        self._evaluated: Plan | None = None

    @property
    def may_mix_fast(self) -> bool:
        return self._average_chains.settled.method == "sweeps"

    def chain_of(self, policy: Floats) -> PreciseAverageChain:
        return PreciseAverageChain(self._average_chains, policy)

    def _new_chain(self, choice: Ints) -> AverageChain:
        return AverageChain(self._average_chains, self.problem.playing(choice))

    def _average_chain_at(self, choice: Ints) -> AverageChain:
        chain = self._chain_at(choice)
        assert isinstance(chain, AverageChain)
        return chain

    def evaluate(self, choice: Ints, near: Plan | None = None) -> Plan:
        """`improve` has mostly done so already."""
        if self._evaluated is None or (self._evaluated.choice != choice).any():
            self._evaluated = super().evaluate(choice, near)
            if self._average_chain_at(choice).is_slow:
                self._evaluated = replace(self._evaluated, totals=self.follow(choice)[1])
        return self._evaluated

    def improve(self, plan: Plan, weights: Floats) -> tuple[Ints, float]:
        """It passes over policies whose chains are split, as in a queue that is stuck when empty and when full."""
        for _ in range(_MOST_PASSED_OVER):
            choice, _ = super().improve(plan, weights)
            if (choice == plan.choice).all():
                break
            plan = self.evaluate(choice, plan)
            if not self._average_chain_at(choice).is_split:
                break
        return choice, math.inf

    def _reward(self, weights: Floats, values: Floats) -> Floats:
        return np.asarray(self.problem.compact_payoffs @ weights + self.problem.resets @ values)

    def _weighted(self, plan: Plan, weights: Floats) -> tuple[Floats, Floats]:
        values, magnitude = super()._weighted(plan, weights)
        magnitude[self.problem.first_settled :] += magnitude[self.problem.anchor]
        return values, 4 * magnitude  # these chains are solved a little less accurately

    def _where_better(self, other: Plan, plan: Plan, weights: Floats, values: Floats, threshold: Floats) -> Bools:
        """The biases of policies with different averages cannot be compared, so a component is taken whole."""
        anchor = self.problem.anchor
        rises = self.potential(other, weights) - self.potential(plan, weights)
        return np.append(np.zeros(self.problem.first_settled, bool), rises[anchor] > threshold[anchor])


def loop_planner(problem: LoopingProblem, *, totals_only: bool = False) -> LoopPlanner:
    if isinstance(problem, AverageProblem):
        return AveragePlanner(problem, totals_only=totals_only)
    return LoopPlanner(problem, totals_only=totals_only)


def planner_for(problem: Problem) -> Planner:
    return loop_planner(problem) if isinstance(problem, LoopingProblem) else Planner(problem)
