"""One run: a question, a model's optimum and a seed give a result."""

import math
import time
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
from verify.experiments.budgets import Budget, Unit
from verify.experiments.curves import REGRETS, Curve
from verify.experiments.identity import digest
from verify.experiments.search import least_passing
from verify.experiments.spec import Search
from verify.experiments.stored_rows import judged
from verify.planning import without_a_run
from verify.report.provenance import model_hash

Result: TypeAlias = JsonObject  # as the journal holds it; a comparison's also has a "curve"

FIELDS = ("gap", "violation", "met", "least", "samples", "iterations", "accounting", "error")  # of runs.csv
_QUANTILES = ("gap", "violation", "samples")  # that a search reports of its trials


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


def answer(question: Question, optimum: Optimum, seed: int) -> Result:
    if question.search and stops_by_itself(question.learner):
        return _stopped(question, optimum, seed)
    if question.search:
        return _searched(question, question.search, optimum, seed)
    began = time.perf_counter()
    case = question.case(optimum, seed)
    seconds = time.perf_counter() - began
    run = case.run
    result: Result = _measured(case) | {"iterations": run.iterations, "accounting": run.accounting}
    result |= {"N": run.parameters.get("N"), "optimum": optimum.value, "scaled error": _scaled_error(case)}
    tunable = {name: run.parameters.get(name) for name in question.learner.ranges}
    result["tunable"] = {name: float(value) for name, value in tunable.items() if isinstance(value, Real)}
    if run.recording and run.recording.online:
        sums = case.iterates.regret
        result |= dict(zip(REGRETS, (sums.regret, sums.strong_regret, sums.violation, sums.strong_violation)))
    if question.claims:
        result["claims"] = judged(case, question.claims)
    if question.curve_unit:
        curve = Curve.of(case, question.curve_unit, result["gap"], result["violation"])
        result |= curve.final | {"queries": run.queries, "seconds": seconds, "curve": curve}
    return result


def _measured(case: Case) -> Result:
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


def stops_by_itself(learner: Learner) -> bool:
    """Such a learner has no N to search for: it samples until it has proved its goal."""
    return learner.query_parameter == "budget"


def _stopped(question: Question, optimum: Optimum, seed: int) -> Result:
    """In place of a search, one run. Its N is the mean over the pairs."""
    result = _measured(question.case(optimum, seed))
    mean = math.ceil(result["samples"] / len(optimum.model.decisions.action))
    return result | {"least": max(mean, 1) if result["met"] else None, "optimum": optimum.value, "N": None}


def _searched(question: Question, search: Search, optimum: Optimum, seed: int) -> Result:
    """A value passes if at most a share δ of its trials miss the goal. Every trial has draws of its own."""
    allowed = int(question.settings.delta * search.trials + 1e-9)
    stream = digest(question.identity, seed, model_hash(optimum.model))
    quantiles: dict[int, Result] = {}

    def passes(value: int) -> bool:
        asked = replace(question, settings=question.settings.with_parameters(**{search.least: value}))
        results = []
        misses = 0
        for trial in range(search.trials):
            results.append(_measured(asked.case(optimum, int(digest(stream, value, trial), 16))))
            misses += not results[-1]["met"]
            if misses > allowed:
                return False
        rank = max(search.trials - 1 - allowed, 0)
        quantiles[value] = {name: sorted(each[name] for each in results)[rank] for name in _QUANTILES}
        return True

    least = least_passing(passes, search.up_to)
    found = {"met": False} if least is None else quantiles[least] | {"met": True}
    return found | {"least": least, "optimum": optimum.value, "N": _prescribed_samples(question, optimum.model)}


def _prescribed_samples(question: Question, model: CMDP) -> int | None:
    try:
        planned = without_a_run(Case(model, question.algorithm, question.settings))
        return dict(planned.parameters).get("N")
    except InputError:  # as with omega = 0, for which no recipe has an N
        return None
