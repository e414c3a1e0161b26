"""Flags that several commands share."""

from argparse import ArgumentParser, _ActionsContainer
from typing import Any

_PROBLEM = "discount horizon until average property start maximize minimize constraints drop options"


def add_repeatable(group: _ActionsContainer, flag: str, metavar: str, meaning: str, dest: str = "") -> None:
    group.add_argument(flag, action="append", dest=dest or None, metavar=metavar, help=f"{meaning} (repeatable)")


def add_out_flag(parser: ArgumentParser, required: bool = False) -> None:
    parser.add_argument("--out", metavar="DIR", required=required, help="write the report files here")


def add_proof_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--proof", metavar="DIR", help="write a proof here, with a short program that checks it")


def add_model_flags(parser: ArgumentParser, dest: str = "model", several: bool = False) -> None:
    """Under another `dest`, the call loads the model itself, with `take_problem`."""
    sources = "a file, example:NAME[,key=value...] or gym:ID[,key=value...]"
    parser.add_argument(dest, nargs="+" if several else None, metavar="MODEL", help=sources)
    add_problem_flags(parser, "the problem (these override the file)")


def add_problem_flags(parser: ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    group.add_argument("--discount", metavar="G", help="from 0 to 1")
    group.add_argument("--horizon", metavar="H", help="the number of steps; the discount is then 1 unless given")
    group.add_argument("--until", metavar="STATES", help="totals until these states or labels are reached")
    group.add_argument("--average", action="store_true", help="long-run averages per step")
    group.add_argument("--property", metavar="TEXT", help="a PRISM query, in place of those flags")
    group.add_argument("--start", metavar="STATE", help="a state, or a label of several")
    group.add_argument("--maximize", metavar="SIGNAL", help="the objective (default: reward)")
    group.add_argument("--minimize", metavar="SIGNAL", help="or a cost")
    add_repeatable(group, "--constraint", "'SIGNAL<=X'", "or >=", "constraints")
    add_repeatable(group, "--drop", "SIGNAL", "remove the file's limits on it")
    add_repeatable(group, "--option", "NAME=VALUE", "for the reader: a PRISM constant, or a sheet", "options")


def take_problem(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove from `flags` the keywords of `cmdp_lp.load`, and return them."""
    return {name: flags.pop(name) for name in _PROBLEM.split() if name in flags}


def add_allowance_flags(parser: ArgumentParser, setting: str, epsilon: str) -> None:
    """The arguments are the defaults, for the help."""
    parser.add_argument("--setting", metavar="NAME", help=f"strict or relaxed; default {setting}")
    meaning = f"the error allowed, in all signals or in one; default {epsilon}"
    add_repeatable(parser, "--epsilon", "[SIGNAL=]E", meaning)


def add_run_flags(parser: ArgumentParser, on_set: str) -> None:
    parser.add_argument("--setting", metavar="NAME", help="relaxed (the default) or strict")
    parser.add_argument("--epsilon", metavar="E", help="the error allowed (default 0.1)")
    parser.add_argument("--delta", metavar="D", help="the failure probability (default 0.05)")
    parser.add_argument("--recipe", metavar="NAME", help="paper (default), paper-statement, thesis or corrected")
    parser.add_argument("--seed", metavar="K", help="of the samples (default 0)")
    parser.add_argument("--known-model", action="store_true", help="exact values in place of samples")
    add_repeatable(parser, "--set", "NAME=VALUE", on_set, "parameters")


def add_learner_flags(parser: ArgumentParser) -> None:
    learners = "model-based (the default), adaptive, npg-pd, another learner of the manual, or a plug-in's"
    parser.add_argument("--algorithm", metavar="NAME", help=learners)
    add_run_flags(parser, "override a parameter, such as N or T")


def add_claim_flags(parser: ArgumentParser) -> None:
    parser.add_argument("claim", metavar="CLAIM", help="an id from `cmdp claims`")
    parser.add_argument("--variant", metavar="NAME", help="printed (the default) or corrected")
