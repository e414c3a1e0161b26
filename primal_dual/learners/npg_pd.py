"""The natural policy gradient primal-dual method (Ding et al., JMLR 26(256), 2025).

    π_{t+1} ∝ π_t · exp(η₁ (Q_r + λ_t·Q_c)/(1 − γ)),      λ_{t+1} = clip(λ_t − η₂ (V_c − b), 0, 2/((1 − γ)ξ))

from the uniform policy and λ₀ = 0. Its Theorem 10 takes η₁ = 2 log |A| and η₂ = 2(1 − γ)/√T.
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Floats, Softmax, positive


@learner(
    "npg-pd",
    criterion="discounted",
    unit_scale=True,
    features=True,
    ranges={"eta1": (0.01, 30), "eta2": (0.001, 3)},
    rates={"gap": -0.5, "violation": -0.5},
)
def npg_pd(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 1000,
    eta1: Annotated[float | None, positive] = None,
    eta2: Annotated[float | None, positive] = None,
    U: Annotated[float | None, positive] = None,
    zeta: Annotated[float | None, positive] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    eta1 = eta1 or 2 * task.log_actions
    eta2 = eta2 or 2 / (task.mass * math.sqrt(T))
    simulator.report(eta1=eta1, eta2=eta2)
    U = simulator.multiplier_cap("U", U, zeta)
    softmax = Softmax(task)
    multipliers: Floats = np.zeros(len(task.limits))
    while True:
        policy = softmax.policy
        q_values = simulator.action_values(policy)
        yield policy, multipliers
        softmax.step(eta1 * task.mass * task.lagrangian(q_values, multipliers))
        multipliers = (multipliers - eta2 * task.bounded_margins(policy, q_values)).clip(0.0, U)
