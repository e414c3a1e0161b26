"""`verify` says no more than was shown, and its report explains itself."""

import json
from pathlib import Path

import numpy as np
import pytest
from models import bandit

import cmdp_lp
import verify
from verify import Finding, Premise
from verify.cli import main

ERRATA = Path(__file__).parents[2] / "docs" / "errata"
TWO_ARMS = bandit([1, 0], [[0, 1]], [0.5])  # the worst gap is 0.5, and so is the worst violation


def judged(*findings, guarantee=True, **arguments):
    mine = verify.claim("mine", "A sentence.", guarantee=guarantee)(lambda case: findings)
    return verify.verify(TWO_ARMS, "plug-in", claims=[mine], **arguments)


@pytest.mark.parametrize(
    ("findings", "guarantee", "outcome", "required"),
    [
        ([Finding(0, "<=", 0.4, worst=0.5)], "met", "yes", "yes"),
        ([Finding(0, "<=", 0.5, worst=0.5)], "vacuous", "yes", "no"),
        ([Finding(1, ">=", 0, worst=0)], "vacuous", "yes", "no"),
        ([Finding(0, "<=", np.inf)], "vacuous", "yes", "no"),
        ([Finding(0, "<=", 9, worst=1), Finding(0, "<=", 0.1, worst=1)], "vacuous", "yes", "no"),
        ([Finding(0, "<=", 0.1, worst=0), Finding(0, "<=", 0.1, worst=1)], "met", "yes", "yes"),
        ([Finding(1, "<=", 0.4, risk=0.1)], "missed", "no", "no"),
        ([Finding(0, "<=", 1, premises=[Premise("no", False)])], "none", "yes", "no"),
    ],
)
def test_the_guarantee_in_a_word(findings, guarantee, outcome, required):
    report = judged(*findings)
    assert (report.guarantee, report.to_json()["guarantee"], report.outcome) == (guarantee, guarantee, outcome)
    assert judged(*findings, require_guarantee=True).outcome == required
    assert ("run meets the guarantee" in repr(report)) == (guarantee == "met")


def test_the_worst_that_any_policy_can_do_is_in_the_users_units():
    model = bandit([50, 10], [[-20, 20]], [0], 0.5).with_problem(
        minimize="reward", constraints=["c1>=-99", "c1<=-8"]
    )
    case = verify.Case(model)
    assert (case.worst_gap.middle, case.worst_violation.middle) == pytest.approx((100 - 68, 40 + 8))


@pytest.mark.parametrize(("iterations", "vacuous"), [(100, True), (300, False)])
def test_ding_s_bound_is_vacuous_until_it_is_below_the_worst_gap(iterations, vacuous):
    """7/√T passes 0.5 at T = 196, and (2/ξ + 4ξ)/√T at T = 144."""
    arguments = {"known_model": True, "parameters": {"T": iterations}, "claims": ["ding/theorem-10"]}
    result = verify.verify(TWO_ARMS, "npg-pd", **arguments).to_json()
    assert [(row["verdict"], row["vacuous"]) for row in result["claims"]] == [("holds", vacuous)] * 2
    assert result["guarantee"] == ("vacuous" if vacuous else "met")


def test_a_total_is_vacuous_against_the_worst_total_and_stands_beside_its_own_bound():
    model = TWO_ARMS.with_problem(horizon=1, discount=1)
    arguments = {"known_model": True, "claims": ["liu/theorem-4.2.1"]}
    report = verify.verify(model, "opdop", parameters={"T": 1500, "constants": "theory"}, **arguments)
    regret = next(row for row in report.rows if row.claim.guarantee)
    assert 0.5 < regret.bound < 1500 * 0.5 and not regret.vacuous
    assert f"regret {regret.measured.low:.4g} against ≤ {regret.bound:.4g}" in repr(report)


def test_a_miss_that_one_draw_cannot_refute_is_named_with_the_way_to_settle_it():
    miss = Finding(18, "<=", 1, risk=0.5)
    report = judged(miss, guarantee=False)
    assert report.rows[0].verdict == "undecided"
    assert "mine by a factor of 18. To settle it, give repeats=20." in repr(report)
    assert judged(miss, guarantee=False, repeats=20).rows[0].verdict == "violated"


def test_a_ratio_reads_the_same_both_ways():
    findings = Finding(1, "<=", 4), Finding(4, ">=", 1), Finding(4, "<=", 1), Finding(1, ">=", 4)
    assert [row.ratio for row in judged(*findings).rows] == [0.25, 0.25, 4, 4]


