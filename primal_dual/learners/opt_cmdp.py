"""OptCMDP (Efroni, Mannor and Pirotta 2020), from second-hand notes on the paper. In each of K episodes:

    β = bonus · (2√(P̂(1 − P̂)L/n) + 14L/(3n)),      L = log(6SAHK/δ),      for the visits n of each (h, s, a)
    play the policy of the best constrained optimum of any P with |P − P̂| ≤ β

It returns the uniform mixture of the policies played.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Experience, OptimisticPlanner, nonnegative


@learner(
    "opt-cmdp",
    criterion="horizon",
    access="online",
    unit_scale=True,
    ranges={"bonus": (1e-5, 1)},
    rates={"regret": 0.5, "strong regret": 0.5, "summed violation": 0.5, "strong violation": 0.5},
)
def opt_cmdp(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 2000,
    constants: Literal["practical", "theory"] = "practical",
    bonus: Annotated[float | None, nonnegative] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    if bonus is None:
        bonus = 1.0 if constants == "theory" else 0.01
    simulator.report(bonus=bonus)
    payoffs = task.payoffs
    experience = Experience(simulator, rng, T, bonus)
    planner = OptimisticPlanner(simulator, precision=1e-5)
    while True:
        policy = planner.constrained(experience.kernel, experience.radii, payoffs)
        experience.play(policy)
        yield policy, None
