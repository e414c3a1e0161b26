"""V = lim (1/T) E Σ_{t < T} x(s_t, a_t), for any number of recurrent classes, periodic or not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmdp_lp.certificates.averages import AverageBounds
from cmdp_lp.criteria.criterion import Criterion
from cmdp_lp.forms.looping import LoopingForm
from cmdp_lp.numbers.arrays import Bools, Floats
from cmdp_lp.problems.problem import Problem, StepTables
from cmdp_lp.reductions.end_components import closed_classes, end_components
from cmdp_lp.reductions.quotient import Quotient, average_quotient


@dataclass(frozen=True, eq=False)
class Average(Criterion):
    is_total: Bools  # (1 + d,): the chances, which are summed and not averaged

    @property
    def mass(self) -> float:
        return 1.0

    def pose(self, steps: Sequence[StepTables], start: Floats, limits: Floats) -> LoopingForm:
        (step,) = steps
        problem = Problem(step.first_pair, step.kernel, 1.0, step.paid, limits, start, math.inf)
        return _AverageLoops(problem, self.is_total)


class _AverageLoops(LoopingForm):
    _bounds = AverageBounds

    def __init__(self, original: Problem, is_total: Bools) -> None:
        super().__init__(original)
        self._is_total = is_total

    @cached_property
    def quotient(self) -> Quotient:
        problem = self.original
        reached = problem.reached_pairs()
        return average_quotient(problem, reached, end_components(problem, reached), self._is_total)

    def chain_of(self, played: Bools) -> tuple[Quotient, Bools]:
        problem = self.original
        played = problem.reached_pairs(played)
        chain = average_quotient(problem, played, closed_classes(problem, played), self._is_total)
        return chain, np.zeros(len(self._is_total), bool)
