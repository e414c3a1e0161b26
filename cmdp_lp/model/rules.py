"""From a model's rules, as Python functions, to its dynamics: a breadth-first search from the start."""

import gc
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from cmdp_lp.errors import InputError, argument, counted, shown, unknown
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numerals, exact, whole
from cmdp_lp.inputs.validators import require_known
from cmdp_lp.model.dynamics import Columns, Dynamics, pair_name, scattered, state_place
from cmdp_lp.model.listing import Grouped, Listing
from cmdp_lp.model.own_values import OwnValues, distinct_names, variables_of
from cmdp_lp.model.probabilities import ROW_SUM_TOLERANCE, require_finite, require_start, take_tolerance
from cmdp_lp.numbers.arrays import Ints, owners
from cmdp_lp.progress import Listener, Progress

Actions: TypeAlias = Callable[[Any], Iterable[Any]] | Iterable[Any]
Outcomes: TypeAlias = Iterable[tuple[Any, Any, Any]]  # each a probability, a next state and the signals
Step: TypeAlias = Callable[[Any, Any], Outcomes]
Terminal: TypeAlias = Callable[[Any], Any]

_CHECK_EVERY = 0.2  # seconds
_NUMBERS = (float, int, Fraction, np.floating, np.integer, np.bool_)
_ROUNDING = 1e-15  # in floats, 1 - 0.9 - 0.1 is a little below 0
_NO_ACTION = object()
_UNHASHABLE = "cannot be hashed. Use tuples in place of lists, and @dataclass(frozen=True) or a NamedTuple."


@contextmanager
def _without_full_collections() -> Iterator[None]:
    """Each would walk through all that has been found, for a sixth of the time. Young garbage still goes."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0], 10**9, 10**9)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_without_full_collections()
def explore(
    start: Any,
    actions: Actions,
    step: Step,
    terminal: Terminal | None,
    options: dict[str, str],
    progress: Listener,
) -> tuple[Dynamics, Numerals]:
    """The dynamics, and the initial distribution."""
    require_known(options, ("max_states", "renormalise"), "option")
    tolerance = take_tolerance(options)
    max_states = whole(options["max_states"], "Option max_states", 1) if options else None
    if not callable(step) or not (callable(actions) or isinstance(actions, Iterable)):
        raise InputError(
            "The rules are from_rules(start, actions, step), for actions(state) and step(state, action)."
        )
    if not isinstance(start, Mapping) and not _is_hashable(start):
        raise InputError(f"The start {shown(start)} {_UNHASHABLE} Several starts are a dict of probabilities.")
    initial = start if isinstance(start, Mapping) else {start: 1}
    chances = _numerals(list(initial.values()), lambda state: f"Initial state {shown(list(initial)[state])}")
    require_start(chances, list(initial), tolerance)

    search = _Search(initial, _Budget(max_states, progress))
    listed = [] if callable(actions) else list(actions)
    search.run(actions if callable(actions) else lambda _: listed, step)
    order = _whole_numbers_first(search.states)
    dynamics = search.dynamics(order, tolerance)
    if terminal is not None:
        dynamics = replace(dynamics, terminal=_terminal_payments(terminal, dynamics))
    return dynamics, chances.picked(np.where(order < len(initial), order, -1))  # the search met the start first


class _Budget:
    """Stops rules that never end, and reports progress. A caller's own limit on the states lifts the others."""

    def __init__(self, max_states: int | None, progress: Listener) -> None:
        limits.require_within("states", max_states or 0, limits.STATES)
        self.states = max_states or limits.EXPLORED_STATES
        self._is_lifted = max_states is not None
        self._progress = progress
        self._began = time.monotonic()
        self._memory = _peak_memory()

    def check(self, states: list[Any], transitions: int) -> None:
        limits.require_within("transitions", transitions, limits.NONZEROS)
        found = f"{counted(len(states), 'state')} and {counted(transitions, 'transition')}"
        if len(states) > self.states:
            limit = counted(self.states, "state")
        elif not self._is_lifted and time.monotonic() - self._began > limits.RULES_SECONDS:
            limit = f"{limits.RULES_SECONDS} s"
        elif not self._is_lifted and _peak_memory() - self._memory > limits.RULES_BYTES:
            limit = f"{limits.RULES_BYTES / 1e9:g} GB"
        else:
            self._progress(Progress("exploring", None, found))
            return
        raise InputError(
            f"The rules may never end: they passed the limit of {limit}, with {found}. The latest state is "
            f"{shown(states[-1])}. Cap whatever grows, as in min(queue + 1, 50). If the model is finite, raise "
            f"the limit with {argument('options', 'max_states=N')}, which also lifts those on time and memory."
        )


