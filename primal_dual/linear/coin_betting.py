"""Coin-Betting Politex (Jain et al. 2022; Algorithm 2 of Liu's thesis).

choose a coreset;  estimate ζ;  U = 2/((1 − γ)ζ)
for t < T:   fit Q̂_r and Q̂_c of π_t
             π_{t+1} from bets on the advantages of Q̂_r + λ_t·Q̂_c, times (1 − γ)/(1 + dU)
             λ_{t+1} from bets on V̂_c − b
return the uniform mixture of the π_t
"""

import numpy as np

from cmdp_lp.arrays import Floats
from cmdp_lp.errors import InputError
from cmdp_lp.policy import rows_of_arrays
from cmdp_lp.problem import Problem
from primal_dual.features import Choice, name_or_array, one_of
from primal_dual.history import History, uniform_policy
from primal_dual.linear.bettors import DUAL_RULES, PolicyBettor
from primal_dual.linear.estimation import ESTIMATION_PARAMETERS, Estimator
from primal_dual.linear.margin import MarginSearch
from primal_dual.runs import Algorithm, Request, Run
from primal_dual.settings import nonnegative, positive
from primal_dual.slack import Cap, multiplier_cap

_NOT_CONFIRMED = (
    "The rollouts were too few to confirm a Slater constant, so U was set from the model's own. "
    "Parameter zeta or U sets it directly."
)


def run(request: Request) -> Run:
    given, mass = request.parameters, request.scale.mass
    history = History(request, "coin-betting", 1000)
    problem, d = history.problem, len(history.problem.limits)
    prior: Choice = given.get("policy0", Choice("uniform"))
    primal = PolicyBettor(problem, _first_policy(request, problem, prior), history.length)
    estimator = Estimator(request, problem)
    cap, notes = _cap(request, history, estimator)
    start, rule = float(given.get("lambda0", 0)), given.get("dual", "repaired")
    if d and start > cap.value:
        raise InputError(f"Parameter lambda0 can be at most U, which is {cap.value:.6g}; found {start:g}.")
    dual = DUAL_RULES[rule](np.full(d, start), cap.value, mass)
    for t in history.iterations():
        policy, multipliers = primal.policy, dual.multipliers
        estimates = estimator.action_values(policy)
        history.policies[t], history.multipliers[t], history.estimates[t] = policy, multipliers, estimates
        primal.update((estimates[:, 0] + estimates[:, 1:] @ multipliers) / (mass * (1 + d * cap.value)))
        dual.update(history.margins(policy, estimates))
    chosen = {"dual": rule, "lambda0": start, "policy0": prior.label, "U": cap.value, "zeta": cap.zeta}
    return history.finish(chosen | estimator.parameters(), estimator.record(history.estimates), notes)


def _cap(request: Request, history: History, estimator: Estimator) -> tuple[Cap, list[str]]:
    settled = {"U", "zeta"} & set(request.parameters) or not request.task.constraints
    if settled or request.known_model:  # with exact values, line 2 gives the Slater constant itself
        estimator.require_affordable(history.length)
        return multiplier_cap(request, "U"), []
    search = MarginSearch(request, history, estimator)
    estimator.require_affordable(history.length, search.cost)
    margin = search.lower_bound()
    return multiplier_cap(request, "U", margin), [] if margin else [_NOT_CONFIRMED]


def _first_policy(request: Request, problem: Problem, prior: Choice) -> Floats:
    if prior.array is None:
        return problem.playing(problem.first_pair[:-1]) if prior.label == "first" else uniform_policy(problem)
    try:
        policy: Floats = rows_of_arrays(request.task, prior.array[None])[0]
    except InputError as error:
        raise InputError(f"Parameter policy0: {error}") from None
    return policy


COIN_BETTING = Algorithm(
    "coin-betting",
    run,
    {
        **ESTIMATION_PARAMETERS,
        "dual": one_of(*DUAL_RULES),
        "lambda0": nonnegative,
        "policy0": name_or_array("uniform", "first"),
        "zeta": positive,
        "U": positive,
    },
)
