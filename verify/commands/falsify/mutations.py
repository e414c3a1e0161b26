"""The steps of a climb. The same random numbers give the same step again, so that a gain can be followed up."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from cmdp_lp.numbers.arrays import Floats, Ints
from verify.commands.falsify.points import Binding, Point
from verify.commands.falsify.scope import Scope
from verify.commands.falsify.settings import moved_settings
from verify.search.drawing import draw_limits, draw_time, one_of, share
from verify.search.instance import DECIMALS, distributions, floored, significant, with_entry


def mutated(point: Point, scope: Scope, rng: Generator, optimal: Floats | None) -> Point:
    """By one or two mutations. The limits may follow the model, so that the `optimal` policy keeps its margins."""
    options = [_signal, _signal, _time, _grown]
    options += [_limit, _limit, _scale] * bool(point.constraints)
    options += [_transitions, _transitions] * (point.states > 1)
    options += [rebound, rebound, rebound, rebound, _sharper] * bool(point.bindings)
    options += [_setting] * (4 if scope.has_runs else rng.random() < 0.3)
    mutations = [one_of(rng, *options) for _ in range(one_of(rng, 1, 1, 2))]
    keeps_margins = rng.random() < 0.6 and not {_limit, _scale, _time, _sharper, _grown} & set(mutations)
    moved = point
    for mutation in mutations:
        moved = mutation(moved, scope, rng)
    if optimal is None or not keeps_margins or moved.same_model(point):
        return moved
    change = moved.values(optimal) - point.values(optimal)
    return replace(moved, limits=floored(point.limits + change[1:]))


def _step(rng: Generator) -> float:
    """From fine to coarse, either way."""
    return float(one_of(rng, -1, 1) * 10 ** rng.uniform(-1.7, 0.6))


def _pulled(shares: Floats, step: float) -> Floats:
    """Numbers in [0, 1], with their odds multiplied by e^step. The largest steps go all the way."""
    if abs(step) > 2.5:
        return np.full_like(shares, step > 0)
    nudge = math.copysign(step**2 / 8, step)  # for odds of 0 or infinity
    odds = math.exp(step)
    inside = shares * odds / (1 - shares + shares * odds)
    return np.where(shares == (step < 0), shares + nudge, inside)


def _some(size: int, rng: Generator) -> slice:
    """One index, or at times all."""
    index = int(rng.integers(size))
    return slice(None) if rng.random() < 0.35 else slice(index, index + 1)


def _signal(point: Point, scope: Scope, rng: Generator) -> Point:
    any_signal = _some(len(point.signals), rng)
    signal = one_of(rng, slice(0, 1), slice(1, None), any_signal, any_signal)
    place = signal, _some(point.states, rng), _some(point.actions, rng)
    pulled = _pulled(point.signals[place], one_of(rng, _step(rng), one_of(rng, -3.0, 3.0)))
    return replace(point, signals=with_entry(point.signals, place, pulled.round(DECIMALS)))


def _scale(point: Point, scope: Scope, rng: Generator) -> Point:
    """Of a signal, with its limit."""
    index = int(rng.integers(len(point.signals)))
    factor = min(math.exp(_step(rng)), 1 / max(point.signals[index].max(), 1e-3))
    scaled = point.scaled(with_entry(np.ones(len(point.signals)), index, factor))
    return replace(scaled, signals=scaled.signals.round(DECIMALS), limits=floored(scaled.limits))


def _limit(point: Point, scope: Scope, rng: Generator) -> Point:
    """Its share of the most that its signal can reach alone is moved. That may be too much to meet."""
    if rng.random() < 0.2:
        return replace(point, limits=draw_limits(point, rng))
    place = _some(point.constraints, rng)
    most = point.greatest_values().clip(1e-9)
    beyond = 1.1 if rng.random() < 0.1 else 1.0
    limits = _pulled((point.limits / most).clip(0, 1), _step(rng)) * most * beyond
    return replace(point, limits=with_entry(point.limits, place, floored(limits[place])))


def _reweighted(table: Floats, seed: int) -> Floats:
    """In some rows of a kernel or a policy, one column gains or loses. One `seed` changes several tables alike."""
    rng = np.random.default_rng(seed)
    *sizes, columns = table.shape
    place = tuple(_some(size, rng) for size in sizes)
    column = int(rng.integers(columns))
    chance = _pulled(table[place][..., column], one_of(rng, _step(rng), _step(rng), 3.0))
    others = table[place] * (np.arange(columns) != column)
    another = np.eye(columns)[(column + rng.integers(1, max(columns, 2))) % columns]
    others = np.where(others.any(axis=-1, keepdims=True), others, another)
    rows = others / others.sum(axis=-1, keepdims=True) * (1 - chance[..., None])
    rows[..., column] += chance
    return with_entry(table, place, distributions(rows))


def _transitions(point: Point, scope: Scope, rng: Generator) -> Point:
    """Of the model alone, or of the other models alike."""
    change = partial(_reweighted, seed=draw_seed(rng))
    return replace(point, kernel=change(point.kernel)) if rng.random() < 0.3 else point.with_kernels(change)


def rebound(point: Point, scope: Scope, rng: Generator) -> Point:
    """One of the objects that the claim quantifies over is changed."""
    if not point.bindings:
        return point
    name, binding = one_of(rng, *point.bindings.items())
    others = {key: each for key, each in point.bindings.items() if key != name}
    if rng.random() < 0.15 or not binding.value.size:  # it is drawn again when the claim asks for it
        return replace(point, bindings=others)
    kind = binding.quantifier.kind
    alike = [each.value for each in others.values() if each.quantifier.kind == kind]
    alike += [point.kernel] * (kind == "model")
    if alike and rng.random() < 0.4:
        return point.with_value(name, _nearer(binding, one_of(rng, *alike), rng))
    if binding.is_table:
        change = partial(_reweighted, seed=draw_seed(rng))
        return (
            point.with_each(kind, change) if rng.random() < 0.3 else point.with_value(name, change(binding.value))
        )
    shares = np.array(binding.shares.clip(0, 1))
    place = _some(len(shares), rng) if shares.ndim else ()
    shares[place] = _pulled(shares[place], _step(rng))
    return point.with_value(name, Binding.at(binding.quantifier, shares).value)


def _nearer(binding: Binding, other: Floats, rng: Generator) -> Floats:
    """Its difference from `other` shrinks or grows: all of it, or a part."""
    place = _some(len(other), rng) if other.ndim else ()
    factor = 0.0 if rng.random() < 0.2 else math.exp(_step(rng))
    moved = other + with_entry(np.ones(other.shape), place, factor) * (binding.value - other)
    if binding.is_table:
        return distributions(moved.clip(0))
    return Binding.at(binding.quantifier, replace(binding, value=moved).shares).value


def _time(point: Point, scope: Scope, rng: Generator) -> Point:
    if point.horizon or scope.space.discount is None or rng.random() < 0.2:
        return _lasting(point, *draw_time(scope.space, rng))
    return _longer(point, math.exp(_step(rng)), *scope.space.discount)


def _longer(point: Point, factor: float, low: float, high: float) -> Point:
    discount = round(1 - significant(1 / (point.mass * factor), 3), 12)
    return _lasting(point, min(max(discount, low), high), None)


def _lasting(point: Point, discount: float, horizon: int | None) -> Point:
    moved = point.lasting(discount, horizon)
    return replace(moved, limits=floored(moved.limits))


def _sharper(point: Point, scope: Scope, rng: Generator) -> Point:
    """Rare moves and actions get rarer, and at times 1/(1 − γ) as much longer. Many bounds are tight there."""
    factor = math.exp(abs(_step(rng)))

    def sharpened(table: Floats) -> Floats:
        likeliest = np.eye(table.shape[-1])[table.argmax(axis=-1)]
        return distributions(likeliest + (table - likeliest) / factor)

    point = point.with_each("policy", sharpened).with_kernels(sharpened)
    if scope.space.discount and not point.horizon and rng.random() < 0.5:
        return _longer(point, factor, *scope.space.discount)
    return point


def _setting(point: Point, scope: Scope, rng: Generator) -> Point:
    return replace(point, settings=moved_settings(point.settings, scope.runs, _step(rng) / 2, rng))


def _grown(point: Point, scope: Scope, rng: Generator) -> Point:
    """With copies of states, actions or limits, which tell one norm from another."""
    space = scope.space
    match one_of(rng, "states", "states", "actions", "limits", "arm"):
        case "actions":
            return point.keeping_actions(_with_copies(point.actions, space.actions[1], rng))
        case "arm" if 0 < point.constraints < space.constraints[1] and point.actions < space.actions[1]:
            return _with_an_arm(point, rng)
        case "arm" | "limits":
            return point.keeping_limits(_with_copies(point.constraints, space.constraints[1], rng))
    kept = _with_copies(point.states, space.states[1], rng)
    alike = kept[:, None] == kept  # copies share what led to their original
    grown = point.keeping_states(kept, np.arange(point.states))
    return grown.with_kernels(lambda kernel: distributions(kernel @ (alike / alike.sum(axis=1, keepdims=True))))


def _with_an_arm(point: Point, rng: Generator) -> Point:
    """A limit is split in two, and so is the action that pays it most. Each copy pays one of the two."""
    limit = int(rng.integers(point.constraints))
    arm = int(point.signals[1 + limit].sum(axis=0).argmax())
    grown = point.keeping_limits(np.append(np.arange(point.constraints), limit))
    grown = grown.keeping_actions(np.append(np.arange(point.actions), arm))
    grown.signals[-1, :, arm] = grown.signals[1 + limit, :, -1] = 0
    grown.limits[[limit, -1]] *= one_of(rng, 0.5, share(rng))
    return replace(grown, limits=floored(grown.limits))


def _with_copies(size: int, most: int, rng: Generator) -> Ints:
    """Every index, and then one or all of them again, as far as there is room."""
    copies = rng.permutation(size)[: one_of(rng, 1, size)]
    return np.append(np.arange(size), copies[: max(most - size, 0)])


def draw_seed(rng: Generator) -> int:
    return int(rng.integers(2**63))
