"""The iterates of somebody's algorithm: its policies in order, and its multipliers if it has them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cmdp_lp.arrays import Floats, freeze
from cmdp_lp.dynamics import require_finite
from cmdp_lp.errors import InputError
from cmdp_lp.matrices import real_array
from cmdp_lp.model import CMDP
from cmdp_lp.policy import Mixture, rows_of_arrays


@dataclass(frozen=True, eq=False)
class Trace:
    policies: Mixture  # with uniform weights, in order
    multipliers: Floats | None  # (T, d)


def trace_of(model: CMDP, policies: Any, multipliers: Any = None) -> Trace:
    """`policies` is (T, S, A), or (T, H, S, A) with a horizon. `multipliers` is (T, d), or (T,) if d = 1."""
    tables = real_array(policies, "policies")
    if tables.ndim < 3 or len(tables) == 0:
        shape = ", ".join(map(str, model.decisions.shape))
        raise InputError(f"policies must have shape (T, {shape}), with T at least 1; found {tables.shape}.")
    mixture = Mixture(model.decisions, np.full(len(tables), 1 / len(tables)), rows_of_arrays(model, tables))
    return Trace(
        mixture, None if multipliers is None else _prices(multipliers, len(tables), len(model.constraints))
    )


def _prices(multipliers: Any, length: int, constraints: int) -> Floats:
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
