"""Optimistic primal-dual proximal policy optimisation (Ding et al. 2021; Algorithm 3 of Liu's thesis).

π¹ uniform;  λ¹ = 0;  χ = 2H/ζ
for k ≤ K:   play π^k, and evaluate it optimistically (lstd.py)
             π^{k+1} ∝ ((1 − θ)π^k + θ·uniform) · exp(α (Q_r^k + λ^k·Q_c^k))
             λ^{k+1} = clip(λ^k − η (V_c^k − b), 0, χ)
return the uniform mixture of the π^k
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from cmdp_lp import InputError
from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Choice, Floats, nonnegative, positive, share

from .features import MixtureFeatures, mixture_features
from .lstd import EpisodeRecord, Lstd

_SATURATED = (
    "The bonus still held every estimate at its ceiling in the last episode, so nothing was learnt. "
    "Set a smaller beta, or a larger T."
)


@dataclass(frozen=True, eq=False)
class Regressions:
    """What the claims read. With a known model there are no features and no episodes."""

    features: MixtureFeatures | None
    experience: EpisodeRecord | None


@learner(
    "opdop",
    criterion="horizon",
    access="online",
    unit_scale=True,
    features=True,
    ranges={"alpha": (0.01, 10), "beta": (0.003, 3), "eta": (0.003, 3)},
    rates={"regret": 0.5, "summed violation": 0.5},
)
def opdop(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 2000,
    constants: Literal["practical", "theory", "printed"] = "practical",
    alpha: Annotated[float | None, positive] = None,
    beta: Annotated[float | None, nonnegative] = None,
    eta: Annotated[float | None, positive] = None,
    theta: Annotated[float | None, share] = None,
    chi: Annotated[float | None, positive] = None,
    zeta: Annotated[float | None, positive] = None,
    kernel_features: Annotated[Choice | None, Choice.among("one-hot", "signals")] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    chi = simulator.multiplier_cap("chi", chi, zeta)
    if simulator.known_model and kernel_features:
        raise InputError("Parameter kernel_features has no meaning with a known model, where opdop fits nothing.")
    maps = None if simulator.known_model else mixture_features(simulator, kernel_features)
    default_alpha, default_beta = _constants(simulator, constants, T, maps.dimension if maps else 1)
    alpha = alpha or default_alpha
    beta = default_beta if beta is None else beta
    eta = eta or 1 / math.sqrt(T)
    theta = theta or 1 / T
    lstd = Lstd(task, T, maps, beta) if maps else None
    simulator.report(alpha=alpha, beta=beta if lstd else None, eta=eta, theta=theta)
    simulator.keep(Regressions(maps, lstd.experience if lstd else None))
    uniform = task.uniform_policy()
    steps_left = task.mass - np.nonzero(task.available)[0]  # for each row
    policy = uniform
    multipliers: Floats = np.zeros(len(task.limits))
    for k in range(T):
        if lstd:
            by_row = lstd.q_values(k, policy[task.available], simulator.episode(policy, rng))
            q_values: Floats = np.zeros((len(task.signs), *task.shape))
            q_values[:, task.available] = by_row.T
            simulator.report_estimates(policy, q_values)
            if k == T - 1 and (steps_left == by_row.T).all():
                simulator.note(_SATURATED)
        else:
            q_values = simulator.action_values(policy)
        yield policy, multipliers
        margins = task.bounded_margins(policy, q_values)
        policy = _reweighted(_mixed(policy, uniform, theta), alpha * task.lagrangian(q_values, multipliers))
        multipliers = (multipliers - eta * margins).clip(0.0, chi)


def _mixed(policy: Floats, uniform: Floats, theta: float) -> Floats:
    return (1 - theta) * policy + theta * uniform


def _reweighted(policy: Floats, gain: Floats) -> Floats:
    weights = policy * np.exp(gain - gain.max(axis=-1, keepdims=True))
    reweighted: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return reweighted


def _constants(simulator: Simulator, name: str, K: int, d: int) -> tuple[float, float]:
    """α and β. `printed` is Theorem 4.2.1 with C₁ = 1. `theory` has Lemma 4.2.3's α, and a β for optimism."""
    task = simulator.task
    H = task.shape[0]
    p = simulator.delta
    root = math.sqrt(task.log_actions)
    if name == "printed":
        return root / (H**2 * K), H * math.sqrt(d * math.log(d * H * K / p))
    if name == "theory":
        confidence = d * math.log(1 + K * H**2) + 2 * math.log(2 * len(task.signs) * H / p)
        return root / (H**2 * math.sqrt(K)), H / 2 * math.sqrt(confidence) + math.sqrt(d)
    return 2 * root / math.sqrt(K), 0.3
