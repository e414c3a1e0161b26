"""Policy iteration with the constraints inside: Newton's method for the occupancy LP.

For policies π and π′, and the advantages A of each payoff under π,

    V(π′) − V(π) = Σ_s visits′(s) Σ_a π′(a|s) A(s, a).

With the visits of π in place of those of π′ this is linear in π′, and the best π′ under the limits is an LP with d
rows, whose duals are the next multipliers. A fixed point is optimal. Where one state's action hardly changes the
visits, as in large models that mix fast, it is reached in a handful of steps. Elsewhere, and at a degenerate
optimum, the method gives up early and the decomposition takes over.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from cmdp_lp.numbers.arrays import EPS, Floats, by_column
from cmdp_lp.planning.planner import Planner
from cmdp_lp.progress import Deadline
from cmdp_lp.solvers.candidate import Candidate, MethodFailedError
from cmdp_lp.solvers.iteration.linearised import first_step, next_step

_GAP = 2e-11  # relative: well inside the certificate's tolerance
_SETBACKS = 3  # steps that may fail to shrink the gap


class ConstrainedIteration:
    def __init__(self, planner: Planner, deadline: Deadline, widest: Callable[[bool], Candidate]) -> None:
        """`widest` is another method's `max_margin`, should a policy with room to spare be needed."""
        self._problem = planner.problem
        self._deadline = deadline
        self._widest = widest
        self._planner = planner
        # Aiming this far inside the limits lets the policy prove its own feasibility, in spite of rounding.
        self._inset = min(1000 * EPS * planner.problem.duration**0.5, 5e-11)

    def optimum(self) -> Candidate:
        weights = 1 / self._problem.scales
        weights[1:] /= max(len(weights) - 1, 1)
        return self._iterate(weights / weights[0], "optimum", self._inset)

    def max_margin(self, rough: bool = False) -> Candidate:
        if rough:
            return self._widest(rough)
        weights = np.append(0.0, 1 / self._problem.scales[1:])
        return self._iterate(weights / weights.sum(), "Slater constant", 0.0)

    def _iterate(self, weights: Floats, task: str, inset: float) -> Candidate:
        problem = self._problem
        limits = self._problem.limits
        self._require_fast_mixing()
        step = first_step(problem, weights)
        gap = 1.0
        setbacks = 0
        values = visits = None
        for steps in count(1):
            self._deadline.remaining()
            chain = self._planner.chain_of(step.policy)
            averaging = problem.averaging(step.policy)
            # A step's error is the product of the errors in the values and in the visits, so both may be rough.
            visits = chain.visits(visits, 1e-2 * min(max(gap, 1e-3), 1.0) ** 0.5)
            self._require_fast_mixing()
            values = chain.values(averaging @ problem.payoffs, values, 1e-3 * min(gap, 1.0) ** 1.5)
            self._require_fast_mixing()
            q_values = problem.kernel @ (problem.discount * values)
            q_values += problem.payoffs
            totals = problem.start @ values
            sizes = np.abs(totals[1:]) + np.abs(limits)
            if not sizes.min(initial=1.0) > 1e-100:
                raise MethodFailedError("a constraint is degenerate")
            margins = totals[1:] - limits - inset * sizes
            following = next_step(problem, step, q_values, visits, (visits @ values)[1:] - margins, sizes)
            weights = following.weights
            potential = values @ following.weights
            excess = problem.duration * float((problem.best_per_state(q_values @ weights) - potential).max())
            if not weights[0]:
                margins -= margins.min()
            elif problem.every_policy_ends:  # and so `duration` is a bound
                errors = problem.duration * by_column(np.maximum, np.abs(averaging @ q_values - values))
                self._note_bounds(totals, errors, weights, excess)
            size = weights[1:] @ sizes + weights[0] * abs(totals[0]) + 1e-200
            violation = float((-margins / sizes).max(initial=0.0))
            before = gap
            gap = max((abs(excess) + weights[1:] @ np.abs(margins)) / size, violation)
            self._deadline.report(task, gap, f"step {steps}")
            stalled = steps > 1 and not gap < 0.7 * before
            if gap <= (20 * _GAP if stalled else _GAP) and violation <= inset / 2:
                if weights[0] and not following.room > 100 * inset:
                    raise MethodFailedError("the optimum is degenerate")
                return Candidate(step.policy, weights, potential, unique=True, values=values)
            step = following
            setbacks = setbacks + stalled
            if setbacks > _SETBACKS or steps > 100:
                break
        raise MethodFailedError("policy iteration did not settle")

    def _require_fast_mixing(self) -> None:
        if not self._planner.may_mix_fast:
            raise MethodFailedError("the visits depend too much on single actions")

    def _note_bounds(self, totals: Floats, errors: Floats, weights: Floats, excess: float) -> None:
        problem = self._problem
        allowance = problem.rounding_allowance * np.abs(totals)
        assured = totals - errors - allowance
        lower = assured[0] if (assured[1:] >= problem.limits).all() else -np.inf
        upper = float((totals + allowance) @ weights - weights[1:] @ problem.limits)
        self._deadline.narrow(lower, upper + max(excess, 0.0) * (1 + 1e-9))
