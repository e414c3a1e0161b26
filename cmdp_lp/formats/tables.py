"""A .csv, .tsv or .xlsx file as named columns, which models and policies then read as names or as numbers."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.dtypes import StringDType

from cmdp_lp import limits, numerals
from cmdp_lp.arrays import Floats, Ints
from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats import figures
from cmdp_lp.formats.files import Location
from cmdp_lp.formats.grids import DATE, Grid, Row, text_grids
from cmdp_lp.formats.headers import Header, Layout, named_header, no_header, positional_header
from cmdp_lp.numerals import Numerals, Texts, Unparsed

SUFFIXES = (".csv", ".tsv", ".xlsx")

_HEAD = 100  # the header is sought in this many rows that are not blank
_BATCH = 500  # rows are turned into columns while they are still in the processor's cache
_ONLY_DECIMALS = re.compile(r"[-+0-9.eE\n]*")
_ONLY_DECIMAL_COMMAS = re.compile(r"[-+0-9,eE\n]*")
_EITHER_WAY = re.compile(r"\n[-+]?[1-9]\d{0,2}[.,]\d{3}(?=\n)")


@dataclass(frozen=True, eq=False)
class Table:
    grid: Grid
    header: Header
    lines: Ints  # of each row, in the file
    columns: list[Texts]
    decimal: str | None  # the mark that the user chose
    notes: list[str] = field(default_factory=list)

    def line(self, row: int) -> str:
        return f"{'Line' if self.grid.sheet is None else 'Row'} {self.lines[row]}"

    def keeping(self, rows: Ints) -> "Table":
        columns = [cells[rows] for cells in self.columns]
        return Table(self.grid, self.header, self.lines[rows], columns, self.decimal, self.notes)

    def names(self, role: str) -> tuple[list[str], Ints]:
        """The distinct names in a column, as met, and the index of each row's among them."""
        cells = self.columns[self.header.roles[role]].tolist()
        numbers = {name: index for index, name in enumerate(dict.fromkeys(cells))}
        if "" in numbers:
            raise InputError(
                f"{self.line(cells.index(''))}: the {role} is empty. "
                "If cells are merged, or left blank to mean 'as above', fill each one in."
            )
        for name in numbers:
            if name.startswith(DATE):
                raise InputError(f"{self.line(cells.index(name))}, the {role}: {_not_a_date(name)}.")
        return list(numbers), np.fromiter(map(numbers.__getitem__, cells), np.int64, len(cells))

    def holds_numbers(self, column: int) -> bool:
        """False for a column of remarks, in which no cell is a number."""
        return any(text.startswith(DATE) or figures.looks_numeric(text) for text in self.columns[column] if text)

    def probabilities(self, place: Callable[[int], str]) -> Numerals:
        column = self.header.roles["probability"]
        cells = self.columns[column]
        if (cells == "").any():
            raise InputError(f"{place(int(np.argmax(cells == '')))}: the probability is empty.")
        chances = self.numbers(column, place)
        if "%" in self.header.titles[column] and chances.floats.max() > 1:
            self.columns[column] = np.strings.add(np.strings.rstrip(cells, "%"), "%")
            self.notes.append(f"Read column {shown(self.header.titles[column])} as percentages.")
            return self.numbers(column, place)
        return chances

    def numbers(self, column: int, place: Callable[[int], str]) -> Numerals:
        """A column's numbers, with 0 for an empty cell. `place` names a row in an error."""
        cells = self.columns[column]
        texts = [text or "0" for text in cells.tolist()]
        if (quick := self._quickly(column, texts)) is not None:
            return quick
        marks, spelled, values = self._marks(column), {}, {}
        for text in dict.fromkeys(texts):
            try:
                if text.startswith(DATE):
                    raise InputError(_not_a_date(text))
                spelled[text] = text if text in self.grid.stored_numbers else figures.plain(text, marks)
                values[text] = _nearest(spelled[text])
            except InputError as error:
                title = shown(self.header.titles[column])
                raise InputError(f"{place(texts.index(text))}, column {title}: {error}.") from None
        floats = np.fromiter(map(values.__getitem__, texts), float, len(texts))
        return Numerals(floats, Unparsed(np.array([spelled[text] for text in texts], StringDType())))

    def _quickly(self, column: int, texts: list[str]) -> Numerals | None:
        """The usual column, of plain decimals, is checked as one text and not cell by cell."""
        joined = "\n".join(["", *texts, ""])
        mark = "," if "," in joined else "."
        if not (_ONLY_DECIMALS if mark == "." else _ONLY_DECIMAL_COMMAS).fullmatch(joined):
            return None
        if max(map(len, texts)) > limits.NUMBER_LENGTH or joined.count("\n") != len(texts) + 1:
            return None
        doubtful = len(_EITHER_WAY.findall(joined))
        unsettled = doubtful == joined.count(mark) or self.decimal not in (None, mark)
        if doubtful and unsettled and self._marks(column) != {mark}:
            return None
        if mark == ",":
            texts = joined[1:-1].replace(",", ".").split("\n")
        try:
            floats: Floats = np.fromiter(map(float, texts), float, len(texts))
            extreme = np.flatnonzero(~(np.abs(floats) < limits.MAGNITUDE) | (np.abs(floats) < 1e-300))
            for text in {texts[row] for row in extreme.tolist()}:
                numerals.parse(text)
        except ValueError:
            return None
        if mark == ",":
            self._note_commas()
        return Numerals(floats, Unparsed(np.array(texts, StringDType())))

    def _note_commas(self) -> None:
        if (note := "Read commas in numbers as decimal marks.") not in self.notes:
            self.notes.append(note)

    def _marks(self, column: int) -> set[str]:
        """The decimal marks to go by: the user's, or the column's, or the table's, or the usual one."""
        marks = {self.decimal} if self.decimal else _marks_in(self.columns[column]) or self._marks_of_table
        if not marks and self.grid.decimal and not (np.strings.find(self.columns[column], ",") >= 0).any():
            return {self.grid.decimal}
        if "," in marks:
            self._note_commas()
        return marks

    @cached_property
    def _marks_of_table(self) -> set[str]:
        named = {column for role, column in self.header.roles.items() if role != "probability"}
        return set().union(*(_marks_in(cells) for column, cells in enumerate(self.columns) if column not in named))


