"""How the caller's choices complete what a source says of the problem, or override it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from cmdp_lp.errors import InputError, MissingFlagError, argument, shown, unknown, within
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.dynamics import Dynamics
from cmdp_lp.model.goals import Constraint, Objective
from cmdp_lp.model.signals import as_named, identity
from cmdp_lp.numbers.arrays import Ints


def chosen_start(dynamics: Dynamics, given: Numerals | None, start: Hashable) -> Numerals:
    if isinstance(start, str) and not dynamics.own and not dynamics.is_numbered and start in dynamics.states:
        return uniform_over([dynamics.states.index(start)], len(dynamics.states))  # spares a dict of all names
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
