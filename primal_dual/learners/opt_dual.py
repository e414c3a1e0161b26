"""OptDual (Efroni, Mannor and Pirotta 2020, Algorithm 3), with OptCMDP's radii β. From λ₁ = 0, in each episode:

    choose π_k and P_k, with |P_k − P̂| ≤ β, to maximise the value of r + λ_k·c
    play π_k
    λ_{k+1} = [λ_k − eta · (V_c of π_k under P_k − b)]₊

The theory has eta = ϱ/√(H²dK), where ϱ bounds ‖λ*‖₁; we take 2H/ζ. It returns the uniform mixture of the π_k.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Experience, Floats, OptimisticPlanner, nonnegative, positive


@learner(
    "opt-dual",
    criterion="horizon",
    access="online",
    unit_scale=True,
    ranges={"bonus": (1e-5, 1), "eta": (0.003, 3)},
    rates={"regret": 0.5, "summed violation": 0.5},
)
def opt_dual(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 2000,
    constants: Literal["practical", "theory"] = "practical",
    bonus: Annotated[float | None, nonnegative] = None,
    eta: Annotated[float | None, positive] = None,
    zeta: Annotated[float | None, positive] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    H = task.mass
    d = len(task.limits)
    if constants == "theory":
        rho = 2 * H / min(float(simulator.unit_slater(zeta)), H)
        bonus = 1.0 if bonus is None else bonus
        eta = eta or rho / math.sqrt(H**2 * max(d, 1) * T)
    else:
        bonus = 0.01 if bonus is None else bonus
        eta = eta or 20 / (H * math.sqrt(T))
    simulator.report(bonus=bonus, eta=eta)
    payoffs = task.payoffs
    experience = Experience(simulator, rng, T, bonus)
    planner = OptimisticPlanner(simulator)
    multipliers: Floats = np.zeros(d)
    while True:
        priced = task.lagrangian(payoffs, multipliers)
        policy, occupancy = planner.unconstrained(experience.kernel, experience.radii, priced)
        experience.play(policy)
        yield policy, multipliers
        margins = np.tensordot(payoffs[1:], occupancy, 3) - task.limits
        multipliers = np.maximum(multipliers - eta * margins, 0.0)
