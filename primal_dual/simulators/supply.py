"""Next states that are drawn ahead, for a compiled loop that makes one query at each step.

The draws of one pair are independent of each other and of the loop, so it cannot tell them from fresh ones.
"""

from collections.abc import Callable

import numpy as np

from cmdp_lp.errors import InputError
from primal_dual.simulators.sources import KernelSource, Source
from primal_dual.simulators.task import Task

_DEPTH = 4096  # draws of one pair
_ENTRIES = 4_000_000  # of all pairs


class Supply:
    """A loop takes a next state of (s, a) by lowering `left[s, a]` by 1, and reading `states[s, a, left[s, a]]`.

    Where none is left it asks for a `refill`. Only what it took counts as queries, once it calls `settle`.
    """

    def __init__(self, task: Task, source: Source, rng: np.random.Generator, count: Callable[[int], None]) -> None:
        if task.horizon is not None:
            raise InputError("A supply of next states needs a model without a horizon.")
        may_draw_ahead = isinstance(source, KernelSource)  # a user's function is called only for what is needed
        depth = max(1, min(_DEPTH, _ENTRIES // task.available.size)) if may_draw_ahead else 1
        self.states = np.zeros((*task.shape, depth), np.int64)
        self.left = np.zeros(task.shape, np.int64)
        self._pairs = task.available.cumsum().reshape(task.shape) - 1
        self._source = source
        self._rng = rng
        self._count = count
        self._uncounted = 0

    def refill(self, state: int, action: int) -> None:
        depth = self.states.shape[-1]
        self.states[state, action] = self._source.next_states(0, int(self._pairs[state, action]), depth, self._rng)
        self._uncounted += depth - int(self.left[state, action])
        self.left[state, action] = depth

    def settle(self) -> None:
        taken = self._uncounted - int(self.left.sum())
        self._uncounted -= taken
        self._count(taken)
