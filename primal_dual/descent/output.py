"""The descent from start to end, and the mixture that it returns."""

from dataclasses import dataclass

import numpy as np

from cmdp_lp import CMDP, InputError, Mixture
from cmdp_lp.errors import argument
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.numbers.intervals import ends, spanning
from cmdp_lp.solvers.candidate import Column
from cmdp_lp.solvers.decomposition.master import FLOATS, Master
from primal_dual.descent.accounting import Account, account_for
from primal_dual.descent.enclosure import Duality
from primal_dual.descent.recipes import Parameters
from primal_dual.descent.regions import Regions, planning_loss
from primal_dual.engine.run import Run
from primal_dual.simulators.simulator import Simulator

_MET = "The policy is the best mixture of the policies met, not the uniform one."
_BORROWED = "No mixture of the policies met is ε_opt-optimal, so the policy is the empirical CMDP's optimum."
_WHY = {
    "enclosed": "Most iterations were enclosed by an argument and not executed.",
    "truncated": "The run stopped short of T and the rest could not be enclosed.",
}


@dataclass(frozen=True, eq=False)
class Output:
    weights: Floats
    choices: list[Ints]
    totals: Floats  # on the empirical CMDP, as the planner found them
    notes: tuple[str, ...]


def dual_descent(simulator: Simulator, model: CMDP, parameters: Parameters, max_steps: int) -> Run:
    """T steps on a model that the learner built, with the `U`, `eta` and `eps1` of `parameters`."""
    scale = simulator.task.scale
    problem = scale.problem(model)
    epsilon = simulator.settings.epsilon
    least = 4 * planning_loss(problem) * scale.largest_span
    if least > epsilon:
        raise InputError(
            f"With this discount and these signals, floating point cannot plan to within ε = {epsilon:g}. "
            f"Raise {argument('epsilon')} above {least:.2g}."
        )
    account = account_for(Regions(problem), Duality(problem), parameters, max_steps, simulator.progress)
    returned = output(account)
    rows = np.array([problem.playing(choice) for choice in returned.choices])
    low, high = ends(account.values)
    return Run(
        policy=Mixture(model.posed.decisions, returned.weights, rows),
        parameters=parameters.to_json() | {"max_steps": max_steps},
        iterations=parameters.T,
        executed=account.walk.passes,
        accounting=account.kind,
        empirical_model=model,
        empirical=spanning(scale.model_values(low), scale.model_values(high)),
        notes=returned.notes,
        details=account,
    )


def output(account: Account) -> Output:
    """The uniform mixture of all T policies if they were counted, and otherwise a stand-in."""
    regions = account.walk.regions
    walk = account.walk
    limits = regions.problem.limits

    def mixed(parts: list[tuple[float, Column]], *notes: str) -> Output:
        weights = np.array([weight for weight, _ in parts])
        weights /= weights.sum()
        totals = weights @ np.array([column.totals for _, column in parts])
        return Output(weights, [column.choice for _, column in parts], totals, notes)

    met = np.unique(np.concatenate([np.flatnonzero(each.counts) for each in (walk, account.probe) if each]))
    columns = [Column(regions.choices[policy], regions.totals.array[policy]) for policy in met]
    if account.kind == "exact":
        return mixed([(walk.counts[policy] / walk.time, column) for policy, column in zip(met, columns)])
    master = Master(FLOATS, limits, [column.totals for column in columns], user_units=True)
    if len(limits):
        master.optimise()
    master.begin_second_phase()
    master.optimise()
    best_parts = [(weight, columns[index]) for weight, index in master.mixture if weight > 0]
    best = mixed(best_parts, _WHY[account.kind], _MET)
    reference = account.reference
    allowed = account.parameters.eps_opt
    if reference and (np.append(reference.totals[0], limits) - best.totals).max() > allowed:
        return mixed(reference.mixture, _WHY[account.kind], _BORROWED)
    return best
