"""V = E Σ_t γ^t x(s_t, a_t), for γ < 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from cmdp_lp.criteria.criterion import Criterion
from cmdp_lp.forms.flat import FlatForm
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.problems.problem import Problem, StepTables


@dataclass(frozen=True)
class Discounted(Criterion):
    discount: Fraction

    @property
    def mass(self) -> float:
        return float(1 / (1 - self.discount))

    def pose(self, steps: Sequence[StepTables], start: Floats, limits: Floats) -> FlatForm:
        (step,) = steps
        duration = 1 / max(float(1 - self.discount), 1e-300)
        discount = float(self.discount)
        return FlatForm(Problem(step.first_pair, step.kernel, discount, step.paid, limits, start, duration))
