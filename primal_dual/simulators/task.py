"""All that is known of a model without sampling, in the arrays that a learner works with."""

import math
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.inputs.limits import require_unrollable
from cmdp_lp.model.cmdp import CMDP, with_kernels
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.policy_arrays import rows_of_arrays
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints, Sparse, freeze
from primal_dual.features.maps import numbered_signals
from primal_dual.simulators.scaling import UnitScale

_ONE = np.ones(1)


class LearnerError(InputError):
    """A learner crashed, gave something that is no policy or no multipliers, or used its simulator wrongly."""


class Withheld:
    """Stands where P would. It can be passed around, and any use of it is an error."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise LearnerError(
            "P is withheld from a learner. Sample it, as with simulator.frequencies(N, rng), or give "
            f"{argument('known_model', True)}."
        )

    __array__ = __array_ufunc__ = __array_function__ = __getitem__ = __iter__ = __len__ = __bool__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __matmul__ = __rmatmul__ = _refuse
    __truediv__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __repr__(self) -> str:
        return "<P is withheld>"


class Task:
    """A table has the shape of a policy: (S, A), or (H, S, A) with a horizon. It is 0 where an action is missing.

    Signals come in one order, the objective's and then each constraint's. They are in the model's units or, with
    `unit_scale`, all in [0, 1] with more being better.
    """

    def __init__(self, model: CMDP, unit_scale: bool = False, known_model: bool = False) -> None:
        require_unrollable(stage.kernel.nnz for stage in model.posed.steps)
        unknown = (staying_put(stage.pair_state, len(model.states), np.nan) for stage in model.dynamics.stages)
        self._model = model if known_model else with_kernels(model, list(unknown))
        self._known_model = known_model
        self.unit_scale = unit_scale
        self.scale = UnitScale.of(self._model)
        self.decisions = self._model.posed.decisions
        self.states = model.states
        self.actions = model.actions
        self.discount = model.discount
        self.horizon = model.horizon
        self.initial = model.initial
        self.objective = model.objective
        self.constraints = model.constraints
        self.shape = self.decisions.shape
        self.kernel_size = math.prod(self.shape) * len(self.states)  # the entries of P as a dense array
        self.mass = self.scale.mass  # the value of a signal that is always 1: 1/(1 − γ), or H
        self.signs = np.ones_like(self.scale.signs) if unit_scale else self.scale.signs  # −1 for a cost
        as_given = np.array([constraint.limit for constraint in self.constraints])
        self.limits = self.scale.limits(model) if unit_scale else as_given
        self._bounded_limits: Floats = self.limits.clip(0.0, self.mass)
        self._has_costs = bool((self.signs < 0).any())
        self._ones = np.ones(self.shape[-1])
        self._latest_policy: tuple[tuple[int, ...], bytes] | None = None
        self._latest_rows: Floats = np.zeros(0)

    @cached_property
    def available(self) -> Bools:
        exists = self.decisions.spread(np.ones(len(self.decisions.action))) > 0
        freeze(exists)
        return exists

    @cached_property
    def log_actions(self) -> float:
        """log A, for the state with most actions. With only one, log 2, so that no step size is 0."""
        return math.log(max(self.available.sum(axis=-1).max(), 2))

    @cached_property
    def step_payoffs(self) -> list[Floats]:
        """For each step, (pairs, 1 + d): what each pair pays."""
        tables = {}
        for stage in set(self._model.posed.steps):
            signed = self._model.posed.payoffs(stage)
            tables[stage] = self.scale.signals(signed) if self.unit_scale else signed * self.signs
        freeze(*tables.values())
        return [tables[stage] for stage in self._model.posed.steps]

    @property
    def payoffs(self) -> Floats:
        """A table for each signal: what each action pays."""
        return self.decisions.tables(np.concatenate(self.step_payoffs))

    def uniform_policy(self) -> Floats:
        policy: Floats = self.available / self.available.sum(axis=-1, keepdims=True)
        return policy

    def numbered_signals(self, stem: str) -> dict[str, Floats]:
        """The model's signals named `stem` and a number, each with an entry for every action that exists."""
        return numbered_signals(self._model, stem)

    def values(self, policy: Floats, q_values: Floats) -> Floats:
        """(1 + d,): the policy's values from the start, given a table of action values for each signal."""
        played = self._starts * (policy[0] if self.horizon else policy)
        first_step = q_values[:, 0] if self.horizon else q_values
        values: Floats = first_step.reshape(len(q_values), -1).dot(played.ravel())
        return values

    def margins(self, policy: Floats, q_values: Floats) -> Floats:
        """(d,): by how much each limit is met."""
        surpluses = self.values(policy, q_values)[1:] - self.limits
        return surpluses * self.signs[1:] if self._has_costs else surpluses

    def bounded_margins(self, policy: Floats, q_values: Floats) -> Floats:
        """In unit scale: those of limits moved into [0, mass], where values lie, so that none exceeds the mass."""
        return self.values(policy, q_values)[1:] - self._bounded_limits

    def lagrangian(self, tables: Floats, multipliers: Floats) -> Floats:
        """r + λ·c, signed so that more is better, from a table for each signal."""
        weights = np.concatenate((_ONE, multipliers))
        if self._has_costs:
            weights *= self.signs
        combined: Floats = weights.dot(tables.reshape(len(weights), -1)).reshape(tables.shape[1:])
        return combined

    def policy_rows(self, policy: Any) -> Floats:
        """A learner's table of probabilities, checked, with an entry for each action that exists."""
        try:
            if not isinstance(policy, np.ndarray) and (policy is None or np.isscalar(policy)):
                raise InputError(f"A policy must be probabilities of shape {self.shape}; found {shown(policy)}.")
            table = real_array(policy, "The policy")
            contents = table.shape, table.tobytes()
            if contents != self._latest_policy:  # most learners evaluate and yield the same one
                rows = self._rows_if_clean(table)
                self._latest_rows = rows_of_arrays(self._model, table[None])[0] if rows is None else rows
                self._latest_policy = contents
        except InputError as error:
            raise LearnerError(str(error)) from None
        return self._latest_rows

    def to_arrays(self) -> tuple[Floats | Withheld, Floats, Floats, Floats, Floats, float]:
        """As `CMDP.to_arrays`, except that P is withheld unless the model is known."""
        if self.horizon is not None:
            raise InputError("A task with a horizon has no (P, r, c, b, rho, gamma) form. Use task.payoffs.")
        kernel = self._model.to_arrays()[0] if self._known_model else Withheld()
        signed = self.payoffs * self.signs[:, None, None]
        return kernel, signed[0], signed[1:], self.signs[1:] * self.limits, self.initial.copy(), self.discount

    def __repr__(self) -> str:
        return f"Task({self._model!r})"

    @cached_property
    def _starts(self) -> Floats:
        """(S, A): the initial distribution, for each action. NumPy takes longer to broadcast than to multiply."""
        return self.initial[:, None].repeat(self.shape[-1], axis=1)

    def _rows_if_clean(self, table: Floats) -> Floats | None:
        """Of a policy that needs no mending. `argmin` is five times as quick as `min`, and it too picks a NaN."""
        if table.shape != self.shape or not 0 <= table.item(table.argmin()) <= table.item(table.argmax()) <= 1:
            return None
        sums = table.reshape(-1, self.shape[-1]).dot(self._ones)
        if max(1 - sums.item(sums.argmin()), sums.item(sums.argmax()) - 1) > EPS * self.shape[-1]:
            return None
        rows: Floats = table.take(self.decisions.cells)
        plays_what_exists = rows.size == table.size or np.count_nonzero(rows) == np.count_nonzero(table)
        return rows if plays_what_exists else None


def outline(task: Task) -> CMDP:
    """The task as a model, for code that needs its layout. Unless the model is known, every probability is NaN."""
    return task._model


def staying_put(pair_state: Ints, states: int, chance: float) -> Sparse:
    pairs = len(pair_state)
    parts = np.full(pairs, chance), pair_state.copy(), np.arange(pairs + 1)
    return sparse.csr_array(parts, shape=(pairs, states))
