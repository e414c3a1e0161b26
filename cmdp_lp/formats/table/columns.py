"""A table's columns, which models, policies and logs read as names or as numbers."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.table import figures
from cmdp_lp.formats.table.cells import Cells
from cmdp_lp.formats.table.figures import DATE, FORMULA, MISSING, POINT, UNKNOWN
from cmdp_lp.formats.table.grids import Grid
from cmdp_lp.formats.table.headers import REWARD, Header, key_of, option
from cmdp_lp.inputs import limits, numerals
from cmdp_lp.inputs.numerals import Numerals, Unparsed
from cmdp_lp.model.probabilities import ROW_SUM_TOLERANCE
from cmdp_lp.numbers.arrays import Bools, Floats, Ints

_DECIMAL = re.compile(r"[-+]?([0-9]{1,99}(\.[0-9]{0,99})?|\.[0-9]{1,99})(e[-+]?[0-9]{1,3})?")
_COMMAS = "Read commas in numbers as decimal marks."
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "description")


@dataclass(frozen=True, eq=False)
class Columns:
    grid: Grid  # with just the rows of data
    header: Header
    chosen_mark: str  # the decimal mark that the user gave, if any
    notes: list[str]
    ignored: dict[str, str] = field(default_factory=dict)  # why a column is no signal

    def __len__(self) -> int:
        return len(self.grid.lines)

    def __getitem__(self, column: int | str) -> Cells:
        """By its place, or by its role."""
        return self.grid.columns[self.roles[column] if isinstance(column, str) else column]

    @property
    def titles(self) -> list[str]:
        return self.header.titles

    @property
    def roles(self) -> dict[str, int]:
        return self.header.roles

    def line(self, row: int) -> str:
        return self.grid.place(self.grid.lines[row])

    def place(self, row: int, column: int | None = None) -> str:
        roles = [role for role in ("state", "action") if role in self.roles]
        place = ", ".join([self.line(row), *(f"{role} {self._shown(self.roles[role], row)}" for role in roles)])
        return place if column is None else f"{place}, column {shown(self.titles[column])}"

    def _shown(self, column: int, row: int) -> str:
        return shown(self[column].at(row).replace(POINT, "."))

    def keeping(self, rows: Bools) -> "Columns":
        kept = [cells[rows] for cells in self.grid.columns]
        return replace(self, grid=replace(self.grid, columns=kept, lines=self.grid.lines[rows]))

    def with_next_states(self, rows: Bools, role: str) -> "Columns":
        """In those rows, the next state is taken from the column of that role."""
        columns = list(self.grid.columns)
        columns[self.roles["next state"]] = self["next state"].replaced(rows, self[role])
        return replace(self, grid=replace(self.grid, columns=columns))

    def require_usable(self, column: int) -> None:
        """A workbook may hold something else in place of a name or a number."""
        unusable = self[column].where(lambda shape: shape.startswith((DATE, FORMULA)))
        if not unusable.any():
            return
        row = int(unusable.argmax())
        cell = self[column].at(row)
        if cell.startswith(FORMULA):
            raise InputError(
                f"Cell {cell[1:]} was never computed. "
                "Open the file in a spreadsheet program, recalculate it and save it, or write the values instead."
            )
        raise InputError(
            f"{self.line(row)}, column {shown(self.titles[column])}: it holds the date {cell[1:]}, "
            "as Excel makes of 1/3 or 1-2. Format it as text and type it again."
        )

    def blanks(self, column: int | str) -> Bools:
        return self[column].where(MISSING.__contains__)

    def unknowns(self, column: int | str) -> Bools:
        """The rows that are blank or NaN."""
        return self[column].where(UNKNOWN.__contains__)

    def holds_numbers(self, column: int) -> bool:
        """False for a column of remarks or of dates."""
        shapes = set(self[column].shapes).difference(MISSING)
        has_numbers = any(FORMULA in shape or figures.is_number(shape) for shape in shapes)
        return has_numbers or all(map(figures.is_truth, shapes))

    def holds_truths(self, column: int) -> bool:
        """Whether it is written in words for true and false. A column of 0 and 1 may count something."""
        shapes = set(self[column].shapes).difference(UNKNOWN)
        return bool(shapes) and all(map(figures.is_truth, shapes))

    def floats(self, column: int) -> Floats:
        """A column's numbers, with NaN for a missing one."""
        return np.where(self.unknowns(column), np.nan, self.numbers(column, zeros=UNKNOWN).floats)

    def numbers(self, column: int, zeros: Collection[str] = MISSING, suffix: str = "") -> Numerals:
        """A column's numbers, with 0 for the cells in `zeros`, and the `suffix` after each other."""
        cells = self[column]
        if cells.stored is not None and not suffix:
            return Numerals(np.nan_to_num(cells.stored))
        self.require_usable(column)
        if all(figures.is_truth(shape) or shape in zeros for shape in cells.shapes):
            return Numerals(cells.where(lambda shape: figures.TRUTHS.get(shape.lower())).astype(float))
        if cells.stored is not None or re.search("[０-９]", "".join(cells.shapes)):
            cells = Cells.of(cell.translate(figures.FULL_WIDTH) for cell in cells.tolist())
        marks = self._decimal_marks(column, cells)

        def plain(shape: str) -> str:
            return "0" if shape in zeros else figures.plain(shape + suffix, marks)

        texts = cells.rewritten(plain)
        is_decimal = cells.where(lambda shape: _DECIMAL.fullmatch(plain(shape)))
        floats = np.zeros(len(self))
        floats[is_decimal] = texts[is_decimal].cast(np.float64)
        doubtful = np.flatnonzero((floats == 0) | (np.abs(floats) >= limits.MAGNITUDE))
        floats[doubtful] = self._parsed(column, texts, doubtful)
        return Numerals(floats, Unparsed(Cells(texts.texts.chunks).tolist, np.arange(len(self))))

    def _parsed(self, column: int, texts: Cells, rows: Ints) -> Floats:
        """Fractions, numbers that may be past a limit, and faults, one by one."""
        distinct, codes = texts[rows].encoded
        values: list[float] = []
        for text in distinct.tolist():
            try:
                values.append(float(numerals.parse(text)))
            except InputError as error:
                row = int(rows[np.argmax(codes == len(values))])
                cause = str(error).replace(shown(text), self._shown(column, row))
                raise InputError(f"{self.place(row, column)}: {cause}.") from None
        return np.array(values)[codes]

    def _decimal_marks(self, column: int, cells: Cells) -> set[str]:
        """The marks to go by: the user's, or the column's, or the table's, or the usual one."""
        own = self._marks_shown(column, cells)
        marks = {self.chosen_mark} if self.chosen_mark else own
        has_commas = any("," in figures.unadorned(shape) for shape in cells.shapes)
        ambiguous = cells.where(lambda shape: figures.EITHER_WAY.fullmatch(figures.unadorned(shape)))
        if ambiguous.any():
            of_names = {at for role, at in self.roles.items() if role != "probability"}
            others = set(range(len(self.titles))) - of_names
            marks = marks or {mark for at in others for mark in self._marks_shown(at, self[at])}
            if not marks and not has_commas:
                marks = set(self.grid.decimal)
            row = int(ambiguous.argmax())
            cell = figures.unadorned(cells.at(row))
            large = re.sub("[.,]", "", cell)
            if len(marks) != 1:
                raise InputError(
                    f"{self.place(row, column)}: {shown(cell)} could be {cell.replace(',', '.')} or {large}. "
                    f"Say which mark is decimal, with {option('decimal=point')} or {option('decimal=comma')}."
                )
            if marks.isdisjoint(cell):
                self.notes.append(f"Read {shown(cell)} in column {shown(self.titles[column])} as {large}.")
        if has_commas and "," in marks | own and _COMMAS not in self.notes:
            self.notes.append(_COMMAS)
        return marks

    def _marks_shown(self, column: int, cells: Cells) -> set[str]:
        shapes = [shape for shape in cells.shapes if "." in shape or "," in shape]
        if column == self.roles.get("probability"):  # where 1,000 is no thousand
            return {mark for mark in ".," if any(mark in shape for shape in shapes)}
        return {mark for mark in ".," if any(figures.shows_decimal(shape, mark) for shape in shapes)}

    def probabilities(self, groups: Ints) -> Numerals:
        """`groups` is equal for rows whose probabilities should sum to 1 together."""
        column = self.roles["probability"]
        title = shown(self.titles[column])
        if (blanks := self.blanks(column)).any():
            row = int(blanks.argmax())
            raise InputError(f"{self.place(row, column)}: {self._shown(column, row)} gives no probability.")
        chances = self.numbers(column)
        if chances.floats.max() <= 1 + ROW_SUM_TOLERANCE or any("%" in shape for shape in self[column].shapes):
            return chances
        totals = np.bincount(np.unique(groups, return_inverse=True)[1], chances.floats)
        if "%" not in title and not (np.abs(totals[totals != 0] - 100) < 2.5).all():
            return chances
        self.notes.append(f"Read column {title} as percentages.")
        return self.numbers(column, suffix="%")

    def signals(self) -> dict[str, Numerals]:
        """As a model has them, where an empty cell pays nothing. A DataFrame's NaN may mean unknown."""
        columns = self.signal_columns()
        for name, column in columns.items():
            blanks = self.blanks(column)
            if blanks.any() and self[column].stored is not None:
                place = self.place(int(blanks.argmax()), column)
                raise InputError(f"{place}: the value is NaN. If the step pays nothing, call fillna(0) first.")
            if blanks.any():
                self.notes.append(
                    f"Read {blanks.sum():,} empty cell(s) of column {shown(name)} as 0, not as the cell above."
                )
        return {name: self.numbers(column) for name, column in columns.items()}

    def signal_columns(self) -> dict[str, int]:
        """The columns of numbers that play no role, by name."""
        keys = {at: key_of(title) for at, title in enumerate(self.titles) if at not in self.roles.values()}
        rewards = [at for at in keys if keys[at] == "reward"] or [at for at in keys if keys[at] in REWARD]
        signals = {}
        for column, key in keys.items():
            name = self.titles[column]
            if not name and self.blanks(column).all():
                continue
            if self.header.is_index(column) and (not name or _counts_rows(self[column])):
                self.notes.append("Ignored the first column, which numbers the rows.")
                continue
            if key in _REMARKS or not (column in rewards or self.holds_numbers(column)):
                self.ignored[name] = f"Ignored column {shown(name or column + 1)}, which holds text."
                self.notes.append(self.ignored[name])
                continue
            if not name:
                raise InputError(f"Column {column + 1} holds numbers and has no title. Name its signal there.")
            if rewards == [column] and name != "reward":
                self.notes.append(f"Read column {shown(name)} as the signal 'reward'.")
                name = "reward"
            if name in signals:
                raise InputError(f"Two columns are called {shown(name)}. Rename one.")
            signals[name] = column
        return signals


def _counts_rows(cells: Cells) -> bool:
    distinct, _ = cells.encoded
    return all(map(str.isdigit, distinct.shapes)) and len(distinct) == len(cells) > 1
