"""The kernels of a search, each against an independent reference: the generator, the shrinker and the plain LP."""

import numpy as np
import pytest

import cmdp_lp
from verify.commands.falsify.approximate import approximate_answer, approximate_values
from verify.search.drawing import draw
from verify.search.instance import Space
from verify.search.shrinking import ROUNDER, SMALLER, shrink


def test_draws_fill_their_space_and_are_feasible():
    space, rng = Space((2, 7), (2, 4), (0, 3), (0.5, 0.999), (2, 5)), np.random.default_rng(0)
    drawn = [draw(space, rng) for _ in range(200)]
    assert {each.states for each in drawn} == set(range(2, 8))
    assert {each.actions for each in drawn} == {2, 3, 4}
    assert {each.constraints for each in drawn} == {0, 1, 2, 3}
    assert {each.horizon for each in drawn} == {None, 2, 5}
    discounts = [each.discount for each in drawn if not each.horizon]
    assert (min(discounts), max(discounts)) == (0.5, 0.999)
    for each in drawn[:60]:
        model = each.model()
        assert isinstance(cmdp_lp.solve(model), cmdp_lp.Optimum)
        policy = rng.dirichlet(np.ones(each.actions), each.states)
        assert each.values(policy)[0] == pytest.approx(cmdp_lp.evaluate(model, policy).value)


@pytest.mark.parametrize("seed", range(5))
def test_a_fault_is_shrunk_to_the_least_model_that_shows_it(seed):
    def myopia_costs(instance):
        myopic = np.eye(instance.actions)[instance.signals[0].argmax(axis=1)]
        best = instance.best_policies(instance.signals[:1])[0]
        return instance.values(best)[0] > instance.values(myopic)[0] + 0.1

    rng = np.random.default_rng(seed)
    large = Space(states=(8, 12), actions=(4, 6), constraints=(3, 6))
    found = next(filter(myopia_costs, (draw(large, rng) for _ in range(1000))))
    small = shrink(found, myopia_costs, Space(), SMALLER + ROUNDER)
    assert myopia_costs(small)
    assert small.states <= 3 and (small.actions, small.constraints) == (2, 1)
    assert np.array_equal(small.signals, small.signals.round(2))


def test_approximate_optima_and_values_agree_with_certified_ones():
    rng = np.random.default_rng(0)
    for _ in range(40):
        instance = draw(Space(horizons=(3,)), rng)
        model, policy = instance.model(), rng.dirichlet(np.ones(instance.actions), instance.states)
        rough, optimum = approximate_answer(model), cmdp_lp.solve(model)
        assert (rough.value, rough.slater.value) == pytest.approx((optimum.value, optimum.slater.value), abs=1e-5)
        assert rough.multipliers.sum() == pytest.approx(optimum.multipliers.sum(), rel=1e-4, abs=1e-5)
        margins = cmdp_lp.evaluate(model, policy).margins
        assert approximate_values(model, policy).margins == pytest.approx(margins, abs=1e-8)
