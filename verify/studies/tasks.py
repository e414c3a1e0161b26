"""The two things that a worker is asked to do, wherever it runs, and what a pool of workers offers.

Pickles pass only between this program's own processes. Nothing on disk is one.
"""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Protocol, TypeAlias

from cmdp_lp import CMDP, InputError, Mixture, Optimum, UndecidedError, slater, solve
from cmdp_lp.results import Range
from verify.case import feasible
from verify.studies.trial import Question, Result, answer


@dataclass(frozen=True, eq=False)
class Task:
    """With a question, a run, whose payload is the pickled optimum. Without, a solve of the pickled model."""

    key: str  # of the cell, or of the model to solve
    payload: bytes
    question: Question | None = None
    seed: int = 0


NO_TASK = Task("", b"")

Reply: TypeAlias = Result | bytes  # a run's result or any task's failure, or else the pickled optimum


class Pool(Protocol):
    def offer(self, task: Task) -> bool:
        """Start the task, or say that there is no room for it yet."""

    def collect(self, seconds: float) -> Iterator[tuple[Task, Reply]]:
        """The tasks that have finished, waiting at most so long for the first."""

    def close(self) -> None:
        """Abandon whatever still runs."""

    @property
    def workers(self) -> int: ...


def failure(message: str, lasting: bool) -> Result:
    """A failure that is not `lasting` may be the machine's, so the next invocation tries the run again."""
    return {"error": message, "lasting": lasting}


def perform(payload: bytes, question: Question | None, seed: int) -> Reply:
    try:
        return _solved(pickle.loads(payload)) if question is None else answer(question, _optimum(payload), seed)
    except (InputError, UndecidedError) as error:
        return failure(str(error), lasting=True)
    except Exception as error:
        return failure(f"{type(error).__name__}: {error}", lasting=False)


def _solved(model: CMDP) -> bytes:
    found = solve(model)
    if not isinstance(found, Optimum):
        raise InputError(f"The model is infeasible, by {found.shortfall:.6g}, so a run has no gap.")
    # The solver's closures cannot travel. The few claims that read these parts work them out where they run.
    portable = replace(
        found,
        find_slater=partial(slater, model),
        find_mixture=partial(_mixture, model),
        find_ranges=found.find_ranges and partial(_ranges, model),
    )
    return pickle.dumps(portable)


def _mixture(model: CMDP) -> Mixture:
    return feasible(solve(model), "the CMDP").mixture


def _ranges(model: CMDP) -> list[Range]:
    return feasible(solve(model), "the CMDP").multiplier_ranges


@lru_cache(maxsize=2)
def _optimum(payload: bytes) -> Optimum:
    optimum: Optimum = pickle.loads(payload)
    return optimum
