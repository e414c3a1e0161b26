"""Long columns of exact numbers. Few of them differ in most models, so each is stored and worked out once."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np

from cmdp_lp.formats.prism.ratios import Ratios
from cmdp_lp.numbers.arrays import Bools, Floats, Ints

Arithmetic = Callable[[Ratios, Ratios], Ratios]


def _distinct(keys: Ints, bound: int, may_sort: bool) -> tuple[Ints, Ints]:
    """Of keys from 0 to `bound`, with the place of each among them. Repeats stay if they are dear to find."""
    if bound < 4 * len(keys):
        is_met = np.zeros(bound + 1, bool)
        is_met[keys] = True
        return np.flatnonzero(is_met), (np.cumsum(is_met) - 1)[keys]
    return np.unique(keys, return_inverse=True) if may_sort else (keys, np.arange(len(keys)))


@dataclass(eq=False)
class Column:
    values: Ratios
    codes: Ints  # each number's place among the values

    @classmethod
    def full(cls, length: int, value: Fraction | float) -> "Column":
        values = Ratios.over_one(np.array([value])) if isinstance(value, float) else Ratios.of([value])
        return cls(values, np.zeros(length, np.int64))

    @classmethod
    def whole(cls, numbers: Ints) -> "Column":
        least = numbers.min()
        distinct, codes = _distinct(numbers - least, numbers.max() - least, may_sort=False)
        return cls(Ratios.over_one(distinct + least), codes)

    def __getitem__(self, rows: Ints) -> "Column":
        return Column(self.values, self.codes[rows])

    def __setitem__(self, rows: Ints, other: "Column") -> None:
        self.codes[rows] = other.codes + len(self.values)
        self.values = self.values.followed_by(other.values)

    def _pairs(self, other: "Column") -> tuple[Ratios, Ratios, Ints]:
        width = len(other.values)
        is_long = object in (self.values.denominators.dtype, other.values.denominators.dtype)
        pairs, codes = _distinct(self.codes * width + other.codes, len(self.values) * width, may_sort=is_long)
        left, right = np.divmod(pairs, width)
        return self.values[left], other.values[right], codes

    def combined(self, operation: Arithmetic, other: "Column") -> "Column":
        left, right, codes = self._pairs(other)
        return Column(operation(left, right), codes)

    def compare(self, mark: str, other: "Column") -> Bools:
        left, right, codes = self._pairs(other)
        return left.compare(mark, right)[codes]

    def reduced(self, operation: Arithmetic, keys: Ints) -> tuple[Ints, "Column"]:
        """Where each run of equal `keys` starts, and its sum or its product."""
        continues = np.append(keys[1:] == keys[:-1], False)
        firsts = np.flatnonzero(np.append(True, ~continues)[: len(keys)])
        result = self[firsts]
        runs = np.flatnonzero(continues[firsts])
        rows = firsts[runs]
        so_far = self[rows]
        while len(runs):
            rows += 1
            so_far = so_far.combined(operation, self[rows])
            goes_on = continues[rows]
            result[runs[~goes_on]] = so_far[np.flatnonzero(~goes_on)]
            runs, rows, so_far = runs[goes_on], rows[goes_on], so_far[np.flatnonzero(goes_on)]
        return firsts, result

    def floats(self) -> Floats:
        return self.values.floats()[self.codes]

    def fractions(self) -> list[Fraction]:
        numerators, denominators = self.values.numerators.tolist(), self.values.denominators.tolist()
        fraction = cache(lambda code: Fraction(numerators[code], denominators[code]))
        return list(map(fraction, self.codes.tolist()))
