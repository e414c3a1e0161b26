"""The natural policy gradient primal-dual method (Ding et al., JMLR 26(256), 2025).

    π_{t+1} ∝ π_t · exp(η₁ (Q_r + λ_t·Q_c)/(1 − γ)),      λ_{t+1} = clip(λ_t − η₂ (V_c − b), 0, 2/((1 − γ)ξ))

from the uniform policy and λ₀ = 0. Its Theorem 10 takes η₁ = 2 log |A| and η₂ = 2(1 − γ)/√T.
"""

import math

import numpy as np

from primal_dual.history import History, log_actions, softmax
from primal_dual.linear.estimation import ESTIMATION_PARAMETERS, Estimator
from primal_dual.runs import Algorithm, Request, Run
from primal_dual.settings import positive
from primal_dual.slack import multiplier_cap


def run(request: Request) -> Run:
    given, mass = request.parameters, request.scale.mass
    history = History(request, "npg-pd", 1000)
    problem, cap = history.problem, multiplier_cap(request, "U")
    estimator = Estimator(request, problem)
    estimator.require_affordable(history.length)
    eta1 = float(given.get("eta1", 2 * log_actions(problem)))
    eta2 = float(given.get("eta2", 2 / (mass * math.sqrt(history.length))))
    logits, multipliers = np.zeros(len(problem.payoffs)), np.zeros(len(problem.limits))
    for t in history.iterations():
        policy = softmax(problem, logits)
        estimates = estimator.action_values(policy)
        history.policies[t], history.multipliers[t], history.estimates[t] = policy, multipliers, estimates
        logits += eta1 * mass * (estimates[:, 0] + estimates[:, 1:] @ multipliers)
        logits -= problem.best_per_state(logits)[
            problem.pair_state
        ]  # the step is large, and they would lose digits
        multipliers = (multipliers - eta2 * history.margins(policy, estimates)).clip(0, cap.value)
    chosen = {"eta1": eta1, "eta2": eta2, "U": cap.value, "zeta": cap.zeta}
    return history.finish(chosen | estimator.parameters(), estimator.record(history.estimates))


NPG_PD = Algorithm(
    "npg-pd", run, {**ESTIMATION_PARAMETERS, **dict.fromkeys(("eta1", "eta2", "U", "zeta"), positive)}
)
