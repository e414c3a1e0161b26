"""Workers on a Dask cluster. They need this package and its libraries, but none of the study's files."""

import contextlib
import logging
import pickle
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from types import ModuleType
from typing import Any

from cmdp_lp import InputError
from cmdp_lp.errors import argument, import_extra, shown
from cmdp_lp.progress import Listener, Progress
from verify.experiments.identity import code_key
from verify.experiments.workers.jobs import Batch, Finished

_CONNECTING = 10  # seconds
_AHEAD = 3  # batches for each thread of the cluster
_OTHER_CODE = (
    "A worker has another version of cmdp-verify or of its libraries, which could change the results. "
    "Install the same ones everywhere, and restart the workers."
)


class Cluster:
    seconds = 0.5  # a Dask task costs many milliseconds
    retries = 1  # Dask itself tries each several times
    shares_blame = True

    def __init__(self, address: str, progress: Listener) -> None:
        self._distributed = import_extra("distributed", "dask", argument("scheduler"))
        self._address = address
        self._progress = progress
        try:
            self._distributed.comm.get_address_host_port(address)
        except (ValueError, TypeError, NotImplementedError):
            raise InputError(
                f"A scheduler's address is written tcp://HOST:PORT; found {shown(address)}."
            ) from None
        self._client = _connect(self._distributed, address)
        self._payload: tuple[bytes, Any] = b"", None
        self._counted = -float("inf")
        self._threads = 0

    def capacity(self) -> int:
        with self._connected():
            while time.monotonic() > self._counted + 2:
                self._threads = sum(self._client.nthreads().values())
                if self._threads:
                    self._counted = time.monotonic()
                else:
                    self._progress(Progress("waiting for a worker", None, self._address))
                    time.sleep(0.5)
        return _AHEAD * self._threads

    def submit(self, batch: Batch, payload: bytes) -> Any:
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if payload is not self._payload[0]:
                # A task and not scattered data, so that the scheduler can make it again when its worker is lost.
                self._payload = payload, self._client.submit(bytes, payload, pure=False)
            # Pickled here, so that a worker with other code says so before it fails to read the batch.
            return self._client.submit(_perform, code_key(), self._payload[1], pickle.dumps(batch), pure=False)

    def result(self, future: Any) -> Finished | None:
        with self._connected():
            try:
                return Finished(*future.result())
            except ImportError:
                raise InputError(_OTHER_CODE) from None
            except self._distributed.KilledWorker:
                self._payload = b"", None  # Dask may have given up on the model's own task too
                return None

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


def _connect(distributed: ModuleType, address: str) -> Any:
    try:
        return distributed.Client(address, timeout=_CONNECTING, set_as_default=False)
    except Exception as error:  # whatever the scheduler raised is raised again here
        if isinstance(error, OSError) and not isinstance(error, distributed.comm.CommClosedError):
            raise InputError(f"No Dask scheduler answers at {shown(address)}: {error}") from None
        raise InputError(
            f"The Dask scheduler at {shown(address)} answers, but seems to be of another version: {error}. "
            f"Install the same dask and distributed everywhere; here the version is {distributed.__version__}."
        ) from None


def _perform(code: str, payload: bytes, batch: bytes) -> Finished:
    if code != code_key():
        raise InputError(_OTHER_CODE)
    return Batch.perform(pickle.loads(batch), payload)
