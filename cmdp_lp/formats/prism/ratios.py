"""Exact arithmetic on whole columns of numbers, and the value of an expression in many states at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.formats.prism.expressions import COMPARISONS, LONGEST_POWER, Expression, Operation, Symbol
from cmdp_lp.formats.prism.machine import logarithm
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars

_SMALL = 2**52  # a sum of two such numbers is exact as a double


def _size(integers: Scalars) -> int:
    return int(max(integers.max(initial=0), -integers.min(initial=0)))


def _times(left: Scalars, right: Scalars) -> Scalars:
    is_small = object not in (left.dtype, right.dtype) and _size(left) * _size(right) < _SMALL
    return left * right if is_small else left.astype(object) * right


@dataclass(eq=False)
class Ratios:
    """Both parts are 64-bit integers while they are small, and then Python's. One of length 1 is broadcast.

    No denominator is negative. As with doubles, 1/0 is infinite and 0/0 is no number.
    """

    numerators: Scalars
    denominators: Scalars

    @classmethod
    def of(cls, values: Sequence[Fraction | float]) -> "Ratios":
        parts = np.array([value.as_integer_ratio() for value in values], object).reshape(-1, 2).T
        return cls(*(part.astype(np.int64) if _size(part) < _SMALL else part for part in parts))

    @classmethod
    def whole(cls, values: Scalars) -> "Ratios":
        return cls(values, np.ones(1, np.int64))

    @classmethod
    def full(cls, length: int, value: int) -> "Ratios":
        return cls(np.full(length, value), np.ones(length, np.int64))

    def __getitem__(self, rows: Ints) -> "Ratios":
        return Ratios(*(part[rows] if len(part) > 1 else part for part in (self.numerators, self.denominators)))

    def __setitem__(self, rows: Ints | slice, other: "Ratios") -> None:
        self.numerators = self.numerators.astype(np.result_type(self.numerators, other.numerators), copy=False)
        self.numerators[rows] = other.numerators
        kind = np.result_type(self.denominators, other.denominators)
        self.denominators = self.denominators.astype(kind, copy=False)
        self.denominators[rows] = other.denominators

    def __neg__(self) -> "Ratios":
        return Ratios(-self.numerators, self.denominators)

    def __add__(self, other: "Ratios") -> "Ratios":
        shared = np.maximum(np.gcd(self.denominators, other.denominators), 1)
        mine, theirs = other.denominators // shared, self.denominators // shared
        numerators = _times(self.numerators, mine) + _times(other.numerators, theirs)
        return Ratios(numerators, _times(self.denominators, mine))

    def __mul__(self, other: "Ratios") -> "Ratios":
        return Ratios(_times(self.numerators, other.numerators), _times(self.denominators, other.denominators))

    def reciprocal(self) -> "Ratios":
        return Ratios(np.where(self.numerators < 0, -1, 1) * self.denominators, np.abs(self.numerators))

    def compare(self, mark: str, other: "Ratios") -> Bools:
        difference = self + -other
        holds: Bools = COMPARISONS[mark](difference.numerators, 0)
        if difference.denominators.all():
            return holds
        return np.where((difference.numerators == 0) & (difference.denominators == 0), mark == "!=", holds)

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


class Evaluator:
    """`column` gives a symbol's value in every state. An operand is evaluated only in the states that need it."""

    def __init__(self, column: Callable[[str], Scalars], state_name: Callable[[int], str]) -> None:
        self._column = cache(column)
        self._state_name = state_name
        self.has_rounded = False

    def holds(self, condition: Expression, states: Ints) -> Bools:
        if isinstance(condition, Symbol):
            return np.asarray(self._column(condition.name)[states], bool)
        if not isinstance(condition, Operation) or not len(states):
            return np.full(len(states), condition is True)
        mark, operands = condition.operator, condition.operands
        if mark in COMPARISONS:
            left, right = self.number(operands[0], states), self.number(operands[1], states)
            return np.full(len(states), left.compare(mark, right))
        result = self.holds(operands[0], states)
        if mark == "!":
            return ~result
        if mark == "?":
            otherwise = ~result
            result[result] = self.holds(operands[1], states[result])
            result[otherwise] = self.holds(operands[2], states[otherwise])
            return result
        undecided = np.flatnonzero(result if mark == "&" else ~result)
        result[undecided] = self.holds(operands[1], states[undecided])
        return result

    def number(self, expression: Expression, states: Ints) -> Ratios:
        """A condition gives 1 or 0."""
        if not len(states):
            return Ratios.full(0, 0)
        if isinstance(expression, Symbol):
            return Ratios.whole(self._column(expression.name)[states].astype(np.int64, copy=False))
        if not isinstance(expression, Operation):
            self.has_rounded |= isinstance(expression, float)
            return Ratios.of([expression])
        if expression.is_boolean:
            return Ratios.whole(self.holds(expression, states).astype(np.int64))
        mark, operands = expression.operator, expression.operands
        if mark == "?":
            holds = self.holds(operands[0], states)
            result = Ratios.full(len(states), 0)
            for operand, rows in zip(operands[1:], map(np.flatnonzero, (holds, ~holds))):
                result[rows] = self.number(operand, states[rows])
            return result
        left = self.number(operands[0], states)
        if mark == "floor":
            return self._floor(left, states, "divides by zero")
        return self._arithmetic(mark, left, self.number(operands[1], states), states)

    def _arithmetic(self, mark: str, left: Ratios, right: Ratios, states: Ints) -> Ratios:
        match mark:
            case "+":
                return left + right
            case "-":
                return left + -right
            case "*":
                return left * right
            case "/":
                return left * right.reciprocal()
            case "mod":
                size = Ratios(np.abs(right.numerators), right.denominators)
                return left + -size * self._floor(left * size.reciprocal(), states, "takes mod by 0")
            case "min" | "max":
                keeps = left.compare("<" if mark == "min" else ">", right)
                numerators = np.where(keeps, left.numerators, right.numerators)
                return Ratios(numerators, np.where(keeps, left.denominators, right.denominators))
            case "pow":
                return self._power(left, right, states)
        return self._rounded(logarithm(left.floats(), right.floats()), states)

    def _floor(self, number: Ratios, states: Ints, otherwise: str) -> Ratios:
        self._require(number.denominators != 0, states, otherwise)
        return Ratios.whole(number.numerators // number.denominators)

    def _power(self, base: Ratios, exponent: Ratios, states: Ints) -> Ratios:
        whole = self._floor(exponent, states, "divides by zero")
        bits = (_size(base.numerators) * _size(base.denominators)).bit_length() * _size(whole.numerators)
        if bits >= LONGEST_POWER or not whole.compare("=", exponent).all():
            return self._rounded(base.floats() ** exponent.floats(), states)
        inverse = base.reciprocal()
        is_negative = whole.numerators < 0
        numerators = np.where(is_negative, inverse.numerators, base.numerators)
        denominators = np.where(is_negative, inverse.denominators, base.denominators)
        count = np.abs(whole.numerators).astype(np.int64 if 2**bits < _SMALL else object)
        return Ratios(numerators**count, denominators**count)

    def _rounded(self, values: Floats, states: Ints) -> Ratios:
        self._require(np.isfinite(values), states, "has a power or a logarithm that is not a finite number")
        self.has_rounded = True
        distinct, which = np.unique(values, return_inverse=True)
        return Ratios.of(distinct.tolist())[which]

    def _require(self, holds: Bools, states: Ints, otherwise: str) -> None:
        if not holds.all():
            raise InputError(f"In state {self._state_name(states[np.argmin(holds)])}, an expression {otherwise}.")
