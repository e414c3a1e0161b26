"""Find the loops along which a total can be raised for ever, and those whose gains and losses cancel."""

from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.criteria.criterion import Wording
from cmdp_lp.errors import UnboundedError, argument
from cmdp_lp.numbers.arrays import Bools, Floats
from cmdp_lp.planning.loops import planner_for
from cmdp_lp.problems.graphs import Routes
from cmdp_lp.problems.problem import Problem
from cmdp_lp.reductions.end_components import EndComponents, closed_classes, end_components
from cmdp_lp.reductions.quotient import average_quotient

_SHOWN_STATES = 8
_BALANCED = 1e-7  # where gains and losses cancel to within this, only exact arithmetic can tell which is greater


@dataclass(frozen=True, eq=False)
class LoopGains:
    is_balanced: Bools  # (S,): in a component that has a loop whose gains and losses cancel
    refusal: str | None  # it names a loop that gains, which a limit or the objective may keep finite


def loop_gains(problem: Problem, loops: EndComponents, wording: Wording) -> LoopGains:
    """Raises UnboundedError if a loop clearly gains the objective, and no limit stands against it."""
    is_balanced = np.zeros(problem.size, bool)
    for column, signal in enumerate(problem.payoffs.T):
        if not (signal[loops.inside] > 0).any():
            continue
        gaining = end_components(problem, loops.inside & (signal >= 0)).inside
        if not (signal[gaining] > 0).any():
            no_worse = _gaining_classes(problem, loops, signal + _BALANCED * np.abs(signal))
            if not no_worse.any():
                continue
            is_balanced |= np.isin(loops.label, loops.label[problem.pair_state[no_worse]])
            gaining = _gaining_classes(problem, loops, signal - _BALANCED * np.abs(signal))
        if (signal[gaining] > 0).any():
            may_be_finite = column > 0 or bool((problem.payoffs[gaining, 1:] < 0).any())
            refusal = _refusal(problem, gaining, column, wording, may_be_finite)
            if not may_be_finite:
                raise UnboundedError(refusal)
            return LoopGains(np.zeros(problem.size, bool), refusal)
    return LoopGains(is_balanced, None)


def other_criteria(wording: Wording) -> str:
    until = "" if wording.targets else f", {argument('until', 'STATES')}"
    return f"Give a discount below 1, a horizon{until} or {argument('average', True)}"


def _gaining_classes(problem: Problem, loops: EndComponents, signal: Floats) -> Bools:
    """The pairs of the best loop in each component, where it gains more than it loses."""
    with_size = replace(problem, paid=np.column_stack([signal, np.abs(signal)]), limits=np.zeros(1))
    quotient = average_quotient(with_size, loops.inside, loops, np.zeros(2, bool))
    plan = planner_for(quotient.problem).optimise(np.array([1.0, 0.0]))
    gain, size = plan.values[quotient.image].T
    gains = loops.members & (gain > _BALANCED / 1000 * size)  # a penalty off the loop must not hide its gain
    played = problem.playing(quotient.lift(plan.choice)) > 0
    return closed_classes(problem, played & gains[problem.pair_state]).inside


def _refusal(problem: Problem, gaining: Bools, column: int, wording: Wording, may_be_finite: bool) -> str:
    pair = int(np.argmax(gaining & (problem.payoffs[:, column] > 0)))
    cycle = Routes(problem.kernel, problem.first_pair, gaining).cycle_through(pair)
    names = [wording.state(state) for state in cycle[:_SHOWN_STATES]]
    if len(cycle) > _SHOWN_STATES:
        names[-2:] = ["…", names[0]]
    signal = wording.signal(column)
    if may_be_finite:
        finding = f"The optimum may be finite, but it cannot be found in this way while a loop gains {signal}"
    elif len(problem.limits):
        finding = f"The objective {signal} is unbounded, unless the limits rule that out"
    else:
        finding = f"The objective {signal} is unbounded"
    return (
        f"{finding}: a policy can return to state {names[0]} for ever, by the loop {' → '.join(names)}, in which "
        f"action {wording.action(pair)} pays it in its favoured direction. {other_criteria(wording)}; "
        "or for a probability, use reach[…]."
    )
