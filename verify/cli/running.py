"""Run a command, write what it gives, and turn its outcome or its error into an exit status."""

import contextlib
import importlib
import json
import math
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import verify
from cmdp_lp import InputError, UndecidedError, load
from cmdp_lp.errors import argument, on_command_line
from cmdp_lp.inputs.files import JsonObject, guarding_inputs
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.proofs import PROOF_FILES
from cmdp_lp.results import unanswered
from cmdp_lp.sources import parse_settings
from primal_dual.engine import plugins
from verify.cli.parser import find_command
from verify.cli.progress import ProgressLine
from verify.commands.command import Command
from verify.commands.flags import take_problem
from verify.report.numbers import cell_text
from verify.report.outputs import reserve
from verify.report.result import Reported
from verify.report.terminal import writable

_STATUS = {"yes": 0, "no": 1, "undecided": 3}
_HANDLED_HERE = ("subcommand", "json", "plugin", "out", "proof")


def run(options: Namespace, words: Sequence[str]) -> int:
    try:
        with plugins.scope(), on_command_line(), guarding_inputs():
            with contextlib.redirect_stdout(sys.stderr):  # if a plug-in prints
                result = _perform(options, words)
            proof = None if options.proof is None else verify.write_proof(result, options.proof)
            if options.json:
                _print_json(result.to_json())
            else:
                result.show()
                told = ["", f"The proof is in {options.proof}.", *proof.statement.splitlines()] if proof else []
                for line in told:
                    print(writable(line, sys.stdout))
            return _STATUS[result.outcome]
    except BrokenPipeError:
        raise
    except InputError as error:
        return _fail(str(error), 2)
    except UndecidedError as error:
        return _undecided(options, str(error), error.lower, error.upper)
    except MemoryError:
        return _undecided(options, "The memory ran out.")
    except Exception as error:
        if os.environ.get("CMDP_DEBUG"):
            raise
        fault = f"A fault in cmdp-verify ({type(error).__name__}: {error})."
        return _undecided(options, f"{fault} Set CMDP_DEBUG=1 for a traceback to report.")


def _perform(options: Namespace, words: Sequence[str]) -> Reported:
    command = find_command(options.subcommand)
    saves = options.out is not None and command.writes
    if saves:
        reserve(options.out, command.writes)
    if options.proof is not None:
        reserve(options.proof, PROOF_FILES, "proof")
    for name in dict.fromkeys(options.plugin):
        verify.load_plugin(name)
    call = getattr(importlib.import_module(f"verify.commands.{options.subcommand}.run"), command.call)
    with contextlib.closing(ProgressLine(sys.stderr)) as progress:
        result: Reported = call(**_keywords(options, command), progress=progress)
    if saves:
        result.save(options.out, command=shlex.join(["cmdp", *words]))
    return result


def _keywords(options: Namespace, command: Command) -> dict[str, Any]:
    flags = {name: value for name, value in vars(options).items() if name not in _HANDLED_HERE}
    if command.takes_out:
        flags["out"] = options.out
    for name in ("options", "parameters", "ranges"):
        if isinstance(flags.get(name), list):  # the --ranges of `solve` is a switch
            flags[name] = parse_settings(flags[name], argument(name))
    if "model" in flags:
        flags["model"] = load(flags["model"], **take_problem(flags))
    return flags


def _undecided(options: Namespace, message: str, lower: float | None = None, upper: float | None = None) -> int:
    if options.json:
        _print_json(unanswered("undecided") | {"bounds": [lower, upper], "reason": message})
    if options.subcommand == "solve" and (lower, upper) != (None, None):  # other commands solve several problems
        bounds = Interval(-math.inf if lower is None else lower, math.inf if upper is None else upper)
        message += f" The optimum, if there is one, lies in {cell_text(bounds, 10)}."
    return _fail(f"undecided. {message}", 3)


def _print_json(document: JsonObject) -> None:
    print(json.dumps(document, allow_nan=False))


def _fail(message: str, status: int) -> int:
    print(writable(f"cmdp: {message}", sys.stderr), file=sys.stderr)
    return status
