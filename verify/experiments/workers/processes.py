"""Local workers, from loky: unlike the standard pools, it does not import the caller's script again.

Each worker has an executor of its own, since a death breaks the executor with all that it is running.
"""

import os
import signal
import threading
import time
from concurrent.futures import Future

import loky

from cmdp_lp import InputError
from verify.experiments.workers.jobs import Batch, Finished

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class _Worker:
    def __init__(self) -> None:
        self.executor = loky.ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(),), env=_ONE_THREAD)
        self.started = self.executor.submit(os.getpid)


class Processes:
    seconds = 0.1
    retries = 2
    shares_blame = False

    def __init__(self, most: int | None, runs: int) -> None:
        """By default, one for each core."""
        self._count: int = min(most or loky.cpu_count(), runs)
        self._idle: list[_Worker] = []
        self._busy: dict[Future[Finished], _Worker] = {}
        self._failed_starts = 0

    def capacity(self) -> int:
        return self._count

    def submit(self, batch: Batch, payload: bytes) -> Future[Finished]:
        try:
            while len(self._idle) + len(self._busy) < self._count:  # all start together, while the first solves
                self._idle.insert(0, _Worker())
        except OSError as error:
            raise InputError(f"Cannot start a worker: {error.strerror or error}. Try fewer jobs.") from None
        worker = self._idle.pop()
        future: Future[Finished] = Future()
        try:
            future = worker.executor.submit(batch.perform, payload)
        except loky.BrokenProcessPool as error:  # it died while it was idle
            future.set_exception(error)
        self._busy[future] = worker
        return future

    def result(self, future: Future[Finished]) -> Finished | None:
        worker = self._busy[future]
        if not isinstance(error := future.exception(), loky.BrokenProcessPool):
            finished = future.result()
            self._idle.append(self._busy.pop(future))
            return finished
        self._busy.pop(future).executor.shutdown(kill_workers=True)
        self._failed_starts = self._failed_starts + 1 if worker.started.exception() else 0
        if self._failed_starts > self.retries:
            raise InputError("Workers end as soon as they start. Finished runs are saved.") from error
        return None

    def close(self) -> None:
        for worker in [*self._idle, *self._busy.values()]:
            worker.executor.shutdown(kill_workers=True)


def _prepare(parent: int) -> None:
    os.dup2(2, 1)  # a learner that prints must not write into the command's JSON
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends its workers
    if os.name == "posix":
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers, and a run may last for hours."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
