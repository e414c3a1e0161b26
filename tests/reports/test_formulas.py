"""Statements are TeX. A page typesets them offline, and the other formats get a line that means the same."""

import pytest

import verify


def stated(text):
    verify.claim("mine/stated", text, typeset=True)(lambda case: None)
    return verify.list_claims("mine/stated")


@pytest.mark.parametrize(
    ("tex", "line"),
    [
        (r"a + \frac{bc}{d + e} - f", "a + bc/(d + e) − f"),
        (r"\frac{a - b}{2}", "(a − b)/2"),
        (r"\frac{1}{2n}", "1/(2n)"),
        (r"\sqrt{n}x + \sqrt{nx}", "√n x + √(nx)"),
        (r"\hat{V}_{r_p}^{\pi^*} \le \|\lambda\|_1", "V̂_{r_p}^{π*} ≤ ‖λ‖₁"),
        (r"-x_{t+1}^2", "−x_{t+1}²"),
        (r"√(1/N)", "√(1/N)"),  # what is not TeX stays as it was written
    ],
)
def test_a_formula_keeps_its_meaning_as_text(tex, line):
    assert stated(f"${tex}$").to_json()["claims"][0]["statement"] == line


@pytest.mark.parametrize("tex", [r"\text{<script>}", r"\href{<script>}{x}", "<script>"])
def test_a_formula_cannot_add_markup(tex):
    assert "<script" not in stated(f"${tex}$")._repr_html_()


def test_the_page_sets_every_statement_and_carries_its_font(tmp_path):
    verify.list_claims().save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<mfrac>" in page and "data:font/woff" in page
    assert "\\" not in page.partition("</style>")[2]
