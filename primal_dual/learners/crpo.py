"""Constraint-rectified policy optimisation (Xu, Liang and Lan 2021), which has no multipliers.

if every V̂_c ≥ b − tolerance:   π_{t+1} ∝ π_t · exp(step · Q̂_r)
otherwise:                       the same step on one violated constraint, picked at random
return the uniform mixture of the π_t that passed the test
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Floats, Softmax, nonnegative, positive

_NONE_PASSED = "No iterate met every limit, so the policy is the iterate whose estimated violation was least."


@learner(
    "crpo",
    criterion="discounted",
    unit_scale=True,
    features=True,
    ranges={"step": (0.01, 30), "tolerance": (0, 0.1)},
    rates={"gap": -0.5, "violation": -0.5},
)
def crpo(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 1000,
    step: Annotated[float | None, positive] = None,
    tolerance: Annotated[float, nonnegative] = 0.0,
) -> Iterator[Iterate]:
    task = simulator.task
    step = step or 5 / math.sqrt(T)
    simulator.report(step=step)
    softmax = Softmax(task)
    passed: list[int] = []
    limits = np.maximum(task.limits, 0.0)
    best_margin = -math.inf  # of any iterate, until one passes
    for t in range(T):
        policy = softmax.policy
        q_values = simulator.action_values(policy)
        margins = task.values(policy, q_values)[1:] - limits
        signal = _signal_to_improve(margins, tolerance, rng)
        if signal == 0:
            passed.append(t)
            simulator.choose(passed)
        elif not passed and (margin := min(margins.tolist())) > best_margin:
            best_margin = margin
            simulator.choose([t])  # at once, since a budget of queries may end the run before T
        if t == T - 1 and not passed:
            simulator.note(_NONE_PASSED)
        yield policy, None
        softmax.step(step * q_values[signal])


def _signal_to_improve(margins: Floats, tolerance: float, rng: np.random.Generator) -> int:
    """0 for the reward, if no constraint is violated, or else 1 + the position of one that is."""
    violated = (margins < -tolerance).nonzero()[0].tolist()
    if not violated:
        return 0
    picked = rng.integers(len(violated)) if len(violated) > 1 else 0
    return 1 + int(violated[picked])
