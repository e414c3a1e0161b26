"""Policies, and mixtures that draw one policy at the start and follow it for ever."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from cmdp_lp import limits
from cmdp_lp.arrays import Bools, Floats, Ints, Scalars, freeze
from cmdp_lp.errors import InputError, shown
from cmdp_lp.files import JsonObject, write_json
from cmdp_lp.graphs import reachable, state_graph
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.decisions import Decisions
from cmdp_lp.model.dynamics import Name, require_probabilities, require_unit_sums
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.memory import Memory
from cmdp_lp.planning.chains import Chains

POLICY_FORMAT = "cmdp-policy/1"
MEMORY_FORMAT = "cmdp-policy/2"  # its rows may name a state with a memory, as in "3 after alarm"


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """Action probabilities for each state. `np.asarray` gives (S, A), or (H, S, A) with a horizon."""

    decisions: Decisions
    by_row: Floats

    def __post_init__(self) -> None:
        freeze(self.by_row)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self.decisions.spread(self.by_row), dtype=dtype)

    @property
    def stored(self) -> Scalars:
        """As the solver found it: over a long horizon that may take far less memory than `by_row`."""
        return self.by_row

    def at_step(self, step: int) -> Floats:
        """The probability of each pair of that step. Without a horizon there is only step 0."""
        first = self.decisions.first_row_of_step
        return self.by_row[first[step] : first[step + 1]]

    def played(self, step: int) -> Ints:
        """The pairs of that step that are played, apart from those that we added to the model."""
        return np.flatnonzero((self.at_step(step) > 0) & ~self.decisions.steps[step].added)

    def rows(self) -> list[list[Any]]:
        """[state, action, probability] for each action that is played, after the step if there is a horizon."""
        states = self.decisions.dynamics.states
        actions = self.decisions.dynamics.actions
        rows = []
        for step, stage in enumerate(self.decisions.steps):
            pairs = self.played(step)
            when = [step] if self.decisions.timed else []
            columns = stage.pair_state[pairs], stage.pair_action[pairs], self.at_step(step)[pairs]
            cells = zip(*(column.tolist() for column in columns))
            rows += [[*when, states[state], actions[action], chance] for state, action, chance in cells]
        return rows

    def act(
        self, state: Name, rng: np.random.Generator, step: int = 0, seen: Iterable[Name] | None = None
    ) -> Name:
        """Draw an action. `step` matters only where there is a horizon.

        A policy with memory also needs the states `seen` earlier in the episode, in any order.
        """
        decisions = self.decisions
        dynamics = self.decisions.dynamics
        if decisions.timed and not 0 <= step < decisions.shape[0]:
            raise InputError(f"Step {step} is outside the horizon of {decisions.shape[0]}.")
        node = dynamics.find_states(state)[0]
        if decisions.memory:
            if seen is None:
                raise InputError("This policy has memory: give the states of the episode so far, as seen=[…].")
            node = decisions.memory.node_after(map(dynamics.find_state, seen), node)
        point = node + decisions.timed * step * len(dynamics.states)
        rows = slice(decisions.first_row[point], decisions.first_row[point + 1])
        return dynamics.actions[int(rng.choice(decisions.action[rows], p=self.by_row[rows]))]

    def as_mixture(self) -> "Mixture":
        return Mixture(self.decisions, np.ones(1), self.by_row[None])

    def save(self, path: str | PathLike[str]) -> None:
        self.as_mixture().save(path)

    def __repr__(self) -> str:
        return f"Policy of shape {self.decisions.shape}"


class DeterministicPolicy(Policy):
    """It keeps the place of each state's action at each step, and makes `by_row` only if that is read."""

    _places: Ints

    def __init__(self, decisions: Decisions, places: Ints) -> None:
        object.__setattr__(self, "decisions", decisions)
        object.__setattr__(self, "_places", places)

    @cached_property
    def by_row(self) -> Floats:
        by_row = np.zeros(self.decisions.rows)
        for step, first in enumerate(self.decisions.first_row_of_step[:-1]):
            by_row[first + self._chosen(step)] = 1.0
        freeze(by_row)
        return by_row

    @property
    def stored(self) -> Scalars:
        return self._places

    def at_step(self, step: int) -> Floats:
        chances = np.zeros(len(self.decisions.steps[step].added))
        chances[self._chosen(step)] = 1.0
        return chances

    def played(self, step: int) -> Ints:
        pairs = self._chosen(step)
        return pairs[~self.decisions.steps[step].added[pairs]]

    def _chosen(self, step: int) -> Ints:
        first_pair = self.decisions.steps[step].first_pair[:-1]
        return np.asarray(first_pair + self._places.reshape(-1, len(first_pair))[step])


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """Iterating gives (weight, policy). Averaging the action probabilities would be another, wrong policy."""

    decisions: Decisions
    weights: Floats  # (K,)
    by_row: Floats  # (K, rows)
    notes: tuple[str, ...] = ()  # what was inferred while it was read from a file

    def __post_init__(self) -> None:
        freeze(self.weights, self.by_row)

    @classmethod
    def uniform(cls, decisions: Decisions, by_row: Floats) -> "Mixture":
        return cls(decisions, np.full(len(by_row), 1 / len(by_row)), by_row)

    def __len__(self) -> int:
        return len(self.weights)

    def __iter__(self) -> Iterator[tuple[float, Policy]]:
        return ((float(weight), Policy(self.decisions, row)) for weight, row in zip(self.weights, self.by_row))

    def draw(self, rng: np.random.Generator) -> Policy:
        """The policy to follow for one whole episode."""
        return Policy(self.decisions, self.by_row[rng.choice(len(self), p=self.weights)])

    def as_mixture(self) -> "Mixture":
        return self

    def to_json(self) -> JsonObject:
        components = [{"weight": weight, "rows": policy.rows()} for weight, policy in self]
        return {"format": MEMORY_FORMAT if self.decisions.memory else POLICY_FORMAT, "components": components}

    def save(self, path: str | PathLike[str]) -> None:
        write_json(path, self.to_json())

    def __repr__(self) -> str:
        return f"Mixture of {len(self):,} policies of shape {self.decisions.shape}"


