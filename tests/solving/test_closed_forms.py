"""Models whose answers can be written down, and the inputs on which other solvers go wrong."""

import json
import math
from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pytest
from awkward import as_if_large
from pytest import approx
from written import from_rules

import cmdp_lp
from cmdp_lp import CMDP, InputError, UndecidedError


@pytest.fixture(params=["auto", "lp", "decomposition", "cvxpy", "exact"])
def solve(request):
    options = {"exact": True} if request.param == "exact" else {"method": request.param}
    return lambda model: cmdp_lp.solve(model, **options)


@pytest.fixture(params=["small", "as if large"])
def either_size(request):
    with nullcontext() if request.param == "small" else as_if_large():
        yield


def one_state(rewards, costs=None, limits=None, discount=0.5):
    """With discount 1/2 there are two pulls to share among the arms."""
    costs = None if costs is None else np.array(costs, float)[:, None]
    return CMDP.from_arrays(np.ones((1, len(rewards), 1)), [rewards], costs, limits, [1], discount)


def posed(rules, start, *constraints, discount=0.5):
    return from_rules(rules, discount=discount, initial={start: 1}).pose(constraints=constraints)


def test_the_whole_budget_goes_to_the_better_arm(solve):
    found = solve(one_state([3, 1], [[-1, 0]], [-4], 0.9))  # of 10 pulls, the budget buys 4
    assert (found.value, *found.multipliers, *found.constraint_values, found.slater.value) == approx(
        (18, 2, -4, 4)
    )
    assert np.asarray(found.policy) == approx(np.array([[0.4, 0.6]]))
    assert found.notes == ()


@pytest.mark.parametrize("reward", [1, 3, -1, -3, 7, 0])
def test_an_exact_optimum_lies_between_the_floats_of_its_certificate(reward):
    certificate = cmdp_lp.solve(one_state([reward], discount=0.3), exact=True).certificate
    value = Fraction(10 * reward, 7)
    assert certificate.lower <= value <= certificate.upper
    assert certificate.upper - certificate.lower == (0 if value == float(value) else math.ulp(float(value)))


def test_minimising_under_an_upper_limit_keeps_the_multiplier_positive(solve):
    rules = {("s", "fast"): ({"s": 1}, {"time": 1, "fuel": 3}), ("s", "slow"): ({"s": 1}, {"time": 5, "fuel": 1})}
    found = solve(from_rules(rules, discount=0.5, initial={"s": 1}).pose(minimize="time", constraints="fuel<=3"))
    assert (found.value, *found.multipliers, *found.constraint_values, found.slater.value) == approx((8, 2, 3, 1))
    assert found.certificate.lower <= 8 <= found.certificate.upper


@pytest.mark.parametrize(
    ("example", "value", "total_price", "zeta"),
    [
        ("gridworld", 1.6527218430, 0.1732303, 1.0572731808),
        ("stay-or-leave", 5, 10 / 9, 4.5),
        ("selfloop,constraints=3", 4.5, 4, 1.125),
        ("tradeoff,zeta=0.25,constraints=2", 0.9 / (4 * 0.1), 0.9 / (4 * 0.1) / 0.25, 0.25),
    ],
)
def test_the_examples_have_their_stated_answers(solve, example, value, total_price, zeta):
    found = solve(cmdp_lp.load(f"example:{example}"))
    assert (found.value, found.slater.value) == approx((value, zeta), abs=1e-9)
    assert found.multipliers.sum() == approx(total_price, abs=1e-7)


def test_exact_answers_come_from_the_numbers_as_typed():
    found = cmdp_lp.solve(one_state([1, 0], [[0, 0.3]], [0.1], 0.9), exact=True)
    assert found.to_json(exact=True)["exact"] == {
        "value": "29/3",
        "multipliers": ["10/3"],
        "slater": "29/10",
        "constraint_values": ["1/10"],
        "policy": [[0, 0, "29/30"], [0, 1, "1/30"]],
    }


