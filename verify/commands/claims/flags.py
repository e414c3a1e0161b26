"""`cmdp claims`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_out_flag
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="CLAIM", help="show only this one")
    add_out_flag(parser)


COMMAND = Command(
    job="list the claims that can be judged",
    operands="[CLAIM]",
    example="buckley/lemma-9",
    add_flags=add_flags,
    writes=report_files("claims"),
)
