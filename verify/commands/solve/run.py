"""`cmdp solve` is `cmdp_lp.solve`, under a time limit that also covers the reading of the model."""

import time
from typing import Any

import cmdp_lp
from cmdp_lp.errors import UndecidedError, argument
from cmdp_lp.inputs.validators import positive, real
from cmdp_lp.progress import Deadline, Listener, OutOfTimeError
from verify.commands.flags import take_problem
from verify.commands.solve.result import Solved


def from_flags(
    source: str, progress: Listener, time_limit: str | None = None, ranges: bool = False, **flags: Any
) -> Solved:
    seconds = None if time_limit is None else float(positive(time_limit, argument("time_limit")))
    if "tolerance" in flags:
        flags["tolerance"] = float(real(flags["tolerance"], argument("tolerance")))
    began = time.monotonic()
    try:
        with Deadline(seconds, progress).phase("reading"):
            model = cmdp_lp.load(source, **take_problem(flags))
    except OutOfTimeError:
        raise UndecidedError("The time limit ran out while the model was being read.") from None
    if seconds is not None:  # even with no time left, the solver gives its first bounds
        seconds = max(seconds - (time.monotonic() - began), 1e-9)
    answer = cmdp_lp.solve(model, **flags, time_limit=seconds, progress=progress)
    return Solved(answer, flags.get("exact", False), ranges)
