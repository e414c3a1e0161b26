"""A run's errors over time."""

from dataclasses import dataclass

import numpy as np

from cmdp_lp.model.values import violation_of
from cmdp_lp.numbers.arrays import Floats
from verify.claims.case import Case
from verify.experiments.runs.budgets import Unit
from verify.experiments.runs.multipliers import MultiplierSet
from verify.sections.trajectory import Trajectory, errors_of, trajectory

MEASURES = ("gap", "violation", "last gap", "last violation", "multiplier distance")
REGRETS = ("regret", "strong regret", "summed violation", "strong violation")  # an online run adds these
CURVES = (*MEASURES, *REGRETS)


@dataclass(frozen=True, eq=False)
class History:
    times: Floats  # rising, in the budget's unit: iterations or queries
    errors: Floats  # (times, CURVES); NaN for a measure that the learner lacks

    @classmethod
    def of(cls, case: Case, unit: Unit, gap: float, violation: float) -> "History":
        """It ends at the `gap` and `violation` of the policy that the run returned."""
        by_queries = unit == "queries"
        path = trajectory(case)
        distances = np.full(len(path.times), np.nan)
        if path.multipliers is not None:
            optimal = MultiplierSet(case.optimum)
            distances = np.array([optimal.distance(multipliers) for multipliers in path.multipliers])
        returned = errors_of(case, _outputs(case, path))
        errors = np.column_stack([*returned, *errors_of(case, path.last), distances, _regrets(case, path)])
        final = [gap, violation, *errors[-1, 2:]]
        times = path.queries if by_queries else path.times
        times = np.append(times, max(times[-1], float(case.run.queries if by_queries else case.run.iterations)))
        latest = np.append(np.diff(times) > 0, True)  # of the points at one time
        return cls(times[latest], np.vstack([errors, final])[latest])

    def at(self, times: Floats) -> Floats:
        """At each time, its latest point."""
        errors: Floats = self.errors[self.times.searchsorted(times, "right") - 1]
        return errors

    @property
    def final(self) -> dict[str, float]:
        """Of the measures that the learner has."""
        return {name: error for name, error in zip(MEASURES, self.errors[-1].tolist()) if not np.isnan(error)}


def _regrets(case: Case, path: Trajectory) -> Floats:
    """(times, REGRETS)."""
    if not (case.run.recording and case.run.recording.online):
        return np.full((len(path.times), len(REGRETS)), np.nan)
    gaps = case.iterates.gaps
    margins = case.iterates.margins
    regrets = [each.cumsum() for each in (gaps, np.maximum(gaps, 0.0))]
    violations = [violation_of(each.cumsum(axis=0)) for each in (margins, np.minimum(margins, 0.0))]
    return np.column_stack([*regrets, *violations])[[episodes[-1] for episodes in path.since_previous]]


def _outputs(case: Case, path: Trajectory) -> Floats:
    """At each time, the values of the policy that the learner would then return."""
    recording = case.run.recording
    if recording and recording.output == "last":
        return path.last
    if recording is None or recording.chosen is None:
        return path.mixture
    chosen = np.sort(recording.chosen)
    counts = chosen.searchsorted(path.times)  # chosen so far; before the first, the last iterate stands in
    totals = case.iterates.values[chosen].cumsum(axis=0)
    return np.where(counts[:, None] > 0, totals[counts - 1] / np.maximum(counts, 1)[:, None], path.last)
