"""The methods against one another, exact arithmetic, and plain code that shares nothing with them."""

import itertools

import numpy as np
import pytest
from awkward import CLOCKS, awkward_model, faults, ordinary_model
from pytest import approx
from scipy.optimize import linprog
from soak import one_solve

import cmdp_lp
from cmdp_lp import CMDP


def best_mixture(totals, limits):
    """The optimum, its multipliers and the Slater constant, from the values of all deterministic policies."""
    count, d = len(totals), len(limits)
    best = linprog(-totals[:, 0], -totals[:, 1:].T, -limits, np.ones((1, count)), [1])
    rows, bounds = np.c_[-totals[:, 1:].T, np.ones(d)], [(0, None)] * count + [(None, None)]
    widest = linprog(np.r_[np.zeros(count), -1], rows, -limits, [[1] * count + [0]], [1], bounds)
    return -best.fun, *-best.ineqlin.marginals, -widest.fun


def played_out(kernel, signals, start, discount, actions_by_step):
    totals, where, states = 0, start, np.arange(len(start))
    for step, actions in enumerate(actions_by_step):
        totals = totals + discount**step * signals[:, states, actions] @ where
        where = where @ kernel[states, actions]
    return totals


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("discount", "horizon"), [(0.7, None), (1, None), (1, 3), (0.7, 3)])
def test_the_optimum_is_the_best_mixture_of_all_deterministic_policies(seed, discount, horizon):
    rng = np.random.default_rng(seed)
    kernel, signals, start = rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 3, 2)), rng.dirichlet([1] * 3)
    if discount == 1 and horizon is None:  # the last state ends the episode
        kernel[:] = (kernel + np.array([0, 0, 1])) / 2
        kernel[2], signals[:, 2] = [0, 0, 1], 0
    rules = list(itertools.product(range(2), repeat=3))
    plans = itertools.product(rules, repeat=horizon) if horizon else ([rule] * 100 for rule in rules)
    totals = np.array([played_out(kernel, signals, start, discount, plan) for plan in plans])
    limits = totals[:, 1:].mean(axis=0)
    model = CMDP.from_arrays(kernel, signals[0], signals[1:], limits, start, 0.5)
    model = model.with_problem(discount=discount, horizon=horizon)
    for options in ({}, {"method": "lp"}, {"method": "decomposition"}, {"exact": True}):
        found = cmdp_lp.solve(model, **options)
        assert (found.value, *found.multipliers, found.slater.value) == approx(best_mixture(totals, limits))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("clock", CLOCKS)
def test_each_method_certifies_an_ordinary_model_unaided(clock, seed):
    model = ordinary_model(np.random.default_rng(seed), clock)
    truth = cmdp_lp.solve(model, exact=True)
    for method in ("auto", "lp", "decomposition", "cvxpy"):
        found = cmdp_lp.solve(model, method)
        assert found.method == method.replace("auto", "simplex")
        assert faults(model, found, truth) == []
        assert all(set(np.asarray(policy).flat) <= {0, 1} for _, policy in found.mixture)


@pytest.mark.parametrize("seed", range(50))
def test_the_methods_agree_on_degenerate_and_badly_scaled_models(seed):
    model = awkward_model(np.random.default_rng([1, seed]))
    truth = cmdp_lp.solve(model, exact=True)
    for method in ("auto", "lp", "decomposition", "cvxpy"):
        assert faults(model, cmdp_lp.solve(model, method), truth) == [], method


def test_without_exact_arithmetic_most_awkward_models_are_solved_and_none_wrongly():
    outcomes = [one_solve(np.random.default_rng([2, seed]), large=True) for seed in range(60)]
    assert outcomes.count("undecided") <= 18
    assert {"by iteration", "by decomposition", "infeasible"} <= set(outcomes)


def test_the_comparison_notices_the_answer_to_a_slightly_different_model():
    model = cmdp_lp.load("example:rover")
    nearby = cmdp_lp.solve(model.with_problem(constraints=["wear<=3.000001"]))
    assert {"value", "violation", "bounds"} <= set(faults(model, nearby, cmdp_lp.solve(model, exact=True)))
