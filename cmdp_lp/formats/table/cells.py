"""One column of text, which stays in PyArrow's memory however long it is.

A million cells have few *shapes*: that of -$1,250.75 is -$9,990.99. Each digit becomes 9, but for a 0 before a
point or a comma, which tells 0.125 from 1.125. So Python looks at each shape once, to judge or rewrite them all.

Arrays pass between NumPy and PyArrow as buffers, since PyArrow's own conversions would load pandas.
"""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cmdp_lp.numbers.arrays import Bools, Floats, Ints, offsets_of

_ZERO, _NINE, _POINT, _COMMA = b"09.,"


class Cells:
    """Spaces around a cell are no part of it."""

    stored: Floats | None = None  # if the source holds numbers, and not their text

    def __init__(self, texts: pa.LargeStringArray) -> None:
        self.texts = texts

    @staticmethod
    def of(texts: Iterable[str]) -> "Cells":
        encoded = [text.encode("utf-8", "backslashreplace") for text in texts]
        return _from_bytes(offsets_of(np.fromiter(map(len, encoded), np.int64)), b"".join(encoded))

    @staticmethod
    def empty(count: int) -> "Cells":
        return _from_bytes(np.zeros(count + 1, np.int64), b"")

    @staticmethod
    def joined(columns: Iterable["Cells"]) -> "Cells":
        return Cells(pa.concat_arrays([cells.texts for cells in columns]))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Ints | Bools) -> "Cells":
        numbers = np.ascontiguousarray(np.flatnonzero(rows) if rows.dtype == bool else rows, np.int64)
        if len(numbers) and (np.diff(numbers) == 1).all():
            return Cells(self.texts.slice(int(numbers[0]), len(numbers)))
        return Cells(
            self.texts.take(pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)]))
        )

    def replaced(self, rows: Bools, others: "Cells") -> "Cells":
        """With the cells of `others` in those rows."""
        return Cells.joined([self, others])[np.arange(len(self)) + len(self) * rows]

    def tolist(self, rows: Ints | None = None) -> list[str]:
        return list(map(str.strip, (self if rows is None else self[rows]).texts.to_pylist()))

    def at(self, row: int) -> str:
        return self.tolist(np.array([row]))[0]

    def cast(self, dtype: type[np.number[Any]]) -> NDArray[Any]:
        """Every cell must be such a number."""
        return _to_numpy(self.texts.cast(pa.from_numpy_dtype(dtype)), dtype)

    @cached_property
    def encoded(self) -> tuple["Cells", Ints]:
        """The distinct cells in the order met, and the index of each row's."""
        encoded = self.texts.dictionary_encode()
        return Cells(encoded.dictionary), _to_numpy(encoded.indices, np.int32).astype(np.int64)

    def distinct(self) -> set[str]:
        return set(self.encoded[0].tolist())

    def isin(self, names: Collection[str]) -> Bools:
        distinct, codes = self.encoded
        return np.array([cell in names for cell in distinct.tolist()], bool)[codes]

    @cached_property
    def is_filled(self) -> Bools:
        offsets, _ = self._bytes()
        return offsets[1:] > offsets[:-1]

    def line_breaks(self) -> Ints:
        """How many each cell holds."""
        offsets, data = self._bytes()
        return np.bincount(
            offsets.searchsorted(np.flatnonzero(data == ord("\n")), "right") - 1, minlength=len(self)
        )

    def _bytes(self) -> tuple[Ints, NDArray[np.uint8]]:
        """Where each cell begins, and all of them in UTF-8."""
        _, bounds, data = self.texts.buffers()
        offsets = np.frombuffer(bounds, np.int64, len(self) + 1, 8 * self.texts.offset)
        return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]

    @cached_property
    def _shaped(self) -> tuple["Cells", Ints]:
        offsets, data = self._bytes()
        return _from_bytes(offsets, np.maximum(data, _are_hidden(data).view(np.uint8) * _NINE)).encoded

    @cached_property
    def shapes(self) -> list[str]:
        return self._shaped[0].tolist()

    def where(self, test: Callable[[str], object]) -> Bools:
        """The rows whose shapes pass."""
        passes = np.array([bool(test(shape)) for shape in self.shapes], bool)
        return np.full(len(self), passes.all()) if passes.all() or not passes.any() else passes[self._shaped[1]]

    def rewritten(self, rewrite: Callable[[str], str]) -> "Cells":
        """`rewrite` gets each shape. It must neither add nor drop a 9, as the digits go back in their places."""
        old, codes = self._shaped
        new = Cells.of(map(rewrite, self.shapes))
        if new.texts.equals(old.texts):
            return self
        offsets, template = new[codes]._bytes()
        _, data = self._bytes()
        filled = template.copy()
        filled[template == _NINE] = data[_are_hidden(data)]
        return _from_bytes(offsets, filled)


def _are_hidden(data: NDArray[np.uint8]) -> Bools:
    """The bytes that a shape shows as 9."""
    is_hidden: Bools = data - _ZERO < 10
    is_hidden[:-1] &= (data[:-1] != _ZERO) | ((data[1:] != _POINT) & (data[1:] != _COMMA))
    return is_hidden


def _from_bytes(offsets: Ints, data: bytes | NDArray[np.uint8]) -> Cells:
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return Cells(pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers))


def _to_numpy(numbers: pa.Array, dtype: type[np.number[Any]]) -> NDArray[Any]:
    return np.frombuffer(numbers.buffers()[1] or b"", dtype)[numbers.offset :][: len(numbers)]
