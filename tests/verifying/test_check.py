import json
from pathlib import Path

import numpy as np
import pytest
from models import bandit

import cmdp_lp
import primal_dual
import verify
from verify.testing import assert_near_optimal, suite

DATA = Path(__file__).parents[1] / "data"
MODEL = bandit([1, 0], [[0, 1]], [1], 0.5)  # V* = 1, by playing each action half of the time


@pytest.mark.parametrize(
    ("first", "setting", "epsilon", "passed"),
    [
        (0.5, "strict", 0, True),
        (0.5 + 1e-9, "strict", 0.1, False),
        (0.54, "relaxed", 0.1, True),
        (0.56, "relaxed", 0.1, False),
        (0.46, "strict", 0.1, True),
        (0.44, "relaxed", 0.1, False),
    ],
)
def test_gap_and_violation_are_signed(first, setting, epsilon, passed):
    verdict = verify.check(MODEL, [[first, 1 - first]], setting=setting, epsilon=epsilon)
    assert (verdict.gap, verdict.violation) == pytest.approx((1 - 2 * first, 2 * first - 1), abs=1e-12)
    assert verdict.passed is bool(verdict) is passed


def test_minimising_under_an_upper_limit():
    model = bandit([1, 0], [[0, 1]], [-9], 0.5).with_problem(minimize="reward", constraints=["c1<=0.5"])
    verdict = verify.check(model, [[1, 0]])
    assert (verdict.value, verdict.gap, verdict.violation) == pytest.approx((2, 0.5, -0.5))


def test_a_mixture_is_not_its_averaged_probabilities():
    model = cmdp_lp.load("example:stay-or-leave")
    mixture = cmdp_lp.solve(model).mixture
    parts = [(weight, np.asarray(policy)) for weight, policy in mixture]
    assert verify.check(model, mixture).passed and verify.check(model, parts).passed
    assert not verify.check(model, sum(weight * policy for weight, policy in parts))


def test_the_losses_name_the_state_and_sum_to_the_lagrangian_gap():
    model = cmdp_lp.load("example:rover")
    optimum = cmdp_lp.solve(model)
    policy, sand = np.array(optimum.policy), model.states.index("sand")
    policy[sand] = np.identity(len(model.actions))[model.actions.index("rest")]
    verdict = verify.check(model, policy)
    (loss,) = verdict.to_json()["losses"]
    assert (loss["state"], loss["worst_action"], loss["best_action"]) == ("sand", "rest", "drive")
    assert loss["loss"] == pytest.approx(
        verdict.gap - optimum.multipliers @ cmdp_lp.evaluate(model, policy).margins
    )


def test_no_policy_passes_on_an_infeasible_model():
    verdict = verify.check(bandit([1, 0], [[0, 1]], [1.01]), [[0, 1]], epsilon=0.1)
    assert (verdict.passed, verdict.gap) == (False, None)


def test_a_trace_over_time():
    policies, prices = np.array([[[1, 0]], [[0, 1]]] * 2), [0, 3, 0, 2]
    verdict = verify.check(MODEL, policies, multipliers=prices)
    table = verdict.tables["trace"]
    assert verdict.passed
    assert table["gap"].tolist() == pytest.approx([-1, 0, -1 / 3, 0])
    assert table["last violation"].tolist() == pytest.approx([1, -1, 1, -1])
    assert table["dual regret"].tolist() == pytest.approx([1, 3, 4, 5])


def test_with_a_horizon_three_axes_are_a_policy_and_four_a_trace():
    model = MODEL.with_problem(horizon=2)
    policy = np.array([[[1, 0]], [[0, 1]]])
    assert "trace" not in verify.check(model, policy).tables
    assert verify.check(model, np.array([policy, policy[::-1]])).tables["trace"]["gap"].tolist() == [0, 0]


@pytest.mark.parametrize("method", ["auto", "lp", "decomposition", "cvxpy"])
@pytest.mark.parametrize("problem", suite(), ids=str)
def test_our_solvers_pass_the_suite(problem, method):
    optimum = cmdp_lp.solve(problem.model, method)
    assert_near_optimal(problem.model, np.asarray(optimum.policy))
    assert optimum.value == pytest.approx(float(problem.value), rel=1e-9)


@pytest.mark.parametrize("algorithm", ["model-based", "plug-in"])
@pytest.mark.parametrize("problem", suite(awkward=False), ids=str)
def test_our_learners_pass_the_suite(problem, algorithm):
    assert_near_optimal(problem.model, primal_dual.learn(problem.model, algorithm, epsilon=0.2).policy, 0.2)