def _peak_memory() -> int:
    """In bytes. Windows does not tell."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class _Search:
    """States and actions are numbered as they are met. Numbers are checked afterwards, as arrays."""

    def __init__(self, initial: Iterable[Any], budget: _Budget) -> None:
        self.states = list(initial)
        self._budget = budget
        self._actions: dict[Any, int] = {}
        self._pair_state: list[int] = []
        self._pair_action: list[int] = []
        self._first_outcome = [0]  # of each pair
        self._targets: list[int] = []  # of each outcome, as are the next two
        self._chances: list[Any] = []
        self._payments = _Payments()

    def run(self, actions: Callable[[Any], Iterable[Any]], step: Step) -> None:
        """This loop runs once for each transition, so it keeps to local names."""
        states, targets, chances = self.states, self._targets, self._chances
        pay = self._payments.add
        numbers = {state: number for number, state in enumerate(states)}
        count = len(states)
        most_states = self._budget.states
        clock = time.monotonic
        next_check = clock() + _CHECK_EVERY
        action = _NO_ACTION
        try:
            for number, state in enumerate(states):  # which grows
                for action in actions(state):
                    self._pair_state.append(number)
                    self._pair_action.append(self._actions.setdefault(action, len(self._actions)))
                    for outcome in step(state, action):
                        if clock() > next_check or count > most_states:
                            self._budget.check(states, len(targets))
                            next_check = clock() + _CHECK_EVERY
                        try:
                            chance, following, paid = outcome
                            if chance <= 0 and chance > -_ROUNDING:
                                continue
                            target = numbers.setdefault(following, count)
                        except (TypeError, ValueError):
                            raise InputError(f"{pair_name(state, action)}: {_fault_of(outcome)}") from None
                        if target == count:
                            states.append(following)
                            count += 1
                        targets.append(target)
                        chances.append(chance)
                        pay(paid)
                    if len(targets) == self._first_outcome[-1]:
                        cause = "step gave no outcome, so probabilities sum to 0."
                        raise InputError(f"{pair_name(state, action)}: {cause}")
                    self._first_outcome.append(len(targets))
                    action = _NO_ACTION
        except InputError:
            raise
        except Exception as error:
            if action is _NO_ACTION:
                raise _failure(state_place(state), "actions", error) from error
            if not _is_hashable(action):
                raise InputError(f"{pair_name(state, action)}: the action {_UNHASHABLE}") from None
            raise _failure(pair_name(state, action), "step", error) from error
        self._budget.check(states, len(targets))
        if not targets:
            raise InputError(f"{state_place(states[0])}: actions lists none, so the model has no transitions.")

    def dynamics(self, state_order: Ints, tolerance: float) -> Dynamics:
        actions = list(self._actions)
        action_order = _whole_numbers_first(actions)
        own = OwnValues(_in_order(self.states, state_order), _in_order(actions, action_order))
        state_number = state_order.argsort(stable=True)
        pair_state = state_number[self._pair_state]
        pair_action = action_order.argsort()[self._pair_action]
        pair = owners(np.array(self._first_outcome))

        def place(pair: int) -> str:
            return pair_name(own.states[pair_state[pair]], own.actions[pair_action[pair]])

        chances = _numerals(self._chances, lambda outcome: f"{place(pair[outcome])}, the probability")
        signals = self._payments.columns(lambda outcome: place(pair[outcome]))
        listing = Listing(pair_state[pair], pair_action[pair], state_number[self._targets], chances, signals)
        grouped = Grouped(listing, own.states, own.actions)
        grouped_as = grouped.pair[self._first_outcome[:-1]]
        if (is_repeated := np.bincount(grouped_as)[grouped_as] > 1).any():
            raise InputError(f"{place(int(is_repeated.argmax()))}: actions lists it twice.")
        limits.require_within("values of signals", len(signals) * grouped.pairs, limits.DENSE_ENTRIES)
        stage, _ = grouped.stage(signals, "", tolerance)  # repeated outcomes and absorbing states are usual here
        error = np.abs(np.bincount(pair, chances.floats) - 1)
        note = f"Renormalised probabilities, by {error.max():.2g} at most ({place(int(error.argmax()))})."
        valuations = variables_of(own.states)
        return Dynamics(
            states=tuple(distinct_names(own.states, valuations)),
            actions=tuple(distinct_names(own.actions, None)),
            stages=(stage,),
            notes=(note,) if error.max() > 1e-12 else (),
            valuations=valuations,
            tolerance=max(tolerance, ROW_SUM_TOLERANCE),
            own=own,
        )


def _terminal_payments(terminal: Terminal, dynamics: Dynamics) -> dict[str, Numerals]:
    states = dynamics.own_states
    paid = _Payments()
    for state in states:
        try:
            paid.add(terminal(state))
        except Exception as error:
            raise _failure(state_place(state), "terminal", error) from error
    payments = paid.columns(lambda state: f"{state_place(states[state])}, the terminal payment")
    signals = dynamics.stages[0].signals
    if strays := [name for name in payments if name not in signals]:
        raise InputError(f"terminal gives {{signal: value}}. {unknown('signal', strays[0], signals)}")
    return dict(payments)


class _Payments:
    """Rows of {signal: value}, laid end to end, so that the work grows only with the entries that are given."""

    def __init__(self) -> None:
        self._names: list[Any] = []
        self._values: list[Any] = []
        self._lengths: list[int] = []

    def add(self, paid: Any) -> None:
        if type(paid) is not dict and not isinstance(paid, Mapping):  # the first test is far quicker
            paid = {"reward": paid}
        self._names += paid
        self._values += paid.values()
        self._lengths.append(len(paid))

    def columns(self, place: Callable[[int], str]) -> Columns[Numerals]:
        """Each signal in every row, with 0 where it was left out."""
        names = self._names
        size = len(self._lengths)
        row = np.repeat(np.arange(size), self._lengths)
        codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
        limits.require_within("signals", len(codes), limits.COLUMNS)
        if strays := [name for name in codes if not isinstance(name, str)]:
            first = row[names.index(strays[0])]
            raise InputError(f"{place(first)}: the name of a signal must be text; found {shown(strays[0])}.")
        values = _numerals(self._values, lambda entry: f"{place(row[entry])}, signal {shown(names[entry])}")
        code = np.fromiter(map(codes.__getitem__, names), np.int16)
        by_name = zip(codes, np.split(code.argsort(stable=True), np.bincount(code).cumsum()))
        return Columns({name: partial(_column, values.picked(own), row[own], size) for name, own in by_name})


def _column(values: Numerals, rows: Ints, size: int) -> Numerals:
    typed = {int(rows[entry]): value for entry, value in values.typed.items()}
    return Numerals(scattered(values.floats, rows, size), typed)


def _numerals(values: list[Any], place: Callable[[int], str]) -> Numerals:
    """Fractions stay exact."""
    kinds = set(map(type, values))
    if unusual := {kind for kind in kinds if not issubclass(kind, _NUMBERS)}:
        values = [exact(value, place(at)) if type(value) in unusual else value for at, value in enumerate(values)]
    try:
        numerals = Numerals.of(values) if unusual or Fraction in kinds else Numerals(np.array(values, float))
    except OverflowError:
        raise InputError(f"{place(values.index(max(values, key=abs)))}: the number is too large.") from None
    require_finite(numerals.floats, "it", place)
    return numerals


def _whole_numbers_first(values: list[Any]) -> Ints:
    """The order of every model: whole numbers by size, so that they match array indices, then the rest as met."""
    whole_kinds = {kind for kind in set(map(type, values)) if issubclass(kind, int | np.integer)}
    if not whole_kinds:
        return np.arange(len(values))
    keys = [value if type(value) in whole_kinds else math.inf for value in values]
    return np.argsort(np.array(keys), stable=True)


def _in_order(values: list[Any], order: Ints) -> tuple[Any, ...]:
    return tuple(map(values.__getitem__, order.tolist()))


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _fault_of(outcome: Any) -> str:
    if isinstance(outcome, tuple | list) and len(outcome) == 3 and not _is_hashable(outcome[1]):
        return f"the next state {shown(outcome[1])} {_UNHASHABLE}"
    return f"step must yield (probability, next state, {{signal: value}}); found {shown(outcome)}."


def _failure(place: str, function: str, error: Exception) -> InputError:
    return InputError(f"{place}: {function} failed with {type(error).__name__}: {error}")
