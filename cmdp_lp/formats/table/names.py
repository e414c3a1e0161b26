"""The names in a table's columns, as a model spells and orders them."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.table.cells import Cells
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.figures import DATE, ERROR, FORMULA, POINT
from cmdp_lp.model.names import as_integers, composed, lookalike_notes, loosely, unpadded
from cmdp_lp.numbers.arrays import Bools, Ints

_INTEGER = re.compile(r"-?[0-9]{1,18}")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_NUMERIC = re.compile(r"-?[0-9][-+.,0-9eE]*")


@dataclass(frozen=True, eq=False)
class Names:
    distinct: Cells
    codes: list[Ints]  # for each column, the index of each row's name

    @cached_property
    def texts(self) -> list[str]:
        return list(self.distinct.texts.to_pylist())

    def respelled(self, spellings: Cells) -> "Names":
        """Names that come to be spelled alike are one."""
        if spellings is self.distinct:
            return self
        distinct, merged = spellings.encoded
        return Names(distinct, [merged[codes] for codes in self.codes])

    def ordered(self, order: Ints) -> "Names":
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        return Names(self.distinct[order], [position[codes] for codes in self.codes])

    @cached_property
    def _loose_shapes(self) -> list[str]:
        return loosely(self.distinct.shapes)

    @cached_property
    def has_odd_numbers(self) -> bool:
        """Such as 07, 7.0, +7 and 1e+05."""
        numbers = (
            shape for shape, key in zip(self.distinct.shapes, self._loose_shapes) if _NUMERIC.fullmatch(key)
        )
        return not all(map(_PLAIN_INTEGER.fullmatch, numbers))

    @cached_property
    def may_look_alike(self) -> bool:
        """Quick to rule out: names that differ by a slip have shapes that do, unless their digits are unusual."""
        shapes = self.distinct.shapes
        has_odd_digits = self.has_odd_numbers or not unicodedata.is_normalized("NFKC", " ".join(shapes))
        return has_odd_digits or len(set(self._loose_shapes)) < len(shapes)

    def notes(self, kind: str) -> list[str]:
        return lookalike_notes(kind, self.texts) if self.may_look_alike else []


def spellings(table: Columns, *roles: str) -> Names:
    """The distinct cells of those columns, as they are met."""
    columns = [table[role] for role in roles]
    distinct, codes = Cells.joined(columns).encoded
    if any(map(_is_no_name, distinct.shapes)):
        for role, cells in zip(roles, columns):
            table.require_usable(table.roles[role])
            if (faults := cells.where(_is_no_name)).any():
                row = int(faults.argmax())
                fault = cells.at(row) or "empty"
                raise InputError(f"{table.line(row)}: the {role} is {fault}. Fill it in, even if it is as above.")
    names = Names(distinct, np.split(codes, len(roles)))
    return names.respelled(distinct.rewritten(lambda shape: composed(shape).replace(POINT, ".")))


def _is_no_name(cell: str) -> bool:
    return not cell or cell.startswith((DATE, FORMULA)) or ERROR.fullmatch(cell) is not None


def names_in(table: Columns, *roles: str, alphabetical: bool = False) -> Names:
    """Whole numbers by size, so that they match array indices, and then the rest as met, or in order."""
    names = spellings(table, *roles)
    count = int(names.codes[0].max()) + 1
    may_be_padded = len(roles) == 2 and names.codes[1].min() >= count  # since the columns share no name
    if may_be_padded or names.has_odd_numbers:
        meant = unpadded(as_integers(names.texts), count) if may_be_padded else as_integers(names.texts)
        if meant != names.texts:
            old, new = next((old, new) for old, new in zip(names.texts, meant) if old != new)
            table.notes.append(f"Read {roles[0]}s such as {shown(old)} as whole numbers, such as {shown(new)}.")
            names = names.respelled(Cells.of(meant))
    if alphabetical:
        names = names.ordered(np.array(sorted(range(len(names.texts)), key=names.texts.__getitem__)))
    is_whole = names.distinct.where(_INTEGER.fullmatch)
    by_size = np.argsort(names.distinct[is_whole].cast(np.int64), kind="stable")
    return names.ordered(np.append(np.flatnonzero(is_whole)[by_size], np.flatnonzero(~is_whole)))


@dataclass(frozen=True, eq=False)
class Moves:
    """The state, the action and the next state of each row."""

    states: Names
    actions: Names
    state: Ints
    action: Ints
    target: Ints  # the row's own state, if it names none
    is_unnamed: Bools


def read_moves(table: Columns, may_lack_target: Bools, alphabetical: bool = False) -> Moves:
    if "next state" in table.roles:
        is_unnamed = may_lack_target & table.unknowns("next state") if may_lack_target.any() else may_lack_target
        if is_unnamed.any():
            is_unnamed &= ~table["next state"].isin(table["state"].distinct())  # a state may be called NA
            table = table.with_next_states(is_unnamed, "state")
        states = names_in(table, "state", "next state", alphabetical=alphabetical)
        _require_one_spelling(table, states)
    else:
        is_unnamed = np.ones(len(table), bool)
        states = names_in(table, "state", alphabetical=alphabetical)
    actions = names_in(table, "action", alphabetical=alphabetical)
    return Moves(states, actions, states.codes[0], actions.codes[0], states.codes[-1], is_unnamed)


def _require_one_spelling(table: Columns, states: Names) -> None:
    """A mistyped next state would be absorbing, and a mistyped state would take its actions out of reach."""
    source, target = states.codes
    has_rows = np.bincount(source, minlength=len(states.distinct)) > 0
    entered = np.bincount(target, minlength=len(states.distinct)) > 0
    if (has_rows.all() and entered.all()) or not states.may_look_alike:
        return
    first: dict[str, int] = {}
    for state, key in enumerate(loosely(states.texts)):
        twin = first.setdefault(key, state)
        if twin == state:
            continue
        for odd, usual in [(state, twin), (twin, state)]:
            name = shown(states.texts[odd])
            other = shown(states.texts[usual])
            if has_rows[usual] and not has_rows[odd]:
                raise InputError(
                    f"{table.line(int(np.argmax(target == odd)))}: the next state {name} has no rows, but {other} "
                    f"has. Spell them alike, or give {name} a row if it is another state."
                )
            if has_rows[usual] and not entered[odd] and (len(key) > 1 or key.isdigit()):
                raise InputError(
                    f"{table.line(int(np.argmax(source == odd)))}: the state {name} looks like {other}, and "
                    "nothing leads to it. Spell them alike, or else less alike."
                )
