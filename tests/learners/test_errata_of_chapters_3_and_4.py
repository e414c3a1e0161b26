"""Each fault that the errata list for the thesis's chapters 3 and 4, with the figures that they give."""

from pathlib import Path

import pytest

import cmdp_lp
import verify

MODELS = Path(__file__).parents[2] / "docs" / "errata"
SAMPLED = {"T": 1, "U": 1, "m": 10_000}


def rows(name, claim, parameters, algorithm="coin-betting", **problem):
    model, sampled = cmdp_lp.load(MODELS / f"{name}.json", **problem), "m" in parameters or claim == "lemma-4.2.9"
    options = {"known_model": not sampled, "repeats": 5 if "m" in parameters else 1, "parameters": parameters}
    return verify.verify(model, algorithm, claims=f"liu/{claim}", **options).rows


@pytest.mark.parametrize(
    ("name", "claim", "part", "parameters", "measured", "bound"),
    [
        ("two-arms", "theorem-3.0.1", "violation", {"T": 100}, 0.208, 0.0537),
        ("flat-feature", "theorem-3.0.1", "gap", {"T": 1, "U": 0.1, "policy0": "first"}, 10, 5.61),
        ("slack-arms", "theorem-3.0.1", "violation", {"T": 1}, 0, -0.375),
        ("two-arms", "primal-regret", None, {"T": 1000, "policy0": "first"}, 1488, 617),
        ("two-arms", "dual-regret", "λ = U", {"T": 1000, "dual": "printed"}, 1998, 350),
        ("slack-arms", "dual-range", None, {"T": 1}, -0.322, 0),
        ("one-arm", "lemma-3.2.1", "rollouts from γ¹", SAMPLED | {"H": 100}, 1, 0.136),
        ("one-arm", "lemma-3.2.1", "rollouts from γ⁰", SAMPLED | {"H": 10}, 3.49, 0.136),
        ("two-arms", "theorem-3.2.2", "violation", {"T": 10_000, "dual": "printed"}, 0.5, 0.34),
        ("two-arms", "theorem-3.2.2", "violation", {"T": 100_000}, 0.139, 0.116),
    ],
)
def test_the_printed_statement_fails_and_its_correction_does_not(name, claim, part, parameters, measured, bound):
    found = rows(name, claim, parameters)
    (printed,) = (row for row in found if row.variant == "printed" and row.part == part)
    assert printed.verdict == "violated" and printed.known_false
    assert (printed.measured.low, printed.bound) == pytest.approx((measured, bound), rel=0.01)
    expected = "not-applicable" if "dual" in parameters else "holds"  # the correction is to the algorithm
    assert {row.verdict for row in found if row.variant == "corrected"} == {expected}


def test_lemma_3_2_1_needs_a_coreset_that_spans():
    *_, printed, corrected = rows("slack-arms", "lemma-3.2.1", {"T": 1}, discount=0.9)
    assert (printed.part, printed.verdict, corrected.verdict) == ("a coreset of one pair", "violated", "holds")
    assert (printed.measured.low, printed.bound) == pytest.approx((4.5, 0))


def test_theorem_4_2_1s_step_size_gives_linear_regret():
    printed, repaired = (
        [
            row
            for row in rows("slack-arms", "theorem-4.2.1", {"T": 4000, "constants": name}, "opdop", horizon=1)
            if row.part == "regret"
        ]
        for name in ("printed", "theory")
    )
    assert (printed[0].verdict, repaired[1].verdict) == ("violated", "holds")
    figures = printed[0].measured.low, printed[0].bound, repaired[1].measured.low
    assert figures == pytest.approx((1699, 800, 88.9), rel=0.01)


def test_theorem_4_2_1s_constant_grows_as_the_margin_shrinks():
    needed = []
    for n in (4, 8, 16):
        problem = {"horizon": 1, "constraints": [f"c{n}>=1/{n}"]}
        found = rows("thin-margins", "theorem-4.2.1", {"T": n**4, "constants": "theory"}, "opdop", **problem)
        needed += [row.measured.low for row in found if row.part == "C′"]
        assert {row.verdict for row in found if row.variant == "corrected"} == {"holds"}
    assert needed == pytest.approx([0.318, 0.371, 0.555], rel=0.01)


def test_lemma_4_2_9_does_not_apply_to_opdops_features():
    found = {
        row.part: row
        for row in rows("one-arm", "lemma-4.2.9", {"T": 1, "constants": "theory"}, "opdop", horizon=10)
    }
    upper = found["kernel: upper"]
    assert (upper.verdict, found["kernel: upper, capped"].verdict) == ("not-applicable", "holds")
    assert (upper.measured.low, upper.bound) == pytest.approx((81, 8.81), rel=0.01)
