"""What can happen in a model: its states, the actions of each, where they lead and what they pay."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain, pairwise
from pathlib import Path
from textwrap import shorten
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from cmdp_lp.errors import InputError, shown, unknown
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.names import Name as Name
from cmdp_lp.model.names import index_of
from cmdp_lp.model.own_values import OwnValues, name_of
from cmdp_lp.model.probabilities import (
    ROW_SUM_TOLERANCE,
)
from cmdp_lp.model.valuations import Numbering, Valuations
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Sparse, freeze, owners
from cmdp_lp.problems.graphs import state_graph

ExactRows: TypeAlias = list[dict[int, Fraction]]
Column = TypeVar("Column")

_WITH_MEMORY = re.compile(r"(.+?)( after .+| at the start)", re.DOTALL)
_FEWEST_PACKED = 1_000  # pairs, below which a dense column is as cheap


class Typed(Protocol):
    """The source of a stage that was read from text, which remembers more than floats do."""

    def rows(self) -> ExactRows: ...
    def signal(self, name: str) -> list[Fraction] | None: ...


@dataclass(frozen=True, eq=False)
class Columns(Mapping[str, Column]):
    """Each is made when it is read, so that hundreds of signals take little memory if few pairs pay each."""

    makers: Mapping[str, Callable[[], Column]]

    def __getitem__(self, name: str) -> Column:
        return self.makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self.makers

    def __iter__(self) -> Iterator[str]:
        return iter(self.makers)

    def __len__(self) -> int:
        return len(self.makers)


def packed(signals: Iterable[tuple[str, Floats]]) -> Columns[Floats]:
    """Of a signal that is mostly 0, only the rest is kept. They are taken one at a time."""
    makers: dict[str, Callable[[], Floats]] = {}
    for name, column in signals:
        if len(column) >= _FEWEST_PACKED and 4 * len(paid := np.flatnonzero(column != 0)) < len(column):
            makers[name] = partial(scattered, column[paid], paid, len(column))
        else:
            freeze(column)
            makers[name] = partial(np.asarray, column)
    return Columns(makers)


def scattered(values: Floats, places: Ints, size: int) -> Floats:
    column = np.zeros(size)
    column[places] = values
    return column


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
        freeze(self.first_pair, self.pair_action, self.added, kernel.data, kernel.indices, kernel.indptr)
        if not isinstance(self.signals, Columns):
            object.__setattr__(self, "signals", packed(self.signals.items()))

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
    """What a last step was made from: see endings.py."""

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

    def graph(self) -> Sparse:
        """(S, S): where some action leads, at some step."""
        first, *others = (state_graph(stage.kernel, stage.first_pair) for stage in set(self.stages))
        return sum(others, first)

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
        has_no_copies = self.is_numbered and self.states[-1] == len(self.states) - 1
        if has_no_copies or isinstance(self.states, range):
            return Numbering(len(self.states))
        return {str(name): index for index, name in enumerate(self.states)}

    @cached_property
    def action_numbers(self) -> dict[str, int]:
        return {str(name): index for index, name in enumerate(self.actions)}

    @cached_property
    def most_commas(self) -> int:
        """In the name of a state or an action."""
        texts = (name for name in chain(self.states, self.actions) if isinstance(name, str))
        return max((text.count(",") for text in texts), default=0)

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
    try:
        return names[numbers[value]] if value in numbers else name_of(value)
    except TypeError:  # what cannot be hashed is no state
        return str(value)


def state_place(state: object) -> str:
    """The value that rules gave it may have many fields, so more is quoted than elsewhere."""
    text = repr(state)
    return f"State {text if len(text) <= 200 else text[:197] + '...'}"


def pair_name(state: object, action: object) -> str:
    return f"{state_place(state)}, action {shown(action)}"
