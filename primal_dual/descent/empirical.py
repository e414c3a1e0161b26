"""The empirical CMDP of Buckley et al., eq. (4): P̂ from N samples a pair, r_p = r + U[0, ω], and limits b′."""

from dataclasses import replace

import numpy as np

from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model.cmdp import CMDP, with_signals
from cmdp_lp.model.goals import Objective
from cmdp_lp.model.signals import signal_values
from primal_dual.descent.recipes import Parameters
from primal_dual.simulators.simulator import Simulator


def empirical_cmdp(simulator: Simulator, rng: np.random.Generator, parameters: Parameters) -> CMDP:
    """In the model's units, from the `N`, `omega` and `shift` of `parameters`."""
    task = simulator.task
    spans = task.scale.spans.tolist()
    noise = rng.uniform(0, float(parameters.omega), task.shape)[task.available]
    model = simulator.empirical_model(parameters.N or 1, rng)
    if parameters.omega:
        plain = model.objective
        reward = signal_values(model.dynamics, model.dynamics.stages[0], plain.signal)
        objective = Objective(f"{plain.signal} (perturbed)", plain.sense)
        perturbed = {objective.signal: reward + objective.sign * spans[0] * noise}
        model = replace(with_signals(model, lambda _: perturbed), objective=objective)
    shifts = [parameters.shift * exact(span) for span in spans[1:]]
    return model.with_limits([each.exact_limit + each.sign * by for each, by in zip(model.constraints, shifts)])
