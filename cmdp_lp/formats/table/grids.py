"""Rows of cells, before anything is known of their meaning."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cmdp_lp.formats.table.cells import Cells
from cmdp_lp.formats.table.headers import Row
from cmdp_lp.inputs import limits
from cmdp_lp.numbers.arrays import Bools, Ints

HEAD = 100  # the header is sought in this many rows that are not blank


@dataclass(frozen=True, eq=False)
class Grid:
    """The rows of the usual width come in columns, and any others one by one."""

    ragged: Callable[[], Iterable[Row]]
    columns: Sequence[Cells] = ()
    lines: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of the rows in `columns`
    unit: str = "Line"
    sheet: str | None = None
    decimal: str = "."  # the mark to assume where no cell shows it, if any
    notes: Sequence[str] = ()

    def place(self, line: int) -> str:
        return f"{self.unit} {line}"

    @property
    def is_filled(self) -> Bools:
        is_filled = np.zeros(len(self.lines), bool)
        for cells in self.columns:
            if not is_filled.all():
                is_filled |= cells.is_filled
        return is_filled

    def rows_at(self, rows: Ints) -> list[Row]:
        by_row = zip(*(cells.tolist(rows) for cells in self.columns))
        return list(zip(self.lines[rows].tolist(), map(list, by_row)))

    @cached_property
    def head(self) -> list[Row]:
        rows = heapq.merge(self.rows_at(np.flatnonzero(self.is_filled)[:HEAD]), self.ragged())
        return [
            (line, [cell.strip() for cell in cells[: limits.COLUMNS + 1]])
            for line, cells in itertools.islice(rows, HEAD)
        ]
