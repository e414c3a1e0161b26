"""A caller's probabilities, checked against a model and laid out as its policies are."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp.errors import InputError, shown
from cmdp_lp.inputs import limits
from cmdp_lp.model.agents import Agent, Reading
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.decisions import Decisions
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.policy import Iterates, Mixture, Policy
from cmdp_lp.model.probabilities import (
    require_distribution,
    require_distributions,
    require_finite,
    require_probabilities,
)
from cmdp_lp.model.product import Memory
from cmdp_lp.numbers.arrays import Bools, Floats, freeze

PolicyLike: TypeAlias = Policy | Mixture | Agent | ArrayLike | Sequence[tuple[float, Policy | ArrayLike]]

_BY_NUMBER = "The policy takes states and gives actions by their numbers, as the model's environment does."


def as_mixture(model: CMDP, policy: Any) -> Mixture:
    """A Policy, a Mixture, a function, a dict, an array or a list of (weight, array), checked against `model`."""
    if isinstance(policy, Policy | Mixture):
        return _for_model(model, policy.as_mixture())
    if callable(policy) or isinstance(policy, Mapping):
        return _of_agent(model, policy)
    if isinstance(policy, list | tuple) and policy and all(map(_is_component, policy)):
        rows = [rows_of_arrays(model, real_array(part, "A policy")[None])[0] for _, part in policy]
        return mixture_of(model, real_array([weight for weight, _ in policy], "The weights"), rows)
    return _of_table(model, real_array(policy, "The policy"))


def _of_table(model: CMDP, table: Floats) -> Mixture:
    return Mixture.uniform(model.posed.decisions, rows_of_arrays(model, table[None]))


def _of_agent(model: CMDP, agent: Agent) -> Mixture:
    """One that makes no sense of the model's own states may have been trained on its environment."""
    try:
        return _of_reading(Reading(model, agent))
    except InputError:
        if list(model.states) != list(range(len(model.states))):
            with contextlib.suppress(InputError):
                return replace(_of_reading(Reading(model, agent, by_number=True)), notes=(_BY_NUMBER,))
        raise


def _of_reading(reading: Reading) -> Mixture:
    """An agent may have no answer for a state, which matters only if it gets there."""
    model = reading.model
    decisions = model.posed.decisions
    first_row = decisions.first_row[:-1]
    answers, errors = reading.answers()
    table = np.resize(answers, (len(first_row), len(model.actions)))  # the same at every step, if it has no steps
    rows = table[decisions.point, decisions.action]
    is_reached = _reached(model, np.where(decisions.added, 1.0, np.nan_to_num(rows)))
    for point in np.flatnonzero(is_reached & ~decisions.added[first_row]).tolist():
        if error := errors.get(point % len(answers)):
            raise error
    is_lost = np.abs(np.add.reduceat(rows, first_row) - 1) > model.dynamics.tolerance
    table[is_lost & ~is_reached] = np.nan
    return _of_table(model, table.reshape(decisions.shape))


def _for_model(model: CMDP, mixture: Mixture) -> Mixture:
    made_for, decisions = mixture.decisions, model.posed.decisions
    if made_for.same_as(decisions):
        return mixture
    if decisions.memory and list(made_for.dynamics.states) == list(model.dynamics.states):  # it forgoes the memory
        tables = np.array([made_for.spread(rows) for rows in mixture.by_row])
        return Mixture(decisions, mixture.weights, rows_of_arrays(model, tables))
    raise InputError("The policy was made for a model with other states, actions, steps or memory.")


def _is_component(item: Any) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2
    return is_pair and np.isscalar(item[0]) and not np.isscalar(item[1])


def mixture_of(model: CMDP, weights: Floats, rows: Sequence[Floats]) -> Mixture:
    require_probabilities(weights, lambda index: f"The weight of component {index}")
    require_distribution(weights, "The weights of the mixture", model.dynamics.tolerance)
    return Mixture(model.posed.decisions, weights / weights.sum(), np.array(rows))


def iterates_of(model: CMDP, policies: Any, multipliers: Any = None) -> Iterates:
    """`policies` is (T, S, A), or (T, H, S, A) with a horizon. `multipliers` is (T, d), or (T,) if d = 1."""
    tables = real_array(policies, "policies")
    if tables.ndim < 3 or len(tables) == 0:
        shape = ", ".join(map(str, model.posed.decisions.shape))
        raise InputError(f"policies must have shape (T, {shape}), with T at least 1; found {tables.shape}.")
    mixture = Mixture.uniform(model.posed.decisions, rows_of_arrays(model, tables))
    if multipliers is None:
        return Iterates(mixture, None)
    return Iterates(mixture, _multipliers(multipliers, len(tables), len(model.constraints)))


