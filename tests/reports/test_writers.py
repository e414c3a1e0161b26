"""Each writer's output is read back by another program: a parser, a browser, or TeX."""

import csv
import math
import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import cmdp_lp
from cmdp_lp.numbers.intervals import Interval
from verify.report.document import Document, Judged, Plot, Table
from verify.report.folder import write_folder
from verify.report.html import fragment
from verify.report.latex import latex
from verify.report.layout import ROWS, printable
from verify.report.markdown import markdown
from verify.report.numbers import Mean
from verify.report.pictures import render
from verify.report.provenance import model_hash

NAMES = [
    "<script>document.title='run'</script>", "a_b & 5%", "x|y", "[red]", "=1+1", "*bold* `code` _it_ ~~s~~",
    r"\input{missing} $x^2$ #1", "![a](b) &amp; www.a.b", "- item", "1. item", "--flag !`",
    "Zoë's \"café\"", "中文 🙂",
]  # fmt: skip
SYMBOLS = "λ* ζ ε δ γ η θ ω ι κ Δ π π̄ P̂ V̂ b′ b′′ ε₁ ≤ ≥ ≠ ‖·‖∞ √T Σ − × x²₁ (1−γ)⁻³ Õ C̃ ⌈x⌉ → …"


def draw(figure):
    axes = figure.subplots()
    for index, name in enumerate([*NAMES[:3], "$5 or $\\frac", "a\x01b --> 中"]):
        axes.loglog([1, 10, 1e4], [1e-9, 1e-3 * 3**index, 1], label=name)
    axes.set(xlabel=SYMBOLS)
    axes.legend()


def sample_document():
    model = cmdp_lp.load("example:rover")
    numbers = [
        ["tiny", 1.2e-9, Interval(0.123449, 0.123451), Judged.of("holds")],
        ["huge", 10**30 + 1, Interval(-math.inf, -2.0), Judged.of("violated", " (known false)")],
        ["exact", Fraction(-1, 3), 0.5, Judged.of("not-applicable")],
        [SYMBOLS, np.float64(-0.0), None, Judged.of("undecided")],
    ]
    sections = [
        Table("numbers", "Numbers " + SYMBOLS, ["what", "value", "range", "verdict"], numbers, note=SYMBOLS),
        Table("names", NAMES[1], [NAMES[3], NAMES[4]], [[name, name] for name in NAMES], note=NAMES[0]),
        Table("empty", "Nothing", ["a"], []),
        Plot("lines", NAMES[0], draw, caption=NAMES[8]),
    ]
    facts, policy = {NAMES[0]: NAMES[2], "seed": "7"}, cmdp_lp.solve(model).policy.as_mixture()
    return Document(
        NAMES[0], "It holds. " + NAMES[5], "yes", sections, facts, NAMES[:3], [model], "cmdp x '```'", policy
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    target = tmp_path_factory.mktemp("report") / "new folder"
    write_folder(sample_document(), target)
    return target


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.cells, self.texts, self.inside = [], [], [], False
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.inside = tag == "td"
        self.cells += [""] * self.inside

    def handle_endtag(self, tag):
        self.inside = False

    def handle_data(self, data):
        self.texts.append(data)
        if self.inside:
            self.cells[-1] += data


def rendered(text):
    return Parsed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def compile_tables(folder, preamble=""):
    inputs = "".join(rf"\input{{{file.name}}}" for file in sorted(folder.glob("*.tex")))
    (folder / "paper.ltx").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}{preamble}\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.ltx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-1500:]
    return (folder / "paper.log").read_text(errors="replace")


needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def test_the_page_opens_with_the_verdict_and_records_the_question(folder):
    text = (folder / "report.html").read_text()
    model = cmdp_lp.load("example:rover")
    assert text.index("It holds.") < text.index("<table")
    assert all(part in text for part in (model_hash(model), f"numpy {np.__version__}", "cmdp x", "<dd>7</dd>"))
    tags = Parsed(text).tags
    assert all(found["src"].startswith("data:") for tag, found in tags if "src" in found or "href" in found)
    classes = {found.get("class") for tag, found in tags if tag == "td"}
    assert {"holds", "violated", "not-applicable", "undecided"} <= classes
    assert len(cmdp_lp.load_policy(model, folder / "policy.json")) == 1


@pytest.mark.parametrize("file, parse", [("report.html", Parsed), ("report.md", rendered)])
def test_names_stay_text_and_numbers_keep_their_meaning(folder, file, parse):
    found = parse((folder / file).read_text())
    assert found.cells[-2 * len(NAMES) :: 2] == NAMES
    assert {"1.2e-9", "[0.1234, 0.1235]", "-1/3"} <= set(found.cells)
    assert not {"script", "em", "s", "a", "ol"} & {tag for tag, _ in found.tags}


@given(st.text(st.sampled_from("\\`*_[]<>|&~$#!()-+=1. aé\n\t:/;"), min_size=1, max_size=12))
def test_any_name_survives_markdown(name):
    table = Table("t", "T", ["a"], [[name]], note=name)
    found, expected = rendered(markdown(Document("D", "V", "yes", [table]), {})), printable(name).strip()
    assert found.cells == [expected]
    assert {tag for tag, _ in found.tags} <= {"h1", "h2", "p", "strong", "ul", "li"} | TABLE_TAGS
    assert sum(tag == "li" for tag, _ in found.tags) == 1  # the versions


TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}


def test_csv_has_every_digit_and_the_columns_of_the_frame(folder):
    frame = pd.read_csv(folder / "numbers.csv", dtype={"value": str})
    expected = sample_document().sections[0].frame()
    assert list(frame.columns) == list(expected.columns)
    assert list(frame["value"]) == ["1.2e-09", str(10**30 + 1), "-1/3", "0.0"]
    pd.testing.assert_series_equal(frame["range_low"], expected["range_low"])


