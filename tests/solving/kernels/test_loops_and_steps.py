"""The certificates for loops and for long horizons, held to exact arithmetic. Small models are sent their way."""

import math
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from awkward import awkward_model, best_plan, faults
from pytest import approx
from shapes import shaped_model
from structured import case, lake_with_a_goal_to_stay_at, ring, shaped

import cmdp_lp
import primal_dual
import verify
from cmdp_lp import CMDP
from cmdp_lp.certificates.averages import average_from_shares
from cmdp_lp.certificates.looping import LoopBounds
from cmdp_lp.certificates.stepwise import StepBounds
from cmdp_lp.criteria import horizon
from cmdp_lp.linalg.average_chains import PreciseAverageChain
from cmdp_lp.planning.loops import loop_planner
from cmdp_lp.reductions.end_components import end_components
from cmdp_lp.solvers import reshaping
from cmdp_lp.solvers.exact.planner import RationalPlanner, fraction
from cmdp_lp.solvers.exact.tables import rationals


def test_end_components_are_maximal():
    P = np.zeros((4, 2, 4))
    P[0, 0, 1] = P[0, 1, 0] = P[1, 0, 0] = P[2, :, 3] = P[3, :, 3] = 1
    P[1, 1, [0, 2]] = 0.5
    problem = CMDP.from_arrays(P, np.zeros((4, 2)), None, None, np.eye(4)[0], 0.5).posed.form.original
    found = end_components(problem, np.ones(8, bool))
    assert found.inside.tolist() == [True, True, True, False, False, False, True, True]
    assert found.representatives().tolist() == [0, 0, 2, 3] and not found.members[2]


@pytest.mark.parametrize("name", ["shortest-path.csv", "kiln.csv"])
def test_the_bound_holds_whatever_the_potential(name):
    model = case(name)
    optimum = cmdp_lp.solve(model)
    _, bounds = model.posed.form.planning()
    rng = np.random.default_rng(0)
    for _ in range(20):
        weights = np.append(1.0, rng.exponential(size=1))
        bound = bounds.upper_bound(weights, rng.normal(0, 10, model.posed.form.problem.size), wanted=-math.inf)
        assert optimum.value * model.objective.sign <= bound < math.inf


def test_a_policy_that_never_ends_gets_no_values():
    problem = case("shortest-path.csv").posed.form.problem
    with pytest.raises(FloatingPointError), np.errstate(all="ignore"):
        LoopBounds(loop_planner(problem)).policy_values(problem.on_loop * 1.0)


def test_the_bound_on_several_recurrent_classes_holds_whatever_the_potential():
    model, chance = lake_with_a_goal_to_stay_at(5)
    _, bounds = model.posed.form.planning()
    for potential in np.random.default_rng(0).normal(0, 1, (10, model.posed.form.problem.size)):
        assert chance - 1e-12 <= bounds.upper_bound(np.ones(1), potential, wanted=-math.inf) < math.inf


@pytest.mark.parametrize("lie", [1, 0])
def test_a_mixture_is_within_its_errors_whichever_totals_are_taken_for_minor(lie):
    model, _ = ring(60, 12, (0.9, 0.01, 0.001))
    (planner, bounds), exact = model.posed.form.planning(), RationalPlanner(model, model.posed.form.origins)
    problem = planner.problem
    choices = [
        problem.heading_for(np.arange(60) == home, problem.first_pair[:-1] + 1 - (np.arange(61) == 0))
        for home in range(2, 60, 5)
    ]
    guesses = np.array([planner.follow(choice)[1] for choice in choices])
    guesses[0, 1:4] *= lie
    found = bounds.mixture_values(np.full(12, 1 / 12), choices, guesses)
    truth = sum(exact.choice_totals(choice) for choice in choices) / 12
    for total, error, true in zip(found.totals, found.errors, truth, strict=True):
        assert abs(Fraction(total) - fraction(true)) <= error
    assert (found.errors < 1e-11 * found.sizes).all() == bool(lie)


