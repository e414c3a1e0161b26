"""What can be examined. Each answers a model with a policy, with None for "infeasible", or with a fault."""

import contextvars
import ctypes
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from cmdp_lp import CMDP, Infeasible, InputError, Mixture, Optimum, Progress, UndecidedError
from cmdp_lp.progress import OutOfTimeError
from primal_dual import LearnerError
from primal_dual.engine import plugins
from primal_dual.engine.interface import Learner
from primal_dual.learning import run_learner
from primal_dual.settings import Settings
from verify.commands.check.run import policy_given
from verify.commands.exam.oracle import Fault
from verify.report.numbers import number

Answer: TypeAlias = Mixture | Fault | None


class RefusalError(InputError):
    """A learner does not take this model, which is no fault."""


@dataclass(frozen=True)
class Call:
    model: CMDP
    seed: int
    patience: float  # seconds with no sign of life, after which it has hung
    deadline: float = math.inf  # of the exam, by time.monotonic(): a learner that is still at work is then let go

    def hang(self, detail: str = "") -> Fault:
        return Fault("hang", f"It gave no answer within {number(self.patience)} s, and was stopped.{detail}")


Examinee: TypeAlias = Callable[[Call], Answer]


def call_function(solver: Callable[[CMDP], Any], call: Call) -> Answer:
    def work(beat: Callable[[], None]) -> Answer:
        try:
            given = solver(call.model)
        except (Exception, SystemExit) as error:
            return Fault("crash", f"It raised {plugins.fault(error)}")
        if given is None or isinstance(given, Infeasible):
            return None
        return as_answer(call.model, given.policy if isinstance(given, Optimum) else given)

    return _watched(work, call)


def call_learner(learner: Learner, settings: Settings, call: Call) -> Answer:
    def work(beat: Callable[[], None]) -> Answer:
        def listen(progress: Progress) -> None:
            beat()
            if time.monotonic() > call.deadline:
                raise OutOfTimeError

        try:
            return run_learner(call.model, learner, replace(settings, seed=call.seed), listen).policy
        except LearnerError as error:
            return Fault("crash", str(error))
        except (InputError, UndecidedError) as error:
            raise RefusalError(str(error)) from None

    if plugins.is_ours(learner.module):  # it may be silent for long while Numba compiles
        call = replace(call, patience=max(call.patience, 300))
    return _watched(work, call)


def as_answer(model: CMDP, given: Any) -> Mixture | Fault:
    try:
        return policy_given(model, given)
    except InputError as error:
        message = str(error).replace(str(given), given.name) if isinstance(given, Path) else error
        return Fault("policy", f"Its answer is no policy. {message}")


def _watched(work: Callable[[Callable[[], None]], Answer], call: Call) -> Answer:
    """Do `work` in a thread, which is given up once it has been silent too long. It gets a function to show life.

    A process could be killed more surely, but it would lose what the solver keeps between calls.
    """
    future: Future[Answer] = Future()
    last_beat = time.monotonic()

    def beat() -> None:
        nonlocal last_beat
        last_beat = time.monotonic()

    def run() -> None:
        try:
            future.set_result(work(beat))
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    thread.start()
    try:
        while not wait([future], 0.05).done:
            if time.monotonic() > last_beat + call.patience:
                return call.hang()
    finally:
        if not future.done():  # the thread ends at its next line of Python
            identity = ctypes.c_ulong(thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(identity, ctypes.py_object(SystemExit))
    return future.result()
