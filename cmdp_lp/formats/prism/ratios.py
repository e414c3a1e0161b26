"""Exact arithmetic on arrays of numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cmdp_lp.formats.prism.expressions import COMPARISONS, LONGEST_POWER
from cmdp_lp.formats.prism.machine import logarithm
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars

_SMALL = 2**52  # a sum of two such numbers is exact as a double


def _size(integers: Scalars) -> int:
    return int(np.abs(integers).max(initial=0))


def _times(left: Scalars, right: Scalars) -> Scalars:
    is_small = object not in (left.dtype, right.dtype) and _size(left) * _size(right) < _SMALL
    return left * right if is_small else left.astype(object) * right


@dataclass(frozen=True, eq=False)
class Ratios:
    """Both parts are 64-bit integers while they are small, and then Python's.

    No denominator is negative. As with doubles, 1/0 is infinite and 0/0 is no number. Once an irrational number
    has entered, the array is *rounded*: it has doubles over 1.
    """

    numerators: Scalars
    denominators: Scalars

    @classmethod
    def of(cls, values: Sequence[Fraction | int]) -> "Ratios":
        parts = np.array([value.as_integer_ratio() for value in values], object).reshape(-1, 2).T
        return cls(*(parts.astype(np.int64) if _size(parts) < _SMALL else parts))

    @classmethod
    def over_one(cls, values: Scalars) -> "Ratios":
        return cls(values, np.ones(len(values), np.int64))

    @property
    def is_rounded(self) -> bool:
        return self.numerators.dtype.kind == "f"

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, rows: Ints) -> "Ratios":
        return Ratios(self.numerators[rows], self.denominators[rows])

    def followed_by(self, other: "Ratios") -> "Ratios":
        if self.is_rounded or other.is_rounded:
            return Ratios.over_one(np.append(self.floats(), other.floats()))
        numerators = np.append(self.numerators, other.numerators)
        return Ratios(numerators, np.append(self.denominators, other.denominators))

    def __add__(self, other: "Ratios") -> "Ratios":
        if self.is_rounded or other.is_rounded:
            return Ratios.over_one(self.floats() + other.floats())
        shared = np.maximum(np.gcd(self.denominators, other.denominators), 1)
        mine, theirs = other.denominators // shared, self.denominators // shared
        numerators = _times(self.numerators, mine) + _times(other.numerators, theirs)
        return Ratios(numerators, _times(self.denominators, mine))

    def __sub__(self, other: "Ratios") -> "Ratios":
        return self + Ratios(-other.numerators, other.denominators)

    def __mul__(self, other: "Ratios") -> "Ratios":
        if self.is_rounded or other.is_rounded:
            return Ratios.over_one(self.floats() * other.floats())
        return Ratios(_times(self.numerators, other.numerators), _times(self.denominators, other.denominators))

    def __truediv__(self, other: "Ratios") -> "Ratios":
        if self.is_rounded or other.is_rounded:
            return Ratios.over_one(self.floats() / other.floats())
        return self * Ratios(np.where(other.numerators < 0, -1, 1) * other.denominators, np.abs(other.numerators))

    def __mod__(self, other: "Ratios") -> "Ratios":
        size = Ratios(np.abs(other.numerators), other.denominators)
        return self - size * (self / size).floor()

    def __pow__(self, exponent: "Ratios") -> "Ratios":
        whole = exponent.floor()
        if not self.is_rounded and np.isfinite(whole.floats()).all() and whole.compare("=", exponent).all():
            bits = (_size(self.numerators) * _size(self.denominators)).bit_length() * _size(whole.numerators)
            if bits < LONGEST_POWER:
                kind = np.int64 if 2**bits < _SMALL else object
                up, down = (np.maximum(sign * whole.numerators, 0).astype(kind) for sign in (1, -1))
                above = Ratios(self.numerators**up, self.denominators**up)
                return above / Ratios(self.numerators**down, self.denominators**down)
        return Ratios.over_one(self.floats() ** exponent.floats())

    def logarithm(self, base: "Ratios") -> "Ratios":
        return Ratios.over_one(logarithm(self.floats(), base.floats()))

    def floor(self) -> "Ratios":
        if self.is_rounded:
            doubles = np.floor(self.numerators)
            return Ratios.of(list(map(int, doubles))) if np.isfinite(doubles).all() else Ratios.over_one(doubles)
        return Ratios(self.numerators // np.maximum(self.denominators, 1), np.minimum(self.denominators, 1))

    def chosen(self, mark: str, other: "Ratios") -> "Ratios":
        """These where the comparison holds, and the others elsewhere."""
        return self.followed_by(other)[np.arange(len(self)) + len(self) * ~self.compare(mark, other)]

    def compare(self, mark: str, other: "Ratios") -> Bools:
        holds: Callable[[Scalars, Scalars], Bools] = COMPARISONS[mark]
        if self.is_rounded or other.is_rounded:
            return holds(self.floats(), other.floats())
        exactly = holds(_times(self.numerators, other.denominators), _times(other.numerators, self.denominators))
        is_finite = (self.denominators != 0) & (other.denominators != 0)
        return exactly if is_finite.all() else np.where(is_finite, exactly, holds(self.floats(), other.floats()))

    def floats(self) -> Floats:
        """Each is the nearest double."""
        quotients = np.asarray(self.numerators / np.maximum(self.denominators, 1), float)
        return np.where(self.denominators == 0, quotients * np.inf, quotients)
