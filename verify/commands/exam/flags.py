"""`cmdp exam`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_out_flag, add_repeatable
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("solver", nargs="?", metavar="FILE.py:FUNCTION", help="from a model to a policy")
    parser.add_argument("--command", metavar="COMMAND", help="or a program, as in 'solver {npz} {policy}'")
    parser.add_argument("--algorithm", metavar="NAME", help="or a learner")
    add_repeatable(parser, "--with", "KIND", "infeasible, action-sets, horizon, total, reach or average", "kinds")
    add_repeatable(parser, "--model", "MODEL", "try only this model", "models")
    parser.add_argument("--time-limit", metavar="SECONDS", help="of the search (default 30)")
    parser.add_argument("--max-models", metavar="N", help="stop after so many")
    parser.add_argument("--call-limit", metavar="SECONDS", help="after which one call has hung (default 10)")
    parser.add_argument("--seed", metavar="K", help="of the models and the samples (default 0)")
    add_out_flag(parser)
    group = parser.add_argument_group("for a learner, or a solver that only comes near")
    group.add_argument("--epsilon", metavar="E", help="the error allowed (for a learner, 0.1)")
    group.add_argument("--delta", metavar="D", help="the chance of a miss allowed (for a learner, 0.05)")
    group.add_argument("--setting", metavar="NAME", help="relaxed (the default) or strict")
    group.add_argument("--known-model", action="store_true", help="exact values in place of samples")
    add_repeatable(group, "--set", "NAME=VALUE", "a learner's parameter", "parameters")


COMMAND = Command(
    job="search for a model on which a solver is wrong",
    operands="[FILE.py:FUNCTION]",
    example="--command 'python solver.py {npz} {policy}' --out found",
    add_flags=add_flags,
    call="exam",
    writes=report_files("failure-[0-9]*", others="failure-[0-9]*.json optimum-[0-9]*.csv test_failures.py"),
)