def _marks_in(cells: Texts) -> set[str]:
    """The decimal marks that a column shows. One with a single kind of mark needs only one witness."""
    marks: set[str] = set()
    for sign in ".,":
        witnesses = cells[np.strings.find(cells, sign) >= 0]
        marks |= next(filter(None, (figures.marks_shown([text]) for text in witnesses)), set())
    return marks


def _nearest(text: str) -> float:
    with contextlib.suppress(ValueError):
        value = float(text)
        usual = text.isascii() and "_" not in text and len(text) <= limits.NUMBER_LENGTH
        if usual and math.isfinite(value) and 1e-300 < abs(value) < limits.MAGNITUDE:
            return value
    return float(numerals.parse(text))


def _not_a_date(cell: str) -> str:
    return (
        f"the cell holds the date {cell.removeprefix(DATE)}, as Excel makes of 1/3 or 1-2. "
        "Format the column as text and type it again"
    )


def read_table(path: Location, layouts: Sequence[Layout], options: Mapping[str, str]) -> Table:
    """The table in a file. `layouts` differ only in the order of unnamed columns; the first that fits is used."""
    decimal = options.get("decimal")
    if decimal is not None and decimal.lower() not in figures.MARKS:
        raise InputError(f"Option decimal is 'point' or 'comma'; found {shown(decimal)}.")
    with _grids(path, options.get("sheet")) as grids:
        grid, header = _find(grids, layouts)
        notes = [header.note] if header.note else []
        if grid.sheet is not None and len(grids) > 1:
            notes.append(f"Read sheet {shown(grid.sheet)}, the only one with such a table.")
        lines, columns = _gather(grid, header, notes)
    return Table(grid, header, lines, columns, decimal and figures.MARKS[decimal.lower()], notes)


def _grids(path: Location, sheet: str | None) -> contextlib.AbstractContextManager[list[Grid]]:
    if Path(path).suffix.lower() == ".xlsx":
        from cmdp_lp.formats.workbooks import sheet_grids

        return sheet_grids(path, sheet)
    if sheet is not None:
        raise InputError("Option sheet is for .xlsx files.")
    return contextlib.nullcontext(text_grids(path))


