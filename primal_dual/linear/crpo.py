"""Constraint-rectified policy optimisation (Xu, Liang and Lan 2021), which has no multipliers.

if every V̂_c ≥ b − tolerance:   π_{t+1} ∝ π_t · exp(step · Q̂_r)
otherwise:                       the same step on one violated constraint, picked at random
return the uniform mixture of the π_t that passed the test
"""

import math

import numpy as np

from primal_dual.history import History, softmax
from primal_dual.linear.estimation import ESTIMATION_PARAMETERS, Estimator
from primal_dual.runs import Algorithm, Request, Run
from primal_dual.settings import nonnegative, positive

_PICKS = 1  # the random stream
_NONE_PASSED = "No iterate met every limit, so the policy is the iterate whose estimated violation was least."


def run(request: Request) -> Run:
    history = History(request, "crpo", 1000)
    problem, rng = history.problem, request.rng(_PICKS)
    estimator = Estimator(request, problem)
    estimator.require_affordable(history.length)
    step = float(request.parameters.get("step", 5 / math.sqrt(history.length)))
    tolerance = float(request.parameters.get("tolerance", 0))
    out_of_reach = np.maximum(request.scale.limits(request.task) - problem.limits, 0.0)  # what the clip hid
    logits, least = np.zeros(len(problem.payoffs)), np.empty(history.length)
    for t in history.iterations():
        policy = softmax(problem, logits)
        estimates = estimator.action_values(policy)
        margins = history.margins(policy, estimates) - out_of_reach
        history.policies[t], history.estimates[t], least[t] = policy, estimates, margins.min(initial=np.inf)
        violated = np.flatnonzero(margins < -tolerance)
        logits += step * estimates[:, 1 + violated[rng.integers(len(violated))] if len(violated) else 0]
        logits -= problem.best_per_state(logits)[problem.pair_state]
    passed = least >= -tolerance
    chosen = passed if passed.any() else np.arange(history.length) == least.argmax()
    parameters = {"step": step, "tolerance": tolerance} | estimator.parameters()
    notes = [] if passed.any() else [_NONE_PASSED]
    return history.finish(parameters, estimator.record(history.estimates), notes, chosen)


CRPO = Algorithm("crpo", run, {**ESTIMATION_PARAMETERS, "step": positive, "tolerance": nonnegative})
