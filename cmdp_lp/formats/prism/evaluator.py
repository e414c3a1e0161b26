"""The exact value of an expression, in many states at once."""

import operator
from collections.abc import Mapping
from functools import cache

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.formats.prism.columns import Arithmetic, Column
from cmdp_lp.formats.prism.expressions import COMPARISONS, ZERO, Expression, Operation, Symbol, cases
from cmdp_lp.formats.prism.ratios import Ratios
from cmdp_lp.model.valuations import Valuations
from cmdp_lp.numbers.arrays import Bools, Ints
from cmdp_lp.progress import checkpoint

_ARITHMETIC: dict[str, Arithmetic] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "mod": operator.mod,
    "pow": operator.pow,
    "log": Ratios.logarithm,
    "min": lambda left, right: left.chosen("<", right),
    "max": lambda left, right: left.chosen(">", right),
    "floor": lambda number, _: number.floor(),
}


class Evaluator:
    """An operand is evaluated only in the states that need it."""

    def __init__(self, states: int, valuations: Valuations | None, labels: Mapping[str, Ints]) -> None:
        variables = {variable.name: variable for variable in valuations.variables} if valuations else {}

        @cache
        def column(name: str) -> Column:
            if valuations and name in variables:
                return Column.whole(valuations.values(variables[name]))
            return Column.whole(np.bincount(labels[name.strip('"')], minlength=states))

        self._column = column
        self._valuations = valuations

    def holds(self, condition: Expression, states: Ints) -> Bools:
        if isinstance(condition, Symbol):
            return self.number(condition, states).floats() > 0
        if not isinstance(condition, Operation) or not len(states):
            return np.full(len(states), condition is True)
        mark, operands = condition.operator, condition.operands
        if mark in COMPARISONS:
            return self.number(operands[0], states).compare(mark, self.number(operands[1], states))
        result = self.holds(operands[0], states)
        for rows, case in zip((np.flatnonzero(result), np.flatnonzero(~result)), cases(mark, operands)):
            result[rows] = case if isinstance(case, bool) else self.holds(case, states[rows])
        return result

    def number(self, expression: Expression, states: Ints) -> Column:
        """A condition gives 1 or 0."""
        if not len(states):
            return Column.full(0, 0)
        if isinstance(expression, Symbol):
            return self._column(expression.name)[states]
        if not isinstance(expression, Operation):
            return Column.full(len(states), expression)
        if expression.is_boolean:
            return Column.whole(self.holds(expression, states).astype(np.int64))
        checkpoint("working out the numbers")
        mark, operands = expression.operator, expression.operands
        if mark == "?":
            holds = self.holds(operands[0], states)
            result = Column.full(len(states), 0)
            result[np.flatnonzero(holds)] = self.number(operands[1], states[holds])
            result[np.flatnonzero(~holds)] = self.number(operands[2], states[~holds])
            return result
        left = self.number(operands[0], states)
        right = self.number(ZERO if mark == "floor" else operands[1], states)
        if mark == "mod":
            self.require(right.floats() != 0, states, "takes mod by 0")
        return left.combined(_ARITHMETIC[mark], right)

    def require(self, holds: Bools, states: Ints, otherwise: str) -> None:
        if not holds.all():
            state = states[[np.argmin(holds)]]
            name = "".join(self._valuations.names(state)) if self._valuations else state[0]
            raise InputError(f"In state {name}, an expression {otherwise}.")
