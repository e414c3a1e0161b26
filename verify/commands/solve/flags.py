"""`cmdp solve`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_model_flags, add_out_flag, add_proof_flag
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser, "source")
    methods = "auto (the default), simplex, iteration, decomposition, interior, lp, cvxpy or exact"
    parser.add_argument("--method", metavar="NAME", help=methods)
    parser.add_argument("--exact", action="store_true", help="prove it in rational arithmetic, and give fractions")
    parser.add_argument("--deterministic", action="store_true", help="the best policy that tosses no coins")
    parser.add_argument("--ranges", action="store_true", help="give each multiplier's least and greatest value")
    parser.add_argument("--tolerance", metavar="X", help="relative (default 1e-9)")
    parser.add_argument("--time-limit", metavar="SECONDS", help="then end with the bounds reached")
    add_out_flag(parser)
    add_proof_flag(parser)


COMMAND = Command(
    job="find the certified optimum, its multipliers and the Slater constant",
    operands="MODEL",
    example="example:rover --exact",
    add_flags=add_flags,
    writes=report_files("constraints randomised policy", "policy-grid", "policy.json"),
)
