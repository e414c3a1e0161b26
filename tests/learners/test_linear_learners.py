"""Coin-Betting Politex, NPG-PD and CRPO, against plain loops and known optima."""

import json
import math

import numpy as np
import pytest
from models import bandit, random_model

import cmdp_lp
from cmdp_lp import InputError
from primal_dual import learn

GRID = cmdp_lp.load("example:gridworld")
# Either action leads to a state that pays for ever. V* = 0.3 and λ* = 4, and the uniform policy is infeasible.
STEEP = cmdp_lp.CMDP.from_arrays(
    np.eye(3)[[[1, 2], [1, 1], [2, 2]]],
    [[0, 0], [1, 1], [0, 0]],
    [[0, 0], [0, 0], [0.25, 0.25]],
    [0.175],
    [1, 0, 0],
    0.5,
)


def errors(model, algorithm, **parameters):
    """The gap and the violation of the mixture, with exact values."""
    run = learn(model, algorithm, known_model=True, parameters=parameters)
    found = cmdp_lp.evaluate(model, run.policy)
    return cmdp_lp.solve(model).value - found.value, -found.margins.min()


def plain_values(model, policy):
    P, r, c, _, rho, gamma = model.to_arrays()
    paid = np.stack([r, *c], axis=-1)
    chain = np.einsum("sa,sat->st", policy, P)
    values = np.linalg.solve(np.eye(len(P)) - gamma * chain, np.einsum("sa,sal->sl", policy, paid))
    return paid + gamma * P @ values, rho @ values


def tables(run):
    return np.array([np.asarray(policy) for _, policy in run.iterates.policies])


@pytest.mark.parametrize("rule", ["repaired", "printed", "practical"])
def test_coin_betting_is_the_printed_recursion(rule):
    model, T, U, start = random_model(np.random.default_rng(0), 2, twist="missing"), 40, 1.5, 0.4
    run = learn(
        model, "coin-betting", known_model=True, parameters={"T": T, "U": U, "lambda0": start, "dual": rule}
    )
    exists, h = model.to_arrays()[0].any(axis=2), 1 / 0.3
    policy = prior = exists / exists.sum(axis=1, keepdims=True)
    coins, bets, played, free, seen = [], [np.zeros((4, 3))], [np.full(2, start)], [np.full(2, start)], []
    for t in range(T):
        assert tables(run)[t] == pytest.approx(policy, abs=1e-9)
        assert run.iterates.multipliers[t] == pytest.approx(played[-1], abs=1e-9)
        Q, V = plain_values(model, policy)
        worth = Q @ [1, *played[-1]]
        advantage = (worth - (policy * worth).sum(axis=1, keepdims=True)) / (h * (1 + 2 * U))
        coins.append(np.where(bets[-1] > 0, advantage, advantage.clip(0)))
        bets.append(sum(coins) / (t + 1 + T / 2) * (1 + sum(coin * bet for coin, bet in zip(coins, bets))))
        stakes = zip(prior, prior * bets[-1].clip(0))
        policy = np.array([stake / stake.sum() if stake.any() else first for first, stake in stakes])
        margin = V[1:] - model.posed.signed_limits
        seen.append(margin * (margin * (free[-1] - played[-1]) >= 0) if rule == "repaired" else margin)
        g, moves = np.array(seen), np.array(free if rule == "repaired" else played) - start
        x = 2 * g.sum(axis=0) / (h + abs(g).sum(axis=0))
        beta = (2 / (1 + np.exp(1 - x)) if rule == "printed" else 2 / (1 + np.exp(-x)) - 1) / h
        free.append(start - beta * (h - (moves * g).sum(axis=0)))
        if rule == "practical":
            L, R = abs(g).max(axis=0), (-moves * g).clip(0).sum(axis=0)
            free[-1] = start - g.sum(axis=0) * (L + R) / (L * np.maximum(abs(g).sum(axis=0) + L, 8 * L))
        played.append(free[-1].clip(0, U))


