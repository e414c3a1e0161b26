"""`cmdp verify`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_learner_flags, add_model_flags, add_out_flag, add_proof_flag, add_repeatable
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    add_learner_flags(parser)
    parser.add_argument("--repeats", metavar="R", help="judge over R independent draws")
    add_repeatable(parser, "--claim", "ID", "judge only this claim", "claims")
    parser.add_argument("--choices", metavar="FILE", help="replay a counterexample's choices, which falsify saved")
    parser.add_argument("--all", dest="every_row", action="store_true", help="show every row, not only misses")
    stricter = "exit with 1 also if the guarantee is vacuous, or none applies"
    parser.add_argument("--require-guarantee", action="store_true", help=stricter)
    add_out_flag(parser)
    add_proof_flag(parser)


COMMAND = Command(
    job="run a learner and judge every claim about it",
    operands="MODEL",
    example="example:rover --setting strict --recipe corrected",
    add_flags=add_flags,
    writes=report_files(
        "values regret optima conditions claims decomposition repeats",
        "policy-grid progress multipliers samples looseness decomposition-plot",
        "policy.json",
    ),
)
