"""`learn`: hand a learner what it may know, and run it."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from cmdp_lp import CMDP, InputError, slater
from cmdp_lp.errors import unknown
from cmdp_lp.goals import Constraint
from cmdp_lp.numerals import exact, whole
from cmdp_lp.progress import Listener, ignore
from primal_dual.episodic.opdop import OPDOP
from primal_dual.generative import GenerativeModel
from primal_dual.linear.coin_betting import COIN_BETTING
from primal_dual.linear.crpo import CRPO
from primal_dual.linear.npg_pd import NPG_PD
from primal_dual.model_based import MODEL_BASED
from primal_dual.plug_in import PLUG_IN
from primal_dual.runs import Algorithm, Request, Run
from primal_dual.scaling import UnitScale
from primal_dual.settings import Goal, read_parameters
from primal_dual.tasks import with_signals

ALGORITHMS = {algorithm.name: algorithm for algorithm in (MODEL_BASED, PLUG_IN, COIN_BETTING, OPDOP, NPG_PD, CRPO)}

_SLATER_CONSTANTS: WeakKeyDictionary[CMDP, Fraction] = WeakKeyDictionary()  # a sweep asks again for every seed


class NoMarginError(InputError):
    """The learner needs a positive Slater constant, and the model has none."""


def learn(
    model: CMDP | GenerativeModel,
    algorithm: str = "model-based",
    *,
    setting: str = "relaxed",
    epsilon: float = 0.1,
    delta: float = 0.05,
    recipe: str = "paper",
    seed: int = 0,
    known_model: bool = False,
    parameters: Mapping[str, Any] | None = None,
    progress: Listener = ignore,
) -> Run:
    """Run one learner. `parameters` override the recipe's, and `known_model` gives exact values for samples."""
    chosen = find_algorithm(algorithm)
    goal = Goal(setting, epsilon, delta, recipe)
    request = make_request(model, chosen, goal, seed, known_model, parameters or {}, progress)
    return replace(chosen.run(request), seed=request.seed)


def find_algorithm(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return ALGORITHMS[name]


def require_fit(model: CMDP, algorithm: Algorithm) -> None:
    if algorithm.episodic and (model.horizon is None or model.exact_discount != 1):
        raise InputError(
            f"{algorithm.name} learns from episodes, so it needs a horizon and discount 1: give --horizon H."
        )
    if not algorithm.episodic and (model.horizon is not None or model.exact_discount == 1):
        raise InputError(
            f"{algorithm.name} is for discounted models: it needs a --discount below 1, and no horizon."
        )


def make_request(
    source: CMDP | GenerativeModel,
    algorithm: Algorithm,
    goal: Goal,
    seed: int,
    known_model: bool,
    parameters: Mapping[str, Any],
    progress: Listener,
) -> Request:
    if not isinstance(source, CMDP | GenerativeModel):
        raise InputError(f"Expected a CMDP or a GenerativeModel; found {type(source).__name__}.")
    given = read_parameters(parameters, algorithm.parameters, algorithm.name)
    model = source if isinstance(source, CMDP) else None
    require_fit(source if isinstance(source, CMDP) else source.task, algorithm)
    if known_model and model is None:
        raise InputError("known_model needs a CMDP: a sampling function cannot give exact values.")
    if known_model and "N" in given:
        raise InputError("Parameter N has no meaning with --known-model, which draws no samples.")
    simulator = GenerativeModel.from_model(source) if isinstance(source, CMDP) else source.fresh()
    scale = UnitScale.of(simulator.task)

    @cache
    def zeta() -> Fraction:
        if not simulator.task.constraints:
            return exact(scale.mass)
        if "zeta" in given:
            return Fraction(given["zeta"] / exact(scale.spans[1:].max()))
        if model is None:
            raise InputError(
                "With a sampling function, give a lower bound on the Slater constant as parameter zeta."
            )
        if (constant := unit_slater(model)) <= 0:
            state = "infeasible" if constant < 0 else "feasible with no margin: its Slater constant is 0"
            raise NoMarginError(f"This run needs a strictly feasible policy, and the model is {state}.")
        return constant

    known = model if known_model else None
    return Request(simulator, known, goal, given, scale, zeta, whole(seed, "The seed (--seed)"), progress)


def unit_slater(model: CMDP) -> Fraction:
    """The Slater constant in unit scale, to 12 digits, so that a recipe does not depend on the last bits."""
    if model not in _SLATER_CONSTANTS:
        scale, found = UnitScale.of(model), slater(model)
        value = scale.mass if found.value is None else found.value / scale.spans[1:].max()
        if value > 0 and len(set(scale.spans[1:])) > 1:
            value = max(value, slater(_with_unit_constraints(model, scale)).value or 0.0)
        _SLATER_CONSTANTS[model] = Fraction(f"{value:.12g}")
    return _SLATER_CONSTANTS[model]


def _with_unit_constraints(model: CMDP, scale: UnitScale) -> CMDP:
    names = [f"unit {index}" for index in range(len(model.constraints))]
    extended = with_signals(model, lambda stage: dict(zip(names, scale.signals(model.payoffs(stage)).T[1:])))
    bounds = tuple(Constraint(name, "at_least", exact(limit)) for name, limit in zip(names, scale.limits(model)))
    return replace(extended, constraints=bounds)
