"""A small model as plain arrays, which are quick to change, and the sizes that a search may use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.numbers.arrays import Bools, Floats, Ints

DECIMALS = 6  # of what is drawn: exact arithmetic stays quick, and two numbers differ by far more than rounding
_FINEST = 14  # decimals that a sum of probabilities still has right

_Index: TypeAlias = int | slice


@dataclass(frozen=True)
class Space:
    """Each pair is the least and the most."""

    states: tuple[int, int] = (1, 12)
    actions: tuple[int, int] = (2, 6)
    constraints: tuple[int, int] = (1, 6)
    discount: tuple[float, float] | None = (0.0, 0.999)  # None if every model has a horizon
    horizons: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Instance:
    """Maximise the first signal, subject to each other one's value being at least its limit.

    A subclass may carry more. If that is by state, action or limit, it overrides the methods that change those.
    """

    kernel: Floats  # (S, A, S)
    signals: Floats  # (1 + d, S, A)
    limits: Floats  # (d,), on the totals
    start: Floats  # (S,)
    discount: float  # 1 with a horizon
    horizon: int | None = None
    available: Bools | None = None  # (S, A); None if every state has every action

    @property
    def states(self) -> int:
        return len(self.kernel)

    @property
    def actions(self) -> int:
        return int(self.kernel.shape[1])

    @property
    def constraints(self) -> int:
        return len(self.limits)

    @property
    def mass(self) -> float:
        return self.horizon or 1 / (1 - self.discount)

    def model(self) -> CMDP:
        c, b = (self.signals[1:], self.limits) if self.constraints else (None, None)
        discount = 0.0 if self.horizon else self.discount
        model = CMDP.from_arrays(
            self.kernel, self.signals[0], c, b, self.start, discount, axes="SAS", available=self.available
        )
        return model.with_problem(discount=self.discount, horizon=self.horizon) if self.horizon else model

    def with_kernels(self, change: Callable[[Floats], Floats]) -> Self:
        return replace(self, kernel=change(self.kernel))

    def keeping_states(self, kept: Ints, merged_into: Ints) -> Self:
        """What led to state s now leads to the new state `merged_into[s]`. One that is kept twice is copied."""
        merge = np.eye(len(kept))[merged_into]
        return replace(
            self.with_kernels(lambda kernel: distributions(kernel[kept] @ merge, _FINEST)),
            signals=self.signals[:, kept],
            start=distributions(self.start @ merge, _FINEST),
            available=None if self.available is None else self.available[kept],
        )

    def keeping_actions(self, kept: Ints) -> Self:
        """`kept` is (A′,), or (S, A′) if each state keeps other actions."""
        states = np.arange(self.states)[:, None]
        available = None
        if self.available is not None:
            available = self.available[states, kept]
            available[:, 0] |= ~available.any(axis=1)
        narrowed = self.with_kernels(lambda kernel: kernel[states, kept])
        return replace(narrowed, signals=self.signals[:, states, kept], available=available)

    def keeping_limits(self, kept: Ints) -> Self:
        return replace(self, signals=self.signals[np.append(0, 1 + kept)], limits=self.limits[kept])

    def scaled(self, factors: Floats) -> Self:
        """Each signal, with its limit."""
        signals = tidy(self.signals * factors[:, None, None])
        return replace(self, signals=signals, limits=tidy(self.limits * factors[1:]))

    def lasting(self, discount: float, horizon: int | None = None) -> Self:
        """With the same limits per step."""
        changed = replace(self, discount=discount, horizon=horizon)
        return replace(changed, limits=tidy(self.limits * changed.mass / self.mass))

    def visits(self, policy: Floats) -> Floats:
        """(S,), of a stationary policy (S, A). This and what follows only guide a search, and prove nothing."""
        moves = self.discount * np.einsum("sa,sat->st", policy, self.kernel)
        if not self.horizon:
            return np.linalg.solve(np.eye(self.states) - moves.T, self.start)
        visits = step = self.start
        for _ in range(self.horizon - 1):
            step = step @ moves
            visits = visits + step
        return visits

    def values(self, policy: Floats) -> Floats:
        """(1 + d,)"""
        totals: Floats = np.einsum("s,sa,ksa->k", self.visits(policy), policy, self.signals)
        return totals

    def greatest_values(self) -> Floats:
        """(d,): the most that each limited signal can reach alone."""
        return np.array([self.values(policy)[1:] for policy in self.best_policies(self.signals[1:])]).diagonal()

    def best_policies(self, payoffs: Floats) -> Floats:
        """(K, S, A): for each of `payoffs` (K, S, A), a deterministic policy, by policy iteration.

        With a horizon they are those of the discount with the same mass.
        """
        discount = 1 - 1 / self.mass
        barred = 0.0 if self.available is None else np.where(self.available, 0.0, -np.inf)
        states = np.arange(self.states)
        choice = (payoffs + barred).argmax(axis=2)
        for _ in range(self.states + 2):
            paid = np.take_along_axis(payoffs, choice[..., None], axis=2)
            values = np.linalg.solve(np.eye(self.states) - discount * self.kernel[states, choice], paid)[..., 0]
            action_values = payoffs + barred + discount * np.einsum("sat,kt->ksa", self.kernel, values)
            improves = action_values.max(axis=2) > values + 1e-9 * np.abs(values).max(axis=1, keepdims=True)
            if not improves.any():
                break
            choice = np.where(improves, action_values.argmax(axis=2), choice)
        policies: Floats = np.eye(self.actions)[choice]
        return policies


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def tidy(array: Floats) -> Floats:
    """Without the error of a sum or a product, so that 0.1 + 0.2 is 0.3 again."""
    scale = 10.0 ** (13 - np.ceil(np.log10(np.maximum(np.abs(array), 1e-9))))
    tidied: Floats = np.round(array * scale) / scale
    return tidied


def floored(limits: Floats, decimals: int = DECIMALS) -> Floats:
    """Rounded down, so that they can still be met."""
    return np.asarray(np.floor(limits * 10**decimals + 1e-6) / 10**decimals)


def distributions(weights: Floats, decimals: int = DECIMALS) -> Floats:
    """Along the last axis, with decimals that sum to exactly 1."""
    ends = np.round(weights.cumsum(axis=-1) / weights.sum(axis=-1, keepdims=True) * 10**decimals)
    rows: Floats = np.diff(ends, axis=-1, prepend=0) / 10**decimals
    return rows


def with_entry(array: Floats, place: _Index | tuple[_Index, ...], value: float | Floats) -> Floats:
    changed = array.copy()
    changed[place] = value
    return changed
