"""Regularised policy gradient primal-dual (Ding, Wei, Zhang and Ribeiro 2023), as in the authors' notebooks.

    Q_t = the action values of r + λ_t·g − τ log π_t, under π_t
    π_{t+1} ∝ π_t · exp(η Q_t),      λ_{t+1} = clip((1 − ητ) λ_t − η V_g^{π_t}(ρ), 0, U)

from the uniform policy and λ₀ = 0. It returns the last iterate, which tends to the regularised saddle point.
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from cmdp_lp import InputError
from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import DingScale, Floats, Softmax, nonnegative, positive


@learner(
    "rpg-pd",
    criterion="discounted",
    output="last",
    ranges={"eta": (0.01, 3), "tau": (0.0003, 0.3)},
    rates={"gap": -1 / 6, "violation": -1 / 6},
)
def rpg_pd(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 1000,
    eta: Annotated[float | None, positive] = None,
    tau: Annotated[float | None, nonnegative] = None,
    U: Annotated[float | None, positive] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    scale = DingScale(task)
    softmax = Softmax(task)
    tables = simulator.action_values(softmax.policy, extra=-softmax.log_policy)

    # In T steps the iterates spiral out by about exp(η²L²T/2), and regularising draws them in by exp(−ητT).
    coupling = scale.coupling(tables[:-1])
    eta = eta or 2.5 / (coupling * math.sqrt(T))
    tau = min(2.5 * coupling / math.sqrt(T), 1 / eta) if tau is None else tau
    U = U or 1000 * task.mass
    if tau > 1 / eta:
        raise InputError(f"Parameters eta and tau must have a product of at most 1; found {eta * tau:g}.")
    simulator.report(eta=eta, tau=tau, U=U)
    multipliers: Floats = np.zeros(len(task.limits))
    while True:
        yield softmax.policy, scale.model_multipliers(multipliers)
        q_values = tables[:-1]
        entropy = tables[-1]
        margins = scale.margins(softmax.policy, q_values)
        softmax.step(eta * (scale.lagrangian(q_values, multipliers) + tau * entropy))
        multipliers = _dual_step(multipliers, margins, eta, tau, U)
        tables = simulator.action_values(softmax.policy, extra=-softmax.log_policy)


def _dual_step(multipliers: Floats, margins: Floats, eta: float, tau: float, U: float) -> Floats:
    return ((1 - eta * tau) * multipliers - eta * margins).clip(0.0, U)
