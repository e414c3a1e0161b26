"""What a problem asks: one objective, limits on any other signals, and the time over which they add up.

The caller's choices complete what a source says of these, or override it.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial
from typing import Literal, TypeAlias

import numpy as np

from cmdp_lp.errors import InputError, MissingFlagError, argument, shown, unknown, within
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numerals, exact
from cmdp_lp.model.dynamics import Dynamics
from cmdp_lp.model.signals import Signal, as_named, identity
from cmdp_lp.numbers.arrays import Ints

OnEveryPolicy: TypeAlias = Literal["no", "yes", "strictly"]

_CONSTRAINT = re.compile(r"(.+)(<=|>=)(.+)", re.DOTALL)


@dataclass(frozen=True)
class Objective:
    signal: str
    sense: Literal["maximize", "minimize"] = "maximize"

    @property
    def sign(self) -> int:
        return 1 if self.sense == "maximize" else -1


@dataclass(frozen=True)
class Constraint:
    """A limit on a signal's value. Its margin is sign · (value − limit)."""

    signal: str
    side: Literal["at_least", "at_most"]
    exact_limit: Fraction
    # PRISM's bound outside multi(…), which `solve` asks of every policy. A strict one excludes the limit itself.
    on_every_policy: OnEveryPolicy = "no"

    @classmethod
    def parse(cls, text: str) -> "Constraint":
        match = _CONSTRAINT.fullmatch(str(text).replace("≤", "<=").replace("≥", ">="))
        if match is None:
            raise InputError(f"Constraint {shown(text)}: write it as 'SIGNAL<=NUMBER' or 'SIGNAL>=NUMBER'.")
        limit = exact(match[3], f"The limit of constraint {shown(text)}")
        return cls(match[1].strip(), "at_least" if match[2] == ">=" else "at_most", limit)

    @property
    def limit(self) -> float:
        return float(self.exact_limit)

    @property
    def sign(self) -> int:
        return 1 if self.side == "at_least" else -1

    def __str__(self) -> str:
        return f"{self.signal}{'>=' if self.side == 'at_least' else '<='}{self.limit:.12g}"


@dataclass(frozen=True)
class Timing:
    """What sets the criterion, and which of these go together."""

    discount: Fraction
    horizon: int | None
    until: str | None
    average: bool

    def __post_init__(self) -> None:
        if not 0 <= self.discount <= 1:
            raise InputError(f"The discount must lie between 0 and 1; found {float(self.discount):g}.")

    def __str__(self) -> str:
        if self.average:
            return "long-run averages"
        if self.until is not None:
            return f"totals until {self.until}"
        return f"discount {float(self.discount):.12g}" + (f", horizon {self.horizon}" if self.horizon else "")

    def require_steps(self, dynamics: Dynamics) -> None:
        stages = len(dynamics.stages)
        if self.horizon is None:
            if stages > 1:
                raise InputError(f"The model changes over its {stages} steps, so it needs a horizon.")
            return
        if 1 < stages < self.horizon:
            raise InputError(f"The model has {stages} steps, so the horizon cannot be {self.horizon}.")
        limits.require_within("steps in the horizon", self.horizon, limits.HORIZON)
        limits.require_within("states over all steps", self.horizon * len(dynamics.states), limits.STATES)

    def require_fit(self, name: str, signal: Signal) -> None:
        is_discounted = self.discount != 1
        is_bounded = is_discounted or self.horizon is not None
        if self.average and is_bounded:
            raise InputError("A long-run average takes no discount below 1, and no horizon.")
        if signal.required and (is_bounded or self.average):
            raise InputError("Totals until a target take no discount below 1 and no horizon, and are no averages.")
        if signal.is_chance and is_discounted:
            flag = argument("discount", 1)
            raise InputError(f"Signal {shown(name)} is a probability, and takes no discount: give {flag}.")
        if signal.stops and not signal.is_chance and self.average:
            raise InputError(f"Signal {shown(name)} stops, and so it has no long-run average.")


def chosen_start(dynamics: Dynamics, given: Numerals | None, start: Hashable) -> Numerals:
    is_read_as_text = not (dynamics.own or dynamics.is_numbered or isinstance(dynamics.states, range))
    if is_read_as_text and type(start) in (str, int) and str(start) in dynamics.states:
        state = dynamics.states.index(str(start))  # which spares a dict of what may be a million names
        return uniform_over([state], len(dynamics.states))
    if start is not None:
        with within(f"The start ({argument('start')})"):
            return uniform_over(dynamics.find_states(start), len(dynamics.states))
    if given is None:
        first = shown(dynamics.states[0])
        flag = argument("start", "STATE")
        raise MissingFlagError(f"The model has no start state: give {flag} (its first state is {first}).")
    return given


def uniform_over(members: Sequence[int] | Ints, size: int) -> Numerals:
    if len(members) == 0:
        raise InputError("No state is marked as a start.")
    floats = np.zeros(size)
    floats[members] = 1 / len(members)  # equal floats, so exactly uniform once they are divided by their sum
    return Numerals(floats)


def chosen_objective(
    dynamics: Dynamics, given: Objective | None, maximize: str | None, minimize: str | None
) -> Objective:
    if maximize is not None and minimize is not None:
        raise InputError(f"Give only one of {argument('maximize')} and {argument('minimize')}.")
    if minimize is not None:
        return Objective(as_named(dynamics, minimize), "minimize")
    if maximize is not None:
        return Objective(as_named(dynamics, maximize))
    default = as_named(dynamics, "reward")
    signals = dynamics.stages[0].signals
    if given is None and default not in signals:
        known = ", ".join(map(shown, list(signals)[:12])) or "none but action[…], state[…] and enter[…]"
        flags = f"{argument('maximize', 'SIGNAL')} or {argument('minimize', 'SIGNAL')}"
        raise MissingFlagError(f"There is no signal 'reward': give {flags}. Signals: {known}.")
    return given or Objective(default)


def chosen_constraints(
    dynamics: Dynamics, given: Sequence[Constraint], texts: Iterable[str], drop: Iterable[str]
) -> tuple[Constraint, ...]:
    """The caller's limits are all kept. They take the place of the source's on the same signal and side."""
    identify = cache(partial(identity, dynamics))
    kept = list(given)
    for signal in _listed(drop):
        dropped = identify(as_named(dynamics, signal))
        if all(identify(old.signal) != dropped for old in given):
            cause = unknown("limited signal", signal, (old.signal for old in given))
            raise InputError(f"{argument('drop', signal)}: {cause}")
        kept = [old for old in kept if identify(old.signal) != dropped]

    def key(limit: Constraint) -> Hashable:
        return identify(limit.signal), limit.side

    parsed = map(Constraint.parse, _listed(texts))
    unplaced = [replace(new, signal=as_named(dynamics, new.signal)) for new in parsed]
    replaced = set(map(key, unplaced))
    bounds: list[Constraint] = []
    for old in kept:
        if key(old) in replaced:
            bounds += [new for new in unplaced if key(new) == key(old)]
            unplaced = [new for new in unplaced if key(new) != key(old)]
        else:
            bounds.append(old)
    return (*bounds, *unplaced)


def _listed(texts: Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts
