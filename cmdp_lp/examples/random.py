"""Garnet models (Archibald, McKinnon and Thomas 1995): random successors, probabilities and signals."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from cmdp_lp.errors import InputError
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model import matrices
from cmdp_lp.model.cmdp import Draft
from cmdp_lp.numbers.arrays import Floats, Ints, Sparse
from cmdp_lp.planning.planner import Planner


def garnet(
    states: int = 10,
    actions: int = 3,
    constraints: int = 2,
    successors: int = 10,
    discount: Fraction = Fraction(9, 10),
    seed: int = 0,
) -> Draft:
    """Each pair leads to `successors` distinct states (all, if there are fewer), and the start is uniform."""
    successors = min(successors, states)
    pairs = states * actions
    require_buildable(states, pairs * successors, pairs, constraints)
    rng = np.random.default_rng(seed)
    chances = rng.standard_exponential((pairs, successors))
    chances /= chances.sum(axis=1, keepdims=True)
    targets = _distinct(rng, states, pairs, successors)
    indptr = np.arange(0, chances.size + 1, successors, dtype=np.int32)
    kernel = sparse.csr_array((chances.ravel(), targets.ravel(), indptr), shape=(pairs, states))
    signals = rng.random((1 + constraints, states, actions))
    return with_midway_limits("garnet", kernel, signals, np.full(states, 1 / states), discount)


def require_buildable(states: int, transitions: int, pairs: int, constraints: int) -> None:
    limits.require_within("states", states, limits.STATES)
    limits.require_within("transitions", transitions, limits.NONZEROS)
    limits.require_within("constraints", constraints, limits.CONSTRAINTS)
    limits.require_within("signal entries", pairs * (constraints + 1), limits.DENSE_ENTRIES)


def _distinct(rng: np.random.Generator, states: int, rows: int, count: int) -> Ints:
    """`count` distinct states in each row, by Floyd's algorithm."""
    chosen = np.empty((rows, count), np.int32)
    if count == states:
        chosen[:] = np.arange(states)
        return chosen
    for column, top in enumerate(range(states - count, states)):
        draw = rng.integers(top + 1, size=rows, dtype=np.int32)
        chosen[:, column] = np.where((chosen[:, :column] == draw[:, None]).any(axis=1), top, draw)
    return chosen


def with_midway_limits(name: str, kernel: Sparse, signals: Floats, start: Floats, discount: Fraction) -> Draft:
    """Limits midway between the values of the unconstrained optimum and of the best policy for Σ_i c_i."""
    if not 0 <= discount < 1:
        raise InputError(f"Option discount must be at least 0 and below 1; found {float(discount):g}.")
    d = len(signals) - 1
    dynamics, initial, bounds = matrices.read(kernel, signals[0], signals[1:], np.zeros(d), start, "SAS", None)
    draft = Draft(dynamics, initial, discount, constraints=bounds, name=name)
    planner = Planner(draft.pose().posed.form.problem)
    objective = np.identity(d + 1)[0]
    midway = (planner.optimise(objective).totals + planner.optimise(1 - objective).totals)[1:] / 2
    # Rounded down, so that the limits stay feasible and do not depend on the machine's last bits.
    moved = (exact(f"{np.floor(limit * 1e9) / 1e9:.9f}") for limit in midway)
    return replace(draft, constraints=tuple(replace(old, exact_limit=new) for old, new in zip(bounds, moved)))
