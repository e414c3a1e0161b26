"""V = E Σ_t x(s_t, a_t), among the policies for which every such sum is finite.

A loop that pays nothing is merged into one state, where a policy may stay unless it has a target still to reach.
The other loops must be left: they do harm, or their gains and losses cancel, or they gain.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmdp_lp.certificates.flat import longest_duration
from cmdp_lp.criteria.criterion import Criterion, Wording
from cmdp_lp.criteria.gaining_loops import LoopGains, loop_gains, other_criteria
from cmdp_lp.errors import UnboundedError
from cmdp_lp.forms.flat import FlatForm
from cmdp_lp.forms.form import TableForm
from cmdp_lp.forms.looping import GainingLoopError, LoopingForm
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars
from cmdp_lp.problems.graphs import graph_of, leading_to
from cmdp_lp.problems.looping import TotalProblem
from cmdp_lp.problems.problem import Exits, Problem, StepTables
from cmdp_lp.reductions.end_components import EndComponents, closed_classes, end_components, sure_to_reach
from cmdp_lp.reductions.quotient import Quotient, total_quotient
from cmdp_lp.reductions.reduction import STAY, Reduction

_USEFUL_DURATION = 1e13


@dataclass(frozen=True, eq=False)
class Total(Criterion):
    pending: Bools  # (S,): where a target that must be reached is still ahead
    wording: Wording

    @property
    def mass(self) -> float:
        return math.inf

    def pose(self, steps: Sequence[StepTables], start: Floats, limits: Floats) -> TableForm:
        (step,) = steps
        exits = Exits(np.zeros(step.kernel.shape[0]), int(np.diff(step.kernel.indptr).max()))
        problem = Problem(step.first_pair, step.kernel, 1.0, step.paid, limits, start, math.inf, exits=exits)
        return _form_of(problem, self)


def _form_of(problem: Problem, criterion: Total) -> TableForm:
    """Flat where every policy ends, and soon enough for a useful bound on the duration."""
    looping = _TotalLoops(problem, criterion)
    if looping.loops.inside.any():
        return looping
    reached = problem.reached_pairs()
    graph = graph_of(problem.kernel, problem.first_pair, reached)
    may_pay = leading_to(graph, problem.any_per_state(problem.paying))
    live = reached & may_pay[problem.pair_state]
    if live.any():
        reduction = Reduction.of(problem, live)
        reduced = replace(reduction.problem, duration=longest_duration(reduction.problem))
    else:  # nothing is ever paid, so the first step says it all
        reduction = Reduction.of(problem, reached)
        reduced = replace(reduction.problem, discount=0.0, duration=1.0)
    if not reduced.duration < _USEFUL_DURATION:
        return looping
    return FlatForm(problem, replace(reduction, problem=reduced))


class _TotalLoops(LoopingForm):
    def __init__(self, original: Problem, criterion: Total) -> None:
        super().__init__(original)
        self._criterion = criterion
        self._admits_gains = False
        self._pending = criterion.pending
        self._wording = criterion.wording
        reached = original.reached_pairs()
        matters = original.any_per_state(original.paying) | self._pending
        self._is_live = leading_to(graph_of(original.kernel, original.first_pair, reached), matters)
        self._live_pairs = reached & self._is_live[original.pair_state]
        self.loops = end_components(original, self._live_pairs)

    @cached_property
    def _arriving(self) -> tuple[Bools, EndComponents]:
        """The pairs after which every target can still be reached for sure, and the loops among them."""
        if not self._pending.any():
            return self._live_pairs, self.loops
        never = f"No policy reaches {self._wording.targets} with probability 1"
        usable = self._sure_to_reach(self._live_pairs, self.loops, ~self._pending, never)
        return usable, self.loops.among(self.original, self.original.any_per_state(usable))

    @cached_property
    def _gains(self) -> LoopGains:
        return loop_gains(self.original, self._arriving[1], self._wording)

    @property
    def _is_balanced(self) -> Bools:
        return self._gains.is_balanced

    def _refuse_gains(self) -> None:
        if self._gains.refusal:
            refusal = GainingLoopError(self._gains.refusal)
            refusal.form = form = copy.copy(self)
            form._admits_gains = True
            raise refusal

    @property
    def quotient(self) -> Quotient:
        if not self._admits_gains:
            self._refuse_gains()
        return self._quotient

    @cached_property
    def _quotient(self) -> Quotient:
        problem = self.original
        may_stay = ~self._pending
        usable, loops = self._arriving
        is_balanced = self._is_balanced
        free = end_components(problem, loops.inside & ~problem.paying)
        may_stop = ~self._is_live | (free.members & may_stay)
        usable = self._sure_to_reach(usable, loops, may_stop, "No policy has a finite value")
        is_kept = problem.any_per_state(usable)
        self._refuse_staying(is_balanced & ~is_kept)
        return total_quotient(problem, usable, free.among(problem, is_kept), may_stay, loops.inside)

    @property
    def needs_exact(self) -> bool:
        return bool(self._is_balanced.any())

    def refuse_better_loops(self, advantages: Scalars, values: Scalars) -> None:
        """With no advantage above 0, the first T steps of any policy gain at most v(s_0) − E v(s_T)."""
        quotient = self.quotient
        problem = quotient.problem
        assert isinstance(problem, TotalProblem)
        as_good = end_components(problem, problem.on_loop & (advantages >= 0))
        if len(gaining := quotient.pairs[as_good.inside & (advantages > 0)]):
            state = self._wording.state(int(self.original.pair_state[gaining[0]]))
            raise UnboundedError(
                f"The gains and losses of a loop through state {state} nearly cancel, but each round gains a "
                "little. If that is only rounding, write the numbers as fractions. "
                f"{other_criteria(self._wording)}."
            )
        is_worth_staying = as_good.members & (values < 0)
        self._refuse_staying(self._is_balanced & (quotient.image >= 0) & is_worth_staying[quotient.image])

    def _refuse_staying(self, states: Bools) -> None:
        """Those of balanced loops, where staying may be better than what else is on offer."""
        if len(staying := np.flatnonzero(states & ~self._pending)):
            raise UnboundedError(
                f"Staying in a loop through state {self._wording.state(int(staying[0]))} may be best, but its "
                f"gains and losses cancel, so that it has no total. {other_criteria(self._wording)}."
            )

    def without_objective(self) -> TableForm | None:
        problem = self.original
        may_stay = self.loops.inside & ~self._pending[problem.pair_state]
        if not problem.payoffs[may_stay, 0].any():
            return None
        payoffs = problem.payoffs.copy()
        payoffs[:, 0] = 0.0
        return _form_of(replace(problem, paid=payoffs), self._criterion)

    @property
    def ruled_out(self) -> Ints:
        quotient = self._quotient
        is_kept = quotient.image >= 0
        is_left_out = self._live_pairs & is_kept[self.original.pair_state] & ~quotient.components.inside
        is_left_out[quotient.pairs[quotient.pairs != STAY]] = False
        return np.flatnonzero(is_left_out)

    def _sure_to_reach(self, usable: Bools, loops: EndComponents, goal: Bools, failure: str) -> Bools:
        problem = self.original
        kept = sure_to_reach(problem, usable, loops, goal)
        is_lost = ~problem.any_per_state(kept) & ~goal
        if (is_lost & (problem.start > 0)).any():
            is_hopeless = ~leading_to(graph_of(problem.kernel, problem.first_pair, usable), goal)
            trapped = np.flatnonzero(loops.inside & is_hopeless[problem.pair_state])
            pair = int(trapped[problem.paying[trapped].argmax()])
            paid = np.flatnonzero(problem.payoffs[pair])
            cost = f", and pay {self._wording.signal(paid[0])} each time" if len(paid) else ""
            state = self._wording.state(int(problem.pair_state[pair]))
            raise UnboundedError(
                f"{failure}: each may be caught in a loop. One can return to state {state} for ever{cost}."
            )
        return problem.reached_pairs(kept)

    def chain_of(self, played: Bools) -> tuple[Quotient, Bools]:
        problem = self.original
        played = problem.reached_pairs(played)
        classes = closed_classes(problem, played)
        paid = problem.payoffs[classes.inside]
        if (paid > 0).any():
            self._refuse_gains()  # such a loop must not pass for one that does harm
        is_endless = (paid != 0).any(axis=0)
        is_endless[0] |= (classes.members & self._pending).any()
        no_loops = np.zeros(len(played), bool)
        return total_quotient(problem, played, classes, classes.members, no_loops), is_endless

    def _shares_of_time(self, flows: Scalars, weight: float) -> Scalars:
        """Where nothing is paid, any shares will do."""
        return np.full(len(flows), weight)
