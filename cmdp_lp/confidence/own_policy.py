"""A user's policy beside a log. It may name states that the log lacks, and play actions that it never tries."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp.confidence.logged import Tally
from cmdp_lp.confidence.question import Question
from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.archives import read_npy
from cmdp_lp.formats.policies import listed_policies, mixture_of_listed
from cmdp_lp.formats.table import SUFFIXES, ListedPolicy
from cmdp_lp.formats.table.logs.log import Log
from cmdp_lp.inputs.files import Location, reading, suffix_of
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.dynamics import Name
from cmdp_lp.model.goals import Objective
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.names import index_of
from cmdp_lp.model.policy import Mixture, Policy
from cmdp_lp.numbers.arrays import Ints

PolicySource: TypeAlias = Location | Policy | Mixture | ArrayLike

_WITH_MEMORY = re.compile(" after .| at the start$")


def listed(policy: PolicySource, log: Log, timed: bool, notes: list[str]) -> list[ListedPolicy]:
    """The components of a file, a Policy, a Mixture, or an array whose positions are the log's whole numbers."""
    if isinstance(policy, Policy | Mixture):
        return [_from_rows(component.named_rows(), weight) for weight, component in policy.as_mixture()]
    if not isinstance(policy, str | os.PathLike):
        return [_from_array(policy)]
    suffix = suffix_of(policy)
    with reading(policy):
        if suffix == ".npy":
            return [_from_array(read_npy(policy))]
        if suffix not in (".json", *SUFFIXES):
            raise InputError(f"A policy is a file that ends in one of .json, {', '.join(SUFFIXES)}, .npy.")
        return listed_policies(policy, timed, set(log.states), set(log.actions), notes)


def _from_rows(rows: Sequence[Sequence[Any]], weight: float) -> ListedPolicy:
    *steps, states, actions, chances = zip(*rows)
    return ListedPolicy(steps[0] if steps else None, states, actions, np.array(chances), _entry, weight)


def _from_array(policy: object) -> ListedPolicy:
    table = real_array(policy, "The policy")
    if table.ndim not in (2, 3) or not table.any():
        raise InputError(f"A policy must be probabilities of shape (S, A) or (H, S, A); found {table.shape}.")
    return _from_rows([[*cell, table[tuple(cell)]] for cell in np.argwhere(table).tolist()], 1.0)


def _entry(row: int) -> str:
    return f"Entry {row} of the policy"


def with_names_of(log: Log, policies: Sequence[ListedPolicy]) -> Log:
    """The log with the policy's other states and actions among its names, after its own."""
    named = [name for policy in policies for name in policy.states]
    states = _extended(log.states, named)
    if remembered := next(filter(_WITH_MEMORY.search, states[len(log.states) :]), None):
        raise InputError(f"The policy has a memory, as in {shown(remembered)}. Only one without can be given.")
    if len(states) == len(log.states) + len(set(map(str, named))):
        first = f", such as {shown(named[0])}," if named else ""
        raise InputError(f"No state of the policy{first} is in the log, whose first is {shown(log.states[0])}.")
    actions = _extended(log.actions, [name for policy in policies for name in policy.actions])
    starts = np.pad(log.starts, (0, len(states) - len(log.states)))
    return replace(log, states=states, actions=actions, starts=starts)


def _extended(known: list[str], names: Sequence[Name]) -> list[str]:
    numbers = {name: index for index, name in enumerate(known)}
    for name in dict.fromkeys(names):
        if index_of(name, numbers) is None:
            numbers[str(name)] = len(numbers)
    return list(numbers)


def laid_out(
    tally: Tally, question: Question, policies: Sequence[ListedPolicy], notes: list[str]
) -> tuple[Question, Mixture]:
    """The question with just the pairs that the policy plays, so that a state it leaves out is unknown."""
    keys = np.unique(np.concatenate([_played_keys(question.posed, policy) for policy in policies]))
    if not len(keys):
        raise InputError("The policy plays no action.")
    posed = replace(question.posed, dynamics=tally.dynamics(keys))
    without_memory = replace(posed, objective=Objective(posed.posed.plain_signals[0]), constraints=(), until=None)
    own = replace(question, posed=posed)
    return own, own.lifted(mixture_of_listed(without_memory, policies, notes))


def _played_keys(model: CMDP, policy: ListedPolicy) -> Ints:
    dynamics = model.dynamics
    keys = [
        dynamics.find_state(state) * len(model.actions) + dynamics.find_action(action)
        for state, action, chance in zip(policy.states, policy.actions, policy.chances)
        if chance > 0
    ]
    return np.array(keys, np.int64)
