"""From a model that shows a fault to one with few states, actions and limits, and round numbers."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any, TypeAlias, TypeVar

import numpy as np

from cmdp_lp.numbers.arrays import Floats, Ints
from verify.search.instance import Instance, Space, distributions, significant, with_entry

Shrunk = TypeVar("Shrunk", bound=Instance)
# Each that it gives must be smaller or rounder than what it was given, so that following them ends.
Simplifier: TypeAlias = Callable[[Shrunk, Space], Iterator[Shrunk]]

_DISCOUNTS = (0.0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999)


def shrink(
    instance: Shrunk,
    still_fails: Callable[[Shrunk], bool],
    space: Space,
    simplifiers: Sequence[Simplifier[Shrunk]],
    deadline: float = math.inf,
) -> Shrunk:
    """Take every step that keeps the fault and stays in `space`, until the time.monotonic() `deadline`."""
    before = None
    while instance is not before:
        before = instance
        for simplifier in simplifiers:
            refused = 0
            options = simplifier(instance, space)
            while (option := next(options, None)) is not None:
                if time.monotonic() > deadline:
                    return instance
                if still_fails(option):
                    instance = option
                    options = islice(simplifier(instance, space), refused, None)
                else:
                    refused += 1
    return instance


def _subsets(size: int, least: int) -> Iterator[Ints]:
    """Each half, and then all but one."""
    everything = np.arange(size)
    if size // 2 >= max(least, 2):
        yield from np.array_split(everything, 2)
    if size > least:
        yield from (np.delete(everything, index) for index in reversed(range(size)))


def fewer_limits(instance: Shrunk, space: Space) -> Iterator[Shrunk]:
    yield from map(instance.keeping_limits, _subsets(instance.constraints, space.constraints[0]))


def fewer_actions(instance: Shrunk, space: Space) -> Iterator[Shrunk]:
    """The same in every state. In a small model, one state may then drop another action than the rest."""
    subsets = list(_subsets(instance.actions, space.actions[0]))
    yield from map(instance.keeping_actions, subsets)
    if 1 < instance.states <= 4 and instance.actions == 3:
        for usual, state, other in product(subsets, range(instance.states), subsets):
            if other is not usual:
                table = np.tile(usual, (instance.states, 1))
                table[state] = other
                yield instance.keeping_actions(table)


def fewer_states(instance: Shrunk, space: Space) -> Iterator[Shrunk]:
    """A state is merged into one that it leads to, so that a corridor shortens, or into the first or the last."""
    flow = instance.kernel.sum(axis=1)
    alone = np.arange(3)[:, None] if space.states[0] == 1 and instance.states > 2 else ()
    for kept in [*alone, *_subsets(instance.states, space.states[0])]:
        successors = np.argsort(-flow[:, kept], axis=1, kind="stable")
        ends = np.tile([0, len(kept) - 1], (instance.states, 1))
        choices = np.column_stack([successors[:, :2], ends])
        choices[kept] = np.arange(len(kept))[:, None]
        for merged_into in dict.fromkeys(map(tuple, choices.T)):
            yield instance.keeping_states(kept, np.array(merged_into))


def shorter(instance: Shrunk, space: Space) -> Iterator[Shrunk]:
    """With the limits as they are per step, or as they are."""
    times: list[tuple[float, int | None]] = []
    if instance.horizon:
        times = [(instance.discount, horizon) for horizon in sorted(space.horizons) if horizon < instance.horizon]
    elif space.discount and instance.discount < 1:
        low, high = space.discount
        rounder = [round(1 - each, 12) for each in rounder_numbers(round(1 - instance.discount, 12))]
        lower = [each for each in _DISCOUNTS if each < instance.discount]
        times = [(each, None) for each in lower + rounder if low <= each <= high]
    for discount, horizon in times:
        yield instance.lasting(discount, horizon)
        if instance.limits.any():
            yield replace(instance, discount=discount, horizon=horizon)


def _plainer_tables(instance: Shrunk, space: Space) -> Iterator[Shrunk]:
    """Large steps, which spare many small ones."""
    if instance.available is not None:
        yield replace(instance, available=None)
    yield from (replace(instance, start=start) for start in rounder_rows(instance.start))
    first = int(instance.start.argmax())
    if first:
        order = np.roll(np.arange(instance.states), -first)
        yield instance.keeping_states(order, np.argsort(order))
    for index, signal in enumerate(instance.signals):
        size = np.abs(signal).max()
        for plain in (0 * signal, signal.round()) if size else ():
            if not np.array_equal(plain, signal):
                yield replace(instance, signals=with_entry(instance.signals, index, plain + 0.0))
        if 0 < size < 1:
            yield instance.scaled(with_entry(np.ones(len(instance.signals)), index, 1 / size))


def _rounder_tables(instance: Shrunk, space: Space) -> Iterator[Shrunk]:
    yield from (replace(instance, kernel=kernel) for kernel in rounder_rows(instance.kernel))
    yield from (replace(instance, signals=signals) for signals in rounder_entries(instance.signals))
    yield from (replace(instance, limits=limits) for limits in rounder_entries(instance.limits))


def rounder_rows(rows: Floats) -> Iterator[Floats]:
    """Distributions along the last axis: all at once, and then one at a time."""
    places = list(np.ndindex(rows.shape[:-1]))
    for place in [(), *places] if len(places) > 1 else [()]:
        part = rows[place]
        if np.array_equal(part, part.round()):
            continue
        yield with_entry(rows, place, np.eye(rows.shape[-1])[part.argmax(axis=-1)])
        for decimals in range(1, 5):
            if np.array_equal(part, part.round(decimals)):
                break
            yield with_entry(rows, place, distributions(part, decimals))


def rounder_entries(array: Floats) -> Iterator[Floats]:
    for place in np.ndindex(array.shape):
        yield from (with_entry(array, place, each) for each in rounder_numbers(float(array[place])))


def rounder_numbers(value: float) -> list[float]:
    """0, ±1, and then with fewer digits, rounded either way."""
    if value == 0:
        return []
    options = [0.0, math.copysign(1.0, value)]
    for digits in range(1, 7):
        nearest = significant(value, digits)
        if nearest == value:
            break
        unit = 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digits)
        options += [nearest, significant(nearest + math.copysign(unit, value - nearest), digits)]
    return [each for each in dict.fromkeys(options) if each != value]


SMALLER: list[Simplifier[Any]] = [fewer_limits, fewer_states, fewer_actions]
ROUNDER: list[Simplifier[Any]] = [_plainer_tables, _rounder_tables]
