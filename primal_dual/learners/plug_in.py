"""The plug-in learner: solve the empirical CMDP outright. It is what Algorithm 1 approximates.

With the same seed and N, both have the same empirical CMDP.
"""

from fractions import Fraction
from typing import Annotated

import numpy as np

from cmdp_lp import Infeasible, solve
from primal_dual import Run, Simulator, learner
from primal_dual.toolkit import count, empirical_cmdp, nonnegative, positive, real, recipe_parameters


@learner(
    "plug-in",
    criterion="discounted",
    unit_scale=True,
    yields="run",
    ranges={"shift": (-0.05, 0.05)},
    rates={"gap": -0.5, "violation": -0.5},
)
def plug_in(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    N: Annotated[int | None, count] = None,
    omega: Annotated[Fraction | None, nonnegative] = None,
    shift: Annotated[Fraction | None, real] = None,
    zeta: Annotated[Fraction | None, positive] = None,
) -> Run:
    used = recipe_parameters(simulator, N=N, omega=omega, shift=shift, zeta=zeta)
    empirical = empirical_cmdp(simulator, rng, used)
    found = solve(empirical, progress=simulator.progress)
    if isinstance(found, Infeasible):
        simulator.note("The empirical CMDP is infeasible, so the policy is one that violates its limits least.")
    policy = found.slater.policy if isinstance(found, Infeasible) else found.policy
    assert policy is not None
    parameters = {name: used.to_json()[name] for name in ("N", "omega", "shift", "zeta")}
    return Run(policy=policy.as_mixture(), parameters=parameters, empirical_model=empirical, details=used)
