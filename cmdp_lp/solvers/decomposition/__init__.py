"""Column generation in floating point, as a method that proposes candidates."""

from collections.abc import Callable
from functools import cached_property

from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.planning.planner import FloatPlans
from cmdp_lp.progress import Deadline
from cmdp_lp.solvers.candidate import Candidate, MethodFailedError
from cmdp_lp.solvers.decomposition.columns import ColumnGeneration, Outcome
from cmdp_lp.solvers.decomposition.master import FLOATS


class Decomposition:
    def __init__(
        self, planner: FloatPlans, deadline: Deadline, has_rival: Callable[[], bool] = lambda: False
    ) -> None:
        """The first time that it closes a gap slowly, it gives way if it `has_rival`. Asked again, it goes on."""
        self._problem = planner.problem
        self.planner = planner
        self._deadline = deadline
        self._has_rival = has_rival
        self.gave_way = False

    def _gives_way(self) -> bool:
        if self.gave_way:
            return False
        self.gave_way = self._has_rival()
        return self.gave_way

    @cached_property
    def columns(self) -> ColumnGeneration:
        first = self.planner.first_choice(1 / self._problem.scales)
        return ColumnGeneration(self.planner, FLOATS, first, self._deadline, gives_way=self._gives_way)

    def optimum(self) -> Candidate | None:
        outcome = self.columns.optimum(self._problem.limits)
        return None if outcome is None else self._candidate(outcome)

    def max_margin(self, rough: bool = False) -> Candidate:
        return self._candidate(self.columns.max_margin(self._problem.limits, rough))

    def inside(self, room: Floats) -> Candidate:
        """The optimum when each limit is tightened by its `room`."""
        if (outcome := self.columns.optimum(self._problem.limits + room, "feasibility")) is None:
            raise MethodFailedError("the limits leave no room")
        return self._candidate(outcome)

    def _candidate(self, outcome: Outcome) -> Candidate:
        problem = self._problem
        mixture = [(float(weight), column) for weight, column in outcome.played]
        if not mixture:
            raise MethodFailedError("a policy takes too long for floating point")
        if len(mixture) == 1 or not problem.every_policy_ends:  # then only the mixture is judged
            policy = problem.playing(mixture[0][1].choice)
        else:
            choices = [(weight, column.choice) for weight, column in mixture]
            policy = self.planner.blend(choices, outcome.plan.choice)
        return Candidate(policy, outcome.weights, self.planner.potential(outcome.plan, outcome.weights), mixture)
