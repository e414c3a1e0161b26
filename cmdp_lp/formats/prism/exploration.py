"""From a PRISM program to its reachable states, numbered as Storm numbers them, with their exact numbers."""

import operator
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.formats.prism import machine as m
from cmdp_lp.formats.prism.assembly import Assembled, assemble
from cmdp_lp.formats.prism.built import Budget, Built
from cmdp_lp.formats.prism.columns import Column
from cmdp_lp.formats.prism.evaluator import Evaluator
from cmdp_lp.formats.prism.expressions import ONE, value_in
from cmdp_lp.formats.prism.program import Program, Reward
from cmdp_lp.formats.prism.ratios import Ratios
from cmdp_lp.formats.prism.spelling import spelling_of
from cmdp_lp.formats.prism.storm import initial_states
from cmdp_lp.inputs import limits
from cmdp_lp.model.valuations import Valuations, Variable
from cmdp_lp.numbers.arrays import Ints
from cmdp_lp.progress import checkpoint

_PLAIN_SECONDS = 0.3  # about what it takes to load the compiled search
_PLAIN_STEPS = 10  # states between two looks at the clock
_COMPILED_STEPS = 5_000
_ROW_BYTES = 24  # in the tables of choices, branches and factors together


class _Choices(NamedTuple):
    state: Ints
    action: Ints  # an index into the program's actions, or −1 in a deadlock


@dataclass(frozen=True)
class _ExactUpdates:
    """Stands in for a machine's `updates`, and decides in fractions whether a probability is 0."""

    program: Program
    assembled: Assembled

    def __getitem__(self, update: int) -> int:
        machine = self.assembled.machine
        state = {name: Fraction(value) for name, value in zip(self.program.variables, machine.numerators)}
        probability = value_in(state, self.assembled.updates[update].probability)
        if not isinstance(probability, Fraction):
            return int(machine.updates[update])
        return self.assembled.moves[update] if float(probability) else m.FALSE


def explore(program: Program, budget: Budget) -> Built:
    assembled = assemble(program)
    if program.declared_states <= budget.trusted_states:
        budget = Budget.of(budget.trusted_states)
    starts = _packed(assembled, _starts(program, budget))
    built = _built(program, assembled, len(starts), _search(program, assembled, starts, budget, exactly=False))
    if _is_misled_by_rounding(built):
        built = _built(program, assembled, len(starts), _search(program, assembled, starts, budget, exactly=True))
    built = _without_impossible_branches(built)
    return _averaged(built) if program.is_dtmc and len(built.owner) > built.states else built


def _is_misled_by_rounding(built: Built) -> bool:
    """Whether the search took a positive probability for 0, or came upon a state by one that is 0."""
    is_zero = built.chances.floats() == 0
    if (built.target[~is_zero] < 0).any():
        return True
    if (built.target[is_zero] < 0).all():
        return False
    latest = np.maximum.accumulate(np.append(len(built.labels["init"]) - 1, built.target))
    return bool(np.diff(latest)[is_zero].any())


def _without_impossible_branches(built: Built) -> Built:
    if not len(impossible := np.flatnonzero(built.target < 0)):
        return built
    is_zero = built.chances[impossible].floats() == 0
    evaluator = Evaluator(built.states, built.valuations, {})
    evaluator.require(
        is_zero, built.owner[built.choice[impossible]], "gives a probability that is lost in rounding"
    )
    kept = np.flatnonzero(built.target >= 0)
    return replace(built, choice=built.choice[kept], target=built.target[kept], chances=built.chances[kept])


