"""Global access: a simulator that draws next states for any state–action pair. A learner never sees P."""

import numbers
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cmdp_lp.errors import InputError, shown
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.model.cmdp import CMDP, require_model, with_kernels
from cmdp_lp.model.matrices import real_array
from cmdp_lp.numbers.arrays import Floats, Ints, Sparse
from cmdp_lp.progress import Listener, ignore
from primal_dual.simulators.sources import FunctionSource, KernelSource, Sampler, Source
from primal_dual.simulators.task import LearnerError, Task, outline, staying_put

_STEPS_AT_ONCE = 2**25  # in one compiled call, during which Ctrl-C has to wait
_ROLLOUTS_AT_ONCE = 2**18


class BudgetSpent(BaseException):
    """Ends a run at its last iterate. Like GeneratorExit, it passes a learner's own `except Exception`."""


class Transition(NamedTuple):
    """What a query gives."""

    next_state: int
    signals: Floats  # the objective's and then each constraint's, in the task's units


class GenerativeModel:
    """`task` holds all that is known without sampling, and `queries` counts the next states drawn.

    States and actions are positions in `task.states` and `task.actions`.
    """

    queries: int = 0

    def __init__(self, task: Task, source: Source) -> None:
        self.task = task
        self.progress: Listener = ignore
        self._source = source
        self._is_online = False
        self._budget: int | None = None  # of queries
        self._streams: Counter[str] = Counter()  # the generator's state before each call of `_tallies` that drew

    @classmethod
    def from_model(cls, model: CMDP) -> "GenerativeModel":
        """Sample a model's own kernel.

        >>> simulator = primal_dual.GenerativeModel.from_model(cmdp_lp.load("example:stay-or-leave"))
        >>> simulator.query(0, 1, np.random.default_rng(0)).next_state
        1
        """
        require_model(model)
        if model.horizon is None and model.exact_discount == 1:
            raise InputError("A simulator needs a model with a discount below 1, or with a horizon.")
        return cls(Task(model), KernelSource(model))

    @classmethod
    def from_function(
        cls,
        sample: Sampler,
        r: ArrayLike,
        c: ArrayLike,
        b: ArrayLike,
        rho: ArrayLike,
        gamma: float,
        *,
        horizon: int | None = None,
        max_queries: int = 10**8,
    ) -> "GenerativeModel":
        """`sample(state, action, rng)` returns the next state's index. The rest is as in `CMDP.from_arrays`.

        The function really is called for every sample, so a run that needs more than `max_queries` is refused.

        >>> r, c = [[1, 1], [0, 0]], [[0, 0], [1, 1]]
        >>> go_to = lambda state, action, rng: action
        >>> simulator = primal_dual.GenerativeModel.from_function(go_to, r, c, b=[0.4], rho=[1, 0], gamma=0.5)
        >>> primal_dual.learn(simulator, "plug-in", parameters={"N": 10}).queries
        40
        """
        shape = real_array(r, "r").shape
        if len(shape) != 2 or 0 in shape:
            raise InputError(f"r must have shape (S, A); found {shape}.")
        states, actions = shape
        kernel = staying_put(np.arange(states).repeat(actions), states, 1.0)
        task = CMDP.from_arrays(kernel, r, c, b, rho, gamma if horizon is None else 0)
        if horizon is not None:
            task = task.with_problem(discount=gamma, horizon=horizon)
        return cls(Task(task), FunctionSource(sample, task, whole(max_queries, "max_queries")))

    def actions(self, state: int, step: int = 0) -> list[int]:
        """Those that exist in `state`. `step` matters only where there is a horizon."""
        return self._choices(state, step)[1]

    def query(self, state: int, action: int, rng: np.random.Generator, step: int = 0) -> Transition:
        self._require_global_access()
        return self._move(state, action, rng, step)

    def frequencies(self, draws: int, rng: np.random.Generator) -> Sparse:
        """(S·A, S): in row s·A + a, the share of `draws` next states of that pair that fell on each state.

        The row of an action that does not exist is empty.
        """
        model = outline(self.task)
        if len(model.dynamics.stages) > 1:
            raise LearnerError(
                "This model changes with time, so it has a kernel for each step: use empirical_model."
            )
        stage = model.posed.steps[0]
        estimate = self._frequencies(0, draws, rng).tocoo()
        rows = (stage.pair_state * len(model.actions) + stage.pair_action)[estimate.row]
        shape = len(model.states) * len(model.actions), len(model.states)
        return sparse.csr_array((estimate.data, (rows, estimate.col)), shape=shape)

    def empirical_model(self, draws: int, rng: np.random.Generator) -> CMDP:
        """The model whose kernel has the frequencies of `draws` next states of each pair, in the model's units."""
        model = outline(self.task)
        steps = range(min(len(model.dynamics.stages), len(model.posed.steps)))
        return with_kernels(model, [self._frequencies(step, draws, rng) for step in steps])

    def _require_global_access(self) -> None:
        if self._is_online:
            raise LearnerError("This learner declares online access, so it can only play episodes from the start.")

    def _count(self, queries: int) -> None:
        self.queries += queries
        if self._budget is not None and self.queries > self._budget:
            raise BudgetSpent

    def _move(self, state: int, action: int, rng: np.random.Generator, step: int) -> Transition:
        first, actions = self._choices(state, step)
        if not isinstance(action, numbers.Integral) or action not in actions:
            raise LearnerError(f"State {state} has no action {shown(action)}: its actions are {shown(actions)}.")
        return self._play(step if self.task.horizon else 0, first + actions.index(action), rng)

    def _play(self, step: int, pair: int, rng: np.random.Generator) -> Transition:
        target = self._source.next_states(step, pair, 1, rng).item()
        self._count(1)
        return Transition(target, self.task.step_payoffs[step][pair])

    def _frequencies(self, step: int, draws: int, rng: np.random.Generator) -> Sparse:
        """(pairs, S), for the pairs that exist at that step."""
        self._require_global_access()
        draws = whole(draws, "The number of draws", 1)
        pairs = len(self.task.step_payoffs[step])
        estimate = self._source.tallies(step, np.full(pairs, float(draws)), rng, self.progress)
        estimate.data /= float(draws)
        self._count(draws * pairs)
        return estimate

    def _tallies(self, step: int, draws: Floats, rng: np.random.Generator) -> Sparse:
        """(pairs, S): the counts of next states, in each pair's own number of `draws`."""
        self._require_global_access()
        before = str(rng.bit_generator.state)
        counts = self._source.tallies(step, draws, rng, ignore)
        self._streams[before] += before != str(rng.bit_generator.state)
        self._count(int(draws.sum()))
        return counts

    def _rollout_sums(
        self, policy: Floats, pairs: Ints, counts: Ints, length: int, payoffs: Floats, rng: np.random.Generator
    ) -> Floats:
        """Σ_{t < length} γ^t payoffs, summed over counts[i] rollouts of `policy` that start with pairs[i]."""
        self._require_global_access()
        ends = np.cumsum(counts)
        totals = np.zeros((len(pairs), payoffs.shape[1]))
        batch = max(1, min(_ROLLOUTS_AT_ONCE, _STEPS_AT_ONCE // length))
        for low in range(0, ends[-1], batch):
            origins = ends.searchsorted(np.arange(low, min(low + batch, ends[-1])), "right")
            sums = self._source.discounted_sums(policy, pairs[origins], length, payoffs, rng)
            totals += np.array([np.bincount(origins, column, len(pairs)) for column in sums.T]).T
            self._count(len(origins) * length)
        return totals

    def _choices(self, state: int, step: int) -> tuple[int, list[int]]:
        """The first pair of a state, and its actions."""
        task = self.task
        if not (isinstance(state, numbers.Integral) and 0 <= state < len(task.states)):
            raise LearnerError(f"{shown(state)} is not a state from 0 to {len(task.states) - 1}.")
        if task.horizon and not (isinstance(step, numbers.Integral) and 0 <= step < task.horizon):
            raise LearnerError(f"{shown(step)} is not a step from 0 to {task.horizon - 1}.")
        stage = task.decisions.steps[step if task.horizon else 0]
        low, high = stage.first_pair[state : state + 2].tolist()
        return low, stage.pair_action[low:high].tolist()


def layout_of(source: CMDP | GenerativeModel) -> CMDP:
    return source if isinstance(source, CMDP) else outline(source.task)
