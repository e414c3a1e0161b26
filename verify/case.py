"""One model with one run: the only place where the truth stands beside what a learner returned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from cmdp_lp import CMDP, Infeasible, InputError, Optimum, evaluate, solve
from cmdp_lp.arrays import EPS, Floats
from cmdp_lp.progress import Listener, ignore
from primal_dual import Run, learn
from primal_dual.learning import NoMarginError
from primal_dual.runs import Bounds
from primal_dual.scaling import UnitScale
from primal_dual.settings import Goal
from verify.claims.findings import PremiseFailedError
from verify.intervals import Interval, between, greatest

Analysis = TypeVar("Analysis")


class NoRunError(NoMarginError, PremiseFailedError):
    """Bad input to whoever wanted the run, and a failed premise to a claim."""

    premise = "the Slater constant is positive"


@dataclass(eq=False)
class Case:
    """What a claim's function is given. Public: `model`, and `optimum` and `run`, computed on demand."""

    model: CMDP
    algorithm: Any = "model-based"
    goal: Goal = field(default_factory=Goal)
    seed: int = 0
    known_model: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)
    progress: Listener = ignore
    exact: bool = False  # solve every LP in rational arithmetic
    given_run: Run | None = None
    given_answer: Optimum | Infeasible | None = None
    _analyses: dict[Any, Any] = field(default_factory=dict, init=False)

    @cached_property
    def run(self) -> Run:
        """A claim that asks for it is not applicable if the learner needs a margin that the model lacks."""
        try:
            return self.given_run or learn(
                self.model,
                self.algorithm,
                **vars(self.goal),
                seed=self.seed,
                known_model=self.known_model,
                parameters=self.parameters,
                progress=self.progress,
            )
        except NoMarginError as error:
            raise NoRunError(str(error)) from None

    @cached_property
    def answer(self) -> Optimum | Infeasible:
        return self.given_answer or self.solve(self.model)

    @cached_property
    def empirical_answer(self) -> Optimum | Infeasible | None:
        return None if self.run.empirical_model is None else self.solve(self.run.empirical_model)

    @property
    def optimum(self) -> Optimum:
        """The true one. A claim that asks for it on an infeasible model is not applicable."""
        return feasible(self.answer, "the CMDP")

    @cached_property
    def scale(self) -> UnitScale:
        return UnitScale.of(self.model)

    def solve(self, model: CMDP) -> Optimum | Infeasible:
        return solve(model, exact=self.exact, progress=self.progress)

    def shared(self, analysis: Callable[["Case"], Analysis]) -> Analysis:
        """`analysis(self)`, computed once for all the claims that ask."""
        if analysis not in self._analyses:
            self._analyses[analysis] = analysis(self)
        result: Analysis = self._analyses[analysis]
        return result

    def rng(self) -> np.random.Generator:
        """For a claim's own draws, which are independent of the learner's."""
        return np.random.default_rng([1_000_003, self.seed])

    @cached_property
    def policy_values(self) -> list[Interval]:
        """Of the returned policy on the true model, in its units: the objective, then each constraint."""
        return values_of(self.model, self.run.policy)

    @cached_property
    def true_values(self) -> list[Interval]:
        """The same for the uniform mixture of all iterations: the returned policy, if they were counted."""
        run = self.run
        if run.accounting == "exact":
            return self.policy_values
        assert run.empirical is not None and run.empirical_model is not None
        below, above = transfer(self.model, run.empirical_model)
        return between(run.empirical.low - below, run.empirical.high + above)

    def gap(self, values: list[Interval]) -> Interval:
        return (optimal_value(self.optimum) - values[0]) * self.model.objective.sign

    def violation(self, values: list[Interval]) -> Interval:
        return violation(self.model, values)


def require_model(model: object) -> None:
    if not isinstance(model, CMDP):
        raise InputError(f"Expected a CMDP, from cmdp_lp.load or CMDP.from_arrays; found {type(model).__name__}.")


def feasible(answer: Optimum | Infeasible | None, which: str) -> Optimum:
    if not isinstance(answer, Optimum):
        raise PremiseFailedError(f"{which} is feasible")
    return answer


def optimal_value(optimum: Optimum) -> Interval:
    if optimum.exact:
        return Interval.of(optimum.exact.value)
    return Interval(optimum.certificate.lower, optimum.certificate.upper)


def values_of(model: CMDP, policy: Any) -> list[Interval]:
    found = evaluate(model, policy)
    return list(map(Interval.around, [found.value, *found.constraint_values], found.errors))


def violation(model: CMDP, values: list[Interval]) -> Interval:
    return greatest((bound.limit - value) * bound.sign for bound, value in zip(model.constraints, values[1:]))


def sampling_error(model: CMDP, empirical: CMDP, paid: Floats) -> Floats:
    """The simulation lemma: for any policy and each column of `paid`, |V − V̂| ≤ γ·max‖P − P̂‖₁·span·h²/2."""
    distance = float(abs(model.steps[0].kernel - empirical.steps[0].kernel).sum(axis=1).max())
    bound: Floats = model.discount * distance * np.ptp(paid, axis=0) * model.problem.duration**2 / 2
    return bound


def transfer(model: CMDP, empirical: CMDP) -> tuple[Floats, Floats]:
    """How far below and above its empirical values any policy's true values can lie."""
    paid, perturbed = (each.payoffs(each.steps[0]) * each.signs for each in (model, empirical))
    noise, h = perturbed - paid, model.problem.duration
    error = sampling_error(model, empirical, paid) + 64 * EPS * h**2 * np.abs(perturbed).max(axis=0)
    return error + h * noise.max(axis=0), error - h * noise.min(axis=0)


def as_bounds(values: list[Interval], settled: bool) -> Bounds:
    """`settled` drops the width that is only rounding."""
    ends = np.array([(value.middle,) * 2 if settled else (value.low, value.high) for value in values])
    return Bounds(*ends.T)
