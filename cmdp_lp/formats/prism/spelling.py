"""The name of a property's condition, which is its text as Storm would print it, tidied.

A stored policy names the conditions that it remembers, as in `3 after x=1`, so these names must never change.
"""

import itertools
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, reduce

from cmdp_lp.formats.prism.expressions import (
    COMPARISONS,
    COUNTING,
    ONE,
    PRECEDENCE,
    Expression,
    Operation,
    Parser,
    Symbol,
    is_boolean,
    written,
)

Spelling = Callable[[str], str]  # of any name. A constant or a formula is written out

_LONGEST_NAME = 60
_LONGEST_TEXT = 1_000  # beyond which no tidying makes a name
_NO_NAME = ","
_BRACKETS = "()"
_PRINTED = {"pow": "^", "mod": "%"}


class _AsWritten(Parser):
    """It keeps brackets and signs, and works nothing out. The text is known to be right."""

    def apply(self, mark: str, *operands: Expression) -> Expression:
        gives_boolean = mark in (*COMPARISONS, *COUNTING, "!", "&", "|", "=>")
        if mark in (_BRACKETS, "?"):
            gives_boolean = is_boolean(operands[-1])
        return Operation(mark, operands, gives_boolean, 1)

    def _operand(self) -> Expression:
        self.accept("+")
        return self.apply(_BRACKETS, super()._operand()) if self.next == "(" else super()._operand()

    def _negative(self, number: Expression) -> Expression:
        return self.apply("-", number)

    def _function(self, function: str, operands: list[Expression]) -> Expression:
        if function == "round":
            return self.apply("floor", self.apply("+", operands[0], ONE / 2))
        if function in ("min", "max"):
            return reduce(lambda left, right: self.apply(function, left, right), operands)
        return self.apply(function, *operands)


def spelling_of(sources: Mapping[str, str | bool | Fraction], meanings: Mapping[str, Expression]) -> Spelling:
    """`sources` has the text that defines each constant and formula, or the value that it was given."""

    @cache
    def spelling(name: str) -> str:
        source = sources.get(name)
        if isinstance(source, str):
            return _NO_NAME if len(source) > _LONGEST_TEXT else _printed(_read(source, meanings, spelling))
        return name if source is None else written(source)

    return spelling


def name_of(text: str, holds: bool, meanings: Mapping[str, Expression], spelling: Spelling) -> str | None:
    """Of the states where a condition holds, or where it does not. None if reach[…] could not show it."""
    if len(text) > _LONGEST_TEXT:
        return None
    condition = _unbracketed(_read(text, meanings, spelling))
    while (negated := _negated(condition)) is not None:
        condition, holds = negated, not holds
    if isinstance(condition, Symbol) and _is_outer(condition):
        name = condition.name[1:-1] if holds else f"!{condition.name}"
    else:
        name = _tidied(_printed(condition), holds)
    return None if len(name) > _LONGEST_NAME or re.search(r"[,\[\]]", name) else name


def _read(text: str, meanings: Mapping[str, Expression], spelling: Spelling) -> Expression:
    return _AsWritten(text, lambda name: Symbol(spelling(name), is_boolean(meanings.get(name, True)))).expression()


def _unbracketed(expression: Expression) -> Expression:
    while isinstance(expression, Operation) and expression.operator == _BRACKETS:
        expression = expression.operands[0]
    return expression


def _negated(expression: Expression) -> Expression | None:
    """What it negates in the outer logic, if it does."""
    match _unbracketed(expression):
        case Operation("!", (operand,)) if _is_outer(expression):
            return _unbracketed(operand)
    return None


def _is_outer(expression: Expression) -> bool:
    """Storm has an outer logic, with other brackets, for what has a label or has the form !x=1."""
    match expression:
        case Operation("!", (Operation(mark, (left, _)),)) if mark in COMPARISONS and not is_boolean(left):
            return True
        case Operation(_, operands):
            return any(map(_is_outer, operands))
    return isinstance(expression, Symbol) and expression.name.startswith('"')


def _regrouped(expression: Expression) -> Expression:
    """As Storm groups it, where that means the same."""
    match expression:
        case Operation("!", (Operation("=" | "!=" as mark, (a, b)),)) if is_boolean(a):  # (!a) = b
            return _joined(mark, _joined("!", a), b)
        case Operation("=>", (a, Operation("|", (b, c)))):  # (a => b) | c
            return _regrouped(_joined("|", _joined("=>", a, b), c))
        case Operation("&" | "|" as mark, (left, c)) if _is_outer(left) and not _is_outer(c):  # "a" & (b & c)
            match _regrouped(left):
                case Operation(inner, (a, b)) if inner == mark and not _is_outer(b):
                    return _joined(mark, a, _joined(mark, b, c))
    return expression


def _joined(mark: str, *conditions: Expression) -> Operation:
    return Operation(mark, conditions, True, 1)


def _printed(expression: Expression) -> str:
    expression = _regrouped(_unbracketed(expression))
    if not isinstance(expression, Operation):
        return written(expression)
    mark = _PRINTED.get(expression.operator, expression.operator)
    texts = list(map(_printed, expression.operands))
    if sum(map(len, texts)) > _LONGEST_TEXT:
        return _NO_NAME
    if mark == "!" and _is_outer(expression):
        return f"(!{texts[0] if _negated(expression.operands[0]) is None else texts[0][1:-1]})"
    if mark == "?":
        return f"({texts[0]} ? {texts[1]} : {texts[2]})"
    if mark == "%":
        remainder = f"({texts[0]} % {texts[1]})"
        return f"(({texts[0]} >= 0) ? {remainder} : ({remainder} + {texts[1]}))"
    if mark in PRECEDENCE and len(texts) == 2:
        return f"({texts[0]} {mark} {texts[1]})"
    return f"{mark}({', '.join(texts)})"


def _tidied(text: str, holds: bool) -> str:
    """`((x = 1) & (y = 1))` as `x=1 & y=1`, or as `!(x=1 & y=1)` where it does not hold."""
    text = _bare(re.sub(r" ([<>]=?|!?=) ", r"\1", text))
    text = re.sub(r'(?<![\w!])\((!?[\w"<>=]+)\)', r"\1", text)
    if text.isidentifier() and text not in ("true", "false"):
        return f"{text}={'true' if holds else 'false'}"
    if text.startswith("!") and _bare(text[1:]) != text[1:]:
        return _tidied(text[1:], not holds)
    return text if holds else f"!({text})"


def _bare(text: str) -> str:
    """Without the brackets that enclose all of it."""
    depths = list(itertools.accumulate((mark == "(") - (mark == ")") for mark in text))
    return _bare(text[1:-1]) if text.startswith("(") and all(depths[:-1]) else text
