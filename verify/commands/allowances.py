"""The errors that a user allows, each in its own signal's units, and the words for a limit that needs one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import argument, shown, unknown, within
from cmdp_lp.inputs.validators import nonnegative
from cmdp_lp.model.goals import Constraint
from cmdp_lp.model.signals import as_named, identity
from cmdp_lp.numbers.intervals import Interval
from verify.report.numbers import number, proved

_Entry: TypeAlias = float | str | Mapping[str, float | str]
Epsilon: TypeAlias = _Entry | Sequence[_Entry] | None  # E, "SIGNAL=E", {SIGNAL: E}, or a list of them


@dataclass(frozen=True)
class Allowances:
    """None stands where the user gave nothing, and the command's default applies."""

    plain: float | None  # for every signal that has none of its own
    gap: float | None
    limits: tuple[float | None, ...]  # all 0 in the strict setting
    text: str  # what was given, as in "ε = 0.1, ε = 0.001 for injury"
    notes: tuple[str, ...]

    @classmethod
    def read(cls, epsilon: Epsilon, model: CMDP, strict: bool) -> "Allowances":
        """A signal's own allowance serves each limit on it, and the gap if it is the objective."""
        used = [identity(model.dynamics, signal) for signal in model.posed.used_signals]
        given: dict[object, float] = {}  # by signal, and under None the plain one
        texts = []
        notes = []
        for signal, value in _entries(epsilon):
            key = None if signal is None else identity(model.dynamics, as_named(model.dynamics, signal))
            place = argument("epsilon") if signal is None else f"{argument('epsilon')} for {shown(signal)}"
            if signal is not None and key not in used:
                with within(argument("epsilon")):
                    raise unknown("objective or limited signal", signal, model.posed.used_signals)
            if key in given:
                raise InputError(f"{place} is given twice.")
            given[key] = float(nonnegative(value, place))
            texts.append(f"ε = {number(given[key])}" + (f" for {signal}" if signal else ""))
            if strict and given[key] > 0 and key in used[1:]:
                notes.append(
                    f"The strict setting lets no limit be missed, so a limit on {signal} has no allowance. "
                    f"To allow {number(given[key])}, give {argument('setting', 'relaxed')}."
                )
        plain = given.get(None)
        limits = tuple(0.0 if strict else given.get(key, plain) for key in used[1:])
        return cls(plain, given.get(used[0], plain), limits, ", ".join(texts), tuple(notes))


def _entries(epsilon: Epsilon) -> Iterator[tuple[str | None, object]]:
    if epsilon is None:
        return
    for entry in epsilon if isinstance(epsilon, list | tuple) else [epsilon]:
        if isinstance(entry, Mapping):
            yield from ((str(signal).strip(), value) for signal, value in entry.items())
        elif isinstance(entry, str) and "=" in entry:
            signal, _, value = entry.rpartition("=")
            yield signal.strip(), value
        else:
            yield None, entry


def miss_text(limit: Constraint, shortfall: Interval, is_bound: bool = False) -> str:
    """Such as "by 0.08 (9 times the limit)". If `is_bound`, only the most that is missed is known."""
    amount = Interval.of(shortfall.high) if is_bound else shortfall
    most = "up to " if is_bound else ""
    text = f"by {most}{proved(amount)}"
    if limit.limit == 0 or not math.isfinite(amount.middle):
        return text
    share = amount.middle / abs(limit.limit)
    if share < 0.5:
        part = f"{number(100 * share, 3)}%" if share >= 1e-4 else number(share, 2)
        return f"{text} ({most}{part} of the limit)"
    is_greater = limit.sign * limit.limit < 0  # in size, than its limit
    return f"{text} ({most}{number(1 + share, 3)} times the limit)" if is_greater else text


def allowance_sentence(limit: Constraint, shortfall: Interval, allowed: float, is_bound: bool = False) -> str:
    """For the headline, of a limit that is passed only by an allowance."""
    verb = "may be missed" if is_bound else "is missed"
    return (
        f"{limit} {verb} {miss_text(limit, shortfall, is_bound)}, "
        f"and passes only by the allowance of {number(allowed)}."
    )
