"""Steps that many learners share."""

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from primal_dual.simulators.task import Task

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Softmax:
    """A `policy` over the actions that exist, uniform at first. It is kept as logits, so that none is lost."""

    def __init__(self, task: Task) -> None:
        self._logits: Floats = np.where(task.available, 0.0, -np.inf)
        self._ones = np.ones((task.shape[-1], 1))  # on a small table, a product with it is quicker than `sum`
        self.step(np.zeros(task.shape))

    @property
    def log_policy(self) -> Floats:
        logarithms: Floats = self._logits - np.log(self._totals)
        return logarithms

    def step(self, gain: Floats) -> None:
        """π ∝ π·exp(gain). The greatest logit of each state stays at 0, so that they lose no digits."""
        logits = self._logits + gain
        self._logits = logits - np.maximum.reduce(logits, axis=-1, keepdims=True)
        weights = np.exp(self._logits)
        self._totals = weights.dot(self._ones)
        self.policy: Floats = weights / self._totals


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """By Numba, with a cache on disk. Numba is slow to load, so that waits for the first call."""

    @cache
    def dispatcher() -> Callable[Arguments, Result]:
        from cmdp_lp.linalg import compiled as compiler

        return compiler.compiled(function)

    @wraps(function)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        return dispatcher()(*arguments, **named)

    return call
