"""The figures were computed apart from the product, for S = 5, A = 3, γ = 0.9, ε = 0.5, δ = 0.05, ζ = 1."""

import math
from fractions import Fraction

import numpy as np
import pytest
from models import bandit

import cmdp_lp
from cmdp_lp import InputError
from primal_dual import learn
from primal_dual.toolkit import recipe_parameters

NAMES = ("eps_opt", "shift", "omega", "U", "eps1", "eta", "T", "N")
TABLE = {
    ("relaxed", "paper", 2): (0.125, -0.1875, 0.00625, 320, 1.3021e-05, 0.00022097, 2.0972e10, 1.3337e09),
    ("relaxed", "paper-statement", 2): (
        0.125,
        -0.1875,
        0.00625,
        320,
        2.6042e-05,
        0.00022097,
        2.0972e10,
        1.3081e09,
    ),
    ("relaxed", "thesis", 1): (0.125, -0.1875, 0.00625, 128, 2.6042e-05, 0.00044194, 8.3886e08, 9.6077e08),
    ("relaxed", "corrected", 2): (0.125, -0.1875, 0.00625, 214.67, 2.2744e-08, 0.00031249, 4.7192e09, 2.4329e09),
    ("relaxed", "corrected", 1): (0.125, -0.1875, 0.00625, 214.67, 9.0976e-08, 0.00062497, 1.1798e09, 1.5074e09),
    ("strict", "paper", 2): (0.000125, 0.000625, 0.005, 80, 5.2083e-11, 2.2097e-07, 1.3107e15, 1.7194e15),
    ("strict", "paper-statement", 2): (0.0005, 0.0025, 0.005, 40.2, 1.0417e-10, 1.2485e-06, 1.0368e13, 1.0349e14),
    ("strict", "paper-statement", 1): (0.0005, 0.0025, 0.005, 40.2, 2.0833e-10, 2.4969e-06, 2.5921e12, 7.1176e13),
    ("strict", "thesis", 1): (0.001, 0.005, 0.005, 40.2, 8.3333e-10, 4.9938e-06, 6.4802e11, 1.7395e13),
    ("strict", "corrected", 2): (0.0005, 0.0025, 0.005, 40.2, 1.9386e-12, 1.2485e-06, 1.0368e13, 2.9039e12),
    ("strict", "corrected", 1): (0.0005, 0.0025, 0.005, 40.2, 7.7544e-12, 2.4969e-06, 2.5921e12, 1.7233e12),
}


def recipe_of(S, A, d, h, given, **settings):
    """What a learner is prescribed on a model of these sizes."""
    kernel = np.full((S, A, S), 1 / S)
    model = cmdp_lp.CMDP.from_arrays(kernel, np.ones((S, A)), np.ones((d, S, A)), np.zeros(d), kernel[0, 0], 0.5)

    def spy(simulator, rng):
        simulator.keep(recipe_parameters(simulator, **given))
        yield simulator.task.uniform_policy(), None

    return learn(model.with_problem(discount=1 - Fraction(1, h)), spy, **settings).details


def prescribed(setting, recipe, d, zeta=1, **given):
    return recipe_of(5, 3, d, 10, given | {"zeta": zeta}, setting=setting, recipe=recipe, epsilon=0.5)


@pytest.mark.parametrize("row", TABLE)
def test_each_recipe(row):
    found = prescribed(*row).to_json()
    assert [found[name] for name in NAMES] == pytest.approx(TABLE[row], rel=6e-5, abs=0)


@pytest.mark.parametrize(("recipe", "powers"), [("paper", (1, -1, -4, 2)), ("corrected", (1, -1, -4, 3))])
def test_how_the_strict_recipes_follow_zeta(recipe, powers):
    one, half = (prescribed("strict", recipe, 2, zeta).to_json() for zeta in (1, Fraction(1, 2)))
    ratios = [one[name] / half[name] for name in ("shift", "U", "T", "eps1")]
    assert ratios == pytest.approx([2.0**power for power in powers], rel=0.01)


def test_strict_samples_grow_as_d_cubed_in_the_paper_and_as_d_once_corrected():
    for recipe, power in (("paper", 3), ("corrected", 1)):
        ratio = prescribed("strict", recipe, 128).N / prescribed("strict", recipe, 64).N
        assert 2**power < ratio < 1.1 * 2**power


def test_a_union_bound_far_below_the_least_float():
    assert 2 < prescribed("relaxed", "corrected", 200).N / prescribed("relaxed", "corrected", 100).N < 2.2


def test_what_is_derived_follows_an_override_unless_it_is_set_too():
    changed = prescribed("relaxed", "corrected", 1, T=400, U=Fraction(8))
    assert (changed.eps1, changed.eta) == (Fraction(1, 100), pytest.approx(8 / (10 * 20)))
    assert prescribed("relaxed", "corrected", 1, T=400, eps1=Fraction(1, 7)).eps1 == Fraction(1, 7)
    assert prescribed("strict", "paper", 1, shift=Fraction(1, 10)).eps_opt == Fraction(1, 50)


