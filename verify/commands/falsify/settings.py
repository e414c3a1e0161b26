"""The settings of a run, drawn, moved and rounded within their ranges. A positive range has a log scale."""

import math
from collections.abc import Iterator
from dataclasses import replace

from numpy.random import Generator

from primal_dual.settings import Settings
from verify.claims.claim import SearchSpace
from verify.search.drawing import one_of
from verify.search.instance import significant
from verify.search.shrinking import rounder_numbers


def draw_settings(runs: SearchSpace, rng: Generator) -> Settings:
    def drawn(low: float, high: float) -> float:
        value = math.exp(rng.uniform(math.log(low), math.log(high))) if low > 0 else rng.uniform(low, high)
        return _within(value, low, high)

    return Settings(
        epsilon=drawn(*runs.epsilons),
        setting=one_of(rng, *runs.settings),
        recipe=one_of(rng, *runs.recipes),
        delta=runs.delta,
        known_model=runs.known_model,
        parameters={name: drawn(*ends) for name, ends in runs.ranges.items()} | dict(runs.fixed),
    )


def moved_settings(settings: Settings, runs: SearchSpace, step: float, rng: Generator) -> Settings:
    """With ε or one parameter moved."""

    def moved(value: float, low: float, high: float) -> float:
        return _within(value * math.exp(step) if low > 0 else value + step * (high - low), low, high)

    name = one_of(rng, None, *runs.ranges)
    if name is None:
        return replace(settings, epsilon=moved(settings.epsilon, *runs.epsilons))
    return settings.with_parameters(**{name: moved(settings.parameters[name], *runs.ranges[name])})


def rounder_settings(settings: Settings, runs: SearchSpace) -> Iterator[Settings]:
    for epsilon in _rounder(settings.epsilon, *runs.epsilons):
        yield replace(settings, epsilon=epsilon)
    for name, ends in runs.ranges.items():
        for value in _rounder(settings.parameters[name], *ends):
            yield settings.with_parameters(**{name: value})


def _within(value: float, low: float, high: float) -> float:
    """A range of whole numbers gives whole numbers."""
    rounded = round(value) if isinstance(low, int) and isinstance(high, int) else significant(value, 4)
    return min(max(rounded, low), high)


def _rounder(value: float, low: float, high: float) -> list[float]:
    """0.1 is the plainest, as it is the default ε."""
    if value == 0.1:
        return []
    plainest = [0.1] if isinstance(value, float) else []
    return [type(value)(each) for each in plainest + rounder_numbers(value) if low <= each <= high]
