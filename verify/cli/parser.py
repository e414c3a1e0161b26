"""The parser of the command line. It loads no numerical library, so that `cmdp --help` is quick."""

import argparse
import difflib
import importlib
import textwrap
from typing import Any, NoReturn

from verify.commands.command import Command
from verify.commands.flags import add_repeatable

COMMANDS = "solve check exam certify conditions learn verify prove falsify claims compare frontier study convert"


def find_command(name: str) -> Command:
    command: Command = importlib.import_module(f"verify.commands.{name}.flags").COMMAND
    return command


class UsageError(Exception):
    pass


class _Once(argparse.Action):
    """Stores a flag's value, and refuses a second that differs."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        earlier = parser.given.setdefault(self.dest, values)
        if earlier != values:
            parser.error(f"{option_string} takes one value, and is given both {earlier!r} and {values!r}")
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **details: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **details)
        self.register("action", None, _Once)
        self.given: dict[str, object] = {}

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message.rstrip('.')}. See `{self.prog} --help`.")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.given.clear()
        options, extra = super().parse_known_args(args, namespace)
        if extra:
            flag = extra[0].partition("=")[0]
            close = difflib.get_close_matches(flag[:100], list(self._option_string_actions), n=1)
            hint = f" (did you mean {close[0]}?)" if close else ""
            self.error(f"unknown argument {extra[0]!r}{hint}")
        return options, extra


def make_parser() -> argparse.ArgumentParser:
    from importlib import metadata

    parser = _Parser(
        prog="cmdp",
        description="Certified optima for constrained MDPs, and verdicts on their learners' theorems.",
        epilog="example:\n  cmdp verify example:rover --epsilon 0.1\n\n"
        "exit status: 0 yes, 1 no, 2 bad input, 3 undecided",
    )
    parser.add_argument("--version", action="version", version=f"cmdp-verify {metadata.version('cmdp-verify')}")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)

    for name in COMMANDS.split():
        command = find_command(name)
        description = textwrap.fill(f"{command.job[0].upper()}{command.job[1:]}.", 78)
        own = commands.add_parser(
            name,
            help=command.job,
            description=description,
            usage=f"cmdp {name} {command.operands} [options]",
            argument_default=argparse.SUPPRESS,
            epilog=f"example:\n  cmdp {name} {command.example}",
        )
        own.prog = f"cmdp {name}"
        command.add_flags(own)
        own.add_argument("--json", action="store_true", help="print one JSON object")
        add_repeatable(own, "--plugin", "FILE.py|MODULE", "import your own learners and claims")
        own.set_defaults(json=False, plugin=[], out=None, proof=None)
    return parser
