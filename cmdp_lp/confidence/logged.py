"""From a log to evidence. A log is not a model: what it does not show may be anything within the signals' ranges.

Two states are added after the log's own. Terminated steps lead to the first, where nothing is paid. The second
stands for all the states that the log never names. Like any state without rows, it has one pair with no draws.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmdp_lp.confidence.evidence import Evidence
from cmdp_lp.confidence.noisy import NoisySignal, group_means
from cmdp_lp.confidence.question import Question
from cmdp_lp.confidence.ranges import SignalRanges, sums_of
from cmdp_lp.errors import InputError, MissingFlagError, argument, unknown
from cmdp_lp.formats.table.logs.log import UNNAMED, Log
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.cmdp import Draft
from cmdp_lp.model.dynamics import Dynamics, Name
from cmdp_lp.model.listing import Listing, build_dynamics
from cmdp_lp.model.names import index_of, lookalike_notes
from cmdp_lp.model.signals import indicator
from cmdp_lp.numbers.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Tally:
    """A log grouped by pair. A pair's *key* is state · A + action."""

    log: Log
    tried: Ints  # (pairs,): their keys, rising
    pair: Ints  # (rows,)
    draws: Floats  # (pairs,)
    starts: Floats | None  # (S,): how many episodes began in each state, if the start is to be estimated

    @classmethod
    def of(cls, log: Log, has_start: bool) -> "Tally":
        tried, pair = np.unique(log.pair, return_inverse=True)
        starts = None if has_start or not log.starts.any() else np.append(log.starts, [0, 0])
        return cls(log, tried, pair, np.bincount(pair, log.count).astype(float), starts)

    @property
    def ended(self) -> int:
        return len(self.log.states)

    @cached_property
    def states(self) -> list[str]:
        """The log's, and the two that are added, under names that it does not use."""
        longest = max(map(len, self.log.states))
        return [*self.log.states, "(ended)".ljust(longest + 1), "(unseen)".ljust(longest + 1)]

    @cached_property
    def _outcomes(self) -> tuple[Ints, Ints, Ints, Floats]:
        """For each distinct transition: its pair, the state that it names, the one it leads to, and its count."""
        log = self.log
        size = len(self.states)
        target = np.where(log.target == UNNAMED, self.ended, log.target)
        codes, outcome = np.unique((self.pair * size + target) * 2 + log.terminated, return_inverse=True)
        pair, named = np.divmod(codes // 2, size)
        return pair, named, np.where(codes % 2, self.ended, named), np.bincount(outcome, log.count).astype(float)

    def dynamics(self, keys: Ints) -> Dynamics:
        """With the pairs of these `keys`. One that the log never tries stays put, and pays 0."""
        log = self.log
        pair, named, target, counts = self._outcomes
        kept = np.isin(self.tried, keys)[pair]
        untried = np.setdiff1d(keys, self.tried)
        state, action = np.divmod(np.concatenate([self.tried[pair[kept]], untried]), len(log.actions))
        loops = untried // len(log.actions)
        chances = Numerals(np.concatenate([counts[kept] / self.draws[pair[kept]], np.ones(len(untried))]))
        listed = np.concatenate([named[kept], loops])
        listing = Listing(state, action, np.concatenate([target[kept], loops]), chances, landing=listed)
        built = build_dynamics(self.states, log.actions, [listing])
        index = self.index_of_pairs(built)
        signals = {
            name: np.where(index < 0, 0.0, group_means(values, self.pair, log.count)[index])
            for name, values in log.signals.items()
        }
        alike = [*lookalike_notes("states", log.states), *lookalike_notes("actions", log.actions)]
        stage = replace(built.stages[0], signals=signals)
        return replace(built, stages=(stage,), notes=(*log.table.notes, *alike), ignored=log.table.ignored)

    def index_of_pairs(self, dynamics: Dynamics) -> Ints:
        """For each pair of `dynamics`, its index among the log's, or −1."""
        stage = dynamics.stages[0]
        keys = stage.pair_state * len(self.log.actions) + stage.pair_action
        found = np.minimum(self.tried.searchsorted(keys), len(self.tried) - 1)
        return np.where((self.tried[found] == keys) & ~stage.added, found, -1)


def question_of(
    tally: Tally,
    discount: float | str | None,
    horizon: int | None,
    until: Name | None,
    start: Name | None,
    maximize: str | None,
    minimize: str | None,
    constraints: Iterable[str],
) -> Question:
    log = tally.log
    starts = tally.starts
    if start is None and starts is None:
        raise MissingFlagError(
            f"The log does not show where episodes start: give {argument('start', 'STATE')} or a column 'episode'."
        )
    if start is not None and index_of(start, dict.fromkeys(log.states, 0)) is None:
        raise InputError(f"The start is not in the log. {unknown('state', start, log.states)}")
    if discount is None and horizon is None and until is None:
        choices = argument("discount", "G"), argument("horizon", "H"), argument("until", "STATES")
        raise MissingFlagError("A log does not say how its signals add up: give {}, {} or {}.".format(*choices))
    draft = Draft(tally.dynamics(tally.tried), None if starts is None else Numerals(starts / starts.sum()))
    posed = draft.pose(1 if discount is None else discount, horizon, start, maximize, minimize, constraints)
    posed = replace(posed, until=None if until is None else str(until))  # so that the endings keep their state
    unnamed = log.target == UNNAMED
    for name, plain in zip(posed.posed.used_signals, posed.posed.plain_signals):
        if unnamed.any() and plain.startswith("enter") and plain not in log.signals:
            raise InputError(f"{log.place(unnamed)}: its next state is not known, and {name} needs it.")
    return Question(posed, tally.ended if log.can_end else None)


def paid_by_step(log: Log, dynamics: Dynamics, plain: str) -> Floats:
    """What a column of the log, or a signal such as enter[…], pays at each step; NaN if that is not known."""
    if plain in log.signals:
        return log.signals[plain]
    kind, members = indicator(dynamics, plain)
    return members[{"state": log.state, "action": log.action, "enter": log.target}[kind]].astype(float)


def evidence_for(tally: Tally, question: Question, ranges: SignalRanges, delta: float) -> Evidence:
    """`question` has some of `tally.dynamics`. Every such one gets the same intervals for the same pair."""
    dynamics = question.posed.dynamics
    index = tally.index_of_pairs(dynamics)[question.source]
    draws = np.where(index < 0, 0.0, tally.draws[index])
    draws[~np.any([each.factor for each in question.counting.values()], axis=0)] = np.inf  # all is over
    signals = {}
    for name, each in ranges.items():
        paid = paid_by_step(tally.log, dynamics, question.signals[name].plain)
        least, most = (np.nan_to_num(paid, nan=end) for end in (each.step.low, each.step.high))
        signals[name] = NoisySignal.of(each.step, least, most, tally.pair, tally.log.count)[index]
    rows = len(tally.tried) + 1  # with the start
    return Evidence(
        model=question.model,
        draws=draws,
        pair_risk=delta / (rows * (rows + 1)),  # the j-th pair to turn up is allowed δ/(j(j + 1))
        start_draws=np.inf if tally.starts is None else float(tally.starts.sum()),
        signals=signals,
        counting=question.counting,
        sums=sums_of(question, ranges),
    )
