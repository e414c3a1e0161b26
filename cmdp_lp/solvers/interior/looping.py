"""The interior-point method for totals with loops, and for averages. The LP is the same, but not its reading."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cmdp_lp.numbers.arrays import Bools, Floats, Ints
from cmdp_lp.problems.looping import AverageProblem, LoopingProblem
from cmdp_lp.solvers.candidate import Candidate
from cmdp_lp.solvers.decomposition.mixtures import NO_FLOW, mixture_with_flows, totals_of
from cmdp_lp.solvers.interior.barrier import Barrier, PathPoint
from cmdp_lp.solvers.interior.method import Dual, InteriorPoint, Try
from cmdp_lp.solvers.interior.polish import Polished, inside, polish

_DAMPING = 3e-3  # without it, the flows between wells are lost to rounding at a gap of about 1e-8
_BONUS = 1e-10  # relative
_RARITY = 1.5e-10  # the share of the objective that is given up to reach a loop
_NEARLY = 1e-7  # relative
_BETWEEN = 1e-6  # visits, below which a state may lie between wells


class LoopingInterior(InteriorPoint):
    """If polishing gives no stationary policy, the flows are taken apart into a mixture."""

    _problem: LoopingProblem
    _first_try = 1e-10  # nothing polishes a mixture's prices

    def _priced(self, before: PathPoint, point: PathPoint, limits: Floats, widest: bool) -> Try:
        dual = self._own_dual(point, limits, widest)
        return Try(Candidate(np.zeros(0), dual.weights, dual.potential), 0.0, 0.0)

    def _polished(self, before: PathPoint, point: PathPoint, limits: Floats, widest: bool) -> Try:
        problem = self._problem
        with suppress(FloatingPointError):
            found = super()._polished(before, point, limits, widest)
            # Where very many pairs tie, a mixture takes long, and a later point is the better hope.
            ties = np.count_nonzero(found.candidate.policy) - problem.size
            may_close = found.shortfall < 1e-13 and (found.gap < _NEARLY or ties > problem.size)
            if may_close and problem.is_playable(found.candidate.policy):
                return found
        return self._mixed(point, limits, widest)

    def _likeliest(self, occupancy: Floats) -> Ints:
        """States that are as good as never visited head for an end, lest they be traps."""
        problem = self._problem
        return problem.within(occupancy * problem.per_pair(problem.per_state(occupancy) > NO_FLOW))

    def _mixed(self, point: PathPoint, limits: Floats, widest: bool) -> Try:
        problem = self._problem
        flows = point.x[: problem.pair_count]
        sizes = flows @ abs(problem.compact_payoffs) + np.abs(np.append(0.0, limits)) + 1e-200
        dual = self._own_dual(point, limits, widest)
        aims = inside(problem.duration, limits, dual.weights, sizes)
        mixture = mixture_with_flows(self._planner, flows, aims, widest)
        totals = totals_of(mixture)
        candidate = Candidate(problem.playing(mixture[0][1].choice), dual.weights, dual.potential, mixture)
        return Try.of(candidate, dual.upper, totals, sizes, limits)

    def _own_dual(self, point: PathPoint, limits: Floats, widest: bool) -> Dual:
        first = self._problem.within(point.x[: self._problem.pair_count])
        return self._dual(self._tight_weights(point, widest), first, limits)

    def _tight_weights(self, point: PathPoint, widest: bool) -> Floats:
        """With 0 for the limits that are clearly slack."""
        weights = self._weights(point, widest)
        slacks = self._problem.pair_count + np.arange(len(weights) - 1)
        is_slack = point.x[slacks] > 1e4 * point.z[slacks]
        if not (widest and is_slack.all()):
            weights[1:][is_slack] = 0.0
        return weights

    def _with_room(self, point: PathPoint) -> Candidate | None:
        problem = self._problem
        policy = problem.policy_of(point.x[: problem.pair_count], problem.first_pair[:-1])
        return super()._with_room(point) if problem.is_playable(policy) else None

    def _note_bounds(self, point: PathPoint) -> None:
        """None come cheaply, since no bound on the duration holds."""


class AverageInterior(LoopingInterior):
    """The optimum may spend its time in several *wells*, and a stationary policy then rests on the rare moves
    between them. Where those are too rare to be set and certified, the optimum is a mixture."""

    _problem: AverageProblem

    def _barrier(self, limits: Floats, widest: bool) -> Barrier:
        barrier = super()._barrier(limits, widest)
        barrier.damping = _DAMPING
        return barrier

    def _pruned(self, flows: Floats, stays: Bools, likeliest: Ints) -> Floats:
        """Between wells even the pairs that vanish are kept, since they set the share of each."""
        problem = self._problem
        visits = problem.per_state(flows)
        has_flow = visits > NO_FLOW
        wells = problem.wells_of(flows > NO_FLOW, has_flow)[has_flow[problem.first_settled :]]
        if len(np.unique(wells[wells >= 0])) <= problem.components:
            return super()._pruned(flows, stays, likeliest)
        stays[likeliest] = True
        return problem.policy_of(flows * (stays | problem.per_pair(visits < _BETWEEN)), likeliest)

    def _likeliest(self, occupancy: Floats) -> Ints:
        """States that are as good as never visited head for the others, lest they be traps."""
        problem = self._problem
        has_flow = problem.per_state(occupancy) > NO_FLOW / 1000
        return problem.heading_for(has_flow[problem.first_settled :], problem.greedy(occupancy))

    def _duals(
        self, point: PathPoint, polished: Polished, weights: Floats, first: Ints, limits: Floats
    ) -> Iterator[Dual]:
        yield self._own_dual(point, limits, widest=not weights[0])
        prices = polished.weights / (polished.weights[0] or polished.weights.sum())
        yield self._bounding(prices, polished.mixing.values @ prices, limits)
        for planned in super()._duals(point, polished, weights, first, limits):
            yield self._bounding(planned.weights, planned.potential, limits)

    def _bounding(self, weights: Floats, potential: Floats, limits: Floats) -> Dual:
        """The flows of a component sum to 1 at most, so what a pair gains on the potential counts once."""
        problem = self._problem
        gains = problem.compact_payoffs @ weights + problem.kernel @ potential - problem.per_pair(potential)
        upper = problem.start @ potential - weights[1:] @ limits + max(gains.max(), 0.0)
        return Dual(weights, potential, float(upper))

    def _own_dual(self, point: PathPoint, limits: Floats, widest: bool) -> Dual:
        """The point's own: planning cannot tell which well is best, at prices that make them all as good."""
        problem = self._problem
        weights = self._tight_weights(point, widest)
        prices = np.maximum(point.y[problem.size :], 1e-200) / problem.scales[1:]
        potential = -point.y[: problem.size] / (prices.sum() if widest else 1 / problem.scales[0])
        return self._bounding(weights, potential, limits)


