"""States known by the values of their variables, as in `x=1 & done=false`.

A model may have millions, so the values stay packed, and a name is made only for a state that is shown.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmdp_lp.numbers.arrays import Ints

Value: TypeAlias = bool | int | float | str | None

_TERM = re.compile(r"(!?)\s*(\w[\w\[\]]*)\s*(?:=\s*(.+))?", re.DOTALL)
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_BRACKETED = re.compile(r"\((.*)\)|\[(.*)\]", re.DOTALL)
_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")
_TRUTH = ("false", "true")


@dataclass(frozen=True)
class Variable:
    name: str
    first_bit: int
    bits: int
    least: int  # the value whose bits are all 0
    is_boolean: bool
    levels: tuple[Value, ...] = ()  # what 0, 1, … stand for, if the values are not all whole numbers

    def text(self, code: int) -> str:
        if self.levels:
            return _text(self.levels[code])
        return _TRUTH[code] if self.is_boolean else str(code)

    def code(self, text: str) -> int | None:
        """What is stored for a value as someone wrote it, or None if the variable cannot have it."""
        if self.levels:
            spellings = text, text.strip("'\""), text.lower() if text.lower() in _TRUTH else f"{text}.0"
            return next((self._codes[each] for each in spellings if each in self._codes), None)
        if self.is_boolean:
            return _TRUTH.index(text.lower()) if text.lower() in _TRUTH else None
        return int(text) if _WHOLE.fullmatch(text) else None

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {_text(level): code for code, level in enumerate(self.levels)}


def _text(value: Value) -> str:
    return _TRUTH[value] if isinstance(value, bool) else str(value)


@dataclass(frozen=True, eq=False)
class Valuations:
    variables: tuple[Variable, ...]
    packed: NDArray[np.uint8]  # (S, bytes), least significant bit first
    gives_names: bool = True  # or else the states have names of their own, and are not just numbered

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[Any]], gives_names: bool) -> "Valuations":
        """From the value of each variable in each state."""
        variables = []
        parts: list[NDArray[np.uint8]] = []
        for name, column in columns.items():
            kinds = set(map(type, column))
            is_whole = kinds in ({int}, {bool}) and max(map(abs, column)) < 10**18
            levels = {} if is_whole else {value: code for code, value in enumerate(_sorted(column))}
            codes = np.array(column if is_whole else [levels[value] for value in column], "<i8")
            least = int(codes.min())
            width = int(np.ptp(codes)).bit_length() // 8 + 1  # in bytes
            first_bit = 8 * sum(part.shape[1] for part in parts)
            variables.append(Variable(name, first_bit, 8 * width, least, kinds == {bool}, tuple(levels)))
            parts.append((codes - least).view(np.uint8).reshape(-1, 8)[:, :width])
        return cls(tuple(variables), np.hstack(parts), gives_names)

    def column(self, variable: Variable, states: Ints | slice = slice(None)) -> NDArray[Any]:
        codes = self.values(variable, states)
        if variable.levels:
            return np.array(variable.levels, object)[codes]
        return codes != 0 if variable.is_boolean else codes

    def values(self, variable: Variable, states: Ints | slice = slice(None)) -> Ints:
        """As they are stored, which keeps their order."""
        first_byte, shift = divmod(variable.first_bit, 8)
        span = self.packed[states, first_byte : first_byte + (shift + variable.bits + 7) // 8].astype(np.uint64)
        stored = np.zeros(len(span), np.uint64)
        for index, byte in enumerate(span.T):
            stored |= byte << np.uint64(8 * index - shift) if index else byte >> np.uint64(shift)
        return (stored & np.uint64(2**variable.bits - 1)).astype(np.int64) + variable.least

    def names(self, states: Ints | slice = slice(None)) -> list[str]:
        terms = []
        for variable in self.variables:
            values, which = np.unique(self.values(variable, states), return_inverse=True)
            distinct = [f"{variable.name}={variable.text(code)}" for code in values.tolist()]
            terms.append(np.array(distinct, object)[which].tolist())
        return list(map(" & ".join, zip(*terms)))

    def matching(self, text: str) -> list[int] | None:
        """The states where `text` holds, or None if it is not a list of variables with their values."""
        wanted = self._parse(text)
        if wanted is None:
            return None
        if len(wanted) == len(self.variables):
            return self._by_values.get(tuple(wanted[variable.name] for variable in self.variables), [])
        holds = np.ones(len(self.packed), bool)
        for name, value in wanted.items():
            holds &= self.values(self._by_name[name]) == value
        return [int(state) for state in np.flatnonzero(holds)]

    def _parse(self, text: str) -> dict[str, int] | None:
        """Our form, and also Storm's `[x=1 & !done]` and PRISM's `(x=1,done=false)`."""
        bracketed = _BRACKETED.fullmatch(text.strip())
        wanted: dict[str, int] = {}
        for part in re.split("[&,]", bracketed[0][1:-1] if bracketed else text):
            term = _TERM.fullmatch(part.strip())
            if term is None or term[2] not in self._by_name or term[2] in wanted or (term[1] and term[3]):
                return None
            if (code := self._by_name[term[2]].code(term[3] or _TRUTH[not term[1]])) is None:
                return None
            wanted[term[2]] = code
        return wanted

    @cached_property
    def _by_name(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    @cached_property
    def _by_values(self) -> dict[tuple[int, ...], list[int]]:
        """JANI's states may differ in their locations alone."""
        states: dict[tuple[int, ...], list[int]] = {}
        for state, values in enumerate(zip(*(self.values(variable).tolist() for variable in self.variables))):
            states.setdefault(values, []).append(state)
        return states


def _sorted(column: Sequence[Value]) -> list[Value]:
    """Each value once: numbers by size, and then the others as they first appear."""
    return sorted(dict.fromkeys(column), key=lambda value: value if isinstance(value, int | float) else np.inf)


@dataclass(frozen=True)
class Numbering(Mapping[str, int]):
    """{"0": 0, "1": 1, …}, which would take longer to make than a large model takes to read."""

    size: int

    def __getitem__(self, text: str) -> int:
        if _NUMBER.fullmatch(text) and int(text) < self.size:
            return int(text)
        raise KeyError(text)

    def __iter__(self) -> Iterator[str]:
        return map(str, range(self.size))

    def __len__(self) -> int:
        return self.size
