"""The LP of a looping problem. It proposes a mixture: a stationary optimum need not exist."""

from dataclasses import replace

from cmdp_lp.planning.planner import Planner
from cmdp_lp.progress import Deadline
from cmdp_lp.solvers.candidate import Candidate
from cmdp_lp.solvers.decomposition.mixtures import mixture_with_flows
from cmdp_lp.solvers.lp.occupancy import Backend, OccupancyLP, Solution


class MixingLP(OccupancyLP):
    """The LP's flows, taken apart into deterministic policies."""

    def __init__(self, planner: Planner, deadline: Deadline, backend: Backend) -> None:
        super().__init__(planner.problem, deadline, backend)
        self._planner = planner

    def _candidate(self, answer: Solution, objective_weight: float, unit: float) -> Candidate:
        candidate = super()._candidate(answer, objective_weight, unit)
        problem = self._planner.problem
        flows = answer.primal[: problem.pair_count]
        mixture = mixture_with_flows(self._planner, flows, problem.limits, widest=not objective_weight)
        return replace(candidate, mixture=mixture)
