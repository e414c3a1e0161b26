"""A program's commands as the tables and the code of a Machine."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.formats.prism import machine as m
from cmdp_lp.formats.prism.expressions import (
    COMPARISONS,
    MOST_OPERATIONS,
    ONE,
    ZERO,
    Expression,
    Operation,
    Symbol,
    cases,
)
from cmdp_lp.formats.prism.program import Command, Program, Update
from cmdp_lp.inputs import limits
from cmdp_lp.numbers.arrays import Ints, offsets_of

_OUTCOMES = {"<": m.LESS, "<=": m.LESS | m.EQUAL, ">": m.GREATER, ">=": m.GREATER | m.EQUAL, "=": m.EQUAL}
_OUTCOMES |= {"!=": m.LESS | m.GREATER | m.UNORDERED, "min": m.LESS, "max": m.GREATER}
_ARITHMETIC = {"+": m.ADD, "-": m.SUBTRACT, "*": m.MULTIPLY, "/": m.DIVIDE}
_ARITHMETIC |= {"mod": m.MODULO, "pow": m.POWER, "log": m.LOGARITHM, "floor": m.FLOOR}
_DEADLOCK = Command("", "", True, [Update(ONE, {})], 0)
_WORD_BITS = 63


@dataclass(frozen=True, eq=False)
class Assembled:
    machine: m.Machine
    commands: list[Command]  # as the machine numbers them
    updates: list[Update]
    moves: list[int]  # where each update's code goes on if its probability is not 0


def assemble(program: Program) -> Assembled:
    groups = _groups(program)
    parts = [part for group in groups for part in group]
    commands = [command for part in parts for command in part]
    updates = [update for command in commands for update in command.updates]
    code = _Code(program)
    guards = [start for part in parts for start in code.guards(part)]
    moves = list(map(code.move, updates))
    entries = [code.unless_zero(update.probability, move) for update, move in zip(updates, moves)]
    numerators, denominators = np.array(code.registers, float).T.copy()
    machine = m.Machine(
        code=np.array(code.instructions or [(0,) * 6], np.int32),
        numerators=numerators,
        denominators=denominators,
        variables=_layout(program),
        first_part=_offsets([len(group) for group in groups]),
        first_command=_offsets([len(part) for part in parts]),
        first_update=_offsets([len(command.updates) for command in commands]),
        first_assignment=_offsets([len(update.assignments) for update in updates]),
        guards=np.array(guards),
        updates=np.array(entries),
        is_sure=np.array([update.probability == 1 for update in updates]),
        assignments=np.array(code.assignments or [(0, 0)]),
        enabled=np.zeros(len(commands), int),
        picked=np.zeros((len(parts), 3), int),
        taken=np.zeros((len(parts), 3), int),
    )
    return Assembled(machine, commands, updates, moves)


def _offsets(sizes: list[int]) -> Ints:
    return offsets_of(np.array(sizes))


def _groups(program: Program) -> list[list[list[Command]]]:
    """In Storm's order, which decides the numbers of the states.

    Commands that act alone come first. Shared actions follow as they are first met, in the copies last.
    """
    by_action: dict[str, dict[str, list[Command]]] = {}
    for command in sorted(program.commands, key=lambda command: command.module in program.copies):
        by_action.setdefault(command.action, defaultdict(list))
    for command in program.commands:
        by_action[command.action][command.module].append(command)
    shared = {action: list(parts.values()) for action, parts in by_action.items() if action and len(parts) > 1}
    for action, parts in shared.items():
        seen: set[str] = set()
        for part in parts:
            own = {name for command in part for update in command.updates for name in update.assignments}
            if own & seen:
                raise InputError(f"Several modules set the variable {min(own & seen)} on the action {action}.")
            seen |= own
    alone = [command for command in program.commands if command.action not in shared]
    return [[alone], *shared.values(), [[_DEADLOCK]]]


def _layout(program: Program) -> Ints:
    """Each variable gets the next bits of a state's words."""
    rows = []
    word = shift = 0
    for variable in program.variables.values():
        bits = max((variable.high - variable.low).bit_length(), 1)
        if shift + bits > _WORD_BITS:
            word += 1
            shift = 0
        rows.append([word, shift, 2**bits - 1, variable.low, variable.high])
        shift += bits
    return np.array(rows, np.int64).reshape(-1, 5)


def _conjuncts(condition: Expression) -> list[Expression]:
    if isinstance(condition, Operation) and condition.operator == "&":
        return _conjuncts(condition.operands[0]) + _conjuncts(condition.operands[1])
    return [condition]


