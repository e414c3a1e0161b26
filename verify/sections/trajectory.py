"""A run over time, on the true model and in its units, at about logarithmically spaced iterations."""

from typing import NamedTuple

import numpy as np

from cmdp_lp import Optimum
from cmdp_lp.evaluation import gap_of, margins_of
from cmdp_lp.model.values import violation_of
from cmdp_lp.numbers.arrays import Floats
from primal_dual.engine.run import KeepsTrajectory, Trajectory
from verify.claims.case import Case

__all__ = ["Trajectory", "errors_of", "ranges", "trajectory"]

_POINTS = 120


class Errors(NamedTuple):
    gaps: Floats  # NaN on an infeasible model
    violations: Floats


def errors_of(case: Case, values: Floats) -> Errors:
    optimum = case.answer.value if isinstance(case.answer, Optimum) else np.nan
    return Errors(gap_of(case.model, optimum, values), violation_of(margins_of(case.model, values)))


def ranges(path: Trajectory, errors: Floats) -> Floats:
    """(n, 2): the least and the greatest of `errors`, one for each policy played, since the previous time.

    A single iterate at each time would alias with a cycle, and could show only its best or its worst policy.
    """
    return np.array([(errors[window].min(), errors[window].max()) for window in path.since_previous])


def trajectory(case: Case) -> Trajectory:
    run = case.run
    if isinstance(run.details, KeepsTrajectory):
        return run.details.trajectory(case.model, run.queries)
    if run.iterates is None:
        final = np.array([[value.middle for value in case.policy_values]])
        return Trajectory(np.ones(1), np.full(1, float(run.queries)), final, final, None, final, [np.arange(1)])
    values = case.iterates.values
    times = np.unique(np.geomspace(1, len(values), _POINTS).round().astype(int))
    queries = np.zeros(len(values)) if run.iterates.queries is None else run.iterates.queries
    return Trajectory(
        times=(times if run.iterates.times is None else run.iterates.times[times - 1]).astype(float),
        queries=queries[times - 1].astype(float),
        mixture=values.cumsum(axis=0)[times - 1] / times[:, None],
        last=values[times - 1],
        multipliers=None if run.iterates.multipliers is None else run.iterates.multipliers[times - 1],
        played=values,
        since_previous=np.split(np.arange(len(values)), times[:-1]),
        multiplier_cap=run.recording.multiplier_cap,
    )
