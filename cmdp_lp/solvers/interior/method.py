"""The interior-point method as one that proposes candidates. It is for many limits on a graph with little fill.

Near the end of its path, the pairs that vanish are dropped, and polish.py makes the rest exact.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cmdp_lp.certificates.flat import upper_bound
from cmdp_lp.linalg.definite import Factoriser, SmallFactors, large_factoriser
from cmdp_lp.linalg.methods import DENSE_STATES
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Sparse
from cmdp_lp.planning.planner import Planner
from cmdp_lp.progress import Deadline
from cmdp_lp.solvers.candidate import Candidate, MethodFailedError
from cmdp_lp.solvers.interior.barrier import Barrier, PathPoint
from cmdp_lp.solvers.interior.polish import Polished, fixes_multipliers, polish
from cmdp_lp.solvers.lp.occupancy import flow_of

_NEAR = 1e-8  # the relative gap from which points are polished
_GAP = 3e-10  # relative, after polishing: inside the certificate's tolerance
_TRIES = 6
_PATIENCE = 25  # steps in which the gap must halve
_NEGLIGIBLE = 1e-14  # a share of all visits
_MOST_SHARED = 6  # payoffs of a pair, on average
_MOST_WORK = 1e12  # multiplications in a step
_MOST_PRODUCTS = 5e8  # that form its matrix, each as slow as 30 of those


class Dual(NamedTuple):
    weights: Floats
    potential: Floats
    upper: float  # on the optimum, or on the widest margin


class Try(NamedTuple):
    """A polished point. Its gap, and its greatest shortfall from a limit, are relative."""

    candidate: Candidate
    gap: float
    shortfall: float

    @classmethod
    def of(cls, candidate: Candidate, upper: float, totals: Floats, sizes: Floats, limits: Floats) -> "Try":
        margins = totals[1:] - limits
        if not candidate.weights[0]:
            return cls(candidate, (upper - margins.min()) / (candidate.weights @ sizes), 0.0)
        return cls(candidate, (upper - totals[0]) / sizes[0], -(margins / sizes[1:]).min(initial=0.0))

    @property
    def closes(self) -> bool:
        return self.gap <= _GAP and self.shortfall < 1e-13


class InteriorPoint:
    _first_try = _NEAR

    def __init__(self, planner: Planner, deadline: Deadline) -> None:
        self._planner = planner
        self._problem = planner.problem
        self._deadline = deadline

    @cached_property
    def _flow(self) -> Sparse:
        return flow_of(self._problem).tocsr()

    @cached_property
    def _sparse_limits(self) -> Sparse | None:
        """Limits that each concern a few pairs, as those on zones do, are factorised with the flow."""
        problem = self._problem
        if not problem.has_sparse_limits or problem.compact_payoffs.nnz > _MOST_SHARED * problem.pair_count:
            return None
        return sparse.diags_array(1 / problem.scales[1:]) @ problem.compact_payoffs.T.tocsr()[1:]

    def _rival_work(self) -> float:
        """The multiplications in a step at which the decomposition would be as fast, where every limit binds."""
        problem = self._problem
        chains = self._planner.chains
        kernel = problem.kernel
        d = len(problem.limits)
        entries = kernel.nnz * problem.size / problem.pair_count
        solving = 0.0 if chains.method in ("components", "layers") else 3000 * entries
        if chains.pattern is not None:
            solving = float(chains.pattern.work[-1])
        rounds = 200 + 10 * d + d * d / 4
        return float((solving + 100 * kernel.nnz + 10 * d**3) * rounds / 15)

    @cached_property
    def _factoriser(self) -> Factoriser | None:
        """None if the steps would cost too much."""
        problem = self._problem
        affordable = min(self._rival_work(), _MOST_WORK)
        if ((np.diff(problem.kernel.indptr) + 1.0) ** 2).sum() > min(affordable / 30, _MOST_PRODUCTS):
            return None
        if problem.size <= DENSE_STATES:
            return SmallFactors
        links = abs(self._flow)
        if self._sparse_limits is not None:  # the widest margin's column joins them all
            margin = np.ones((len(problem.limits), 1))
            links = sparse.block_array([[links, None], [abs(self._sparse_limits), margin]], format="csr")
        return large_factoriser(links @ links.T, affordable)

    def is_affordable(self) -> bool:
        return self._factoriser is not None

    def optimum(self) -> Candidate | None:
        return self.optimum_under(self._problem.limits, "optimum")

    def optimum_under(self, limits: Floats, task: str) -> Candidate | None:
        return self._follow(limits, task, widest=False, rough=False)

    def max_margin(self, rough: bool = False) -> Candidate:
        task = "feasibility" if rough else "Slater constant"
        if (found := self._follow(self._problem.limits, task, widest=True, rough=rough)) is None:
            raise MethodFailedError("the Slater LP, which is always feasible, looked infeasible")
        return found

    def _barrier(self, limits: Floats, widest: bool) -> Barrier:
        """The columns are the pairs, a slack for each limit, and for the widest margin its excess over a floor."""
        if self._factoriser is None:
            raise MethodFailedError("the interior-point steps would cost too much")
        problem = self._problem
        scales = problem.scales[1:]
        extras = [-np.identity(len(limits))]
        cost = np.append(problem.objective / -problem.scales[0], np.zeros(len(limits)))
        if widest:
            planner = self._planner
            _, totals = planner.follow(planner.first_choice(np.append(0.0, 1 / scales)))
            margins = totals[1:] - limits
            limits = limits + margins.min() - max(abs(margins.min()), 1e-3 * scales.min())
            extras.append(-scales.min() / scales[:, None])
            cost = np.append(np.zeros(len(cost)), -1.0)
        right = np.append(problem.start, limits / scales)
        flow = self._flow
        if self._sparse_limits is not None:
            rows = sparse.block_array([[flow, None], [self._sparse_limits, np.hstack(extras)]], format="csr")
            return Barrier(self._factoriser, rows, np.zeros((0, len(cost))), right, cost)
        flow = sparse.csr_array((flow.data, flow.indices, flow.indptr), (problem.size, len(cost)))
        border = np.hstack([(problem.payoffs[:, 1:] / scales).T, *extras])
        return Barrier(self._factoriser, flow, border, right, cost)

    def _follow(self, limits: Floats, task: str, widest: bool, rough: bool) -> Candidate | None:
        problem = self._problem
        barrier = self._barrier(limits, widest)
        tries: list[Try] = []
        next_try = self._first_try
        gaps = []
        for steps, (before, point) in enumerate(pairwise(barrier.path()), 1):
            gap = barrier.gap(point)
            self._deadline.report(task, gap, f"interior point, step {steps}")
            if not widest and barrier.right @ point.y > 1e3 * problem.duration:  # no policy's cost is so high
                return None
            if rough and gap < 0.1 and (inner := self._with_room(point)):
                return inner
            gaps.append(gap)
            stalled = steps > _PATIENCE and not gap < min(gaps[:-_PATIENCE]) / 2
            is_stuck = steps > 2 and gaps[-3] / 2 < gap < _NEAR and not tries
            if gap < next_try or stalled or is_stuck:
                finish = self._priced if task == "multipliers" else self._polished
                tries.append(finish(before, point, limits, widest))
                next_try = gap / 10 if tries[-1].gap > 10 * _GAP else gap / 2
                if tries[-1].closes or stalled or len(tries) == _TRIES:
                    break
            elif task == "optimum" and steps % 4 == 0:
                self._note_bounds(point)
        if not tries:
            raise MethodFailedError("the interior-point method did not settle")
        return min(tries, key=lambda each: (not each.closes, max(each.gap, each.shortfall))).candidate

    def _weights(self, point: PathPoint, widest: bool) -> Floats:
        problem = self._problem
        prices = np.maximum(point.y[problem.size :], 1e-200) / problem.scales[1:]
        return np.append(0.0, prices / prices.sum()) if widest else np.append(1.0, prices * problem.scales[0])

    def _unpolished(self, point: PathPoint) -> tuple[Floats, Floats]:
        """The point's policy, and its totals."""
        problem = self._problem
        policy = problem.policy_of(point.x[: problem.pair_count], problem.first_pair[:-1])
        return policy, self._planner.occupancy(policy) @ problem.compact_payoffs

    def _with_room(self, point: PathPoint) -> Candidate | None:
        policy, totals = self._unpolished(point)
        has_room = (totals[1:] > self._problem.limits).all()
        return Candidate(policy, self._weights(point, widest=True), np.zeros(0)) if has_room else None

    def _note_bounds(self, point: PathPoint) -> None:
        """They are wanted only if time runs out."""
        if self._deadline.remaining() == np.inf:
            return
        problem = self._problem
        weights = self._weights(point, widest=False)
        totals = self._unpolished(point)[1]
        allowance = problem.rounding_allowance * np.abs(totals)
        potential = -problem.scales[0] * point.y[: problem.size]
        upper = upper_bound(problem, weights, potential)
        feasible = (totals[1:] - allowance[1:] >= problem.limits).all()
        self._deadline.narrow(totals[0] - allowance[0] if feasible else -np.inf, upper)

    def _polished(self, before: PathPoint, point: PathPoint, limits: Floats, widest: bool) -> Try:
        """A variable stays if it outweighs or outlasts its dual."""
        problem = self._problem
        planner = self._planner
        pairs = problem.pair_count
        stays = (point.x / before.x > point.z / before.z) | (point.x > point.z)
        likeliest = self._likeliest(point.x[:pairs])
        tight = ~stays[pairs : pairs + len(limits)]
        weights = self._weights(point, widest)
        if widest:
            tight[(weights * problem.scales)[1:].argmax()] = True
        policy = self._pruned(point.x[:pairs], stays[:pairs], likeliest)
        polished = polish(planner, policy, weights, tight, limits)
        mixing = polished.mixing
        duals = []
        for dual in self._duals(point, polished, weights * np.append(True, tight), likeliest, limits):
            duals.append(dual)
            if Try.of(Candidate(policy, *dual[:2]), dual.upper, mixing.totals, mixing.sizes, limits).gap <= _GAP:
                break
        dual = min(duals, key=lambda each: each.upper)
        unique = not widest and fixes_multipliers(mixing, polished.policy, problem.limits, dual.weights[1:])
        candidate = Candidate(polished.policy, dual.weights, dual.potential, unique=unique, values=mixing.values)
        return Try.of(candidate, dual.upper, mixing.totals, mixing.sizes, limits)

    def _pruned(self, flows: Floats, stays: Bools, likeliest: Ints) -> Floats:
        """The policy without the pairs that vanish. It mixes only where it goes."""
        problem = self._problem
        stays[likeliest] = True
        visits = self._planner.visits(problem.policy_of(flows * stays, likeliest))
        matters = problem.per_pair(visits > _NEGLIGIBLE * visits.sum())
        return problem.policy_of(flows * stays * matters, likeliest)

    def _duals(
        self, point: PathPoint, polished: Polished, weights: Floats, first: Ints, limits: Floats
    ) -> Iterator[Dual]:
        """Polishing spoils the point's own `weights` if a pair has stayed that should have gone."""
        yield self._dual(polished.weights, first, limits)
        yield self._dual(weights, first, limits)

    def _priced(self, before: PathPoint, point: PathPoint, limits: Floats, widest: bool) -> Try:
        """Where only the prices are wanted."""
        return self._polished(before, point, limits, widest)

    def _likeliest(self, occupancy: Floats) -> Ints:
        return self._problem.greedy(occupancy)

    def _dual(self, weights: Floats, first: Ints, limits: Floats) -> Dual:
        planner = self._planner
        weights = weights / (weights[0] or weights.sum())
        plan = planner.optimise(weights, planner.evaluate(self._problem.admissible(first)))
        upper = plan.totals @ weights - weights[1:] @ limits
        return Dual(weights, planner.potential(plan, weights), float(upper))
