"""`conditions`: the premises of the theorems, with no run."""

import itertools
import json
import math
from pathlib import Path

import pytest
from models import bandit

import cmdp_lp
import primal_dual
import verify
from verify.cli import main

ROVER = cmdp_lp.load("example:rover")
ONE_LIMIT = bandit([1, 0], [[0, 1]], [1], 0.5)  # h = 2, ζ* = 1 and λ* = 1
RECIPES = ["paper", "paper-statement", "thesis", "corrected"]
CRITERIA = Path(__file__).parents[1] / "data" / "criteria"


@pytest.fixture
def no_runs(monkeypatch):
    monkeypatch.setattr(primal_dual.Run, "__init__", lambda *_, **__: pytest.fail("a learner was run"))


def test_theorem_3_on_the_rover(no_runs, capsys):
    assert main(["conditions", "example:rover", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    epsilon = 0.1
    assert result["parameters"]["U"] == pytest.approx(16 * 10 / epsilon)
    assert result["parameters"]["T"] == pytest.approx(32768 * 4 * (10 / epsilon) ** 4)
    keys = ["claim", "condition", "measured", "relation", "bound", "met"]
    assert all(list(each) == keys for each in result["conditions"])
    feasible, *others = (each for each in result["conditions"] if each["claim"] == "buckley/theorem-3")
    assert (feasible["measured"], feasible["relation"], feasible["bound"]) == (pytest.approx(3), ">=", 0)
    assert [each["met"] for each in others] == [True] * 8
    (of_a_run,) = (each for each in result["conditions"] if each["claim"] == "buckley/lemma-7")
    assert (of_a_run["measured"], of_a_run["met"]) == (None, None)
    assert of_a_run["bound"] == pytest.approx(3 * epsilon / 16)


@pytest.mark.parametrize(("setting", "recipe"), list(itertools.product(["relaxed", "strict"], RECIPES)))
def test_it_says_what_a_run_then_finds(setting, recipe):
    arguments = {"setting": setting, "recipe": recipe, "epsilon": 0.5, "parameters": {"max_steps": 200}}
    found = verify.conditions(ONE_LIMIT, **arguments)
    ids = {each["claim"] for each in found.to_json()["conditions"]} - {"buckley/theorem-1", "liu/theorem-2.0.1"}
    report = verify.verify(ONE_LIMIT, **arguments, claims=sorted(ids)).to_json()
    assert found.outcome == "yes" and found.parameters == report["parameters"]
    measured = {(each["claim"], each["condition"]): each for row in report["claims"] for each in row["premises"]}
    for each in found.to_json()["conditions"]:
        if each["met"] is not None and each["claim"] in ids:
            later = measured[each["claim"], each["condition"].removesuffix(" (corrected)")]
            assert (later["met"], later["bound"]) == (each["met"], pytest.approx(each["bound"], rel=1e-2))


@pytest.mark.parametrize(
    ("model", "arguments", "condition"),
    [
        (bandit([1, 0], [[0, 1]], [1.5]), {}, "feasible"),
        (bandit([1, 0], [[0, 1]], [1]), {"setting": "strict"}, "ζ > 0"),
        (ROVER, {"epsilon": 11}, "ε ≤"),
        (ROVER, {"parameters": {"N": 1000}}, "N is"),
        (ROVER, {"parameters": {"T": 1000}}, "T is"),
        (ROVER, {"parameters": {"eta": 0.1}}, "η is"),
        (ROVER, {"setting": "strict", "parameters": {"zeta": 3.1}}, "the ζ used"),
        (ROVER, {"recipe": "thesis"}, "one constraint"),
        (ROVER.with_problem(horizon=5, constraints=[]), {}, "a kind that the learner takes"),
        (ONE_LIMIT, {"algorithm": "npg-pd"}, "the model is known"),
        (ONE_LIMIT, {"algorithm": "npg-pd", "known_model": True, "parameters": {"eta2": 1}}, "η₂"),
        (ONE_LIMIT, {"algorithm": "coin-betting", "parameters": {"U": 1}}, "2λ* ≤ U"),
        (bandit([1, 0], [[0, 1]], [1]), {"algorithm": "coin-betting"}, "Slater constant is positive"),
    ],
)
def test_a_failed_condition_of_the_guarantee_is_named(no_runs, model, arguments, condition):
    found = verify.conditions(model, **arguments)
    assert found.outcome == "no"
    assert any(condition in text for text in found.conditions.query("met == False")["condition"])


def test_one_sample_too_few_is_noticed(no_runs):
    wanted = verify.conditions(ROVER).parameters["N"]
    assert [verify.conditions(ROVER, parameters={"N": wanted + more}).outcome for more in (-1, 0)] == ["no", "yes"]


def test_an_iterative_learners_parameters_are_its_theorems(no_runs):
    found = verify.conditions(ONE_LIMIT, "npg-pd", known_model=True, parameters={"T": 400})
    assert found.parameters == pytest.approx({"T": 400, "U": 4, "eta1": 2 * math.log(2), "eta2": 0.05})
    assert found.outcome == "yes"


def test_a_claim_of_ones_own(no_runs):
    @primal_dual.learner()
    def mine(simulator, rng, *, step=0.5):
        yield

    def declared(case):
        yield verify.Premise.comparing("step ≤ 1/4", case.parameters["step"], "<=", 0.25)
        yield verify.Premise.comparing("λ_t ≤ 2", case.after_run(lambda: case.iterates.multipliers.max()), "<=", 2)

    @verify.claim("mine/of-the-model", "A sentence.")
    def of_the_model(case):
        return verify.Finding(0, "<=", 1, premises=[verify.Premise("ζ > 2", case.optimum.slater.value > 2)])

    of_a_run = verify.claim("mine/of-a-run", "A sentence.")(lambda case: verify.Finding(case.run.queries, "<=", 1))
    promise = verify.claim("mine/promise", "A sentence.", guarantee=True, conditions=declared)(lambda case: None)
    found = verify.conditions(ONE_LIMIT, mine, claims=[of_the_model, of_a_run, promise])
    assert [each["met"] for each in found.to_json()["conditions"]] == [False, None, False, None]
    assert found.outcome == "no"
    assert (
        verify.conditions(ONE_LIMIT, mine, parameters={"step": 0.2}, claims=[of_the_model, promise]).outcome
        == "yes"
    )


@pytest.mark.parametrize(
    ("name", "problem", "optimum"),
    [
        ("free-loop.csv", {"discount": 1, "start": "desk", "constraints": ["spend<=1"]}, 2.5),
        ("kiln.csv", {"average": True, "start": "kiln", "constraints": ["smoke<=0.5"]}, 2),
    ],
)
def test_claims_about_the_optimum_need_no_learner(no_runs, name, problem, optimum):
    model = cmdp_lp.load(CRITERIA / name, **problem)
    duality, slackness = verify.verify(
        model, claims=["buckley/strong-duality", "buckley/complementary-slackness"]
    ).rows
    assert (duality.verdict, slackness.verdict, duality.bound) == ("holds", "holds", pytest.approx(optimum))
    of_a_run = verify.claim("mine", "A sentence.")(lambda case: verify.Finding(case.run.queries, "<=", 1))
    with pytest.raises(cmdp_lp.InputError, match="model-based"):
        verify.verify(model, claims=[of_a_run])