class _Code:
    """It is written backwards: each method is told where to go on, and gives the place at which it starts."""

    def __init__(self, program: Program) -> None:
        self.instructions: list[tuple[int, ...]] = []
        self.registers: list[tuple[float, float]] = [(0, 1)] * len(program.variables)
        self.assignments: list[tuple[int, int]] = []
        self._variables = {name: index for index, name in enumerate(program.variables)}
        self._constants: dict[tuple[int, int], int] = {}
        self._zero = self._register(ZERO)

    def guards(self, commands: list[Command]) -> list[int]:
        """Where neighbouring guards have a conjunct in common, its failure passes over them all."""
        starts = []
        sharing: dict[int, int] = {}  # by a conjunct's id: how many guards in a row have it, from here on
        for command in reversed(commands):
            conjuncts = _conjuncts(command.guard)
            sharing = {id(each): sharing.get(id(each), 0) + 1 for each in conjuncts}
            start = m.TRUE
            for conjunct in reversed(conjuncts):
                start = self.branch(conjunct, start, m.FALSE - (sharing[id(conjunct)] - 1))
            starts.append(start)
        return starts[::-1]

    def move(self, update: Update) -> int:
        start = m.TRUE
        for name, value in update.assignments.items():
            register = self._register(value)
            self.assignments.append((self._variables[name], register))
            start = self._compute(value, register, start)
        return start

    def unless_zero(self, probability: Expression, then: int) -> int:
        if isinstance(probability, Fraction):
            return then if probability else m.FALSE
        return self._compare("!=", probability, ZERO, then, m.FALSE)

    def branch(self, condition: Expression, then: int, otherwise: int) -> int:
        if not isinstance(condition, Operation):
            if isinstance(condition, bool):
                return then if condition else otherwise
            return self._compare("=", condition, ZERO, otherwise, then)
        mark, operands = condition.operator, condition.operands
        if mark in COMPARISONS:
            return self._compare(mark, operands[0], operands[1], then, otherwise)
        first, second = cases(mark, operands)
        return self.branch(operands[0], self.branch(first, then, otherwise), self.branch(second, then, otherwise))

    def _compare(self, mark: str, left: Expression, right: Expression, then: int, otherwise: int) -> int:
        first, second = self._register(left), self._register(right)
        start = self._emit(_OUTCOMES[mark], first, second, 0, then, otherwise)
        return self._compute(left, first, self._compute(right, second, start))

    def _compute(self, expression: Expression, result: int, then: int) -> int:
        """Into its register, where a variable or a constant is already. A condition gives 1 or 0."""
        if not isinstance(expression, Operation):
            return then
        mark, operands = expression.operator, expression.operands
        if expression.is_boolean:
            return self.branch(expression, self._store(ONE, result, then), self._store(ZERO, result, then))
        if mark == "?":
            return self.branch(
                operands[0], self._store(operands[1], result, then), self._store(operands[2], result, then)
            )
        first, second = self._register(operands[0]), self._register(operands[-1])
        if mark in _ARITHMETIC:
            start = self._emit(_ARITHMETIC[mark], first, second, result, then)
        else:  # min or max
            keep_first, keep_second = self._copy(first, result, then), self._copy(second, result, then)
            start = self._emit(_OUTCOMES[mark], first, second, 0, keep_first, keep_second)
        if len(operands) == 2:
            start = self._compute(operands[1], second, start)
        return self._compute(operands[0], first, start)

    def _store(self, expression: Expression, result: int, then: int) -> int:
        if isinstance(expression, Operation):
            return self._compute(expression, result, then)
        return self._copy(self._register(expression), result, then)

    def _copy(self, source: int, result: int, then: int) -> int:
        return self._emit(m.ADD, source, self._zero, result, then)

    def _emit(self, operation: int, left: int, right: int, result: int, then: int, otherwise: int = 0) -> int:
        self.instructions.append((operation, left, right, result, then, otherwise))
        limits.require_within("operations in the commands", len(self.instructions), MOST_OPERATIONS)
        return len(self.instructions) - 1

    def _register(self, expression: Expression) -> int:
        if isinstance(expression, Symbol):
            return self._variables[expression.name]
        if isinstance(expression, Operation):
            self.registers.append((0, 1))
            return len(self.registers) - 1
        ratio = expression.as_integer_ratio()
        if ratio not in self._constants:
            self._constants[ratio] = len(self.registers)
            is_exact = isinstance(expression, Fraction) and max(map(abs, ratio)) < m.EXACT
            self.registers.append(ratio if is_exact else (float(expression), 1))
        return self._constants[ratio]
