"""One column of text, which stays in PyArrow's memory however long it is.

A million cells have few *shapes*: that of -$1,250.75 is -$9,999.99. Each digit becomes 9, but for a leading 0,
which tells 0.125 from 1.125. So Python looks at each shape once, to judge or rewrite them all.

Arrays pass between NumPy and PyArrow as raw memory, since PyArrow's own conversions would load pandas.
"""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from cmdp_lp.numbers.arrays import Bools, Floats, Ints, offsets_of

_ZERO, _NINE = np.frombuffer(b"09", np.uint8)


class Cells:
    """Spaces around a cell are no part of it."""

    stored: Floats | None = None  # if the source holds numbers, and not their text

    def __init__(self, chunks: Iterable[pa.LargeStringArray]) -> None:
        self.texts = pa.chunked_array(list(filter(len, chunks)), pa.large_string())

    @staticmethod
    def of(texts: Iterable[str]) -> "Cells":
        encoded = [text.encode("utf-8", "backslashreplace") for text in texts]
        return Cells([_chunk(offsets_of(np.fromiter(map(len, encoded), np.int64)), b"".join(encoded))])

    @staticmethod
    def empty(count: int) -> "Cells":
        return Cells([_chunk(np.zeros(count + 1, np.int64), b"")])

    @staticmethod
    def joined(columns: Iterable["Cells"]) -> "Cells":
        return Cells(chunk for cells in columns for chunk in cells.texts.chunks)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Ints | Bools) -> "Cells":
        """Rows that stay in order are sliced or filtered, since `take` first copies the whole column."""
        if rows.dtype == bool and rows.all():
            return self
        numbers = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64, copy=False)
        if not len(numbers):
            return Cells([])
        if not (numbers[1:] > numbers[:-1]).all():
            return Cells(self.texts.take(_to_arrow(numbers)).chunks)
        if numbers[-1] - numbers[0] + 1 == len(numbers):
            return Cells(self.texts.slice(int(numbers[0]), len(numbers)).chunks)
        is_kept = np.bincount(numbers, minlength=len(self))
        return Cells(self.texts.filter(_to_arrow(is_kept).cast(pa.bool_())).chunks)

    def replaced(self, rows: Bools, others: "Cells") -> "Cells":
        """With the cells of `others` in those rows."""
        return Cells.joined([self, others])[np.arange(len(self)) + len(self) * rows]

    def tolist(self, rows: Ints | None = None) -> list[str]:
        return list(map(str.strip, (self if rows is None else self[rows]).texts.to_pylist()))

    def at(self, row: int) -> str:
        return self.tolist(np.array([row]))[0]

    def cast(self, dtype: type[np.number[Any]]) -> NDArray[Any]:
        """Every cell must be such a number."""
        return _to_numpy(self.texts.cast(pa.from_numpy_dtype(dtype)).chunks, dtype)

    @cached_property
    def encoded(self) -> tuple["Cells", Ints]:
        """The distinct cells in the order met, and the index of each row's."""
        chunks = self.texts.dictionary_encode().chunks
        return Cells(last.dictionary for last in chunks[-1:]), _to_numpy([chunk.indices for chunk in chunks])

    def distinct(self) -> set[str]:
        return set(self.encoded[0].tolist())

    def isin(self, names: Collection[str]) -> Bools:
        distinct, codes = self.encoded
        return np.array([cell in names for cell in distinct.tolist()], bool)[codes]

    @cached_property
    def is_filled(self) -> Bools:
        return _to_numpy(compute.binary_length(self.texts).chunks).astype(bool)

    def line_breaks(self) -> Ints:
        """How many each cell holds."""
        return _to_numpy(compute.count_substring(self.texts, "\n").chunks)

    @cached_property
    def _shaped(self) -> list[pa.DictionaryArray]:
        """For each chunk, its cells' shapes. The chunks share one dictionary."""
        return list(Cells(map(_shapes_of, self.texts.chunks)).texts.dictionary_encode().chunks)

    @cached_property
    def shapes(self) -> list[str]:
        return Cells(last.dictionary for last in self._shaped[-1:]).tolist()

    def where(self, test: Callable[[str], object]) -> Bools:
        """The rows whose shapes pass."""
        passes = np.array([bool(test(shape)) for shape in self.shapes], bool)
        if passes.all() or not passes.any():
            return np.full(len(self), passes.all())
        return np.asarray(passes[_to_numpy([chunk.indices for chunk in self._shaped])])

    def rewritten(self, rewrite: Callable[[str], str]) -> "Cells":
        """`rewrite` gets each shape. It must neither add nor drop a 9, as the digits go back in their places."""
        new = Cells.of(map(rewrite, self.shapes)).texts.chunk(0)
        if new.equals(self._shaped[-1].dictionary):
            return self
        chunks = zip(self._shaped, self.texts.chunks)
        return Cells(_with_digits(new.take(shapes.indices), source) for shapes, source in chunks)


def _shapes_of(chunk: pa.LargeStringArray) -> pa.LargeStringArray:
    offsets, data = _bytes(chunk)
    return _chunk(offsets, np.maximum(data, _are_hidden(offsets, data).view(np.uint8) * _NINE))


def _with_digits(shapes: pa.LargeStringArray, source: pa.LargeStringArray) -> pa.LargeStringArray:
    """With the digits that the `source`'s own shapes hide in place of the 9s."""
    offsets, template = _bytes(shapes)
    source_offsets, data = _bytes(source)
    gaps = template == _NINE
    is_hidden = _are_hidden(source_offsets, data)
    if np.array_equal(gaps, is_hidden):  # no digit moves, as where a comma becomes a point
        return _chunk(offsets, template + gaps * (data - _NINE))
    filled = template.copy()
    filled[gaps] = data[is_hidden]
    return _chunk(offsets, filled)


def _are_hidden(offsets: Ints, data: NDArray[np.uint8]) -> Bools:
    """The bytes that a shape shows as 9."""
    is_digit: Bools = data - _ZERO < 10
    follows_a_digit = np.append(False, is_digit)
    follows_a_digit[offsets] = False
    is_digit &= follows_a_digit[:-1] | (data > _ZERO)
    return is_digit


def _bytes(chunk: pa.LargeStringArray) -> tuple[Ints, NDArray[np.uint8]]:
    """Where each cell begins, and all of them in UTF-8."""
    _, bounds, data = chunk.buffers()
    offsets = np.frombuffer(bounds, np.int64, len(chunk) + 1, 8 * chunk.offset)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def _chunk(offsets: Ints, data: bytes | NDArray[np.uint8]) -> pa.LargeStringArray:
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def _to_arrow(rows: Ints) -> pa.Int64Array:
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(np.ascontiguousarray(rows, np.int64))])


def _to_numpy(chunks: list[pa.Array], dtype: type[np.number[Any]] = np.int64) -> NDArray[Any]:
    return np.concatenate([np.zeros(0, dtype), *map(np.from_dlpack, chunks)])
