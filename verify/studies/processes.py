"""A pool of local processes that outlives the loss of any of them.

The standard pools do not serve: one dead worker breaks them, and they import the caller's script again.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, TypeAlias

from cmdp_lp import InputError
from verify.studies.tasks import NO_TASK, Reply, Task, failure

_ATTEMPTS = 3
_AHEAD, _BACKLOG = 64, 0.1  # the most runs, and seconds of work, that wait at one worker
_NAP = 0.02  # seconds; to wake for every quick run would take a tenth of the processors' time
_START = "import sys; sys.path[:] = sys.argv[2:]; from verify.studies.worker import serve; serve(int(sys.argv[1]))"
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_GONE = object()

Inbox: TypeAlias = "queue.SimpleQueue[tuple[_Worker, Any]]"


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self, inbox: Inbox) -> None:
        self.tasks: deque[Task] = deque()
        self.started = False
        self.deaths = 0  # of the workers before it, on its first task
        self._sent = self._timed = NO_TASK
        self._seconds = 0.0  # that the timed task took
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(os.getpid()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | dict.fromkeys(_ONE_THREAD, "1"),
                start_new_session=True,  # Ctrl-C reaches the parent alone, which then ends its workers
            )
        except OSError as error:
            raise InputError(f"Cannot start a worker: {error.strerror or error}. Try fewer --jobs.") from None
        threading.Thread(target=self._listen, args=[inbox], daemon=True).start()

    def _listen(self, inbox: Inbox) -> None:
        assert self._process.stdout
        with contextlib.suppress(Exception), self._process.stdout as replies:
            while True:
                inbox.put((self, pickle.load(replies)))
        inbox.put((self, _GONE))

    def has_room(self, task: Task) -> bool:
        """It is handed quick runs ahead of time, so that it never waits. Another cell's may turn out slow."""
        if not self.tasks:
            return True
        timed = self._timed.question
        if timed is None or task.question is None or task.payload is not self._timed.payload:
            return False
        most = _AHEAD if task.question is timed else 3 if task.question.algorithm == timed.algorithm else 1
        return len(self.tasks) < most and len(self.tasks) * self._seconds < _BACKLOG

    @property
    def can_be_left(self) -> bool:
        return self._seconds < _NAP < (len(self.tasks) - 2) * self._seconds / 2

    def send(self, task: Task) -> None:
        """Only what differs from the last task travels."""
        assert self._process.stdin
        changes = {name: each for name, each in vars(task).items() if each is not getattr(self._sent, name)}
        self._sent = task
        self.tasks.append(task)
        with contextlib.suppress(OSError):  # if it has died, the listener says so
            self._process.stdin.write(pickle.dumps(changes))
            self._process.stdin.flush()

    def finished(self, reply: Reply, seconds: float) -> tuple[Task, Reply]:
        self._timed, self._seconds, self.deaths = self.tasks.popleft(), seconds, 0
        return self._timed, reply

    def end(self) -> int:
        assert self._process.stdin
        self._process.kill()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        return self._process.wait()


class Processes:
    def __init__(self, workers: int) -> None:
        self._inbox: Inbox = queue.SimpleQueue()
        self._workers: list[_Worker] = []
        self._failed_starts = 0
        self.workers = workers

    def offer(self, task: Task) -> bool:
        while len(self._workers) < self.workers:
            self._workers.append(_Worker(self._inbox))
        for worker in sorted(self._workers, key=lambda each: len(each.tasks)):
            if worker.has_room(task):
                worker.send(task)
                return True
        return False

    def collect(self, seconds: float) -> Iterator[tuple[Task, Reply]]:
        if all(worker.can_be_left for worker in self._workers):
            time.sleep(_NAP)
        with contextlib.suppress(queue.Empty):
            worker, message = self._inbox.get(timeout=seconds)
            while True:
                if message is _GONE:
                    yield from self._replace(worker)
                elif message is None:
                    worker.started, self._failed_starts = True, 0
                else:
                    yield worker.finished(*message)
                worker, message = self._inbox.get_nowait()

    def _replace(self, dead: _Worker) -> Iterator[tuple[Task, Reply]]:
        status, deaths = dead.end(), dead.deaths + bool(dead.started and dead.tasks)
        self._failed_starts += not dead.started
        if self._failed_starts > _ATTEMPTS * self.workers:
            raise InputError(f"Workers end as soon as they start, with status {status}. Finished runs are saved.")
        if deaths == _ATTEMPTS:
            message = f"Its worker died {deaths} times, last with status {status}. It may have run out of memory."
            yield dead.tasks.popleft(), failure(message, lasting=False)
        self._workers[self._workers.index(dead)] = worker = _Worker(self._inbox)
        worker.deaths = deaths % _ATTEMPTS
        for task in dead.tasks:
            worker.send(task)

    def close(self) -> None:
        for worker in self._workers:
            worker.end()
