"""The empirical CMDP of Buckley et al., eq. (4): P̂ from N samples a pair, r_p = r + U[0, ω], and limits b′."""

from dataclasses import replace
from fractions import Fraction

from cmdp_lp.goals import Objective
from cmdp_lp.model import CMDP
from cmdp_lp.numerals import exact
from cmdp_lp.signals import signal_values
from primal_dual.recipes import Parameters, Sizes, prescribe
from primal_dual.runs import Request
from primal_dual.scaling import UnitScale
from primal_dual.tasks import with_tables

_SAMPLES, _PERTURBATION = range(2)


def recipe_parameters(request: Request) -> Parameters:
    sizes, sampled = Sizes.of(request.task), request.known_model is None
    return prescribe(sizes, request.goal, request.unit_epsilon, request.slater, request.parameters, sampled)


def empirical_model(request: Request, parameters: Parameters) -> CMDP:
    """In the model's own units. Learners with the same seed and N get the same samples."""
    model, kernel, scale = request.known_model or request.task, None, request.scale
    if parameters.N is not None:
        kernel = request.simulator.frequencies(parameters.N, request.rng(_SAMPLES), request.progress)
    objective = model.objective
    if parameters.omega:
        reward = signal_values(model.dynamics, model.dynamics.stages[0], objective.signal)
        noise = request.rng(_PERTURBATION).uniform(0, float(parameters.omega), len(reward))
        objective = Objective(f"{objective.signal} (perturbed)", objective.sense)
        model = with_tables(model, kernel, {objective.signal: reward + objective.sign * scale.spans[0] * noise})
    else:
        model = with_tables(model, kernel)
    return shifted(replace(model, objective=objective), scale, parameters.shift)


def shifted(model: CMDP, scale: UnitScale, shift: Fraction) -> CMDP:
    """Every limit made harder by `shift` in unit scale."""
    moves = zip(model.constraints, scale.spans[1:].tolist())
    return model.with_limits([bound.exact_limit + bound.sign * shift * exact(span) for bound, span in moves])
