"""Small models that break floating-point solvers, against their stored exact answers."""

import json
import math
from fractions import Fraction
from pathlib import Path

import pytest

import cmdp_lp

FOLDER = Path(__file__).parents[1] / "data" / "hard-cases"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def ranges(answer):
    return [(Fraction(low), math.inf if high is None else Fraction(high)) for low, high in answer["multipliers"]]


@pytest.mark.parametrize("method", ["auto", "lp", "decomposition", "cvxpy"])
@pytest.mark.parametrize("name", ANSWERS)
def test_every_method_gives_the_right_answer(name, method):
    answer, found = ANSWERS[name], cmdp_lp.solve(cmdp_lp.load(FOLDER / f"{name}.json"), method)
    assert found.status == answer["status"]
    zeta = answer["slater"] and pytest.approx(float(Fraction(answer["slater"])), rel=3e-8, abs=0)
    assert found.slater.value == zeta
    if found.status == "optimal":
        value = float(Fraction(answer["value"]))
        assert found.value == pytest.approx(value, rel=1e-9, abs=0)
        assert found.certificate.lower <= value <= found.certificate.upper
        assert found.certificate.feasibility_proved
        for price, (low, high) in zip(found.multipliers, ranges(answer), strict=True):
            assert low * (1 - 1e-6) <= price <= high * (1 + 1e-6)


@pytest.mark.parametrize("name", ANSWERS)
def test_the_exact_mode_gives_the_same_fractions(name):
    answer, found = ANSWERS[name], cmdp_lp.solve(cmdp_lp.load(FOLDER / f"{name}.json"), exact=True)
    printed = found.to_json(exact=True)
    for key in ("value", "slater"):
        assert (printed["exact"][key] and Fraction(printed["exact"][key])) == (
            answer[key] and Fraction(answer[key])
        )
    if found.status == "optimal":
        assert found.multiplier_ranges == [(float(low), float(high)) for low, high in ranges(answer)]