def test_csv_disarms_formulas_and_leaves_other_names_alone(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-2+3", " =x", "-3", 'a,b\n"c"', "x\ry"]
    write_folder(Document("D", "V", "no", [Table("t", "T", ["=a"], [[name] for name in names])]), tmp_path)
    with (tmp_path / "t.csv").open(newline="") as stream:
        assert [cell for (cell,) in csv.reader(stream)] == ["'=a", *("'" + name for name in names[:4]), *names[4:]]


@pytest.mark.parametrize(
    ("mean", "radius", "text"),
    [
        (0.12345, 0.0123, "0.123 ± 0.012"),
        (-0.0001, 0.5, "0.00 ± 0.50"),
        (0.3, 1e-8, "0.3000 ± 0.0001"),
        (0.3, 1e-17, "0.300 ± 0"),
        (1234567.0, 2.1e5, "(1.23 ± 0.21)e6"),
        (-3.21e-9, None, "-3.21e-9"),
        (np.inf, np.nan, "inf"),
    ],
)
def test_a_mean_ends_where_its_interval_does(mean, radius, text):
    assert Mean.of(mean, radius).text == text


def test_a_long_table_is_cut_everywhere_but_in_its_csv(tmp_path):
    document = Document("D", "V", "yes", [Table("policy", "P", ["s", "p"], [[s, 0.5] for s in range(20_000)])])
    write_folder(document, tmp_path)
    assert len(pd.read_csv(tmp_path / "policy.csv")) == 20_000
    for file in ("report.html", "report.md", "policy.tex"):
        text = (tmp_path / file).read_text()
        assert len(text) < 60_000 and f"first {ROWS} of 20,000 rows; all are in policy.csv" in text
    assert ".tables[" in fragment(document) and "<html" not in fragment(document)


def test_a_picture_is_valid_repeatable_and_leaves_matplotlib_as_it_was(folder):
    before, picture = dict(matplotlib.rcParams), render(Plot("lines", "", draw))
    assert picture.data == (folder / "lines.svg").read_bytes()
    assert ElementTree.fromstring(picture.data).tag.endswith("svg")
    assert dict(matplotlib.rcParams) == before


def test_logarithmic_ticks_are_not_raw_mathtext():
    figures = []
    render(Plot("lines", "", lambda figure: (figures.append(figure), draw(figure))))
    assert {"1", "10", "10⁴"} <= {label.get_text() for label in figures[0].axes[0].get_xticklabels()}


def test_a_dense_plot_becomes_pixels():
    points = np.random.default_rng(0).random((2, 5000))
    assert render(Plot("cloud", "", lambda figure: figure.subplots().scatter(*points))).file == "cloud.png"


def test_a_failure_leaves_the_old_files_whole(tmp_path):
    good = Document("D", "V", "yes", [Table("t", "T", ["a"], [[1]])])
    write_folder(good, tmp_path)
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(TypeError):
        write_folder(replace(good, sections=[Table("t", "T", ["a"], [[2], [object()]])]), tmp_path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before
    with pytest.raises(cmdp_lp.InputError, match="cannot write"):
        write_folder(good, tmp_path / "t.csv")


def test_the_hash_follows_the_problem_and_not_its_file(tmp_path):
    model = cmdp_lp.load("example:rover")
    cmdp_lp.save(model, tmp_path / "copy.json")
    assert model_hash(cmdp_lp.load(tmp_path / "copy.json")) == model_hash(model)
    limits = [bound.exact_limit + Fraction(1, 10**9) for bound in model.constraints]
    others = [
        model.with_problem(discount=0.5),
        model.with_limits(limits),
        model.with_problem(start=model.states[-1]),
    ]
    assert len({model_hash(each) for each in [model, *others]}) == 4


@needs_tex
@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}\usepackage{graphicx}"])
def test_the_latex_compiles(folder, preamble):
    log = compile_tables(folder, preamble)
    assert "Missing character" not in log
    text = (folder / "numbers.tex").read_text()
    assert text.isascii() and "U+" not in text and r"1.2{\times}10^{-9}" in text


@needs_tex
def test_latex_takes_any_characters_and_any_length(tmp_path):
    rng = np.random.default_rng(0)
    points = [*range(0x400), *range(0x1D00, 0x2300), 0xD800, 0x1F642]
    everything = ["".join(map(chr, points[start : start + 4])) for start in range(0, len(points), 4)]
    marks = list(SYMBOLS + "\\{}$&#^_~%[]*'-\u0302\u0304\u0301")
    mixed = ["".join(rng.choice(marks, 8)) for _ in range(300)]
    for name, texts in zip("abcd", [everything[:400], everything[400:], mixed, ["x" * 50_000, "$" * 700]]):
        table = Table(name, texts[-1], [texts[0]], [[text] for text in texts], note=texts[1])
        (tmp_path / f"{name}.tex").write_text(latex(table))
    assert "Float too large" not in compile_tables(tmp_path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_runs_nothing_and_shows_the_picture(folder, tmp_path):
    # Without the page's security policy, so that the probe runs, as would any name that had become a script.
    page = re.sub("<meta http-equiv.*>", "", (folder / "report.html").read_text())
    probe = "<script>onload = () => document.body.id = 'w' + document.images[0].naturalWidth</script>"
    (tmp_path / "page.html").write_text(page.replace("</body>", probe + "</body>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert '<body id="w720">' in dom and "<title>&lt;script&gt;" in dom
    assert Parsed(dom).cells[-2 * len(NAMES) :: 2] == NAMES
