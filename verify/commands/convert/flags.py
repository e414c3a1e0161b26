"""`cmdp convert`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_model_flags


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument("target", metavar="OUT", help="a .json or .npz file")


COMMAND = Command(
    job="write a model as .json or .npz",
    operands="MODEL OUT",
    example="gym:FrozenLake-v1 lake.json --discount 0.95",
    add_flags=add_flags,
)
