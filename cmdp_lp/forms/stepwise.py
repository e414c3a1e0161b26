"""A horizon, taken step by step with each distinct step's tables stored once.

Whatever needs all pairs at all steps, as the LP, exact arithmetic and the learners do, gets the unrolled problem,
which has one layer of states for each step. The compiled passes are imported only when they are run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from cmdp_lp.certificates.flat import Bounds, Values, mixture_values
from cmdp_lp.forms.flat import FlatForm
from cmdp_lp.forms.form import Form, Regrets
from cmdp_lp.inputs.limits import require_unrollable
from cmdp_lp.numbers.arrays import Bools, Floats, Scalars, Sparse, joined_offsets, offsets_of
from cmdp_lp.planning.planner import FloatPlans
from cmdp_lp.problems.problem import Problem, StepTables, Stepwise
from cmdp_lp.reductions.reduction import Reduction


@dataclass(frozen=True, eq=False)
class StepwiseForm(Form):
    steps: Sequence[StepTables]
    start: Floats
    limits: Floats
    discount: float
    duration: float

    @cached_property
    def layout(self) -> Stepwise:
        distinct = list(dict.fromkeys(self.steps))
        first_state = {step: place * len(self.start) for place, step in enumerate(distinct)}
        kernels = [step.kernel for step in distinct]
        return Stepwise(
            first_pair=joined_offsets([step.first_pair for step in distinct]).astype(np.int64),
            kernel=kernels[0] if len(kernels) == 1 else sparse.vstack(kernels, format="csr"),
            discount=self.discount,
            paid=np.concatenate([step.payoffs for step in distinct]),
            limits=self.limits,
            start=self.start,
            duration=self.duration,
            first_state=np.array([first_state[step] for step in self.steps]),
        )

    @cached_property
    def original(self) -> Problem:
        steps = self.steps
        require_unrollable(step.kernel.nnz for step in steps)
        size = len(self.start)
        return Problem(
            first_pair=joined_offsets([step.first_pair for step in steps]),
            kernel=_unrolled(steps, size),
            discount=self.discount,
            paid=np.concatenate([step.payoffs for step in steps]),
            limits=self.limits,
            start=np.pad(self.start, (0, size * (len(steps) - 1))),
            duration=self.duration,
            layers=size * np.arange(len(steps) + 1),
        )

    @cached_property
    def _flat(self) -> FlatForm:
        return FlatForm(self.original)

    def tabulated(self) -> FlatForm:
        return self._flat

    def reduced(self) -> Reduction:
        return self._flat.reduced()

    @cached_property
    def nonzeros(self) -> int:
        return sum(int(step.kernel.nnz) for step in self.steps)

    @property
    def live(self) -> Bools:
        return np.ones(self.layout.points, bool)

    def values(self, weights: Floats, policies: Floats, guesses: Floats | None = None) -> Values:
        from cmdp_lp.certificates.stepwise import StepBounds

        return mixture_values(StepBounds(self.layout), weights, policies)

    def occupancy(self, weights: Floats, policies: Floats) -> Floats:
        occupancy = np.zeros(policies.shape[1])
        first_row = offsets_of(np.array([len(step.payoffs) for step in self.steps]))
        for weight, policy in zip(weights, policies):
            visits = weight * self.start
            for step, low, high in zip(self.steps, first_row, first_row[1:]):
                flows = visits[step.pair_state] * policy[low:high]
                occupancy[low:high] += flows
                visits = self.discount * (flows @ step.kernel)
        return occupancy

    def reached(self, policy: Scalars) -> Bools:
        from cmdp_lp.certificates.stepwise import reached

        return reached(self.layout, policy)

    def regrets(self, weights: Floats) -> Regrets:
        values = np.zeros(len(self.start))
        sizes = np.zeros(len(self.start))
        regrets = []
        for step in reversed(self.steps):
            q_values = step.payoffs @ weights + self.discount * (step.kernel @ values)
            values = np.maximum.reduceat(q_values, step.first_pair[:-1])
            regrets.append(values[step.pair_state] - q_values)
            terms = np.abs(step.payoffs) @ weights + self.discount * (step.kernel @ sizes)
            sizes = np.maximum.reduceat(np.where(regrets[-1] == 0, terms, 0.0), step.first_pair[:-1])
        return Regrets(np.concatenate(regrets[::-1]), float(self.start @ sizes))

    def planning(self) -> tuple[FloatPlans, Bounds]:
        from cmdp_lp.certificates.stepwise import StepBounds
        from cmdp_lp.forms.step_planner import StepPlanner

        bounds = StepBounds(self.layout)
        return StepPlanner(bounds), bounds

    def lift(self, policy: Scalars) -> Scalars:
        return policy


def _unrolled(steps: Sequence[StepTables], size: int) -> Sparse:
    """Each step's kernel leads into the next layer, and the last step leads nowhere."""
    moving = [step.kernel for step in steps[:-1]]
    ending = np.zeros(len(steps[-1].payoffs), int)
    lengths = np.concatenate([*(np.diff(kernel.indptr) for kernel in moving), ending])
    data = np.concatenate([np.zeros(0), *(kernel.data for kernel in moving)])
    later = (kernel.indices.astype(np.int32) + size * (step + 1) for step, kernel in enumerate(moving))
    indices = np.concatenate([np.zeros(0, np.int32), *later])
    parts = data, indices, offsets_of(lengths).astype(np.int32)
    return sparse.csr_array(parts, shape=(len(lengths), size * len(steps)))
