"""Confidence bounds on a policy's gap and violation, which stay valid however the samples are chosen."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from cmdp_lp import Policy
from cmdp_lp.confidence import needs
from cmdp_lp.confidence.assessment import Assessment
from cmdp_lp.confidence.bounds import ConfidenceBounds, Goal, with_probability
from cmdp_lp.confidence.ceilings import lowest_ceiling
from cmdp_lp.confidence.evidence import Evidence, Region
from cmdp_lp.confidence.floors import FINE, Floor, best_floor, floor_of
from cmdp_lp.confidence.proposals import Proposal
from cmdp_lp.model.cmdp import with_kernels
from cmdp_lp.numbers.arrays import Floats, Sparse, offsets_of
from primal_dual.simulators.simulator import Simulator
from primal_dual.simulators.task import outline, staying_put

_ROUGH = 0.05  # of a floor's width


class SampledBounds:
    """The samples so far, and the best policy that they prove. Arrays have an entry for each pair that exists.

    The loops that a reader gave to absorbing states are `known`, and need no samples. Call `sample` first.
    """

    def __init__(self, simulator: Simulator, rng: np.random.Generator) -> None:
        self._simulator = simulator
        self._rng = rng
        self._goal = Goal(simulator.settings.epsilon, simulator.settings.allowed_violation)
        self._model = outline(simulator.task)
        self._stages = self._model.posed.steps[: len(self._model.dynamics.stages)]
        self._ends = offsets_of(np.array([len(stage.added) for stage in self._stages]))[1:-1]
        self._counts = [sparse.csr_array(stage.kernel.shape) for stage in self._stages]
        self._rounds = 0
        self.known = np.concatenate([stage.added | simulator.known_model for stage in self._stages])
        self.draws = np.zeros(len(self.known))
        self.shortage = np.inf  # about how many times as many draws the goal needs
        self.confidence = with_probability(simulator.delta)  # the start of a sentence about the bounds

    def sample(self, more: Floats) -> None:
        """Draw that many more next states of each pair, and bound again."""
        self._rounds += 1
        self.draws = self.draws + more
        for step, wanted in enumerate(np.split(more, self._ends)):
            if wanted.any():
                self._counts[step] = self._counts[step] + self._simulator._tallies(step, wanted, self._rng)
        region = Region.of(self.evidence())
        if self._rounds == 1:
            empirical = Proposal.optimal_in(region.model)
            self._found = self._assessed(region, floor_of(region, empirical.policy), empirical.weights)
        else:
            last = self._found
            first = floor_of(region, last.floor.policy, near=last.floor)
            self._found = self._assessed(region, first, last.ceiling.weights)

    def _assessed(self, region: Region, first: Floor, weights: Floats) -> Assessment:
        """Far from the goal, closer searches could change neither the verdict nor much of the next draws."""
        allowed = self._goal.violation
        precision = float(np.clip((self.shortage - 1) / 100, FINE, _ROUGH))
        floor = best_floor(region, first, allowed, precision)
        target = floor.totals[0] + self._goal.gap if floor.excess(allowed) <= 0 else -np.inf
        return Assessment(region, self._goal, floor, floor, lowest_ceiling(region, weights, floor, target))

    def is_settled(self) -> bool:
        """The bounds meet the run's goal, or prove that no policy is feasible."""
        return self._found.settled

    def next_draws(self, growth: Callable[[float], float]) -> Floats:
        """Those that narrow the bounds most, and multiply the total by `growth` of the `shortage`."""
        widths = needs.widths(self._found)
        self.shortage = needs.shortage(self._found, widths)
        return needs.next_draws(self._found.region.evidence.draws, widths, growth(self.shortage))

    def policy(self) -> Policy:
        return Policy(self._found.region.model.posed.decisions, self._found.floor.policy)

    def bounds(self) -> ConfidenceBounds:
        """Of `policy`. Those on the optimum need a feasible policy and a close ceiling, which a round may lack."""
        found = self._found
        if found.floor.excess() > 0:
            found = replace(found, witness=best_floor(found.region, found.floor, 0.0))
        if not found.settled:
            found = replace(found, ceiling=lowest_ceiling(found.region, found.ceiling.weights, found.floor))
        return found.bounds_of(found.floor)

    def evidence(self) -> Evidence:
        """The empirical model, with each pair's draws and its share of δ."""
        model = self._model
        if not self._simulator.known_model:
            model = with_kernels(model, [self._frequencies(step) for step in range(len(self._stages))])
        risk = self._simulator.delta / max(int(np.count_nonzero(~self.known)), 1)
        return Evidence(model, np.where(self.known, np.inf, self.draws), risk)

    def _frequencies(self, step: int) -> Sparse:
        """A pair without draws stays put."""
        draws = np.split(self.draws, self._ends)[step]
        loops = staying_put(self._stages[step].pair_state, len(self._model.states), 1.0)
        loops.data *= draws == 0
        kernel = self._counts[step] + loops
        kernel.sort_indices()
        kernel.data /= np.repeat(np.maximum(draws, 1.0), np.diff(kernel.indptr))
        return kernel