def _multipliers(multipliers: Any, length: int, constraints: int) -> Floats:
    prices = real_array(multipliers, "multipliers")
    if prices.shape == (length,) and constraints == 1:
        prices = prices[:, None]
    if prices.shape != (length, constraints):
        raise InputError(
            f"multipliers must have shape {(length, constraints)}, a row per policy and a column per constraint; "
            f"found {prices.shape}."
        )

    def place(index: int) -> str:
        return f"multipliers[{index // constraints}, {index % constraints}]"

    require_finite(prices.ravel(), "the multiplier", place)
    if (prices < 0).any():
        index = int(np.argmax(prices < 0))
        raise InputError(
            f"{place(index)}: found {prices.flat[index]:.12g}. Multipliers are 0 or more, for <= and >= alike."
        )
    freeze(prices)
    return prices


def rows_of_arrays(model: CMDP, tables: Floats) -> Floats:
    """(K, rows) from K tables of probabilities. With a horizon, an (S, A) table serves at every step."""
    decisions = model.posed.decisions
    *_, size, actions = decisions.shape
    added_at_the_end = int(np.argmin(np.append(_rowless(model)[::-1], False)))
    listed = len(model.states) - added_at_the_end
    if tables.ndim >= 3 and listed <= tables.shape[-2] < size:  # the caller never knew of the states we added
        padding = np.zeros((*tables.shape[:-2], size - tables.shape[-2], tables.shape[-1]))
        tables = np.concatenate([tables, padding], axis=-2)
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
    rows = tables[:, decisions.point, decisions.action]
    is_played = (tables != 0) & ~_has_nan(decisions, rows)[..., None]
    stray = is_played.any(axis=0) & ~exists & ~decisions.added[decisions.first_row[:-1], None]
    if stray.any():
        point, action = np.argwhere(stray)[0]
        name = shown(model.actions[action])
        raise InputError(f"{decisions.place(point)}: the policy plays action {name}, which does not exist there.")
    return normalised_rows(model, rows)


def _has_nan(decisions: Decisions, rows: Floats) -> Bools:
    """(K, points), from (K, rows)."""
    return np.logical_or.reduceat(np.isnan(rows), decisions.first_row[:-1], axis=1)


def _rowless(model: CMDP) -> Bools:
    return np.asarray(np.all([stage.added[stage.first_pair[:-1]] for stage in model.dynamics.stages], axis=0))


def normalised_rows(model: CMDP, rows: Floats) -> Floats:
    """Check (K, rows) probabilities. A state may be left out, or be NaN, only if the policy never gets there."""
    decisions = model.posed.decisions
    width = rows.shape[1]
    points = len(decisions.first_row) - 1
    rows = np.where((rows < 0) & (rows > -1e-9), 0.0, rows)  # an LP's -1e-12
    rows = np.where(decisions.added, 1.0, rows)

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

    is_undefined = _has_nan(decisions, rows)  # as 0/0 is, where an LP's occupancy is 0
    if is_undefined.any():
        rows = np.where(is_undefined[:, decisions.point], 0.0, rows)
    require_probabilities(rows.ravel(), row_place)
    totals = np.add.reduceat(np.minimum(rows, 1e100), decisions.first_row[:-1], axis=1)
    for policy in np.flatnonzero((totals == 0).any(axis=1)):
        unreached = (totals[policy] == 0) & ~_reached(model, rows[policy])
        rows[policy, decisions.first_row[:-1][unreached]] = 1.0
        totals[policy, unreached] = 1.0
    if (is_needed := is_undefined & (totals == 0)).any():
        place = point_place(int(np.argmax(is_needed)))
        raise InputError(f"{place}: found the probability nan (or an empty cell), and the policy can get here.")
    tolerance = model.dynamics.tolerance
    if (np.abs(totals - 1) > tolerance).any():  # this spares a long trace an index for each entry
        point = np.arange(len(rows))[:, None] * points + decisions.point
        require_distributions(rows.ravel(), point.ravel(), totals.ravel(), point_place, tolerance)
    normalised: Floats = rows / totals[:, decisions.point]
    return normalised


def _with_plain_rows(decisions: Decisions, memory: Memory, rows: Floats) -> Floats:
    """A state that is not listed with some memory plays as it does without."""
    step, node = np.divmod(decisions.point, len(memory.state))
    plain_point = step * len(memory.state) + memory.state[node]
    shift = decisions.first_row[plain_point] - decisions.first_row[decisions.point]
    is_listed = np.logical_or.reduceat(rows != 0, decisions.first_row[:-1], axis=1)[:, decisions.point]
    return np.where(is_listed, rows, rows[:, np.arange(len(shift)) + shift])


def _reached(model: CMDP, by_row: Floats) -> Bools:
    if np.isnan(model.posed.steps[0].kernel.data[0]):  # the kernel is withheld, so any state may be reached
        return np.ones(len(model.posed.decisions.first_row) - 1, bool)
    return model.posed.form.reached(by_row) & model.posed.form.live