def _built(program: Program, assembled: Assembled, starts: int, found: m.Found) -> Built:
    valuations = _valuations(program, assembled, found.states)
    states = np.arange(len(found.states))

    numbers = {"": 0}
    by_command = [numbers.setdefault(command.action, len(numbers)) for command in assembled.commands[:-1]]
    state, command = found.choices.T.astype(np.int64, order="C")
    choices = _Choices(state, np.array([*by_command, -1])[command])
    choice, target = found.branches.T.astype(np.int64, order="C")

    evaluator = Evaluator(len(states), valuations, {})
    labels = {"init": states[:starts], "deadlock": state[choices.action < 0]}
    labels |= {name: np.flatnonzero(evaluator.holds(label, states)) for name, label in program.labels.items()}
    rewards = {name: _rewards(items, choices, numbers, evaluator) for name, items in program.rewards.items()}
    symbols = {name: variable.symbol for name, variable in program.variables.items()}
    return Built(
        states=len(states),
        owner=state,
        action=np.maximum(choices.action, 0),
        actions=list(numbers),
        choice=choice,
        target=target,
        chances=_probabilities(assembled, found.factors, state[choice], evaluator),
        rewards=rewards,
        labels=labels,
        valuations=valuations if program.variables else None,
        definitions=program.definitions,
        spelling=spelling_of({**program.sources, **program.given}, symbols | program.definitions),
        ranked_rewards=list(rewards),
        is_dtmc=program.is_dtmc,
    )


def _starts(program: Program, budget: Budget) -> Ints:
    """(initial states, variables)"""
    if program.initial is None:
        return np.array([[variable.start for variable in program.variables.values()]], np.int64)
    return initial_states(program, budget)


def _packed(assembled: Assembled, values: Ints) -> Ints:
    layout = assembled.machine.variables
    words = np.zeros((len(values), layout[:, m.WORD].max(initial=0) + 1), np.int64)
    for column, row in zip(values.T, layout):
        words[:, row[m.WORD]] += (column - row[m.LOW]) << row[m.SHIFT]
    return words


def _valuations(program: Program, assembled: Assembled, words: Ints) -> Valuations:
    variables = [
        Variable(name, 64 * row[m.WORD] + row[m.SHIFT], row[m.MASK].bit_length(), each.low, each.symbol.is_boolean)
        for (name, each), row in zip(program.variables.items(), assembled.machine.variables.tolist())
    ]
    return Valuations(tuple(variables), words.astype("<i8").view(np.uint8))


@cache
def _compiled_search() -> Callable[[m.Machine, m.Found, int], bool]:
    from numba.extending import register_jitable

    from cmdp_lp.linalg.compiled import compiled_without_allocation

    for callee in m.CALLEES:
        register_jitable(_nrt=False, error_model="numpy", forceinline=True)(callee)
    return compiled_without_allocation(m.search)


def _is_worth_compiling(seconds_spent: float) -> bool:
    """A small model is finished in plain Python before Numba would have started."""
    return seconds_spent > _PLAIN_SECONDS or _compiled_search.cache_info().currsize > 0


def _search(program: Program, assembled: Assembled, starts: Ints, budget: Budget, exactly: bool) -> m.Found:
    counts = np.zeros(m.COMMAND + 1, np.int64)
    counts[m.STATES] = len(starts)
    found = _with_room(m.Found(counts, starts, None, *np.zeros((3, 1024, 2), np.int32)))
    plain = m.Machine(*(table.data for table in assembled.machine))
    if exactly:
        plain = plain._replace(updates=_ExactUpdates(program, assembled))
    began = time.thread_time()
    while counts[m.EXPANDED] < counts[m.STATES]:
        checkpoint("finding the states")
        try:
            if not exactly and _is_worth_compiling(time.thread_time() - began):
                has_room = _compiled_search()(assembled.machine, found, _COMPILED_STEPS)
            else:
                has_room = m.search(plain, m.Found(*(table.data for table in found)), _PLAIN_STEPS)
        except ArithmeticError as error:
            state = "".join(_valuations(program, assembled, found.states[[counts[m.EXPANDED]]]).names())
            place = program.parser.place(assembled.commands[counts[m.COMMAND]].position)
            raise InputError(f"In state {state}, the command {place} {error}.") from None
        if counts[m.STATES] > budget.states:
            raise budget.exceeded(f"more than {budget.states:,} states are reachable")
        if budget.seconds and time.thread_time() > began + budget.seconds:
            raise budget.exceeded(f"the states were not all found after {budget.seconds} s")
        if not has_room:
            found = _with_room(found)
            filled = len(found.branches) // 2
            limits.require_within("transitions", filled, limits.NONZEROS)
            if budget.memory and _ROW_BYTES * filled > budget.memory:
                raise budget.exceeded(f"the transitions need more than {budget.memory // 10**6:,} MB")
    return found._replace(
        states=found.states[: counts[m.STATES]],
        choices=found.choices[: counts[m.CHOICES]],
        branches=found.branches[: counts[m.BRANCHES]],
        factors=found.factors[: counts[m.FACTORS]],
    )


