"""The breadth-first search for a program's states, and the register machine that evaluates its expressions.

All of it runs both as plain Python and compiled by Numba, so it reads and writes only single entries of arrays.

A register holds a numerator and a denominator as doubles, which are exact for whole numbers below 2⁵³. A number
that has no such form is held as the nearest double over 1.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Table: TypeAlias = Any  # an array, or a memoryview of one, which plain Python reads faster

# An instruction is a row of `code`. Arithmetic sets the register RESULT, and goes on to THEN. A comparison's
# OPERATION is the set of outcomes that lead to THEN, and the others lead to OTHERWISE.
OPERATION, LEFT, RIGHT, RESULT, THEN, OTHERWISE = range(6)
LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, POWER, LOGARITHM, FLOOR = range(16, 24)
TRUE, FALSE = -1, -2  # where a run ends. A guard ends at FALSE − k if the next k guards fail with it

WORD, SHIFT, MASK, LOW, HIGH = range(5)  # a row of `variables`: where a state keeps it, and its range
AT, FIRST, END = range(3)  # a row of an odometer
EXPANDED, STATES, HASHED, CHOICES, BRANCHES, FACTORS, COMMAND = range(7)  # in `counts`

EXACT = 2.0**53
_PRIME = 2_038_074_743  # with _MULTIPLIER, small enough that a hash never overflows
_MULTIPLIER = 1_259_599_463


class Machine(NamedTuple):
    """A choice takes one enabled command from each part of a group, and a branch one update of each of those.

    Each `first_…` has the offsets into the next level. The last group has the loop of a deadlock.
    """

    code: Table
    numerators: Table  # by register. The first are the variables
    denominators: Table
    variables: Table
    first_part: Table
    first_command: Table
    first_update: Table
    first_assignment: Table
    guards: Table  # where each command's starts in `code`
    updates: Table  # the same. It works out the assignments and ends in TRUE, unless its probability is 0
    is_sure: Table  # whether an update's probability is the constant 1
    assignments: Table  # rows of a variable and a register
    enabled: Table  # work space: the commands of a group whose guards hold,
    picked: Table  # an odometer over those,
    taken: Table  # and one over their updates


class Found(NamedTuple):
    counts: Table
    states: Table  # rows of words, in the order in which they were found
    slots: Table  # a hash table of 1 + a state's number
    choices: Table  # rows of a state and the choice's first command
    branches: Table  # rows of a choice and the next state, which is −1 if the probability is 0
    factors: Table  # rows of a branch and an update, whose probabilities multiply to the branch's


def search(machine: Machine, found: Found, steps: int) -> bool:
    """Expands up to `steps` more states. False means that the tables have no room for the next one."""
    counts = found.counts
    for state in range(counts[HASHED], counts[STATES]):
        found.slots[_slot(found, state)] = state + 1
    has_room = True
    while has_room and steps and counts[EXPANDED] < counts[STATES]:
        before = counts[CHOICES], counts[BRANCHES], counts[FACTORS]
        has_room = _expand(machine, found, counts[EXPANDED])
        if has_room:
            counts[EXPANDED] += 1
        else:
            counts[CHOICES], counts[BRANCHES], counts[FACTORS] = before
        steps -= 1
    counts[HASHED] = counts[STATES]
    return has_room


def _expand(machine: Machine, found: Found, state: int) -> bool:
    variables, picked, taken, counts = machine.variables, machine.picked, machine.taken, found.counts
    for index in range(len(variables)):
        stored = found.states[state, variables[index, WORD]] >> variables[index, SHIFT] & variables[index, MASK]
        machine.numerators[index] = stored + variables[index, LOW]
    before = counts[CHOICES]
    deadlock = len(machine.first_part) - 2
    for group in range(deadlock + 1):
        if group == deadlock and counts[CHOICES] > before:
            break
        parts = _enable(machine, found, group)
        more_choices = parts > 0
        while more_choices:
            for part in range(parts):
                command = machine.enabled[picked[part, AT]]
                taken[part, AT] = taken[part, FIRST] = machine.first_update[command]
                taken[part, END] = machine.first_update[command + 1]
            more_branches = True
            while more_branches:
                if max(counts[BRANCHES], counts[FACTORS] + parts) >= len(found.branches):
                    return False
                if counts[STATES] == len(found.states):
                    return False
                _branch(machine, found, state, parts)
                more_branches = _advance(taken, parts)
            _append(found.choices, counts, CHOICES, state, machine.enabled[picked[0, AT]])
            more_choices = _advance(picked, parts)
    return True


def _enable(machine: Machine, found: Found, group: int) -> int:
    """Sets the odometer of commands, and gives the number of parts: 0 if one of them blocks the others."""
    picked, guards, counts = machine.picked, machine.guards, found.counts
    first, end = machine.first_part[group], machine.first_part[group + 1]
    count = 0
    for part in range(end - first):
        picked[part, AT] = picked[part, FIRST] = count
        command = machine.first_command[first + part]
        while command < machine.first_command[first + part + 1]:
            counts[COMMAND] = command
            ending = _run(machine.code, machine.numerators, machine.denominators, guards[command])
            if ending == TRUE:
                machine.enabled[count] = command
                count += 1
            command += 1 + max(FALSE - ending, 0)
        if count == picked[part, FIRST]:
            return 0
        picked[part, END] = count
    return int(end - first)


def _advance(odometer: Table, wheels: int) -> bool:
    """To the next combination, if there is one. The last wheel turns fastest."""
    for wheel in range(wheels - 1, -1, -1):
        odometer[wheel, AT] += 1
        if odometer[wheel, AT] < odometer[wheel, END]:
            return True
        odometer[wheel, AT] = odometer[wheel, FIRST]
    return False


def _append(table: Table, counts: Table, length: int, first: int, second: int) -> None:
    table[counts[length], 0] = first
    table[counts[length], 1] = second
    counts[length] += 1


def _branch(machine: Machine, found: Found, state: int, parts: int) -> None:
    """The next state is made in the first free row, and stays there if it is new."""
    counts, states = found.counts, found.states
    new = counts[STATES]
    for word in range(states.shape[1]):
        states[new, word] = states[state, word]
    is_possible = True
    for part in range(parts):
        update = machine.taken[part, AT]
        counts[COMMAND] = machine.enabled[machine.picked[part, AT]]
        if not machine.is_sure[update]:
            _append(found.factors, counts, FACTORS, counts[BRANCHES], update)
        if is_possible:
            ending = _run(machine.code, machine.numerators, machine.denominators, machine.updates[update])
            is_possible = ending == TRUE
        if is_possible:
            _assign(machine, update, states, new)
    target = -1
    if is_possible:
        slot = _slot(found, new)
        if not found.slots[slot]:
            counts[STATES] += 1
            found.slots[slot] = counts[STATES]
        target = found.slots[slot] - 1
    _append(found.branches, counts, BRANCHES, counts[CHOICES], target)


def _assign(machine: Machine, update: int, states: Table, new: int) -> None:
    """As in Storm, a fraction is cut towards 0."""
    variables = machine.variables
    for assignment in range(machine.first_assignment[update], machine.first_assignment[update + 1]):
        index, register = machine.assignments[assignment, 0], machine.assignments[assignment, 1]
        value = machine.numerators[register] / machine.denominators[register]
        if not abs(value) < EXACT or not variables[index, LOW] <= int(value) <= variables[index, HIGH]:
            raise ArithmeticError("takes a variable out of its range")
        change = int(value) - int(machine.numerators[index])
        states[new, variables[index, WORD]] += change << variables[index, SHIFT]


def _slot(found: Found, state: int) -> int:
    """That of an equal state, or else the free one where this belongs."""
    states, slots = found.states, found.slots
    words = states.shape[1]
    slot = 0
    for word in range(words):
        slot = (slot + states[state, word] % _PRIME) * _MULTIPLIER % _PRIME
    while True:
        slot = (slot + 1) & (len(slots) - 1)
        other = slots[slot] - 1
        word = 0
        while other >= 0 and word < words and states[other, word] == states[state, word]:
            word += 1
        if other < 0 or word == words:
            return slot


def _run(code: Table, numerators: Table, denominators: Table, at: int) -> int:
    while at >= 0:
        operation, left, right = code[at, OPERATION], code[at, LEFT], code[at, RIGHT]
        a, b, c, d = numerators[left], denominators[left], numerators[right], denominators[right]
        if operation < ADD:
            x, y = a * d, c * b
            outcome = LESS * (x < y) + EQUAL * (x == y) + GREATER * (x > y) or UNORDERED
            at = code[at, THEN] if outcome & operation else code[at, OTHERWISE]
        else:
            result = code[at, RESULT]
            numerators[result], denominators[result] = _calculate(operation, a, b, c, d)
            at = code[at, THEN]
    return at


def _calculate(operation: int, a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """The operation on a/b and c/d."""
    if operation == MULTIPLY:
        return _reduced(a * c, b * d)
    if operation == DIVIDE:
        return _reduced(a * d, b * c)
    if operation == FLOOR:
        return a // b, 1.0
    if operation == LOGARITHM:
        return logarithm(a / b, c / d), 1.0
    if operation == POWER:
        if c < 0:
            a, b, c = b, a, -c
        numerator, denominator = np.float64(a) ** c, np.float64(b) ** c
        if d == 1 and abs(numerator) + abs(denominator) < EXACT:
            return _reduced(numerator, denominator)
        return (np.float64(a) / b) ** (c / d), 1.0
    if b != d:
        shared = math.gcd(int(b), int(d))
        a, c, b = a * (d / shared), c * (b / shared), b * (d / shared)
    if operation == MODULO:
        if c == 0:
            raise ArithmeticError("takes mod by 0")
        if b == 1 and abs(a) >= EXACT:
            raise ArithmeticError("takes mod of a number of more than 53 bits, whose last digits are lost")
        return _reduced(a % abs(c), b)
    return _reduced(a + c if operation == ADD else a - c, b)


def _reduced(numerator: float, denominator: float) -> tuple[float, float]:
    if denominator == 1:
        return numerator, 1.0
    is_small = abs(numerator) < EXACT and 0 < abs(denominator) < EXACT
    if not is_small or numerator != int(numerator) or denominator != int(denominator):
        return np.float64(numerator) / denominator, 1.0  # as in PRISM, 1/0 is infinite
    shared = math.copysign(math.gcd(int(numerator), int(denominator)), denominator)
    return numerator / shared, denominator / shared


def logarithm(number: Any, base: Any) -> Any:
    """Of doubles or arrays. It is whole where `number` is a power of `base`."""
    found = np.log(number) / np.log(base)
    nearest = np.rint(found)
    return found + (base**nearest == number) * np.fmax(nearest - found, -1.0)  # which drops ∞ − ∞


CALLEES = _expand, _enable, _advance, _append, _branch, _assign, _slot, _run, _calculate, _reduced, logarithm
