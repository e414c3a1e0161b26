"""Jobs go to workers in batches, since a quick run takes less time than its trip. Those that are lost go again."""

import math
import pickle
import queue
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Protocol

from primal_dual.engine.plugin_code import PluginCode
from verify.experiments.experiment import RunKey, Stage
from verify.experiments.runs.trial import failure
from verify.experiments.workers.jobs import Batch, Finished, Work, make_run, solve_model

_LARGEST_BATCH = 200
_TICK = 0.2  # seconds between reports of progress, while nothing finishes


class Workers(Protocol):
    """Local processes, or a Dask cluster."""

    seconds: float  # that a batch should take
    retries: int  # of a job whose worker died, before it counts as failed
    shares_blame: bool  # whether a death is also reported for batches that only waited on the same worker

    def capacity(self) -> int:
        """The most batches that may be under way."""

    def submit(self, batch: Batch, payload: bytes) -> Any:
        """Gives a future."""

    def result(self, future: Any) -> Finished | None:
        """Of a future that is done. None if its worker died."""

    def close(self) -> None:
        """Abandon whatever still runs."""


@dataclass(frozen=True, eq=False)
class _Job:
    key: RunKey
    work: Work
    payload: bytes


@dataclass(frozen=True, eq=False)
class Pool:
    workers: Workers
    plugins: Sequence[PluginCode]
    stage: Stage

    def complete(self, optima: dict[str, bytes]) -> None:
        """Each model is solved once, and joins the pickled `optima`. Its optimum then travels with its runs."""

        def keep(key: RunKey, reply: Any) -> None:
            optima[key[0]] = reply if isinstance(reply, bytes) else pickle.dumps(reply)

        unsolved = [subject for key, subject in self.stage.subjects.items() if key not in optima]
        self._perform((_Job((each.key, 0), solve_model, pickle.dumps(each.model)) for each in unsolved), keep)
        runs = (
            _Job((cell.key, seed), partial(make_run, cell.question, seed), optima[cell.subject.key])
            for cell, seed in self.stage.runs()
        )
        self._perform(runs, self.stage.save)

    def _perform(self, jobs: Iterable[_Job], receive: Callable[[RunKey, Any], None]) -> None:
        lost = self._attempt(jobs, receive, is_retry=False)
        for _ in range(self.workers.retries):
            lost = self._attempt(lost, receive, is_retry=True)
        for job in lost:
            message = f"Its worker died {self.workers.retries + 1} times. It may have run out of memory."
            receive(job.key, failure(message, lasting=False))

    def _attempt(self, jobs: Iterable[_Job], receive: Callable[[RunKey, Any], None], is_retry: bool) -> list[_Job]:
        """Gives the jobs whose workers died. In a retry each goes alone, so that a death can only be its own."""
        source = iter(jobs)
        waiting: deque[_Job] = deque()
        running: dict[Any, list[_Job]] = {}
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        lost: list[_Job] = []
        size = 1  # jobs that fill a batch's time, to judge by the last that came back
        while True:
            capacity = 1 if is_retry and self.workers.shares_blame else self.workers.capacity()
            waiting += islice(source, max(capacity * size - len(waiting), 0))
            while waiting and len(running) < capacity:
                share = math.ceil(len(waiting) / (capacity - len(running)))  # the last jobs are shared out
                batch = _take(waiting, min(size, share))
                future = self._submit(batch)
                running[future] = batch
                future.add_done_callback(done.put)
            if not running:
                return lost
            try:
                future = done.get(timeout=_TICK)
            except queue.Empty:
                self.stage.report_progress()
                continue
            batch = running.pop(future)
            if (finished := self.workers.result(future)) is None:
                lost += batch
                continue
            for job, reply in zip(batch, finished.replies):
                receive(job.key, reply)
            waiting.extendleft(reversed(batch[len(finished.replies) :]))
            fitting = int(len(finished.replies) * self.workers.seconds / (2 * finished.seconds + 1e-6))
            size = 1 if is_retry else max(1, min(fitting, _LARGEST_BATCH))

    def _submit(self, jobs: Sequence[_Job]) -> Any:
        batch = Batch([job.work for job in jobs], self.workers.seconds, self.plugins)
        return self.workers.submit(batch, jobs[0].payload)


def _take(waiting: deque[_Job], most: int) -> list[_Job]:
    """The first jobs, as far as they share a payload."""
    jobs = [waiting.popleft()]
    while waiting and len(jobs) < most and waiting[0].payload is jobs[0].payload:
        jobs.append(waiting.popleft())
    return jobs