def _head(grid: Grid) -> list[Row]:
    head: list[Row] = []
    try:
        for line, cells in itertools.islice((row for row in grid.rows() if any(row[1])), _HEAD):
            head.append((line, [cell.strip() for cell in cells[: limits.COLUMNS + 1]]))
    except InputError:
        if not head and grid.sheet is not None:  # otherwise it is raised again if this grid is the table
            raise
    return head


def _find(grids: list[Grid], layouts: Sequence[Layout]) -> tuple[Grid, Header]:
    heads: dict[Grid, list[Row]] = {}
    for search, layout in [(named_header, layouts[0]), *((positional_header, layout) for layout in layouts)]:
        found = []
        for grid in grids:
            if grid not in heads:
                heads[grid] = _head(grid)
            if header := search(heads[grid], layout):
                found.append((grid, header))
                if search is named_header and grid.sheet is None:
                    break
        if len(found) > 1 and found[0][0].sheet is not None:
            sheets = ", ".join(shown(grid.sheet) for grid, _ in found[:12])
            raise InputError(f"Several sheets hold such a table: {sheets}. Choose one with --option sheet=NAME.")
        if found:  # commas also stand inside numbers, so any other delimiter that fits is the likelier
            return (
                found[1]
                if len(found) > 1 and found[0][0] is grids[0] and found[1][0] is not grids[-1]
                else found[0]
            )
    raise no_header(heads.values(), layouts[-1])


def _gather(grid: Grid, header: Header, notes: list[str]) -> tuple[Ints, list[Texts]]:
    width = len(header.titles)
    limits.require_within("columns", width, limits.COLUMNS)
    rows = _records(grid, header, notes)
    lines: list[Ints] = []
    parts: list[list[Texts]] = [[] for _ in range(width)]
    while batch := list(itertools.islice(rows, _BATCH)):
        numbers, records = zip(*batch)
        lines.append(np.array(numbers))
        limits.require_within("cells", len(lines) * _BATCH * width, limits.CELLS)
        for part, cells in zip(parts, zip(*records)):
            part.append(np.array(list(map(str.strip, cells)), StringDType()))
    if not lines:
        raise InputError("The table has a header and no rows.")
    return np.concatenate(lines), [np.concatenate(parts.pop(0)) for _ in range(width)]


def _records(grid: Grid, header: Header, notes: list[str]) -> Iterator[Row]:
    """The rows of data, all as wide as the header, without blank rows, comments, repeated headers and footers."""
    titles, width, padding = header.titles, len(header.titles), 0
    first, action = min(header.roles.values()), header.roles["action"]
    last, word = header.roles.get("probability", action), "Line" if grid.sheet is None else "Row"
    footer: list[Row] = []
    for line, cells in grid.rows():
        if line < header.first_line:
            continue
        usual = len(cells) == width and cells[action].strip() not in ("", titles[action])
        if usual and not footer and not cells[0].startswith("#"):
            yield line, cells
            continue
        if not "".join(cells).strip():
            continue
        padding += max(width - len(cells), 0)
        limits.require_within("empty cells", padding, limits.PADDING)
        cells = [cell.strip() for cell in cells] + [""] * (width - len(cells))
        if cells[:width] == titles or (cells[0].startswith("#") and not figures.looks_numeric(cells[last])):
            continue
        if _is_footer(cells, first, action, last):
            footer.append((line, cells[:width]))
            continue
        if any(cells[width:]):
            raise InputError(
                f"{word} {line}: {shown(next(filter(None, cells[width:])))} stands beyond the last of the {width} "
                "columns. Give its column a title, or quote the cell if a comma has split it."
            )
        yield from footer  # more data follows, so these are rows with cells missing
        footer.clear()
        yield line, cells[:width]
    if footer:
        text = shown(next(filter(None, footer[0][1])))
        notes.append(
            f"Ignored {len(footer):,} row(s) below the table, from {word.lower()} {footer[0][0]}: {text}."
        )


def _is_footer(cells: list[str], first: int, action: int, last: int) -> bool:
    """A remark or a row of totals."""
    filled = list(filter(None, cells))
    if not cells[action] and re.match(r"(grand |sub)?(total|sum)", filled[0], re.IGNORECASE):
        return True
    if not cells[action] and not cells[first] and first != last:
        return sum(map(bool, cells[:last])) == 0
    return len(filled) == 1 and not figures.looks_numeric(filled[0]) and (" " in filled[0] or ":" in filled[0])
