"""Where more data is needed to settle a question, and about how much, if it showed the same frequencies."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cmdp_lp.confidence import needs
from cmdp_lp.confidence.assessment import Assessment
from cmdp_lp.confidence.ceilings import ceiling_at
from cmdp_lp.confidence.evidence import Evidence, Region
from cmdp_lp.confidence.floors import floor_of
from cmdp_lp.confidence.inquiry import GivenPolicy, Inquiry
from cmdp_lp.formats.table.logs.log import MOST_STEPS
from cmdp_lp.numbers.arrays import Bools, Floats

_MOST_PAIRS = 20  # that are listed as holding the bounds open
_LEAST_SHARE = 0.005  # of the widest one's width
_FIRST_GUESS = 1e6  # draws of a pair, at which most widths already fall as 1/√n
_CLOSE = 1.25  # the factor to within which the amount is sought
_LARGE = 100_000  # transitions over all steps, from which a search would take longer than all the rest


@dataclass(frozen=True)
class OpenPair:
    state: str | None  # None for the start's distribution
    action: str | None  # None for any
    samples: int
    share: float  # of the bounds' width


def open_pairs(answer: Assessment | GivenPolicy) -> list[OpenPair]:
    """Those that add most to the width of the bounds that are still open."""
    best = answer if isinstance(answer, Assessment) else answer.best
    widths: dict[tuple[str | None, str | None, int], float] = defaultdict(float)
    for evidence, by_pair in _open_widths(answer):
        stage = evidence.stages[0]
        for pair in np.flatnonzero(by_pair):
            state = str(evidence.model.states[stage.pair_state[pair]])
            action = None if stage.added[pair] else str(evidence.model.actions[stage.pair_action[pair]])
            widths[state, action, int(evidence.draws[pair])] += float(by_pair[pair])
    if (of_start := needs.start_width(best)) > 0:
        widths[None, None, int(best.region.evidence.start_draws)] = of_start
    total = sum(widths.values())
    widest = sorted(widths, key=lambda key: -widths[key])[:_MOST_PAIRS]
    pairs = [OpenPair(*key, widths[key] / total) for key in widest]
    return [pair for pair in pairs if pair.share > _LEAST_SHARE * pairs[0].share]


def _open_widths(answer: Assessment | GivenPolicy) -> Iterator[tuple[Evidence, Floats]]:
    if isinstance(answer, Assessment):
        yield answer.region.evidence, needs.widths(answer)
        return
    bounds = answer.bounds
    gap_is_open = bounds.gap is not None and bounds.gap.high > bounds.goal.gap
    shortfalls = np.array([each.high for each in bounds.shortfalls])
    still_open = np.append(gap_is_open, shortfalls > bounds.goal.violation).astype(float)
    for weight, floor in zip(answer.policy.weights, answer.floors):
        yield answer.region.evidence, needs.policy_widths(answer.region, floor, weight * still_open)
    if gap_is_open:
        yield from _open_widths(answer.best)


@dataclass(frozen=True)
class Forecast:
    """Each is None if no amount up to the longest log would do."""

    each: float | None  # draws that would do, if every pair had at least as many
    more: float | None  # that this takes, in all
    times: float | None  # as long a log, gathered in the same way, that would do too. Not sought for a large one


def forecast(inquiry: Inquiry) -> Forecast:
    evidence = inquiry.evidence
    draws = evidence.draws[_can_be_drawn(evidence)]
    least = max(float(draws.min()), 1.0)
    guess = max(_FIRST_GUESS, 2 * least)
    is_large = sum(stage.kernel.nnz for stage in evidence.model.posed.steps) > _LARGE
    each = _extrapolated(inquiry, guess) if is_large else None
    if each is None or not least < each < MOST_STEPS:
        each = _least(inquiry, _topped_up, least, guess)
    if each is None:
        return Forecast(None, None, None)
    more = float(np.maximum(each - draws, 0.0).sum())
    times = None if is_large else _least(inquiry, _multiplied, 1.0, max(each / draws.mean(), 2.0))
    return Forecast(each, more, times)


def _extrapolated(inquiry: Inquiry, each: float) -> float | None:
    """With no search: from the empirical optimum's width at `each` draws, by the 1/√n law."""
    if not inquiry.empirical.is_feasible or inquiry.given is not None:
        return None
    multipliers = inquiry.empirical.weights[1:]
    region = Region.of(_topped_up(each, inquiry.evidence))
    floor = floor_of(region, inquiry.empirical.policy)
    ceiling = ceiling_at(region, inquiry.empirical.weights)
    width = ceiling.bound - floor.totals[0] + multipliers @ floor.shortfalls
    room = inquiry.goal.gap + np.sum(inquiry.goal.violation * multipliers)
    return _rounded(float(each * (width / room) ** 2)) if room > 0 else None


def _can_be_drawn(evidence: Evidence) -> Bools:
    """The pairs that have draws, or that lie where the empirical model leads. The unseen state has none such."""
    stage = evidence.stages[0]
    entered = np.bincount(stage.kernel[~stage.added].indices, minlength=len(evidence.model.states)) > 0
    reached = entered | (evidence.model.initial > 0)
    return np.isfinite(evidence.draws) & (~stage.added | reached[stage.pair_state])


def _topped_up(each: float, evidence: Evidence) -> Evidence:
    draws = np.where(_can_be_drawn(evidence), np.maximum(evidence.draws, each), evidence.draws)
    return replace(evidence, draws=draws, start_draws=max(evidence.start_draws, each))


def _multiplied(times: float, evidence: Evidence) -> Evidence:
    return replace(evidence, draws=evidence.draws * times, start_draws=evidence.start_draws * times)


def _least(
    inquiry: Inquiry, supposing: Callable[[float, Evidence], Evidence], low: float, guess: float
) -> float | None:
    """The least amount above `low` that settles it: by the 1/√n law where that applies, and else by bisection."""
    high = math.inf
    while high > _CLOSE * low:
        answer = inquiry.supposing(partial(supposing, guess))
        if answer.settled:
            high = guess
        elif guess >= MOST_STEPS:
            return None
        else:
            low = guess
        step = math.sqrt(_CLOSE)  # at least, so that the two ends close in
        predicted = math.inf  # a given policy may be settled either way, so there is no telling
        if isinstance(answer, Assessment):
            predicted = guess * needs.shortage(answer, needs.widths(answer))
        guess = predicted if low <= predicted < high else min(math.sqrt(low * high), 1000 * low)
        guess = min(max(guess, low * step), high / step, MOST_STEPS)
    return _rounded(high)


def _rounded(amount: float) -> float:
    """Up, to two digits."""
    unit = 10.0 ** (math.floor(math.log10(amount)) - 1)
    return float(f"{math.ceil(amount / unit) * unit:.2g}")
