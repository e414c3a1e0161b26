"""`cmdp frontier`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_model_flags, add_out_flag
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument("--vary", required=True, metavar="SIGNAL", help="the signal whose limit moves")
    parser.add_argument("--tolerance", metavar="X", help="skip smaller bends (default 1e-9, relative)")
    add_out_flag(parser)


COMMAND = Command(
    job="trace the optimum against one limit",
    operands="MODEL --vary SIGNAL",
    example="example:rover --vary wear --out curve",
    add_flags=add_flags,
    call="frontier",
    writes=report_files("breakpoints", "frontier"),
)
