"""Random models from the corners. Signals lie in [0, 1], and some policy meets the limits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.random import Generator

from cmdp_lp.numbers.arrays import Floats, Ints
from verify.search.instance import DECIMALS, Instance, Space, distributions, floored, significant

Option = TypeVar("Option")
_Kind: TypeAlias = Callable[[int, int, int, Generator], Floats]  # of a signal: its index, S and A give its table


def draw(space: Space, rng: Generator) -> Instance:
    """Half of them follow a theme, whose moves and signals suit each other. The rest mix freely."""
    states = _size(*space.states, rng)
    actions = _size(*space.actions, rng)
    constraints = _size(*space.constraints, rng)
    layout = one_of(rng, *_LAYOUTS)
    kinds = one_of(rng, _KINDS, [one_of(rng, *_KINDS)])
    match one_of(rng, "arms", "arms", "corridor", "cliffs", "leak", *["free"] * 5):
        case "arms":  # one for the reward, and one for each limit
            states = one_of(rng, space.states[0], states)
            constraints = int(rng.integers(constraints, space.constraints[1] + 1))
            actions = int(np.clip(constraints + 1, *space.actions))
            kinds = [_own_action]
        case "corridor":
            states = int(rng.integers(states, space.states[1] + 1))
            layout, kinds = _chain, [_own_state]
        case "cliffs":
            states = int(np.clip(rng.integers(3, 7), *space.states))
            layout, kinds = _cliffs, [_survival]
        case "leak":
            states = int(np.clip(2, *space.states))
            layout, kinds = _traps, [one_of(rng, _survival, _own_state)]
    start = np.eye(states)[0]
    if rng.random() < 0.15:
        start = distributions(one_of(rng, np.ones(states), rng.random(states) ** 4, start + small(rng)))
    kernel = _slipping(layout(states, actions, rng), rng)
    signals = _signals(kinds, constraints, states, actions, rng)
    instance = Instance(kernel, signals, np.zeros(constraints), start, *draw_time(space, rng))
    return replace(instance, limits=draw_limits(instance, rng))


def one_of(rng: Generator, *options: Option) -> Option:
    return options[rng.integers(len(options))]


def small(rng: Generator) -> float:
    """From 0.0001 to 1, evenly over the orders of magnitude."""
    return significant(10 ** rng.uniform(-4, 0), 2)


def share(rng: Generator) -> float:
    """In [0, 1]: at an end, near one, or anywhere."""
    near = small(rng)
    return one_of(rng, 0.0, 1.0, near, near, 1 - near, 0.5, rng.random(), rng.random())


def _size(least: int, most: int, rng: Generator) -> int:
    """Mostly small, as those are quick and show most faults. Others show only at the largest size."""
    if rng.random() < 0.15:
        return most
    return least - 1 + int((most - least + 2) ** rng.random())


def draw_time(space: Space, rng: Generator) -> tuple[float, int | None]:
    """A discount and a horizon."""
    if space.discount is None or (space.horizons and rng.random() < 0.15):
        return 1.0, one_of(rng, *space.horizons)
    low, high = space.discount
    ending = math.exp(rng.uniform(math.log(1 - high), math.log(1 - low)))
    between = round(1 - significant(ending, 1), 12)
    return min(max(one_of(rng, low, high, 0.5, 0.9, between, between, between), low), high), None


def draw_kernel(states: int, actions: int, rng: Generator) -> Floats:
    return _slipping(one_of(rng, *_LAYOUTS)(states, actions, rng), rng)


def _slipping(targets: Ints, rng: Generator) -> Floats:
    """(S, A, S): those deterministic moves, which may slip."""
    states, actions = targets.shape
    kernel: Floats = np.eye(states)[targets]
    if rng.random() < 0.5:
        return kernel
    elsewhere = one_of(
        rng,
        np.eye(states)[one_of(rng, _chain, _anywhere, _traps)(states, actions, rng)],
        np.eye(states)[:, None],
        np.eye(states)[one_of(rng, 0, -1)],
        rng.dirichlet(np.full(states, 0.5), (states, actions)),
    )
    slip = share(rng) * one_of(rng, np.ones(1), rng.random((states, actions, 1)).round())
    return distributions((1 - slip) * kernel + slip * elsewhere)


def _anywhere(states: int, actions: int, rng: Generator) -> Ints:
    return rng.integers(states, size=(states, actions))


def _chain(states: int, actions: int, rng: Generator) -> Ints:
    """One action moves on. The others reset, stay, step back or fall into a trap."""
    here = np.arange(states)
    trap = max(states - 2, 0)
    has_trap = states > 2 and rng.random() < 0.3
    setback = np.full(states, trap) if has_trap else one_of(rng, 0 * here, 0 * here, here, np.maximum(here - 1, 0))
    targets = np.repeat(setback[:, None], actions, axis=1)
    onward = one_of(rng, 0 * here, rng.integers(actions, size=states))
    targets[here, onward] = np.minimum(here + 1, states - 1)
    if has_trap:
        targets[trap - 1, onward[trap - 1]] = states - 1
        targets[trap] = trap
    targets[-1] = one_of(rng, targets[-1], targets[-1] * 0 + states - 1, targets[-1] * 0)
    return targets


def _fork(states: int, actions: int, rng: Generator) -> Ints:
    """The first action decides where the rest of the time is spent."""
    targets = np.repeat(np.arange(states)[:, None], actions, axis=1)
    targets[0] = (np.arange(actions) + rng.integers(2)) % states
    return targets


def _traps(states: int, actions: int, rng: Generator) -> Ints:
    """Each action stays, or moves to a later state for good."""
    here = np.arange(states)[:, None]
    later = rng.integers(here, states, size=(states, actions))
    return np.where(rng.random((states, actions)) < 0.5, here, later)


def _cliffs(states: int, actions: int, rng: Generator) -> Ints:
    """In each state one action is safe, and in the first all are. The others fall into the last state."""
    here = np.arange(states)
    safe = rng.integers(max(states - 1, 1), size=(states, actions))
    targets = np.full((states, actions), states - 1)
    targets[here, rng.integers(actions, size=states)] = one_of(rng, here, safe[:, 0])
    targets[0] = safe[0]
    targets[-1] = states - 1
    return targets


_LAYOUTS = (_anywhere, _anywhere, _chain, _fork, _traps, _cliffs)


def _signals(kinds: Sequence[_Kind], constraints: int, states: int, actions: int, rng: Generator) -> Floats:
    """Some are scaled down, as a small signal has a large multiplier."""
    signals = np.empty((1 + constraints, states, actions))
    for index in range(1 + constraints):
        signals[index] = one_of(rng, *kinds)(index, states, actions, rng)
    if constraints and rng.random() < 0.2:
        signals[1] = 1 - signals[0]
    if rng.random() < 0.1:
        signals[2:] = signals[1:2]
    if rng.random() < 0.1:
        signals = 1 - signals
    if rng.random() < 0.35:
        signals *= np.array([one_of(rng, 1.0, 1.0, rng.random(), small(rng)) for _ in signals])[:, None, None]
    return signals.round(DECIMALS)


def _own_action(index: int, states: int, actions: int, rng: Generator) -> Floats:
    return np.eye(actions)[[index % actions]]


def _own_state(index: int, states: int, actions: int, rng: Generator) -> Floats:
    """The reward is in the last, at the far end of a chain."""
    return np.eye(states)[:, [-1 - index % states]]


def _survival(index: int, states: int, actions: int, rng: Generator) -> Floats:
    return 1 - _own_state(index, states, actions, rng)


def _one_pair(index: int, states: int, actions: int, rng: Generator) -> Floats:
    return np.outer(np.eye(states)[rng.integers(states)], np.eye(actions)[rng.integers(actions)])


def _coins(index: int, states: int, actions: int, rng: Generator) -> Floats:
    return rng.random((states, one_of(rng, 1, actions, actions))).round()


def _graded(index: int, states: int, actions: int, rng: Generator) -> Floats:
    return (rng.random((states, actions)) ** one_of(rng, 1, 3)).round(3)


_KINDS: Sequence[_Kind] = (_own_action, _own_state, _one_pair, _coins, _graded, _graded)


def draw_limits(instance: Instance, rng: Generator) -> Floats:
    """At or below the values of a mixture of the policies that are best for one signal each."""
    if not instance.constraints:
        return np.zeros(0)
    greedy, *others = (instance.values(policy)[1:] for policy in instance.best_policies(instance.signals))
    weights = one_of(rng, np.full(len(others), 1 / len(others)), rng.dirichlet(np.ones(len(others))))
    edge = weights @ np.array(others)
    reached = edge + share(rng) * (greedy - edge)
    slack = one_of(rng, 0.0, share(rng), np.array([share(rng) for _ in others]))
    return floored(reached - slack * np.abs(reached))
