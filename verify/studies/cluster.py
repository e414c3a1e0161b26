"""A pool on a Dask cluster. Workers need this package and its libraries, but none of the study's files."""

import contextlib
import queue
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

from cmdp_lp import InputError
from cmdp_lp.errors import import_extra, shown
from verify.studies.identity import code_key
from verify.studies.tasks import Reply, Task, failure, perform
from verify.studies.trial import Question

_CONNECTING = 10  # seconds
_AHEAD = 4  # tasks for each thread of the cluster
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
        self._running: dict[Any, Task] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._payload: tuple[bytes, Any] = b"", None
        self._counted = -float("inf")
        self.workers = 0

    def offer(self, task: Task) -> bool:
        if len(self._running) >= _AHEAD * max(self.workers, 1):
            return False
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if task.payload is not self._payload[0]:
                # A task and not scattered data, so that the scheduler can make it again when its worker is lost.
                self._payload = task.payload, self._client.submit(bytes, task.payload, pure=False)
            future = self._client.submit(
                _perform, code_key(), self._payload[1], task.question, task.seed, pure=False
            )
        self._running[future] = task
        future.add_done_callback(self._done.put)
        return True

    def collect(self, seconds: float) -> Iterator[tuple[Task, Reply]]:
        with self._connected():
            if time.monotonic() > self._counted + 2:
                self.workers, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            try:
                finished = [self._done.get(timeout=seconds)]
            except queue.Empty:
                return
            finished += [self._done.get() for _ in range(self._done.qsize())]
            for future in finished:
                yield self._running.pop(future), self._reply(future)

    def _reply(self, future: Any) -> Reply:
        try:
            reply: Reply = future.result()
        except self._distributed.KilledWorker:
            return failure("Its worker died several times. It may have run out of memory.", lasting=False)
        except ImportError:
            raise InputError(_OTHER_CODE) from None
        return reply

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
        self._client.close()


def _perform(code: str, payload: bytes, question: Question | None, seed: int) -> Reply:
    if code != code_key():
        raise InputError(_OTHER_CODE)
    return perform(payload, question, seed)
