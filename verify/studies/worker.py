"""A local worker: it reads tasks from standard input and writes replies, until its parent is gone."""

import contextlib
import os
import pickle
import sys
import threading
import time
from dataclasses import replace

from verify.studies.tasks import NO_TASK, perform


def serve(parent: int) -> None:
    channel = os.dup(1)
    os.dup2(2, 1)  # a library that prints must not write among the replies
    if os.name == "posix":
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    task, reply = NO_TASK, None  # the first reply says only that the worker has started
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), open(channel, "wb") as replies:
        while True:
            pickle.dump(reply, replies)
            replies.flush()
            task, began = replace(task, **pickle.load(sys.stdin.buffer)), time.perf_counter()
            reply = perform(task.payload, task.question, task.seed), time.perf_counter() - began
    os._exit(0)


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers, and a run may last for hours."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
