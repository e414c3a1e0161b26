"""The best deterministic policy, against a list of them all."""

import itertools
from fractions import Fraction

import highspy
import numpy as np
import pytest

import cmdp_lp
from cmdp_lp import CMDP, UndecidedError

CRITERIA = {
    "discounted": {"discount": 0.9},
    "minimised": {"discount": 0.5, "minimize": "reward"},
    "total": {"discount": 1, "maximize": "avoid[2]"},
    "nearly undiscounted": {"discount": 0.999999},
    "horizon": {"horizon": 2},
    "until": {"until": 3},
    "average": {"average": True},
    "chance": {"horizon": 3, "maximize": "reach[1]"},
}


def random_model(seed, criterion):
    """Sparse, so that there are loops and traps. Each limit lies between two policies' values."""
    rng = np.random.default_rng(seed)
    states = 3 if "horizon" in criterion else 4
    P = rng.dirichlet(np.ones(states), (states, 2)) * (rng.random((states, 2, states)) < 0.5)
    P += 0.2 * np.eye(states)[rng.integers(states, size=(states, 2))]
    signals = -rng.integers(0, 4, (3, states, 2))
    if criterion.get("discount") == 1:  # so that totals can be finite
        P[-1], signals[:, -1] = np.eye(states)[-1], 0
    model = CMDP.from_arrays(
        P / P.sum(axis=2, keepdims=True), signals[0], signals[1:], [0, 0], np.eye(states)[0], 1
    )
    model = model.with_problem(**criterion)
    values = np.array([each.constraint_values for each in every_evaluation(model)]).reshape(-1, 2)
    if not len(values):
        return random_model(seed + 1000, criterion)
    limits = values[rng.integers(len(values), size=2)].mean(axis=0) - 0.01
    return model.with_problem(constraints=[f"c1>={limits[0]}", f"c2>={limits[1]}"])


def every_evaluation(model):
    shape = (*([model.horizon] if model.horizon else []), len(model.states))
    for actions in itertools.product(range(2), repeat=int(np.prod(shape))):
        found = cmdp_lp.evaluate(model, np.eye(2)[np.reshape(actions, shape)])
        if np.isfinite([found.value, *found.constraint_values]).all():
            yield found


def check_against_enumeration(model):
    found = cmdp_lp.solve(model, deterministic=True)
    sign = model.objective.sign
    values = [sign * each.value for each in every_evaluation(model) if each.violation <= 0]
    if not values:
        assert found.status == "infeasible"
        return
    assert found.status == "optimal"
    assert found.value == pytest.approx(sign * max(values), rel=1e-7, abs=1e-12)
    assert {row[-1] for row in found.policy.rows()} == {1}
    assert cmdp_lp.evaluate(model, found.policy).violation <= 0
    assert found.value + sign * found.cost == pytest.approx(cmdp_lp.solve(model).value, rel=1e-7, abs=1e-12)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_it_is_the_best_of_them_all(criterion):
    for seed in range(2 if criterion in ("chance", "average") else 4):
        check_against_enumeration(random_model(seed, CRITERIA[criterion]))


def arms(costs, limit):
    """One step, in which arm i pays i."""
    step = lambda state, arm: [(1, state, {"reward": arm, "cost": costs[arm]})]  # noqa: E731
    return CMDP.from_rules(0, range(len(costs)), step, discount=0, constraints=[f"cost<={limit}"])


@pytest.mark.parametrize("excess", [Fraction(1, 10**9), Fraction(1, 10**13), Fraction(1, 10**30)])
def test_no_tolerance_lets_a_violation_through(excess):
    found = cmdp_lp.solve(arms([0, 1, 1 + excess, 5], 1), deterministic=True, exact=True)
    assert found.exact.value == found.exact.constraint_values[0] == 1
    assert found.certificate.feasibility_proved


def test_it_says_on_whose_word_it_rests():
    free = cmdp_lp.solve(arms([0, 1], 2), deterministic=True)
    assert (free.cost, free.rests_on) == (0, "certificate")
    costly = cmdp_lp.solve(arms([0, 1], 0.75), deterministic=True)
    assert costly.to_json()["deterministic"] == pytest.approx(
        {"optimum": 0.75, "cost": 0.75, "best_possible": 0, "rests_on": "HiGHS"}
    )
    none = cmdp_lp.solve(arms([0, 1], 0.75).with_problem(constraints=["cost>=0.25"]), deterministic=True)
    assert none.status == "infeasible"
    assert "HiGHS's word" in none.reason and none.reason in none.to_json()["notes"]
    assert none.to_json()["deterministic"] == pytest.approx({"optimum": 0.75, "rests_on": "HiGHS"})


def test_limits_that_no_policy_meets_come_with_their_proof():
    assert cmdp_lp.solve(arms([1, 2], 0.5), deterministic=True).shortfall == pytest.approx(0.5)


def test_at_the_time_limit_it_gives_the_best_so_far_with_a_bound(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])

    class SlowToStart(highspy.Highs):
        def __init__(self):
            super().__init__()
            clock[0] += 100

    monkeypatch.setattr(highspy, "Highs", SlowToStart)
    found = cmdp_lp.solve(arms([0, 1, 4], 2), deterministic=True, time_limit=10)
    assert (found.status, found.value, found.best_possible) == ("feasible", 1, pytest.approx(4 / 3))
    with pytest.raises(UndecidedError, match="time limit"):
        cmdp_lp.solve(
            arms([0, 1], 0.75).with_problem(constraints=["cost>=0.25"]), deterministic=True, time_limit=10
        )
