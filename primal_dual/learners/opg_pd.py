"""Optimistic policy gradient primal-dual (Ding, Wei, Zhang and Ribeiro 2023), as in the authors' notebooks.

With Q_t the action values of r + λ_t·g under π_t, and Π the Euclidean projection on each state's simplex:

    π̂_{t+1} = Π(π̂_t + η Q_t),          λ̂_{t+1} = clip(λ̂_t − η V_g^{π_t}(ρ), 0, U)
    π_{t+1} = Π(π̂_{t+1} + η Q_t),      λ_{t+1} = clip(λ̂_{t+1} − η V_g^{π_t}(ρ), 0, U)

from π₀ = π̂₀ uniform, and λ₀ = λ̂₀ = 0. It returns the last iterate.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import DingScale, Floats, positive


@learner(
    "opg-pd",
    criterion="discounted",
    output="last",
    ranges={"eta": (0.003, 3)},
    rates={"gap": -math.inf, "violation": -math.inf},
)
def opg_pd(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    eta: Annotated[float | None, positive] = None,
    U: Annotated[float | None, positive] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    scale = DingScale(task)
    policy = anchor_policy = task.uniform_policy()
    q_values = simulator.action_values(policy)
    eta = eta or 1 / ((2 + 0.6 * task.mass) * scale.coupling(q_values))  # later policies couple more, as h grows
    U = U or 1000 * task.mass
    simulator.report(eta=eta, U=U)
    multipliers: Floats = np.zeros(len(task.limits))
    anchor_multipliers = multipliers
    to_policy = partial(on_simplex, available=task.available)
    to_multipliers = partial(np.ndarray.clip, min=0.0, max=U)
    while True:
        yield policy, scale.model_multipliers(multipliers)
        gain = scale.lagrangian(q_values, multipliers)
        margins = scale.margins(policy, q_values)
        anchor_policy, policy = _optimistic_step(anchor_policy, eta * gain, to_policy)
        anchor_multipliers, multipliers = _optimistic_step(anchor_multipliers, -eta * margins, to_multipliers)
        q_values = simulator.action_values(policy)


def _optimistic_step(anchor: Floats, step: Floats, project: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """The next anchor, and the point that is played: one more such step beyond it."""
    moved = project(anchor + step)
    return moved, project(moved + step)


def on_simplex(points: Floats, available: NDArray[np.bool_]) -> Floats:
    """Each row's nearest distribution over its available actions: [x − θ]₊, for the θ that makes it sum to 1."""
    points = np.where(available, points, -np.inf)
    points -= points.max(axis=-1, keepdims=True)  # so that θ loses no digits
    descending = np.sort(points, axis=-1)[..., ::-1]
    thresholds = (descending.cumsum(axis=-1) - 1) / np.arange(1, points.shape[-1] + 1)
    nearest: Floats = np.maximum(points - thresholds.max(axis=-1, keepdims=True), 0.0)
    return nearest
