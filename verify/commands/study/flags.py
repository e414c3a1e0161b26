"""`cmdp study`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_out_flag
from verify.commands.table_flags import add_table_flags


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE.toml", help="the study")
    parser.add_argument("--jobs", metavar="N", help="local processes (default: one per core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="or else a Dask scheduler")
    add_out_flag(parser, required=True)
    add_table_flags(parser)


COMMAND = Command(
    job="run a sweep, or go on with it, and write its report",
    operands="FILE.toml --out DIR",
    example="study.toml --out results --jobs 4",
    add_flags=add_flags,
    call="from_flags",
    takes_out=True,
)
