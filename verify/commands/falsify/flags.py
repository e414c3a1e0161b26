"""`cmdp falsify`"""

from argparse import ArgumentParser

from verify.commands.command import Command
from verify.commands.flags import add_claim_flags, add_out_flag, add_repeatable
from verify.report.names import report_files

SEARCH_FILES = report_files("counterexample tightest choices", others="model.json choices.json tightest.json")


def add_flags(parser: ArgumentParser) -> None:
    add_claim_flags(parser)
    parser.add_argument("--seed", metavar="K", help="of the search (default 0)")
    parser.add_argument("--time-limit", metavar="SECONDS", help="of the search (default 15)")
    add_out_flag(parser)
    group = parser.add_argument_group("the models (these override the claim)")
    group.add_argument("--states", metavar="LOW:HIGH", help="default 1:12, or 1:3 with a learner")
    group.add_argument("--actions", metavar="LOW:HIGH", help="default 2:6, or 2:3 with a learner")
    group.add_argument("--constraints", metavar="LOW:HIGH", help="default 1:6, or 1:2 with a learner")
    group.add_argument("--discount", metavar="LOW:HIGH", help="default 0:0.999, or 0:0.9 with a learner")
    add_repeatable(group, "--horizon", "H", "models with this horizon", "horizons")
    group.add_argument("--from", dest="start_from", metavar="MODEL", help="start at this model")
    group = parser.add_argument_group("the runs, for a claim about a learner")
    group.add_argument("--algorithm", metavar="NAME", help="the learner")
    group.add_argument("--known-model", action="store_true", help="exact values in place of samples")
    group.add_argument("--sampled", action="store_false", dest="known_model", help="or samples")
    add_repeatable(group, "--set", "NAME=VALUE", "hold a parameter", "parameters")
    add_repeatable(group, "--range", "NAME=LOW:HIGH", "draw a parameter", "ranges")
    group.add_argument("--setting", metavar="NAME", help="relaxed or strict")
    group.add_argument("--epsilon", metavar="E", help="hold the error allowed")


COMMAND = Command(
    job="search for a counterexample to a claim",
    operands="CLAIM",
    example="buckley/lemma-9 --out found",
    add_flags=add_flags,
    takes_out=True,
    writes=SEARCH_FILES,
)
