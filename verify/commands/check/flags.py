"""`cmdp check`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import (
    add_allowance_flags,
    add_model_flags,
    add_out_flag,
    add_proof_flag,
    add_repeatable,
)
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument("policy", metavar="POLICY", help="a .json, .csv, .tsv, .xlsx or .npy, or an .npz trace")
    add_allowance_flags(parser, "relaxed", "a millionth of each limit, and of the optimum")
    parser.add_argument("--algorithm", metavar="NAME", help="hold each step of a trace to this update rule")
    add_repeatable(parser, "--set", "NAME=VALUE", "a parameter of that rule", "parameters")
    add_out_flag(parser)
    add_proof_flag(parser)


COMMAND = Command(
    job="judge a policy against the optimum, or a trace against a rule",
    operands="MODEL POLICY",
    example="model.json policy.csv --epsilon 0.01",
    add_flags=add_flags,
    call="check",
    writes=report_files("values losses trace claims", "policy-grid progress multipliers"),
)
