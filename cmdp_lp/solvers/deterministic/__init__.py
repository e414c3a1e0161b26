"""The best policy that tosses no coins, which is NP-hard to find (Feinberg 2000).

It gives each state one action, at each step if there is a horizon, and has no memory. The searches only propose
policies: incumbent.py certifies each one's values and limits.
"""

import contextlib
import math
from fractions import Fraction

from cmdp_lp.errors import InputError, UndecidedError
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.progress import Deadline, OutOfTimeError
from cmdp_lp.results import Infeasible, Optimum
from cmdp_lp.solvers.deterministic import branching
from cmdp_lp.solvers.deterministic.answers import NoDeterministicPolicy, answer_of
from cmdp_lp.solvers.deterministic.incumbent import Incumbent, Solve, optimum_in_time

_SHARES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.9)  # of the Slater constant
_LONGEST = 500  # expected steps; at 10,000, HiGHS missed the optimum of one random model in twenty


def best_deterministic(
    found: Optimum | Infeasible, solve: Solve, deadline: Deadline, tolerance: float, exact: bool
) -> Optimum | Infeasible:
    """Given what was `found` among all policies. `solve` is for the relaxations of a search."""
    if isinstance(found, Infeasible):
        return found
    model = found.model
    incumbent = Incumbent(found, tolerance)
    is_finished = False
    with contextlib.suppress(OutOfTimeError), deadline.phase("deterministic policy"):
        with deadline.extended(math.inf):  # so that there is something to give, however late it is
            incumbent.offer_parts(found)
        _seek_with_room(incumbent, found, solve, deadline)
        if not incumbent.attains(incumbent.upper):
            if _suits_highs(model):
                from cmdp_lp.solvers.deterministic import integer_program

                integer_program.search(incumbent, deadline)
            elif model.posed.form.needs_exact:
                raise InputError("A deterministic policy cannot be sought where a loop's gains and losses cancel.")
            else:
                branching.search(incumbent, solve, deadline)
        is_finished = True
    if incumbent.best is not None:
        return answer_of(found, incumbent, is_finished, exact)
    if is_finished:
        return NoDeterministicPolicy(model, found.slater, unrestricted=found, rests_on=incumbent.rests_on)
    bounds = (None, incumbent.upper) if model.objective.sign > 0 else (-incumbent.upper, None)
    raise UndecidedError("The time limit ran out, and no deterministic policy so far meets the limits.", *bounds)


def _seek_with_room(incumbent: Incumbent, found: Optimum, solve: Solve, deadline: Deadline) -> None:
    """A rounded optimum misses its limits by little. So tighten them, until a rounding meets the true ones."""
    model = found.model
    for share in _SHARES:
        if incumbent.best is not None:
            return
        with contextlib.suppress(UndecidedError):
            room = Fraction(share * (found.slater.value or 0.0))
            limits = [bound.exact_limit + bound.sign * room for bound in model.constraints]
            if tighter := optimum_in_time(model.with_limits(limits), solve, deadline):
                incumbent.offer_parts(tighter)


def _suits_highs(model: CMDP) -> bool:
    """The integer program needs a bound on the visits to a state."""
    form = model.posed.form
    return model.horizon is not None or (form.every_policy_ends and form.problem.duration <= _LONGEST)
