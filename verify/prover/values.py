"""The numbers that a claim computes with while it is being proved."""

import math
import numbers
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from verify.claims.numbers import Symbolic
from verify.prover.branch import Branch
from verify.prover.polynomials import ONE, Polynomial

_GREATEST_POWER = 12


def _binary(operation: Callable[["Value", "Value"], Any]) -> Callable[["Value", Any], Any]:
    def method(self: "Value", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented  # NumPy then applies it entry by entry
        return operation(self, Value.of(self.branch, other))

    return method


def _comparison(operation: Callable[["Value"], bool]) -> Callable[["Value", Any], Any]:
    """`operation` is given the left side less the right."""

    def method(self: "Value", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if not isinstance(other, Value) and isinstance(other, float) and math.isinf(other):
            return operation(Value.of(self.branch, -1 if other > 0 else 1))
        return operation(self - other)

    return method


def _refusal(what: str) -> Callable[..., NoReturn]:
    def method(self: "Value", *_: object) -> NoReturn:
        self.branch.refuse(what)

    return method


class Value(Symbolic):
    """A polynomial over a product of `divisors`. Each of those is positive, so the numerator has its sign."""

    def __init__(self, branch: Branch, numerator: Polynomial, divisors: Counter[Polynomial] | None = None) -> None:
        self.branch = branch
        self.numerator = numerator
        self.divisors = divisors or Counter()

    @classmethod
    def of(cls, branch: Branch, number: object) -> "Value":
        if isinstance(number, Value):
            return number
        if isinstance(number, np.generic):
            number = number.item()
        if isinstance(number, numbers.Rational):
            return cls(branch, Polynomial.constant(Fraction(number)))
        if isinstance(number, float) and math.isfinite(number):
            return cls(branch, Polynomial.constant(_as_meant(number)))
        branch.refuse(f"computes with {number if isinstance(number, float) else 'what is not a number'}")

    @classmethod
    def symbol(cls, branch: Branch, name: str, meaning: str) -> "Value":
        return cls(branch, Polynomial.symbol(branch.new_name(name, meaning)))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(x, float)` goes the way that it goes on a real model."""
        return float

    def _over(self, divisors: Counter[Polynomial]) -> Polynomial:
        return Polynomial.product([self.numerator, *(divisors - self.divisors).elements()])

    def _plus(self, other: "Value") -> "Value":
        common = self.divisors | other.divisors
        return Value(self.branch, self._over(common) + other._over(common), common)

    def _times(self, other: "Value") -> "Value":
        return Value(self.branch, self.numerator * other.numerator, self.divisors + other.divisors)

    def _inverse(self) -> "Value":
        if self > 0:
            top = Polynomial.product(self.divisors.elements())
            if self.numerator.degree == 0:
                return Value(self.branch, top * Polynomial.constant(1 / self.numerator.constant_term))
            return Value(self.branch, top, Counter([self.numerator]))
        if self < 0:
            return -(-self)._inverse()
        raise ZeroDivisionError("it divides by 0")

    def _is_nonnegative(self) -> bool:
        return self.branch.is_nonnegative(self.numerator)

    def __neg__(self) -> "Value":
        return Value(self.branch, -self.numerator, self.divisors)

    def __abs__(self) -> "Value":
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __pow__(self, exponent: object) -> "Value":
        power = Value.of(self.branch, exponent)
        constant = power.numerator.constant_term
        if power.numerator.degree or power.divisors or constant.denominator > 2 or abs(constant) > _GREATEST_POWER:
            self.branch.refuse("takes a power that is neither whole nor a square root")
        base = self if constant.denominator == 1 else self.sqrt()
        result = Value(self.branch, ONE)
        for _ in range(abs(constant.numerator)):
            result = result * base
        return result if constant >= 0 else result._inverse()

    def sqrt(self) -> "Value":
        """What `np.sqrt` calls."""
        if self < 0:
            raise ValueError("it takes the root of a negative number")
        root = Value.symbol(self.branch, "root", "a square root that the claim takes")
        self.branch.know("a root is not negative", root.numerator)
        self.branch.know("the square of a root", (root * root - self).numerator, "==")
        return root

    def conjugate(self) -> "Value":
        """What `np.linalg.norm` calls."""
        return self

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.branch.refuse(f"applies {name} to a value")

    __pos__ = conjugate
    __add__ = __radd__ = _binary(_plus)
    __mul__ = __rmul__ = _binary(_times)
    __sub__ = _binary(lambda a, b: a._plus(-b))
    __rsub__ = _binary(lambda a, b: b._plus(-a))
    __truediv__ = _binary(lambda a, b: a._times(b._inverse()))
    __rtruediv__ = _binary(lambda a, b: b._times(a._inverse()))
    __ge__ = _comparison(lambda x: x._is_nonnegative())
    __le__ = _comparison(lambda x: (-x)._is_nonnegative())
    __gt__ = _comparison(lambda x: not (-x)._is_nonnegative())
    __lt__ = _comparison(lambda x: not x._is_nonnegative())
    __eq__ = _comparison(lambda x: x._is_nonnegative() and (-x)._is_nonnegative())
    __ne__ = _comparison(lambda x: not (x._is_nonnegative() and (-x)._is_nonnegative()))
    __float__ = __int__ = __index__ = _refusal("turns a value into a plain number, as `math` does")
    __round__ = __floor__ = __ceil__ = __floordiv__ = __mod__ = _refusal("rounds a value")
    __rpow__ = _refusal("has a value in an exponent")
    __hash__ = _refusal("uses a value as a key")
    __repr__ = __format__ = _refusal("turns a value into text")


def _as_meant(number: float) -> Fraction:
    """0.97 is 97/100, and 1/3 a third."""
    simple = Fraction(number).limit_denominator(1000)
    return simple if float(simple) == number else Fraction(repr(number))
