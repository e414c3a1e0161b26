"""Exact arithmetic on whole columns of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np

from cmdp_lp.formats.prism.expressions import COMPARISONS, LONGEST_POWER
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars

_SMALL = 2**53  # doubles hold every whole number below it


def _size(integers: Scalars) -> int:
    return int(abs(integers[0]) if len(integers) == 1 else max(integers.max(initial=0), -integers.min(initial=0)))


def _times(left: Scalars, right: Scalars) -> Scalars:
    if len(right) == 1 and right[0] == 1:
        return left
    is_small = object not in (left.dtype, right.dtype) and _size(left) * _size(right) < _SMALL
    return left * right if is_small else left.astype(object) * right


def _products(factors: Scalars, firsts: Ints) -> Scalars:
    if factors.dtype != object:
        doubles = np.multiply.reduceat(factors, firsts, dtype=float)
        if factors.dtype == float or np.abs(doubles).max(initial=0) < _SMALL:
            return doubles.astype(factors.dtype)
    return np.multiply.reduceat(factors.astype(object), firsts)


def _placed(column: Scalars, rows: Ints, values: Scalars) -> Scalars:
    column = column.astype(np.result_type(column, values), copy=False)
    column[rows] = values
    return column


@dataclass(eq=False)
class Ratios:
    """Both parts are 64-bit integers while they are small, and then Python's. One of length 1 is broadcast.

    No denominator is negative. As with doubles, 1/0 is infinite and 0/0 is no number. Once an irrational number
    has entered, the column is *rounded*: it has doubles over 1.
    """

    numerators: Scalars
    denominators: Scalars

    @classmethod
    def of(cls, values: Sequence[Fraction | bool]) -> "Ratios":
        parts = np.array([value.as_integer_ratio() for value in values], object).reshape(-1, 2).T
        return cls(*(part.astype(np.int64) if _size(part) < _SMALL else part for part in parts))

    @classmethod
    def over_one(cls, values: Scalars) -> "Ratios":
        return cls(values, np.ones(1, np.int64))

    @classmethod
    def full(cls, length: int, value: int) -> "Ratios":
        return cls(np.full(length, value), np.ones(length, np.int64))

    @property
    def is_rounded(self) -> bool:
        return self.numerators.dtype.kind == "f"

    def __getitem__(self, rows: Ints) -> "Ratios":
        return Ratios(*(part[rows] if len(part) > 1 else part for part in (self.numerators, self.denominators)))

    def __setitem__(self, rows: Ints, other: "Ratios") -> None:
        if other.is_rounded and not self.is_rounded:
            self.numerators = self.floats()
            self.denominators = np.ones(len(self.numerators), np.int64)
        if self.is_rounded:
            other = Ratios.over_one(other.floats())
        self.numerators = _placed(self.numerators, rows, other.numerators)
        self.denominators = _placed(self.denominators, rows, other.denominators)

    def __neg__(self) -> "Ratios":
        return Ratios(-self.numerators, self.denominators)

    def __add__(self, other: "Ratios") -> "Ratios":
        if self.is_rounded or other.is_rounded:
            return Ratios.over_one(self.floats() + other.floats())
        shared = np.maximum(np.gcd(self.denominators, other.denominators), 1)
        mine, theirs = other.denominators // shared, self.denominators // shared
        numerators = _times(self.numerators, mine) + _times(other.numerators, theirs)
        if numerators.dtype != object and _size(numerators) >= _SMALL:
            numerators = numerators.astype(object)
        return Ratios(numerators, _times(self.denominators, mine))

    def __mul__(self, other: "Ratios") -> "Ratios":
        if self.is_rounded or other.is_rounded:
            return Ratios.over_one(self.floats() * other.floats())
        return Ratios(_times(self.numerators, other.numerators), _times(self.denominators, other.denominators))

    def reciprocal(self) -> "Ratios":
        if self.is_rounded:
            return Ratios.over_one(1 / self.numerators)
        return Ratios(np.where(self.numerators < 0, -1, 1) * self.denominators, np.abs(self.numerators))

    def power(self, exponent: "Ratios") -> "Ratios | None":
        """None unless it is rational and short enough."""
        if self.is_rounded or exponent.is_rounded or not exponent.denominators.all():
            return None
        whole = exponent.numerators // exponent.denominators
        bits = (_size(self.numerators) * _size(self.denominators)).bit_length() * _size(whole)
        if bits >= LONGEST_POWER or (exponent.numerators % exponent.denominators).any():
            return None
        inverse = self.reciprocal()
        count = np.abs(whole).astype(np.int64 if 2**bits < _SMALL else object)
        numerators = np.where(whole < 0, inverse.numerators, self.numerators)
        denominators = np.where(whole < 0, inverse.denominators, self.denominators)
        return Ratios(numerators**count, denominators**count)

    def products(self, firsts: Ints) -> "Ratios":
        """Of the runs that start at `firsts`."""
        return Ratios(_products(self.numerators, firsts), _products(self.denominators, firsts))

    def sums(self, keys: Ints) -> tuple[Ints, "Ratios"]:
        """Where each run of equal `keys` starts, and its sum."""
        continues = np.append(keys[1:] == keys[:-1], False)
        firsts = np.flatnonzero(np.append(True, ~continues[:-1]))
        sums = Ratios.full(len(firsts), 0)
        sums[np.arange(len(firsts))] = self[firsts]
        runs = np.flatnonzero(continues[firsts])
        rows = firsts[runs]
        while len(runs):
            rows = rows + 1
            sums[runs] += self[rows]
            runs, rows = runs[continues[rows]], rows[continues[rows]]
        return firsts, sums

    def compare(self, mark: str, other: "Ratios") -> Bools:
        left, right = self.floats(), other.floats()
        holds: Bools = COMPARISONS[mark](left, right)
        if self._is_whole() and other._is_whole():
            return holds
        ties = np.flatnonzero((left == right) & np.isfinite(left))  # elsewhere, rounding has kept the order
        holds[ties] = COMPARISONS[mark]((self[ties] + -other[ties]).numerators, 0)
        return holds

    def _is_whole(self) -> bool:
        return self.numerators.dtype != object and bool((self.denominators == 1).all())

    def floats(self) -> Floats:
        """Each is the nearest double."""
        if self.denominators.all():
            return np.asarray(self.numerators / self.denominators, float)
        is_finite = self.denominators != 0
        quotients = np.asarray(self.numerators / np.where(is_finite, self.denominators, 1), float)
        return np.where(is_finite, quotients, quotients * np.inf)

    def fractions(self, length: int) -> list[Fraction]:
        parts = (np.broadcast_to(part, length).tolist() for part in (self.numerators, self.denominators))
        return list(map(cache(Fraction), *parts))


def merged(holds: Bools, then: Ratios, otherwise: Ratios) -> Ratios:
    result = Ratios.full(len(holds), 0)
    result[np.flatnonzero(holds)] = then
    result[np.flatnonzero(~holds)] = otherwise
    return result
