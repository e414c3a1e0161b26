"""What the manual shows stays. data/public.txt records it, a line for each name, argument, flag and JSON key.

A line goes only with an upgrade step in CHANGELOG.md. Running this file prints the current list.
"""

import contextlib
import inspect
import io
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from manual import PAGES, ROOT

import cmdp_lp
import primal_dual
import primal_dual.toolkit
import verify
import verify.testing
from cmdp_lp.examples import EXAMPLES
from primal_dual.registry import all_learners
from verify.cli import main
from verify.cli.parser import make_parser
from verify.registry import registry

MANUAL = " ".join(page.read_text("utf-8") for page in PAGES)
COMMANDS = [
    "solve example:rover --exact --ranges",
    "solve example:rover --constraint contact>=11",
    "solve example:garnet,states=400 --time-limit 1e-9",
    "learn example:rover --set T=10",
    "conditions example:stay-or-leave",
    "verify example:stay-or-leave",
    "learn example:inventory --algorithm opdop --set T=5",
    "check example:stay-or-leave trace.npz --algorithm npg-pd",
    "certify log.csv --discount 0.5 --start a --constraint cost<=1",
    "check example:stay-or-leave trace.npz",
    "falsify buckley/lemma-9 --time-limit 100",
    "claims",
    "prove buckley/lemma-9 --variant corrected --constraints 1",
    "exam --algorithm plug-in --max-models 1",
    "compare example:rover --algorithms plug-in --seeds 2",
    "frontier example:rover --vary wear",
    "study study.toml --out study --jobs 1",
    "convert example:rover rover.json",
]


def arguments(name, function):
    """A positional argument keeps its place, and one with a default keeps that."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        default = f"={each.default!r}" if isinstance(each.default, str | int | float | None) else ""
        if each.name != "self" and each.kind is not each.VAR_KEYWORD:
            yield f"{name}({'*' if each.kind is each.KEYWORD_ONLY else place}: {each.name}{default})"


def names():
    for module in (cmdp_lp, primal_dual, verify, verify.testing, primal_dual.toolkit):
        for name in module.__all__:
            yield (full := f"{module.__name__}.{name}")
            if inspect.isfunction(value := getattr(module, name)):
                yield from arguments(full, value)
    for method in (
        cmdp_lp.CMDP.from_arrays,
        cmdp_lp.CMDP.with_problem,
        primal_dual.GenerativeModel.from_function,
        primal_dual.OnlineAccess.from_gymnasium,
    ):
        yield from arguments(method.__qualname__, method)
    yield from (f"claim {claim.id} {claim.variant}" for claim in registry())
    yield from (f"algorithm {name} {key}" for name, each in all_learners().items() for key in each.parameters)
    yield from (
        f"example {name} {key}"
        for name, each in EXAMPLES.items()
        for key in ["", *inspect.signature(each).parameters]
    )


def attributes():
    """Those that docs/python.md promises."""
    for name, listed in re.findall(
        r"^\| `([A-Z]\w+)` \| (.*) \|$", (ROOT / "docs/python.md").read_text("utf-8"), re.M
    ):
        owner = getattr(cmdp_lp, name, None) or getattr(primal_dual, name)
        for attribute in re.findall(r"`(\w+)[`(]", listed):
            assert hasattr(owner, attribute) or attribute in owner.__dataclass_fields__, (name, attribute)
            yield f"{name}.{attribute}"


def flags():
    for name, parser in make_parser()._subparsers._group_actions[0].choices.items():
        yield from (f"cmdp {name} {flag}" for action in parser._actions for flag in action.option_strings)


def keys(value, path):
    if isinstance(value, list):
        yield from (key for item in value for key in keys(item, f"{path}[]"))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key in ("run", "claims", "certificate"):  # the manual lists the keys inside these alone
                yield from keys(inner, f"{path}.{key}")


def json_keys():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        np.savez("trace.npz", policies=np.array([[[1, 0], [1, 0]], [[0, 1], [1, 0]]]), multipliers=[[0], [0.5]])
        Path("log.csv").write_text("state,action,next state,reward,cost\na,fast,a,1,1\na,slow,a,0,0\n")
        Path("study.toml").write_text('models = ["example:rover"]\nalgorithms = ["plug-in"]')
        for line in COMMANDS:
            with contextlib.redirect_stdout(out := io.StringIO()):
                main([*line.split(), "--json"])
            yield from keys(json.loads(out.getvalue()), f"json {line.split()[0]}")


def is_shown(line):
    """Whether the manual has the word that a line is about: its argument, flag, key or last name."""
    argument = re.search(r": (\w+)", line)
    if argument:
        return re.search(rf"[(, `]{argument[1]}[=,)`]", MANUAL) is not None
    word = line.split()[1] if line.startswith("claim ") else re.split(r"[ .]", line.removesuffix("[]"))[-1]
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", MANUAL) is not None


def public():
    offered = {line.strip() for part in (names, attributes, flags, json_keys) for line in part()}
    return sorted(filter(is_shown, offered))


def test_the_manual_shows_every_exported_name():
    modules = (cmdp_lp, primal_dual, verify, verify.testing, primal_dual.toolkit)
    assert [name for module in modules for name in module.__all__ if not is_shown(name)] == []


def test_nothing_public_goes_and_nothing_comes_by_accident():
    recorded, found = set((ROOT / "tests/data/public.txt").read_text("utf-8").splitlines()), set(public())
    assert not recorded - found, "a released interface has gone"
    assert not found - recorded, "this would become public for ever; if that is meant, record it"


if __name__ == "__main__":
    sys.stdout.write("\n".join(public()) + "\n")
