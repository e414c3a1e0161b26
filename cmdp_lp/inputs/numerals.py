"""Numbers as they were typed. A float stands for its shortest decimal, so 0.1 means 1/10."""

import itertools
import math
import numbers
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import cache
from typing import TypeAlias

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.inputs import limits
from cmdp_lp.numbers.arrays import Floats, Ints

Numeral: TypeAlias = float | Fraction
Ratio: TypeAlias = tuple[int, int]  # a fraction's two parts, which are far quicker to make

_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+))?", re.ASCII)
_FRACTION = re.compile(r"([-+]?)(?:(\d+) +)?(\d+)/([1-9]\d*)", re.ASCII)
_LARGEST = int(limits.MAGNITUDE)


def _decimal(match: re.Match[str]) -> Fraction:
    if match[1] and abs(int(match[1])) > limits.EXPONENT:
        raise InputError(f"the exponent of {shown(match[0])} is beyond the limit of {limits.EXPONENT}")
    return Fraction(Decimal(match[0]))


def parse(text: str) -> Fraction:
    """A decimal, a fraction such as 1/3 or 1 1/2, or a percentage."""
    if len(text) > limits.NUMBER_LENGTH:
        raise InputError(f"a number is longer than the limit of {limits.NUMBER_LENGTH:,} characters")
    plain = text.strip().replace("−", "-")
    if match := _DECIMAL.fullmatch(plain):
        return _in_range(_decimal(match))
    if match := _FRACTION.fullmatch(plain):
        units, numerator, denominator = map(int, match.groups("0")[1:])
        sign = -1 if match[1] == "-" else 1
        return _in_range(Fraction(sign * (units * denominator + numerator), denominator))
    above, slash, below = plain.removesuffix("%").partition("/")
    top = _DECIMAL.fullmatch(above.strip())
    bottom = _DECIMAL.fullmatch(below.strip() if slash else "1")
    if top is None or bottom is None:
        raise InputError(f"{shown(text)} is not a number")
    divisor = _decimal(bottom) * (100 if plain.endswith("%") else 1)
    if divisor == 0:
        raise InputError(f"{shown(text)} divides by zero")
    return _in_range(_decimal(top) / divisor)


def _in_range(value: Fraction) -> Fraction:
    if abs(value.numerator) > _LARGEST * value.denominator:
        raise InputError(f"a number is beyond the limit of {limits.MAGNITUDE:g} in size")
    return value


def exact(value: object, place: str = "A number") -> Fraction:
    """The rational that a user's number or text stands for. `place` opens the error, if there is one."""
    try:
        if isinstance(value, str):
            return parse(value)
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise InputError(f"{shown(value)} is not a number")
        if isinstance(value, numbers.Rational):
            return _in_range(Fraction(int(value.numerator), int(value.denominator)))
        if not math.isfinite(value):
            raise InputError(f"{value} is not a finite number")
        return _in_range(Fraction(repr(float(value))))
    except InputError as error:
        raise InputError(f"{place}: {error}.") from None


def whole(value: object, place: str, least: int = 0) -> int:
    number = exact(value, place)
    if number.denominator != 1 or number < least:
        raise InputError(f"{place} must be a whole number, {least} or more; found {float(number):g}.")
    return int(number)


def compact(value: Fraction) -> Numeral:
    """The float that stands for `value`, if there is one."""
    if pow(10, value.denominator.bit_length(), value.denominator):  # its decimals never end
        return value
    nearest = float(value)
    return nearest if Decimal(repr(nearest)).as_integer_ratio() == value.as_integer_ratio() else value


def read(text: str) -> Numeral:
    """`parse`, but quick for the usual case in which a float holds all that was typed."""
    try:
        nearest = float(text)
    except ValueError:
        return compact(parse(text))
    faithful = (len(text) <= 15 and "_" not in text) or repr(nearest) == text
    if faithful and (1e-300 < abs(nearest) <= limits.MAGNITUDE or text in ("0", "0.0")):
        return nearest
    return compact(parse(text))


