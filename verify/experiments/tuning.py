"""Tuning: each learner gets the same number of trials, on seeds that are not reported.

The first trial has the defaults, and the rest are SciPy's Sobol' points in the declared ranges. No trial depends
on another's result, so they run side by side, any workers make the same choice, and more trials reuse the old.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from numbers import Real
from statistics import fmean

from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import whole
from primal_dual.engine.parameters import REQUIRED
from primal_dual.engine.ranges import Range
from verify.experiments.cells import Cell
from verify.experiments.identity import digest
from verify.experiments.runs.trial import Result

SEEDS = 2  # on which each trial runs
_TRIALS = 10_000
_FIRST_SEED = 10**9
_EDGE = 0.1  # the share of a range, at either end, that counts as its edge
_OPEN_EDGE = 1 / 3  # the same, for a value beyond which nothing was tried


def trial_count(tune: object, place: str) -> int:
    trials = whole(tune, place)
    limits.require_within("trials for each learner", trials, _TRIALS)
    return trials


def ranges_of(cell: Cell) -> dict[str, Range]:
    """What the user has set is not tuned."""
    question = cell.question
    return {
        name: each for name, each in question.learner.ranges.items() if name not in question.settings.parameters
    }


def trials_of(cell: Cell) -> list[Cell]:
    """There are none if the cell is not tuned or has nothing to tune."""
    if not cell.tune or not ranges_of(cell):
        return []
    unreported = (seed for seed in count(_FIRST_SEED) if seed not in cell.seeds)
    seeds = list(islice(unreported, SEEDS))
    question = replace(cell.question, claims=(), curve_unit=None)
    trial = replace(cell, key=digest(cell.key, "trial"), question=question, seeds=seeds, is_trial=True)
    return [trial.with_parameters(values) for values in _candidates(cell)]


def _candidates(cell: Cell) -> Iterator[dict[str, float]]:
    from scipy.stats import qmc

    ranges = ranges_of(cell)
    yield _defaults(cell, ranges)
    points = qmc.Sobol(len(ranges), seed=0).random_base2(cell.tune.bit_length())
    for point in points[: cell.tune - 1].tolist():
        yield {name: each.at(share) for (name, each), share in zip(ranges.items(), point)}


def _defaults(cell: Cell, ranges: Mapping[str, Range]) -> dict[str, float]:
    """Within their ranges. One that the learner works out for itself is left to it."""
    values = {}
    for name, each in ranges.items():
        argument = cell.question.learner.arguments.get(name)
        default = argument.default if argument else None
        if default is REQUIRED:
            values[name] = each.at(0.5)
        elif isinstance(default, Real):
            values[name] = each.clipped(float(default))
    return values


@dataclass(frozen=True)
class Trial:
    given: Mapping[str, float]
    used: Mapping[str, float]  # with those that the learner worked out
    error: float | None  # the mean over its seeds; None if a run failed

    @classmethod
    def of(cls, trial: Cell, names: Iterable[str], results: Sequence[Result]) -> "Trial":
        settings = trial.question.settings
        given = {name: settings.parameters[name] for name in names if name in settings.parameters}
        if any("error" in result for result in results):
            return cls(given, given, None)
        stricter = settings.epsilon - settings.allowed_violation  # so that an error of at most ε meets the goal
        error = fmean(max(result["gap"], result["violation"] + stricter) for result in results)
        return cls(given, results[0]["tunable"] | given, error)


@dataclass(frozen=True)
class Tuning:
    """The trials of one cell."""

    cell: Cell
    trials: Sequence[Trial]

    @classmethod
    def of(cls, cell: Cell, results: Callable[[Cell], Iterable[Result]]) -> "Tuning":
        return cls(cell, [Trial.of(each, ranges_of(cell), list(results(each))) for each in trials_of(cell)])

    @property
    def best(self) -> Trial:
        """The first of those with the least error. If all failed, the defaults."""
        if not self.trials:
            return Trial({}, {}, None)
        return min(self.trials, key=lambda trial: math.inf if trial.error is None else trial.error)

    def edge(self, name: str) -> str:
        """The end of its range, "low" or "high", at which a parameter's chosen value lies. Otherwise ""."""
        best = self.best
        if best.error is None or name not in best.used:
            return ""
        share_of = ranges_of(self.cell)[name].share
        share = share_of(best.used[name])
        tried = [share_of(trial.used[name]) for trial in self.trials if name in trial.used]
        if share < (_OPEN_EDGE if share == min(tried) else _EDGE):
            return "low"
        return "high" if 1 - share < (_OPEN_EDGE if share == max(tried) else _EDGE) else ""
