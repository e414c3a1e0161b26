"""What can happen in a model: its states, the actions of each, where they lead and what they pay."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from textwrap import shorten
from typing import Any, Protocol, TypeAlias

import numpy as np

from cmdp_lp.errors import InputError, argument, shown, unknown
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.names import Name as Name
from cmdp_lp.model.names import index_of
from cmdp_lp.model.own_values import OwnValues, name_of
from cmdp_lp.model.rounding import unexplained
from cmdp_lp.model.valuations import Numbering, Valuations
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints, Sparse, freeze, owners

ExactRows: TypeAlias = list[dict[int, Fraction]]

_WITH_MEMORY = re.compile(r"(.+?)( after .+| at the start)", re.DOTALL)
ROW_SUM_TOLERANCE = 1e-6  # of a policy, which a solver computes only so well


class Typed(Protocol):
    """The source of a stage that was read from text, which remembers more than floats do."""

    def rows(self) -> ExactRows: ...
    def signal(self, name: str) -> list[Fraction] | None: ...
    def chance_of_entering(self, members: Bools) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Stage:
    """The transitions and signals of one step, with a row per available state–action pair."""

    first_pair: Ints  # (S + 1,): the pairs of state s are first_pair[s]:first_pair[s + 1]
    pair_action: Ints
    kernel: Sparse  # (pairs, S)
    signals: Mapping[str, Floats]
    added: Bools  # the loops given to states that the source left without rows
    typed: Typed | None = None
    closing: "Closing | None" = None  # of a horizon's last step, whose signals include a terminal payment

    def __post_init__(self) -> None:
        kernel = self.kernel
        freeze(self.first_pair, self.pair_action, self.added, *self.signals.values())
        freeze(kernel.data, kernel.indices, kernel.indptr)

    def __setstate__(self, state: dict[str, object]) -> None:
        """Unpickled arrays come back writable, and SciPy cannot index with some of those."""
        vars(self).update(state)
        self.__post_init__()

    @cached_property
    def pair_state(self) -> Ints:
        return owners(self.first_pair)

    def exact_rows(self) -> ExactRows:
        """Each pair's probabilities by next state, not yet divided by their sum."""
        if self.typed is not None:
            return self.typed.rows()
        values = Numerals(self.kernel.data).fractions()
        targets = self.kernel.indices.tolist()
        ends = self.kernel.indptr.tolist()
        return [dict(zip(targets[low:high], values[low:high])) for low, high in pairwise(ends)]


@dataclass(frozen=True, eq=False)
class Closing:
    """What a last step was made from: see terminal.py."""

    dynamics: "Dynamics"
    stage: Stage  # without the payment
    discount: Fraction


@dataclass(frozen=True, eq=False)
class Dynamics:
    states: Sequence[Name]
    actions: Sequence[Name]
    stages: tuple[Stage, ...]  # one, unless the model changes with time
    labels: Mapping[str, Ints] = field(default_factory=dict)  # named sets of states
    notes: tuple[str, ...] = ()  # what was inferred while reading
    ignored: Mapping[str, str] = field(default_factory=dict)  # why a name in the source did not become a signal
    valuations: Valuations | None = None  # the state variables
    tolerance: float = ROW_SUM_TOLERANCE  # within which a policy's probabilities count as summing to 1
    file: Path | None = None  # from which it was loaded, so that no report overwrites that
    terminal: Mapping[str, Numerals] = field(default_factory=dict)  # by signal, (S,): due when a horizon ends
    own: OwnValues | None = None  # of a model from rules

    def steps(self, horizon: int) -> tuple[Stage, ...]:
        return self.stages * horizon if len(self.stages) == 1 else self.stages[:horizon]

    @cached_property
    def own_states(self) -> Sequence[Any]:
        """As a program knows them. A state's copies with memory have only names."""
        return (*self.own.states, *self.states[len(self.own.states) :]) if self.own else self.states

    @property
    def own_actions(self) -> Sequence[Any]:
        return self.own.actions if self.own else self.actions

    @property
    def is_numbered(self) -> bool:
        """Whether states are numbers that stand for the values of their variables, as PRISM's are."""
        return self.valuations is not None and self.valuations.gives_names

    @cached_property
    def state_numbers(self) -> Mapping[str, int]:
        if self.is_numbered and self.states[-1] == len(self.states) - 1:  # no copies for memory
            return Numbering(len(self.states))
        return {str(name): index for index, name in enumerate(self.states)}

    @cached_property
    def action_numbers(self) -> dict[str, int]:
        return {str(name): index for index, name in enumerate(self.actions)}

    def state_name(self, state: object) -> Name:
        """Of a user's own value. A name stays as it is."""
        return _name_among(state, self.own.state_numbers if self.own else {}, self.states)

    def action_name(self, action: object) -> Name:
        return _name_among(action, self.own.action_numbers if self.own else {}, self.actions)

    def find_states(self, name: object) -> list[int]:
        """The state of that name, or else all states with that label or with those values of their variables."""
        name = self.state_name(name)
        if (state := index_of(name, self.state_numbers)) is not None:
            return [state]
        if str(name) in self.labels:
            return [int(state) for state in self.labels[str(name)]]
        if self.valuations and (states := self.valuations.matching(str(name))):
            return states
        if self.valuations and (copy := _WITH_MEMORY.fullmatch(str(name))):
            names = (f"{self.states[state]}{copy[2]}" for state in self.valuations.matching(copy[1]) or ())
            if states := [self.state_numbers[each] for each in names if each in self.state_numbers]:
                return states
        known = self.state_texts(self.states[:2_000]) if self.valuations else self.states
        raise unknown("state", name, chain(self.labels, known))

    def find_state(self, name: object) -> int:
        states = self.find_states(name)
        if len(states) != 1:
            raise InputError(f"{shown(name)} is not one state: it holds in {len(states):,}.")
        return states[0]

    def state_texts(self, states: Sequence[Name]) -> list[str]:
        """Those states as a reader knows them: by their variables if they have any."""
        if self.valuations is None or not self.is_numbered:
            return list(map(str, states))
        parts = [str(state).partition(" ") for state in states]  # a number, and any memory
        names = self.valuations.names(np.array([number for number, _, _ in parts], int))
        return [name + space + memory for name, (_, space, memory) in zip(names, parts)]

    def shown_state(self, state: Name) -> str:
        """As an error quotes it."""
        if not self.is_numbered:
            return shown(state)
        return f"{state} ({shorten(self.state_texts([state])[0], 70, placeholder=' ...')})"

    def find_action(self, name: object) -> int:
        name = self.action_name(name)
        if (action := index_of(name, self.action_numbers)) is None:
            raise unknown("action", name, self.actions)
        return action

    def find_actions(self, name: object) -> list[int]:
        """The action of that name, or else all that are numbered after it, as in go#1 and go#2."""
        if str(name) in self.action_numbers:
            return [self.action_numbers[str(name)]]
        numbered = re.compile(re.escape(str(name)) + "#[0-9]+")
        family = [index for text, index in self.action_numbers.items() if numbered.fullmatch(text)]
        return family or [self.find_action(name)]


