"""Rows that need not fit in memory."""

import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

from cmdp_lp import InputError
from verify.report.numbers import Cell

_IN_MEMORY = 1_000_000  # bytes


class Spool(Sequence[Sequence[Cell]]):
    """Long tables go to a nameless temporary file, so a result stays readable whatever happens to its folder."""

    def __init__(self, rows: Iterable[Sequence[Cell]]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts = array("q")
        try:
            for row in rows:
                self._starts.append(self._file.tell())
                pickle.dump(row, self._file)
            self._file.flush()
        except OSError as error:
            raise InputError(f"Cannot write a temporary file: {error.strerror}. The runs are saved.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (list(self),)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        self._file.seek(self._starts[index])
        return pickle.load(self._file)
