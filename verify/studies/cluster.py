"""A pool on a Dask cluster. Workers need this package and its libraries, but none of the study's files."""

import contextlib
import logging
import queue
import time
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

from cmdp_lp import InputError
from cmdp_lp.errors import import_extra, shown
from verify.studies.identity import code_key
from verify.studies.tasks import Reply, Task, failure, perform
from verify.studies.trial import Question

_CONNECTING = 10  # seconds
_AHEAD = 3  # Dask tasks for each thread of the cluster
_SLICE = 0.5  # seconds; a Dask task costs many milliseconds, so quick runs of one cell share one
_LARGEST_BATCH = 200
_OTHER_CODE = (
    "A worker has another version of cmdp-verify or of its libraries, which could change the results. "
    "Install the same ones everywhere, and restart the workers."
)


class Cluster:
    def __init__(self, address: str) -> None:
        self._distributed = import_extra("distributed", "dask", "--scheduler")
        self._address = address
        try:
            self._distributed.comm.get_address_host_port(address)
        except (ValueError, TypeError, NotImplementedError):
            raise InputError(
                f"The scheduler (--scheduler) is written tcp://HOST:PORT; found {shown(address)}."
            ) from None
        try:
            self._client = self._distributed.Client(address, timeout=_CONNECTING, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"No Dask scheduler answers at {shown(address)}: {error}") from None
        self._waiting: deque[Task] = deque()
        self._running: dict[Any, list[Task]] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._payload: tuple[bytes, Any] = b"", None
        self._batch = 1  # runs that fill a slice, to judge by the last that came back
        self._counted = -float("inf")
        self.workers = 0

    def offer(self, task: Task) -> bool:
        if room := len(self._waiting) < (_AHEAD * max(self.workers, 1) - len(self._running)) * self._batch:
            self._waiting.append(task)
        return room

    def collect(self, seconds: float) -> Iterator[tuple[Task, Reply]]:
        with self._connected():
            if time.monotonic() > self._counted + 2:
                self.workers, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            while self._waiting and len(self._running) < _AHEAD * max(self.workers, 1):
                batch = [self._waiting.popleft()]
                while self._waiting and len(batch) < self._batch and self._waiting[0].key == batch[0].key:
                    batch.append(self._waiting.popleft())
                self._submit(batch)
            try:
                future = self._done.get(timeout=seconds)
            except queue.Empty:
                return
            yield from self._replies(future)

    def _submit(self, batch: list[Task]) -> None:
        first, seeds = batch[0], [task.seed for task in batch]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if first.payload is not self._payload[0]:
                # A task and not scattered data, so that the scheduler can make it again when its worker is lost.
                self._payload = first.payload, self._client.submit(bytes, first.payload, pure=False)
            future = self._client.submit(_perform, code_key(), self._payload[1], first.question, seeds, pure=False)
        self._running[future] = batch
        future.add_done_callback(self._done.put)

    def _replies(self, future: Any) -> Iterator[tuple[Task, Reply]]:
        batch = self._running.pop(future)
        try:
            replies, seconds = future.result()
        except ImportError:
            raise InputError(_OTHER_CODE) from None
        except self._distributed.KilledWorker:
            if len(batch) == 1:
                yield batch[0], failure("Its worker died several times. It may have run out of memory.", False)
            else:
                for task in batch:  # to find the one at fault
                    self._submit([task])
            return
        self._batch = max(1, min(int(len(replies) * _SLICE / (2 * seconds + 1e-6)), _LARGEST_BATCH))
        self._waiting.extendleft(reversed(batch[len(replies) :]))
        yield from zip(batch, replies)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        lost = InputError(f"Lost the Dask scheduler at {shown(self._address)}. Finished runs are saved.")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise lost from None
            raise

    def close(self) -> None:
        log = logging.getLogger("distributed.client")
        level = log.level
        log.setLevel(logging.CRITICAL)  # it logs a traceback when it is closed while trying to reconnect
        try:
            self._client.close()
        finally:
            log.setLevel(level)


def _perform(code: str, payload: bytes, question: Question | None, seeds: list[int]) -> tuple[list[Reply], float]:
    """The replies for as many seeds as start within one slice, and the seconds that they took."""
    if code != code_key():
        raise InputError(_OTHER_CODE)
    began, replies = time.perf_counter(), []
    for seed in seeds:
        replies.append(perform(payload, question, seed))
        if time.perf_counter() - began > _SLICE:
            break
    return replies, time.perf_counter() - began