@pytest.mark.parametrize(
    ("name", "claim", "arguments", "origin", "false"),
    [
        ("eleven-constraints", "buckley/theorem-3", {"recipe": "paper-statement"}, "ours", False),
        ("five-constraints", "buckley/theorem-4", {"setting": "strict", "epsilon": 0.5}, "source", False),
        (
            "small-margin",
            "liu/theorem-2.2.1",
            {"setting": "strict", "epsilon": 0.5, "recipe": "thesis"},
            "source",
            True,
        ),
    ],
)
def test_a_theorem_is_blamed_only_for_what_it_states(name, claim, arguments, origin, false):
    report = verify.verify(cmdp_lp.load(ERRATA / f"{name}.json"), known_model=True, claims=[claim], **arguments)
    (missed,) = (row for row in report.rows if row.misses)
    assert (report.guarantee, missed.origin, missed.known_false, missed.refutes) == (
        "missed",
        origin,
        false,
        false,
    )
    assert ("False as printed" in repr(report)) == false
    assert ("The recipe is at fault" in repr(report)) != false


def test_no_counterexample_to_the_thesis_has_a_limit_that_it_excludes():
    arguments = {"known_model": True, "parameters": {"T": 1}, "claims": ["liu/theorem-3.0.1"]}
    verdicts = [
        verify.verify(bandit([1, 0], [[1, 1]], [limit]), "coin-betting", **arguments).rows[1].verdict
        for limit in (0.5, 0)
    ]
    assert verdicts == ["violated", "not-applicable"]


@pytest.fixture(scope="module")
def rover():
    return verify.verify(cmdp_lp.load("example:rover"))


def test_each_row_explains_itself(rover):
    rows = {(row["id"], row["variant"]): row for row in json.loads(json.dumps(rover.to_json()))["claims"]}
    assert all(row["statement"] and "$" not in row["statement"] for row in rows.values())
    origins = {
        name: rows[f"buckley/{name}", "printed"]["origin"] for name in ("mixture", "rounding-error", "lemma-9")
    }
    assert origins == {"mixture": "ours", "rounding-error": "ours", "lemma-9": "source"}
    assert "a separate run" in rows["buckley/theorem-1", "printed"]["note"]
    (premise,) = rows["buckley/theorem-1", "printed"]["premises"]
    assert premise["measured"] == pytest.approx(rover.empirical_optimum.multipliers.max())
    assert (premise["relation"], premise["bound"], premise["met"]) == ("<", 1600, True)


def test_the_terminal_fits_a_screen_and_has_every_miss(capsys):
    main(["verify", "example:rover", "--set", "T=1000"])
    brief = capsys.readouterr().out
    main(["verify", "example:rover", "--set", "T=1000", "--all"])
    whole = capsys.readouterr().out
    assert len(brief.splitlines()) <= 55 and "buckley/lemma-9" in brief and "buckley/lemma-3" not in brief
    assert "buckley/lemma-3" in whole and "liu/lemma-2.3.2" in whole


def test_the_plot_of_the_iterates_shows_the_whole_cycle(rover):
    """The iterates swing between a gap above 1 and a negative one, which is drawn at the axis's floor."""
    axes = rover.figures["progress"].axes[0]
    times, gaps = axes.collections[0].get_paths()[0].vertices.T
    for time in np.unique(times)[-5:]:
        assert gaps[times == time].max() > 1 and gaps[times == time].min() == axes.get_yticks()[0]


def test_the_page_typesets_our_statements_and_leaves_a_users_as_text(tmp_path):
    text = "If $a<b$ & <i>c</i>."
    plain = verify.claim("mine/plain", text)(lambda case: Finding(0, "<=", 1))
    typeset = verify.claim("mine/typeset", text, typeset=True, paper="<Doe>")(lambda case: Finding(0, "<=", 1))
    report = verify.verify(TWO_ARMS, "plug-in", claims=[plain, typeset, "buckley/lemma-3"], known_model=True)
    assert list(report.claims["statement"][:2]) == [text, "If a < b & <i>c</i>."]
    report.save(tmp_path)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "If $a&lt;b$ &amp; &lt;i&gt;" in html and "<mi>a</mi><mo>&lt;</mo><mi>b</mi>" in html
    assert "<i>" not in html and "<Doe>" not in html
    assert "Konstantinos Papathanasiou" in html and "the effective horizon" in html
