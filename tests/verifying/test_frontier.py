from itertools import pairwise

import numpy as np
import pytest
from models import bandit, random_model

import cmdp_lp
import verify


def test_a_bandits_curve_is_the_hull_of_its_actions():
    # The second action lies on an edge, and the last ties with the one before it on the signal.
    model = bandit([1, 0.9, 0.8, 0.3, 0.2, 0, 1], [[0.2, 0.4, 0.6, 0.5, 1, 1, 0.1]], [0.5])
    curve = verify.frontier(model, "c1")
    assert curve.range == pytest.approx((0.1, 1))
    table = curve.tables["breakpoints"][["limit", "value", "multiplier"]].to_numpy()
    assert table == pytest.approx(np.array([[0.2, 1, 0], [0.6, 0.8, 0.5], [1, 0.2, 1.5]]))


@pytest.mark.parametrize("seed", range(8))
def test_every_piece_agrees_with_a_solve_at_its_middle(seed):
    model = random_model(np.random.default_rng(seed), d=2, states=6)
    model = model.with_problem(
        **[{}, {"minimize": "reward"}, {"horizon": 4}, {"maximize": "c2"}][seed // 2 % 4 if seed < 7 else 0]
    )
    signal = "c1" if seed < 6 else "action[0]"
    points = verify.frontier(model, signal).to_json()["breakpoints"]
    pieces = [pair for pair in pairwise(points) if pair[0]["side"] == pair[1]["side"]]
    assert pieces and {point["side"] for point in points} == (
        {"at_least"} if seed < 6 else {"at_least", "at_most"}
    )
    for one, other in pieces:
        limit = f"{signal}{'>=' if one['side'] == 'at_least' else '<='}{(one['limit'] + other['limit']) / 2!r}"
        optimum = cmdp_lp.solve(model.with_problem(constraints=[limit]), "lp")
        assert optimum.value == pytest.approx((one["value"] + other["value"]) / 2, abs=1e-8)
        assert optimum.multipliers[0 if seed < 6 else 2] == pytest.approx(other["multiplier"], rel=1e-5)


def test_other_limits_that_conflict():
    curve = verify.frontier(bandit([1, 0], [[0, 1], [0, 1]], [0.5, 2]), "c1")
    assert (curve.range, curve.outcome) == (None, "no")
