"""What a command is."""

from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """Each flag that is given becomes a keyword of the call, under its `dest`, so the defaults are the call's.

    Values stay text: the call checks them. But `model` is loaded, and NAME=VALUE pairs become a dict.
    """

    job: str
    operands: str
    example: str
    add_flags: Callable[[ArgumentParser], None]
    call: str = "from_flags"  # a function of the command's run.py, which is imported only when it is needed
    writes: Sequence[str] = ()  # all that its report may put in --out, which is checked before the work
    takes_out: bool = False  # whether the call is told of --out
