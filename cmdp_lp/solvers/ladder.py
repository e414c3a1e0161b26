"""`solve` and `slater`: try a method, judge its candidate, and escalate until something is certified.

rules.py gives the order.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, get_args

import numpy as np

from cmdp_lp.errors import InputError, UnboundedError, UndecidedError, argument, unknown
from cmdp_lp.forms.form import Form
from cmdp_lp.forms.looping import GainingLoopError
from cmdp_lp.model.cmdp import CMDP, require_model
from cmdp_lp.model.policy import Mixture
from cmdp_lp.model.signals import parse_signal
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.progress import Deadline, Listener, OutOfTimeError, ignore
from cmdp_lp.results import Infeasible, MethodName, Optimum, Slater
from cmdp_lp.solvers import rules
from cmdp_lp.solvers.accepted import Accepted
from cmdp_lp.solvers.candidate import Candidate, MethodFailedError, StalledError, attempt
from cmdp_lp.solvers.every_policy import worst_policy
from cmdp_lp.solvers.judgement import Judgement, is_precise, judge_margin, judge_optimum
from cmdp_lp.solvers.rules import Rung, Rungs

if TYPE_CHECKING:
    from cmdp_lp.solvers.exact import ExactSolver

_LOOSE = 1e-3


def solve(
    model: CMDP,
    method: MethodName = "auto",
    *,
    exact: bool = False,
    deterministic: bool = False,
    tolerance: float = 1e-9,
    time_limit: float | None = None,
    progress: Listener = ignore,
) -> Optimum | Infeasible:
    """The certified optimum, or the proof that there is none. Raises UndecidedError if neither can be had.

    `tolerance` is relative to what the optimal policy accumulates. With `exact`, the result's `exact` holds
    fractions. A `time_limit` in seconds covers the Slater constant too. With `deterministic`, it is the best
    policy that tosses no coins.

    >>> optimum = cmdp_lp.solve(cmdp_lp.load("example:stay-or-leave"), exact=True)
    >>> optimum.exact.value, optimum.exact.multipliers
    (Fraction(5, 1), (Fraction(10, 9),))
    """
    require_model(model)
    if any(limit.on_every_policy != "no" for limit in model.constraints):
        each = partial(solve, method=method, tolerance=tolerance, time_limit=time_limit, progress=progress)
        return worst_policy(model, each, exact)
    if time_limit is not None and not time_limit > 0:
        raise InputError(
            f"The time limit ({argument('time_limit')}) must be a positive number of seconds; found {time_limit}."
        )
    deadline = Deadline(time_limit, progress)
    ladder = _Ladder(model, _chosen(method, exact), tolerance, deadline)
    try:
        found = ladder.optimum()
        if isinstance(found, Infeasible):
            found = ladder.explained(found)
        elif time_limit is not None:
            with contextlib.suppress(UndecidedError):
                _ = found.slater
    except OutOfTimeError:
        raise ladder.undecided("The time limit ran out before an answer was certified.") from None
    if deterministic:
        from cmdp_lp.solvers.deterministic import best_deterministic

        found = best_deterministic(found, partial(solve, tolerance=tolerance), deadline, tolerance, exact)
    deadline.stop_the_clock()
    return found


def slater(
    model: CMDP,
    method: MethodName = "auto",
    *,
    exact: bool = False,
    tolerance: float = 1e-9,
    progress: Listener = ignore,
) -> Slater:
    """The certified Slater constant, with a policy that attains it. It is negative if the model is infeasible.

    >>> round(cmdp_lp.slater(cmdp_lp.load("example:stay-or-leave")).value, 6)
    4.5
    """
    require_model(model)
    return _Ladder(model, _chosen(method, exact), tolerance, Deadline(None, progress)).slater()


def _chosen(method: MethodName, exact: bool) -> MethodName:
    if method not in get_args(MethodName):
        raise unknown("method", method, get_args(MethodName))
    return "exact" if exact else method


class _Ladder:
    def __init__(
        self, model: CMDP, method: MethodName, tolerance: float, deadline: Deadline, form: Form | None = None
    ) -> None:
        """For the model's own form, unless another is given."""
        if not 0 < tolerance < 1:
            raise InputError(
                f"The tolerance ({argument('tolerance')}) must lie between 0 and 1; found {tolerance}."
            )
        self._model = model
        self._form = form or model.posed.form
        self._rungs = Rungs(model, self._form, method, deadline)
        self._tolerance = tolerance
        self._deadline = deadline
        self._proved_bounds = -math.inf, math.inf
        self._duration = math.inf  # of any policy, once it is known
        self._method = method
        self._answer: Accepted | ExactSolver | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """Only the question is pickled. A copy solves it again if it is asked for more than the optimum holds."""
        return _Ladder, (self._model, self._method, self._tolerance, Deadline())

    def _solved(self) -> "Accepted | ExactSolver":
        if self._answer is None:
            self.optimum()
        assert self._answer is not None
        return self._answer

    def mixture(self) -> Mixture:
        with self._phase("mixture"), _or_undecided():
            return self._solved().mixture()

    def mixture_size(self) -> int:
        with self._phase("mixture"), _or_undecided():
            return self._solved().mixture_size()

    def multiplier_ranges(self) -> list[Interval]:
        with self._phase("multipliers"):
            return self._solved().multiplier_ranges()

    @contextlib.contextmanager
    def _phase(self, task: str) -> Iterator[None]:
        try:
            with self._deadline.phase(task):
                yield
        except MemoryError:
            raise self.undecided(
                f"There was not enough memory to find the {task}. Try a smaller model, or a larger machine."
            ) from None

    def undecided(self, message: str) -> UndecidedError:
        least, most = self._crude_bounds()
        ends = max(self._deadline.lower, least), min(self._deadline.upper, most)
        lower, upper = sorted(self._model.objective.sign * end + 0.0 for end in ends)
        return UndecidedError(message, *(end if math.isfinite(end) else None for end in (lower, upper)))

    def _crude_bounds(self) -> tuple[float, float]:
        """On the value of every policy, and so on the optimum if there is one."""
        model = self._model
        if parse_signal(model.dynamics, model.objective.signal).is_chance:
            return (0.0, 1.0) if model.objective.sign > 0 else (-1.0, 0.0)
        paid = np.concatenate([model.posed.payoffs(stage)[:, 0] for stage in set(model.posed.steps)])
        duration = 1.0 if model.average else self._duration
        if model.horizon or model.discount < 1:
            duration = model.posed.criterion.mass * (1 + 1e-9)
        least = float(paid.min())
        most = float(paid.max())
        return least * duration if least < 0 else 0.0, most * duration if most > 0 else 0.0

    @cached_property
    def _exact_solver(self) -> "ExactSolver":
        from cmdp_lp.solvers.exact import ExactSolver

        return ExactSolver(self._model, self._form.tabulated(), self._deadline)

    @cached_property
    def _exact_is_affordable(self) -> bool:
        return rules.exact_suits(self._form, rules.AFFORDABLE)

    def _good_enough(self, judgement: Judgement) -> bool:
        return judgement.proved or (judgement.accepted and not self._exact_is_affordable)

    def _failure(self, what: str) -> UndecidedError:
        return self.undecided(
            f"No method could certify {what} to a relative {self._tolerance:g}, and the model is too large to "
            f"switch to exact arithmetic unasked. Try a looser {argument('tolerance')}, "
            f"or {argument('exact', True)}."
        )

    def slater(self) -> Slater:
        with self._phase("Slater constant"):
            try:
                found = self._slater
            except GainingLoopError:
                raise UndecidedError("The Slater constant may be infinite, since a loop gains.") from None
            if found is None:
                raise self._failure("the Slater constant")
            return found

    @cached_property
    def _slater(self) -> Slater | None:
        if not self._model.constraints:
            return Slater(None, None, np.zeros(0), math.inf, math.inf)
        for rung in self._rungs:
            if rung is None:
                return self._exact_solver.slater()
            with attempt():
                candidate = rung.method.max_margin()
                with self._deadline.phase("certificate"):
                    judgement = judge_margin(rung.methods.bounds, candidate, self._tolerance)
                if self._good_enough(judgement):
                    return Accepted(self._model, rung, candidate, judgement, self._tolerance).slater()
        return None

    def optimum(self) -> Optimum | Infeasible:
        with self._phase("optimum"):
            for rung in self._rungs:
                if rung is None:
                    return self._exactly()
                if rung.methods.form.every_policy_ends:
                    self._duration = rung.methods.problem.duration
                with attempt():
                    try:
                        if (found := self._certified(rung)) is not None:
                            return found
                    except StalledError:
                        continue
                self._deadline.lower, self._deadline.upper = self._proved_bounds  # a failed method's may be wrong
                if rung.name != "iteration" and self._proved_infeasible():  # it gives up on many feasible models
                    return Infeasible(self._model, self.slater())
            raise self._failure("the optimum")

    def explained(self, found: Infeasible) -> Infeasible:
        """Only policies of finite value were tried. So ask whether any other meets the limits."""
        if (form := self._form.without_objective()) is None:
            return found
        with contextlib.suppress(UndecidedError, UnboundedError):
            widest = _Ladder(self._model, "auto", self._tolerance, self._deadline, form).slater()
            if widest.lower >= 0 or widest.upper < 0:
                return replace(found, infinite_policies="meet the limits" if widest.lower >= 0 else "miss them")
        return replace(found, infinite_policies="unknown")

    def _proved_infeasible(self) -> bool:
        with self._phase("Slater constant"):
            return self._slater is not None and self._slater.upper < 0

    def _exactly(self) -> Optimum | Infeasible:
        self._answer = self._exact_solver
        return self._exact_solver.answer(self)

    def _judged(self, rung: Rung, candidate: Candidate) -> Judgement:
        judge = partial(judge_optimum, rung.methods.bounds, candidate, self._tolerance)
        judgement = judge(lambda: rung.method.max_margin(rough=True))
        if judgement.accepted and not judgement.proved:  # that policy had no room, or paid too much for it
            problem = rung.methods.problem
            values = judgement.values
            room = 1e-7 * (values.sizes[1:] + np.abs(problem.limits)) * (values.errors[1:] > 0)
            with attempt():
                if (second := judge(lambda: rung.methods.decomposition.inside(room))).proved:
                    return second
        return judgement

    def _keep_bounds(self, rung: Rung, candidate: Candidate, judgement: Judgement) -> None:
        """A candidate that just misses the tolerance still proves close bounds under a looser one."""
        lower = judgement.lower if judgement.proved or not judgement.accepted else -math.inf
        self._narrow(lower, judgement.upper)
        if not judgement.accepted and lower == -math.inf and not self._exact_is_affordable:
            with attempt():
                with_room = partial(rung.method.max_margin, rough=True)
                loose = judge_optimum(rung.methods.bounds, candidate, _LOOSE, with_room)
                self._narrow(loose.lower if loose.proved else -math.inf, loose.upper)

    def _narrow(self, lower: float, upper: float) -> None:
        self._proved_bounds = max(self._proved_bounds[0], lower), min(self._proved_bounds[1], upper)

    def _certified(self, rung: Rung) -> Optimum | Infeasible | None:
        methods = rung.methods
        problem = rung.methods.problem
        if (candidate := rung.method.optimum()) is None:
            return None
        with self._deadline.phase("certificate"):
            judgement = self._judged(rung, candidate)
            self._keep_bounds(rung, candidate, judgement)
        if not self._good_enough(judgement) or (not judgement.proved and self._proved_infeasible()):
            return None
        self._deadline.lower, self._deadline.upper = self._proved_bounds
        is_rough = not is_precise(problem, judgement.values, self._tolerance)
        if is_rough and methods.has_mixtures and self._exact_is_affordable:
            return self._exactly()
        self._answer = accepted = Accepted(self._model, rung, candidate, judgement, self._tolerance)
        with self._deadline.phase("multipliers"):
            needs_search = methods.has_mixtures and not accepted.has_unique_multipliers
            if needs_search and rules.exact_suits(self._form, rules.CHEAP):
                return self._exactly()
            multipliers = accepted.least_multipliers()
        return accepted.optimum(multipliers, self)


@contextlib.contextmanager
def _or_undecided() -> Iterator[None]:
    try:
        yield
    except MethodFailedError as error:
        raise UndecidedError(f"The optimum is certified, but {error}.") from None
