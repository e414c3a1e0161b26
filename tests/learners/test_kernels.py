"""Numerical kernels that no public name reaches, each held to a closed form or to exact arithmetic.

The enclosure and the audit are worked out for the bandit r = (1, 0), c = (0, 1), b′ = 0.3. Its dual function is
D(λ) = max(1, λ) − 0.3λ, and the optimum at b′ + θ is 0.7 − θ with the multiplier 1.
"""

from fractions import Fraction

import numpy as np
import pytest
from models import bandit

from primal_dual.descent.accounting import StepAudit
from primal_dual.descent.enclosure import Duality, enclose
from primal_dual.descent.log import Segment
from primal_dual.descent.net import Net
from primal_dual.descent.regions import Regions
from primal_dual.descent.walk import Walk
from primal_dual.features.design import _thinned
from primal_dual.learners.opdop.regression import OneHotKernel
from primal_dual.simulators.rollouts import alias_table

NET = Net(Fraction(4), Fraction(2, 10_000), 0.01)
THETA = 0.01


def ends(intervals):
    return np.array([(each.low, each.high) for each in intervals]).T


def regret(comparator, largest_gradient):
    return (0.5 - comparator) ** 2 / (2 * 0.01 * 10_000) + 0.01 * (largest_gradient + THETA) ** 2 / 2


def tail(model, start=(0.5,)):
    duality = Duality(model.posed.form.original)
    return enclose(duality, duality.reference(THETA), NET, np.array(start), 10_000).values


def test_the_bounds():
    values = tail(bandit([1, 0], [[0, 1]], [0.3]))
    reward = 0.69 - regret(0, 0.7)
    margin = -THETA - (regret(4, 0.7) + 0.7 + THETA - 0.69) / (4 - 1)
    assert ends(values)[0] == pytest.approx([reward, 0.3 + margin], abs=1e-9)
    assert ends(values)[1] == pytest.approx([0.7 - margin, 0.3 + 0.7 - reward], abs=1e-9)


def test_a_missing_margin_is_paid_for_at_the_cap():
    values = tail(bandit([1, 0.5], [[0, 0.3]], [0.3]))  # b′ + θ is out of reach
    assert ends(values)[0][0] == pytest.approx(0.5)
    price = 5 / 3
    slack = 0.5 + THETA * price - (0.5 - 4 * THETA)
    assert ends(values)[0][1] == pytest.approx(0.3 - THETA - (regret(4, 0.3) + slack) / (4 - price), abs=1e-9)


def test_a_limit_that_every_policy_meets_costs_nothing():
    alone, both = (
        tail(bandit([1, 0], [[0, 1]], [0.3])),
        tail(bandit([1, 0], [[0, 1], [1, 1]], [0.3, 0.5]), (0.5, 0)),
    )
    assert ends(both)[0][:2] == pytest.approx(ends(alone)[0], abs=1e-9)


@pytest.mark.parametrize(
    ("length", "start", "step", "end", "error", "shortfall"),
    [
        (1, 2500, 15, 2515, 0, 0),
        (1, 2500, 16, 2516, 1, 0),
        (1, 2500, 13, 2513, 2, 0),
        (1, 2500, 15, 2500, 15, 0),  # the right step is logged, and the next starts where this one did
        (1, 19995, 5, 20000, 0, 0.31 * 2.999),  # clipped rightly, but the other action is the greedy one
        (201, 2500, 15, 5515, 0, 0.31 * 0.1),  # a jump that goes on to λ = 1.1
    ],
)
def test_the_audit_of_a_step_on_the_first_action(length, start, step, end, error, shortfall):
    problem = bandit([1, 0], [[0, 1]], [0.3]).posed.form.original
    walk = Walk(Regions(problem), NET)
    walk.regions.enter(np.zeros(1), 1.0)
    walk.segments = [Segment(0, [start], [end], np.array([[0, length, 0, step]]), 1, [0], [length], None)]
    audit = StepAudit.of([walk], Duality(problem).reference(THETA))
    assert (audit.step_error, audit.shortfall) == pytest.approx((error, shortfall), abs=1e-8)
    assert audit.passed == (not error and not shortfall)


def test_halves_round_up_and_the_cap_is_a_point_of_the_net():
    net = Net(Fraction(26, 10), Fraction(1), 1.0)
    nearest = [net.nearest(Fraction(tenths, 10)) for tenths in (-7, 4, 5, 22, 23, 99)]
    assert net.multipliers(nearest).tolist() == [0, 0, 1, 2, 2.6, 2.6]


@pytest.mark.parametrize("cap", ["2.6", "3", "0.3", "2.25"])
def test_a_move_lands_where_rounding_the_exact_update_does(cap):
    net = Net(Fraction(cap), Fraction(1, 2), 0.25)
    for gradient in np.arange(-60, 61) / 4:
        shift = -Fraction(gradient) / 2
        step, reach, drop = net.move(float(gradient))
        assert net.top - drop == net.nearest(2 * net.cap + shift)
        for k in range(net.top):
            landed = net.top if net.top - k <= reach else min(max(k + step, 0), net.top - 1)
            assert landed == net.nearest(k + shift)


def test_an_alias_table_holds_exactly_the_given_chances():
    rng = np.random.default_rng(1)
    sizes = rng.integers(1, 9, 300)
    offsets = np.append(0, sizes.cumsum())
    chances = rng.random(offsets[-1]) ** 8 * (rng.random(offsets[-1]) < 0.7)
    chances[offsets[:-1]] += 1e-12
    chances /= np.add.reduceat(chances, offsets[:-1]).repeat(sizes)
    _, slots = alias_table(offsets, chances, np.arange(len(chances)))
    keep, outcomes = slots["keep"], np.column_stack([slots["own"], slots["other"]])
    shares = np.column_stack([keep.clip(0, 1), 1 - keep.clip(0, 1)]) / sizes.repeat(sizes)[:, None]
    implied = np.bincount(outcomes.ravel(), shares.ravel())
    assert implied == pytest.approx(chances, abs=1e-14)
    assert not implied[chances == 0].any()


def test_thinning_keeps_the_moment_matrix():
    points = np.random.default_rng(0).standard_normal((30, 3))
    weights = _thinned(points, np.full(30, 1 / 30))
    assert np.count_nonzero(weights) <= 6 and weights.min() >= 0 and weights.sum() <= 1 + 1e-12
    assert points.T @ (weights[:, None] * points) == pytest.approx(points.T @ points / 30)


def test_a_block_takes_bounded_room_however_often_it_is_visited():
    regression, rng = OneHotKernel(pairs=50, states=3, signals=2), np.random.default_rng(0)
    for _ in range(500):
        regression.predict(rng.random((3, 2)))
        regression.observe(int(rng.integers(2)), rng.random(2))
    assert regression._rows.shape[1] <= 20
