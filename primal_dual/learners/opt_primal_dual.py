"""OptPrimalDual (Efroni, Mannor and Pirotta 2020, Algorithm 4), with OptCMDP's radii β.

From π₁ uniform and λ₁ = 0, in each episode:

    for each signal x:   Q_h = min{x + H Σ_{s′} β + P̂ V_{h+1}, the steps that remain},      V_h = ⟨π_k, Q_h⟩
    play π_k
    π_{k+1} ∝ π_k · exp(alpha · (Q_r + λ_k·Q_c)),      λ_{k+1} = clip(λ_k − eta · (V_c(ρ) − b), 0, ϱ)

The theory has alpha = √(2 log A/(H²(1 + dϱ)²K)) and eta = ϱ/√(H²dK). It returns the uniform mixture of the π_k.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Experience, Floats, Softmax, nonnegative, positive


@learner(
    "opt-primal-dual",
    criterion="horizon",
    access="online",
    unit_scale=True,
    ranges={"bonus": (1e-7, 0.01), "alpha": (0.03, 30), "eta": (0.003, 3)},
    rates={"regret": 0.5, "summed violation": 0.5},
)
def opt_primal_dual(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 2000,
    constants: Literal["practical", "theory"] = "practical",
    bonus: Annotated[float | None, nonnegative] = None,
    alpha: Annotated[float | None, positive] = None,
    eta: Annotated[float | None, positive] = None,
    rho: Annotated[float | None, positive] = None,
    zeta: Annotated[float | None, positive] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    H = task.mass
    d = len(task.limits)
    rho = simulator.multiplier_cap("rho", rho, zeta)
    if constants == "theory":
        bonus = 1.0 if bonus is None else bonus
        alpha = alpha or math.sqrt(2 * task.log_actions / T) / (H * (1 + d * rho))
        eta = eta or rho / math.sqrt(H**2 * max(d, 1) * T)
    else:
        bonus = 0.01 / (H * len(task.states)) if bonus is None else bonus
        alpha = alpha or 10 * math.sqrt(task.log_actions / T)
        eta = eta or 30 / (H * math.sqrt(T))
    simulator.report(bonus=bonus, alpha=alpha, eta=eta)
    payoffs = task.payoffs
    experience = Experience(simulator, rng, T, bonus)
    softmax = Softmax(task)
    multipliers: Floats = np.zeros(d)
    while True:
        policy = softmax.policy
        q_values = _optimistic_values(experience, payoffs, policy)
        experience.play(policy)
        yield policy, multipliers
        softmax.step(alpha * task.lagrangian(q_values, multipliers))
        multipliers = (multipliers - eta * task.margins(policy, q_values)).clip(0.0, rho)


def _optimistic_values(experience: Experience, payoffs: Floats, policy: Floats) -> Floats:
    """A pair that was never visited is at its ceiling."""
    H, S, _ = policy.shape
    q_values: Floats = payoffs + np.where(experience.visits > 0, H * experience.radii.sum(axis=-1), H)
    values = np.zeros((len(payoffs), S))
    for h in reversed(range(H)):
        ahead = np.einsum("sat,xt->xsa", experience.kernel[h], values)
        q_values[:, h] = np.minimum(q_values[:, h] + ahead, H - h)
        values = (policy[h] * q_values[:, h]).sum(axis=-1)
    return q_values
