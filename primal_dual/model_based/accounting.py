"""Account for all T iterations on one empirical CMDP: count them, or count some and enclose the rest."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from cmdp_lp.problem import Problem
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual.model_based.audit import Audit
from primal_dual.model_based.enclosure import Duality, Reference, Tail, enclose
from primal_dual.model_based.net import Net
from primal_dual.model_based.regions import Regions
from primal_dual.model_based.walk import Walk
from primal_dual.recipes import Parameters
from primal_dual.runs import Accounting, Bounds

MAX_STEPS = 10**7
_PROBE_STEPS, _PROBE_PLANS = 30_000, 2000


@dataclass(frozen=True, eq=False)
class Account:
    """In unit scale. Policies are numbered as in `accountant.regions`."""

    accountant: "Accountant"
    parameters: Parameters
    walk: Walk
    values: Bounds  # of the uniform mixture of all T policies, on the empirical CMDP
    kind: Accounting
    tail: Tail | None = None
    audit: Audit | None = None
    probe: Walk | None = None
    reference: Reference | None = None


class Accountant:
    """Runs on the same empirical CMDP share what was planned."""

    def __init__(self, problem: Problem, max_steps: int = MAX_STEPS, progress: Listener = ignore) -> None:
        self.regions, self._max_steps, self._progress = Regions(problem), max_steps, progress

    @cached_property
    def _duality(self) -> Duality:
        return Duality(self.regions.problem)

    def account(self, parameters: Parameters, max_steps: int | None = None) -> Account:
        """`max_steps` can only lower the budget."""
        net, total = Net(parameters.U, parameters.eps1, parameters.eta), parameters.T
        walk = Walk(self.regions, net).run(
            total, min(self._max_steps, max_steps or self._max_steps), self._progress
        )
        played = np.flatnonzero(walk.counts)
        counted = (walk.counts[played] / total).astype(float) @ self.regions.totals.array[played]
        if walk.time == total:
            return Account(self, parameters, walk, Bounds(counted, counted), "exact")
        self._progress(Progress("Algorithm 1", None, "enclosing the remaining iterations"))

        def with_rest(rest: Bounds) -> Bounds:
            return rest.mapped(lambda values: counted + (total - walk.time) / total * values)

        duality, limits = self._duality, np.append(0.0, self.regions.problem.limits)
        anything = with_rest(Bounds(duality.lowest + limits, duality.highest + limits))
        if (reference := duality.reference(parameters.theta)) is None:
            return Account(self, parameters, walk, anything, "truncated")
        audit = Audit(self.regions, net, reference)
        replayed = 2 * walk.passes + 1000  # the same steps, now watched
        Walk(self.regions, net).run(walk.time, replayed, self._progress, audit)
        nearest = [net.nearest(Fraction(price) / net.resolution) for price in reference.multipliers.tolist()]
        probe = Walk(self.regions, net, nearest).run(
            _PROBE_STEPS, _PROBE_STEPS, self._progress, audit, _PROBE_PLANS
        )
        start, left = net.multipliers(walk.point), total - walk.time
        if not (tail := enclose(duality, reference, net, start, left) if audit.passed else None):
            return Account(self, parameters, walk, anything, "truncated", None, audit, probe, reference)
        return Account(self, parameters, walk, with_rest(tail.values), "enclosed", tail, audit, probe, reference)
