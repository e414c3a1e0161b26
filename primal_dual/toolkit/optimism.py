"""What the optimistic learners share: the counts of their episodes, and the interval planner on tables."""

import math
from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp.confidence.interval_mdp import IntervalMDP, IntervalRows
from cmdp_lp.inputs import limits
from cmdp_lp.numbers.arrays import Bools, Floats, offsets_of
from primal_dual.simulators.simulator import Simulator

if TYPE_CHECKING:
    from cmdp_lp.confidence.optimism import OptimisticOptimum

_INFEASIBLE = "No model within the intervals met the limits, so the policy is the one that violates them least."


class Experience:
    """For each step, state and action: the visits n, and P̂ with its radius, which have one more axis.

    The radius is Efroni et al.'s: bonus · (2√(P̂(1 − P̂)L/n) + 14L/(3n)), with L = log(6SAHK/δ) for K `episodes`.
    A pair that was never visited has P̂ = 0 and radius 0. A known model is its own P̂, from infinitely many visits.
    """

    def __init__(self, simulator: Simulator, rng: np.random.Generator, episodes: int, bonus: float) -> None:
        task = simulator.task
        limits.require_within("entries in a dense P", task.kernel_size, limits.DENSE_ENTRIES // 10)
        self._simulator = simulator
        self._rng = rng
        self._episodes = episodes
        self._bonus = bonus
        self.visits = np.full(task.shape, np.inf if simulator.known_model else 0.0)
        self.radii = np.zeros((*task.shape, len(task.states)))
        self._counts = np.zeros_like(self.radii)
        self.kernel = simulator.transitions(1, rng) if simulator.known_model else np.zeros_like(self.radii)

    def play(self, policy: Floats) -> None:
        if self._simulator.known_model:
            return
        states, actions, _ = self._simulator.episode(policy, self._rng)
        played = np.arange(len(actions)), states[:-1], actions
        self._counts[*played, states[1:]] += 1
        self.visits[played] += 1
        visits = self.visits[played][:, None]
        self.kernel[played] = self._counts[played] / visits
        if self._bonus:
            self.radii[played] = self._radius(self.kernel[played], visits)

    def _radius(self, kernel: Floats, n: Floats) -> Floats:
        L = math.log(6 * self.visits.size * self._episodes / self._simulator.delta)
        radii: Floats = 2 * np.sqrt(kernel * (1 - kernel) * L / n) + 14 * L / (3 * n)
        return self._bonus * radii


class OptimisticPlanner:
    """Plans over every P within `radii` of `kernel`. A pair whose row of `kernel` is 0 may lead anywhere.

    `precision` is relative to the values.
    """

    def __init__(self, simulator: Simulator, precision: float = 1e-9) -> None:
        self._simulator = simulator
        self._task = task = simulator.task
        self._precision = precision
        self._first_pair = offsets_of(task.available.sum(axis=-1).ravel())
        self._start = IntervalRows.exactly(task.initial)
        self._latest: OptimisticOptimum | None = None

    def constrained(self, kernel: Floats, radii: Floats, payoffs: Floats) -> Floats:
        """The policy that solves the extended LP, or else the one whose least margin is greatest.

        The run has a note for as long as the latest is of the second kind.
        """
        from cmdp_lp.confidence.optimism import optimistic_optimum

        by_pair = payoffs[:, self._task.available].T
        mdp = self._intervals(kernel, radii)
        self._latest = optimistic_optimum(mdp, by_pair, self._task.limits, self._latest, self._precision)
        notes = self._simulator.record.notes
        if _INFEASIBLE in notes:
            notes.remove(_INFEASIBLE)
        if not self._latest.feasible:
            notes.append(_INFEASIBLE)
        return self._table(self._latest.policy)

    def unconstrained(self, kernel: Floats, radii: Floats, payoff: Floats) -> tuple[Floats, Floats]:
        """The best policy for one table of payoffs, and its occupancy under the P that is best for it."""
        from cmdp_lp.confidence.planner import best_case, occupancy

        mdp = self._intervals(kernel, radii)
        best = best_case(mdp, payoff[self._task.available], precision=self._precision)
        return self._table(best.policy), self._table(occupancy(mdp, best))

    def _intervals(self, kernel: Floats, radii: Floats) -> IntervalMDP:
        task = self._task
        size = len(task.states)
        seen: Bools = kernel.sum(axis=-1) > 0
        centres = kernel[seen]
        widths = radii[seen]
        possible = centres + widths > 0
        lengths = np.zeros(task.shape, np.int64)
        lengths[seen] = possible.sum(axis=1)
        centres = centres[possible]
        widths = widths[possible]
        moves = IntervalRows(
            first_entry=offsets_of(lengths[task.available]),
            target=np.broadcast_to(np.arange(size), possible.shape)[possible],
            low=np.maximum(centres - widths, 0.0),
            high=np.minimum(centres + widths, 1.0),
            elsewhere=1.0 - seen[task.available],
        )
        return IntervalMDP(size, self._first_pair, moves, self._start, task.discount, task.horizon)

    def _table(self, by_pair: Floats) -> Floats:
        table = np.zeros(self._task.shape)
        table[self._task.available] = by_pair
        return table
