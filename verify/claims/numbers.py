"""The numbers that a lemma runs on besides floats, and how they pass through a `Finding` and a `Premise`.

Fractions stay exact in a claim that was written for floats, where 0.97 means 97/100. Symbols are the prover's.
"""

import math
import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp.inputs.numerals import exact
from cmdp_lp.numbers.arrays import Scalars

_ARITHMETIC = "add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "rtruediv", "pow", "neg", "pos", "abs"
_COMPARISONS = "eq", "lt", "le", "gt", "ge"
_OPERATORS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}

PREMISE = ContextVar("premise", default="")  # the text of the one being compared, which names the fact


def _absorbing(name: str) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        plain = [exact(each) if isinstance(each, float) and math.isfinite(each) else each for each in operands]
        result = getattr(Fraction, name)(*plain)
        return Exact(result) if isinstance(result, Fraction) else result

    return method


class Exact(Fraction):
    """NumPy calls `sqrt`, `log` and `exp` on the entries of an array of these. They give floats."""

    __hash__ = Fraction.__hash__

    def __format__(self, spec: str) -> str:
        return format(float(self), spec)

    def sqrt(self) -> float:
        return math.sqrt(self)

    def log(self) -> float:
        return math.log(self)

    def exp(self) -> float:
        return math.exp(self)


for _name in (*_ARITHMETIC, *_COMPARISONS):
    setattr(Exact, f"__{_name}__", _absorbing(f"__{_name}__"))


def exact_array(values: ArrayLike) -> Scalars:
    """From floats, fractions or FLINT's rationals."""
    given = np.array(values, object)
    return np.array([_exact(each) for each in given.flat], object).reshape(given.shape)


def _exact(value: Any) -> Exact:
    if isinstance(value, float | np.floating):
        return Exact(exact(value))
    return Exact(int(value.numerator), int(value.denominator))


class Symbolic:
    """A number that stands for its value on every model."""


def is_symbolic(side: object) -> bool:
    if isinstance(side, list | tuple) or (isinstance(side, np.ndarray) and side.dtype == object):
        return any(map(is_symbolic, side.flat if isinstance(side, np.ndarray) else side))
    return isinstance(side, Symbolic)


def entries(measured: object, bound: object) -> Iterator[tuple[Any, Any]]:
    """The two sides, entry by entry."""
    left, right = np.broadcast_arrays(np.array(measured, object), np.array(bound, object))
    return zip(left.flat, right.flat)


def is_met(text: str, measured: object, relation: str, bound: object) -> bool:
    """Whether a premise is met on the branch that the prover is following."""
    token = PREMISE.set(text)
    try:
        return all(_OPERATORS[relation](left, right) for left, right in entries(measured, bound))
    finally:
        PREMISE.reset(token)
