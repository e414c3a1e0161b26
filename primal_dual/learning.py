"""`learn`: hand a learner what it may know, and run it."""

from collections.abc import Mapping
from typing import Any

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import argument
from cmdp_lp.progress import Listener, ignore
from primal_dual.engine.driver import drive
from primal_dual.engine.interface import Algorithm, Learner, require_fit
from primal_dual.engine.parameters import validated
from primal_dual.engine.run import Run
from primal_dual.registry import find_learner
from primal_dual.settings import Recipe, Setting, Settings
from primal_dual.simulators.generative import GenerativeModel, layout_of


def learn(
    model: CMDP | GenerativeModel,
    algorithm: Algorithm = "model-based",
    *,
    setting: Setting = "relaxed",
    epsilon: float = 0.1,
    delta: float = 0.05,
    recipe: Recipe = "paper",
    seed: int = 0,
    known_model: bool = False,
    parameters: Mapping[str, Any] | None = None,
    progress: Listener = ignore,
) -> Run:
    """Run one learner, given by its name or as a generator function.

    `parameters` override its defaults, and `known_model` gives it exact values in place of samples. A learner that
    crashes, or gives something that is no policy, raises LearnerError.

    >>> run = primal_dual.learn(cmdp_lp.load("example:rover"), "plug-in", parameters={"N": 100})
    >>> run.queries
    1200
    """
    learner = find_learner(algorithm)
    settings = Settings(setting, epsilon, delta, recipe, seed, known_model, parameters or {})
    return run_learner(model, learner, settings, progress)


def run_learner(
    source: CMDP | GenerativeModel,
    learner: Learner,
    settings: Settings,
    progress: Listener = ignore,
    budget: int | None = None,
) -> Run:
    """An iterative learner is stopped at its last iterate within a `budget` of queries."""
    return drive(source, learner, settings, checked_parameters(source, learner, settings), progress, budget)


def checked_parameters(source: CMDP | GenerativeModel, learner: Learner, settings: Settings) -> dict[str, Any]:
    """Refuses a run that could not start."""
    if not isinstance(source, CMDP | GenerativeModel):
        raise InputError(f"Expected a CMDP or a GenerativeModel; found {type(source).__name__}.")
    given = validated(settings.parameters, learner.parameters, learner.name)
    require_fit(layout_of(source), learner)
    if settings.known_model and not isinstance(source, CMDP):
        raise InputError("known_model needs a CMDP: a sampling function cannot give exact values.")
    if settings.known_model and learner.query_parameter != "T" and learner.query_parameter in given:
        raise InputError(
            f"Parameter {learner.query_parameter} has no meaning with {argument('known_model', True)}, "
            "which draws no samples."
        )
    return given
