"""Loops that gain or cancel, and dozens of limits on an average, against SciPy's LP and exact arithmetic."""

import subprocess
import sys

import numpy as np
import pytest
from awkward import as_if_large
from pytest import approx
from scipy.optimize import linprog
from structured import posed, ring, shaped, total_by_linprog, walk

import cmdp_lp
from cmdp_lp import InputError, UndecidedError


@pytest.mark.parametrize(("size", "arcs"), [(90, 30), (600, 30), (600, 50), (960, 12), (1200, 24)])
def test_an_average_whose_optimum_is_spread_over_wells(size, arcs):
    """The longer the arcs, the more rarely the wells meet: once in 100 steps at first, and at last never."""
    model, value = ring(size, arcs)
    optimum = cmdp_lp.solve(model)
    assert optimum.certificate.feasibility_proved and optimum.value == approx(value, rel=1e-5)
    played = cmdp_lp.evaluate(model, optimum.mixture)
    assert played.value == approx(optimum.value, rel=1e-8) and played.violation < 1e-9
    assert len(optimum.mixture) <= arcs + 1


def test_an_average_on_a_chain_that_mixes_fast_is_found_by_iteration():
    rng = np.random.default_rng(0)
    size, limits = 520, 6
    P = np.zeros((size, 2, size))
    for _ in range(4):
        np.add.at(P, (*np.indices((size, 2)), rng.integers(size, size=(size, 2))), 0.25)
    reward = rng.random((size, 2))
    costs = rng.random((limits, size, 2)) * reward
    budgets = 1.1 * costs.mean(axis=(1, 2))
    model = cmdp_lp.CMDP.from_arrays(P, reward, -costs, -budgets, np.full(size, 1 / size), 0)
    optimum = cmdp_lp.solve(model.with_problem(average=True))
    flow = np.vstack([(np.eye(size)[:, None] - P).reshape(-1, size).T, np.ones(2 * size)])
    plain = linprog(-reward.ravel(), costs.reshape(limits, -1), budgets, flow, np.eye(size + 1)[-1])
    assert optimum.method == "iteration" and optimum.value == approx(-plain.fun, rel=1e-7)
    assert optimum.multipliers == approx(-plain.ineqlin.marginals, abs=1e-5)


@pytest.mark.parametrize(("side", "seed"), [(3, 0), (3, 1), (6, 2), (12, 3)])
def test_a_limit_keeps_a_gaining_loop_finite(side, seed):
    rng = np.random.default_rng(seed)
    P, flow = walk(side, rng)
    reward, cost = rng.random((side**2, 4)), 1 + rng.random((side**2, 4))
    model = posed(P, reward, cost, 20 * side)
    optimum = cmdp_lp.solve(model)
    assert optimum.value == approx(total_by_linprog(flow, reward, cost, 20 * side), rel=1e-7)
    played = cmdp_lp.evaluate(model, optimum.mixture)
    assert played.value == approx(optimum.value) and played.violation <= 0 < optimum.to_json()["slater"]
    assert cmdp_lp.solve(model.with_limits([-1])).status == "infeasible"


@pytest.mark.parametrize(
    ("reward", "cost", "limit", "value", "price"), [(3, 2, 5, 7.5, 1.5), (-3, -2, -5, -7.5, 1.5)]
)
def test_going_round_for_a_random_time(reward, cost, limit, value, price):
    P = np.array([[[1.0, 0], [0, 1]], [[0, 1], [0, 1]]])
    model = posed(P, np.array([[reward, 0.0], [0, 0]]), np.array([[cost, 0.0], [0, 0]]), limit)
    optimum = cmdp_lp.solve(model)
    assert optimum.certificate.lower <= value <= optimum.certificate.upper
    assert optimum.multipliers == approx([price]) and optimum.to_json()["value"] == approx(value)
    with pytest.raises(InputError, match="may be finite"):
        cmdp_lp.solve(model, exact=True)


@pytest.mark.parametrize("free_share", [0.5, 1])
def test_loops_that_cancel_in_a_model_too_large_for_exact_arithmetic(free_share):
    model, value = shaped(33, free_share)
    optimum = cmdp_lp.solve(model)
    assert optimum.method != "exact" and optimum.value == approx(value(), abs=1e-6)


def test_reshaping_hides_neither_a_slight_gain_nor_a_better_stay():
    with as_if_large():
        with pytest.raises(UndecidedError, match="nearly cancel"):
            cmdp_lp.solve(shaped(4, 1, nudge=2.0**-40)[0])
        P = np.eye(3)[[[1, 1], [0, 2], [2, 2]]]
        with pytest.raises(InputError, match="Staying"):
            cmdp_lp.solve(posed(P, np.array([[2.0, 2], [-2, -1], [0, 0]]), np.zeros((3, 2)), 1))


def test_a_model_of_400_states_does_not_wait_for_numba():
    script = """
import sys, cmdp_lp
model = cmdp_lp.load("example:garnet,states=400,constraints=3")
cmdp_lp.solve(model).to_json()
cmdp_lp.solve(model, "interior")
cmdp_lp.solve(model.with_limits([0] * 3).with_problem(average=True))
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_average_that_settles_in_one_room_or_another_is_a_mixture_of_few_policies():
    """Rooms are rings in a row, and each pays for a different place. A door leads on, and never back."""
    rng = np.random.default_rng(0)
    rooms, side = 3, 24
    states = np.arange(rooms * side)
    room, place = np.divmod(states, side)
    P = np.zeros((len(states), 3, len(states)))
    for action, step in enumerate([1, -1, 1]):
        P[states, action] = (
            np.eye(len(states))[room * side + (place + step) % side] + (room[:, None] == room)
        ) / 25
    doors = states[(place == 0) & (room < rooms - 1)]
    P[doors, 2] = np.eye(len(states))[doors + side]
    reward = rng.random((len(states), 3))
    zones = np.repeat(states // 3 == np.arange(24)[:, None], 3, axis=1).astype(float)
    limits = np.full(24, 0.9 / 24)
    model = cmdp_lp.CMDP.from_arrays(P, reward, zones.reshape(24, -1, 3), limits, np.eye(len(states))[0], 0)
    model = model.with_problem(average=True)
    optimum = cmdp_lp.solve(model)

    flow = np.vstack([(np.eye(len(states))[:, None] - P).reshape(-1, len(states)).T, np.ones(reward.size)])
    plain = linprog(-reward.ravel(), -zones, -limits, flow, np.eye(len(states) + 1)[-1])
    assert optimum.value == approx(-plain.fun, rel=1e-7) and len(optimum.policy) == rooms
    for policy in (optimum.policy, optimum.mixture):
        played = cmdp_lp.evaluate(model, policy)
        assert played.value == approx(optimum.value, rel=1e-8) and played.violation < 1e-9
    assert cmdp_lp.evaluate(model, optimum.slater.policy).margins.min() == approx(0.1 / 24, rel=1e-6)
