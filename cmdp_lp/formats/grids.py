"""Rows of text cells, before anything is known of their meaning, and the ways to cut a text file into them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from cmdp_lp.errors import InputError

Row: TypeAlias = tuple[int, list[str]]  # the line's number, and its cells

DATE = "\x01"  # begins a cell that a workbook holds as a date

_DELIMITERS = ",;\t| "
_QUOTED_LINES = re.compile(r'(?:"(?:[^"\r\n]|"")*+"(?:[\r\n]++|\Z))++')
_END = "\0"  # no text holds it, so a cell that swallows it has an open quote


@dataclass(frozen=True, eq=False)
class Grid:
    rows: Callable[[], Iterator[Row]]
    sheet: str | None = None
    decimal: str | None = "."  # the mark to assume where no cell shows it
    stored_numbers: set[str] = field(default_factory=set)  # cells that a workbook holds as numbers, not as text

    def place(self, line: int) -> str:
        return f"{'Line' if self.sheet is None else 'Row'} {line}"


def text_grids(text: str) -> list[Grid]:
    """The text as each delimiter would cut it. Semicolons are the habit of those who write decimal commas."""
    text = text.rstrip(chr(26))  # DOS ended its files with Ctrl-Z
    if _QUOTED_LINES.fullmatch(text):  # opened with the wrong delimiter, and saved again
        text = "\n".join(line.strip()[1:-1].replace('""', '"') for line in text.split("\n"))
    data = f"{text}\n{_END}".encode("utf-8", "replace")
    return [Grid(partial(_rows, data, mark), decimal=None if mark == ";" else ".") for mark in _DELIMITERS]


def _rows(data: bytes, delimiter: str) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    spaced = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(spaced if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells and _END in cells[-1]:
                if cells == [_END]:
                    return
                break
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        pass
    raise InputError(f"Line {line}: a quote is opened and never closed, or a cell is far too long.")
