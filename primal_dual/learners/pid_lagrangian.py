"""PID-Lagrangian (Stooke, Achiam and Abbeel 2020), with the controller of the OmniSafe library.

For each limit, let e_t = b − V_c^{π_t}(ρ) be the error, and ē_t its moving average from ē = 0:

    ē_t = smoothing · ē_{t−1} + (1 − smoothing) · e_t,      I_t = [I_{t−1} + K_I e_t]₊
    λ_t = [K_P ē_t + I_t + K_D [ē_t − ē_{t−delay}]₊]₊
    π_{t+1} ∝ π_t · exp(step · (Q_r + λ_t·Q_c)/(1 + Σλ_t))

The method allows any policy step; this one is the natural gradient. It returns the uniform mixture of the π_t.
"""

from collections import deque
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from cmdp_lp import InputError
from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Floats, Softmax, count, nonnegative, positive


@learner(
    "pid-lagrangian",
    criterion="discounted",
    unit_scale=True,
    features=True,
    ranges={"step": (0.1, 30), "kp": (0.03, 30), "ki": (0.003, 3)},
)
def pid_lagrangian(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    step: Annotated[float, positive] = 1.0,
    kp: Annotated[float, nonnegative] = 1.0,
    ki: Annotated[float, nonnegative] = 0.1,
    kd: Annotated[float, nonnegative] = 0.1,
    smoothing: Annotated[float, nonnegative] = 0.95,
    delay: Annotated[int, count] = 10,
) -> Iterator[Iterate]:
    task = simulator.task
    if smoothing >= 1:
        raise InputError(f"Parameter smoothing must be below 1; found {smoothing:g}.")
    softmax = Softmax(task)
    integral: Floats = np.zeros(len(task.limits))
    smoothed: Floats = np.zeros(len(task.limits))
    earlier = deque([smoothed], maxlen=delay)
    while True:
        policy = softmax.policy
        q_values = simulator.action_values(policy)
        error = -task.margins(policy, q_values)
        smoothed = smoothing * smoothed + (1 - smoothing) * error
        integral = np.maximum(integral + ki * error, 0.0)
        rise = np.maximum(smoothed - earlier[0], 0.0)
        earlier.append(smoothed)
        multipliers = np.maximum(kp * smoothed + integral + kd * rise, 0.0)
        yield policy, multipliers
        softmax.step(step * task.lagrangian(q_values, multipliers) / (1 + multipliers.sum()))
