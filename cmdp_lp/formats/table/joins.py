"""Signals from a second table, joined by state and action, or by transition."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cmdp_lp.errors import InputError, shown, unknown, within
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.grids import Grid
from cmdp_lp.formats.table.headers import ACTION, NEXT_STATE, PROBABILITY, STATE, Schema, named_header, option
from cmdp_lp.formats.table.names import spellings
from cmdp_lp.formats.table.reader import grids_of, table_in
from cmdp_lp.inputs.files import reading
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.listing import Listing
from cmdp_lp.model.names import index_of
from cmdp_lp.numbers.arrays import Ints

_ALIASES = {"next state": NEXT_STATE, "state": STATE, "action": ACTION, "probability": PROBABILITY}
_SCHEMA = Schema(_ALIASES, ("state", "action"))


class Join:
    """Gathers the signals of a listing's transitions."""

    def __init__(
        self, listing: Listing, states: list[str], actions: list[str], options: Mapping[str, str]
    ) -> None:
        self.signals = dict(listing.by_outcome)
        self.notes: list[str] = []
        self._codes = {"state": listing.state, "action": listing.action, "next state": listing.target}
        self._names = {"state": states, "action": actions, "next state": states}
        self._options = options

    def add_file(self, name: str, model: Path) -> None:
        """`name` is a file, here or beside the model, or else a sheet of the model's workbook."""
        path = Path(name) if Path(name).exists() else model.parent / name
        with within("Option signals"), reading(name):
            if model.suffix.lower() == ".xlsx" and not path.exists():
                grids = grids_of(model, {"sheet": name})
            else:
                encoding = {key: text for key, text in self._options.items() if key == "encoding"}
                grids = grids_of(path, {} if path.suffix.lower() in (".xlsx", ".parquet") else encoding)
            self._add(grids, shown(name))

    def add_sheets(self, grids: Sequence[Grid]) -> None:
        """Every sheet by state and action that is no policy. If they do not fit, a whole model does without."""
        own = dict(self.signals)
        try:
            for grid in grids:
                if (header := named_header(grid.head, _SCHEMA)) and "probability" not in header.roles:
                    with within(f"Sheet {shown(grid.sheet)}"):
                        self._add([grid], f"sheet {shown(grid.sheet)}")
        except InputError as error:
            if not own:
                choice = option("signals=SHEET")
                raise InputError(f"{error} To join one sheet alone, give {choice}.") from None
            self.signals = own
            self.notes = [f"Joined no other sheet. {error}"]

    def _add(self, grids: list[Grid], source: str) -> None:
        table = table_in(
            grids, _SCHEMA, self._options, {*self._names["state"], *self._names["action"]}, "Keep only one."
        )
        roles = [role for role in self._codes if role in table.roles]
        row_of: dict[tuple[int, ...], int] = {}
        for row, key in enumerate(zip(*(self._numbered(table, role).tolist() for role in roles))):
            if row_of.setdefault(key, row) != row:
                raise InputError(
                    f"{table.place(row)}: it repeats {table.line(row_of[key]).lower()}, and could add to it or "
                    "replace it. Keep one row, or name the next state of each."
                )
        wanted = zip(*(self._codes[role].tolist() for role in roles))
        rows = np.array([row_of.get(key, -1) for key in wanted])
        unused = np.setdiff1d(np.arange(len(table)), rows)
        signals = table.signals()
        if not signals:
            raise InputError("It has no column of numbers, besides the state and the action.")
        for name, values in signals.items():
            self._require_new(name, values, table, unused)
            self.signals[name] = values.picked(rows)
        self.notes.append(f"Joined {', '.join(map(shown, signals))} from {source}, by {' and '.join(roles)}.")
        self.notes += [f"In {source}: {note}" for note in table.notes]
        if missing := int((rows < 0).sum()):
            self.notes.append(f"{missing:,} transition(s) have no row in {source}, so its signals are 0 there.")
        if len(unused):
            self.notes.append(f"Ignored {len(unused):,} row(s) of {source} that match no transition.")

    def _numbered(self, table: Columns, role: str) -> Ints:
        numbers = dict(zip(self._names[role], itertools.count()))
        names = spellings(table, role)
        spelled, (codes,) = names.texts, names.codes
        found = [index_of(name, numbers) for name in spelled]
        if None in found:
            stray = found.index(None)
            raise InputError(
                f"{table.line(int(np.argmax(codes == stray)))}: {unknown(role, spelled[stray], numbers)}"
            )
        return np.array(found)[codes]

    def _require_new(self, name: str, values: Numerals, table: Columns, unused: Ints) -> None:
        if name in self.signals:
            raise InputError(f"Two tables give the signal {shown(name)}. Rename or remove one.")
        paying = unused[values.floats[unused] != 0]
        if len(paying) and "next state" not in table.roles:
            raise InputError(f"{table.place(paying[0])}: it gives {shown(name)}, but this pair has no transition.")
