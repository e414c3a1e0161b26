"""The iterates of an algorithm, ours or anybody's: its policies in order, and what it kept beside each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.policy import Mixture
from cmdp_lp.model.policy_arrays import rows_of_arrays
from cmdp_lp.model.probabilities import require_finite
from cmdp_lp.numbers.arrays import Floats, Ints, freeze


@dataclass(frozen=True, eq=False)
class Iterates:
    policies: Mixture  # with uniform weights, in order
    multipliers: Floats | None  # (T, d), in the model's units
    estimates: Floats | None = None  # (T, rows, 1 + d): the Q̂ that the learner had of each policy, in unit scale
    queries: Ints | None = None  # (T,): how many had been made by each iterate
    times: Ints | None = None  # (T,): the iterations made by each iterate, if not every one was kept


def iterates_of(model: CMDP, policies: Any, multipliers: Any = None) -> Iterates:
    """`policies` is (T, S, A), or (T, H, S, A) with a horizon. `multipliers` is (T, d), or (T,) if d = 1."""
    tables = real_array(policies, "policies")
    if tables.ndim < 3 or len(tables) == 0:
        shape = ", ".join(map(str, model.decisions.shape))
        raise InputError(f"policies must have shape (T, {shape}), with T at least 1; found {tables.shape}.")
    mixture = Mixture.uniform(model.decisions, rows_of_arrays(model, tables))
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
