"""The rules by which a proposal is accepted, mostly on one state with two pulls.

Work pays 3 and rest gives health 1. With health ≥ 1 the optimum is 3, at a price of 3, and the Slater
constant is 1.
"""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import cmdp_lp
from cmdp_lp import CMDP
from cmdp_lp.certificates.flat import ChainBounds
from cmdp_lp.linalg.chains import Chains
from cmdp_lp.planning.planner import Planner
from cmdp_lp.progress import Deadline
from cmdp_lp.solvers.candidate import Candidate, MethodFailedError
from cmdp_lp.solvers.decomposition import Decomposition
from cmdp_lp.solvers.judgement import judge_margin, judge_optimum

MODEL = cmdp_lp.load("example:garnet")
UNIFORM = 1 / np.diff(MODEL.posed.form.problem.first_pair)[MODEL.posed.form.problem.pair_state]


def bounds_of(model):
    return ChainBounds(Chains(model.posed.form.problem))


def two_pulls(limits=(1,), rewards=(3, 0), costs=((0, 1),)):
    costs = np.array(costs, float)[:, None]
    return bounds_of(CMDP.from_arrays(np.ones((1, len(rewards), 1)), [rewards], costs, limits, [1], 0.5))


def proposal(health, weights=(1, 3), potential=6):
    return Candidate(
        np.array([1 - health / 2, health / 2]), np.array(weights, float), np.array([potential], float)
    )


def judged(candidate, interior=2.0, model=None, tolerance=1e-3):
    return judge_optimum(model or two_pulls(), candidate, tolerance, lambda: proposal(interior))


def test_a_feasible_policy_is_accepted_up_to_the_tolerance():
    near, far = judged(proposal(1.0009)), judged(proposal(1.0011))
    assert (near.accepted, near.proved, far.accepted, far.proved) == (True, True, False, False)
    assert (near.lower, near.upper) == approx((2.9973, 3), rel=1e-12)


def test_prices_are_accepted_up_to_the_tolerance():
    near, far = (judged(proposal(1.0001, (1, 3 + more), 6 + 2 * more)) for more in (0.0026, 0.0028))
    assert near.proved and near.upper == approx(3.0026, rel=1e-12) and not far.accepted


def test_a_violation_is_paid_for_at_its_price():
    near, far = judged(proposal(0.9991)), judged(proposal(0.9989))
    assert near.proved and not far.accepted
    assert (near.lower, near.upper) == approx((3, 3), rel=1e-12) and near.lower <= 3 <= near.upper


def test_a_violation_must_be_small_even_if_it_is_free():
    near, far = (judged(proposal(health, (1, 0)), model=two_pulls(rewards=(3, 3))) for health in (0.9981, 0.9979))
    assert near.proved and not far.accepted and far.lower == -np.inf


def test_feasibility_is_proved_only_by_a_policy_with_room():
    for interior in (0.5, 0.9999, 1.0):
        found = judged(proposal(0.9995), interior)
        assert found.accepted and not found.proved and found.lower <= found.upper


def test_room_that_costs_too_much_proves_nothing_about_the_value():
    model = two_pulls(rewards=(3, 0, -100), costs=((0, 1, 1),))
    candidate = replace(proposal(0.9995), policy=np.append(proposal(0.9995).policy, 0))
    found = judge_optimum(model, candidate, 1e-3, lambda: replace(candidate, policy=np.array([0.0, 0, 1])))
    assert found.accepted and not found.proved
    assert found.lower == approx(3.0015 - 0.0005 / 1.0005 * 203.0015, rel=1e-12)


def test_the_constraint_that_needs_most_room_sets_the_share():
    model = two_pulls((1, 0.9996), costs=((0, 1), (0, 1)))
    assert judged(proposal(0.9995, (1, 3, 0)), model=model).lower == approx(3, rel=1e-12)


def test_rounding_alone_proves_no_feasibility():
    found = judged(proposal(2.0, (1, 0), 6), model=two_pulls((2,), rewards=(3, 3)))
    assert found.accepted and not found.proved


@pytest.mark.parametrize(
    "candidate",
    [
        proposal(-0.5),
        proposal(1, (0.5, 1.5), 3),
        proposal(1, (1, -1)),
        proposal(1, (1, np.inf)),
        proposal(1, potential=np.nan),
    ],
)
def test_malformed_proposals_are_thrown_out(candidate):
    with pytest.raises(MethodFailedError):
        judged(candidate)


def test_the_slater_constant_is_bounded_from_both_sides():
    near, far = (judge_margin(two_pulls(), proposal(health, (0, 5), 10), 1e-3) for health in (1.9971, 1.9969))
    assert (near.lower, near.upper) == approx((0.9971, 1), rel=1e-12) and near.upper >= 1
    assert near.proved and not far.accepted and not far.proved


@pytest.mark.parametrize(
    ("limit", "proved"), [(1.96, True), (1.97, False), (2, False), (2.03, False), (2.04, True)]
)
def test_a_small_slater_constant_needs_its_own_digits(limit, proved):
    found = judge_margin(two_pulls((limit,)), proposal(1.999, (0, 1), 2), 1e-3)
    assert found.accepted and found.proved == proved


def test_a_loose_tolerance_does_not_blur_the_sign_of_the_slater_constant():
    found = judge_margin(two_pulls((1.95,)), proposal(1.9, (0, 1), 2), 0.1)
    assert found.accepted and not found.proved and found.lower < 0 < found.upper


def with_errors(monkeypatch, *errors):
    """As if each value were known only to within these."""
    honest = ChainBounds.policy_values
    monkeypatch.setattr(
        ChainBounds, "policy_values", lambda *args: replace(honest(*args), errors=np.array(errors))
    )


