"""The exact value of an expression, in many states at once."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cache

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.formats.prism.expressions import COMPARISONS, Expression, Operation, Symbol
from cmdp_lp.formats.prism.machine import logarithm
from cmdp_lp.formats.prism.ratios import Ratios, merged
from cmdp_lp.model.valuations import Valuations
from cmdp_lp.numbers.arrays import Bools, Floats, Ints


class Evaluator:
    """An operand is evaluated only in the states that need it."""

    def __init__(self, states: int, valuations: Valuations | None, labels: Mapping[str, Ints]) -> None:
        self._valuations = valuations
        variables = {variable.name: variable for variable in valuations.variables} if valuations else {}

        @cache
        def column(name: str) -> Ints:
            if valuations and name in variables:
                return valuations.values(variables[name])
            return np.bincount(labels[name.strip('"')], minlength=states)

        self._column = column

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
            return Ratios.over_one(self._column(expression.name)[states])
        if isinstance(expression, float):
            return Ratios.over_one(np.array([expression]))
        if not isinstance(expression, Operation):
            return Ratios.of([expression])
        if expression.is_boolean:
            return Ratios.over_one(self.holds(expression, states).astype(np.int64))
        mark, operands = expression.operator, expression.operands
        if mark == "?":
            holds = self.holds(operands[0], states)
            return merged(holds, self.number(operands[1], states[holds]), self.number(operands[2], states[~holds]))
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
                keeps = np.full(len(states), left.compare("<" if mark == "min" else ">", right))
                return merged(keeps, left[np.flatnonzero(keeps)], right[np.flatnonzero(~keeps)])
            case "pow":
                return left.power(right) or self._rounded(left.floats() ** right.floats(), states)
        return self._rounded(logarithm(left.floats(), right.floats()), states)

    def _floor(self, number: Ratios, states: Ints, otherwise: str) -> Ratios:
        self._require(np.isfinite(number.floats()), states, otherwise)
        if number.is_rounded:
            distinct, which = np.unique(np.floor(number.numerators), return_inverse=True)
            return Ratios.of(list(map(Fraction, distinct.tolist())))[which]
        return Ratios.over_one(number.numerators // number.denominators)

    def _rounded(self, values: Floats, states: Ints) -> Ratios:
        self._require(np.isfinite(values), states, "has a power or a logarithm that is not a finite number")
        return Ratios.over_one(values)

    def _require(self, holds: Bools, states: Ints, otherwise: str) -> None:
        if not holds.all():
            state = states[[np.argmin(holds)]]
            (name,) = self._valuations.names(state) if self._valuations else state
            raise InputError(f"In state {name}, an expression {otherwise}.")
