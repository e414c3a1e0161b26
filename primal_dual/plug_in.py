"""The plug-in learner: solve the empirical CMDP outright. It is what Algorithm 1 approximates."""

import numpy as np

from cmdp_lp import Infeasible, evaluate, solve
from primal_dual.empirical import empirical_model, recipe_parameters
from primal_dual.runs import Algorithm, Bounds, Request, Run
from primal_dual.settings import count, nonnegative, positive, real


def run(request: Request) -> Run:
    parameters = recipe_parameters(request)
    empirical = empirical_model(request, parameters)
    found, notes = solve(empirical, progress=request.progress), []
    if isinstance(found, Infeasible):
        assert found.slater.policy is not None
        notes.append("The empirical CMDP is infeasible, so the policy is the one that violates its limits least.")
        policy, achieved = found.slater.policy, evaluate(empirical, found.slater.policy)
        values = np.append(achieved.value, achieved.constraint_values)
    else:
        policy, values = found.policy, np.append(found.value, found.constraint_values)
    return Run(
        algorithm="plug-in",
        goal=request.goal,
        parameters={name: value for name, value in parameters.to_json().items() if name in PLUG_IN.parameters},
        policy=policy.as_mixture(),
        iterations=1,
        executed=1,
        queries=request.simulator.queries,
        empirical_model=empirical,
        empirical=Bounds(values, values),
        notes=tuple(notes),
        trace=parameters,
    )


PLUG_IN = Algorithm("plug-in", run, {"N": count, "omega": nonnegative, "shift": real, "zeta": positive})
