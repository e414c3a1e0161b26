"""One run of a study: a question, a model with its optimum, and a seed, to a result that JSON can hold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from cmdp_lp import CMDP, InputError, Optimum
from cmdp_lp.progress import ignore
from primal_dual.empirical import recipe_parameters
from primal_dual.learning import ALGORITHMS, make_request
from primal_dual.settings import Goal
from verify.case import Case
from verify.claims.findings import Finding
from verify.report.provenance import model_hash
from verify.studies.identity import digest
from verify.studies.search import least_passing
from verify.studies.spec import Search

Result: TypeAlias = dict[str, Any]

FIELDS = ("gap", "violation", "met", "least", "samples", "iterations", "accounting", "error")  # of runs.csv


@dataclass(frozen=True)
class Question:
    algorithm: str
    goal: Goal
    known_model: bool
    parameters: Mapping[str, Any]
    claims: bool
    search: Search | None

    @property
    def identity(self) -> list[object]:
        search = self.search and vars(self.search)
        return [self.algorithm, vars(self.goal), self.known_model, self.parameters, self.claims, search]

    def case(self, optimum: Optimum, seed: int) -> Case:
        model = optimum.model
        return Case(
            model, self.algorithm, self.goal, seed, self.known_model, self.parameters, given_answer=optimum
        )


def answer(question: Question, optimum: Optimum, seed: int) -> Result:
    if question.search:
        return _searched(question, question.search, optimum, seed)
    case = question.case(optimum, seed)
    run = case.run
    result = _measured(case) | {"samples": run.queries, "iterations": run.iterations, "accounting": run.accounting}
    result |= {"N": run.parameters.get("N"), "optimum": optimum.value}
    if question.claims:
        from verify.studies.audit import judged

        result["claims"] = judged(case)
    return result


def _measured(case: Case) -> Result:
    """Each figure is the worse end of its interval, and `met` needs the whole interval."""
    gap, violation, goal = case.gap(case.true_values), case.violation(case.true_values), case.goal
    findings = Finding(gap, "<=", goal.epsilon), Finding(violation, "<=", 0.0 if goal.strict else goal.epsilon)
    return {"gap": float(gap.high), "violation": float(violation.high), "met": all(each.met for each in findings)}


def _searched(question: Question, search: Search, optimum: Optimum, seed: int) -> Result:
    """A value passes if at most a share δ of its trials miss the goal. Every trial has draws of its own."""
    allowed = int(question.goal.delta * search.trials + 1e-9)
    stream = digest(question.identity, seed, model_hash(optimum.model))
    quantiles: dict[int, Result] = {}

    def passes(value: int) -> bool:
        asked = replace(question, parameters={**question.parameters, search.least: value})
        results, misses = [], 0
        for trial in range(search.trials):
            results.append(_measured(asked.case(optimum, int(digest(stream, value, trial), 16))))
            misses += not results[-1]["met"]
            if misses > allowed:
                return False
        rank = max(search.trials - 1 - allowed, 0)
        quantiles[value] = {name: sorted(each[name] for each in results)[rank] for name in ("gap", "violation")}
        return True

    least = least_passing(passes, search.up_to)
    found = {"met": False} if least is None else quantiles[least] | {"met": True}
    return found | {"least": least, "optimum": optimum.value, "N": _prescribed_samples(question, optimum.model)}


def _prescribed_samples(question: Question, model: CMDP) -> int | None:
    if question.algorithm not in ("model-based", "plug-in"):
        return None
    algorithm = ALGORITHMS[question.algorithm]
    try:
        request = make_request(
            model, algorithm, question.goal, 0, question.known_model, question.parameters, ignore
        )
        return recipe_parameters(request).N
    except InputError:  # as with omega = 0, for which no recipe has an N
        return None