@pytest.mark.parametrize("side", [4, 5, 6])
@pytest.mark.parametrize("is_spoiled", [False, True])
def test_reshaped_bounds_hold_whatever_the_potential(monkeypatch, side, is_spoiled):
    model, _ = shaped(side, 0.6)
    truth = cmdp_lp.solve(model, exact=True)
    honest = reshaping._potential
    monkeypatch.setattr(reshaping, "_potential", lambda *given: honest(*given) * (1 + is_spoiled))
    weights = np.append(1.0, truth.multipliers)
    potential = model.posed.form.planning()[0].optimise(weights).values @ weights
    upper = reshaping.ReshapedBounds(model, model.posed.form).upper_bound(weights, potential, truth.value + 1e-9)
    assert truth.exact.value <= upper and (is_spoiled or upper <= truth.value + 1e-9)


@pytest.fixture
def always_stepwise(monkeypatch):
    monkeypatch.setattr(horizon, "_SMALL", 0)


def awkward_horizon(seed):
    rng = np.random.default_rng([4, seed])
    while (model := awkward_model(rng)).horizon is None:
        pass
    return model, rng


@pytest.mark.parametrize("seed", range(50))
def test_the_bounds_hold_in_exact_arithmetic(always_stepwise, seed):
    model, rng = awkward_horizon(seed)
    problem, planner = model.posed.form.layout, RationalPlanner(model, model.posed.form.tabulated().origins)
    unrolled = model.posed.form.original
    places = rng.integers(unrolled.actions).astype(problem.place_type)
    shares = unrolled.playing(unrolled.choice_at(places))
    policy = places
    if seed % 2:
        shares += rng.integers(3, size=len(shares))
        policy = unrolled.policy_of(shares, unrolled.first_pair[:-1])
    exact = rationals(model.posed.form.reduced().project(shares).tolist())
    truth = planner.totals(exact / model.posed.form.problem.per_pair(model.posed.form.problem.per_state(exact)))
    found = StepBounds(problem).policy_values(policy)
    for total, error, size, true in zip(found.totals, found.errors, found.sizes, truth):
        assert abs(Fraction(total) - fraction(true)) <= error <= 1e-12 * size + 1e-290

    weights = rng.random(1 + len(model.constraints))
    prices = rationals(weights.tolist())
    best = fraction(best_plan(planner, prices) @ prices - (prices[1:] * planner.limits).sum())
    room = 1e-12 * (problem.duration * problem.scales @ weights + np.abs(problem.limits) @ weights[1:])
    assert best <= StepBounds(problem).upper_bound(weights, np.zeros(0)) <= best + room


@pytest.mark.parametrize("seed", range(25))
def test_the_answer_is_the_exact_one(always_stepwise, seed):
    model, _ = awkward_horizon(seed)
    assert faults(model, cmdp_lp.solve(model), cmdp_lp.solve(model, exact=True)) == []


def test_both_forms_agree_on_what_a_policy_does(monkeypatch):
    model = shaped_model(np.random.default_rng(0), "square", 625, "horizon")
    found = cmdp_lp.solve(model, "decomposition")
    assert "problem" not in vars(model) and "reduction" not in vars(model)
    values, unvisited = cmdp_lp.evaluate(model, found.mixture), found.unvisited
    monkeypatch.setattr(horizon, "_SMALL", 10**9)
    unrolled = replace(model)
    assert cmdp_lp.evaluate(unrolled, found.policy).margins == approx(values.margins, abs=1e-11)
    assert replace(found, model=unrolled).unvisited == unvisited != []
    assert cmdp_lp.solve(unrolled).value == approx(found.value, rel=1e-9) == values.value


