"""All that a step or an episode can pay. A log cannot show it: a hazard that was never seen is not impossible."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from cmdp_lp.confidence.evidence import Sums
from cmdp_lp.confidence.question import Question
from cmdp_lp.errors import InputError, MissingFlagError, argument, shown, unknown, within
from cmdp_lp.formats.table.headers import option
from cmdp_lp.formats.table.logs.log import Log
from cmdp_lp.inputs.validators import real
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.signals import as_named, identity
from cmdp_lp.numbers.arrays import EPS
from cmdp_lp.numbers.intervals import Interval

StatedRanges: TypeAlias = Mapping[str, tuple[float | str, float | str]]

_UNIT = Interval(0.0, 1.0)


@dataclass(frozen=True)
class SignalRange:
    step: Interval  # what the plain signal pays at one step
    part: Interval  # the sum over any part of an episode, which may be empty
    value: Interval  # the sum that is asked about, for one episode
    total: Interval | None = None  # as the user stated it
    is_from_data: bool = False  # `step` is only what the log shows, so that it proves nothing


SignalRanges: TypeAlias = dict[str, SignalRange]  # of each signal that is used


def ranges_of(log: Log, question: Question, ranges: StatedRanges, totals: StatedRanges) -> SignalRanges:
    steps = _stated_steps(log, question.posed, ranges)
    sums = _stated_totals(question, totals)
    _require_known_ending(log, {*question.posed.posed.plain_signals, *steps})
    return {
        name: _range_of(log, question, name, steps.get(signal.plain), sums.get(name))
        for name, signal in question.signals.items()
    }


def sums_of(question: Question, ranges: SignalRanges) -> Sums | None:
    """None if they say no more than the ranges of the steps do."""
    if not (question.posed.posed.has_stops or any(each.total for each in ranges.values())):
        return None
    used = list(zip(question.posed.posed.used_signals, question.posed.posed.signs))
    parts = [ranges[name].part * sign for name, sign in used]
    values = [ranges[name].value * sign for name, sign in used]
    return Sums(parts, values, question.is_total)


def range_argument(name: str) -> str:
    return argument("ranges", f"{name}=LOW:HIGH")


def total_argument(name: str) -> str:
    return argument("totals", f"{name}=LOW:HIGH")


def _range_of(
    log: Log, question: Question, name: str, step: Interval | None, total: Interval | None
) -> SignalRange:
    signal = question.signals[name]
    if signal.is_chance:
        return SignalRange(_UNIT, Interval(-1.0, 1.0) if signal.avoids else _UNIT, _UNIT)
    if step is None and (signal.plain in log.truths or signal.plain not in log.signals):  # as enter[…]
        step = _UNIT
    if total is None:
        if question.is_total:
            raise MissingFlagError(
                f"With no discount and no horizon, a log cannot show how much {shown(name)} may add up to. State "
                f"the least and the most of an episode, with {total_argument(name)}."
            )
        span = step or _seen(log, signal.plain)
        part = _with_zero(span) * _longest(question.posed)
        return SignalRange(span, part, part, is_from_data=step is None)
    part = _with_zero(total)
    paid = step or _seen(log, signal.plain, otherwise=part)
    if min(paid.low, part.low) < 0 < max(paid.high, part.high):  # the running sum may go from one end to the other
        part -= part
    if step is None:
        _require_within(log, signal.plain, part, f"and no step can pay that with {total_argument(name)} as stated")
    value = total if question.is_total else part
    return SignalRange(step or part, part, value, total)


def _with_zero(span: Interval) -> Interval:
    return Interval(min(span.low, 0.0), max(span.high, 0.0))


def _longest(model: CMDP) -> float:
    """At least the sum of the discounts."""
    endless = 1 / float(1 - model.exact_discount) if model.exact_discount < 1 else np.inf
    return min(model.horizon or np.inf, endless) * (1 + 4 * EPS)


def _intervals(stated: StatedRanges, keyword: str) -> dict[str, Interval]:
    if not isinstance(stated, Mapping):
        raise InputError(f"{keyword} maps each signal to (low, high); found {shown(stated)}.")
    intervals = {}
    for name, ends in stated.items():
        place = f"The {keyword.removesuffix('s')} of {shown(name)}"
        if isinstance(ends, str) or not isinstance(ends, Sized) or len(ends) != 2:
            raise InputError(f"{place} must be (low, high); found {shown(ends)}.")
        low, high = (float(real(end, place)) for end in ends)
        if low > high:
            raise InputError(f"{place} must give the low end first; found {low:g}:{high:g}.")
        intervals[name] = Interval(low, high)
    return intervals


def _stated_steps(log: Log, model: CMDP, ranges: StatedRanges) -> dict[str, Interval]:
    stated = {as_named(model.dynamics, name): span for name, span in _intervals(ranges, "ranges").items()}
    for name, span in stated.items():
        if name not in log.signals:
            with within(argument("ranges")):
                raise unknown("signal", name, log.signals)
        _require_within(log, name, span, f"outside its range {span.low:.15g}:{span.high:.15g}")
    return stated


def _stated_totals(question: Question, totals: StatedRanges) -> dict[str, Interval]:
    """By used signal."""
    dynamics = question.posed.dynamics
    stated: dict[str, Interval] = {}
    for typed, span in _intervals(totals, "totals").items():
        key = identity(dynamics, as_named(dynamics, typed))
        names = [name for name in question.signals if identity(dynamics, name) == key]
        if not names and as_named(dynamics, typed) not in question.posed.signals:
            with within(argument("totals")):
                raise unknown("signal", typed, [*question.signals, *question.posed.signals])
        stated |= dict.fromkeys(names, span)
    return stated


def _require_within(log: Log, name: str, span: Interval, complaint: str) -> None:
    values = log.signals[name]
    if (outside := (values < span.low) | (values > span.high)).any():
        value = values[outside][log.row[outside].argmin()]
        raise InputError(f"{log.place(outside)}: {shown(name)} is {value:.15g}, {complaint}.")


def _seen(log: Log, name: str, otherwise: Interval | None = None) -> Interval:
    values = log.signals[name]
    if not np.isnan(values).all():
        return Interval(float(np.nanmin(values)), float(np.nanmax(values)))
    if otherwise is None:
        raise MissingFlagError(f"No row gives {shown(name)}. State its range with {range_argument(name)}.")
    return otherwise


def _require_known_ending(log: Log, used: set[str]) -> None:
    for name in log.possible_endings:
        if name not in used:
            raise MissingFlagError(
                f"Column {shown(name)} is true or false, and the log has no known ending. If it ends the episode, "
                f"give {option(f'terminated={name}')}; if it marks a time limit, "
                f"{option(f'truncated={name}')}; if nothing ends, {option('terminated=none')}."
            )
