"""A property, as a list of terms. What cannot be asked is refused by name."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate
from typing import Literal

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.formats.prism.built import Built
from cmdp_lp.formats.prism.evaluator import Evaluator
from cmdp_lp.formats.prism.expressions import ONE, PRECEDENCE, Expression, Parser, Symbol
from cmdp_lp.formats.prism.spelling import name_of
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.numbers.arrays import Ints

_ASKABLE = "A property is P with F, G or U, or R with C, C<=k, F, LRA or S; or multi(…) of those."
_QUOTED = re.compile(r'"[^"]*"')
_COMMENT = re.compile(r'("[^"]*")|//.*')
_HEAD = re.compile(r"(P|R|T|LRA|S)(min|max)?")
_UNSUPPORTED = {
    r"\bfilter\s*\(": "a filter",
    r"\bmultilex\b": "a lexicographic order of objectives",
    r"\[[^\]]*\b(P|R|T|LRA|S)(min|max)?\s*[{<>=][^\[\]]*\[": "a nested operator",
    r"\|\|": "a conditional probability",
    r"\b[FGUC]\s*(\^|(rew\s*)?\{)": "a cost bound",
    r"\b[FGU]\s*([>=]|\[(?!\s*0\s*,))": "a lower bound on the steps",
    r"\[\s*I\s*=": "an instantaneous reward",
}
_TEMPORAL = ("F", "G", "X", "U", "W", "R")


@dataclass(frozen=True)
class Term:
    """One operator of a property, such as P>=0.9 [F "done"]. Sets of states are labels."""

    text: str
    measure: Literal["reach", "avoid", "reward", "state"]
    subject: str  # the states to reach, to avoid or to count, or the reward structure
    aim: Literal["maximize", "minimize", "at_least", "at_most"]
    limit: Fraction | None = None
    on_every_policy: Literal["no", "yes", "strictly"] = "no"
    stop: str = ""  # the states at which counting stops
    average: bool = False
    horizon: int | None = None
    discount: Fraction = ONE


def read_property(text: str, built: Built) -> tuple[list[Term], dict[str, Ints]]:
    """Its terms, and the states of each label that they use."""
    reader = _Reader(" ".join(_COMMENT.sub(r"\1", text).splitlines()), built)
    return reader.terms(), reader.labels


def _unsupported(what: str) -> InputError:
    return InputError(f"The property has {what}, which cannot be asked. {_ASKABLE}")


class _Reader:
    def __init__(self, text: str, built: Built) -> None:
        self._parser = Parser(text, self._meaning)
        self._built = built
        self._evaluator = Evaluator(built.states, built.valuations, built.labels)
        variables = built.valuations.variables if built.valuations else ()
        self._names = dict(built.definitions)
        self._names |= {each.name: Symbol(each.name, each.is_boolean) for each in variables}
        self.labels: dict[str, Ints] = {}

    def _meaning(self, name: str) -> Expression | None:
        if _QUOTED.fullmatch(name):
            if name[1:-1] not in self._built.labels:
                listed = ", ".join(sorted(self._built.labels))
                raise InputError(f"The property names the label {name}, and the model has: {listed}.")
            return Symbol(name, True)
        if name in _TEMPORAL and name not in self._names:
            raise _unsupported("temporal logic beyond one F, G or U")
        return self._names.get(name)

    def terms(self) -> list[Term]:
        parser = self._parser
        for pattern, what in _UNSUPPORTED.items():
            if re.search(pattern, _QUOTED.sub('""', parser.text)):
                raise _unsupported(what)
        if _QUOTED.fullmatch(parser.next):  # the property's name
            parser.take()
            parser.expect(":")
        if parser.accept("multi"):
            parser.expect("(")
            terms = [self._term(is_alone=False)]
            while parser.expect(",", ")") == ",":
                terms.append(self._term(is_alone=False))
        else:
            terms = [self._term(is_alone=True)]
        parser.accept(";")
        if parser.next:
            raise InputError(f"Give one property, with one operator or with several in multi(…). {_ASKABLE}")
        return terms

    def _term(self, is_alone: bool) -> Term:
        parser = self._parser
        begin = parser.offset(parser.position)
        head = _HEAD.fullmatch(parser.take())
        if head is None:
            raise _unsupported("no P or R operator at its head")
        term = Term("", "reward", self._structure() if head[1] == "R" else "", "maximize")
        term = self._with_aim(term, head[2] or parser.accept("min", "max"), is_alone)
        parser.expect("[")
        if head[1] == "P":
            term = self._chance(term)
        elif head[1] in ("LRA", "S"):
            term = replace(term, measure="state", subject=self._states(), average=True)
        elif head[1] == "T":
            self.labels["true"] = np.arange(self._built.states)
            term = self._total(replace(term, measure="state", subject="true"))
        else:
            term = self._total(term)
        parser.expect("]")
        return replace(term, text=parser.text[begin : parser.offset(parser.position)].strip())

    def _structure(self) -> str:
        """R{"name"}, or R{k} for the k-th of a PRISM file. R alone is the first."""
        parser = self._parser
        by_rank = dict(enumerate(self._built.ranked_rewards, 1))
        name = by_rank.get(1)
        if parser.accept("{"):
            name = parser.take()[1:-1] if _QUOTED.fullmatch(parser.next) else by_rank.get(self._whole("rank"))
            parser.expect("}")
        if name is None or name not in self._built.rewards:
            listed = ", ".join(f'"{name}"' for name in sorted(self._built.rewards)) or "it has none"
            raise InputError(f"R must name one of the model's reward structures: {listed}.")
        return name

    def _with_aim(self, term: Term, sense: str | None, is_alone: bool) -> Term:
        comparison = self._parser.expect("=", "<=", ">=", "<", ">")
        if comparison == "=":
            self._parser.expect("?")
            if sense is None and not self._built.is_dtmc:
                raise InputError("The value depends on the policy: write min=? or max=?.")
            return replace(term, aim="minimize" if sense == "min" else "maximize")
        term = replace(term, aim="at_least" if ">" in comparison else "at_most", limit=self._number("bound"))
        of_the_worst = sense == ("min" if ">" in comparison else "max")  # as Pmin>=0.9 is
        if is_alone and (sense is None or of_the_worst):
            return replace(term, on_every_policy="yes" if "=" in comparison else "strictly")
        if of_the_worst:
            raise _unsupported("a bound on every policy within multi(…)")
        if "=" not in comparison:
            raise _unsupported("a strict bound on some policy")
        return term

    def _number(self, what: str) -> Fraction:
        number = self._parser.expression(PRECEDENCE["+"])
        if not isinstance(number, Fraction):
            raise _unsupported(f"a {what} that is not a rational constant")
        return number

    def _whole(self, what: str, least: int = 0) -> int:
        return whole(self._number(what), f"The {what} in the property", least)

    def _horizon(self) -> int | None:
        parser = self._parser
        if parser.accept("<="):
            return self._whole("number of steps")
        if parser.accept("<"):
            return self._whole("number of steps", 1) - 1
        if not parser.accept("["):
            return None
        parser.expect("0")
        parser.expect(",")
        steps = self._whole("number of steps")
        parser.expect("]")
        return steps

    def _is_all_in_brackets(self) -> bool:
        """As (a U b) is, and (a) U (b) is not."""
        parser = self._parser
        depths = accumulate((token == "(") - (token == ")") for token in parser.tokens[parser.position :])
        closing = next((steps for steps, depth in enumerate(depths) if depth <= 0), 0)
        return closing > 0 and parser.ahead(closing + 1) in (")", "]")

    def _chance(self, term: Term) -> Term:
        parser = self._parser
        if self._is_all_in_brackets():
            parser.take()
            term = self._chance(term)
            parser.expect(")")
            return term
        if parser.accept("G"):
            horizon = self._horizon()
            if horizon == 0:  # the first state alone is both always and ever
                return replace(term, measure="reach", horizon=0, subject=self._states())
            return replace(term, measure="avoid", horizon=horizon, subject=self._states(holds=False))
        if not parser.accept("F"):
            before = dict(self.labels)
            if (stop := self._states(holds=False)) == "!(true)":
                stop, self.labels = "", before
            term = replace(term, stop=stop)
            if not parser.accept("U"):
                raise _unsupported("temporal logic beyond one F, G or U")
        return replace(term, measure="reach", horizon=self._horizon(), subject=self._states())

    def _total(self, term: Term) -> Term:
        parser = self._parser
        kind = parser.expect("C", "Cdiscount", "F", "LRA", "S")
        if kind == "F":
            return replace(term, stop=self._states())
        if kind in ("LRA", "S"):
            return replace(term, average=True)
        term = replace(term, horizon=self._horizon())
        if kind == "Cdiscount" or parser.accept("discount"):
            parser.expect("=")
            term = replace(term, discount=self._number("discount"))
        return term

    def _states(self, holds: bool = True) -> str:
        """Reads a condition, and gives the label of the states where it holds, or where it does not."""
        parser = self._parser
        begin = parser.position
        truths = self._evaluator.holds(parser.typed(boolean=True), np.arange(self._built.states))
        name = name_of(parser.source(begin, parser.position), holds, self._names, self._built.spelling)
        label = name or f"condition {len(self.labels) + 1}"
        self.labels[label] = np.flatnonzero(truths == holds)
        return label
