"""A local worker: it reads tasks from standard input and writes replies, until its parent is gone."""

import contextlib
import os
import pickle
import sys
import threading
import time

from verify.studies.tasks import perform


def serve(parent: int) -> None:
    channel = os.dup(1)
    os.dup2(2, 1)  # a library that prints must not write among the replies
    if os.name == "posix":
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    payload, reply = b"", None  # the first reply says only that the worker has started
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), open(channel, "wb") as replies:
        while True:
            pickle.dump(reply, replies)
            replies.flush()
            new, question, seed = pickle.load(sys.stdin.buffer)
            payload = new or payload
            reply = perform(payload, question, seed)
    os._exit(0)


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers, and a run may last for hours."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
