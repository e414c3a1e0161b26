"""`compare`: learners on one model, over seeds, at equal iterations or equal simulator queries."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cmdp_lp import CMDP, InputError, Optimum, solve
from cmdp_lp.errors import shown, unknown
from cmdp_lp.numerals import whole
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual.learning import find_algorithm
from primal_dual.settings import Goal
from verify.case import Case, require_model
from verify.comparison.contestants import Budget, BuiltIn, Learner, Own
from verify.comparison.multipliers import OptimalMultipliers
from verify.comparison.results import Comparison, Measured
from verify.history import gaps, history, violations

_ITERATIONS = 300


def compare(
    model: CMDP,
    algorithms: Iterable[str | Learner],
    *,
    seeds: int = 5,
    iterations: int | None = None,
    queries: int | None = None,
    setting: str = "relaxed",
    epsilon: float = 0.1,
    delta: float = 0.05,
    recipe: str = "paper",
    seed: int = 0,
    known_model: bool = False,
    parameters: Mapping[str, Any] | None = None,
    progress: Listener = ignore,
) -> Comparison:
    """An algorithm is a name, or your own `learner(simulator, rng)` that yields (policy, multipliers).

    A parameter goes to every algorithm that has it, or to one if it is written "crpo.step".
    """
    require_model(model)
    goal, budget = Goal(setting, epsilon, delta, recipe), _budget(iterations, queries, known_model)
    count, first = whole(seeds, "The number of seeds (--seeds)", 1), whole(seed, "The seed (--seed)")
    listed = [algorithms] if isinstance(algorithms, str) else list(algorithms)
    own_parameters = _distributed(parameters or {}, [each for each in listed if isinstance(each, str)])
    contestants = [
        BuiltIn(each, model, goal, known_model, own_parameters[each])
        if isinstance(each, str)
        else Own(each, model, goal)
        for each in listed
    ]
    names = [each.name for each in contestants]
    if not names or len(set(names)) < len(names):
        raise InputError(f"Name each algorithm (--algorithms) once; found {shown(names)}.")
    if not isinstance(optimum := solve(model, progress=progress), Optimum):
        raise InputError(
            "The model is infeasible, so there is no optimum to compare with. `cmdp solve` says by how much."
        )
    for contestant in contestants:
        contestant.prepare(budget)
    optimal, measured = OptimalMultipliers(optimum), []
    for index in range(count * len(contestants)):
        contestant, own_seed = contestants[index // count], first + index % count
        progress(Progress("comparing", index / (count * len(contestants)), f"{contestant.name}, seed {own_seed}"))
        began = time.perf_counter()
        run = contestant.run(own_seed)
        case = Case(model, contestant.name, goal, own_seed, given_run=run, given_answer=optimum)
        found = _measured(case, optimal, time.perf_counter() - began)
        measured.append(replace(found, times=contestant.spent(run, found.times)) if budget.queries else found)
    return Comparison(model, goal, budget, measured)


def _budget(iterations: int | None, queries: int | None, known_model: bool) -> Budget:
    if queries is None:
        return Budget(
            whole(_ITERATIONS if iterations is None else iterations, "The budget (--iterations)", 1), None
        )
    if iterations is not None:
        raise InputError("Give only one of --iterations and --queries.")
    if known_model:
        raise InputError("With --known-model nothing is queried: give --iterations, and not --queries.")
    return Budget(None, whole(queries, "The budget (--queries)", 1))


def _distributed(parameters: Mapping[str, Any], names: list[str]) -> dict[str, dict[str, Any]]:
    own: dict[str, dict[str, Any]] = {name: {} for name in names}
    known = {name: find_algorithm(name).parameters for name in names}
    for key, value in sorted(parameters.items(), key=lambda item: "." in item[0]):  # the specific ones win
        owner, _, parameter = key.rpartition(".")
        if owner and owner not in own:
            raise unknown("algorithm of this comparison:", owner, names)
        takers = [owner] if owner else [name for name in names if parameter in known[name]]
        if not takers:
            raise unknown("parameter", key, dict.fromkeys(each for taken in known.values() for each in taken))
        for name in takers:
            own[name][parameter] = value
    return own


def _measured(case: Case, optimal: OptimalMultipliers, seconds: float) -> Measured:
    model, run, path, best = case.model, case.run, history(case), case.optimum.value
    distances = (
        [np.nan] * len(path.times) if path.multipliers is None else list(map(optimal.distance, path.multipliers))
    )
    errors = [
        each
        for values in (path.mixture, path.last)
        for each in (gaps(model, best, values), violations(model, values))
    ]
    curves = np.column_stack([*errors, distances])
    final = curves[-1].copy()
    if run.accounting != "exact" or run.iterates is None or len(run.policy) != run.iterations:
        final[:2] = case.gap(case.true_values).high, case.violation(case.true_values).high  # of what it outputs
    return Measured(case.algorithm, case.seed, run.iterations, run.queries, seconds, final, path.times, curves)
