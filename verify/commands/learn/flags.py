"""`cmdp learn`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_learner_flags, add_model_flags, add_out_flag
from verify.report.names import report_files


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    add_learner_flags(parser)
    add_out_flag(parser)


COMMAND = Command(
    job="run one learner",
    operands="MODEL",
    example="example:rover --algorithm plug-in --set N=1000 --out run",
    add_flags=add_flags,
    writes=report_files("values regret", "policy-grid", "policy.json"),
)
