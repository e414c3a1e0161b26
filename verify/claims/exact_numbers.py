"""Fractions that stay exact in a claim that was written for floats, where 0.97 means 97/100."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp.inputs.numerals import exact
from cmdp_lp.numbers.arrays import Scalars

_ARITHMETIC = "add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "rtruediv", "pow", "neg", "pos", "abs"
_COMPARISONS = "eq", "lt", "le", "gt", "ge"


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
