"""Coin-Betting Politex (Jain et al. 2022; Algorithm 2 of Liu's thesis).

choose a coreset;  estimate ζ;  U = 2/((1 − γ)ζ)
for t < T:   fit Q̂_r and Q̂_c of π_t
             π_{t+1} from bets on the advantages of Q̂_r + λ_t·Q̂_c, times (1 − γ)/(1 + dU)
             λ_{t+1} from bets on V̂_c − b
return the uniform mixture of the π_t
"""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np

from cmdp_lp import InputError
from primal_dual import Iterate, Simulator, Task, learner
from primal_dual.toolkit import Choice, Floats, nonnegative, positive

from .bettors import DUAL_RULES, PolicyBettor
from .margin import slater_lower_bound

_UNIFORM = Choice("uniform")
_NOT_CONFIRMED = (
    "The rollouts were too few to confirm a Slater constant, so U was set from the model's own. "
    "Parameter zeta or U sets it directly."
)


@learner(
    "coin-betting",
    criterion="discounted",
    unit_scale=True,
    features=True,
    ranges={"U": (0.1, 100)},
    rates={"gap": -0.5, "violation": -0.5},
)
def coin_betting(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 1000,
    dual: Literal["repaired", "printed", "practical"] = "repaired",
    lambda0: Annotated[float, nonnegative] = 0.0,
    policy0: Annotated[Choice, Choice.among("uniform", "first")] = _UNIFORM,
    U: Annotated[float | None, positive] = None,
    zeta: Annotated[float | None, positive] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    d = len(task.limits)
    policy_bettor = PolicyBettor(_first_policy(task, policy0), T)
    simulator.report(policy0=policy0.label)
    estimate = None
    if d and U is None and zeta is None and not simulator.known_model:  # exact values give ζ itself
        estimate = slater_lower_bound(simulator, rng)
        if estimate is None:
            simulator.note(_NOT_CONFIRMED)
    U = simulator.multiplier_cap("U", U, zeta, estimate)
    if d and lambda0 > U:
        raise InputError(f"Parameter lambda0 can be at most U, which is {U:.6g}; found {lambda0:g}.")
    dual_bettor = DUAL_RULES[dual](np.full(d, lambda0), U, task.mass)
    while True:
        policy = policy_bettor.policy
        multipliers = dual_bettor.multipliers
        q_values = simulator.action_values(policy)
        yield policy, multipliers
        policy_bettor.update(task.lagrangian(q_values, multipliers) / (task.mass * (1 + d * U)))
        dual_bettor.update(task.bounded_margins(policy, q_values))


def _first_policy(task: Task, prior: Choice) -> Floats:
    if prior.array is not None:
        policy = np.zeros(task.shape)
        try:
            policy[task.available] = task.policy_rows(prior.array)
        except InputError as error:
            raise InputError(f"Parameter policy0: {error}") from None
        return policy
    if prior.label == "first":
        return np.asarray(task.available & (task.available.cumsum(axis=-1) == 1), float)
    return task.uniform_policy()