def test_npg_pd_is_its_recursion():
    model, T = random_model(np.random.default_rng(1), 1), 25
    run = learn(model, "npg-pd", known_model=True, parameters={"T": T})
    policy, price, cap = np.full((4, 3), 1 / 3), 0.0, 2 / (0.3 * cmdp_lp.slater(model).value)
    for t in range(T):
        assert tables(run)[t] == pytest.approx(policy, abs=1e-9)
        assert run.iterates.multipliers[t] == pytest.approx([price], abs=1e-9)
        Q, V = plain_values(model, policy)
        advantage = Q - np.einsum("sa,sal->sl", policy, Q)[:, None]
        policy = policy * np.exp(2 * math.log(3) / 0.3 * advantage @ [1, price])
        policy /= policy.sum(axis=1, keepdims=True)
        price = min(max(price - 0.6 / 5 * (V[1] - model.posed.signed_limits[0]), 0), cap)


def test_crpo_is_its_recursion_and_returns_the_iterates_that_passed():
    model = random_model(np.random.default_rng(1), 1)
    run = learn(model, "crpo", known_model=True, parameters={"T": 60, "step": 0.75, "tolerance": 0.01})
    policy, passed = np.full((4, 3), 1 / 3), []
    for t in range(60):
        assert tables(run)[t] == pytest.approx(policy, abs=1e-9)
        Q, V = plain_values(model, policy)
        feasible = V[1] >= model.posed.signed_limits[0] - 0.01
        passed += [policy.ravel()] * int(feasible)
        policy = policy * np.exp(0.75 * Q[..., 0 if feasible else 1])
        policy /= policy.sum(axis=1, keepdims=True)
    assert 0 < len(passed) < 60 and run.policy.by_row == pytest.approx(np.array(passed))
    assert run.iterates.multipliers is None


def test_crpo_says_so_when_no_iterate_passes():
    run = learn(bandit([1, 0], [[0, 1]], [2]), "crpo", known_model=True, parameters={"T": 5})
    assert "No iterate" in run.notes[0] and (run.policy.by_row == run.iterates.policies.by_row[-1:]).all()


@pytest.mark.parametrize(
    ("rule", "start", "expected", "tolerance"),
    [
        ("printed", 0, (-0.079, 1.253), 0.001),
        ("repaired", 0, (-0.002, 0.019), 0.003),
        ("repaired", 1, (0.012, -0.037), 0.008),
    ],
)
def test_the_gridworld_agrees_with_an_independent_implementation(rule, start, expected, tolerance):
    found = errors(GRID, "coin-betting", T=1500, dual=rule, lambda0=start)
    assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("known_model", [True, False])
@pytest.mark.parametrize(
    ("algorithm", "parameters"),
    [("coin-betting", {}), ("coin-betting", {"dual": "practical"}), ("npg-pd", {"eta2": 0.3}), ("crpo", {})],
)
def test_each_learner_converges_from_zero_where_the_multiplier_is_large(algorithm, parameters, known_model):
    sizes = {} if known_model else {"m": 30, "H": 12}
    assert cmdp_lp.solve(STEEP).multipliers[0] == pytest.approx(4)
    run = learn(STEEP, algorithm, known_model=known_model, parameters={"T": 2000, **parameters, **sizes})
    found = cmdp_lp.evaluate(STEEP, run.policy)
    assert abs(0.3 - found.value) < 0.05 and found.violation < 0.01
    if run.iterates.multipliers is not None:
        assert run.iterates.multipliers[0] == 0 and 2.5 < run.iterates.multipliers[1000:].mean() < 5


def test_npg_pd_converges_at_its_theorems_own_steps():
    model = bandit([1, 0], [[0, 0.25]], [0.2])  # λ* = 4
    early, late = (errors(model, "npg-pd", T=T)[1] for T in (400, 6400))
    assert late < early / 3 and late < 0.03


