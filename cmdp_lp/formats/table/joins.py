"""Signals from a second table, joined by state and action, or by transition."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cmdp_lp.errors import InputError, shown, unknown, within
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.grids import Grid
from cmdp_lp.formats.table.headers import ACTION, NEXT_STATE, PROBABILITY, STATE, Schema, named_header, option
from cmdp_lp.formats.table.names import Moves, spellings
from cmdp_lp.formats.table.reader import grids_of, table_in
from cmdp_lp.inputs.files import reading
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.names import index_of
from cmdp_lp.numbers.arrays import Ints

_ALIASES = {"next state": NEXT_STATE, "state": STATE, "action": ACTION, "probability": PROBABILITY}
_SCHEMA = Schema(_ALIASES, ("state", "action"))


def all_signals(
    model: Columns, moves: Moves, path: Path, sheets: Sequence[Grid], options: Mapping[str, str]
) -> dict[str, Numerals]:
    """The model's own, and those of the option `signals`, or else of every sheet that fits and is no policy."""
    own = model.signals()
    signals = dict(own)
    known = {*moves.states.texts, *moves.actions.texts} if sheets or "signals" in options else set()

    def join(grids: list[Grid], source: str) -> list[str]:
        return _join(signals, moves, table_in(grids, _SCHEMA, options, known, "Keep only one."), source)

    if (name := options.get("signals")) is not None:
        with within("Option signals"), reading(name):
            model.notes.extend(join(_grids_named(name, path, options), shown(name)))
        return signals
    notes = []
    try:
        for grid in sheets:
            if (header := named_header(grid.head, _SCHEMA)) and "probability" not in header.roles:
                with within(f"Sheet {shown(grid.sheet)}"):
                    notes += join([grid], f"sheet {shown(grid.sheet)}")
    except InputError as error:
        if not own:
            raise InputError(f"{error} To join one sheet alone, give {option('signals=SHEET')}.") from None
        signals, notes = own, [f"Joined no other sheet. {error}"]
    model.notes.extend(notes)
    return signals


def _grids_named(name: str, model: Path, options: Mapping[str, str]) -> list[Grid]:
    """`name` is a file, here or beside the model, or else a sheet of the model's workbook."""
    path = Path(name) if Path(name).exists() else model.parent / name
    if model.suffix.lower() == ".xlsx" and not path.exists():
        return grids_of(model, {"sheet": name})
    is_encoded = "encoding" in options and path.suffix.lower() not in (".xlsx", ".parquet")
    return grids_of(path, {"encoding": options["encoding"]} if is_encoded else {})


def _join(signals: dict[str, Numerals], moves: Moves, table: Columns, source: str) -> list[str]:
    """Adds the table's signals to `signals`, and returns the notes."""
    rows = _matching_rows(moves, table)
    unused = np.flatnonzero(~np.isin(np.arange(len(table)), rows))
    added = table.signals()
    if not added:
        raise InputError("It has no column of numbers, besides the state and the action.")
    is_by_pair = "next state" not in table.roles
    for name, values in added.items():
        if name in signals:
            raise InputError(f"Two tables give the signal {shown(name)}. Rename or remove one.")
        paying = unused[values.floats[unused] != 0]
        if len(paying) and is_by_pair:
            raise InputError(f"{table.place(paying[0])}: it gives {shown(name)}, but this pair has no transition.")
        signals[name] = values.picked(rows)
    keys = "state and action" if is_by_pair else "state and action and next state"
    notes = [f"Joined {', '.join(map(shown, added))} from {source}, by {keys}."]
    notes += [f"In {source}: {note}" for note in table.notes]
    if missing := int((rows < 0).sum()):
        notes.append(f"{missing:,} transition(s) have no row in {source}, so its signals are 0 there.")
    if len(unused):
        notes.append(f"Ignored {len(unused):,} row(s) of {source} that match no transition.")
    return notes


def _matching_rows(moves: Moves, table: Columns) -> Ints:
    """For each move, the table's row, or −1."""
    keys = np.append(_numbered(table, "state", moves.states.texts), moves.state)
    columns = [("action", moves.actions.texts, moves.action), ("next state", moves.states.texts, moves.target)]
    for role, names, codes in columns:
        if role in table.roles:
            both = keys * len(names) + np.append(_numbered(table, role, names), codes)
            _, first, keys = np.unique(both, return_index=True, return_inverse=True)
    listed, wanted = np.split(first[keys], [len(table)])
    if (repeats := np.flatnonzero(listed != np.arange(len(table)))).size:
        raise InputError(
            f"{table.place(repeats[0])}: it repeats {table.line(listed[repeats[0]]).lower()}, and could add to "
            "it or replace it. Keep one row, or name the next state of each."
        )
    return np.where(wanted < len(table), wanted, -1)


def _numbered(table: Columns, role: str, known: list[str]) -> Ints:
    numbers = dict(zip(known, itertools.count()))
    names = spellings(table, role)
    found = [index_of(name, numbers) for name in names.texts]
    if None in found:
        stray = found.index(None)
        line = table.line(int(np.argmax(names.codes[0] == stray)))
        raise InputError(f"{line}: {unknown(role, names.texts[stray], numbers)}")
    return np.array(found)[names.codes[0]]
