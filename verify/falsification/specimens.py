"""A small model with a run's settings, and the three things a search does to it: draw, vary and simplify."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.arrays import Floats
from verify.claims.claim import Search

_DISCOUNTS = (0.0, 0.5, 0.8, 0.9)
_EPSILONS = (0.05, 1.0)
_LEAST_LIMIT = 1e-4  # the thesis asks for b > 0


@dataclass(frozen=True, eq=False)
class Specimen:
    weights: Floats  # (S, A, S): P, before its rows are divided by their sums; the start is state 0
    signals: Floats  # (1 + d, S, A), in [0, 1]
    limits: Floats  # (d,), per step
    discount: float
    horizon: int | None
    epsilon: float
    setting: str
    recipe: str
    parameters: dict[str, Any]

    def model(self) -> CMDP:
        kernel = self.weights / self.weights.sum(axis=2, keepdims=True)
        limits = [_rounded(limit * (self.horizon or 1 / (1 - self.discount)), 12) for limit in self.limits]
        c, b = (self.signals[1:], limits) if limits else (None, None)
        model = CMDP.from_arrays(kernel, self.signals[0], c, b, np.eye(len(kernel))[0], self.discount)
        return model.with_problem(horizon=self.horizon) if self.horizon else model


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> Any:
    value = math.exp(rng.uniform(math.log(low), math.log(high)))
    return round(value) if isinstance(low, int) and isinstance(high, int) else _rounded(value, 4)


def draw(search: Search, rng: np.random.Generator) -> Specimen:
    """Signals get scales of their own, as a small signal has a large multiplier."""
    states, actions, d = (
        int(rng.choice([1, 1, 2, 3])),
        int(rng.integers(2, 4)),
        int(rng.choice(search.constraints)),
    )
    weights = rng.random((states, actions, states)) * (rng.random((states, actions, states)) < 0.6)
    weights[..., 0] += weights.sum(axis=2) == 0
    scales = np.where(rng.random(1 + d) < 0.5, 1.0, 10 ** rng.uniform(-2, 0, 1 + d))
    signals = rng.random((1 + d, states, actions)) ** rng.choice([1, 3]) * scales[:, None, None]
    if d > 1 and rng.random() < 0.3:
        signals[2:] = signals[1]
    blend = rng.dirichlet(np.ones(actions))
    limits = (signals[1:].mean(axis=1) @ blend) * rng.choice([1.0, rng.uniform(0.5, 1)])
    if rng.random() < 0.2:  # just beyond what the best-paid action gives, where a small gradient can be lost
        limits = signals[1:].mean(axis=1)[:, signals[0].mean(axis=0).argmax()] + 10 ** rng.uniform(-3.5, -1)
    return Specimen(
        weights,
        signals,
        limits.clip(_LEAST_LIMIT, 1),
        float(rng.choice(_DISCOUNTS)),
        int(rng.choice(search.horizons)) if search.horizons else None,
        _log_uniform(*_EPSILONS, rng),
        str(rng.choice(search.settings)),
        str(rng.choice(search.recipes)),
        {name: _log_uniform(*ends, rng) for name, ends in search.ranges.items()},
    )


def first(search: Search, rng: np.random.Generator) -> Specimen:
    """The bandit that the search names, for a claim whose runs are too long to try many models."""
    specimen = draw(search, rng)
    if search.first is None:
        return specimen
    r, c, b = search.first
    tables = np.ones((1, len(r), 1)), np.array([[r], [c]], float), np.array([b])
    return replace(specimen, weights=tables[0], signals=tables[1], limits=tables[2], discount=0.0)


def vary(specimen: Specimen, search: Search, rng: np.random.Generator) -> Specimen:
    """One change, of a size drawn from fine to coarse."""
    step = 10 ** rng.uniform(-2, 0) * rng.standard_normal()
    weights, signals, limits = specimen.weights.copy(), specimen.signals.copy(), specimen.limits.copy()
    signal = int(rng.integers(len(signals)))
    match rng.choice(["entry", "entry", "scale", "limit", "limit", "kernel", "setting", "setting"]):
        case "entry":
            signals[signal].flat[rng.integers(signals[signal].size)] += step * signals[signal].max()
        case "scale":
            signals[signal] *= math.exp(step)
            limits[signal - 1 : signal] *= math.exp(step)
        case "limit" if len(limits):
            chosen = slice(None) if rng.random() < 0.3 else rng.integers(len(limits))
            limits[chosen] += step * np.ptp(signals[1:], axis=(1, 2))[chosen]
        case "kernel" if len(weights) > 1:
            weights.flat[rng.integers(weights.size)] += abs(step)
        case _:
            name = str(rng.choice(["", *search.ranges]))
            low, high = search.ranges.get(name, _EPSILONS)
            value = min(max(specimen.parameters.get(name, specimen.epsilon) * math.exp(step), low), high)
            value = round(value) if isinstance(low, int) and isinstance(high, int) else _rounded(value, 4)
            if name:
                return replace(specimen, parameters=specimen.parameters | {name: value})
            return replace(specimen, epsilon=value)
    return replace(specimen, weights=weights, signals=signals.clip(0, 1), limits=limits.clip(_LEAST_LIMIT, 1))


def simpler(specimen: Specimen) -> Iterator[Specimen]:
    """Each is smaller or rounder than `specimen`, so that following them ends. The boldest come first."""
    weights, signals, limits = specimen.weights, specimen.signals, specimen.limits
    for state in range(len(weights)) if len(weights) > 1 else ():
        kept = np.delete(np.delete(weights, state, 0), state, 2)
        kept[..., 0] += kept.sum(axis=2) == 0
        yield replace(specimen, weights=kept, signals=np.delete(signals, state, 1))
    for index in range(len(limits)):
        yield replace(specimen, signals=np.delete(signals, 1 + index, 0), limits=np.delete(limits, index))
    for action in range(weights.shape[1]) if weights.shape[1] > 1 else ():
        yield replace(specimen, weights=np.delete(weights, action, 1), signals=np.delete(signals, action, 2))
    yield from (replace(specimen, discount=discount) for discount in _DISCOUNTS if discount < specimen.discount)
    yield from (replace(specimen, horizon=horizon) for horizon in range(1, specimen.horizon or 0))
    for pair in np.ndindex(weights.shape[:2]):
        row = weights[pair] / weights[pair].sum()
        if row.max() < 1 or weights[pair].max() != 1:
            yield replace(specimen, weights=_with(weights, pair, np.arange(len(row)) == row.argmax()))
        if (weights[pair] != weights[pair].round()).any():
            yield replace(specimen, weights=_with(weights, pair, np.diff((10 * row.cumsum()).round(), prepend=0)))
    for place in np.ndindex(signals.shape):
        yield from (
            replace(specimen, signals=_with(signals, place, each))
            for each in _rounder(float(signals[place]), 0, 1)
        )
    for index, limit in enumerate(limits):
        yield from (replace(specimen, limits=_with(limits, index, each)) for each in _rounder(limit, 0.5))
    yield from (replace(specimen, epsilon=each) for each in _rounder(specimen.epsilon, 0.1, 0.5))
    for name, value in specimen.parameters.items():
        yield from (
            replace(specimen, parameters=specimen.parameters | {name: type(value)(each)})
            for each in _rounder(value, *[0.1] * isinstance(value, float))
        )


def _with(array: Floats, place: Any, value: Any) -> Floats:
    changed = array.copy()
    changed[place] = value
    return changed


def _rounder(value: float, *plainest: float) -> list[float]:
    if value in plainest:
        return []
    shorter = [_rounded(value, digits) for digits in (1, 2, 3, 4)]
    return [*plainest, *dict.fromkeys(each for each in shorter if each != value)]