def test_the_error_of_the_value_counts_on_both_sides(monkeypatch):
    with_errors(monkeypatch, 0.0014, 0)
    found = judged(proposal(1 + 1e-9))
    assert found.proved and found.lower == approx(3 - 0.0014)
    with_errors(monkeypatch, 0.0016, 0)
    assert not judged(proposal(1 + 1e-9)).accepted


def test_the_errors_count_against_feasibility_and_against_the_policy_with_room(monkeypatch):
    with_errors(monkeypatch, 1e-4, 2e-4)
    share = 2e-4 / (2e-4 + (1 - 2e-4))
    assert judged(proposal(1)).lower == approx(3 - 1e-4 - share * 3, rel=1e-12)


def test_room_that_is_free_adds_nothing_to_the_lower_bound():
    found = judged(proposal(0.9995, (1, 0)), model=two_pulls(rewards=(2.9999, 3)))
    assert found.proved and found.lower == approx(6 - 1.0005e-4, rel=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_each_constraint_is_judged_by_itself(sign):
    model = two_pulls((1, 0.5 if sign > 0 else -1.5), rewards=(3, 3), costs=((0, 1), (0, sign)))
    assert not judged(proposal(0.99, (1, 0, 0)), model=model).accepted
    assert judged(proposal(0.9995, (1, 0, 0)), interior=1.4, model=model).proved
    assert not judged(proposal(0.9995, (1, 0, 0)), interior=0.9, model=model).proved
    assert judged(proposal(0.9995, (1, 0, 0)), interior=2.0, model=model).proved == (sign > 0)


def test_the_tolerance_of_a_negative_limit_is_positive():
    assert judged(proposal(0.9991), model=two_pulls((-1,), costs=((-1, 0),))).proved


def test_a_refused_proposal_needs_no_policy_with_room_and_proves_no_lower_bound():
    found = judge_optimum(two_pulls(), proposal(0.9995, (1, 4), 8), 1e-3, interior=None)
    assert not found.accepted and found.lower == -np.inf


def test_the_estimate_for_an_unproved_answer_is_not_above_the_bound():
    found = judged(proposal(1.9995, (1, 4), 8), model=two_pulls((2,), rewards=(6, 3)), tolerance=1e-2)
    assert found.accepted and not found.proved
    assert (found.lower, found.upper) == approx((6.0015 - 4 * 0.0005, 6))


@pytest.mark.parametrize("scale", [1e-90, 1, 1e90])
def test_an_optimum_of_zero_is_proved_in_spite_of_a_tie(scale):
    model = two_pulls((0,), rewards=(3 * scale, 0), costs=((-1, 0),))
    found = judged(proposal(2, (1, 3 * scale), 0), model=model, tolerance=1e-9)
    assert found.proved and (found.lower, found.upper) == (0, 0)
    assert not judged(proposal(2, (1, 2.99 * scale), 0), model=model, tolerance=1e-9).accepted


@pytest.mark.parametrize("scale", [1e-90, 1e90])
@pytest.mark.parametrize(("error", "accepted"), [(1e-160, True), (1e-140, False)])
def test_where_nothing_accumulates_the_tolerance_follows_the_payoffs(monkeypatch, scale, error, accepted):
    for errors, rewards, costs in [
        ((error * scale, 0), (-scale, 0), (-1, 0)),
        ((0, error * scale), (-1, 0), (-scale, 0)),
    ]:
        with_errors(monkeypatch, *errors)
        assert judged(proposal(2, (1, 0), 0), model=two_pulls((0,), rewards, (costs,))).accepted == accepted


def test_a_poor_potential_is_repaired_before_a_good_policy_is_refused():
    method, noise = (
        Decomposition(Planner(MODEL.posed.form.problem), Deadline()),
        1e-7 * np.cos(np.arange(MODEL.posed.form.problem.size)),
    )
    best, widest = (
        replace(found, potential=found.potential + noise) for found in (method.optimum(), method.max_margin())
    )
    assert judge_optimum(bounds_of(MODEL), best, 1e-9, lambda: widest).proved
    assert judge_margin(bounds_of(MODEL), widest, 1e-9).proved


@pytest.mark.parametrize("excess", [-1e-9, 1e-9, 1e-14])
def test_one_state_whose_probabilities_are_off_spoils_a_policy(excess):
    policy, potential = UNIFORM.copy(), np.zeros(MODEL.posed.form.problem.size)
    policy[-1] += excess
    with pytest.raises(MethodFailedError, match="probability"):
        judge_margin(bounds_of(MODEL), Candidate(policy, np.array([0, 1.0, 0]), potential), 1e-9)


@pytest.mark.parametrize(("price", "first"), [(0, 0), (1, np.inf)])
def test_one_bad_entry_spoils_the_prices(price, first):
    candidate = Candidate(
        UNIFORM, np.array([0.0, price, 0]), np.r_[first, np.zeros(MODEL.posed.form.problem.size - 1)]
    )
    with pytest.raises(MethodFailedError, match="prices"):
        judge_margin(bounds_of(MODEL), candidate, 1e-9)


def test_the_slater_constant_is_the_least_margin_and_takes_that_constraints_tolerance():
    model = two_pulls((-1000, 1), costs=((0, 1000), (0, 1)))
    near, far = (judge_margin(model, proposal(health, (0, 0, 1), 2), 1e-3) for health in (1.9971, 1.9969))
    assert near.accepted and near.lower == approx(0.9971) and not far.accepted
