"""Algorithm 1 of Buckley et al. (and, for one constraint, of Vaswani et al. and chapter 2 of Liu's thesis).

    form the empirical CMDP;  λ₀ = 0
    for t < T:   π_t = the greedy policy for r_p + λ_t·c under P̂
                 λ_{t+1} = round_to_net(clip(λ_t − η (V̂_c^{π_t} − b′), 0, U))
    return the uniform mixture of the π_t

tests/plain_loop.py is that loop as it stands. The modules here reach the same counts without making every step.
"""

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.policy import Mixture
from primal_dual.empirical import empirical_model, recipe_parameters
from primal_dual.model_based.accounting import MAX_STEPS, Accountant
from primal_dual.model_based.output import output
from primal_dual.model_based.regions import planning_loss
from primal_dual.runs import Algorithm, Request, Run
from primal_dual.settings import count, nonnegative, positive, real


def run(request: Request) -> Run:
    parameters = recipe_parameters(request)
    empirical = empirical_model(request, parameters)
    problem = request.scale.problem(empirical)
    if (least := 4 * planning_loss(problem) * request.scale.widest) > request.goal.epsilon:
        raise InputError(
            f"With this discount and these signals, floating point cannot plan to within "
            f"ε = {request.goal.epsilon:g}. Choose an --epsilon above {least:.2g}."
        )
    max_steps = request.parameters.get("max_steps", MAX_STEPS)
    account = Accountant(problem, max_steps, request.progress).account(parameters)
    returned = output(account)
    rows = np.array([problem.playing(choice) for choice in returned.choices])
    return Run(
        algorithm="model-based",
        goal=request.goal,
        parameters=parameters.to_json() | {"max_steps": max_steps},
        policy=Mixture(empirical.decisions, returned.weights, rows),
        iterations=parameters.T,
        executed=account.walk.passes,
        accounting=account.kind,
        queries=request.simulator.queries,
        empirical_model=empirical,
        empirical=account.values.mapped(request.scale.model_values),
        notes=returned.notes,
        trace=account,
    )


MODEL_BASED = Algorithm(
    "model-based",
    run,
    {
        **dict.fromkeys(("N", "T", "max_steps"), count),
        **dict.fromkeys(("U", "eta", "eps1", "eps_opt", "zeta"), positive),
        "omega": nonnegative,
        "shift": real,
    },
)
