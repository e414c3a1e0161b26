"""`cmdp compare`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_model_flags, add_out_flag, add_repeatable, add_run_flags
from verify.commands.table_flags import add_table_flags
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser, "sources", several=True)
    parser.add_argument(
        "--algorithms", required=True, metavar="A,B", help="names, or variants such as npg-pd[eta2=0.1]"
    )
    parser.add_argument("--seeds", metavar="COUNT", help="runs of each (default 5)")
    parser.add_argument("--iterations", metavar="T", help="give each this many iterations (default 300)")
    parser.add_argument("--queries", metavar="Q", help="or else this many simulator queries")
    parser.add_argument("--tune", metavar="N", help="first give each N trials, on other seeds")
    add_repeatable(parser, "--name", "OLD=NEW", "rename a learner or a model, for print")
    add_run_flags(parser, "set a parameter of all that have it, or of one: crpo.step=0.5")
    add_out_flag(parser)
    add_table_flags(parser)


COMMAND = Command(
    job="run learners side by side",
    operands="MODEL [MODEL ...] --algorithms A,B",
    example="example:gridworld --algorithms npg-pd,crpo --known-model",
    add_flags=add_flags,
    call="from_flags",
    writes=report_files(
        tables="returned overall failures tuning slopes last regret comparison runs",
        plots=" ".join(f"{name} {name}-[2-9]" for name in ("curves", "last-iterates", "multipliers", "regrets")),
        others="curves.csv",
    ),
)
