"""A solver in any language: a program that reads a model's file and writes a policy's."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from cmdp_lp import InputError, save
from cmdp_lp.errors import argument, shown
from verify.commands.exam.examinees import Answer, Call, as_answer
from verify.commands.exam.oracle import Fault

_FILES = {"{npz}": "model.npz", "{json}": "model.json", "{policy}": "policy.csv"}
_KEPT_BYTES = 2000
_KEPT_LINES = 4


def call_program(command: str, call: Call) -> Answer:
    with tempfile.TemporaryDirectory(prefix="cmdp-exam-", ignore_cleanup_errors=True) as folder:
        words = _words(command, Path(folder))
        for placeholder in ("{npz}", "{json}"):
            if placeholder in command:
                save(call.model, Path(folder, _FILES[placeholder]))
        status, output = _run(words, call.patience)
        lines = [line.strip() for line in output.replace(folder + os.sep, "").splitlines() if line.strip()]
        message = f" It printed: {' | '.join(lines[-_KEPT_LINES:])}" if lines else ""
        policy = Path(folder, _FILES["{policy}"])
        if status is None:
            return call.hang(message)
        if status:
            how = f"with exit status {status}" if status > 0 else f"by a signal ({signal.strsignal(-status)})"
            return Fault("crash", f"It ended {how}.{message}")
        if not policy.is_file():
            return Fault("policy", f"It wrote no policy file.{message}")
        if policy.stat().st_size < 20 and policy.read_bytes().strip().lower() == b"infeasible":
            return None
        answer = as_answer(call.model, policy)
        return Fault("policy", answer.reason + message) if isinstance(answer, Fault) else answer


def _words(command: str, folder: Path) -> list[str]:
    if "{policy}" not in command or not ("{npz}" in command or "{json}" in command):
        raise InputError(
            f"{argument('command')} needs {{npz}} or {{json}} for the model's file, and {{policy}} for the "
            f"CSV that the program writes; found {shown(command)}."
        )
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"{argument('command')} cannot be split into words: {error}.") from None
    for placeholder, name in _FILES.items():
        words = [word.replace(placeholder, str(folder / name)) for word in words]
    return words


def _run(words: list[str], seconds: float) -> tuple[int | None, str]:
    """The exit status, or None if it was stopped; and the end of what it printed."""
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(f"Cannot run {shown(words[0])}: {error.strerror}. A command gets no shell.") from None
    tail = bytearray()
    reader = threading.Thread(target=_keep_the_end, args=[process.stdout, tail], daemon=True)
    status = None
    try:
        reader.start()
        with _interrupted_on_termination(), contextlib.suppress(subprocess.TimeoutExpired):
            status = process.wait(seconds)
    finally:
        _kill(process)
    reader.join(1)
    return status, tail.decode(errors="replace")


def _keep_the_end(stream: IO[bytes], tail: bytearray) -> None:
    with stream:
        while chunk := stream.read(65536):
            tail[:] = (tail + chunk)[-_KEPT_BYTES:]


@contextlib.contextmanager
def _interrupted_on_termination() -> Iterator[None]:
    """The program has a session of its own, so a signal that ends us would leave it running."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM):
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With its process group, and the groups of any descendants that have left it."""
    if os.name == "posix":
        for leader in [process.pid, *(_descendants(process.pid) if process.returncode is None else ())]:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(leader, signal.SIGKILL)
    process.kill()
    process.wait()


def _descendants(parent: int) -> Iterator[int]:
    """Only Linux lists them."""
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                yield child
                yield from _descendants(child)