def written(value: Fraction) -> int | float | str:
    """A JSON value that reads back as exactly `value`."""
    if value.denominator == 1 and abs(value) < 10**15:
        return int(value)
    short = compact(value)
    if isinstance(short, float):
        return short
    if (value.numerator * value.denominator).bit_length() > 3.3 * (limits.NUMBER_LENGTH - 3):
        raise InputError(f"A number near {float(value):.6g} has too many digits to be written exactly.")
    return str(short)


@dataclass(frozen=True, eq=False)
class Unparsed(Mapping[int, Fraction]):
    """Valid numbers kept as text, since a million fractions cost much and are seldom asked for."""

    texts: Callable[[Ints], list[str]]  # those at some places
    places: Ints  # of each number; −1 for a 0

    def __getitem__(self, index: int) -> Fraction:
        return parse(self.texts_at(np.array([index]))[0])

    def texts_at(self, rows: Ints) -> list[str]:
        places = self.places[rows]
        texts = self.texts(np.maximum(places, 0))
        for zero in np.flatnonzero(places < 0).tolist():
            texts[zero] = "0"
        return texts

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.places)


def _ratio(text: str) -> Ratio:
    try:
        return Decimal(text).as_integer_ratio()
    except InvalidOperation:
        return parse(text).as_integer_ratio()


@dataclass(frozen=True, eq=False)
class Numerals:
    """A column of numbers: floats, and beside them the few that no float stands for."""

    floats: Floats
    typed: Mapping[int, Fraction] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Sequence[Numeral]) -> "Numerals":
        typed = {index: value for index, value in enumerate(values) if type(value) is Fraction}
        return cls(np.array(values, dtype=float), typed)

    def at(self, index: int) -> Fraction:
        return self.fractions(np.array([index]))[0]

    def underflowed(self) -> Ints:
        """The rows whose floats are 0, though their numbers are not."""
        zeros = np.flatnonzero(self.floats == 0) if self.typed else np.zeros(0, int)
        return zeros[[numerator != 0 for numerator, _ in self.ratios(zeros)]] if len(zeros) else zeros

    def compacted(self) -> "Numerals":
        """The same numbers, with a fraction only for those that no float stands for."""
        if not self.typed:
            return self
        if isinstance(self.typed, Unparsed):
            texts = self.typed.texts_at(np.arange(len(self.floats)))
            return Numerals.of(list(map(cache(read), texts)))
        return Numerals(self.floats, {at: value for at, value in self.typed.items() if compact(value) is value})

    def followed_by(self, others: "Numerals") -> "Numerals":
        later = {len(self.floats) + index: value for index, value in others.typed.items()}
        return Numerals(np.concatenate([self.floats, others.floats]), {**self.typed, **later})

    def written(self) -> list[int | float | str]:
        """JSON values that read back as exactly these."""
        floats = self.floats.tolist()
        values: list[int | float | str] = [int(x) if x.is_integer() and abs(x) < 1e15 else x for x in floats]
        for index, value in self.compacted().typed.items():
            values[index] = written(value)
        return values

    def picked(self, rows: Ints) -> "Numerals":
        """Those rows, with 0 for the row −1."""
        floats = np.append(self.floats, 0.0)[rows]
        if not self.typed:
            return Numerals(floats)
        if isinstance(self.typed, Unparsed):
            return Numerals(floats, Unparsed(self.typed.texts, np.append(self.typed.places, -1)[rows]))
        return Numerals(floats, {at: self.typed[row] for at, row in enumerate(rows.tolist()) if row in self.typed})

    def fractions(self, rows: Ints | None = None) -> list[Fraction]:
        ratios = self.ratios(np.arange(len(self.floats)) if rows is None else rows)
        return list(itertools.starmap(cache(Fraction), ratios))

    def ratios(self, rows: Ints) -> list[Ratio]:
        if isinstance(self.typed, Unparsed):
            return list(map(cache(_ratio), self.typed.texts_at(rows)))
        ratio_of = cache(lambda value: _ratio(repr(value)))
        typed = self.typed
        values = zip(rows.tolist(), self.floats[rows].tolist())
        return [typed[row].as_integer_ratio() if row in typed else ratio_of(value) for row, value in values]
