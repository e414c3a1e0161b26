"""The states and actions of a model from rules are the user's own values. Files and reports know them by name."""

import dataclasses
import inspect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from cmdp_lp.model.names import Name, composed
from cmdp_lp.model.valuations import Valuations, Value


@dataclass(frozen=True, eq=False)
class OwnValues:
    states: tuple[Any, ...]
    actions: tuple[Any, ...]

    @cached_property
    def state_numbers(self) -> dict[Any, int]:
        return {state: number for number, state in enumerate(self.states)}

    @cached_property
    def action_numbers(self) -> dict[Any, int]:
        return {action: number for number, action in enumerate(self.actions)}


def _fields(kind: type) -> Sequence[str]:
    """Those that tell two states apart."""
    if issubclass(kind, Enum):
        return ()
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.compare and field.hash is not False]
    return getattr(kind, "_fields", ())


def _plain(value: Any) -> Value:
    """As JSON can hold it."""
    if isinstance(value, Enum):
        return str(value.name)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int) or (type(value) is float and np.isfinite(value)):
        plain: Value = value
        return plain
    if isinstance(value, frozenset):  # its own order differs from run to run
        return "{" + ", ".join(sorted(str(_plain(member)) for member in value)) + "}"
    return composed(str(value))


def variables_of(states: Sequence[Any]) -> Valuations | None:
    """The fields of NamedTuples and dataclasses. A state that lacks one has None."""
    fields = {kind: _fields(kind) for kind in dict.fromkeys(map(type, states))}
    columns = {}
    for name in dict.fromkeys(name for names in fields.values() for name in names):
        kinds = {kind for kind in fields if name in fields[kind]}
        if len(kinds) == len(fields):
            column = list(map(attrgetter(name), states))
        else:
            column = [getattr(state, name) if type(state) in kinds else None for state in states]
        if not set(map(type, column)) <= {int, bool}:
            plain = {value: _plain(value) for value in set(column)}
            column = [plain[value] for value in column]
        columns[name] = column
    return Valuations.of(columns, gives_names=False) if columns else None


def distinct_names(values: Sequence[Any], valuations: Valuations | None) -> list[Name]:
    """Such as 3, "repair" or "stock=2 & open=true". A class with a `__str__` of its own names its values."""
    kinds = set(map(type, values))
    if kinds == {int}:
        return list(values)
    records = [kind for kind in kinds if _fields(kind)]
    if valuations and len(records) == 1 and inspect.getattr_static(records[0], "__str__") is object.__str__:
        names: list[Name] = list(valuations.names())
        if len(kinds) > 1:
            names = [text if type(value) is records[0] else _name(value) for value, text in zip(values, names)]
        elif issubclass(records[0], tuple) and not any(each.levels for each in valuations.variables):
            return names  # distinct tuples of whole numbers
    else:
        names = list(map(_name, values))
    taken = set(map(str, names))
    if len(taken) == len(names):
        return names
    seen: Counter[str] = Counter()
    for index, text in enumerate(map(str, names)):
        seen[text] += 1
        if seen[text] > 1:
            while f"{text}#{seen[text]}" in taken:
                seen[text] += 1
            names[index] = f"{text}#{seen[text]}"
    return names


def _name(value: Any) -> Name:
    plain = _plain(value)
    return plain if type(plain) is int else str(plain)


def name_of(value: Any) -> Name:
    """The name that a value had in a model that has since been saved."""
    if isinstance(value, str | int) and not isinstance(value, Enum):
        return value
    return distinct_names([value], variables_of([value]))[0]
