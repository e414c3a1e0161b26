"""A point of the search: a model, a run's settings, and a value for each object that the claim quantifies over."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import sparse

from cmdp_lp import Optimum
from cmdp_lp.model.cmdp import with_kernels
from cmdp_lp.numbers.arrays import Floats, Ints
from primal_dual.settings import Settings
from verify.claims.case import Case
from verify.claims.choices import Choice, Kind, Quantifier
from verify.search.drawing import draw_kernel, one_of, share, small
from verify.search.instance import DECIMALS, Instance, Space, distributions, significant
from verify.search.shrinking import rounder_entries, rounder_rows

_STYLES = (*["best"] * 4, "worst", "optimal", "constant", "deterministic", "uniform", "random")


@dataclass(frozen=True, eq=False)
class Binding:
    """The value of one `any_…`."""

    quantifier: Quantifier
    value: Floats  # (), (d,), (S, A) or (S, A, S)

    @property
    def is_table(self) -> bool:
        """Whether its rows are distributions."""
        return self.quantifier.kind in ("policy", "model")

    @property
    def shares(self) -> Floats:
        """Where its numbers lie in their range, from 0 to 1."""
        low, high = self.quantifier.low, self.quantifier.high
        return (self.value - low) / (high - low) if high > low else 0 * self.value

    @classmethod
    def at(cls, quantifier: Quantifier, shares: Floats) -> "Binding":
        """On a grid, so that no claim divides by a difference that is only rounding."""
        low, high = quantifier.low, quantifier.high
        decimals = DECIMALS - min(0, math.floor(math.log10(high - low or 1)))
        inside = np.round(low + shares * (high - low), min(decimals, 9)).clip(low, high)
        return cls(quantifier, np.where(shares >= 1, high, np.where(shares <= 0, low, inside)))


@dataclass(frozen=True, eq=False)
class Point(Instance):
    settings: Settings = field(default_factory=Settings)
    bindings: Mapping[str, Binding] = field(default_factory=dict)

    def same_model(self, other: Instance) -> bool:
        """Arrays are never changed in place, so one that was not replaced is the same."""
        names = ("kernel", "signals", "limits", "start", "discount", "horizon", "available")
        return all(getattr(self, name) is getattr(other, name) for name in names)

    def with_value(self, name: str, value: Floats) -> Self:
        return replace(self, bindings={**self.bindings, name: replace(self.bindings[name], value=value)})

    def with_each(self, kind: Kind, change: Callable[[Floats], Floats]) -> Self:
        point = self
        for name, binding in self.bindings.items():
            if binding.quantifier.kind == kind:
                point = point.with_value(name, change(binding.value))
        return point

    def with_kernels(self, change: Callable[[Floats], Floats]) -> Self:
        return super().with_kernels(change).with_each("model", change)

    def keeping_states(self, kept: Ints, merged_into: Ints) -> Self:
        return super().keeping_states(kept, merged_into).with_each("policy", lambda policy: policy[kept])

    def keeping_actions(self, kept: Ints) -> Self:
        """What a policy gave to the other actions goes to its likeliest one."""

        def narrowed(policy: Floats) -> Floats:
            rest = policy[np.arange(self.states)[:, None], kept]
            likeliest = np.eye(rest.shape[1])[rest.argmax(axis=1)]
            return distributions(rest + likeliest * (1 - rest.sum(axis=1, keepdims=True)).clip(0))

        return super().keeping_actions(kept).with_each("policy", narrowed)

    def keeping_limits(self, kept: Ints) -> Self:
        return super().keeping_limits(kept).with_each("multipliers", lambda multipliers: multipliers[kept])


def rounder_bindings(point: Point, space: Space) -> Iterator[Point]:
    for name, binding in point.bindings.items():
        options = rounder_rows(binding.value) if binding.is_table else rounder_entries(binding.value)
        for value in options:
            if binding.quantifier.low <= value.min() and value.max() <= binding.quantifier.high:
                yield point.with_value(name, value)


class RandomChooser:
    """It gives a point's bindings, and draws those that it lacks."""

    def __init__(self, point: Point, rng: Generator) -> None:
        self._point = point
        self._rng = rng
        self._style = one_of(rng, *_STYLES)  # of most of its policies
        self.bindings = dict(point.bindings)

    def __call__(self, quantifier: Quantifier, case: Case) -> Choice:
        binding = self.bindings.pop(quantifier.name, None)
        if binding is None or binding.quantifier.kind != quantifier.kind:
            binding = self._drawn(quantifier, case)
        elif binding.quantifier != quantifier:  # its range has moved with the model
            binding = Binding.at(quantifier, binding.shares)
        self.bindings[quantifier.name] = binding
        available = self._point.available
        if quantifier.kind == "model":
            rows = binding.value.reshape(-1, self._point.states) if available is None else binding.value[available]
            return with_kernels(case.model, [sparse.csr_array(rows)])
        if quantifier.kind == "policy" and available is not None:
            return distributions((binding.value + 1e-12) * available)
        return binding.value

    def _drawn(self, quantifier: Quantifier, case: Case) -> Binding:
        """Often near an earlier one of its kind, as a bound on a change is tightest for a small change."""
        rng = self._rng
        point = self._point
        earlier = [binding for binding in self.bindings.values() if binding.quantifier.kind == quantifier.kind]
        if quantifier.kind == "model":
            base = one_of(rng, point.kernel, *(binding.value for binding in earlier))
            far = one_of(rng, draw_kernel(point.states, point.actions, rng), self._one_column(base))
            return Binding(quantifier, self._between(base, far))
        if quantifier.kind == "policy":
            if earlier and rng.random() < 0.5:
                return Binding(quantifier, self._between(earlier[-1].value, self._policy(case)))
            policy = self._policy(case)
            return Binding(quantifier, self._between(policy, self._policy(case)) if rng.random() < 0.2 else policy)
        binding = Binding.at(quantifier, self._shares(quantifier, case))
        if earlier and rng.random() < 0.3:
            return Binding.at(quantifier, earlier[-1].shares + small(rng) * (binding.shares - earlier[-1].shares))
        return binding

    def _between(self, near: Floats, far: Floats) -> Floats:
        rng = self._rng
        states = one_of(rng, np.ones(len(near)), np.ones(len(near)), np.eye(len(near))[rng.integers(len(near))])
        weights = one_of(rng, small(rng), small(rng), 1.0) * states.reshape(-1, *[1] * (near.ndim - 1))
        return distributions(near + weights * (far - near))

    def _one_column(self, table: Floats) -> Floats:
        """Every row plays one action, or leads to one state."""
        columns = table.shape[-1]
        return np.broadcast_to(np.eye(columns)[self._rng.integers(columns)], table.shape)

    def _policy(self, case: Case) -> Floats:
        rng = self._rng
        point = self._point
        uniform = np.ones((point.states, point.actions))
        signal = one_of(rng, point.signals[0], point.signals[0], one_of(rng, *point.signals))
        match one_of(rng, self._style, self._style, one_of(rng, *_STYLES)):
            case "optimal" if (optimal := optimal_policy(case)) is not None:
                return distributions(optimal)
            case "best" | "optimal":
                return self._best(signal)
            case "worst":
                return self._best(-signal)
            case "constant":
                return distributions(self._one_column(uniform))
            case "deterministic":
                return np.eye(point.actions)[rng.integers(point.actions, size=point.states)]
            case "uniform":
                return distributions(uniform)
        return distributions(rng.exponential(size=uniform.shape))

    def _best(self, signal: Floats) -> Floats:
        """Ties are broken at random. Where it never goes, it may play as badly as it can."""
        point = self._point
        noise = 1e-4 * np.abs(signal).max() * self._rng.random(signal.shape)
        best, worst = point.best_policies(np.array([signal + noise, -signal]))
        is_unvisited = (point.visits(best) < 1e-9) & (self._rng.random() < 0.75)
        return np.array(np.where(is_unvisited[:, None], worst, best))

    def _shares(self, quantifier: Quantifier, case: Case) -> Floats:
        """At times those of a quantity of the optimum, since premises compare with these."""
        rng = self._rng
        is_number = quantifier.kind == "number"
        if self._point.constraints and rng.random() < 0.3 and isinstance(optimum := case.answer, Optimum):
            prices = optimum.multipliers
            known = one_of(rng, prices.sum(), prices.max(), optimum.slater.value) if is_number else prices
            factor = significant(one_of(rng, 1.0, 2.0, 0.5, 1 + small(rng), 1 - small(rng), 3 * rng.random()), 6)
            return Binding(quantifier, np.array(known, float) * factor).shares
        if is_number:
            return np.array(share(rng))
        apart = np.array([share(rng) for _ in self._point.limits])
        return one_of(rng, apart, share(rng) * apart.round(), np.full(len(apart), share(rng)))


def known_optimum(case: Case) -> Optimum | None:
    """Only if it has been solved for already."""
    answer = vars(case).get("answer", case.given_answer)
    return answer if isinstance(answer, Optimum) else None


def optimal_policy(case: Case) -> Floats | None:
    """(S, A), if it is known. With a horizon it is the mean over the steps."""
    if (optimum := known_optimum(case)) is None:
        return None
    policy = np.asarray(optimum.policy)
    return policy.mean(axis=0) if case.model.horizon else policy
