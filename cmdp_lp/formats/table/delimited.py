"""Delimited text as a grid. The standard library finds the delimiter, and PyArrow cuts the text."""

import contextlib
import csv
import re
import statistics
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cmdp_lp.errors import InputError
from cmdp_lp.formats.table.cells import Cells
from cmdp_lp.formats.table.figures import DATE, FORMULA, POINT
from cmdp_lp.formats.table.grids import HEAD, Grid
from cmdp_lp.formats.table.headers import Row
from cmdp_lp.inputs import limits
from cmdp_lp.numbers.arrays import Ints

# Commas also stand inside numbers, so any other that fits is the likelier.
DELIMITERS = {"semicolon": ";", "tab": "\t", "bar": "|", "comma": ",", "space": " "}

_QUOTED_LINES = re.compile(rb'(?:"(?:[^"\r\n]|"")*+"(?:[\r\n]++|\Z))++')
_BLOCK = 2**21  # bytes
_MOST_BREAKS = 1_000  # within one row; more show that a stray quote has swallowed the rows below


def text_grid(data: bytes, notes: Sequence[str], delimiter: str | None) -> Grid:
    """`data` is UTF-8."""
    for mark in (DATE, FORMULA, POINT):
        if mark.encode() in data:
            line = data.count(b"\n", 0, data.index(mark.encode())) + 1
            raise InputError(f"Line {line}: it holds the control character {mark!r}, so the file may be damaged.")
    if _QUOTED_LINES.fullmatch(data):  # opened with the wrong delimiter, and saved again
        data = b"\n".join(line[1:-1].replace(b'""', b'"') for line in data.splitlines())
    delimiter = delimiter or _sniffed(_first_lines(data))
    data = _unpadded(data, delimiter)
    has_quotes = b'"' in data
    if has_quotes or not data:
        data += b"\n\n"  # an empty row, which only an open quote would swallow
    line_feeds = _count(data, "\n")
    width = min(statistics.mode(line.count(delimiter) for line in _first_lines(data)), limits.COLUMNS) + 1
    limits.require_within("cells", width * max(line_feeds, _count(data, "\r")), limits.CELLS)
    columns, others = _cut(data, delimiter, width)
    breaks = np.zeros(len(columns[0]) + len(others), np.int64)
    is_usual = np.ones(len(breaks), bool)
    is_usual[list(others)] = False
    if has_quotes and len(breaks) != line_feeds:
        breaks[is_usual] = sum(cells.line_breaks() for cells in columns)
        breaks[~is_usual] = [text.count("\n") for text in others.values()]
    lines = _first_line_of_each(breaks)

    def ragged() -> Iterator[Row]:
        for row, text in others.items():
            try:
                (cells,) = csv.reader([text], delimiter=delimiter)
            except csv.Error:
                raise InputError(f"Line {lines[row]}: a cell is far too long.") from None
            if any(cells):
                yield int(lines[row]), cells

    decimal = "" if delimiter == ";" else "."  # semicolons are the habit of those who write decimal commas
    return Grid(ragged, columns, lines[is_usual], decimal=decimal, notes=notes)


def _count(data: bytes, character: str) -> int:
    """Five times as quick as `bytes.count`."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // _BLOCK + 1)
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _first_lines(data: bytes) -> list[str]:
    """With a letter in place of what is quoted."""
    unquoted = re.sub('"[^"\n]*"|["\']', "x", data[:100_000].decode(errors="ignore"))
    return [line for line in unquoted.splitlines() if line.strip()][:HEAD] or [""]


def _sniffed(lines: list[str]) -> str:
    """The sniffer wants lines that are alike, so it gets two that are unlikely to be titles or remarks."""
    marks = [len(re.findall("[;\t|,]", line)) for line in lines]
    usual = min(statistics.median_high(filter(None, marks)), 3) if np.count_nonzero(marks) > 1 else 0
    rows = [line for line, count in zip(lines, marks) if count >= usual]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS.values())
    middle = rows[len(rows) // 2]
    for sample in (f"{rows[0]}\n{middle}", middle):
        with contextlib.suppress(csv.Error):
            return sniffer.sniff(sample, "".join(sniffer.preferred)).delimiter
    return ","


def _unpadded(data: bytes, delimiter: str) -> bytes:
    """Without the spaces that begin a cell, where PyArrow would miss a quote or see more cells."""
    if delimiter == " ":
        data = data.replace(b"\t", b" ")
        is_padded = data.startswith(b" ") or b"  " in data or b"\n " in data
    else:
        is_padded = all(part in data for part in (b'"', b" ", b' "'))  # a single byte is far quicker to rule out
    quoted_or_padding = rf'(?<![^{delimiter}\r\n])(?: *+("(?:[^"]|"")*+")| ++)'
    return re.sub(quoted_or_padding.encode(), rb"\1", data) if is_padded else data


def _cut(data: bytes, delimiter: str, width: int) -> tuple[list[Cells], dict[int, str]]:
    """The rows of that width as columns, and the text of each other row by its index."""
    names = list(map(str, range(width)))
    others = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        others[row.number - 1] = row.text
        return "skip"

    def read(block_size: int) -> pa.Table:
        return pa.csv.read_csv(
            pa.py_buffer(data),
            pa.csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
            pa.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
        )

    try:
        table = read(_BLOCK)
    except pa.ArrowInvalid:  # a row is longer than a block, as after an open quote
        table = read(len(data) + 1)
    return [Cells(column.chunks) for column in table.columns], others


def _first_line_of_each(breaks: Ints) -> Ints:
    """Of rows that hold so many line breaks within quotes."""
    lines: Ints = np.cumsum(breaks + 1) - breaks
    if breaks[-1] or breaks.max() > _MOST_BREAKS:
        raise InputError(f"Line {lines[breaks.argmax()]}: a quote is opened and never closed.")
    return lines
