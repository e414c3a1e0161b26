"""The occupancy LP as matrices (see problem.py), and a candidate from any LP solver's answer to it.

The right-hand side is the start itself, not (1 − γ) times it, and every signal is scaled to size 1: LP solvers'
tolerances are absolute. Nothing here uses the planner, so these methods check it independently.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cmdp_lp.numbers.arrays import Floats, Sparse
from cmdp_lp.problems.problem import Problem
from cmdp_lp.progress import Deadline, Progress
from cmdp_lp.solvers.candidate import Candidate, MethodFailedError


@dataclass(frozen=True, eq=False)
class LinearProgram:
    """Maximise cost·z subject to flow·z = start and bounded·z ≥ limits; z ≥ 0 except its last `free` entries."""

    cost: Floats
    flow: Sparse
    start: Floats
    bounded: Sparse
    limits: Floats
    free: int


@dataclass(frozen=True, eq=False)
class Solution:
    primal: Floats
    flow_duals: Floats  # d(value) / d(start)
    limit_duals: Floats  # −d(value) / d(limits), so 0 or more


Backend = Callable[[LinearProgram, Deadline], Solution | None]


def flow_of(problem: Problem) -> Sparse:
    """(S, pairs): what leaves each state, less what enters it."""
    pairs = problem.pair_count
    leaving = sparse.csr_array((np.ones(pairs), np.arange(pairs), problem.first_pair), (problem.size, pairs))
    return leaving - problem.discount * problem.kernel.T


class OccupancyLP:
    def __init__(self, problem: Problem, deadline: Deadline, backend: Backend) -> None:
        self._problem = problem
        self._deadline = deadline
        self._backend = backend
        self._scale = problem.scales
        self._flow = flow_of(problem)
        self._bounded = sparse.csr_array((problem.payoffs[:, 1:] / self._scale[1:]).T)

    def optimum(self) -> Candidate | None:
        cost = self._problem.payoffs[:, 0] / self._scale[0]
        answer = self._run("optimum", cost, self._flow, self._bounded, free=0)
        return None if answer is None else self._candidate(answer, 1.0, self._scale[0])

    def max_margin(self, rough: bool = False) -> Candidate:
        least = self._scale[1:].min()
        margin = sparse.csr_array(-least / self._scale[1:, None])  # scaled with its rows, or ζ would change
        flow = sparse.hstack([self._flow, sparse.csr_array((self._problem.size, 1))])
        cost = np.append(np.zeros(self._flow.shape[1]), 1.0)
        answer = self._run("Slater constant", cost, flow, sparse.hstack([self._bounded, margin]), free=1)
        if answer is None:
            raise MethodFailedError("the Slater LP, which is always feasible, was not solved")
        return self._candidate(answer, 0.0, least)

    def _run(self, task: str, cost: Floats, flow: Sparse, bounded: Sparse, free: int) -> Solution | None:
        self._deadline.tell(Progress(task, None, "linear program"))
        problem = self._problem
        program = LinearProgram(cost, flow, problem.start, bounded, problem.limits / self._scale[1:], free)
        answer = self._backend(program, self._deadline)
        if answer and not all(np.isfinite(part).all() for part in vars(answer).values()):
            raise MethodFailedError("the LP solver returned NaN")
        return answer

    def _candidate(self, answer: Solution, objective_weight: float, unit: float) -> Candidate:
        problem = self._problem
        weights = np.append(objective_weight, unit * np.maximum(answer.limit_duals, 0.0) / self._scale[1:])
        potential = unit * answer.flow_duals
        greedy = problem.greedy(problem.payoffs @ weights + problem.discount * (problem.kernel @ potential))
        policy = problem.policy_of(np.maximum(answer.primal[: problem.pair_count], 0.0), greedy)
        return Candidate(policy, weights, potential)
