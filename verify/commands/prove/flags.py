"""`cmdp prove`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.falsify.flags import SEARCH_FILES
from verify.commands.flags import add_claim_flags, add_out_flag, add_repeatable
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    add_claim_flags(parser)
    add_repeatable(parser, "--constraints", "D", "a number of constraints to prove it for (default 1, 2 and 3)")
    parser.add_argument("--time-limit", metavar="SECONDS", help="in all (default 30)")
    add_out_flag(parser)


COMMAND = Command(
    job="prove a claim for every CMDP, or refute it",
    operands="CLAIM",
    example="buckley/lemma-9 --variant corrected",
    add_flags=add_flags,
    takes_out=True,
    writes=report_files("identity symbols", others="proof.tex") + SEARCH_FILES,
)
