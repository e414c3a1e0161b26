"""Rows that need not fit in memory."""

import io
import itertools
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cmdp_lp import InputError
from verify.report.numbers import Cell

_CHUNK = 1000  # rows
_IN_MEMORY = 1_000_000  # bytes


class Spool(Sequence[Sequence[Cell]]):
    """Long tables go to a nameless temporary file, so a result stays readable whatever happens to its folder."""

    def __init__(self, rows: Iterable[Sequence[Cell]]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        self._length = 0
        source = iter(rows)
        while chunk := list(itertools.islice(source, _CHUNK)):
            try:
                self._starts.append(self._file.seek(0, io.SEEK_END))
                pickle.dump(chunk, self._file)
                self._file.flush()
            except OSError as error:
                raise InputError(f"Cannot write a temporary file: {error.strerror}. The runs are saved.") from None
            self._length += len(chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (list(self),)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Sequence[Cell]]:
        return itertools.chain.from_iterable(map(self._chunk, self._starts))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(self._length)[index]]
        chunk, offset = divmod(range(self._length)[index], _CHUNK)
        return self._chunk(self._starts[chunk])[offset]

    def _chunk(self, start: int) -> list[Sequence[Cell]]:
        self._file.seek(start)
        rows: list[Sequence[Cell]] = pickle.load(self._file)
        return rows
