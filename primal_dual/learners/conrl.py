"""ConRL (Brantley et al. 2020), after the authors' code, with an exact planner in place of its ten dual steps.

In episode k, for the visits n of each (h, s, a):

    w = min{2H, bonus · H √(2 log(8SAH(d + 1)k²/δ)/n)}
    play the constrained optimum on P̂, with w added to the reward and to every constraint's signal

The theory, as recalled, has bonus = 1. It returns the uniform mixture of the policies played.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Experience, OptimisticPlanner, nonnegative


@learner(
    "conrl",
    criterion="horizon",
    access="online",
    unit_scale=True,
    ranges={"bonus": (1e-5, 0.1)},
    rates={"regret": 0.5, "summed violation": 0.5},
)
def conrl(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 2000,
    constants: Literal["practical", "theory"] = "practical",
    bonus: Annotated[float | None, nonnegative] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    H = task.mass
    if bonus is None:
        bonus = 1.0 if constants == "theory" else 0.015 / H
    simulator.report(bonus=bonus)
    payoffs = task.payoffs
    experience = Experience(simulator, rng, T, bonus=0.0)  # its own bonus is on the signals, and not on P̂
    planner = OptimisticPlanner(simulator, precision=1e-5)
    for k in range(1, T + 1):
        L = math.log(8 * payoffs.size * k**2 / simulator.delta)
        w = bonus * H * np.sqrt(2 * L / np.maximum(experience.visits, 1))
        w = np.where(experience.visits > 0, np.minimum(w, 2 * H), 2 * H)
        policy = planner.constrained(experience.kernel, experience.radii, payoffs + w)
        experience.play(policy)
        yield policy, None