def as_mixture(model: CMDP, policy: Any) -> Mixture:
    """A Policy, a Mixture, an array of probabilities or a list of (weight, policy), checked against `model`."""
    if isinstance(policy, Policy | Mixture):
        return _for_model(model, policy.as_mixture())
    if isinstance(policy, list | tuple) and policy and all(_is_component(item) for item in policy):
        rows = [np.asarray(rows_of_arrays(model, real_array(part, "A policy")[None])[0]) for _, part in policy]
        return mixture_of(model, real_array([weight for weight, _ in policy], "The weights"), rows)
    return Mixture(model.decisions, np.ones(1), rows_of_arrays(model, real_array(policy, "The policy")[None]))


def _for_model(model: CMDP, mixture: Mixture) -> Mixture:
    made_for = mixture.decisions
    if made_for.same_as(model.decisions):
        return mixture
    if model.decisions.memory and list(made_for.dynamics.states) == list(model.states):  # it forgoes the memory
        tables = np.array([made_for.spread(rows) for rows in mixture.by_row])
        return Mixture(model.decisions, mixture.weights, rows_of_arrays(model, tables))
    raise InputError("The policy was made for a model with other states, actions, steps or memory.")


def _is_component(item: Any) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2
    return is_pair and np.isscalar(item[0]) and not np.isscalar(item[1])


def mixture_of(model: CMDP, weights: Floats, rows: Sequence[Floats]) -> Mixture:
    require_probabilities(weights, lambda index: f"The weight of component {index}")
    tolerance = model.dynamics.tolerance
    require_unit_sums(weights.sum(keepdims=True), lambda _: "The weights of the mixture", "", tolerance)
    return Mixture(model.decisions, weights / weights.sum(), np.array(rows))