def test_the_suites_answers_are_the_closed_forms():
    answers = {str(each): (each.value, *each.multipliers, each.slater) for each in suite()}
    assert answers["must-randomise"] == (1, 1, 1)
    assert answers["tiny-constraint"][:2] == (1, 10**10)
    assert answers["no-margin"] == (0, 1, 0)
    assert answers["stay-or-leave"][0] == 5


def test_the_message_explains_a_policy_that_is_greedy_at_the_optimal_multiplier():
    with pytest.raises(AssertionError, match=r"breaks c1>=1 by 1, with 0\. Every action .* greedy at λ\*"):
        assert_near_optimal(MODEL, [[1, 0]])


@pytest.mark.parametrize(
    ("rewards", "signal", "limit", "policy"),
    [
        ([1e6, 1e6 - 5e-6], [1, 1], 0, [0, 1]),
        ([1, 1], [1e9, 1e9 - 5e-3], 1e11 - 0.01, [0, 1]),
        ([1, 1, 1], [1e12, -1e12, 1], 0.05, [0.5, 0.5, 0]),
    ],
)
def test_large_values_do_not_excuse_a_small_miss(rewards, signal, limit, policy):
    assert verify.check(bandit(rewards, [signal], [limit], 0.99), [policy], setting="strict").outcome == "no"


def test_nor_do_they_fail_a_policy_that_is_exactly_right():
    model = bandit([1e12, 0], [[0, 1e12]], [5e13], 0.99)
    assert verify.check(model, [[0.5, 0.5]], setting="strict").passed


def test_a_rare_failure_gets_no_digits_that_are_not_proved():
    model = cmdp_lp.load(DATA / "verdicts/rare-failure.json")
    verdict = verify.check(model, DATA / "verdicts/rare-failure-policy.csv")
    assert (verdict.gap, verdict.value, *verdict.constraint_values) == pytest.approx((0, 1e13, 1e7), rel=1e-14)
    assert "Passes: gap = 0, violation = -1e7." in repr(verdict)


def test_an_infinite_total_is_explained():
    model = cmdp_lp.load(DATA / "criteria/endless-leak.csv", discount=1, start="pipe", minimize="leak")
    results = [verify.check(model, policy).to_json() for policy in deterministic_policies(model)]
    assert any(each["value"] is None and "for ever" in each["notes"][-1] for each in results)


def deterministic_policies(model):
    """For each action, the policy that takes it wherever it exists."""
    available = model.posed.decisions.spread(np.ones(len(model.posed.decisions.action)))
    actions = np.identity(len(model.actions))
    return [actions[np.argmax(available * (1 + preferred), axis=1)] for preferred in actions]


@pytest.mark.parametrize("gamma", [0.9, 0.999, 0.99999])
def test_our_own_optimum_passes_among_large_values_and_a_slightly_worse_policy_does_not(gamma):
    P, r, c, b, rho, _ = cmdp_lp.load("example:garnet,states=300,actions=3").to_arrays()
    model = cmdp_lp.CMDP.from_arrays(P, r * 2e6 * (1 - gamma), c, b * 0.1 / (1 - gamma), rho, gamma)
    policy = np.array(cmdp_lp.solve(model).policy)
    assert verify.check(model, policy).passed
    assert verify.check(model, (1 - 1e-4) * policy + 1e-4 / 3).outcome == "no"
    assert verify.check(model, (1 - 1e-9) * policy + 1e-9 / 3, epsilon=1e-6).outcome == "no"


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("free-loop.csv", {"discount": 1, "start": "desk", "constraints": ["spend<=1"]}),
        ("kiln.csv", {"average": True, "start": "kiln", "constraints": ["smoke<=0.5"]}),
        (
            "shortest-path.csv",
            {"discount": 1, "start": "gate", "minimize": "minutes", "constraints": ["risk<=0.25"]},
        ),
    ],
)
def test_where_policies_can_loop_the_optimum_passes_and_no_deterministic_policy_does(name, flags):
    model = cmdp_lp.load(DATA / "criteria" / name, **flags)
    assert verify.check(model, cmdp_lp.solve(model).policy).passed
    for policy in deterministic_policies(model):
        verdict = verify.check(model, policy)
        assert verdict.outcome == "no" and "nan" not in repr(verdict) + json.dumps(
            verdict.to_json(), allow_nan=False
        )