def test_a_deterministic_policy_reads_the_same_in_its_small_form():
    model = shaped_model(np.random.default_rng(0), "square", 625, "horizon", d=0)
    found = cmdp_lp.solve(model)
    small = found.policy
    table = verify.describe(model, found).tables["policy"].to_numpy().tolist()
    assert "by_row" not in vars(small)
    full = cmdp_lp.Policy(small.decisions, small.by_row)
    assert small.rows() == full.rows() == pickle.loads(pickle.dumps(small)).rows()
    assert table == verify.describe(model, replace(found, policy=full)).tables["policy"].to_numpy().tolist()
    assert [row[:4] for row in table] == [[*map(str, row[:3]), 1.0] for row in full.rows()]
    assert cmdp_lp.evaluate(model, np.asarray(small)).value == approx(found.value, rel=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_check_finds_the_same_losses_step_by_step(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    model = shaped_model(rng, "scattered", 6, "horizon")
    mixture = [(weight, rng.dirichlet(np.ones(3), (model.horizon, 6))) for weight in (0.25, 0.75)]
    unrolled = verify.check(model, mixture).to_json()["losses"]
    monkeypatch.setattr(horizon, "_SMALL", 0)
    assert verify.check(replace(model), mixture).to_json()["losses"] == [approx(row) for row in unrolled] != []


def test_a_horizon_too_large_to_unroll_is_still_solved_and_checked(monkeypatch):
    model = shaped_model(np.random.default_rng(0), "scattered", 400, d=1).with_problem(horizon=300)
    monkeypatch.setattr("cmdp_lp.inputs.limits.NONZEROS", 100_000)
    model = replace(model)
    assert verify.check(model, cmdp_lp.solve(model).policy).passed
    for refused in (lambda: cmdp_lp.solve(model, "lp"), lambda: primal_dual.learn(model, "opdop")):
        with pytest.raises(cmdp_lp.InputError, match="transitions over all steps"):
            refused()


def heading_for_a_well(size=600, arcs=12):
    """A policy of the ring that heads for state 100, and its exact averages, from detailed balance."""
    problem = ring(size, arcs)[0].posed.form.problem
    states = np.arange(size)
    goes_up = (states < 100) | (states >= 100 + size // 2)
    choice = problem.first_pair[:-1] + np.append(0, np.where(goes_up, 0, 2))
    shares = {100: Fraction(1), 99: Fraction(1)}
    for distance in range(1, 60):
        shares[100 + distance] = shares[99 - distance] = Fraction(1, 7**distance)
    paid = sum(share * np.vectorize(Fraction)(problem.payoffs[choice[1 + s]]) for s, share in shares.items())
    return problem, choice, np.array(paid / sum(shares.values()), float)


@pytest.mark.parametrize("mistake", [0.0, 1e-14, 1e-9, 1e-2])
def test_the_bounds_from_a_policys_shares_of_the_time_hold_whatever_the_shares(monkeypatch, mistake):
    problem, choice, truth = heading_for_a_well()
    noise = 1 + mistake * np.random.default_rng(0).uniform(-1, 1, len(choice) - 1)
    honest = PreciseAverageChain.shares
    monkeypatch.setattr(PreciseAverageChain, "shares", lambda chain: honest(chain) * noise)
    policy = problem.playing(choice)
    chain = loop_planner(problem).chain_of(policy)
    chain.visits()
    found = average_from_shares(problem, chain, policy)
    if mistake > 1e-3:
        assert found is None
    else:
        assert (np.abs(found.totals - truth) <= found.errors + 1e-45).all()
        assert found.errors.max() < 1e-12 + 1000 * mistake


def test_a_bound_on_the_shares_that_is_too_small_is_refused(monkeypatch):
    problem, choice, _ = heading_for_a_well()
    honest = PreciseAverageChain.visits_until_busiest
    monkeypatch.setattr(PreciseAverageChain, "visits_until_busiest", lambda *given: honest(*given) / 2)
    policy = problem.playing(choice)
    chain = loop_planner(problem).chain_of(policy)
    chain.visits()
    assert average_from_shares(problem, chain, policy) is None
