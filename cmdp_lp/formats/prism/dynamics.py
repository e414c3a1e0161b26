"""The dynamics of a built model, whose choices need only to be named and sorted."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
from scipy import sparse

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.prism.built import Built
from cmdp_lp.formats.prism.columns import Column
from cmdp_lp.inputs import limits
from cmdp_lp.model.dynamics import Dynamics, ExactRows, Name, Stage
from cmdp_lp.model.names import in_order
from cmdp_lp.model.probabilities import normalise, require_finite, require_probabilities
from cmdp_lp.numbers.arrays import Ints, Sparse, offsets_of


def dynamics_of(built: Built, tolerance: float) -> Dynamics:
    actions, action, repeated = _distinct_actions(built)
    labels = dict(sorted(built.labels.items()))
    named = Dynamics(tuple(range(built.states)), tuple(actions), (), labels, valuations=built.valuations)
    order = np.argsort(built.owner * len(actions) + action, kind="stable")  # the choice of each pair

    def place(choice: int) -> str:
        return f"State {named.shown_state(int(built.owner[choice]))}, action {shown(actions[action[choice]])}"

    _require_valid(built, place)
    kernel, chances = _kernel(built, order)
    corrections = normalise(kernel, lambda pair: place(order[pair]), "", tolerance)
    rewards = {name: paid[order] for name, paid in sorted(built.rewards.items())}
    stage = Stage(
        offsets_of(np.bincount(built.owner, minlength=built.states)),
        action[order],
        kernel,
        {name: paid.floats() for name, paid in rewards.items()},
        np.zeros(len(order), bool),
        None if built.is_rounded else _Typed(kernel, chances, rewards),
    )
    return replace(named, stages=(stage,), notes=(*_notes(built, repeated), *corrections))


def _require_valid(built: Built, place: Callable[[int], str]) -> None:
    limits.require_within("states", built.states, limits.STATES)
    limits.require_within("signals", len(built.rewards), limits.COLUMNS)
    if not len(built.target):
        raise InputError("There are no transitions.")
    if built.target.max() >= built.states:
        raise InputError(f"A transition leads to state {built.target.max()}, and the last is {built.states - 1}.")
    chances = built.chances.floats()
    require_finite(chances, "a probability", lambda branch: place(built.choice[branch]))
    require_probabilities(chances, lambda branch: place(built.choice[branch]))
    for name, paid in built.rewards.items():
        require_finite(paid.floats(), f"signal {shown(name)}", place)


def _kernel(built: Built, order: Ints) -> tuple[Sparse, Column]:
    """With a row for each choice in that order, and its entries exactly. Branches to one state add up."""
    pair = np.empty_like(order)
    pair[order] = np.arange(len(order))
    keys = pair[built.choice] * built.states + built.target
    branches = np.argsort(keys, kind="stable")
    firsts, chances = built.chances[branches].reduced(operator.add, keys[branches])
    floats = chances.floats()
    if not floats.all():
        kept = np.flatnonzero(floats)
        firsts, chances, floats = firsts[kept], chances[kept], floats[kept]
    branches = branches[firsts]
    ends = offsets_of(np.bincount(pair[built.choice[branches]], minlength=len(order)))
    parts = floats, built.target[branches].astype(np.int32), ends.astype(np.int32)
    return sparse.csr_array(parts, shape=(len(order), built.states)), chances


@dataclass(frozen=True, eq=False)
class _Typed:
    kernel: Sparse
    chances: Column  # of its entries
    rewards: dict[str, Column]

    def rows(self) -> ExactRows:
        outcomes = list(zip(self.kernel.indices.tolist(), self.chances.fractions()))
        return [dict(outcomes[low:high]) for low, high in pairwise(self.kernel.indptr.tolist())]

    def signal(self, name: str) -> list[Fraction] | None:
        return self.rewards[name].fractions() if name in self.rewards else None


def _distinct_actions(built: Built) -> tuple[list[Name], Ints, list[str]]:
    """The actions, that of each choice, and the labels that some state repeats, which become go#1, go#2, …"""
    labels, label_of = np.unique([label or "unnamed" for label in built.actions], return_inverse=True)
    label = label_of[built.action]
    keys = built.owner * len(labels) + label
    order = np.argsort(keys, kind="stable")
    places = np.arange(len(keys))
    opens_run = np.append(True, np.diff(keys[order]) > 0)
    rank = np.empty(len(keys), int)
    rank[order] = places - np.maximum.accumulate(places * opens_run)
    counts = np.zeros(len(labels), int)
    np.maximum.at(counts, label, rank + 1)
    names = [
        f"{text}#{k + 1}" if count > 1 else str(text) for text, count in zip(labels, counts) for k in range(count)
    ]
    name = (np.cumsum(counts) - counts)[label] + rank
    first_met = np.full(len(names), len(keys))
    np.minimum.at(first_met, name, places)
    actions = in_order(names[index] for index in np.argsort(first_met))
    numbers = {action: index for index, action in enumerate(actions)}
    return actions, np.array([numbers[text] for text in names])[name], labels[counts > 1].tolist()


def _notes(built: Built, repeated: list[str]) -> list[str]:
    notes = []
    if repeated:
        first = repeated[0]
        notes.append(
            f"Numbered the actions that share a name within a state, as in {first}#1 and {first}#2; "
            f"action[{first}] covers them all."
        )
    if (starts := len(built.labels["init"])) > 1:
        notes.append(f"There are {starts:,} initial states. Unless a start is given, each is equally likely.")
    if stuck := len(built.labels.get("deadlock", ())):
        notes.append(
            f"{stuck:,} state(s) where no command is enabled, labelled 'deadlock', loop for ever with every "
            "reward 0, as in Storm. For their state rewards to count, give them a command."
        )
    if built.is_rounded:
        notes.append("The model could not be built in exact arithmetic, so its numbers are rounded to doubles.")
    return notes
