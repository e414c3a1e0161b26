"""Small feasible models, each aimed at one way in which solvers go wrong. Every action exists in every state."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import numpy as np

from cmdp_lp import CMDP, load, solve
from cmdp_lp.results import ExactOptimum


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """`value`, `multipliers` (those of least sum) and `slater` are exact, and proved in rational arithmetic."""

    name: str
    model: CMDP
    awkward: bool

    @cached_property
    def _exact(self) -> ExactOptimum:
        exact = solve(self.model, exact=True).exact
        assert exact is not None
        return exact

    @property
    def value(self) -> Fraction:
        return self._exact.value

    @property
    def multipliers(self) -> tuple[Fraction, ...]:
        return self._exact.multipliers

    @cached_property
    def slater(self) -> Fraction | None:
        return solve(self.model, exact=True).slater.exact

    def __repr__(self) -> str:
        return self.name


def _bandit(rewards: Any, signals: Any, limits: Any, discount: float = 0.5) -> CMDP:
    costs = None if signals is None else np.array(signals, float)[:, None]
    return CMDP.from_arrays(np.ones((1, len(rewards), 1)), [rewards], costs, limits, [1], discount)


def _moving(targets: Any, rewards: Any, signals: Any, limits: Any, discount: float) -> CMDP:
    """Action a leads from state s to targets[s][a]; the start is state 0."""
    states = np.identity(len(targets))
    return CMDP.from_arrays(states[np.array(targets)], rewards, signals, limits, states[0], discount)


def _rare_failure() -> CMDP:
    kernel = [[[1 - 1e-9, 1e-9], [1, 0]], [[0, 1], [0, 1]]]
    return CMDP.from_arrays(kernel, [[1, 0.5], [0, 0]], [[0, 0], [-1, -1]], [-4e-8], [1, 0], 0.9)


def _corridor(length: int) -> CMDP:
    targets = [[state, min(state + 1, length - 1)] for state in range(length)]
    signal = np.zeros((length, 2))
    signal[-1] = 1
    return _moving(targets, [[0.1, 0]] * length, signal, [2], 0.95)


@cache
def _problems() -> list[Problem]:
    plain = {
        "must-randomise": _bandit([1, 0], [[0, 1]], [1]),
        "no-constraints": _bandit([0.2, 1, 0.5], None, None),
        "slack-constraint": _bandit([1, 0], [[1, 0.5]], [0.5]),
        "two-constraints-bind": _bandit([1, 0, 0], [[0, 1, 0], [0, 0, 1]], [0.5, 0.25]),
        "large-multiplier": _bandit([1, 0], [[0, 0.2]], [0.2]),
        "negative-rewards": _bandit([-1, -3], [[-2, -1]], [-3]),
        "discount-zero": _bandit([1, 0], [[0, 1]], [0.3], 0),
        "stay-or-leave": _moving([[0, 1], [1, 1]], [[1, 0], [0, 0]], [[0, 0], [1, 1]], [4.5], 0.9),
        "gridworld": load("example:gridworld"),
        "garnet-1": load("example:garnet,states=8,actions=3,constraints=1,seed=1"),
        "garnet-3": load("example:garnet,states=12,actions=4,constraints=3,seed=2"),
    }
    awkward = {
        "no-margin": _bandit([1, 0], [[0, 1]], [2]),
        "duplicate-constraints": _bandit([1, 0], [[0, 1], [0, 1]], [1, 1]),
        "equality": _bandit([1, 0, 0.3], [[0, 1, 0.5], [0, -1, -0.5]], [0.5, -0.5]),
        "tied-actions": _bandit([0.3, 0.1 + 0.2, 0], [[0, 0, 1]], [1]),
        "all-rewards-zero": _bandit([0, 0], [[0, 1]], [1]),
        "tiny-constraint": _bandit([1, 0], [[0, 1e-10]], [1e-10]),
        "huge-penalty": _bandit([1, 0, -1e9], [[0, 1, 1]], [1]),
        "discount-near-one": _bandit([1, 0], [[0, 1]], [2500], 0.9999),
        "unreachable-jackpot": _moving([[0, 0], [1, 0]], [[1, 0], [1e9, 0]], [[0, 1], [1, 1]], [5], 0.9),
        "cycle": _moving([[1, 1], [2, 2], [0, 0]], [[1, 0], [0.5, 0], [0.2, 0]], [[0, 1]] * 3, [5], 0.9),
        "corridor": _corridor(30),
        "rare-failure": _rare_failure(),
    }
    return [Problem(name, model, name in awkward) for name, model in (plain | awkward).items()]


def suite(awkward: bool = True) -> list[Problem]:
    """To parametrise a test with. All maximise, subject to ≥, so `model.to_arrays()` keeps the signs.

    >>> problem = verify.testing.suite()[0]
    >>> problem.name, problem.value
    ('must-randomise', Fraction(1, 1))
    """
    return [problem for problem in _problems() if awkward or not problem.awkward]
