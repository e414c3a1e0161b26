"""Account for all T iterations on one empirical CMDP: count them, or count some and enclose the rest."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval, ends, spanning
from cmdp_lp.problems.problem import Problem
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual.descent.audit import StepAudit
from primal_dual.descent.enclosure import Duality, Reference, Tail, enclose
from primal_dual.descent.net import Net
from primal_dual.descent.recipes import Parameters
from primal_dual.descent.regions import Regions
from primal_dual.descent.walk import Walk, pass_cost
from primal_dual.engine.run import Accounting, Trajectory
from primal_dual.simulators.scaling import UnitScale

_PROBE_STEPS = 30_000
_PROBE_PLANS = 300


@dataclass(frozen=True, eq=False)
class Account:
    """In unit scale. Policies are numbered as in `walk.regions`."""

    accountant: "Accountant"
    parameters: Parameters
    walk: Walk
    values: list[Interval]  # of the uniform mixture of all T policies, on the empirical CMDP
    kind: Accounting
    tail: Tail | None = None
    audit: StepAudit | None = None
    probe: Walk | None = None
    reference: Reference | None = None

    def rerun(self, parameters: Parameters, max_steps: int | None, progress: Listener) -> "Account":
        """Another descent on the same empirical CMDP. `max_steps` can only lower the budget."""
        return self.accountant.account(parameters, max_steps, progress)

    def trajectory(self, model: CMDP, queries: int) -> Trajectory:
        """Of the iterations that were counted."""
        walk = self.walk
        problem = model.form.original
        evaluator = Evaluator(problem)
        policies = map(problem.playing, walk.regions.choices[: len(walk.counts)])
        values = np.array([problem.start @ evaluator.state_values(policy) for policy in policies]) * model.signs
        counts = np.zeros((len(walk.history), len(walk.counts)), object)
        for row, mark in zip(counts, walk.history):
            row[: len(mark.counts)] = mark.counts
        times = np.array([mark.time for mark in walk.history], object)
        last = np.array([mark.last for mark in walk.history])
        increments = np.diff(counts, axis=0, prepend=0)
        multipliers = np.array([walk.net.multipliers(mark.point) for mark in walk.history])
        return Trajectory(
            times=times.astype(float),
            queries=np.full(len(times), float(queries)),
            mixture=(counts / times[:, None]).astype(float) @ values,
            last=values[last],
            played=values,
            since_previous=[np.union1d(np.flatnonzero(row), [policy]) for row, policy in zip(increments, last)],
            multipliers=UnitScale.of(model).model_multipliers(multipliers),
            multiplier_cap=float(walk.net.cap),
        )


class Accountant:
    """Runs on the same empirical CMDP share what was planned."""

    def __init__(self, problem: Problem, max_steps: int) -> None:
        self.regions = Regions(problem)
        self._max_steps = max_steps

    @cached_property
    def _duality(self) -> Duality:
        return Duality(self.regions.problem)

    def account(
        self, parameters: Parameters, max_steps: int | None = None, progress: Listener = ignore
    ) -> Account:
        """`max_steps` can only lower the budget."""
        net = Net(parameters.U, parameters.eps1, parameters.eta)
        total = parameters.T
        walk = Walk(self.regions, net).run(total, min(self._max_steps, max_steps or self._max_steps), progress)
        played = np.flatnonzero(walk.counts)
        counted = (walk.counts[played] / total).astype(float) @ self.regions.totals.array[played]
        if walk.time == total:
            return Account(self, parameters, walk, spanning(counted, counted), "exact")
        progress(Progress("Algorithm 1", None, "enclosing the remaining iterations"))

        def with_rest(low: Floats, high: Floats) -> list[Interval]:
            share = (total - walk.time) / total
            return spanning(counted + share * low, counted + share * high)

        duality = self._duality
        limits = np.append(0.0, self.regions.problem.limits)
        anything = with_rest(duality.lowest + limits, duality.highest + limits)
        if (reference := duality.reference(parameters.theta)) is None:
            return Account(self, parameters, walk, anything, "truncated")
        nearest = [net.nearest(Fraction(price) / net.resolution) for price in reference.multipliers.tolist()]
        probe_steps = min(_PROBE_STEPS // pass_cost(len(nearest)) + 1, max_steps or _PROBE_STEPS)
        probe = Walk(self.regions, net, nearest).run(probe_steps, probe_steps, progress, _PROBE_PLANS)
        audit = StepAudit.of([walk, probe], reference)
        tail = None
        if audit.passed:
            tail = enclose(duality, reference, net, net.multipliers(walk.point), total - walk.time)
        if tail is None:
            return Account(self, parameters, walk, anything, "truncated", None, audit, probe, reference)
        values = with_rest(*ends(tail.values))
        return Account(self, parameters, walk, values, "enclosed", tail, audit, probe, reference)
