"""The same budget for every learner, turned into each one's own parameters."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import argument
from cmdp_lp.inputs.numerals import whole
from primal_dual.engine.interface import Learner
from primal_dual.learning import run_learner
from primal_dual.settings import Settings

Unit = Literal["iterations", "queries"]

_ITERATIONS = 300


class Allotment(NamedTuple):
    settings: Settings
    most_queries: int | None  # at which the driver stops the learner


@dataclass(frozen=True)
class Budget:
    amount: int
    unit: Unit

    @classmethod
    def of(cls, iterations: int | None, queries: int | None, known_model: bool) -> "Budget":
        if queries is None:
            wanted = _ITERATIONS if iterations is None else iterations
            return cls(whole(wanted, argument("iterations"), 1), "iterations")
        if iterations is not None:
            raise InputError(f"Give only one of {argument('iterations')} and {argument('queries')}.")
        if known_model:
            raise InputError(
                f"With {argument('known_model', True)} nothing is queried: "
                f"give {argument('iterations')}, and not {argument('queries')}."
            )
        return cls(whole(queries, argument("queries"), 1), "queries")

    def allot(self, model: CMDP, learner: Learner, settings: Settings) -> Allotment:
        """A learner that must know its length in advance is first tried twice, to see what an iteration costs."""
        most_queries = self.amount if self.unit == "queries" else None
        parameter = learner.query_parameter if most_queries else "T"
        if parameter in settings.parameters:
            raise InputError(
                f"Parameter {parameter} of {learner.name} follows from the budget: "
                f"give {argument('iterations')} or {argument('queries')}."
            )
        if parameter not in learner.parameters:
            return Allotment(settings, None)
        if learner.iterates and parameter not in learner.arguments:
            return Allotment(settings if most_queries else settings.with_parameters(T=self.amount), most_queries)

        def queries_at(count: int) -> int:
            short = {"T": 1} if "T" in learner.parameters else {}
            trial = replace(settings, seed=0).with_parameters(**short | {parameter: count})
            return run_learner(model, learner, trial).queries

        one, two = queries_at(1), queries_at(2)  # they also keep compilation out of the times
        if most_queries is None:
            length = {"T": self.amount}
        elif most_queries < one:
            raise InputError(f"{learner.name} needs at least {one:,} queries; found {most_queries:,}.")
        elif two <= one:  # its queries do not grow with its length, so only its own default can set that
            length = {"T": run_learner(model, learner, settings).iterations}
        else:
            length = {parameter: 1 + (most_queries - one) // (two - one)}
        return Allotment(settings.with_parameters(**length), most_queries)
