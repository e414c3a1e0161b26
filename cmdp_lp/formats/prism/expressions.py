"""PRISM's expressions, read as its manual defines them, with their constant parts worked out exactly."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.prism.machine import logarithm
from cmdp_lp.inputs import limits, numerals

LONGEST_POWER = 10_000  # in bits; a longer one is worked out in doubles
MOST_OPERATIONS = 2_000_000  # with formulas written out, each of which can double the count
ZERO, ONE = Fraction(0), Fraction(1)
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}

_TOKEN = re.compile(r'//.*|("[^"\n]*"|(?:\d*\.)?\d+(?:[eE][-+]?\d+)?|\w+|<=>|=>|->|[<>!]=|\.\.|\S)')
# From the loosest to the tightest. All but ? group from the left. % is Storm's own.
_LEVELS = ("?", "=>", "<=>", "|", "&", "= !=", "< <= > >=", "+ -", "* /", "^ %")
PRECEDENCE = {mark: level for level, marks in enumerate(_LEVELS) for mark in marks.split()}
_SYNONYMS = {"^": "pow", "%": "mod", "<=>": "="}
COUNTING = {"atLeastOneOf": ">=", "atMostOneOf": "<=", "exactlyOneOf": "="}  # Storm's own
_CALLED = ("func", "floor", "ceil", "round", "pow", "mod", "log", "min", "max", *COUNTING)
_LAZY = ("?", "!", "&", "|", "=>")
_number = lru_cache(4096)(numerals.parse)


class Symbol(NamedTuple):
    """A variable, or a label in its quotes."""

    name: str
    is_boolean: bool


@dataclass(eq=False, slots=True)
class Operation:
    operator: str
    operands: tuple["Expression", ...]
    is_boolean: bool
    size: int


Expression: TypeAlias = bool | Fraction | float | Symbol | Operation  # a float is a logarithm or a root


def is_boolean(expression: Expression) -> bool:
    if type(expression) is Operation or type(expression) is Symbol:
        return expression.is_boolean
    return type(expression) is bool


def cases(mark: str, operands: tuple[Expression, ...]) -> tuple[Expression, Expression]:
    """A connective's value where its first operand holds, and where not. As in PRISM, only one is evaluated."""
    last = operands[-1]
    if mark == "?":
        return operands[1], last
    return {"!": (False, True), "&": (last, False), "|": (True, last), "=>": (last, True)}[mark]


def _power(base: Fraction | float, exponent: Fraction | float) -> Fraction | float:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        bits = (base.numerator * base.denominator).bit_length()
        if bits * abs(exponent) < LONGEST_POWER:
            return base ** int(exponent)
    return float(np.float64(base) ** float(exponent))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
    "pow": _power,
    "mod": lambda dividend, divisor: dividend % abs(divisor),
    "floor": lambda number: Fraction(math.floor(number)),
    "log": lambda number, base: float(logarithm(float(number), float(base))),
}


def _value(mark: str, operands: tuple[Expression, ...]) -> Expression | None:
    """None if there is none, which is an error only in a state that needs it."""
    try:
        value: bool | Fraction | float = _FUNCTIONS[mark](*operands)
    except ZeroDivisionError:
        return None
    if isinstance(value, Fraction):
        bits = value.numerator.bit_length() + value.denominator.bit_length()
        limits.require_within("bits in a constant", bits, 10 * LONGEST_POWER)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def value_in(state: Mapping[str, Fraction], expression: Expression) -> Expression | None:
    """None if it has no finite value."""
    if not isinstance(expression, Operation):
        return state[expression.name] if isinstance(expression, Symbol) else expression
    mark, operands = expression.operator, expression.operands
    if mark in _LAZY:
        holds = value_in(state, operands[0])
        return None if holds is None else value_in(state, cases(mark, operands)[not holds])
    values = [value for operand in operands if (value := value_in(state, operand)) is not None]
    return _value(mark, tuple(values)) if len(values) == len(operands) else None


