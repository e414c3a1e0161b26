"""Numbers as text that keeps their meaning: nothing small becomes 0, and an interval rounds outwards."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from numbers import Integral
from typing import TypeAlias

from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.results import fraction_text

Cell: TypeAlias = str | bool | int | float | Fraction | Interval | None

NOISE = 1e-11  # a value of a model that may be 0, and is proved to be less, is shown as 0
_ROUNDING = 1e-12  # a relative spread of this size comes from the floats, and not from the seeds


def number(value: float, digits: int = 4, rounding: str = ROUND_HALF_EVEN) -> str:
    if not math.isfinite(value):
        return str(value)
    rounded = Context(prec=digits, rounding=rounding).plus(Decimal(repr(float(value) + 0.0))).normalize()
    if -4 <= rounded.adjusted() < max(digits, 6):
        return f"{rounded:f}"
    return f"{rounded:e}".replace("e+", "e")


def proved(bounds: Interval, digits: int = 4, negligible: float = 0.0) -> str:
    """A number known to lie within `bounds`, to as many of `digits` as its ends share. If too few, the interval.

    It is "0" if it may be 0, and both ends are `negligible`.

    >>> proved(Interval(3.14159, 3.14162), 7), proved(Interval.around(2.875e9, 4e11))
    ('3.1416', '[-3.98e11, 4.03e11]')
    """
    if bounds.low <= 0 <= bounds.high and abs(bounds).high <= negligible:
        return "0"
    for shared in range(digits, min(digits, 2) - 1, -1):
        text = number(bounds.low, shared)
        if text == number(bounds.high, shared):
            # Its last zeros would pass for digits.
            padded = shared < digits and 10**shared <= abs(float(text)) < 1e6
            return f"{Decimal(text):.{shared - 1}e}".replace("e+", "e") if padded else text
    return cell_text(bounds, min(digits, 3))


class Proved(float):
    """A cell that is a plain number in CSV and DataFrames, and shows a reader only what `proved` allows."""

    bounds: Interval
    negligible: float

    @classmethod
    def of(cls, bounds: Interval, negligible: float = 0.0, value: float | None = None) -> "Proved":
        cell = cls(bounds.middle if value is None else value)
        cell.bounds = bounds
        cell.negligible = negligible
        return cell


class Mean(float):
    """A cell that is a plain number in CSV and DataFrames, and that a reader sees as 0.123 ± 0.012."""

    radius: float | None  # None for a single run
    partial: bool  # some runs had no value, which a dagger marks

    @classmethod
    def of(cls, mean: float, radius: float | None, partial: bool = False) -> "Mean":
        cell = cls(mean)
        cell.radius = radius
        cell.partial = partial
        return cell

    @property
    def ends(self) -> tuple[float, float]:
        return self - (self.radius or 0.0), self + (self.radius or 0.0)

    @property
    def text(self) -> str:
        """The radius has two digits and the mean ends at the same place, but has no more than four."""
        mark = "†" if self.partial else ""
        if not math.isfinite(self):
            return f"{float(self)}{mark}"
        radius = self.radius if self.radius and self.radius > _ROUNDING * abs(self) else 0.0
        leading = _place(max(abs(self), radius))
        last = max(_place(radius) - 1, leading - 3) if radius else leading - 2
        power = 0 if -4 < leading < 5 else leading
        decimals = max(power - last, 0)
        text = f"{self / 10.0**power:z.{decimals}f}"
        if radius:
            text += f" ± {max(radius / 10.0**power, 10.0**-decimals):.{decimals}f}"
        elif self.radius is not None:
            text += " ± 0"
        if power:
            text = f"{text}e{power}" if self.radius is None else f"({text})e{power}"
        return text + mark


def _place(size: float) -> int:
    """The power of ten of the leading digit."""
    return max(math.floor(math.log10(size)), -300) if size else 0


def cell_text(cell: Cell, digits: int = 4) -> str:
    """The text of a cell, not yet escaped for any format."""
    if isinstance(cell, Mean):
        return cell.text
    if isinstance(cell, Proved):
        return proved(cell.bounds, digits, cell.negligible)
    if isinstance(cell, Interval):
        if cell.low == cell.high:
            return number(cell.low, digits)
        return f"[{number(cell.low, digits, ROUND_FLOOR)}, {number(cell.high, digits, ROUND_CEILING)}]"
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, Fraction):
        return fraction_text(cell) or ""
    if isinstance(cell, Integral) and abs(cell) < 10**9:
        return str(cell)
    return number(float(cell), digits)
