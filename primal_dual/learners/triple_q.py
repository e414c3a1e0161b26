"""Triple-Q (Wei, Liu and Ying 2022), after the authors' code. It is SARSA, with a queue for each limit.

Q and each C start at H, and the queues Z at 0. In each episode:

    play argmax_a Q + (Z/η)·C
    at a pair's t-th visit in the frame, with the rate (χ + 1)/(χ + t), move each of Q and C towards
        signal + its value at the next pair played + bonus · √((χ + 1)/(χ + t))

After each frame of episodes:

    Z ← [Z + b + tightening − the frame's mean of C₁(s₁, a₁)]₊
    forget the visits, and raise Q by frame_bonus. Where Q or a C has reached H, all of them return to H

It returns the uniform mixture of the policies played.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

import numpy as np

from primal_dual import Iterate, Simulator, Task, learner
from primal_dual.toolkit import Floats, count, nonnegative, positive

_ROUNDING = 1e-9


class TripleQConstants(NamedTuple):
    chi: float
    eta: float
    frame: int
    bonus: float
    frame_bonus: float
    tightening: float


@learner(
    "triple-q",
    criterion="horizon",
    access="online",
    unit_scale=True,
    ranges={"eta": (0.3, 100), "frame": (3, 300), "frame_bonus": (1e-4, 1)},
    rates={"regret": 0.8},
)
def triple_q(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 2000,
    constants: Literal["practical", "theory"] = "practical",
    chi: Annotated[float | None, nonnegative] = None,
    eta: Annotated[float | None, positive] = None,
    frame: Annotated[int | None, count] = None,
    bonus: Annotated[float | None, nonnegative] = None,
    frame_bonus: Annotated[float | None, nonnegative] = None,
    tightening: Annotated[float | None, nonnegative] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    H, _, A = task.shape
    defaults = _theory(task, T) if constants == "theory" else _practical(T)
    given = chi, eta, frame, bonus, frame_bonus, tightening
    chosen = TripleQConstants._make(usual if value is None else value for value, usual in zip(given, defaults))
    simulator.report(**chosen._asdict())
    steps = np.arange(H)
    tables = np.full((len(task.signs), *task.shape), float(H))  # Q, and then each C
    visits = np.zeros(task.shape)
    queues: Floats = np.zeros(len(task.limits))
    promised = np.zeros(len(task.limits))
    for k in range(1, T + 1):
        scores = np.where(task.available, task.lagrangian(tables, queues / chosen.eta), -np.inf)
        policy = np.identity(A)[scores.argmax(axis=-1)]
        states, actions, signals = simulator.episode(policy, rng)
        yield policy, queues / chosen.eta
        played = steps, states[:-1], actions
        values = tables[:, *played]
        promised += values[1:, 0]
        visits[played] += 1
        rates = (chosen.chi + 1) / (chosen.chi + visits[played])
        targets = signals.T + chosen.bonus * np.sqrt(rates)
        targets[:, :-1] += values[:, 1:]
        tables[:, *played] = (1 - rates) * values + rates * targets
        if k % chosen.frame == 0:
            queues = np.maximum(queues + task.limits + chosen.tightening - promised / chosen.frame, 0.0)
            promised[:] = 0
            _start_frame(tables, visits, chosen.frame_bonus)


def _start_frame(tables: Floats, visits: Floats, frame_bonus: float) -> None:
    H = len(visits)
    visits[:] = 0
    tables[0] += frame_bonus
    tables[:, (tables >= H - _ROUNDING).any(axis=0)] = H


def _practical(K: int) -> TripleQConstants:
    return TripleQConstants(
        chi=1.4,
        eta=0.9 * K**0.2,
        frame=math.ceil(K**0.6 / 3),
        bonus=0.004,
        frame_bonus=0.7 / K**0.2,
        tightening=0.0,
    )


def _theory(task: Task, K: int) -> TripleQConstants:
    """χ and the frame are in the authors' code. The rest is recalled from the paper."""
    H, S, A = task.shape
    iota = 128 * math.log(math.sqrt(2 * S * A * H) * K)
    return TripleQConstants(
        chi=K**0.2,
        eta=K**0.2,
        frame=math.ceil(K**0.6),
        bonus=H * math.sqrt(iota) / 4,
        frame_bonus=2 * H**3 * math.sqrt(iota) / K**0.2,
        tightening=8 * math.sqrt(S * A * H**6 * iota**3) / K**0.2,
    )
