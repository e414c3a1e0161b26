"""One model with one run: the only place where the truth stands beside what a learner returned."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp import CMDP, Infeasible, InputError, Optimum, solve
from cmdp_lp.errors import shown
from cmdp_lp.evaluation import evaluate, has_mass
from cmdp_lp.inputs.limits import DENSE_ENTRIES, require_within
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.lagrangian import Dual, dual
from cmdp_lp.model.cmdp import with_kernels
from cmdp_lp.model.goals import Objective
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.policy_arrays import PolicyLike
from cmdp_lp.model.values import Evaluation
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval, Number, greatest
from cmdp_lp.progress import Listener, ignore
from primal_dual import Run
from primal_dual.engine.interface import Algorithm
from primal_dual.engine.parameters import validated
from primal_dual.learning import run_learner
from primal_dual.registry import find_learner
from primal_dual.settings import Settings
from primal_dual.simulators.scaling import UnitScale
from primal_dual.simulators.slater import NoMarginError
from verify.claims.choices import Choice, Chooser, Quantifier, Reading
from verify.claims.findings import UNKNOWN, Premise, PremiseFailedError
from verify.claims.handful import Sampler
from verify.claims.iterates import TrueIterates
from verify.claims.returned import values_of_enclosure, values_of_policy
from verify.claims.unit_scale import Rescaling

Analysis = TypeVar("Analysis")
Details = TypeVar("Details")
View = TypeVar("View", bound="Case")


class NoRunError(NoMarginError, PremiseFailedError):
    """Bad input to whoever wanted the run, and a failed premise to a claim."""

    premise = "the Slater constant is positive"


class NotRunError(Exception):
    """A claim read the run, where only its conditions were asked for."""


class _Planned(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise NotRunError  # the learner may work it out as it runs


@dataclass(eq=False)
class Case:
    """What a claim's function is given. Each part is computed when it is first read.

    A claim that reads what the case lacks, such as the optimum of an infeasible model, is not applicable.

    >>> case = verify.Case(cmdp_lp.load("example:stay-or-leave"), "npg-pd")
    >>> round(case.optimum.value, 6), case.epsilon
    (5.0, 0.1)
    """

    model: CMDP
    algorithm: Algorithm = "model-based"
    settings: Settings = field(default_factory=Settings)
    progress: Listener = ignore
    exact: bool = False  # solve every LP in rational arithmetic
    given_run: Run | None = None
    given_answer: Optimum | Infeasible | None = None
    planned: Mapping[str, Any] | None = None  # the parameters, if no learner is to be run
    chooser: Chooser | None = None  # of each `any_…`; without one, a verdict tries a handful
    run_error: InputError | None = field(default=None, init=False)  # why the learner did not run
    _analyses: dict[Any, Any] = field(default_factory=dict, init=False)
    _source: "Case | None" = field(default=None, init=False)  # of which this is a view: it has the run
    _rescaling: Rescaling | None = field(default=None, init=False)  # from its source
    _called: str = field(default="the CMDP", init=False)  # by a premise

    def __post_init__(self) -> None:
        self.reading = Reading(self.chooser or Sampler())

    def __getstate__(self) -> dict[str, Any]:
        """Only data is pickled: what was computed, and the learner's name in place of its code."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        computed = {name: vars(self)[name] for name in ("run", "answer", "empirical_answer") if name in vars(self)}
        return state | computed | {"algorithm": self.algorithm_name, "progress": ignore, "_analyses": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def changed(self, **changes: Any) -> "Case":
        """Another case on the same model, with its own run. The optimum is kept if it is known."""
        return replace(self, given_run=None, given_answer=vars(self).get("answer", self.given_answer), **changes)

    def view(self, kind: type[View], model: CMDP, called: str = "") -> View:
        """A case with the same run and the same choices."""
        made = kind(model, self.algorithm, self.settings, self.progress, self.exact, planned=self.planned)
        made.reading = self.reading
        made._source = self
        made._called = called or self._called
        return made

    @cached_property
    def in_unit_scale(self) -> "Case":
        """The whole case as the papers see it."""
        _require_mass(self.model)
        if self._scale.is_identity:
            return self
        rescaling = Rescaling.of(self.model, self._scale)
        view = self.view(Case, rescaling.model(self.model))
        view._rescaling = rescaling
        view.settings = replace(self.settings, epsilon=self.epsilon / self._scale.largest_span)
        return view

    @cached_property
    def exactly(self) -> "Case":
        """The same case, with every LP solved in rational arithmetic."""
        view = self.view(Case, self.model)
        view.exact = True
        return view

    @property
    def mass(self) -> float:
        """h: 1/(1 − γ), or H."""
        _require_mass(self.model)
        self.reading.has_read_the_scale = True
        return self.model.posed.criterion.mass

    @property
    def limits(self) -> Floats:
        """(d,): b."""
        return np.array([each.limit for each in self.model.constraints])

    @property
    def signals(self) -> Floats:
        """(1 + d, S, A), or (H, 1 + d, S, A): the objective's signal, and then each constraint's."""
        model = self.model
        by_row = np.concatenate([model.posed.payoffs(stage) for stage in model.posed.steps]) * model.posed.signs
        tables = model.posed.decisions.tables(by_row)
        return tables.swapaxes(0, 1) if model.horizon else tables

    @property
    def transitions(self) -> Floats:
        """(S, A, S), or (H, S, A, S): P, with zeros for the actions that do not exist."""
        model = self.model
        entries = math.prod(model.posed.decisions.shape) * model.posed.decisions.shape[-2]
        require_within("entries in a dense P", entries, DENSE_ENTRIES)
        return model.posed.decisions.spread(
            np.concatenate([stage.kernel.toarray() for stage in model.posed.steps])
        )

    def optimum_at(self, limits: ArrayLike) -> Optimum:
        """The optimum at other limits. If there is none, the claim is not applicable."""
        given = np.atleast_1d(np.array(limits, object))
        if given.shape != (expected := (len(self.model.constraints),)):
            raise InputError(f"The limits must have shape {expected}, as `case.limits` has; found {given.shape}.")
        moved = self.model.with_limits([exact(each, "A limit") for each in given])
        return self.view(type(self), moved, f"{self._called} at the other limits").optimum

    def evaluate(self, policy: PolicyLike) -> Evaluation:
        return evaluate(self.model, policy)

    def dual(self, multipliers: ArrayLike, entropy: float = 0) -> Dual:
        found = dual(self.model, multipliers, entropy)
        self.reading.note_size(np.asarray(multipliers, float))
        return found

    def assume(self, premise: Premise) -> None:
        """Record the premise. Unless it is met, the claim ends here, as not applicable."""
        if not isinstance(premise, Premise):
            raise InputError(f"`assume` takes a Premise, such as Premise.comparing(…); found {shown(premise)}.")
        self.reading.assumed.append(premise)
        if premise.met is False:
            failure = PremiseFailedError(premise.as_found)
            failure.missed = premise
            raise failure

    @property
    def choices(self) -> dict[str, Choice]:
        """What each `any_…` has been, by name."""
        return dict(self.reading.made)

    def any_number(self, name: str, low: float, high: float) -> float:
        """For every number from `low` to `high`. The same name gives the same value, here and in the others."""
        return float(real_array(self.reading.choice(Quantifier.over(name, "number", low, high), self), name))

    def any_multipliers(self, name: str, high: float) -> Floats:
        """For every (d,) array in [0, high]."""
        return np.array(self.reading.choice(Quantifier.over(name, "multipliers", 0, high), self))

    def any_policy(self, name: str) -> Floats:
        """For every (S, A) array of probabilities. With a horizon, it is played at every step."""
        return np.array(self.reading.choice(Quantifier(name, "policy"), self))

    def any_model(self, name: str) -> Self:
        """For every case with the same signals, limits and start, and any other transitions."""
        if self.model.posed.has_stops:  # such a signal is made from the transitions
            raise PremiseFailedError("no signal stops at a target, as in unit scale")
        other = self.reading.choice(Quantifier(name, "model"), self)
        assert isinstance(other, CMDP)
        kernels = [stage.kernel for stage in other.dynamics.stages]
        return self.view(type(self), with_kernels(self.model, kernels), f"the CMDP {name}")

    @cached_property
    def empirical(self) -> Self:
        """The case of the run's empirical model, with any perturbed reward and shifted limits that it has."""
        view = self.view(type(self), self.empirical_model, "the empirical CMDP")
        view.given_answer = self.empirical_answer
        return view

    @property
    def algorithm_name(self) -> str:
        return self.algorithm if isinstance(self.algorithm, str) else find_learner(self.algorithm).name

    @property
    def epsilon(self) -> float:
        return self.settings.epsilon

    @property
    def delta(self) -> float:
        return self.settings.delta

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def known_model(self) -> bool:
        return self.settings.known_model

    @property
    def parameters(self) -> Mapping[str, Any]:
        """As the run used them, or would, defaults included."""
        return self.run.parameters if self.planned is None else _Planned(self.planned)

    @cached_property
    def given_parameters(self) -> dict[str, Any]:
        """Those that the user set, as the learner reads them."""
        learner = find_learner(self.algorithm)
        return validated(self.settings.parameters, learner.parameters, learner.name)

    def after_run(self, measure: Callable[[], Number]) -> Interval:
        """A side of a premise that only a run can tell. Without one, the premise stays open."""
        return Interval.of(measure()) if self.planned is None else UNKNOWN

    @cached_property
    def run(self) -> Run:
        if self.given_run is not None:
            return self.given_run
        if self._source is not None:
            return self._rescaling.run(self._source.run) if self._rescaling else self._source.run
        if self.planned is not None:
            raise NotRunError
        if self.run_error is None:
            try:
                return run_learner(self.model, find_learner(self.algorithm), self.settings, self.progress)
            except NoMarginError as error:
                self.run_error = NoRunError(str(error))
            except InputError as error:
                self.run_error = error
        raise self.run_error

    @property
    def run_if_any(self) -> Run | None:
        """None if the learner needs a margin that the model lacks, or is not to be run."""
        try:
            return self.run
        except (NoRunError, NotRunError):
            return None

    @property
    def finished_run(self) -> Run | None:
        """The run, if it has been made. None is started for this."""
        if self._source is not None:
            finished = self._source.finished_run
            return self.run if finished and self._rescaling else finished
        return self.given_run or vars(self).get("run")

    @cached_property
    def iterates(self) -> TrueIterates:
        if self.run.iterates is None:
            raise PremiseFailedError("the run kept its iterates")
        return TrueIterates(self.model, self.run.iterates, lambda: self.optimum)

    @cached_property
    def answer(self) -> Optimum | Infeasible:
        source = self._source
        if source is not None and source.model is self.model and source.exact == self.exact:
            return source.answer
        return self.given_answer or self.solve(self.model)

    @cached_property
    def empirical_answer(self) -> Optimum | Infeasible | None:
        return None if self.run.empirical_model is None else self.solve(self.run.empirical_model)

    @property
    def optimum(self) -> Optimum:
        """Of the true model."""
        optimum = feasible(self.answer, self._called)
        self.reading.note_size(optimum.multipliers)
        return optimum

    @property
    def empirical_model(self) -> CMDP:
        if self.run.empirical_model is None:
            raise PremiseFailedError("the run built an empirical model")
        return self.run.empirical_model

    @property
    def empirical_optimum(self) -> Optimum:
        return self.empirical.optimum

    @property
    def scale(self) -> UnitScale:
        self.reading.has_read_the_scale = True
        return self._scale

    @cached_property
    def _scale(self) -> UnitScale:
        return UnitScale.of(self.model)

    def details(self, kind: type[Details]) -> Details:
        """What an algorithm keeps for its own claims."""
        if not isinstance(self.run.details, kind):
            raise PremiseFailedError("the run is of the algorithm that the claim is about")
        return self.run.details

    def solve(self, model: CMDP) -> Optimum | Infeasible:
        return solve(model, exact=self.exact, progress=self.progress)

    def shared(self, analysis: Callable[["Case"], Analysis]) -> Analysis:
        """`analysis(self)`, computed once for all the claims that ask."""
        asked = self.reading.asked
        result: Analysis = self._analyses[analysis] if analysis in self._analyses else analysis(self)
        if self.reading.asked == asked:  # or else it holds for these choices alone
            self._analyses[analysis] = result
        return result

    @cached_property
    def policy_values(self) -> list[Interval]:
        """Of the returned policy on the true model, in its units: the objective, then each constraint."""
        return values_of_policy(self.model, self.run)

    @cached_property
    def true_values(self) -> list[Interval]:
        """The same for the uniform mixture of all iterations: the returned policy, if they were counted."""
        return self.policy_values if self.run.accounting == "exact" else values_of_enclosure(self.model, self.run)

    def gap(self, values: list[Interval]) -> Interval:
        return (optimal_value(self.optimum) - values[0]) * self.model.objective.sign

    def shortfalls(self, values: list[Interval]) -> list[Interval]:
        """By how much each limit is missed."""
        return [(bound.limit - value) * bound.sign for bound, value in zip(self.model.constraints, values[1:])]

    def violation(self, values: list[Interval]) -> Interval:
        return greatest(self.shortfalls(values))

    @cached_property
    def worst_gap(self) -> Interval:
        """The greatest gap of any policy."""
        objective = self.model.objective
        return self.gap([self._worst_value(objective.signal, objective.sign)])

    @cached_property
    def worst_shortfalls(self) -> list[Interval]:
        """For each limit, the most by which any policy misses it."""
        limits = self.model.constraints
        return [(each.limit - self._worst_value(each.signal, each.sign)) * each.sign for each in limits]

    @property
    def worst_violation(self) -> Interval:
        return greatest(self.worst_shortfalls)

    def _worst_value(self, signal: str, sign: int) -> Interval:
        opposite = Objective(signal, "minimize" if sign > 0 else "maximize")
        try:
            answer = solve(replace(self.model, objective=opposite, constraints=()), progress=self.progress)
        except InputError:  # a loop makes the total as bad as one likes
            return Interval.of(-sign * math.inf)
        return optimal_value(feasible(answer, "the CMDP"))


def _require_mass(model: CMDP) -> None:
    if not has_mass(model):
        raise PremiseFailedError("the model has a discount below 1, or a horizon")


def feasible(answer: Optimum | Infeasible, which: str) -> Optimum:
    if not isinstance(answer, Optimum):
        raise PremiseFailedError(f"{which} is feasible")
    return answer


def optimal_value(optimum: Optimum) -> Interval:
    if optimum.exact:
        return Interval.of(optimum.exact.value)
    return Interval(optimum.certificate.lower, optimum.certificate.upper)
