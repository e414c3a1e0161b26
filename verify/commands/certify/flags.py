"""`cmdp certify`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import (
    add_allowance_flags,
    add_out_flag,
    add_problem_flags,
    add_repeatable,
)
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="a table of state, action, next state and signals")
    add_problem_flags(parser, "the problem")
    parser.add_argument("--policy", metavar="FILE", help="bound this policy, in place of finding one")
    add_repeatable(parser, "--range", "SIGNAL=LOW:HIGH", "all that one step can pay, for each signal used")
    add_repeatable(parser, "--total", "SIGNAL=LOW:HIGH", "or all that an episode can add up to")
    parser.add_argument("--one-policy", action="store_true", help="one policy played every episode of the log")
    add_allowance_flags(parser, "strict", "0.1")
    parser.add_argument("--delta", metavar="D", help="the failure probability (default 0.05)")
    add_out_flag(parser)


COMMAND = Command(
    job="find a policy from a log of transitions, with bounds on its true values",
    operands="LOG",
    example="log.csv --discount 0.9 --start home --constraint 'cost<=1' --range reward=0:1 --range cost=0:1",
    add_flags=add_flags,
    call="from_flags",
    writes=report_files(
        "bounds policies assumptions needs policy",
        "bounds-plot",
        "policy.json log-policy.json proved-policy.json empirical-policy.json",
    ),
)
