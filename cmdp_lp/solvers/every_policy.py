"""A bound on every policy, such as PRISM's P<=0.01 [F "crash"]. It holds if the worst policy meets it."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cmdp_lp.errors import InputError, UnboundedError
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.goals import Constraint, Objective
from cmdp_lp.model.signals import Signal, Target, parse_signal, signal_values
from cmdp_lp.problems.graphs import graph_of, reachable
from cmdp_lp.problems.problem import Problem
from cmdp_lp.reductions.end_components import end_components
from cmdp_lp.results import Infeasible, Optimum

Solve = Callable[..., Optimum | Infeasible]  # of a model, and `exact`


def worst_policy(model: CMDP, solve: Solve, exact: bool) -> Optimum:
    if len(model.constraints) > 1:
        raise InputError("A bound on every policy stands alone. To add limits to it, write it in multi(…).")
    (bound,) = model.constraints
    signal = parse_signal(model.dynamics, bound.signal)
    is_cap = bound.side == "at_most"

    def optimum(objective: Objective, exact: bool, average: bool = model.average) -> Optimum:
        found = solve(replace(model, objective=objective, constraints=(), average=average), exact=exact)
        assert isinstance(found, Optimum)  # there is no limit to miss
        return found

    def judged(worst: Optimum, holds: bool) -> Optimum:
        return replace(worst, status="optimal" if holds else "false", bound=bound)

    def of_infinite_total() -> Optimum:
        """The policy to show is the one that most misses the target, or that pays the most on average."""
        if signal.required:
            return judged(optimum(Objective(f"avoid[{signal.required[0].name}]"), exact), not is_cap)
        return judged(optimum(Objective(bound.signal), exact, average=True), not is_cap)

    if is_cap and any(len(missing_for_ever(model, target)) for target in signal.required):
        return of_infinite_total()  # PRISM gives that policy an infinite reward
    adverse = Objective(bound.signal, "maximize" if is_cap else "minimize")
    try:
        worst = optimum(adverse, exact)
    except UnboundedError:
        if (signal_values(model.dynamics, model.dynamics.stages[0], signal.plain) < 0).any():
            raise
        return of_infinite_total()
    verdicts = {_meets(value, bound) for value in _value_range(worst, signal)}
    if len(verdicts) > 1:
        worst = optimum(adverse, exact=True)
        verdicts = {_meets(value, bound) for value in _value_range(worst, signal)}
    return judged(worst, all(verdicts))


def missing_for_ever(model: CMDP, target: Target) -> list[int]:
    """The states that a policy can get to, and return to for ever, without entering the target."""
    (stage,) = model.dynamics.stages
    under_way = ~target.members[stage.pair_state]
    no_payoffs = np.zeros((len(under_way), 1))
    problem = Problem(stage.first_pair, stage.kernel, 1.0, no_payoffs, np.zeros(0), model.initial, np.inf)
    reached = reachable(graph_of(stage.kernel, stage.first_pair, under_way), model.initial > 0)
    return np.flatnonzero(reached & end_components(problem, under_way).members).tolist()


def _value_range(worst: Optimum, signal: Signal) -> list[Fraction]:
    """The least and the greatest that the value can be. A target that no policy misses needs no arithmetic."""
    if worst.exact:
        return [worst.exact.value]
    model = worst.model
    ends = [Fraction(worst.certificate.lower), Fraction(worst.certificate.upper)]
    if signal.target is None:
        return ends
    if model.horizon is None and len(signal.stops) == 1 and not missing_for_ever(model, signal.target):
        return [Fraction(not signal.avoids)]
    return [min(max(end, Fraction(0)), Fraction(1)) for end in ends]


def _meets(value: Fraction, bound: Constraint) -> bool:
    margin = bound.sign * (value - bound.exact_limit)
    return margin > 0 if bound.on_every_policy == "strictly" else margin >= 0
