"""What the bounds from one log take on trust, in sentences."""

from collections.abc import Iterator

import numpy as np

from cmdp_lp.confidence.logged import Tally
from cmdp_lp.confidence.question import Question
from cmdp_lp.confidence.ranges import SignalRanges
from cmdp_lp.errors import counted, shown
from cmdp_lp.numbers.intervals import Interval

_ALWAYS = (
    "What follows a step depends only on its state and action, in the same way throughout the log and at every "
    "step of an episode. The actions may have been chosen in any way that does not foresee their outcomes.",
    "No row was left out, or repeated, because of how it turned out.",
    "The optimum is over the actions that the log tries in each state. An untried action may be better.",
)


def _between(span: Interval) -> str:
    return f"between {span.low:.12g} and {span.high:.12g}"


def assumptions(tally: Tally, question: Question, ranges: SignalRanges, one_policy: bool) -> Iterator[str]:
    log = tally.log
    for name, each in ranges.items():
        plain = question.signals[name].plain
        if each.total:
            yield (
                f"Under any policy, an episode's sum of {shown(name)} is {_between(each.total)}, and the sum over "
                f"any part of one is {_between(each.part)}."
            )
        if plain in log.signals:
            between = f"At every step, {shown(plain)} is {_between(each.step)}."
            source = " This range is taken from the data, and proves nothing." if each.is_from_data else ""
            missing = int(log.count[np.isnan(log.signals[plain])].sum())
            unknown = f" It may be any of that in {counted(missing, 'step')} without a value." if missing else ""
            yield between + source + unknown
    if tally.starts is not None:
        episodes = counted(int(tally.starts.sum()), "episode")
        yield f"The start is drawn as those of the log's {episodes} were, each one independently."
    if not log.can_end:
        yield "The process never ends, since no column of the log marks an ending."
    if any(signal.required for signal in question.signals.values()):
        yield "Sums stop at the target. No log can prove that a policy is sure to reach it."
    if one_policy:
        yield "One policy played every episode, each independently of the others."
    yield from _ALWAYS
    entered = log.by_state(log.target, ~log.terminated) > 0
    stops = [
        {int(state) for stop in each.stops for state in np.flatnonzero(stop.members)}
        for each in question.signals.values()
    ]
    never_left = np.setdiff1d(
        np.flatnonzero(entered & (log.by_state(log.state) == 0)), list(set.intersection(*stops))
    )
    if len(never_left):
        yield (
            f"Nothing is assumed of {counted(len(never_left), 'state')} that the log reaches and never leaves, "
            f"such as {shown(log.states[never_left[0]])}: any action there may pay anything within the ranges. If "
            "episodes end there, say so in a column 'terminated'."
        )
