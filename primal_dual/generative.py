"""Global access: a simulator that draws next states for any state–action pair. A learner never sees P."""

import numbers
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cmdp_lp.arrays import Floats, Ints, Sparse, freeze
from cmdp_lp.errors import InputError, shown
from cmdp_lp.matrices import real_array
from cmdp_lp.model import CMDP
from cmdp_lp.numerals import whole
from cmdp_lp.progress import Listener, ignore
from primal_dual.sources import FunctionSource, KernelSource, Sampler, Source
from primal_dual.tasks import staying_put, withheld

_STEPS_AT_ONCE = 2**25  # in one compiled call, during which Ctrl-C has to wait
_ROLLOUTS_AT_ONCE = 2**18


class AccessError(InputError):
    """A query that the simulator's kind of access does not allow."""


class Transition(NamedTuple):
    next_state: int
    signals: Floats  # the objective's and then each constraint's, in the model's units


class GenerativeModel:
    """`task` holds all that is known without sampling, and `queries` counts the next states drawn.

    States and actions are positions in `task.states` and `task.actions`.
    """

    def __init__(self, task: CMDP, source: Source) -> None:
        self.task = task
        self.queries = 0
        self._source = source

    @classmethod
    def from_model(cls, model: CMDP) -> "GenerativeModel":
        if model.horizon is None and model.exact_discount == 1:
            raise InputError("A simulator needs a model with a discount below 1, or with a horizon.")
        return cls(withheld(model), KernelSource(model))

    @classmethod
    def from_function(
        cls,
        sample: Sampler,
        r: Any,
        c: Any,
        b: Any,
        rho: Any,
        gamma: Any,
        *,
        horizon: int | None = None,
        max_queries: int = 10**8,
    ) -> "GenerativeModel":
        """`sample(state, action, rng)` returns the next state's index. The rest is as in `CMDP.from_arrays`.

        The function really is called for every sample, so a run that needs more than `max_queries` is refused.
        """
        shape = real_array(r, "r").shape
        if len(shape) != 2 or 0 in shape:
            raise InputError(f"r must have shape (S, A); found {shape}.")
        states, actions = shape
        kernel = staying_put(np.arange(states).repeat(actions), states)
        task = CMDP.from_arrays(kernel, r, c, b, rho, gamma if horizon is None else 0)
        if horizon is not None:
            task = task.with_problem(discount=gamma, horizon=horizon)
        return cls(task, FunctionSource(sample, task, whole(max_queries, "max_queries")))

    def fresh(self) -> "GenerativeModel":
        """The same simulator, with its count at 0."""
        return GenerativeModel(self.task, self._source)

    def actions(self, state: int, step: int = 0) -> list[int]:
        """Those that exist in `state`. `step` matters only where there is a horizon."""
        return self._choices(state, step)[1]

    def query(self, state: int, action: int, rng: np.random.Generator, step: int = 0) -> Transition:
        first, actions = self._choices(state, step)
        if not isinstance(action, numbers.Integral) or action not in actions:
            raise AccessError(f"State {state} has no action {shown(action)}: its actions are {shown(actions)}.")
        pair, stage = first + actions.index(action), step if self.task.horizon else 0
        target = self._source.next_state(stage, pair, rng)
        self.queries += 1
        return Transition(target, self._signals[stage][pair])

    def frequencies(self, draws: int, rng: np.random.Generator, progress: Listener = ignore) -> Sparse:
        """(pairs, S): the share of `draws` independent next states of each pair that fell on each state."""
        self._require_stationary()
        estimate = self._source.frequencies(draws, rng, progress)
        self.queries += draws * estimate.shape[0]
        return estimate

    def _require_stationary(self) -> None:
        if len(self.task.dynamics.stages) > 1:
            raise AccessError("This model changes with time, so it must be queried one step at a time.")

    def _choices(self, state: int, step: int) -> tuple[int, list[int]]:
        """The first pair of a state, and its actions."""
        task = self.task
        if not (isinstance(state, numbers.Integral) and 0 <= state < len(task.states)):
            raise AccessError(f"{shown(state)} is not a state from 0 to {len(task.states) - 1}.")
        if task.horizon and not (isinstance(step, numbers.Integral) and 0 <= step < task.horizon):
            raise AccessError(f"{shown(step)} is not a step from 0 to {task.horizon - 1}.")
        stages = task.dynamics.stages
        stage = stages[step if len(stages) > 1 else 0]
        low, high = stage.first_pair[state : state + 2].tolist()
        return low, stage.pair_action[low:high].tolist()

    @cached_property
    def _signals(self) -> list[Floats]:
        tables = {stage: self.task.payoffs(stage) * self.task.signs for stage in set(self.task.steps)}
        freeze(*tables.values())
        return [tables[stage] for stage in self.task.steps]


def require_queries(simulator: GenerativeModel, queries: int, advice: str) -> None:
    """Refuse, before it starts, a run that would make too many queries one by one."""
    simulator._source.require(queries, advice)


def rollout_sums(
    simulator: GenerativeModel,
    policy: Floats,
    pairs: Ints,
    counts: Ints,
    length: int,
    payoffs: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Σ_{t < length} γ^t payoffs, summed over counts[i] rollouts that start with pairs[i] and follow `policy`."""
    simulator._require_stationary()
    ends, totals = np.cumsum(counts), np.zeros((len(pairs), payoffs.shape[1]))
    batch = max(1, min(_ROLLOUTS_AT_ONCE, _STEPS_AT_ONCE // length))
    for low in range(0, ends[-1], batch):
        origins = ends.searchsorted(np.arange(low, min(low + batch, ends[-1])), "right")
        sums = simulator._source.discounted_sums(policy, pairs[origins], length, payoffs, rng)
        totals += np.array([np.bincount(origins, column, len(pairs)) for column in sums.T]).T
        simulator.queries += len(origins) * length
    return totals
