"""Algorithm 1 of Buckley et al. (and, for one constraint, of Vaswani et al. and chapter 2 of Liu's thesis).

    P̂ from N samples of each pair;  r_p = r + U[0, ω];  b′ = b + shift;  λ₀ = 0
    for t < T:   π_t = the greedy policy for r_p + λ_t·c under P̂
                 λ_{t+1} = round_to_net(clip(λ_t − η (V̂_c^{π_t} − b′), 0, U))
    return the uniform mixture of the π_t

The theorems ask for 1e13 iterations and more, so `dual_descent` counts them without making each.
"""

from fractions import Fraction
from typing import Annotated

import numpy as np

from primal_dual import Run, Simulator, learner
from primal_dual.toolkit import count, dual_descent, empirical_cmdp, nonnegative, positive, real, recipe_parameters


@learner(
    "model-based",
    criterion="discounted",
    unit_scale=True,
    yields="run",
    ranges={"U": (0.1, 1000), "shift": (-0.05, 0.05)},
    rates={"gap": -0.5, "violation": -0.5},
)
def model_based(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    N: Annotated[int | None, count] = None,
    T: Annotated[int | None, count] = None,
    U: Annotated[Fraction | None, positive] = None,
    eta: Annotated[Fraction | None, positive] = None,
    eps1: Annotated[Fraction | None, positive] = None,
    omega: Annotated[Fraction | None, nonnegative] = None,
    eps_opt: Annotated[Fraction | None, positive] = None,
    shift: Annotated[Fraction | None, real] = None,
    zeta: Annotated[Fraction | None, positive] = None,
    max_steps: Annotated[int, count] = 10**7,
) -> Run:
    used = recipe_parameters(
        simulator, N=N, T=T, U=U, eta=eta, eps1=eps1, omega=omega, eps_opt=eps_opt, shift=shift, zeta=zeta
    )
    return dual_descent(simulator, empirical_cmdp(simulator, rng, used), used, max_steps)
