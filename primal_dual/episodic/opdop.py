"""Optimistic primal-dual proximal policy optimisation (Ding et al. 2021; Algorithm 3 of Liu's thesis).

π¹ uniform;  λ¹ = 0;  χ = 2H/ζ
for k ≤ K:   play π^k, and evaluate it optimistically (lstd.py)
             π^{k+1} ∝ ((1 − θ)π^k + θ·uniform) · exp(α (Q_r^k + λ^k·Q_c^k))
             λ^{k+1} = clip(λ^k − η (V_c^k − b), 0, χ)
return the uniform mixture of the π^k
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from cmdp_lp.arrays import Floats
from cmdp_lp.errors import InputError
from primal_dual.episodic.lstd import Experience, Lstd
from primal_dual.episodic.mixtures import MIXTURE_PARAMETERS, MixtureFeatures, mixture_features
from primal_dual.features import one_of
from primal_dual.history import History, log_actions, softmax, uniform_policy
from primal_dual.oracle import Oracle
from primal_dual.runs import Algorithm, Request, Run
from primal_dual.settings import count, nonnegative, positive
from primal_dual.slack import multiplier_cap

_SATURATED = (
    "The bonus still held every estimate at its ceiling in the last episode, so nothing was learnt. "
    "Set a smaller beta, or a larger T."
)


@dataclass(frozen=True, eq=False)
class Episodes:
    """What the claims read, in unit scale. With a known model there are no features and no episodes."""

    action_values: Floats  # (K, rows, 1 + d)
    features: MixtureFeatures | None
    experience: Experience | None


def run(request: Request) -> Run:
    history = History(request, "opdop", 2000, tables=1 if request.known_model else 3)
    problem, cap = history.problem, multiplier_cap(request, "chi")
    features, described = _features(request)
    chosen = _constants(request, history, features)
    oracle = Oracle(request.known_model, request.scale) if request.known_model else None
    lstd = Lstd(request, history, features, chosen["beta"]) if features else None
    alpha, eta, theta = chosen["alpha"], chosen["eta"], chosen["theta"]
    policy = uniform = uniform_policy(problem)
    multipliers = np.zeros(len(problem.limits))
    for k in history.iterations():
        if lstd:
            estimates = lstd.action_values(k, policy)
        elif oracle:
            estimates = oracle.action_values(policy)
        history.policies[k], history.multipliers[k], history.estimates[k] = policy, multipliers, estimates
        margins, mixed = history.margins(policy, estimates), (1 - theta) * policy + theta * uniform
        policy = softmax(problem, np.log(mixed) + alpha * (estimates[:, 0] + estimates[:, 1:] @ multipliers))
        multipliers = (multipliers - eta * margins).clip(0, cap.value)
    ceiling = len(request.task.steps) - problem.pair_state // len(request.task.states)
    notes = [_SATURATED] if lstd and (estimates == ceiling[:, None]).all() else []
    trace = Episodes(history.estimates, features, lstd.experience if lstd else None)
    return history.finish(chosen | {"chi": cap.value, "zeta": cap.zeta} | described, trace, notes)


def _features(request: Request) -> tuple[MixtureFeatures | None, dict[str, Any]]:
    if not request.known_model:
        return mixture_features(request)
    if stray := [name for name in ("beta", *MIXTURE_PARAMETERS) if name in request.parameters]:
        raise InputError(f"Parameter {stray[0]} has no meaning with --known-model, where opdop fits nothing.")
    return None, {}


def _constants(request: Request, history: History, features: MixtureFeatures | None) -> dict[str, Any]:
    """`printed` is Theorem 4.2.1 with C₁ = 1. `theory` has Lemma 4.2.3's α, and a β that proves optimism."""
    name, p = request.parameters.get("constants", "practical"), request.goal.delta
    K, H, signals = history.length, len(request.task.steps), len(request.task.used_signals)
    root, d = math.sqrt(log_actions(history.problem)), features.dimension if features else 1
    if name == "printed":
        alpha, beta = root / (H**2 * K), H * math.sqrt(d * math.log(d * H * K / p))
    elif name == "theory":
        alpha = root / (H**2 * math.sqrt(K))
        beta = H / 2 * math.sqrt(d * math.log(1 + K * H**2) + 2 * math.log(2 * signals * H / p)) + math.sqrt(d)
    else:
        alpha, beta = 2 * root / math.sqrt(K), 0.3
    defaults = {"alpha": alpha, "beta": beta, "eta": 1 / math.sqrt(K), "theta": 1 / K}
    chosen = {key: float(request.parameters.get(key, value)) for key, value in defaults.items()}
    return {"constants": name, **chosen} | ({} if features else {"beta": None})


def _share(value: Any, place: str) -> Fraction:
    if (number := positive(value, place)) > 1:
        raise InputError(f"{place} must be at most 1; found {float(number):g}.")
    return number


OPDOP = Algorithm(
    "opdop",
    run,
    {
        "T": count,
        "constants": one_of("practical", "theory", "printed"),
        **dict.fromkeys(("alpha", "eta", "chi", "zeta"), positive),
        "beta": nonnegative,
        "theta": _share,
        **MIXTURE_PARAMETERS,
    },
    episodic=True,
)
