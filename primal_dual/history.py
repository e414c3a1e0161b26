"""The record of an iterative learner: every policy, multiplier and estimate, in unit scale."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cmdp_lp.arrays import Bools, Floats, freeze
from cmdp_lp.errors import InputError
from cmdp_lp.model import CMDP
from cmdp_lp.policy import Mixture
from cmdp_lp.problem import Problem
from cmdp_lp.progress import Progress
from cmdp_lp.trace import Trace
from primal_dual.runs import Request, Run
from primal_dual.scaling import UnitScale

TRACE_NUMBERS = 200_000_000  # 1.6 GB
_DEFAULT_NUMBERS = 25_000_000  # on a large model, the default T shrinks to this
_NOT_STRICT = "This learner has no strict setting: it aims at the limits as they are, and may miss them a little."


def unit_problem(model: CMDP, scale: UnitScale) -> Problem:
    """Limits move into [0, mass], where values lie, so that no margin exceeds the mass. Below 0, none binds."""
    problem = scale.problem(model)
    return replace(problem, limits=problem.limits.clip(0, scale.mass))


def uniform_policy(problem: Problem) -> Floats:
    policy: Floats = 1 / np.diff(problem.first_pair)[problem.pair_state]
    return policy


def softmax(problem: Problem, logits: Floats) -> Floats:
    weights = np.exp(logits - problem.best_per_state(logits)[problem.pair_state])
    policy: Floats = weights / problem.per_state(weights)[problem.pair_state]
    return policy


def log_actions(problem: Problem) -> float:
    """log |A|, for the state with most actions. With only one, log 2, so that no step size is 0."""
    return float(np.log(max(np.diff(problem.first_pair).max(), 2)))


class History:
    """`problem` is the task: its layout, signals, limits and start are the model's, and its kernel is not."""

    def __init__(self, request: Request, algorithm: str, default: int, tables: int = 1) -> None:
        """`tables` counts the (rows, 1 + d) arrays that are kept for each iteration, with the estimates."""
        self._request, self._algorithm = request, algorithm
        self.problem = unit_problem(request.task, request.scale)
        rows, signals = self.problem.payoffs.shape
        each = rows * (1 + tables * signals) + signals
        self.length: int = request.parameters.get("T", max(1, min(default, _DEFAULT_NUMBERS // each)))
        if self.length * each > TRACE_NUMBERS:
            raise InputError(
                f"Too large: {algorithm} keeps {each:,} numbers an iteration on this model, and the limit is "
                f"{TRACE_NUMBERS:,} in all. Parameter T can be at most {TRACE_NUMBERS // each:,}."
            )
        self.policies = np.empty((self.length, rows))
        self.multipliers = np.zeros((self.length, signals - 1))
        self.estimates = np.empty((self.length, rows, signals))

    def iterations(self) -> Iterator[int]:
        stride = max(1, min(self.length // 100, 100))
        for t in range(self.length):
            if t % stride == 0:
                self._request.progress(Progress(self._algorithm, t / self.length, f"iteration {t:,}"))
            yield t

    def margins(self, policy: Floats, estimates: Floats) -> Floats:
        """V̂_c(ρ) − b."""
        problem = self.problem
        margins: Floats = (problem.start[problem.pair_state] * policy) @ estimates[:, 1:] - problem.limits
        return margins

    def finish(
        self, parameters: dict[str, Any], trace: Any, notes: Sequence[str] = (), chosen: Bools | None = None
    ) -> Run:
        """A learner that has no multipliers says which iterates it has `chosen` for its output."""
        request = self._request
        iterates = self._even(self.policies)
        multipliers = request.scale.model_multipliers(self.multipliers)
        freeze(multipliers, self.estimates)
        return Run(
            algorithm=self._algorithm,
            goal=request.goal,
            parameters={"T": self.length} | parameters,
            policy=iterates if chosen is None else self._even(self.policies[chosen]),
            iterations=self.length,
            executed=self.length,
            queries=request.simulator.queries,
            notes=(*notes, *[_NOT_STRICT] * request.goal.strict),
            iterates=Trace(iterates, multipliers if chosen is None else None),
            trace=trace,
        )

    def _even(self, policies: Floats) -> Mixture:
        return Mixture(self._request.task.decisions, np.full(len(policies), 1 / len(policies)), policies)