def test_zeta_comes_from_the_lp_or_from_the_user():
    model = bandit([1, 0], [[0, 1]], [0.6])
    assert learn(model, setting="strict").parameters["U"] == pytest.approx(8 / 0.4)
    assert learn(model, setting="strict", parameters={"zeta": 0.1}).parameters["U"] == pytest.approx(80)
    with pytest.raises(InputError, match="Slater constant is 0"):
        learn(bandit([1, 0], [[0, 1]], [1]), setting="strict")


def test_signals_outside_the_unit_interval_make_epsilon_smaller():
    run = learn(bandit([10, -10], [[0, 1]], [0.5]), epsilon=0.2)
    assert run.parameters["eps_opt"] == pytest.approx(0.2 / 20 / 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameters": {"eps_1": 1}}, "Did you mean 'eps1'"),
        ({"parameters": {"T": 0}}, "Parameter T"),
        ({"parameters": {"U": "nan"}}, "Parameter U"),
        ({"parameters": {"N": 5}, "known_model": True}, "no meaning"),
        ({"epsilon": 1e-40}, "1e100"),
        ({"epsilon": 1e-12}, "floating point cannot plan"),
        ({"delta": 1}, "delta="),
        ({"recipe": "papr"}, "Did you mean 'paper'"),
    ],
)
def test_bad_settings(arguments, message):
    with pytest.raises(InputError, match=message):
        learn(cmdp_lp.load("example:rover"), **arguments)


@pytest.mark.parametrize("seed", range(60))
def test_the_sample_sizes_against_the_formulas_written_out(seed):
    """The overrides are far out of the theorems' range, so that each term of each maximum has its turn."""
    rng = np.random.default_rng(seed)
    S, A, d, h = (int(rng.integers(low, high)) for low, high in ((1, 9), (1, 5), (1, 6), (1, 30)))
    delta, epsilon, shift, U = 10 ** rng.uniform([-3, -3, -3, 0], [-0.1, 2.5, 2.5, 1])
    omega, eps1 = 10 ** rng.uniform(-3, 0), U / rng.integers(1, 4)

    def C(delta, iota):
        return 72 * math.log(16 * (1 + omega + d * U) * S * A * math.log(math.e * h) * h**2 / (iota * delta))

    one, shared = (C(each, omega * each * (eps1 / U) ** d / (30 * h * S * A**2)) for each in (delta, delta / d))
    free, free_shared = (72 * math.log(4 * S * math.log(math.e * h) / each) for each in (delta, delta / d))
    share = delta / ((d + 1) * (math.ceil(Fraction(U) / Fraction(eps1)) + 1) ** d)
    corrected = C(share, omega * share / (30 * h * S * A**2))
    relaxed = max(64 * one, 64 / 9 * shared, 64 * free, 256 / 9 * free_shared) / epsilon**2
    strict = max(
        100 * one / shift**2, 25 / 16 * shared / shift**2, 100 * free / epsilon**2, free_shared / shift**2
    )
    expected = {
        ("relaxed", "paper"): max(h**3 * relaxed, 4 * h * shared),
        ("strict", "paper"): max(h**3 * strict, 4 * h * shared),
        ("relaxed", "corrected"): 64 * corrected * h**3 / epsilon**2,
        ("strict", "corrected"): 25 / 16 * corrected * h**3 / shift**2,
    }
    given = {
        name: Fraction(value) for name, value in {"omega": omega, "U": U, "eps1": eps1, "shift": shift}.items()
    }
    for (setting, recipe), samples in expected.items():
        found = recipe_of(S, A, d, h, given, setting=setting, recipe=recipe, epsilon=epsilon, delta=delta)
        assert pytest.approx(math.ceil(samples), rel=1e-12) == found.N
        assert found.theta == pytest.approx(eps1 / (2 * found.eta))


def test_the_exact_constants_and_the_sizes_of_a_model():
    assert prescribed("relaxed", "paper", 2).T == 20_971_520_000
    assert prescribed("strict", "paper", 2).eps1 == Fraction(1, 4 * 240_000 * 2 * 10**4)
    assert prescribed("relaxed", "paper", 0) == prescribed("relaxed", "paper", 1)
    rover = learn(cmdp_lp.load("example:rover"), "plug-in", epsilon=0.5)  # no state has over 3 of its actions
    assert rover.parameters["N"] == prescribed("relaxed", "paper", 2).N


@pytest.mark.parametrize(
    ("recipe", "given"),
    [("thesis", {"U": 2}), ("corrected", {"U": 2, "shift": 0.1}), ("paper", {"U": 2, "shift": 0.1, "eps1": 0.01})],
)
def test_a_strict_run_needs_no_margin_once_all_that_follows_from_it_is_set(recipe, given):
    model = bandit([1, 0], [[0, 1]], [1])
    assert learn(model, setting="strict", recipe=recipe, parameters=given | {"T": 5}).parameters["zeta"] is None
