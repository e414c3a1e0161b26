"""Account for all T iterations on one empirical CMDP: count them, or count some and enclose the rest."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.numbers.intervals import Interval, ends, spanning
from cmdp_lp.progress import Listener, Progress
from primal_dual.descent.enclosure import Duality, Reference, Tail, enclose
from primal_dual.descent.log import Passes
from primal_dual.descent.net import Net
from primal_dual.descent.recipes import Parameters
from primal_dual.descent.regions import Regions, planning_loss
from primal_dual.descent.walk import Walk, pass_cost
from primal_dual.engine.run import Accounting, Trajectory
from primal_dual.simulators.scaling import UnitScale

_PROBE_STEPS = 30_000
_PROBE_PLANS = 300


@dataclass(frozen=True)
class StepAudit:
    """The worst of the logged steps. An enclosure by itself would pass a broken learner.

    Its one-step inequality needs three things of each step: that it starts where the last one ended, that it is
    within ε₁/2 of the projected gradient step, and that its policy does at least as well at λ_t as the reference.
    """

    step_error: float  # from the projected gradient step to where the next one starts, in units of ε₁; at most 1/2
    shortfall: float  # of a policy's Lagrangian against the reference's; at most 0

    @classmethod
    def of(cls, walks: list[Walk], reference: Reference) -> "StepAudit":
        step_error = 0.0
        shortfall = 0.0
        for walk in walks:
            problem = walk.regions.problem
            passes = Passes(walk.segments, walk.net)
            totals = walk.regions.totals.array[passes.policies] - np.append(0.0, problem.limits)
            made, projected, rounding = passes.steps(-walk.net.eta * totals[:, 1:])
            errors = np.abs(made - projected) - rounding + np.abs(passes.gaps())
            step_error = max(step_error, errors.max(initial=0.0))
            deficit = reference.totals - totals
            for multipliers in passes.multipliers:
                behind = deficit[:, 0] + (multipliers * deficit[:, 1:]).sum(axis=1)
                ties = planning_loss(problem) * (1 + multipliers.sum(axis=1))
                shortfall = max(shortfall, (behind - ties).max())
        return cls(float(step_error), float(shortfall))

    @property
    def passed(self) -> bool:
        return self.step_error <= 0.5 + 1e-9 and self.shortfall <= 0


@dataclass(frozen=True, eq=False)
class Account:
    """In unit scale. Policies are numbered as in `walk.regions`."""

    duality: Duality
    max_steps: int
    parameters: Parameters
    walk: Walk
    values: list[Interval]  # of the uniform mixture of all T policies, on the empirical CMDP
    kind: Accounting
    tail: Tail | None = None
    audit: StepAudit | None = None
    probe: Walk | None = None
    reference: Reference | None = None

    def rerun(self, parameters: Parameters, max_steps: int | None, progress: Listener) -> "Account":
        """Another descent on this empirical CMDP, sharing its plans. `max_steps` can only lower the budget."""
        steps = min(self.max_steps, max_steps or self.max_steps)
        return account_for(self.walk.regions, self.duality, parameters, steps, progress, max_steps)

    def trajectory(self, model: CMDP, queries: int) -> Trajectory:
        """Of the iterations that were counted."""
        walk = self.walk
        problem = model.posed.form.original
        evaluator = Evaluator(problem)
        policies = map(problem.playing, walk.regions.choices[: len(walk.counts)])
        values = (
            np.array([problem.start @ evaluator.state_values(policy) for policy in policies]) * model.posed.signs
        )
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


def account_for(
    regions: Regions,
    duality: Duality,
    parameters: Parameters,
    max_steps: int,
    progress: Listener,
    max_probe: int | None = None,
) -> Account:
    """Before an enclosure, the audit also sees a *probe*: a short walk from the optimal multipliers."""
    net = Net(parameters.U, parameters.eps1, parameters.eta)
    total = parameters.T
    walk = Walk(regions, net).run(total, max_steps, progress)
    played = np.flatnonzero(walk.counts)
    counted = (walk.counts[played] / total).astype(float) @ regions.totals.array[played]
    if walk.time == total:
        return Account(duality, max_steps, parameters, walk, spanning(counted, counted), "exact")
    progress(Progress("Algorithm 1", None, "enclosing the remaining iterations"))
    probe = audit = tail = None
    if reference := duality.reference(parameters.theta):
        nearest = [net.nearest(Fraction(price) / net.resolution) for price in reference.multipliers.tolist()]
        probe_steps = min(_PROBE_STEPS // pass_cost(len(nearest)) + 1, max_probe or _PROBE_STEPS)
        probe = Walk(regions, net, nearest).run(probe_steps, probe_steps, progress, _PROBE_PLANS)
        audit = StepAudit.of([walk, probe], reference)
        if audit.passed:
            tail = enclose(duality, reference, net, net.multipliers(walk.point), total - walk.time)
    limits = np.append(0.0, regions.problem.limits)
    low, high = ends(tail.values) if tail else np.add(duality.extremes(), limits)
    share = (total - walk.time) / total
    values = spanning(counted + share * low, counted + share * high)
    kind: Accounting = "enclosed" if tail else "truncated"
    return Account(duality, max_steps, parameters, walk, values, kind, tail, audit, probe, reference)
