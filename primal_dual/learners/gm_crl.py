"""GM-CRL (HasanzadeZonuzy, Kalathil and Shakkottai 2021). A reconstruction: neither its text nor code was found.

Buckley et al. describe it as an extended LP on samples from a generative model. The formulas are recalled:

    draw N next states of each pair, which give P̂
    β = min{√(2 P̂(1 − P̂) L/N) + 2L/(3N), √(L/(2N))},      L = log(4/δ_P),      δ_P = δ/(5(d + 2)S³A)
    return the policy of the best constrained optimum of any P with |P − P̂| ≤ β
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import OptimisticPlanner, count, nonnegative


@learner(
    "gm-crl",
    criterion="discounted",
    unit_scale=True,
    output="last",
    yields="once",
    ranges={"bonus": (0.001, 3)},
    rates={"gap": -0.5, "violation": -0.5},
)
def gm_crl(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    N: Annotated[int | None, count] = None,
    bonus: Annotated[float, nonnegative] = 1.0,
) -> Iterator[Iterate]:
    task = simulator.task
    S, A = task.shape
    L = math.log(20 * (len(task.limits) + 2) * S**3 * A / simulator.delta)
    factor = 1152 * math.log(2) ** 2 * task.discount**2
    N = N or max(1, math.ceil(factor * S * task.mass**3 * L / simulator.epsilon**2))
    simulator.report(N=None if simulator.known_model else N)
    kernel = simulator.transitions(N, rng)
    bernstein = np.sqrt(2 * kernel * np.abs(1 - kernel) * (L / N)) + 2 * L / (3 * N)
    radii = np.minimum(bernstein, math.sqrt(L / (2 * N))) * (0.0 if simulator.known_model else bonus)
    yield OptimisticPlanner(simulator).constrained(kernel, radii, task.payoffs), None
