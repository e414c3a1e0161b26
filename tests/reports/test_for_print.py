"""Tables and figures as an author takes them into a paper."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from models import bandit
from scipy import stats

import cmdp_lp
import verify
from cmdp_lp import InputError
from verify.cli import main

BANDIT = bandit([1, 0], [[0, 1]], [0.5])
HOSTILE = r"50% a_b & $\input{x}"


@pytest.fixture(scope="module")
def race():
    models = {"rover": cmdp_lp.load("example:rover"), HOSTILE: cmdp_lp.load("example:queue")}
    return verify.compare(models, ["plug-in", "crpo", "crpo[step=2]"], queries=200_000, seeds=3)


def body(text):
    lines = text.split("\\midrule\n")[1].split("\\bottomrule")[0].splitlines()
    return [line.removeprefix("\\addlinespace ").removesuffix(" \\\\").split(" & ") for line in lines]


def steady(simulator, rng, *, share=0.3):
    """On BANDIT its gap is 0.5 − share + 0.1 × the seed. It diverges from the seed 2 on."""
    seed = simulator.settings.seed
    yield np.array([[share - 0.1 * seed, 1 - share + 0.1 * seed]]), np.inf if seed >= 2 else 1.0


def test_each_cell_is_the_mean_and_students_half_width(race):
    runs = race.tables["runs"]
    for row, algorithm in zip(body(race.latex(values="violation")), runs.algorithm.unique(), strict=True):
        for cell, model in zip(row[1:], runs.model.unique(), strict=True):
            values = runs.violation[(runs.algorithm == algorithm) & (runs.model == model)]
            low, high = stats.ttest_1samp(values, 0).confidence_interval()
            mean, radius = re.fullmatch(r"\$(\S+) \\pm (\S+)\$", cell).groups()
            last_place = 10.0 ** -len(mean.partition(".")[2])
            assert [float(mean), float(radius)] == pytest.approx([values.mean(), (high - low) / 2], abs=last_place)


def test_only_seeds_are_averaged():
    result = verify.compare({"a": BANDIT, "b": BANDIT}, [steady], iterations=1, seeds=2)
    mean = r"$0.25 \pm 0.64$"
    assert body(result.latex(columns=[], values="gap")) == [["steady", "a", mean], ["", "b", mean]]
    assert r"{seed = $1$}" in result.latex(columns="seed", values="gap")


def test_missing_runs_are_marked_and_truths_are_counted(tmp_path):
    result = verify.compare(BANDIT, [steady], iterations=1, seeds=2, seed=1)
    text = result.latex(values="gap")
    assert body(text) == [["steady", r"$0.300{}^\dagger$"]] and "only those runs" in text
    (tmp_path / "s.toml").write_text(
        'models = ["example:rover", "example:stock"]\nalgorithms = ["plug-in", "opdop[T=1]"]\ngrid.epsilon = 99'
    )
    text = verify.study(tmp_path / "s.toml", tmp_path / "out", jobs=1).latex(values="met")
    assert [row[1:] for row in body(text)] == [["$1/1$", "--"], ["--", "$1/1$"]]


def test_a_caption_is_the_authors_latex(race):
    kept = r"Gap $V^*_r$ as in~\citep{a_b}, \emph{at \textbf{95\%}} -- ``so''"
    assert rf"\caption{{{kept}}}" in race.latex(caption=kept)
    assert r"\caption{95\% \& eta\_2, for \$5}" in race.latex(caption="95% & eta_2, for $5")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": "gaps"}, "Did you mean 'gap'"),
        ({"values": []}, "at least one"),
        ({"rows": "seed", "columns": [], "values": "model"}, "columns of numbers"),
        ({"rows": "model", "columns": "model"}, "twice"),
        ({"label": "a}b"}, "A label"),
        ({"headings": {"crop": "CRPO"}}, "Did you mean 'crpo'"),
    ],
)
def test_a_bad_table_is_refused(race, arguments, message):
    with pytest.raises(InputError, match=message):
        race.latex(**arguments)


def test_the_command_writes_the_table_and_checks_it_first(tmp_path, capsys):
    models = ["example:garnet,seed=1", "example:garnet,seed=2", "example:rover"]
    command = ["compare", *models, "--algorithms", "crpo[step=2,tolerance=0.1],npg-pd", "--iterations", "2"]
    file = tmp_path / "table.tex"
    assert main([*command, "--values", "gap"]) == main([*command, "--latex", str(file), "--rows", "mode"]) == 2
    assert not file.exists()
    assert main([*command, "--seeds", "1", "--latex", str(file), "--rows", "model", "--values", "last_gap"]) == 0
    assert [row[0] for row in body(file.read_text())] == [*models[:2], "rover"]
    assert "step=2,tolerance=0.1" in file.read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_paper_in_two_columns_takes_the_table_and_the_figure_as_they_are(race, tmp_path):
    race.save(tmp_path)
    narrow = race.latex(rows=["model", "algorithm"], values="gap", caption=r"At 95%, $\epsilon$", label="tab:a")
    wide = race.latex(headings={"crpo": r"\textsc{crpo}"}, label="tab:b")
    assert "{table}" in narrow and "{table*}" in wide
    (tmp_path / "paper.ltx").write_text(
        r"\documentclass[twocolumn]{article}\usepackage[margin=0.75in]{geometry}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}{narrow}{wide}\noindent\includegraphics{{curves.pdf}}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.ltx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-1500:]
    assert b"/Type3" not in (tmp_path / "curves.pdf").read_bytes()
