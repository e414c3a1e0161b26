"""What a learner is handed for one run: a generative model, action values, episodes, and a place to report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp import CMDP, InputError, Policy, slater
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model.matrices import real_array
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.progress import Listener, ignore
from primal_dual.features.maps import pair_features
from primal_dual.settings import Settings
from primal_dual.simulators.estimation import Estimate, Estimator
from primal_dual.simulators.generative import GenerativeModel, layout_of
from primal_dual.simulators.record import Episode, Record
from primal_dual.simulators.scaling import row_masses
from primal_dual.simulators.slater import require_margin, unit_slater
from primal_dual.simulators.sources import KernelSource, Supply, draw
from primal_dual.simulators.task import LearnerError, Task, outline

Access = Literal["global", "online"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Terms:
    """How a learner wants to be served."""

    access: Access = "global"
    unit_scale: bool = False
    features: bool = False  # by default it takes the model's own, if there are any


class Simulator(GenerativeModel):
    """A learner's first argument. `task` has all that is known without sampling. `epsilon` is in its units."""

    def __init__(
        self,
        source: CMDP | GenerativeModel,
        terms: Terms,
        settings: Settings,
        *,
        given: Mapping[str, Any],
        iterations: int = 1,
        batches: tuple[int, ...] = (),
        budget: int | None = None,
        progress: Listener = ignore,
    ) -> None:
        """`given` has the checked parameters that are not a learner's arguments. `budget` limits the queries."""
        self._true_model = source if isinstance(source, CMDP) else None
        sampler = KernelSource(source) if isinstance(source, CMDP) else source._source
        super().__init__(Task(layout_of(source), terms.unit_scale, settings.known_model), sampler)
        self.settings = settings
        self.known_model = settings.known_model
        self.delta = settings.delta
        self.epsilon = settings.epsilon / (self.task.scale.largest_span if terms.unit_scale else 1)
        self.max_queries = sampler.max_queries  # of a sampling function; a model's own kernel has no limit
        self.given = given
        self.batches = batches  # the iterations before each yield, of a learner that yields in batches
        self.progress = progress
        self.record = Record()
        self.heeds_setting = False
        self._own_features = terms.features
        self._is_online = terms.access == "online"
        self._rng = np.random.default_rng([0, settings.seed])
        self._expected_iterations = iterations
        self._budget = budget

    @property
    def strict(self) -> bool:
        """Whether no limit may be missed. A run in that setting says so if its learner never asks."""
        self.heeds_setting = True
        return self.settings.strict

    @property
    def rollout_length(self) -> int:
        """The parameter H, as it is used."""
        if self._estimator.rollouts is None or self.task.horizon is not None:
            raise LearnerError("Rollouts are made only of a discounted model that is not known.")
        return self._estimator.rollouts.length

    def action_values(self, policy: ArrayLike | Policy, extra: ArrayLike | None = None) -> Floats:
        """A table of Q^π for each signal: exact with a known model, and otherwise estimated from fresh samples.

        `extra` is the table of one more signal, such as −log π. Its Q^π comes last, from the same samples.
        """
        rows = self.task.policy_rows(policy)
        more = None if extra is None else self._by_row(extra, self.task.shape, "The extra signal")[0]
        if self._estimator.cost:
            self._require_affordable(self._estimator.cost, "Set a smaller T, m or H")
        q_values, estimate = self._estimator.estimate(rows, more)
        self.record.add_estimate(estimate)
        if q_values.shape[1] == self.task.available.size:
            return q_values.reshape(len(q_values), *self.task.shape)
        return self.task.decisions.tables(q_values.T)

    def features(self) -> Floats | None:
        """φ, with a row for each action that exists, as the parameters choose it. None stands for one-hot."""
        task = self.task
        matrix, described = pair_features(outline(task), self.given, self._own_features, task.scale.is_shifted)
        self.report(**described)
        return matrix

    def summed_returns(self, policy: ArrayLike | Policy, rollouts: int) -> Floats:
        """(1 + d,): the discounted sums of that many fresh rollouts from the start, added up, in unit scale."""
        self._source.require(self.queries + rollouts * self.rollout_length, "Set a smaller m or H")
        rows = self.task.policy_rows(policy)
        problem = self._estimator.problem
        chances = problem.start[problem.pair_state] * rows
        pairs = np.flatnonzero(chances)
        counts = self._rng.multinomial(rollouts, chances[pairs] / chances.sum())
        sums = self._rollout_sums(rows, pairs, counts, self.rollout_length, problem.payoffs, self._rng)
        return np.asarray(sums.sum(axis=0))

    def episode(self, policy: ArrayLike | Policy, rng: np.random.Generator, steps: int | None = None) -> Episode:
        """Play `policy` from the start, for the horizon or for `steps` steps. It needs only online access."""
        task = self.task
        length = steps or task.horizon
        if length is None:
            raise LearnerError("The model has no horizon, so say how long an episode is: episode(…, steps=N).")
        if task.horizon and length > task.horizon:
            raise LearnerError(f"An episode has at most {task.horizon} step(s); found steps={length}.")
        self._require_affordable(length, "Set a smaller T")
        rows = self.task.policy_rows(policy)
        decisions = task.decisions
        states = [draw(task.initial, rng)]
        played = []
        signals = []
        for step in range(length) if task.horizon else [0] * length:
            point = step * len(task.states) + states[-1]
            low, high = decisions.first_row[point : point + 2].tolist()
            played.append(low + draw(rows[low:high], self._rng))
            transition = self._play(step, played[-1] - int(decisions.first_row_of_step[step]), rng)
            states.append(transition.next_state)
            signals.append(transition.signals)
        episode = Episode(np.array(states), decisions.action[played].astype(int), np.array(signals))
        if length == task.horizon and len(self.record.episodes) == len(self.record.policies):
            self.record.episodes.append(episode)
        return episode

    def supply(self, rng: np.random.Generator) -> Supply:
        """Next states for a compiled loop, which cannot call `query`."""
        self._require_global_access()
        self._require_affordable(1, "Set a smaller T")
        return Supply(self.task, self._source, rng, self._count)

    def transitions(self, draws: int, rng: np.random.Generator) -> Floats:
        """`empirical_model`'s P as an array: a table, with the next state as one more axis."""
        limits.require_within("entries in a dense P", self.task.kernel_size, limits.DENSE_ENTRIES)
        model = self.empirical_model(draws, rng)
        return self.task.decisions.spread(np.concatenate([stage.kernel.toarray() for stage in model.posed.steps]))

    def empirical_model(self, draws: int, rng: np.random.Generator) -> CMDP:
        """With a known model, the model itself. The latest becomes the run's `empirical_model`."""
        model = outline(self.task) if self.known_model else super().empirical_model(draws, rng)
        self.record.empirical_model = model
        return model

    def slater(self) -> float:
        """The model's Slater constant in the task's units. It is infinite if there are no constraints."""
        if not self.task.constraints:
            return np.inf
        if self.task.unit_scale:
            return float(self.unit_slater(None))
        return require_margin(slater(self._model_for_slater()).value or 0.0)

    def unit_slater(self, zeta: Fraction | float | None) -> Fraction:
        """From the user's lower bound `zeta`, which is in the model's units, or else from the model."""
        scale = self.task.scale
        if not self.task.constraints:
            return exact(scale.mass)
        if zeta is not None:
            return exact(zeta) / exact(scale.spans[1:].max())
        return require_margin(unit_slater(self._model_for_slater()))

    def multiplier_cap(
        self, name: str, given: float | None, zeta: float | None, estimate: float | None = None
    ) -> float:
        """With Slater constant ζ, ‖λ*‖₁ ≤ mass/ζ, and each theorem asks for twice that. It is reported as `name`.

        The user may have `given` the cap, or a lower bound `zeta`. `estimate` is the learner's own estimate of ζ.
        """
        task = self.task
        cap = given
        used = None
        if cap is None:
            try:
                margin = min(estimate or float(self.unit_slater(zeta)), task.mass)
            except InputError as error:
                raise type(error)(f"{error} Parameter {name} caps the multipliers without it.") from None
            cap = 2 * task.mass / margin
            used = margin * float(task.scale.spans[1:].max()) if task.constraints else None
        self.report(**{name: cap, "zeta": used})
        self.record.multiplier_cap = cap
        return cap

    def report(self, **parameters: Any) -> None:
        """Show values that the learner worked out among the run's parameters."""
        self.record.parameters.update(parameters)

    def keep(self, details: object) -> None:
        """It becomes `run.details`, for the claims about this learner."""
        self.record.details = details

    def note(self, text: str) -> None:
        if text not in self.record.notes:
            self.record.notes.append(str(text))

    def choose(self, iterations: Sequence[int]) -> None:
        """The output is the even mixture of these iterates, counted from 0. The latest call decides."""
        self.record.chosen = iterations

    def report_estimates(self, policy: ArrayLike | Policy, q_values: ArrayLike) -> None:
        """For a learner that estimates action values by itself, so that claims can read them."""
        task = self.task
        by_row = self._by_row(q_values, (len(task.signs), *task.shape), "The estimates").T
        in_unit_scale = by_row if task.unit_scale else task.scale.q_values(by_row, row_masses(outline(task)))
        self.record.add_estimate(Estimate(self.task.policy_rows(policy), in_unit_scale))

    @cached_property
    def _estimator(self) -> Estimator:
        estimator = Estimator(self, self.settings, self.given, self._own_features, self._rng)
        self.record.estimator = estimator
        return estimator

    def _require_affordable(self, each: int, advice: str) -> None:
        """Refuse at once a run that would make too many queries one by one, at `each` for an iteration."""
        self._source.require(max(self._expected_iterations * each, self.queries + each), advice)

    def _by_row(self, given: ArrayLike, shape: tuple[int, ...], name: str) -> Floats:
        """(n, rows), from n tables."""
        tables = real_array(given, name)
        if tables.shape != shape:
            raise LearnerError(f"{name} must have shape {shape}; found {tables.shape}.")
        by_row = tables.reshape(-1, self.task.available.size).take(self.task.decisions.cells, axis=1)
        if not np.isfinite(by_row).all():
            raise LearnerError(f"{name} must be finite for every action that exists.")
        return by_row

    def _model_for_slater(self) -> CMDP:
        if self._true_model is None:
            raise InputError("With a sampling function, bound the Slater constant from below by parameter zeta.")
        return self._true_model