def _name_among(value: object, numbers: Mapping[Any, int], names: Sequence[Name]) -> Name:
    with suppress(KeyError, TypeError):
        return names[numbers[value]]
    with suppress(TypeError):  # what cannot be hashed is no state
        return name_of(value)
    return str(value)


def pair_name(state: Name, action: Name) -> str:
    return f"State {shown(state)}, action {shown(action)}"


def require_probabilities(values: Floats, place: Callable[[int], str]) -> None:
    if not (values >= 0).all():  # written this way round so that NaN fails too
        index = int(np.argmin(values >= 0))
        raise InputError(f"{place(index)}: found the probability {values[index]:.12g}, which must be 0 or more.")


def require_finite(values: Floats, what: str, place: Callable[[int], str]) -> None:
    usable = np.abs(values) <= limits.MAGNITUDE
    if not usable.all():
        index = int(np.argmin(usable))
        raise InputError(
            f"{place(index)}: {what} is {values[index]:.12g}; it must be a finite number, "
            f"at most {limits.MAGNITUDE:g} in size."
        )


def require_distributions(
    values: Floats, row: Ints, totals: Floats, place: Callable[[int], str], tolerance: float, advice: str = ""
) -> None:
    """Each row's total must be 1, but for rounding or the `tolerance` that the user asked for."""
    wrong = unexplained(values, row, totals, tolerance)
    if not wrong.any():
        return
    index = int(np.argmax(wrong))
    total = totals[index]
    sentences = [f"{place(index)}: probabilities sum to {total:.15g}, not 1.", advice]
    if total < 1 and not advice:
        sentences.append("An outcome may be missing.")
    if abs(total - 1) < 0.025:
        enough = 10.0 ** math.ceil(math.log10(abs(total - 1)) - 1e-9)
        option = argument("options", f"renormalise={min(enough, 0.025):g}")
        sentences.append(f"If they were only rounded, give more digits, fractions such as 1/3, or {option}.")
    raise InputError(" ".join(filter(None, sentences)))


def require_start(start: Numerals, states: Sequence[Name], tolerance: float) -> None:
    require_probabilities(start.floats, lambda state: f"Initial state {shown(states[state])}")
    one_row = np.zeros(len(states), int)
    total = start.floats.sum(keepdims=True)
    require_distributions(start.floats, one_row, total, lambda _: "The initial distribution", tolerance)


def normalise(kernel: Sparse, place: Callable[[int], str], advice: str, tolerance: float) -> list[str]:
    """Make each row of `kernel` sum to 1, in place, or refuse it. Returns a note on any correction."""
    totals = kernel @ np.ones(kernel.shape[1])
    if (np.abs(totals - 1) <= EPS * np.diff(kernel.indptr)).all():
        return []
    require_distributions(kernel.data, owners(kernel.indptr), totals, place, tolerance, advice)
    return divide_by_sums(kernel, place)


def divide_by_sums(kernel: Sparse, place: Callable[[int], str]) -> list[str]:
    """`normalise`, for rows that have been checked."""
    totals = kernel @ np.ones(kernel.shape[1])
    lengths = np.diff(kernel.indptr)
    errors = np.abs(totals - 1)
    wrong = errors > EPS * lengths
    if not wrong.any():
        return []
    kernel.data /= np.repeat(np.where(wrong, totals, 1.0), lengths)
    worst = int(np.argmax(errors))
    return [
        f"Renormalised {int(wrong.sum()):,} row(s) whose probabilities did not sum to 1; "
        f"the largest correction was {errors[worst]:.2g} ({place(worst)})."
    ]