def test_a_tiny_constraint_is_not_dropped(solve):
    found = solve(one_state([1, 0], [[0, 1e-10]], [1e-10]))
    assert (found.value, *found.multipliers, found.slater.value * 1e10) == approx((1, 1e10, 1))


@pytest.mark.parametrize("excess", ["5e-8", "1e-30"])
def test_a_limit_just_out_of_reach_is_infeasible(solve, excess):
    found = solve(one_state([1, 0], [[0, 1]], [1]).with_limits([2 + Fraction(excess)]))
    assert found.status == "infeasible"
    assert found.shortfall == approx(float(excess), rel=1e-7, abs=0)


def test_a_limit_on_the_edge_gives_the_least_multiplier(solve):
    found = solve(one_state([1, 0], [[0, 1]], [2]))
    assert (found.value, *found.multipliers, found.slater.value) == (0, 1, 0)
    assert found.multiplier_ranges == [(1, math.inf)]
    assert "any value 1 or more" in found.notes[0]
    assert found.to_json(ranges=True)["multiplier_ranges"] == [[1, None]]


def test_a_kink_gives_a_bounded_range(either_size):
    found = cmdp_lp.solve(one_state([4, 3, 0], [[0, 1, 2]], [2]))  # the middle arm alone meets the limit exactly
    assert (found.value, *found.multipliers, *found.multiplier_ranges[0]) == approx((6, 1, 1, 3))


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_of_two_copies_of_a_limit_the_cheaper_takes_the_price(either_size, order):
    found = cmdp_lp.solve(one_state([1, 0], [[0, 1], [0, 4]][order], [1, 4][order]))  # λ₁ + 4λ₂ = 1
    assert found.multipliers[order] == approx([0, 0.25])
    assert np.array(found.multiplier_ranges)[order] == approx(np.array([[0, 1], [0, 0.25]]))


def test_limits_that_are_reachable_only_alone_come_with_their_proof(solve):
    model = one_state([1, 1], [[1, 0], [0, 3]], [1.5, 4.5])
    found = solve(model)  # 3·V₁ + V₂ = 6 whatever the policy, and the limits ask for 9
    assert found.status == "infeasible"
    assert (*found.weights, found.shortfall, *found.feasible_limits) == approx((0.75, 0.25, 0.75, 0.75, 3.75))
    assert cmdp_lp.evaluate(model, found.slater.policy).margins == approx([-0.75, -0.75])
    printed = found.to_json()
    assert (printed["value"], printed["policy"], printed["slater"]) == (None, None, approx(-0.75))


def test_a_limit_that_does_nothing_is_noted(solve):
    found = solve(one_state([1, 0], [[1, 2]], [1]))
    assert (found.value, *found.multipliers) == (approx(2), 0)
    assert "does nothing" in found.notes[0]


def test_a_missing_action_is_never_taken(solve):
    rules = {
        ("stuck", "wait"): ({"stuck": 1}, {"reward": -1}),
        ("free", "wait"): ({"free": 1}, {}),
        ("free", "go"): ({"stuck": 1}, {}),
    }
    assert solve(posed(rules, "stuck")).value == approx(-2)


def test_states_that_are_unreachable_or_avoided_are_marked(solve):
    rules = {
        ("home", "stay"): ({"home": 1}, {"reward": 1}),
        ("home", "leave"): ({"road": 1}, {}),
        ("road", "stay"): ({"road": 1}, {}),
        ("island", "stay"): ({"island": 1}, {"reward": 1e30}),
    }
    found = solve(posed(rules, "home"))
    assert found.value == approx(2)
    assert sorted(found.unvisited) == ["island", "road"]
    assert np.asarray(found.policy).sum(axis=1) == approx(1)


