"""Draw widely, climb from the best on measured/bound, and shrink and confirm whatever passes 1."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from cmdp_lp.progress import Listener, Progress
from verify.commands.falsify.mutations import draw_seed, mutated, rebound
from verify.commands.falsify.points import Point, optimal_policy, rounder_bindings
from verify.commands.falsify.scope import Scope
from verify.commands.falsify.settings import draw_settings, rounder_settings
from verify.commands.falsify.trials import Example, Judge, Trial
from verify.search.drawing import one_of
from verify.search.instance import Space
from verify.search.shrinking import ROUNDER, SMALLER, shorter, shrink

Score: TypeAlias = Callable[[Trial], float]
Trials: TypeAlias = Generator[Trial, None, Trial]  # it gives each trial as it is made, and returns the best

_PROGRESS = 0.01  # the least relative gain that renews the patience
_NEUTRAL = 1e-6  # a loss that is only rounding
_WORSENING_SECONDS = 2
_SHRINKING_SECONDS = 10
_TIDYING = 0.1  # the share of the time that is kept for shrinking the tightest model


class Searcher:
    def __init__(self, scope: Scope, seed: int, progress: Listener) -> None:
        self._scope = scope
        self._rng = np.random.default_rng(seed)
        self._progress = progress
        self._draws, self._patience = (12, 25) if scope.has_runs else (50, 30)
        self._best: Trial | None = None  # of all climbs that did not end in a tie
        self._tightest: Trial | None = None
        self.judge = Judge(scope, self._rng)

    def search(self, end: float) -> Example | None:
        """A counterexample, or else the tightest model by the time.monotonic() `end`."""
        start = now = time.monotonic()
        stop = end if self._scope.has_runs else end - _TIDYING * (end - start)
        tally = self.judge.tally
        while True:
            records: list[Trial] = []
            for trial in self._round():
                if trial.severity > 0:
                    if found := self._counterexample(trial):
                        return found
                    tally.unconfirmed += 1
                counts = trial.severity <= 0 or (trial.worst and trial.worst.finding.risk)  # a miss may be chance
                if counts and trial.is_tighter_than(records[-1] if records else self._tightest):
                    records.append(trial)
                if (now := time.monotonic()) >= stop:
                    break
                self._progress(Progress("searching", (now - start) / (end - start), f"{tally.tried:,} models"))
                if trial.severity > 0:
                    break
            for trial in reversed(records):  # certifying is slow, and the last usually settles it
                self._keep_if_tightest(trial)
            if now >= stop:
                return self._tidied_tightest(end)

    def _round(self) -> Iterator[Trial]:
        drawn = []
        for trial in self._drawn():
            drawn.append(trial)
            yield trial
        yield from self._improved(drawn)

    def _drawn(self) -> Iterator[Trial]:
        scope, judge, rng = self._scope, self.judge, self._rng
        is_first = not judge.tally.tried
        if scope.start and (is_first or rng.random() < 0.7):
            trial = None
            for _ in range(self._draws):
                trial = judge.trial(replace(scope.start, settings=draw_settings(scope.runs, rng)), trial)
                yield trial
                if not (trial.point.bindings or scope.has_runs):
                    break
            return
        if is_first:
            yield judge.trial(scope.first(rng))
        for _ in range(self._draws):
            trial = judge.trial(scope.draw(rng))
            yield trial
            if trial.point.bindings:  # other choices cost less than another model
                yield judge.trial(replace(trial.point, bindings={}), trial)

    def _improved(self, drawn: list[Trial]) -> Iterator[Trial]:
        """A climb from the best, on one part of the claim. At times the best of all climbs is taken further."""
        rng = self._rng
        part = one_of(rng, *dict.fromkeys(part for trial in drawn for part in trial.inequalities or [None]))
        # Many bounds are met with equality on trivial models, from which no step leads up.
        avoids_ties = any(trial.sides_differ(part) for trial in drawn) and rng.random() < 0.7

        def score(trial: Trial) -> float:
            return -math.inf if avoids_ties and not trial.sides_differ(part) else trial.score(part)

        best = max(drawn, key=score)
        if score(best) == -math.inf:
            return
        if best.point.bindings:
            best = yield from self._climb(best, score, self._patience // 4, only_bindings=True)
        best = yield from self._climb(best, score, self._patience)
        is_record = best.sides_differ(part) and (not self._best or score(best) > score(self._best))
        if is_record:
            self._best = best
        if self._best and score(self._best) > -math.inf and (is_record or rng.random() < 0.4):
            smaller = yield from self._smaller(self._best, score)
            further = yield from self._climb(smaller, score, 2 * self._patience)
            self._best = further if further.sides_differ(part) else None

    def _smaller(self, best: Trial, score: Score) -> Trials:
        """Without the limits, states and actions that add nothing, more of a climb's steps count."""
        for fewer in SMALLER:
            options = fewer(best.point, self._scope.space)
            for _ in range(self._patience // 2):
                if (option := next(options, None)) is None:
                    break
                trial = self.judge.trial(option)
                yield trial
                if score(trial) >= score(best) - _NEUTRAL:
                    best = trial
                    options = fewer(option, self._scope.space)
        return best

    def _climb(self, best: Trial, score: Score, patience: int, only_bindings: bool = False) -> Trials:
        """A step that gains is taken again. One that changes nothing is kept too, to cross plateaus."""
        idle = 0
        mark = score(best)
        seed = draw_seed(self._rng)
        while idle < patience:
            rng = np.random.default_rng(seed)
            if only_bindings:
                point = rebound(best.point, self._scope, rng)
            else:
                point = mutated(best.point, self._scope, rng, optimal_policy(best.case))
            trial = self.judge.trial(point, best)
            yield trial
            idle += 1
            if not score(trial) > score(best) + 1e-9 * abs(1 + score(best)):
                seed = draw_seed(self._rng)
            if score(trial) >= score(best) - _NEUTRAL:
                best = trial
            scale = min(abs(1 + mark), max(abs(mark), 0.05), 1)  # the ratio's distance from 0, or from 1
            if score(best) > mark + _PROGRESS * scale + 1e-9:
                mark = score(best)
                idle = 0
        return best

    def _counterexample(self, trial: Trial) -> Example | None:
        judge = self.judge
        is_lemma = not self._scope.has_runs
        if is_lemma:
            trial = self._worsened(trial)
            if not judge.confirmed(trial):
                return None
        end = time.monotonic() + _SHRINKING_SECONDS

        def fails(other: Trial) -> bool:
            return bool(other.failure) if trial.failure else other.severity >= min(trial.severity, 1.0) / 2

        shrunk = self._shrunk(trial, fails, end)
        if other := next(filter(fails, self._with_fewer_states(shrunk, end)), None):
            shrunk = self._shrunk(other, fails, end)
        if found := judge.confirmed(shrunk):
            return found
        if is_lemma:  # floats misled the shrinker
            trial = self._shrunk(trial, lambda other: fails(other) and bool(judge.confirmed(other)), end)
        return judge.confirmed(trial)

    def _with_fewer_states(self, trial: Trial, end: float) -> Iterator[Trial]:
        """Fresh draws. No small step turns a state for each limit into an action for each, say."""
        scope = self._scope
        fewest = scope.space.states[0]
        if scope.has_runs or scope.start or trial.point.states < 2 * fewest:
            return
        smaller = replace(scope, states=(fewest, trial.point.states // 2))
        for _ in range(4 * self._draws):
            if time.monotonic() < end:
                yield self.judge.approximate(smaller.draw(self._rng))

    def _worsened(self, trial: Trial) -> Trial:
        """Until a reader can see the miss."""
        end = time.monotonic() + _WORSENING_SECONDS
        severity = attrgetter("severity")
        climb = self._climb(trial, severity, self._patience)
        while trial.severity < 1 and time.monotonic() < end and (other := next(climb, None)):
            trial = max(trial, other, key=severity)
        return trial

    def _shrunk(self, trial: Trial, will_do: Callable[[Trial], bool], end: float) -> Trial:
        def still_does(point: Point) -> bool:
            nonlocal trial
            self._progress(Progress("shrinking a model"))
            other = self.judge.approximate(point, trial)
            if does := will_do(other):
                trial = other
            return does

        def rounder_runs(point: Point, space: Space) -> Iterator[Point]:
            return (replace(point, settings=each) for each in rounder_settings(point.settings, self._scope.runs))

        simplifiers = [*SMALLER, shorter, rounder_bindings, rounder_runs, *ROUNDER]
        shrink(trial.point, still_does, self._scope.space, simplifiers, end)
        return trial

    def _keep_if_tightest(self, trial: Trial) -> None:
        if trial.is_tighter_than(self._tightest):
            trial = self.judge.certified(trial)
            if trial.is_tighter_than(self._tightest):
                self._tightest = trial

    def _tidied_tightest(self, end: float) -> Example | None:
        if (tightest := self._tightest) is None:
            return None
        if tightest.ratio and not self._scope.has_runs:
            least = tightest.ratio - 1e-4

            def is_as_tight(other: Trial) -> bool:
                return not other.severity and other.ratio is not None and other.ratio >= least

            tidier = self.judge.certified(self._shrunk(tightest, is_as_tight, end))
            tightest = tidier if is_as_tight(tidier) else tightest
        return Example(tightest.case.changed(chooser=None), tightest.case.choices, tightest.ratio)
