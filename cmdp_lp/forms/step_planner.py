"""Planning over a horizon: a pass backwards finds the best policy, and one forwards its values."""

from collections.abc import Sequence

import numpy as np

from cmdp_lp.certificates.stepwise import StepBounds, Steps, steps_of
from cmdp_lp.linalg.compiled import compiled
from cmdp_lp.linalg.sweeps import read_only
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.planning.planner import Plan
from cmdp_lp.progress import checkpoint


class StepPlanner:
    """Its plans have totals, but no values for each state: a pass that needs those finds them again."""

    def __init__(self, bounds: StepBounds) -> None:
        self.problem = bounds.problem
        self._bounds = bounds
        self._steps = steps_of(bounds.problem)

    def first_choice(self, weights: Floats) -> Ints:
        return self._bounds.best_response(weights / weights[0])[0]

    def evaluate(self, choice: Ints, near: Plan | None = None) -> Plan:
        problem = self.problem
        flows = np.zeros(problem.pair_count)
        self._add_flows(choice, 1.0, flows, np.zeros_like(problem.shifts))
        return Plan(choice, np.zeros((0, len(problem.scales))), flows @ problem.payoffs)

    def improve(self, plan: Plan, weights: Floats) -> tuple[Ints, float]:
        return self._bounds.best_response(weights)

    def potential(self, plan: Plan, weights: Floats) -> Floats:
        return np.zeros(0)

    def blend(self, mixture: Sequence[tuple[float, Ints]], otherwise: Ints) -> Floats:
        policy = np.zeros(self.problem.policy_size)
        for weight, choice in mixture:
            self._add_flows(choice, weight, policy, self.problem.shifts)
        _normalise(self._steps, policy, read_only(otherwise))
        return policy

    def _add_flows(self, choice: Ints, weight: float, flows: Floats, shifts: Ints) -> None:
        checkpoint("evaluating a policy")
        _follow(self._steps, read_only(choice), weight * self.problem.start, flows, shifts)


@compiled
def _follow(steps: Steps, choice: Ints, visits: Floats, flows: Floats, shifts: Ints) -> None:
    """From the `visits` at step 0, add each step's visits to a pair to flows[pair + shifts[step]]."""
    indptr, indices, data, discount, first_pair, first_state, extents, _ = steps
    size = len(visits)
    following = np.zeros(size)
    for step in range(len(first_state)):
        for state in range(extents[step]):
            if visits[state] > 0:
                pair = first_pair[first_state[step] + state] + choice[step * size + state]
                flows[pair + shifts[step]] += visits[state]
                flow = discount * visits[state]
                visits[state] = 0.0
                for entry in range(np.uint64(indptr[pair]), np.uint64(indptr[pair + 1])):
                    following[indices[entry]] += flow * data[entry]
        visits, following = following, visits


@compiled
def _normalise(steps: Steps, flows: Floats, otherwise: Ints) -> None:
    """Flows become probabilities. A state without any plays as the choice `otherwise` does."""
    _, _, _, _, first_pair, first_state, _, shifts = steps
    size = len(otherwise) // len(first_state)
    for step in range(len(first_state)):
        for state in range(size):
            low = first_pair[first_state[step] + state] + shifts[step]
            high = first_pair[first_state[step] + state + 1] + shifts[step]
            visits = 0.0
            for row in range(low, high):
                visits += flows[row]
            if visits > 0:
                for row in range(low, high):
                    flows[row] /= visits
            else:
                flows[low + otherwise[step * size + state]] = 1.0
