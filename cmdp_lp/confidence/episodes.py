"""What each episode of a log came to, and the bounds that this gives on the one policy that made them all.

An episode that was cut off, or that lacks a value, is known only to lie between two sums. A mean's lower bound
rises with each draw, so it holds if it is made from the lower sums, whatever decided where the episodes were cut.
"""

import math
from dataclasses import dataclass

import numpy as np

from cmdp_lp.confidence.logged import paid_by_step
from cmdp_lp.confidence.noisy import NoisySignal
from cmdp_lp.confidence.question import Question
from cmdp_lp.confidence.ranges import SignalRange, SignalRanges, total_argument
from cmdp_lp.errors import InputError, MissingFlagError, argument, shown
from cmdp_lp.formats.table.headers import option
from cmdp_lp.formats.table.logs.log import UNNAMED, Log
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints
from cmdp_lp.numbers.intervals import Interval, between, ends

_SLACK = 1e-6  # relative: by which a sum of rounded numbers may pass a stated total


@dataclass(frozen=True, eq=False)
class Paths:
    """The episodes that a log shows from their start, up to any horizon."""

    log: Log  # their steps, in order
    first: Ints  # (episodes,): the index of each one's first step
    episode: Ints  # (steps,)
    begun: float  # how many there were, with those of which no step is left
    question: Question

    @classmethod
    def of(cls, log: Log, question: Question, start: int | None) -> "Paths":
        """Only those that begin in `start`, if it is given."""
        chosen = log.age >= 0
        begun = float(log.starts.sum() if start is None else log.starts[start])
        if start is not None:
            chosen &= log.state[np.arange(len(log.age)) - np.maximum(log.age, 0)] == start
        log = log[chosen & (log.age < (question.posed.horizon or np.inf))]
        return cls(log, np.flatnonzero(log.age == 0), np.cumsum(log.age == 0) - 1, begun, question)

    @property
    def last(self) -> Ints:
        return np.flatnonzero(np.roll(self.log.age, -1) == 0)

    def sums(self, name: str, span: SignalRange) -> tuple[Floats, Floats]:
        """The least and the most that each episode would have come to, had it been followed to its end."""
        posed = self.question.posed
        signal = self.question.signals[name]
        is_stop = self._stop_states(name)
        counts = self._counts(name)
        length = self.log.age[self.last] + 1
        is_over = (self.log.terminated | ~counts | is_stop[self.log.target])[self.last]
        is_open = ~is_over & (length != posed.horizon)
        weights = posed.discount**self.log.age * counts
        paid = paid_by_step(self.log, posed.dynamics, signal.plain)
        rest = Interval(0.0, 1.0) if signal.is_chance else span.part

        def extreme(missing: float, remaining: float) -> Floats:
            so_far = np.bincount(self.episode, weights * np.nan_to_num(paid, nan=missing), len(self.first))
            return np.asarray(so_far + is_open * posed.discount**length * remaining)

        least = extreme(span.step.low, rest.low)
        most = extreme(span.step.high, rest.high)
        if signal.target is None:
            return least, most
        begins_there = signal.target.members[self.log.state[self.first]]
        least += begins_there
        most += begins_there
        return (1 - most, 1 - least) if signal.avoids else (least, most)

    def swings(self, name: str) -> Floats:
        """For each episode, the greatest size of the sum over a part of it. It is 0 if a value is missing."""
        question = self.question
        paid = paid_by_step(self.log, question.posed.dynamics, question.signals[name].plain) * self._counts(name)
        after = np.nancumsum(paid)
        before = after - paid
        highest = np.maximum.reduceat(np.maximum(before, after), self.first)
        lowest = np.minimum.reduceat(np.minimum(before, after), self.first)
        return np.asarray(np.nan_to_num(highest - lowest))

    def _stop_states(self, name: str) -> Bools:
        members = [stop.members for stop in self.question.signals[name].stops]
        return np.asarray(np.any([np.zeros(len(self.question.posed.states), bool), *members], axis=0))

    def _counts(self, name: str) -> Bools:
        """The steps before the signal has stopped."""
        at_a_stop = self._stop_states(name)[self.log.state]
        stops = np.cumsum(at_a_stop)
        counts: Bools = stops == (stops - at_a_stop)[self.first][self.episode]
        return counts

    def place(self, episodes: Bools) -> str:
        return self.log.table.place(int(self.log.row[self.last[episodes.argmax()]]))


def require_stated_totals(paths: Paths, ranges: SignalRanges) -> None:
    for name, span in ranges.items():
        if span.total is None or not len(paths.first):
            continue
        least, most = paths.sums(name, span)
        size = abs(span.part).high
        slack = _SLACK * size
        is_above = least > span.value.high + slack
        stated = f"its total {span.total.low:.12g}:{span.total.high:.12g}"
        if (outside := is_above | (most < span.value.low - slack)).any():
            found = np.where(is_above, least, most)[outside.argmax()]
            raise InputError(
                f"{paths.place(outside)}: the episode's {shown(name)} comes to {found:.12g}, outside {stated}."
            )
        if (swings := paths.swings(name) > size + slack).any():
            raise InputError(
                f"{paths.place(swings)}: on the way, the episode's sum of {shown(name)} leaves {stated}. "
                f"Widen {total_argument(name)}, so that it holds the running sum too."
            )


def require_arrivals(log: Log, question: Question) -> None:
    """A model rules out the policies that may miss a target. A log cannot, so an early ending would seem cheap."""
    for signal in question.signals.values():
        for target in signal.required:
            stray = log.terminated & (log.target != UNNAMED) & ~target.members[log.target]
            goes_on_from_it = target.members[log.state].any()  # so that the ending may have come after it
            if stray.any() and not goes_on_from_it:
                raise InputError(
                    f"{log.place(stray)}: the episode ends outside the target {shown(target.name)}, which "
                    f"every policy must reach. List this ending too, or else give {argument('discount', 1)} "
                    f"and a limit on reach[{target.name}]."
                )


def own_values(paths: Paths, ranges: SignalRanges, delta: float) -> tuple[Floats, Floats]:
    """(1 + d,) each: the least and the most of the signed values of the policy that played the episodes."""
    log = paths.log
    if not len(paths.first):
        raise MissingFlagError(
            f"{argument('one_policy', True)} needs episodes that can be followed from the start. Name the column "
            f"that tells them apart, with {option('episode=COLUMN')}, or give {option('step=row')}."
        )
    if (uneven := log.count != log.count[paths.first][paths.episode]).any():
        raise InputError(f"{log.place(uneven)}: the count changes within an episode, so its total is not known.")
    left_out = max(paths.begun - log.count[paths.first].sum(), 0.0)  # nothing is known of these
    counts = np.append(log.count[paths.first], left_out)
    level = math.log(len(ranges) / delta)
    values = {}
    for name, span in ranges.items():
        least, most = paths.sums(name, span)
        rounding = 4 * EPS * float(log.age.max() + 1) ** 2 * abs(span.step).high
        least = np.append(least - rounding, span.value.low)
        most = np.append(most + rounding, span.value.high)
        signal = NoisySignal.of(span.value, least, most, np.zeros(len(counts), int), counts)
        (values[name],) = between(*signal.bounds(counts.sum(keepdims=True), level))
    posed = paths.question.posed
    return ends(values[name] * sign for name, sign in zip(posed.posed.used_signals, posed.posed.signs))
