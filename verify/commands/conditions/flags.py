"""`cmdp conditions`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_learner_flags, add_model_flags, add_out_flag, add_repeatable
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    add_learner_flags(parser)
    add_repeatable(parser, "--claim", "ID", "only this claim's", "claims")
    parser.add_argument("--all", dest="every_row", action="store_true", help="show every condition")
    parser.add_argument("--repeats", metavar="R", help="ignored, so that a line of `verify` works here too")
    parser.add_argument("--require-guarantee", action="store_true", help="likewise")
    add_out_flag(parser)


COMMAND = Command(
    job="say whether a theorem applies to a model, and what it asks for, with no run",
    operands="MODEL",
    example="example:rover --setting strict",
    add_flags=add_flags,
    writes=report_files("conditions optima"),
)