class GainingInterior(LoopingInterior):
    """At the optimal prices a loop that is used gains just what it costs, which no bound could certify.

    So the prices are found for slightly higher rewards, and are not polished.
    """

    _first_try = 2e-11

    def _rival_work(self) -> float:
        return math.inf

    def _barrier(self, limits: Floats, widest: bool) -> Barrier:
        barrier = super()._barrier(limits, widest)
        rewards = barrier.cost[: self._problem.pair_count]
        rewards -= _BONUS * (np.abs(rewards) + 1e-3)
        return barrier

    def _polished(self, before: PathPoint, point: PathPoint, limits: Floats, widest: bool) -> Try:
        problem = self._problem
        flows = point.x[: problem.pair_count]
        dual = self._dual(self._weights(point, widest), problem.within(flows), limits)
        with suppress(FloatingPointError):
            found = InteriorPoint._polished(self, before, point, limits, widest)
            if found.closes:
                candidate = replace(found.candidate, weights=dual.weights, potential=dual.potential)
                return found._replace(candidate=candidate)
        # No optimal pair leads to the loop. The optimum is approached by going there rarely, and staying long.
        tight = (point.x < point.z)[len(flows) : len(flows) + len(limits)]
        tight[dual.weights[1:].argmax()] |= widest
        # An earlier point makes that less rare, and so easier to certify.
        spare = _RARITY * abs(flows @ problem.payoffs[:, 0]) / problem.scales[0] / (before.x @ before.z)
        flows = flows + min(spare, 1.0) * (before.x[: len(flows)] - flows)
        policy = problem.policy_of(flows, problem.first_pair[:-1])
        rare = polish(self._planner, policy, dual.weights, tight, limits)
        candidate = Candidate(rare.policy, dual.weights, dual.potential)
        return Try.of(candidate, dual.upper, rare.mixing.totals, rare.mixing.sizes, limits)
