"""Long chains, slow discounts and many limits: where a method crawls, or rounding adds up."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from awkward import as_if_large, awkward_model, faults
from pytest import approx
from scipy import sparse
from structured import by_linprog, line, with_pits, zoned

import cmdp_lp
from cmdp_lp import CMDP, UndecidedError


def test_with_many_limits_the_decomposition_gives_way():
    model, heard = zoned(), []
    found, plain = cmdp_lp.solve(model, progress=heard.append), by_linprog(model)
    assert found.method == "interior" and len(heard) < 100 and found.certificate.feasibility_proved
    assert (found.value, *found.multipliers) == approx((-plain.fun, *-plain.ineqlin.marginals), rel=1e-6, abs=1e-9)
    assert found.slater.value == approx(40 / 25) and found.unique_multipliers
    assert len(found.mixture) <= 26 and cmdp_lp.evaluate(model, found.mixture).value == approx(found.value)
    patient = cmdp_lp.solve(model, "decomposition")
    assert patient.method == "decomposition" and patient.value == approx(found.value, rel=2e-9)


def test_many_limits_that_cannot_be_met_or_that_repeat():
    model = zoned()
    assert cmdp_lp.solve(model.with_limits([Fraction(5)] * 25)).shortfall == approx(1)
    twice = cmdp_lp.solve(zoned(extra=[0]))
    assert not twice.unique_multipliers
    assert twice.multipliers.sum() == approx(cmdp_lp.solve(model).multipliers.sum())


@pytest.mark.parametrize(("kinds", "others"), [(50, 0), (1, 2), (1, 8), (30, 12)])
def test_limits_of_zero_are_kept_exactly(kinds, others):
    model = with_pits(kinds, others)
    found = cmdp_lp.solve(model)
    assert found.value == approx(-by_linprog(model).fun, rel=1e-6)
    assert found.certificate.feasibility_proved and not found.constraint_values[:kinds].any()
    assert found.slater.value == 0 and not found.unique_multipliers


def test_limits_of_zero_that_rule_out_another_limit():
    P, r, c, b, rho, gamma = with_pits(8, 0).to_arrays()
    torn = CMDP.from_arrays(P, r, [*c, -c[0]], [*b, 1], rho, gamma)
    assert cmdp_lp.solve(torn).shortfall == approx(0.5)


def test_many_limits_on_two_queues_whose_states_are_mostly_rare():
    """Admit or not, and run each of two servers in series slowly or fast."""
    state, action = np.indices((2500, 8))
    x, y = divmod(state, 50)
    admit, first, second = action & 1, action >> 1 & 1, action >> 2
    chances = [0.3 * admit * (x < 49), (0.2 + 0.14 * first) * (x > 0) * (y < 49), (0.2 + 0.13 * second) * (y > 0)]
    targets = np.concatenate([state + move for move in (50, -49, -1, 0)], axis=None).clip(0, 2499)
    entries = np.concatenate([*chances, 1 - sum(chances)], axis=None)
    kernel = sparse.csr_array((entries, (np.arange(len(entries)) % state.size, targets)))
    kernel.eliminate_zeros()
    group = np.append(-1, np.random.default_rng(0).integers(100, size=2499))
    arrays = kernel, 400 * chances[2] - 5 * (first + second), [-1.0 * (group[state] == k) for k in range(100)]
    free = CMDP.from_arrays(*arrays, np.full(100, -1000), np.eye(1, 2500)[0], 0.999)
    unlimited = cmdp_lp.solve(free)
    found = cmdp_lp.solve(free.with_limits(unlimited.constraint_values / 2))
    assert found.method == "interior" and found.certificate.feasibility_proved
    assert found.value >= unlimited.value / 2  # which a mixture with never admitting attains


def test_an_optimum_with_many_ties_is_still_a_small_mixture():
    P, _, c, b, rho, gamma = zoned(zones=10).to_arrays()
    model = CMDP.from_arrays(P, c[0] + 2 * c[-1], c, b, rho, gamma)
    found = cmdp_lp.solve(model, "cvxpy")
    assert np.count_nonzero(np.asarray(found.policy)) > len(rho) + 200 and len(found.mixture) <= 11
    mixed = cmdp_lp.evaluate(model, found.mixture)
    assert mixed.value == approx(found.value, rel=1e-9) and mixed.violation < 1e-9


def test_the_lp_method_needs_no_decomposition_to_see_that_multipliers_are_unique():
    heard = []
    assert cmdp_lp.solve(zoned(), "lp", progress=heard.append).unique_multipliers
    assert not any("policies" in step.detail for step in heard)


def test_the_interior_point_method_is_never_wrong_on_awkward_models():
    solved = 0
    for seed in range(30):
        model = awkward_model(np.random.default_rng([5, seed]))
        truth = cmdp_lp.solve(model, exact=True)
        with as_if_large(), suppress(UndecidedError):
            found = cmdp_lp.solve(model, "interior")
            assert faults(model, found, truth, large=True) == []
            solved += found.status == "optimal" and found.method == "interior"
    assert solved >= 12


def test_a_high_price_at_a_slow_discount_is_certified():
    """The population's size is worth far more than the harvest, so its rounding would swamp the tolerance."""
    size = 2000
    x, effort = np.arange(1, size + 1)[:, None] / size, 0.05 * np.arange(3)
    kernel = line(size, 0.45 * x * (1 - 0.6 * x), (0.1 + effort) * x)
    arrays = kernel, 1000 * effort * x - 800 * effort**2, np.repeat(x, 3, axis=1)
    found = cmdp_lp.solve(CMDP.from_arrays(*arrays, [0.99e6], np.full(size, 1 / size), 0.999999))
    assert found.certificate.feasibility_proved and found.multipliers[0] * 1e6 > 3 * found.value
    assert found.certificate.upper - found.certificate.lower <= 1e-9 * found.value


@pytest.mark.parametrize("can_wait", [False, True])
def test_a_walk_of_ten_million_steps_keeps_its_digits(can_wait):
    size = 3001  # a fair walk from 0, which it cannot leave downwards, takes n(n + 1) steps to reach n
    chance = np.where(np.arange(size)[:, None] < size - 1, [0.5, 0.0 if can_wait else 0.25], 0.0)
    steps = np.where(np.arange(size)[:, None] < size - 1, [-1.0, -1.0], 0.0)
    found = cmdp_lp.solve(CMDP.from_arrays(line(size, chance, chance), steps, None, None, np.eye(1, size)[0], 1))
    assert found.certificate.lower <= -3000 * 3001 <= found.certificate.upper <= found.certificate.lower + 1e-3
