"""One run: a question, a model's optimum and a seed give a result."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TypeAlias

from cmdp_lp import CMDP, InputError, Optimum, solve
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.progress import Listener, ignore
from primal_dual.engine.interface import Algorithm, Learner
from primal_dual.learning import checked_parameters, run_learner
from primal_dual.registry import find_learner
from primal_dual.settings import Settings
from verify.claims.case import Case
from verify.claims.findings import Finding
from verify.experiments.runs.budgets import Budget, Unit
from verify.experiments.runs.history import REGRETS, History
from verify.experiments.runs.stored_rows import judged

Result: TypeAlias = JsonObject  # as the journal holds it; a comparison's also has a "history"

COSTS = ("iterations", "queries", "seconds")


@dataclass(frozen=True)
class Search:
    least: str  # the parameter whose least sufficient value is wanted
    up_to: int
    trials: int  # at each value


@dataclass(frozen=True)
class Question:
    algorithm: Algorithm  # a name, if the question is to be stored or sent to a worker
    settings: Settings  # but for the seed
    claims: tuple[tuple[str, str], ...] = ()  # by id and variant
    search: Search | None = None
    budget: Budget | None = None  # which is still to set the learner's N or T
    most_queries: int | None = None  # at which the driver stops it
    curve_unit: Unit | None = None  # if the result is to have the errors over time, and what the run cost

    @property
    def learner(self) -> Learner:
        return find_learner(self.algorithm)

    @property
    def identity(self) -> list[object]:
        """A search draws its seeds from this."""
        settings = self.settings
        return [
            self.algorithm,
            settings.goal,
            settings.known_model,
            settings.parameters,
            self.claims or False,
            self.search and vars(self.search),
            *([self.budget.amount] if self.budget else []),
        ]

    def with_parameters(self, parameters: Mapping[str, float]) -> "Question":
        return replace(self, settings=self.settings.with_parameters(**parameters))

    def fitted(self, model: CMDP) -> "Question":
        """With its parameters checked, and its budget turned into more of them."""
        checked_parameters(model, self.learner, self.settings)
        if self.budget is None:
            return self
        settings, most_queries = self.budget.allot(model, self.learner, self.settings)
        return replace(self, settings=settings, budget=None, most_queries=most_queries)

    def case(self, optimum: Optimum, seed: int) -> Case:
        asked = self.fitted(optimum.model) if self.budget else self
        settings = replace(asked.settings, seed=seed)
        run = run_learner(optimum.model, self.learner, settings, budget=asked.most_queries)
        return Case(optimum.model, self.algorithm, settings, given_run=run, given_answer=optimum)


def optimum_of(model: CMDP, progress: Listener = ignore) -> Optimum:
    found = solve(model, progress=progress)
    if not isinstance(found, Optimum):
        raise InputError(f"The model is infeasible, by {found.shortfall:.6g}, so a run has no gap.")
    return found


def failure(message: str, lasting: bool) -> Result:
    """A failure that is not `lasting` may be the machine's, so the next invocation tries the run again."""
    return {"error": message, "lasting": lasting}


def run_once(question: Question, optimum: Optimum, seed: int) -> Result:
    began = time.perf_counter()
    case = question.case(optimum, seed)
    seconds = time.perf_counter() - began
    run = case.run
    result: Result = measured(case) | {"iterations": run.iterations, "accounting": run.accounting}
    result |= {"N": run.parameters.get("N"), "optimum": optimum.value, "scaled error": _scaled_error(case)}
    tunable = {name: run.parameters.get(name) for name in question.learner.ranges}
    result["tunable"] = {name: float(value) for name, value in tunable.items() if isinstance(value, Real)}
    if run.recording and run.recording.online:
        sums = case.iterates.regret
        result |= dict(zip(REGRETS, (sums.regret, sums.strong_regret, sums.violation, sums.strong_violation)))
    if question.claims:
        result["claims"] = judged(case, question.claims)
    if question.curve_unit:
        history = History.of(case, question.curve_unit, result["gap"], result["violation"])
        result |= history.final | {"queries": run.queries, "seconds": seconds, "history": history}
    return result


def measured(case: Case) -> Result:
    """Each figure is the worse end of its interval, and `met` needs the whole interval."""
    gap = case.gap(case.true_values)
    violation = case.violation(case.true_values)
    findings = Finding(gap, "<=", case.epsilon), Finding(violation, "<=", case.settings.allowed_violation)
    met = all(each.met for each in findings)
    return {"gap": float(gap.high), "violation": float(violation.high), "met": met, "samples": case.run.queries}


def _scaled_error(case: Case) -> float:
    """The greatest of the gap and the violations, each as a share of the range of its signal's values."""
    errors = [case.gap(case.true_values), *case.shortfalls(case.true_values)]
    shares = [error.high / (span * case.scale.mass) for error, span in zip(errors, case.scale.spans)]
    return float(min(max(0.0, *shares), 1.0))
