"""The interval planner against linear programs, and its certificate against broken planning."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from cmdp_lp.confidence import planner
from cmdp_lp.confidence.certificate import upper_bound
from cmdp_lp.confidence.interval_mdp import IntervalMDP, IntervalRows
from cmdp_lp.confidence.optimism import optimistic_optimum
from cmdp_lp.confidence.planner import best_case, occupancy

ACTIONS = 2


def dense_mdp(low, high, start, discount, horizon):
    """From tables of shape (S, A, S), which are clipped to [0, 1]."""
    size, actions, _ = low.shape
    first_entry = np.arange(0, low.size + 1, size)
    ends = low.clip(min=0).ravel(), high.clip(max=1).ravel()
    moves = IntervalRows(first_entry, np.arange(low.size) % size, *ends, np.zeros(size * actions))
    return IntervalMDP(size, np.arange(size + 1) * actions, moves, IntervalRows.exactly(start), discount, horizon)


def random_rows(rng, count, size, successors):
    targets = np.sort([rng.choice(size, successors, replace=False) for _ in range(count)]).ravel()
    centre = rng.dirichlet(np.ones(successors), count).ravel()
    low = centre * rng.uniform(0.5, 1, len(centre))
    high = np.minimum(centre * rng.uniform(1, 1.5, len(centre)), 1)
    elsewhere = rng.uniform(0, 0.1, count) * (rng.random(count) < 0.5)
    return IntervalRows(np.arange(count + 1) * successors, targets, low, high, elsewhere)


def random_mdp(rng, size, successors, discount, horizon=None, stages=1):
    moves = random_rows(rng, stages * size * ACTIONS, size, successors)
    start = random_rows(rng, 1, size, 2)
    return IntervalMDP(size, np.arange(stages * size + 1) * ACTIONS, moves, start, discount, horizon)


def mean_by_lp(rows, row, values):
    entries = slice(*rows.first_entry[row : row + 2])
    gains = np.append(values[rows.target[entries]], values.max())
    bounds = [*zip(rows.low[entries], rows.high[entries]), (0, rows.elsewhere[row])]
    return -linprog(-gains, A_eq=np.ones((1, len(gains))), b_eq=[1], bounds=bounds).fun


def backup_by_lp(mdp, payoffs, policy, step, ahead):
    width = mdp.size * ACTIONS
    pairs = np.arange(width) + (0 if len(mdp.first_pair) == mdp.size + 1 else step * width)
    q_values = payoffs[pairs] + mdp.discount * np.array([mean_by_lp(mdp.moves, pair, ahead) for pair in pairs])
    if policy is None:
        return q_values.reshape(-1, ACTIONS).max(axis=1)
    return (q_values * policy[step * width :][:width]).reshape(-1, ACTIONS).sum(axis=1)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(("successors", "horizon", "stages"), [(2, None, 1), (4, None, 1), (3, 3, 1), (4, 3, 3)])
def test_the_best_case_is_that_of_a_linear_program_for_each_row(successors, horizon, stages, given):
    rng = np.random.default_rng(successors)
    mdp = random_mdp(rng, 4, successors, 0.9, horizon, stages)
    payoffs = rng.normal(size=stages * 4 * ACTIONS)
    policy = rng.dirichlet(np.ones(ACTIONS), mdp.steps * 4).ravel() if given else None
    case = best_case(mdp, payoffs, policy)
    values = np.zeros(4) if horizon else case.values[0]  # the fixed point is unique
    for step in reversed(range(mdp.steps)):
        values = backup_by_lp(mdp, payoffs, policy, step, values)
    assert case.values[0] == pytest.approx(values)
    assert case.total == pytest.approx(mean_by_lp(mdp.start, 0, values))
    assert 0 <= upper_bound(mdp, case) - case.total < 1e-8
    assert occupancy(mdp, case) @ np.resize(payoffs, len(case.policy)) == pytest.approx(case.total)


def test_long_rows_are_sorted():
    rng = np.random.default_rng(0)
    mdp = random_mdp(rng, 150, 130, 0.5)
    case = best_case(mdp, rng.normal(size=300))
    assert case.q_values[7] == pytest.approx(case.payoffs[7] + 0.5 * mean_by_lp(mdp.moves, 7, case.values[0]))


@pytest.mark.parametrize("successors", [1, 5])
def test_large_models_agree_with_dense_algebra(successors, monkeypatch):
    rng = np.random.default_rng(1)
    mdp = random_mdp(rng, 300, successors, 0.99)
    payoffs = rng.normal(size=600)
    case = best_case(mdp, payoffs)
    visits = occupancy(mdp, case)
    monkeypatch.setattr(planner, "_DENSE_STATES", 300)
    assert upper_bound(mdp, case) == pytest.approx(best_case(mdp, payoffs).total)
    assert visits == pytest.approx(occupancy(mdp, case), abs=1e-2)


def test_dense_tables_of_no_width_are_an_ordinary_model():
    kernel = np.array([[[1.0, 0], [0, 1]], [[0, 1], [0, 1]]])
    mdp = dense_mdp(kernel, kernel, np.array([1.0, 0]), 0.9, None)
    assert best_case(mdp, [1, 0, 2, 2]).total == pytest.approx(18)


@pytest.mark.parametrize("horizon", [None, 4])
@pytest.mark.parametrize("seed", range(5))
def test_the_bound_holds_whatever_the_planner_proposes(seed, horizon):
    rng = np.random.default_rng(seed)
    mdp = random_mdp(rng, 5, 3, 0.8, horizon)
    case = best_case(mdp, rng.normal(size=10))
    too_low = replace(case, values=case.values - rng.random(case.values.shape))
    unsorted = replace(case, thresholds=rng.permutation(case.thresholds))
    wrong_actions = replace(case, policy=1 - case.policy, values=0 * case.values)
    for broken in (too_low, unsorted, wrong_actions):
        assert upper_bound(mdp, broken) >= case.total


def extended_lp(low, high, start, discount, payoffs, limits):
    """In z(s, a, s'), the visits to each transition."""
    size = len(start)
    of_pair = np.kron(np.eye(size * ACTIONS), np.ones(size))
    spread = np.repeat(of_pair, size, axis=0)
    each = np.eye(low.size)
    within = [each - high.reshape(-1, 1) * spread, low.reshape(-1, 1) * spread - each]
    flow = np.kron(np.eye(size), np.ones(ACTIONS * size)) - discount * np.tile(np.eye(size), size * ACTIONS)
    gains = payoffs.T @ of_pair
    right = np.concatenate([-limits, np.zeros(2 * low.size)])
    return linprog(-gains[0], np.vstack([-gains[1:], *within]), right, flow, start)


def test_the_optimistic_optimum_is_that_of_the_extended_lp():
    verdicts = set()
    for seed in range(30):
        rng = np.random.default_rng(seed)
        centre = rng.dirichlet(np.ones(3), (3, ACTIONS))
        start = rng.dirichlet(np.ones(3))
        payoffs = rng.random((3 * ACTIONS, 1 + seed % 4))
        limits = rng.uniform(2, 3.2, seed % 4)
        found = None
        for radius in (0.1, 0.05):
            mdp = dense_mdp(centre - radius, centre + radius, start, 0.8, None)
            found = optimistic_optimum(mdp, payoffs, limits, near=found)
            wanted = extended_lp(centre - radius, centre + radius, start, 0.8, payoffs, limits)
            bound = upper_bound(mdp, found.case) - found.weights[1:] @ limits
            assert found.feasible == wanted.success
            verdicts.add(found.feasible)
            if found.feasible:
                assert (found.totals[0], bound) == pytest.approx((-wanted.fun, -wanted.fun))
                assert (found.totals[1:] >= limits - 1e-9).all()
                assert best_case(mdp, payoffs[:, 0], found.policy).total >= found.totals[0] - 1e-9
            else:
                assert bound < 0
    assert verdicts == {True, False}
