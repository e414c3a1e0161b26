"""The two things that a worker is asked to do, wherever it runs: solve a model, and make a run on it.

Pickles pass only between this program's own processes. Nothing on disk is one.
"""

import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from cmdp_lp import InputError, Optimum, UndecidedError
from primal_dual.engine.plugin_code import PluginCode
from verify.experiments.runs.search import search_once
from verify.experiments.runs.trial import Question, Result, failure, optimum_of, run_once
from verify.experiments.workers.shipping import adopt

Reply: TypeAlias = Result | bytes  # a run's result or any job's failure, or else a pickled optimum
Work: TypeAlias = Callable[[bytes], Reply]  # of a payload

_unpickled = lru_cache(maxsize=2)(pickle.loads)  # the runs on a model share its optimum


def solve_model(payload: bytes) -> bytes:
    return pickle.dumps(optimum_of(pickle.loads(payload)))


def make_run(question: Question, seed: int, payload: bytes) -> Result:
    """The payload is the model's optimum, or else the failure to find one, which is then each run's too."""
    optimum: Optimum | Result = _unpickled(payload)
    if not isinstance(optimum, Optimum):
        return optimum
    return search_once(question, optimum, seed) if question.search else run_once(question, optimum, seed)


class Finished(NamedTuple):
    replies: list[Reply]  # to the first jobs of a batch
    seconds: float


@dataclass(frozen=True, eq=False)
class Batch:
    """Jobs with one payload, which travels apart from them."""

    jobs: Sequence[Work]
    seconds: float  # after which no more of them are begun
    plugins: Sequence[PluginCode]

    def perform(self, payload: bytes) -> Finished:
        adopt(self.plugins)
        began = time.perf_counter()
        replies = []
        for work in self.jobs:
            replies.append(_reply(work, payload))
            if time.perf_counter() - began > self.seconds:
                break
        return Finished(replies, time.perf_counter() - began)


def _reply(work: Work, payload: bytes) -> Reply:
    try:
        return work(payload)
    except (InputError, UndecidedError) as error:
        return failure(str(error), lasting=error.__cause__ is None)  # a user's code may fail for any reason
    except Exception as error:
        return failure(f"{type(error).__name__}: {error}", lasting=False)
