"""Each of our learners is a plug-in: it uses only what a user may, and a copy of it gives the same run."""

import ast
import importlib
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import primal_dual
from verify.cli import main

FOLDER = Path(primal_dual.__file__).parent / "learners"
PUBLIC = {
    name: importlib.import_module(name).__all__ for name in ("cmdp_lp", "primal_dual", "primal_dual.toolkit")
}
LIBRARIES = {"numpy", "scipy", *sys.stdlib_module_names}
MANUAL = "".join(page.read_text("utf-8") for page in (Path(__file__).parents[2] / "docs").glob("*.md"))

DISCOUNTED = "example:garnet,states=4,actions=2,constraints=2"
EPISODIC = f"{DISCOUNTED} --horizon 10"
RUNS = {
    "adaptive": f"{DISCOUNTED} --epsilon 2",
    "coin_betting": f"{DISCOUNTED} --set T=10 --set m=2",
    "conrl": f"{EPISODIC} --set T=5",
    "crpo": f"{DISCOUNTED} --set T=10 --set m=2",
    "cspda": f"{DISCOUNTED} --set T=500",
    "gm_crl": f"{DISCOUNTED} --set N=100",
    "model_based": f"{DISCOUNTED} --set N=10 --set T=1000",
    "npg_pd": f"{DISCOUNTED} --set T=10 --set m=2",
    "opdop": f"{EPISODIC} --set T=5",
    "opg_pd": f"{DISCOUNTED} --set T=10 --set m=2",
    "opt_cmdp": f"{EPISODIC} --set T=5",
    "opt_dual": f"{EPISODIC} --set T=5",
    "opt_primal_dual": f"{EPISODIC} --set T=20",
    "pid_lagrangian": f"{DISCOUNTED} --set T=10 --set m=2",
    "plug_in": f"{DISCOUNTED} --set N=100",
    "rpg_pd": f"{DISCOUNTED} --set T=10 --set m=2",
    "triple_q": f"{EPISODIC} --set T=20",
}
SOURCES = sorted(
    path
    for path in FOLDER.iterdir()
    if not path.name.startswith("_") and (path.is_file() or any(path.glob("*.py")))
)


def forbidden_uses(source, in_a_package):
    """Its imports of what is not public, and the attributes of the simulator or the task that no page shows."""
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found += [
                each.name
                for each in node.names
                if each.name.partition(".")[0] not in LIBRARIES and each.name not in PUBLIC
            ]
        elif isinstance(node, ast.ImportFrom) and node.level:
            found += [] if in_a_package and node.level == 1 else [ast.unparse(node)]
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] not in LIBRARIES:
            found += [
                f"{node.module}.{each.name}" for each in node.names if each.name not in PUBLIC.get(node.module, ())
            ]
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith(("simulator", "task")):
            found += [] if re.search(rf"[`.]{node.attr}[`(.]", MANUAL) else [ast.unparse(node)]
    return found


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_a_learner_uses_only_what_a_user_may(source):
    for file in source.glob("*.py") if source.is_dir() else [source]:
        assert forbidden_uses(file.read_text("utf-8"), source.is_dir()) == []


@pytest.mark.parametrize(
    "line",
    [
        "from primal_dual.engine.driver import drive",
        "from primal_dual import registry",
        "import cmdp_lp.evaluation",
        "import numba",
        "from .crpo import crpo",
        "simulator._estimator",
        "simulator.task._model",
    ],
)
def test_a_private_use_is_found(line):
    assert forbidden_uses(line, in_a_package=False)


def test_the_manual_lists_the_toolkit():
    assert [name for name in PUBLIC["primal_dual.toolkit"] if not re.search(f"`{name}[`(]", MANUAL)] == []


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_a_copy_under_another_name_gives_the_same_run(source, tmp_path, capsys):
    name = source.stem.replace("_", "-")
    copy = tmp_path / f"copy_of_{source.name}"
    (shutil.copytree if source.is_dir() else shutil.copy)(source, copy)
    declaring = copy / "__init__.py" if source.is_dir() else copy
    declaring.write_text(declaring.read_text("utf-8").replace(f'"{name}"', '"mine/copy"'), "utf-8")

    def learnt(algorithm, seed, *flags):
        out = tmp_path / f"{algorithm.replace('/', '-')}-{seed}"
        arguments = [*RUNS[source.stem].split(), "--algorithm", algorithm, "--seed", str(seed), "--out", str(out)]
        assert main(["learn", *arguments, *flags, "--json"]) == 0
        report = json.loads(capsys.readouterr().out.replace(f'"{algorithm}"', '"NAME"'))
        return report, json.loads((out / "policy.json").read_text("utf-8"))

    ours = learnt(name, 3)
    assert learnt("mine/copy", 3, "--plugin", str(copy)) == ours
    assert learnt(name, 4)[1] != ours[1]