@pytest.mark.parametrize(
    ("model", "value"),
    [
        (one_state([0, 0], [[0, 1]], [1]), 0),
        (one_state([1, 0], [[0, 1]], [0.25], discount=0), 0.75),
        (one_state([1, 2]), 4),
        (one_state([7]), 14),
        (one_state([1, 2], [[0, 0]], [0]), 4),
        (one_state([0.1 + 0.2, 0.3]), 0.6),
    ],
)
def test_models_with_something_missing_have_answers(solve, model, value):
    found = solve(model)
    assert found.value == approx(value)
    assert json.loads(json.dumps(found.to_json(ranges=True), allow_nan=False))["value"] == found.value


def test_tied_actions_are_settled_the_same_way_every_time(either_size):
    policies = [cmdp_lp.solve(one_state([0.1 + 0.2, 0.3, 0.3])).policy.rows() for _ in range(2)]
    assert policies[0] == policies[1] and len(policies[0]) == 1


def test_a_rare_failure_is_counted(either_size):
    rules = {
        ("up", "run"): ({"up": 1 - Fraction("5e-10"), "down": Fraction("5e-10")}, {"reward": 1}),
        ("up", "idle"): ({"up": 1}, {}),
        ("down", "idle"): ({"down": 1}, {"harm": 1}),
    }
    found = cmdp_lp.solve(posed(rules, "up", "harm<=2.25e-8", discount=0.9))
    # Each discounted step of running does harm 5e-10 · γ/(1 − γ).
    assert (found.value, *found.multipliers) == approx((5, 1 / 4.5e-9), rel=1e-8)


def test_a_hazard_too_far_off_for_floats_is_still_a_hazard():
    rules = {(state, "go"): ({state + 1: 1}, {"reward": 1}) for state in range(40)}
    rules[40, "go"] = {40: 1}, {"harm": 1}
    assert cmdp_lp.solve(posed(rules, "0", "harm<=0", discount=1e-9)).status == "infeasible"


def test_an_answer_beyond_the_range_of_floats_is_undecided():
    with pytest.raises(UndecidedError, match="range of floating point"):
        cmdp_lp.solve(one_state([1e100, 0], [[0, 1e-300]], [1e-300]))


def test_discount_one_refuses_an_endless_loop():
    rules = {("a", "go"): ({"b": 1}, {}), ("b", "spin"): ({"b": 1}, {"reward": 1}), ("b", "go"): ({"end": 1}, {})}
    with pytest.raises(InputError, match="state 'b' for ever"):
        cmdp_lp.solve(posed(rules, "a", discount=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "decompose"}, "'decomposition'"),
        ({"tolerance": 0}, "tolerance"),
        ({"time_limit": -1}, "time limit"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        cmdp_lp.solve(one_state([1]), **options)


@pytest.mark.parametrize(
    ("options", "value", "price"),
    [
        ({"discount": 0.99, "constraints": ["hole<=0.02"]}, 0.4043288988, 0.32916828),
        ({"discount": 0.99, "constraints": ["hole<=0"]}, 0.3746560471, 4.022287),
        ({"horizon": 100, "constraints": ["hole<=0.02"]}, 0.5821567348, None),
    ],
)
def test_frozen_lake(either_size, options, value, price):
    pytest.importorskip("gymnasium")
    found = cmdp_lp.solve(cmdp_lp.load("gym:FrozenLake8x8-v1", **options))
    assert found.value == approx(value, abs=1e-10)
    assert price is None or found.multipliers == approx([price], rel=1e-6)
    assert found.certificate.feasibility_proved
    # Both policies of the mixture are greedy at λ*, and acting on one alone breaks the limit.
    violations = [cmdp_lp.evaluate(found.model, policy).violation for _, policy in found.mixture]
    assert (max(violations) > 0) == (found.slater.value > 0)


def test_evaluate_bounds_its_error_for_a_mixture():
    model = one_state([0.1, 0.7], [[1, 0]], [1], discount=0.9)
    found = cmdp_lp.evaluate(model, [(0.25, np.array([[1, 0]])), (0.75, np.array([[0, 1]]))])
    assert (abs(np.r_[found.value, found.constraint_values] - [5.5, 2.5]) <= found.errors).all()
    assert found.errors.max() < 1e-12 and found.violation == approx(-1.5)