def _with_room(found: m.Found) -> m.Found:
    """With the table of states enlarged if that is full, and otherwise the others."""

    counts = found.counts

    def enlarged(table: Ints, used: int, length: int) -> Ints:
        larger = np.empty((length, table.shape[1]), table.dtype)
        larger[:used] = table[:used]
        return larger

    if counts[m.STATES] == len(found.states):
        length = max(2 ** (len(found.states).bit_length() + 1), 1024)
        counts[m.HASHED] = 0
        states = enlarged(found.states, counts[m.STATES], length)
        return found._replace(states=states, slots=np.zeros(2 * length, np.int32))
    length = 2 * len(found.branches)
    return found._replace(
        choices=enlarged(found.choices, counts[m.CHOICES], length),
        branches=enlarged(found.branches, counts[m.BRANCHES], length),
        factors=enlarged(found.factors, counts[m.FACTORS], length),
    )


def _probabilities(assembled: Assembled, factors: Ints, source: Ints, evaluator: Evaluator) -> Column:
    """Of each branch, whose state is its `source`."""
    branch, update = factors.T
    expressions = [each.probability for each in assembled.updates]
    constants = [each if isinstance(each, Fraction) else ONE for each in expressions]
    values = Column(Ratios.of(constants), update.astype(np.int64))
    varying = np.flatnonzero(np.array([not isinstance(each, Fraction) for each in expressions])[update])
    varying = varying[np.argsort(update[varying], kind="stable")]
    for rows in np.split(varying, np.flatnonzero(np.diff(update[varying])) + 1) if len(varying) else ():
        values[rows] = evaluator.number(expressions[update[rows[0]]], source[branch[rows]])
    firsts, products = values.reduced(operator.mul, branch)
    chances = Column.full(len(source), 1)
    chances[branch[firsts]] = products
    return chances


def _rewards(items: list[Reward], choices: _Choices, actions: dict[str, int], evaluator: Evaluator) -> Column:
    """Of each choice, with its state's added. A deadlock earns nothing."""

    @cache
    def choices_with(action: str | None) -> Ints:
        return np.flatnonzero(choices.action >= 0 if action is None else choices.action == actions[action])

    total = Column.full(len(choices.state), 0)
    for item in items:
        if item.action is None or item.action in actions:
            rows = choices_with(item.action)
            rows = rows[evaluator.holds(item.guard, choices.state[rows])]
            paid = evaluator.number(item.value, choices.state[rows])
            has_earlier = total.codes[rows].any()
            total[rows] = total[rows].combined(operator.add, paid) if has_earlier else paid
    return total


def _averaged(built: Built) -> Built:
    """A DTMC makes each of a state's choices with the same probability, and the result is named a+b."""
    counts = Column.whole(np.bincount(built.owner))[built.owner]
    played = np.zeros((built.states, len(built.actions)), bool)
    played[built.owner, built.action] = True
    keys = np.packbits(played, axis=1)
    _, examples, action = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    rewards = {}
    for name, paid in built.rewards.items():
        _, rewards[name] = paid.combined(operator.truediv, counts).reduced(operator.add, built.owner)
    return replace(
        built,
        owner=np.arange(built.states),
        action=action,
        actions=["+".join(sorted(filter(None, compress(built.actions, row)))) for row in played[examples]],
        choice=built.owner[built.choice],
        chances=built.chances.combined(operator.truediv, counts[built.choice]),
        rewards=rewards,
    )
