"""Rows of text cells, before anything is known of their meaning."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from cmdp_lp.errors import InputError

Row: TypeAlias = tuple[int, list[str]]  # the line's number, and its cells

# What is known of a cell beyond its text.
DATE = "\x01"  # begins a date
FORMULA = "\x02"  # begins a formula that was never computed
POINT = "\x03"  # the decimal point of a stored number, which says nothing of the marks in typed ones
BREAK = "\x04"  # a line break within any cell, since line breaks divide a column's cells

_DELIMITERS = ";\t|, "  # commas also stand inside numbers, so any other that fits is the likelier
_QUOTED_LINES = re.compile(r'(?:"(?:[^"\r\n]|"")*+"(?:[\r\n]++|\Z))++')


@dataclass(frozen=True, eq=False)
class Grid:
    rows: Callable[[], Iterator[Row]]
    unit: str = "Line"
    sheet: str | None = None
    decimal: str = "."  # the mark to assume where no cell shows it, if any
    notes: Sequence[str] = ()

    def place(self, line: int) -> str:
        return f"{self.unit} {line}"


def text_grids(text: str, notes: Sequence[str]) -> list[Grid]:
    """The text as each delimiter would cut it. Semicolons are the habit of those who write decimal commas."""
    for mark in (DATE, FORMULA, POINT, BREAK):
        if mark in text:
            line = text.count("\n", 0, text.index(mark)) + 1
            raise InputError(f"Line {line}: it holds the control character {mark!r}, so the file may be damaged.")
    if _QUOTED_LINES.fullmatch(text):  # opened with the wrong delimiter, and saved again
        text = "\n".join(line.strip()[1:-1].replace('""', '"') for line in text.split("\n"))
    data = f"{text}\n\n\n".encode("utf-8", "replace")
    return [
        Grid(partial(_rows, data, delimiter, 1), decimal="" if delimiter == ";" else ".", notes=notes)
        for delimiter in _DELIMITERS
    ]


def frame_grid(frame: Any) -> Grid:
    """A DataFrame means what its CSV would. Its rows are counted from 0."""
    text = frame.to_csv(index=any(frame.index.names))
    return Grid(partial(_rows, f"{text}\n".encode("utf-8", "replace"), ",", -1), "Row")


def _rows(data: bytes, delimiter: str, first_line: int) -> Iterator[Row]:
    """`data` ends in an empty line, which only an open quote would swallow."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    spaced = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(spaced if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True)
    line = first_line
    last_line = first_line
    cells: list[str] = []
    try:
        for cells in reader:
            if any(cells):
                last_line = line
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(f"Line {line}: a quote is opened and never closed, or a cell is far too long.") from None
    if cells:
        raise InputError(f"Line {last_line}: a quote is opened and never closed.")