def test_multipliers_come_back_in_the_models_units():
    P, r, c, _, rho, gamma = random_model(np.random.default_rng(5), 1).to_arrays()
    r, c = (r - r.min()) / np.ptp(r), (c - c.min()) / np.ptp(c)
    plain = cmdp_lp.CMDP.from_arrays(P, r, c, [2.2], rho, gamma)
    scaled = cmdp_lp.CMDP.from_arrays(P, 100 * r - 7, 4 * c, [8.8], rho, gamma)
    one, other = (learn(each, "coin-betting", known_model=True, parameters={"T": 30}) for each in (plain, scaled))
    assert one.iterates.multipliers.max() > 0
    assert other.iterates.multipliers == pytest.approx(25 * one.iterates.multipliers)
    assert other.parameters["zeta"] == pytest.approx(cmdp_lp.slater(scaled).value)


@pytest.mark.parametrize("name", ["gridworld", "rover"])
def test_the_estimated_slater_constant_is_a_close_lower_bound(name):
    model = cmdp_lp.load(f"example:{name}")
    run = learn(model, "coin-betting", parameters={"T": 1})
    assert not run.notes and 0.85 < run.parameters["zeta"] / cmdp_lp.slater(model).value < 1
    assert run.parameters["U"] == pytest.approx(20 / run.parameters["zeta"])


def test_the_estimate_mixes_policies_where_no_single_one_has_a_margin():
    run = learn(bandit([1, 0], [[1, 0], [0, 1]], [0.6, 0.1]), "coin-betting", parameters={"T": 1})
    assert not run.notes and 0.12 < run.parameters["zeta"] < 0.15


def test_the_strict_setting_is_said_to_change_nothing():
    assert "no strict setting" in learn(GRID, "npg-pd", setting="strict", parameters={"T": 1}).notes[0]


def test_a_margin_too_thin_to_confirm_is_said_to_be():
    run = learn(bandit([1, 0], [[0, 1]], [0.999]), "coin-betting", parameters={"T": 1})
    assert "too few" in run.notes[0] and run.parameters["zeta"] == pytest.approx(0.001)


@pytest.mark.parametrize("algorithm", ["coin-betting", "npg-pd", "crpo"])
def test_a_run_is_reproducible_reports_progress_and_has_plain_parameters(algorithm):
    heard, parameters = [], {"T": 5, "m": 2, "features": np.random.default_rng(0).random((5, 6, 3))}
    model = cmdp_lp.load("example:rover")
    first, again, other = (
        learn(model, algorithm, seed=seed, parameters=parameters, progress=heard.append) for seed in (0, 0, 1)
    )
    assert (first.iterates.estimates == again.iterates.estimates).all()
    assert (first.iterates.estimates != other.iterates.estimates).any()
    assert json.loads(json.dumps(first.parameters, allow_nan=False))["features"] == "array"
    assert algorithm in {each.task for each in heard}


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (GRID, {"parameters": {"T": 10**15}}, "T can be at most 662,251"),
        (GRID, {"parameters": {"m": 10**9}}, "simulator steps"),
        (GRID, {"parameters": {"H": 10**12}}, "steps in a rollout"),
        (GRID, {"parameters": {"m": 5}, "known_model": True}, "m has no meaning"),
        (GRID, {"parameters": {"dual": "repair"}}, "Did you mean 'repaired'"),
        (GRID, {"parameters": {"lambda0": 3, "U": 2}}, "at most U"),
        (GRID, {"parameters": {"policy0": np.ones((25, 4))}}, "policy0: State 0: probabilities sum to 4"),
        (GRID.with_problem(horizon=3), {}, "discounted models"),
        (bandit([1, 0], [[0, 1]], [1]), {"known_model": True}, "Slater constant is 0.*Parameter U"),
    ],
)
def test_bad_requests_are_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        learn(model, "coin-betting", **options)
