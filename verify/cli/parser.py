"""The commands and their flags. Values stay text here: the library checks them, and names the flag."""

import argparse
import difflib
import textwrap
from collections.abc import Iterable
from typing import Any, NoReturn

ALGORITHMS = "model-based (the default), plug-in, coin-betting, opdop, npg-pd or crpo"


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def __init__(self, **details: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **details)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message.rstrip('.')}. See `{self.prog} --help`.")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, extra = super().parse_known_args(args, namespace)
        if extra:
            self.error(
                f"unknown argument {extra[0]!r}{_nearest(extra[0].partition('=')[0], self._option_string_actions)}"
            )
        return options, extra


def _nearest(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word[:100], list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def make_parser() -> argparse.ArgumentParser:
    from importlib import metadata

    parser = _Parser(
        prog="cmdp",
        description="Certified optima for constrained MDPs, and verdicts on their learners' theorems.",
        epilog="example:\n  cmdp verify example:rover --epsilon 0.1\n\n"
        "exit status: 0 yes, 1 no, 2 bad input, 3 undecided",
    )
    parser.add_argument("--version", action="version", version=f"cmdp-verify {metadata.version('cmdp-verify')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, job: str, example: str, model: bool = True) -> argparse.ArgumentParser:
        description = textwrap.fill(f"{job[0].upper()}{job[1:]}.", 78)
        usage = f"cmdp {name} {_OPERANDS.get(name, 'MODEL')} [options]"
        epilog = f"example:\n  cmdp {name} {example}".rstrip()
        own: argparse.ArgumentParser = commands.add_parser(
            name, help=job, description=description, usage=usage, epilog=epilog
        )
        own.prog = f"cmdp {name}"
        if model:
            _model_flags(own)
        own.add_argument("--json", action="store_true", help="print one JSON object")
        if name != "convert":
            own.add_argument("--out", metavar="DIR", required=name == "study", help="write the report files here")
        return own

    solve = command(
        "solve", "find the certified optimum, its multipliers and the Slater constant", "example:rover --exact"
    )
    solve.add_argument(
        "--method", default="auto", metavar="NAME", help="auto (the default), lp, decomposition or cvxpy"
    )
    solve.add_argument("--exact", action="store_true", help="prove it in rational arithmetic, and give fractions")
    solve.add_argument("--ranges", action="store_true", help="give each multiplier's least and greatest value")
    solve.add_argument("--tolerance", default="1e-9", metavar="X", help="relative (default 1e-9)")
    solve.add_argument("--time-limit", metavar="SECONDS", help="then end with the bounds reached")

    _learner_flags(command("learn", "run one learner", "example:rover --algorithm plug-in --set N=1000 --out run"))

    verify = command(
        "verify",
        "run a learner and judge every claim about it",
        "example:rover --setting strict --recipe corrected",
    )
    _learner_flags(verify)
    verify.add_argument("--repeats", default="1", metavar="R", help="judge over R independent draws")
    verify.add_argument("--claim", action="append", metavar="ID", help="judge only this claim (repeatable)")

    check = command(
        "check", "judge a policy, a mixture or a trace against the optimum", "model.json policy.csv --epsilon 0.01"
    )
    check.add_argument("policy", metavar="POLICY", help="a .json, .csv, .tsv, .xlsx or .npy, or an .npz trace")
    _goal_flags(check, "1e-6")

    falsify = command(
        "falsify", "search for a counterexample to a claim", "buckley/lemma-9 --out found", model=False
    )
    falsify.add_argument("claim", metavar="CLAIM", help="an id from `cmdp claims`")
    falsify.add_argument("--variant", metavar="NAME", help="printed (the default) or corrected")
    falsify.add_argument("--seed", default="0", metavar="K", help="of the search (default 0)")
    falsify.add_argument("--time-limit", default="15", metavar="SECONDS", help="of the search (default 15)")

    claims = command("claims", "list the claims that can be judged", "buckley/lemma-9", model=False)
    claims.add_argument("claim", nargs="?", metavar="CLAIM", help="show only this one")

    compare = command(
        "compare", "run learners side by side", "example:gridworld --algorithms npg-pd,crpo --known-model"
    )
    compare.add_argument("--algorithms", required=True, metavar="A,B", help="their names, with commas between")
    compare.add_argument("--seeds", default="5", metavar="COUNT", help="runs of each (default 5)")
    compare.add_argument("--iterations", metavar="T", help="give each this many iterations (default 300)")
    compare.add_argument("--queries", metavar="Q", help="or else this many simulator queries")
    _run_flags(compare, "set a parameter of all that have it, or of one: crpo.step=0.5")

    frontier = command("frontier", "trace the optimum against one limit", "example:rover --vary wear --out curve")
    frontier.add_argument("--vary", required=True, metavar="SIGNAL", help="the signal whose limit moves")
    frontier.add_argument(
        "--tolerance", default="1e-9", metavar="X", help="skip smaller bends (default 1e-9, relative)"
    )

    study = command(
        "study",
        "run a sweep, or go on with it, and write its report",
        "study.toml --out results --jobs 4",
        model=False,
    )
    study.add_argument("file", metavar="FILE.toml", help="the study")
    study.add_argument("--jobs", metavar="N", help="local processes (default: one per core)")
    study.add_argument("--scheduler", metavar="ADDRESS", help="or else a Dask scheduler")

    convert = command("convert", "write a model as .json or .npz", "gym:FrozenLake-v1 lake.json --discount 0.95")
    convert.add_argument("target", metavar="OUT", help="a .json or .npz file")
    return parser


_OPERANDS = {
    "check": "MODEL POLICY",
    "falsify": "CLAIM",
    "claims": "[CLAIM]",
    "compare": "MODEL --algorithms A,B",
    "frontier": "MODEL --vary SIGNAL",
    "study": "FILE.toml --out DIR",
    "convert": "MODEL OUT",
}


def _model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a file, example:NAME[,key=value...] or gym:ID[,key=value...]"
    )
    group = parser.add_argument_group("the problem (these override the file)")
    group.add_argument("--discount", metavar="G", help="from 0 to 1")
    group.add_argument("--horizon", metavar="H", help="the number of steps; the discount is then 1 unless given")
    group.add_argument("--start", metavar="STATE", help="a state, or a label of several")
    group.add_argument("--maximize", metavar="SIGNAL", help="the objective (default: reward)")
    group.add_argument("--minimize", metavar="SIGNAL", help="or a cost")
    group.add_argument(
        "--constraint", action="append", default=[], metavar="'SIGNAL<=X'", help="or >= (repeatable)"
    )
    group.add_argument(
        "--option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="for the reader: a PRISM constant, or a table's sheet",
    )


def _goal_flags(parser: argparse.ArgumentParser, epsilon: str) -> None:
    parser.add_argument("--setting", default="relaxed", metavar="NAME", help="relaxed (the default) or strict")
    parser.add_argument("--epsilon", default=epsilon, metavar="E", help=f"the error allowed (default {epsilon})")


def _run_flags(parser: argparse.ArgumentParser, on_set: str) -> None:
    _goal_flags(parser, "0.1")
    parser.add_argument("--delta", default="0.05", metavar="D", help="the failure probability (default 0.05)")
    parser.add_argument(
        "--recipe",
        default="paper",
        metavar="NAME",
        help="paper (the default), paper-statement, thesis or corrected",
    )
    parser.add_argument("--seed", default="0", metavar="K", help="of the samples (default 0)")
    parser.add_argument("--known-model", action="store_true", help="exact values in place of samples")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=f"{on_set} (repeatable)")


def _learner_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--algorithm", default="model-based", metavar="NAME", help=ALGORITHMS)
    _run_flags(parser, "override a parameter, such as N or T")
