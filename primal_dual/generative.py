"""Global access: a simulator that draws next states for any state–action pair. A learner never sees P."""

import numbers
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from cmdp_lp.arrays import Sparse
from cmdp_lp.errors import InputError, shown
from cmdp_lp.matrices import real_array
from cmdp_lp.model import CMDP
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual import sampling
from primal_dual.tasks import staying_put, withheld

Sampler = Callable[[int, int, np.random.Generator], int]


class GenerativeModel:
    """`task` holds all that is known without sampling, and `queries` counts the next states drawn."""

    def __init__(self, task: CMDP, draw: Callable[[int, np.random.Generator, Listener], Sparse]) -> None:
        self.task = task
        self.queries = 0
        self._draw = draw

    @classmethod
    def from_model(cls, model: CMDP) -> "GenerativeModel":
        kernel = model.dynamics.stages[0].kernel
        return cls(withheld(model), lambda draws, rng, _: sampling.frequencies(kernel, draws, rng))

    @classmethod
    def from_function(
        cls, sample: Sampler, r: Any, c: Any, b: Any, rho: Any, gamma: Any, *, max_queries: int = 10**8
    ) -> "GenerativeModel":
        """`sample(state, action, rng)` returns the next state's index. The rest is as in `CMDP.from_arrays`.

        The function really is called for every sample, so a run that needs more than `max_queries` is refused.
        """
        shape = real_array(r, "r").shape
        if len(shape) != 2 or 0 in shape:
            raise InputError(f"r must have shape (S, A); found {shape}.")
        states, actions = shape
        task = CMDP.from_arrays(staying_put(np.arange(states).repeat(actions), states), r, c, b, rho, gamma)

        def draw(draws: int, rng: np.random.Generator, progress: Listener) -> Sparse:
            if draws * states * actions > max_queries:
                raise InputError(
                    f"N = {draws:.3g} samples for each of {states * actions:,} pairs is more than {max_queries:,} "
                    "calls of the sampling function. Set a smaller N, or raise max_queries."
                )
            estimate = sparse.lil_array((states * actions, states))
            for pair in range(states * actions):
                progress(Progress("sampling", pair / (states * actions)))
                state, action = divmod(pair, actions)
                for target, count in _counts(sample, state, action, draws, rng, states).items():
                    estimate[pair, target] = count / draws
            return estimate.tocsr()

        return cls(task, draw)

    def fresh(self) -> "GenerativeModel":
        """The same simulator, with its count at 0."""
        return GenerativeModel(self.task, self._draw)

    def frequencies(self, draws: int, rng: np.random.Generator, progress: Listener = ignore) -> Sparse:
        """(pairs, S): the share of `draws` independent next states of each pair that fell on each state."""
        estimate = self._draw(draws, rng, progress)
        self.queries += draws * estimate.shape[0]
        return estimate


def _counts(
    sample: Sampler, state: int, action: int, draws: int, rng: np.random.Generator, states: int
) -> Counter[int]:
    counts: Counter[int] = Counter()
    for _ in range(draws):
        target = sample(state, action, rng)
        if not (isinstance(target, numbers.Integral) and 0 <= target < states):
            raise InputError(
                f"State {state}, action {action}: the sampling function returned {shown(target)}, "
                f"which is not a state from 0 to {states - 1}."
            )
        counts[target] += 1
    return counts
