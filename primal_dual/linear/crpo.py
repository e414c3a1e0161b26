"""Constraint-rectified policy optimisation (Xu, Liang and Lan 2021), which has no multipliers.

if every V̂_c ≥ b − tolerance:   π_{t+1} ∝ π_t · exp(step · Q̂_r)
otherwise:                       the same step on one violated constraint, picked at random
return the uniform mixture of the π_t that passed the test
"""

import math
from dataclasses import dataclass

import numpy as np

from cmdp_lp.arrays import Ints
from primal_dual.history import History, softmax
from primal_dual.linear.estimation import ESTIMATION_PARAMETERS, Estimates, Estimator
from primal_dual.runs import Algorithm, Request, Run
from primal_dual.settings import nonnegative, positive

_PICKS = 1  # the random stream
_NONE_PASSED = "No iterate met every limit, so the policy is the iterate whose estimated violation was least."


@dataclass(frozen=True, eq=False)
class Climbs(Estimates):
    climbed: Ints  # (T,): the signal of each step, where 0 is the objective


def run(request: Request) -> Run:
    history = History(request, "crpo", 1000)
    problem, rng = history.problem, request.rng(_PICKS)
    estimator = Estimator(request, problem)
    estimator.require_affordable(history.length)
    step = float(request.parameters.get("step", 5 / math.sqrt(history.length)))
    tolerance = float(request.parameters.get("tolerance", 0))
    logits, climbed, least = (
        np.zeros(len(problem.payoffs)),
        np.zeros(history.length, int),
        np.zeros(history.length),
    )
    for t in history.iterations():
        policy = softmax(problem, logits)
        estimates = estimator.action_values(policy)
        history.policies[t], history.estimates[t] = policy, estimates
        margins = history.margins(policy, estimates)
        if len(violated := np.flatnonzero(margins < -tolerance)):
            climbed[t], least[t] = 1 + violated[rng.integers(len(violated))], margins.min()
        logits += step * estimates[:, climbed[t]]
        logits -= problem.best_per_state(logits)[problem.pair_state]
    passed = climbed == 0
    chosen = passed if passed.any() else np.arange(history.length) == least.argmax()
    parameters = {"step": step, "tolerance": tolerance} | estimator.parameters()
    trace = Climbs(**vars(estimator.record(history.estimates)), climbed=climbed)
    return history.finish(parameters, trace, [] if passed.any() else [_NONE_PASSED], chosen)


CRPO = Algorithm("crpo", run, {**ESTIMATION_PARAMETERS, "step": positive, "tolerance": nonnegative})
