"""One run of one learner within a budget, whether it is ours or the user's."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from cmdp_lp import CMDP, InputError
from cmdp_lp.arrays import Floats
from cmdp_lp.errors import shown
from cmdp_lp.trace import trace_of
from primal_dual import GenerativeModel, Run, learn
from primal_dual.learning import find_algorithm, require_fit
from primal_dual.settings import Goal, read_parameters

Learner: TypeAlias = Callable[[GenerativeModel, np.random.Generator], Iterable[tuple[Any, Any]]]

_MOST_ITERATIONS = 100_000  # of a user's learner, which might stop querying and never end


@dataclass(frozen=True)
class Budget:
    iterations: int | None
    queries: int | None


class BuiltIn:
    def __init__(
        self, name: str, model: CMDP, goal: Goal, known_model: bool, parameters: Mapping[str, Any]
    ) -> None:
        self.name, self._algorithm = name, find_algorithm(name)
        self._model, self._goal, self._known_model = model, goal, known_model
        self._parameters, self._cost_of_iteration = dict(parameters), 0
        require_fit(model, self._algorithm)
        read_parameters(parameters, self._algorithm.parameters, name)

    def _learn(self, seed: int, **more: int) -> Run:
        parameters = more | self._parameters
        return learn(
            self._model,
            self.name,
            **vars(self._goal),
            seed=seed,
            known_model=self._known_model,
            parameters=parameters,
        )

    def prepare(self, budget: Budget) -> None:
        """Turn the budget into parameters. The short runs also keep compilation out of the times."""
        takes = self._algorithm.parameters
        governing = "N" if budget.queries and "omega" in takes else "T"
        if governing in self._parameters:
            raise InputError(
                f"Parameter {governing} of {self.name} follows from the budget: give --iterations or --queries."
            )
        if governing == "N":
            assert budget.queries is not None
            cost = self._learn(0, N=1, **({"T": 1} if "T" in takes else {})).queries
            self._parameters["N"] = self._affordable(budget.queries, 0, cost)
        elif "T" in takes:
            one, two = (self._learn(0, T=count).queries for count in (1, 2))
            self._cost_of_iteration = two - one
            self._parameters["T"] = budget.iterations or self._affordable(
                budget.queries or 0, 2 * one - two, two - one
            )

    def _affordable(self, queries: int, fixed: int, each: int) -> int:
        if queries < fixed + each:
            raise InputError(
                f"{self.name} needs at least {fixed + each:,} queries (--queries); found {queries:,}."
            )
        return (queries - fixed) // max(each, 1)

    def run(self, seed: int) -> Run:
        return self._learn(seed)

    def spent(self, run: Run, times: Floats) -> Floats:
        """The queries that `run` had made after each of `times` iterations."""
        return run.queries - self._cost_of_iteration * (run.iterations - times)


class Own:
    """`learner(simulator, rng)` yields (policy, multipliers) at each iteration; the multipliers may be None."""

    def __init__(self, learner: Learner, model: CMDP, goal: Goal) -> None:
        self.name = getattr(learner, "__name__", type(learner).__name__)
        self._learner, self._model, self._goal = learner, model, goal
        self._queries: list[int] = []  # of the latest run, after each iteration

    def spent(self, run: Run, times: Floats) -> Floats:
        return np.array([self._queries[int(time) - 1] for time in times], float)

    def prepare(self, budget: Budget) -> None:
        self._budget = budget

    def run(self, seed: int) -> Run:
        simulator, budget = GenerativeModel.from_model(self._model), self._budget
        policies, prices, self._queries = [], [], []
        for step in islice(
            self._learner(simulator, np.random.default_rng(seed)), budget.iterations or _MOST_ITERATIONS
        ):
            if not (isinstance(step, tuple) and len(step) == 2):
                raise InputError(f"{self.name} must yield (policy, multipliers); found {shown(step)}.")
            if simulator.queries > (budget.queries or np.inf):
                break
            policies.append(np.array(step[0]))  # a copy, as the learner may go on to change its own
            prices.append(None if step[1] is None else np.array(step[1], ndmin=1))
            self._queries.append(simulator.queries)
        if not policies:
            raise InputError(f"{self.name} yielded no policy within the budget.")
        trace = trace_of(self._model, policies, None if prices[0] is None else prices)
        return Run(
            self.name,
            self._goal,
            {},
            trace.policies,
            len(policies),
            len(policies),
            queries=self._queries[-1],
            iterates=trace,
        )