class Parser:
    """Reads on from the token at `position`. `meaning` gives what a name stands for, if anything."""

    def __init__(self, text: str, meaning: Callable[[str], Expression | None]) -> None:
        self.text = text
        self.tokens = [*filter(None, _TOKEN.findall(text)), ""]
        self.meaning = meaning
        self._applied: dict[tuple[object, ...], tuple[Expression, object]] = {}
        self.move_to(0)

    def move_to(self, position: int) -> None:
        self.position = position
        self.next = self.tokens[position]

    def take(self) -> str:
        taken = self.next
        if taken:
            self.position += 1
            self.next = self.tokens[self.position]
        return taken

    def ahead(self, steps: int) -> str:
        return self.tokens[min(self.position + steps, len(self.tokens) - 1)]

    def accept(self, *marks: str) -> str | None:
        return self.take() if self.next in marks else None

    def expect(self, *marks: str) -> str:
        if self.next not in marks:
            raise self.expected(" or ".join(map(repr, marks)))
        return self.take()

    def name(self) -> str:
        if not self.next.isidentifier():
            raise self.expected("a name")
        return self.take()

    def source(self, begin: int, end: int) -> str:
        return " ".join(self.tokens[begin:end])

    def offset(self, position: int) -> int:
        """Of that token in the text."""
        starts = (match.start() for match in _TOKEN.finditer(self.text) if match[1])
        return next(islice(starts, position, None), len(self.text))

    def place(self, position: int) -> str:
        line = self.text.count("\n", 0, self.offset(position)) + 1
        return f"at line {line}" if "\n" in self.text else f"in {self.text[:200]!r}"

    def error(self, cause: str) -> InputError:
        return InputError(f"Parsing error {self.place(self.position)}: {cause}.")

    def expected(self, wanted: str) -> InputError:
        return self.error(f"expected {wanted}, and found {shown(self.next) if self.next else 'the end'}")

    def typed(self, boolean: bool, loosest: int = 0) -> Expression:
        expression = self.expression(loosest)
        if is_boolean(expression) != boolean:
            raise self.error("expected a condition, and found a number" if boolean else "expected a number")
        return expression

    def expression(self, loosest: int = 0) -> Expression:
        left = self._operand()
        while (level := PRECEDENCE.get(self.next, -1)) >= loosest:
            mark = self.take()
            if mark == "?":
                then = self.expression()
                self.expect(":")
                left = self.apply("?", left, then, self.expression())
            else:
                left = self.apply(_SYNONYMS.get(mark, mark), left, self.expression(level + 1))
        return left

    def apply(self, mark: str, *operands: Expression) -> Expression:
        """An operation that is written again is the same object."""
        key = mark, *map(id, operands)
        if key not in self._applied:
            self._applied[key] = self._operation(mark, operands), operands  # which keeps their ids in use
        return self._applied[key][0]

    def _operation(self, mark: str, operands: tuple[Expression, ...]) -> Expression:
        kinds = []
        size = 1
        is_constant = True
        for operand in operands:
            kinds.append(is_boolean(operand))
            size += operand.size if type(operand) is Operation else 0
            is_constant &= type(operand) is not Operation and type(operand) is not Symbol
        if mark == "?":
            fits, gives_boolean = kinds[0] and kinds[1] == kinds[2], kinds[1]
        elif mark in ("=", "!="):
            fits, gives_boolean = kinds[0] == kinds[1], True
        elif mark in _LAZY:
            fits, gives_boolean = all(kinds), True
        else:
            fits, gives_boolean = not any(kinds), mark in COMPARISONS
        if not fits:
            raise self.error(f"{mark!r} has a number where a condition belongs, or the reverse")
        if size > MOST_OPERATIONS:
            raise self.error(f"an expression has more than {MOST_OPERATIONS:,} operations")
        if mark in _LAZY and isinstance(operands[0], bool):
            return cases(mark, operands)[0 if operands[0] else 1]
        value = _value(mark, operands) if is_constant and mark in _FUNCTIONS else None
        return Operation(mark, operands, gives_boolean, size) if value is None else value

    def _operand(self) -> Expression:
        token = self.next
        if token[-1:].isdigit() and not token.isidentifier():
            return _number(self.take())
        if token == "(":
            self.take()
            inner = self.expression()
            self.expect(")")
            return inner
        if self.accept("!"):
            return self.apply("!", self.expression(PRECEDENCE["="]))
        if self.accept("+"):
            return self.apply("+", ZERO, self._operand())
        if self.accept("-"):
            return self._negative(self._operand())
        if not token.isidentifier() and not token.startswith('"'):
            raise self.expected("an expression")
        self.take()
        if token in ("true", "false"):
            return token == "true"
        if token in _CALLED and self.accept("("):
            return self._call(token)
        if (meaning := self.meaning(token)) is not None:
            return meaning
        raise self.error(f"{shown(token)} is no variable, constant or formula of the model")

    def _negative(self, number: Expression) -> Expression:
        return -number if isinstance(number, Fraction) else self.apply("-", ZERO, number)

    def _call(self, function: str) -> Expression:
        if function == "func":  # the older func(floor, x)
            function = self.take()
            self.expect(",")
        operands = [self.expression()]
        while self.expect(",", ")") == ",":
            operands.append(self.expression())
        return self._function(function, operands)

    def _function(self, function: str, operands: list[Expression]) -> Expression:
        match function, operands:
            case ("floor", [_]) | ("pow" | "mod" | "log", [_, _]):
                return self.apply(function, *operands)
            case "ceil", [number]:
                return self._negative(self.apply("floor", self._negative(number)))
            case "round", [number]:
                return self.apply("floor", self.apply("+", number, ONE / 2))
            case "min" | "max", _:
                return reduce(lambda left, right: self.apply(function, left, right), operands)
            case _ if function in COUNTING:
                counts = [self.apply("?", operand, ONE, ZERO) for operand in operands]
                total = reduce(lambda left, right: self.apply("+", left, right), counts)
                return self.apply(COUNTING[function], total, ONE)
        raise self.error(f"there is no function {function[:40]} of {len(operands)} argument(s)")


def written(expression: Expression) -> str:
    """In brackets that leave nothing to precedence, and without mod, which Storm's SMT solver lacks."""
    if isinstance(expression, Symbol):
        return expression.name
    if not isinstance(expression, Operation):
        return str(expression).lower()
    mark = expression.operator
    texts = [f"({written(operand)})" for operand in expression.operands]
    if mark == "mod":
        size = f"max({texts[1]}, -{texts[1]})"
        return f"{texts[0]} - {size} * floor({texts[0]} / {size})"
    if mark == "?":
        return f"{texts[0]} ? {texts[1]} : {texts[2]}"
    return f" {mark} ".join(texts) if mark in PRECEDENCE else f"{mark}({', '.join(texts)})"