def rows_of_arrays(model: CMDP, tables: Floats) -> Floats:
    """(K, rows) from K tables of probabilities. With a horizon, an (S, A) table serves at every step."""
    decisions = model.decisions
    *_, size, actions = decisions.shape
    listed = len(model.states) - int(np.argmin(np.append(_rowless(model)[::-1], False)))
    if tables.ndim >= 3 and listed <= tables.shape[-2] < size:  # the caller never knew of the states we added
        tables = np.concatenate(
            [tables, np.zeros((*tables.shape[:-2], size - tables.shape[-2], tables.shape[-1]))], -2
        )
    if tables.shape[1:] not in (decisions.shape, (size, actions)):
        raise InputError(
            f"A policy must be probabilities of shape {decisions.shape}; found {tables.shape[1:]}. "
            "For a list of actions, pass np.eye(A)[actions]."
        )
    limits.require_within("entries in a mixture", len(tables) * math.prod(decisions.shape), limits.DENSE_ENTRIES)
    if tables.ndim == 3 and decisions.timed:
        tables = np.broadcast_to(tables[:, None], (len(tables), *decisions.shape))
    tables = tables.reshape(len(tables), -1, actions)
    exists = decisions.spread(np.ones(len(decisions.action))).reshape(-1, actions) > 0
    stray = (tables != 0).any(axis=0) & ~exists & ~decisions.added[decisions.first_row[:-1], None]
    if stray.any():
        point, action = np.argwhere(stray)[0]
        name = shown(model.actions[action])
        raise InputError(f"{decisions.place(point)}: the policy plays action {name}, which does not exist there.")
    return normalised_rows(model, tables[:, decisions.point, decisions.action])


def _rowless(model: CMDP) -> Bools:
    return np.asarray(np.all([stage.added[stage.first_pair[:-1]] for stage in model.dynamics.stages], axis=0))


def normalised_rows(model: CMDP, rows: Floats) -> Floats:
    """Check (K, rows) probabilities. A state may be left out only if the policy never gets there."""
    decisions = model.decisions
    width = rows.shape[1]
    points = len(decisions.first_row) - 1
    rows = np.where(decisions.added, 1.0, np.where((rows < 0) & (rows > -1e-9), 0.0, rows))  # an LP's -1e-12

    if decisions.memory:
        rows = _with_plain_rows(decisions, decisions.memory, rows)

    def prefix(policy: int) -> str:
        return f"Policy {policy}. " if len(rows) > 1 else ""

    def point_place(index: int) -> str:
        return prefix(index // points) + decisions.place(index % points)

    def row_place(index: int) -> str:
        policy, row = divmod(index, width)
        action = shown(model.actions[decisions.action[row]])
        return f"{prefix(policy)}{decisions.place(decisions.point[row])}, action {action}"

    require_probabilities(rows.ravel(), row_place)
    totals = np.add.reduceat(np.minimum(rows, 1e100), decisions.first_row[:-1], axis=1)
    for policy in np.flatnonzero((totals == 0).any(axis=1)):
        unreached = (totals[policy] == 0) & ~_reached(model, rows[policy])
        rows[policy, decisions.first_row[:-1][unreached]] = totals[policy, unreached] = 1.0
    require_unit_sums(totals.ravel(), point_place, tolerance=model.dynamics.tolerance)
    normalised: Floats = rows / totals[:, decisions.point]
    return normalised


def _with_plain_rows(decisions: Decisions, memory: Memory, rows: Floats) -> Floats:
    """A state that is not listed with some memory plays as it does without."""
    step, node = np.divmod(decisions.point, len(memory.state))
    shift = (
        decisions.first_row[step * len(memory.state) + memory.state[node]] - decisions.first_row[decisions.point]
    )
    is_listed = np.logical_or.reduceat(rows != 0, decisions.first_row[:-1], axis=1)[:, decisions.point]
    return np.where(is_listed, rows, rows[:, np.arange(len(shift)) + shift])


def reached_points(model: CMDP, policy: Policy) -> Bools:
    """The states, or with a horizon the states at each step, to which a policy can lead."""
    if model.stepwise:
        from cmdp_lp.step_certificate import reached

        return reached(model.stepwise, policy.stored)
    problem = model.unreduced_problem()
    played = policy.by_row.nonzero()[0]
    graph = state_graph(problem.kernel[played], played.searchsorted(problem.first_pair))
    return reachable(graph, problem.start > 0)


def _reached(model: CMDP, by_row: Floats) -> Bools:
    if np.isnan(model.steps[0].kernel.data[0]):  # the kernel is withheld, so any state may be reached
        return np.ones(len(model.decisions.first_row) - 1, bool)
    if model.stepwise:
        return reached_points(model, Policy(model.decisions, by_row))
    if model.quotient:
        return reached_points(model, Policy(model.decisions, by_row)) & (model.quotient.image >= 0)
    reduction = model.reduction
    policy = np.minimum(reduction.project(by_row), 1.0)
    reached = np.zeros(len(model.decisions.first_row) - 1, bool)
    reached[reduction.states] = Chains(reduction.problem).of(policy).reached()
    return reached
