"""The certificate's bounds hold in exact arithmetic whatever it is fed, and are no looser than they need be."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from awkward import CLOCKS, awkward_model, best_plan, ordinary_model
from pytest import approx
from scipy import sparse
from written import from_rules

from cmdp_lp import CMDP
from cmdp_lp.certificates import flat as certificate
from cmdp_lp.certificates.flat import _residuals, excess, from_start, longest_duration, policy_values, upper_bound
from cmdp_lp.linalg.chains import Chains
from cmdp_lp.linalg.dense import DenseChain
from cmdp_lp.numbers.arrays import EPS
from cmdp_lp.planning.planner import Planner
from cmdp_lp.solvers.exact.planner import RationalPlanner, fraction
from cmdp_lp.solvers.exact.tables import rationals
from cmdp_lp.solvers.judgement import assured_margins


def spoil_solves(monkeypatch, spoil):
    honest = DenseChain.values
    monkeypatch.setattr(DenseChain, "values", lambda chain, *rest: spoil(honest(chain, *rest)))


def random_policy(problem, rng):
    weights = rng.integers(3, size=len(problem.payoffs)) + problem.playing(problem.first_pair[1:] - 1)
    return weights / problem.per_state(weights)[problem.pair_state]


def assert_encloses(model, policy):
    problem, exact = model.posed.form.problem, rationals(policy.tolist())
    truth = RationalPlanner(model, model.posed.form.tabulated().origins).totals(
        exact / problem.per_state(exact)[problem.pair_state]
    )
    found = policy_values(Chains(problem), policy)
    for total, error, true in zip(found.totals, found.errors, truth):
        assert abs(Fraction(total) - fraction(true)) <= error
    return found


def true_bound(model, weights):
    planner, prices = RationalPlanner(model, model.posed.form.tabulated().origins), rationals(weights.tolist())
    return fraction(best_plan(planner, prices) @ prices - (prices[1:] * planner.limits).sum())


def loop(rewards, costs=None, limits=None, discount=0.75):
    costs = None if costs is None else [[costs]]
    return CMDP.from_arrays(np.ones((1, len(rewards), 1)), [rewards], costs, limits, [1], discount)


def rare_failure(chance, harm):
    """Beside it is a constraint that needs no special care."""
    rules = {
        ("up", "run"): ({"up": 1 - chance, "down": chance}, {"time": 1}),
        ("down", "run"): ({"down": 1}, {"reward": harm, "time": 1}),
    }
    return from_rules(rules, discount=0.9, initial={"up": 1}).pose(constraints="time>=0")


@pytest.mark.parametrize("seed", range(60))
def test_bounds_hold_on_awkward_models_however_bad_the_linear_solver(monkeypatch, seed):
    rng = np.random.default_rng([3, seed])
    model = awkward_model(rng)
    problem, weights = model.posed.form.problem, rng.random(1 + len(model.constraints))
    potential, truth = Planner(problem).optimise(weights).values @ weights, true_bound(model, weights)
    _ = problem.duration
    noise = [0, 1e-12, 1e-3][seed % 3]
    spoil_solves(monkeypatch, lambda values: values * (1 + noise * rng.normal(size=values.shape)))
    assert_encloses(model, random_policy(problem, rng))
    guess = potential * (1 + noise * rng.normal(size=problem.size))
    for wanted in (np.inf, float(truth), float(truth + abs(truth) / 10**9)):
        assert upper_bound(problem, weights, guess, wanted) >= truth


@pytest.mark.parametrize("clock", CLOCKS)
def test_bounds_are_tight_for_good_guesses(clock):
    rng = np.random.default_rng(0)
    model, weights = ordinary_model(rng, clock), np.array([1, 0.5, 2])
    found = assert_encloses(model, random_policy(model.posed.form.problem, rng))
    assert (found.errors < 1e-11 * found.sizes).all() and found.sizes == approx(found.totals)
    potential = Planner(model.posed.form.problem).optimise(weights).values @ weights
    assert upper_bound(model.posed.form.problem, weights, potential) == approx(
        float(true_bound(model, weights)), rel=1e-11
    )


@pytest.mark.parametrize("factor", [0, 0.5, 0.999, 1.5, -1])
@pytest.mark.parametrize("reward", [1, -1])
def test_on_a_loop_the_error_bound_is_the_error(monkeypatch, reward, factor):
    spoil_solves(monkeypatch, lambda values: factor * values)
    found = assert_encloses(loop([reward]), np.ones(1))
    assert found.errors == approx([4 * abs(1 - factor)])


@pytest.mark.parametrize("guess", [0, -100, 40, 56, 1000, np.nan])
def test_on_a_loop_any_guess_gives_the_dual_value(guess):
    model = loop([1, -4], [0.5, 9], [1.5])  # with a price of 2, the arms pay 2 and 14, and the limit costs 3
    assert upper_bound(model.posed.form.problem, np.array([1.0, 2.0]), np.array([guess], float)) == approx(
        4 * 14 - 3
    )


def test_the_dual_bound_follows_the_formula_between_states():
    rules = {("a", "go"): ({"b": 1}, {"reward": 8}), ("b", "go"): ({"b": 1}, {"reward": 1})}
    problem = from_rules(rules, discount=0.5, initial={"a": 1}).pose().posed.form.problem
    bounds = [
        upper_bound(problem, np.ones(1), np.array(v, float)) for v in ([9, 2], [8, 2], [9, 1], [11, 3], [40, 2])
    ]
    assert bounds == approx([9, 8 + 2 * 1, 9 + 2 * 0.5, 11, 2 * 8])


def test_a_negative_residual_earns_nothing_where_episodes_may_be_short():
    rules = {("a", "quit"): ({"end": 1}, {"reward": -1}), ("a", "try"): ({"a": 0.9, "end": 0.1}, {"reward": -1})}
    problem = from_rules(rules, discount=1, initial={"a": 1}).pose().posed.form.problem
    assert problem.duration == approx(10) and problem.duration >= 10
    assert upper_bound(problem, np.ones(1), np.array([-0.5])) == approx(-0.5)


@pytest.mark.parametrize("harm", [1, -1])
@pytest.mark.parametrize("chance", ["1e-9", "1e-40"])
def test_a_rare_failure_is_bounded_to_its_own_digits(chance, harm):
    model, weights = rare_failure(Fraction(chance), harm), np.array([1.0, 0.0])
    found, truth = assert_encloses(model, np.ones(2)), true_bound(model, weights)
    assert (found.errors < 1e-11 * found.sizes).all()
    potential, wanted = (
        Planner(model.posed.form.problem).optimise(weights).values[:, 0],
        float(truth + abs(truth) / 10**11),
    )
    assert truth <= upper_bound(model.posed.form.problem, weights, potential, wanted) <= wanted
    assert upper_bound(model.posed.form.problem, weights, potential) > wanted


def test_a_payoff_that_underflows_is_not_taken_for_zero():
    rules = {(state, "go"): ({state + 1: 1}, {}) for state in range(40)} | {
        (40, "go"): ({40: 1}, {"reward": 1e-200})
    }
    model = from_rules(rules, discount=1e-9, initial={"0": 1}).pose()
    found = assert_encloses(model, np.ones(41))
    assert found.totals == 0 < found.errors


def test_a_discounted_horizon_leaks_more_than_its_discount():
    model = loop([1]).with_problem(horizon=2, discount=0.75)
    assert assert_encloses(model, np.ones(2)).errors < 1e-13
    assert upper_bound(model.posed.form.problem, np.ones(1), np.array([1.75, 1])) == approx(1.75)
    assert upper_bound(model.posed.form.problem, np.ones(1), np.array([0.5, 0.5])) >= 1.75


def test_a_signal_that_the_policy_never_meets_is_exactly_zero():
    rules = {
        ("home", "stay"): ({"home": 1}, {}),
        ("home", "go"): ({"pit": 1}, {"reward": -1}),
        ("pit", "stay"): ({"pit": 1}, {"reward": -1}),
    }
    model = from_rules(rules, discount=0.9, initial={"home": 1}).pose()
    found = assert_encloses(model, np.array([1.0, 0, 1]))
    assert (*found.totals, *found.errors, *found.sizes) == (0, 0, 0)
    assert upper_bound(model.posed.form.problem, np.ones(1), np.array([0, -10.0])) == 0


def test_a_state_that_the_solver_gets_right_does_not_hide_one_that_it_gets_wrong(monkeypatch):
    rules = {("a", "go"): ({"a": 0.5, "b": 0.5}, {"reward": 1}), ("b", "go"): ({"b": 1}, {})}
    spoil_solves(monkeypatch, lambda values: values / 10)
    assert_encloses(from_rules(rules, discount=0.9, initial={"a": 1}).pose(), np.ones(2))


def test_sizes_do_not_cancel():
    assert assert_encloses(loop([0.3, -0.1], [2, 2], [0]), np.array([0.25, 0.75])).sizes == approx([0.6, 8])
    assert assert_encloses(loop([-1]), np.ones(1)).sizes == approx([4])
    assert assert_encloses(loop([3, -1]), np.array([0.25, 0.75])).sizes == approx([6])


def test_a_discount_near_one_is_taken_as_typed():
    model = loop([1], discount=0.999999999)  # the float misses 1 − γ in its eighth digit
    assert assert_encloses(model, np.ones(1)).errors < 100
    assert 10**9 <= upper_bound(model.posed.form.problem, np.ones(1), np.array([1e9 - 5])) < 10**9 + 1e-3


@pytest.mark.parametrize("sign", [1, -1])
def test_rows_that_miss_one_by_rounding_are_allowed_for(sign):
    size = 128  # each stored row sums to 1 + 120·EPS, which is too close to 1 to be renormalised
    kernel = np.full((size, 1, size), (1 + sign * 120 * EPS) / size)
    model = CMDP.from_arrays(kernel, np.ones((size, 1)), None, None, np.eye(1, size)[0], 1 / 2)
    model = model.with_problem(horizon=2)
    assert model.posed.form.problem.kernel[[0]].sum() != 1
    found = policy_values(Chains(model.posed.form.problem), np.ones(size + 1))
    assert 100 * EPS < abs(found.totals[0] - 2) <= found.errors[0]
    assert upper_bound(model.posed.form.problem, np.ones(1), np.r_[2 + sign * 120 * EPS, np.ones(size)]) >= 2


@pytest.mark.parametrize(
    ("reward", "cost", "limit"), [("1e9", "-999999999.9", "0"), ("0", "0", "-0.3"), ("0", "0", "0.1")]
)
def test_the_rounding_of_typed_numbers_is_allowed_for(reward, cost, limit):
    weights = np.ones(2)
    for shift in range(6):
        paid = {"reward": reward, "c": Fraction(cost) * (1 - Fraction(shift, 10**10))}
        draft = from_rules({("s", "a"): ({"s": 1}, paid)}, discount=0.5, initial={"s": 1})
        model = draft.pose(constraints=f"c>={Fraction(limit) * (1 + shift)}")
        potential = 2 * model.posed.form.problem.payoffs @ weights
        assert upper_bound(model.posed.form.problem, weights, potential) >= true_bound(model, weights)


@pytest.mark.parametrize("factor", [0.6, 0.99, 1, 3])
def test_the_longest_duration_survives_a_poor_planner(monkeypatch, factor):
    rules = {
        ("a", "slow"): ({"a": 0.9, "b": 0.1}, {"reward": 1}),
        ("b", "slow"): ({"b": 0.8, "end": 0.2}, {"reward": 1}),
    }
    problem = from_rules(rules, discount=1, initial={"a": 1}).pose().posed.form.problem
    monkeypatch.setattr(certificate, "_best_values", lambda *_: factor * np.array([15.0, 5.0]))
    assert 15 <= longest_duration(problem) == approx(15 * max(factor, 1))
    monkeypatch.setattr(certificate, "_best_values", lambda *_: np.array([5.0, 15.0]))
    assert longest_duration(replace(problem)) == np.inf


@pytest.mark.parametrize("discount", ["0.999999", "1"])
@pytest.mark.parametrize("seed", range(4))
def test_a_sharp_residual_is_within_its_allowance_and_far_below_the_values(seed, discount):
    rng = np.random.default_rng(seed)
    rules = {}
    for state in range(6):
        shares = [Fraction(int(share)) for share in rng.integers(1, 10**6, 6)] + [Fraction(state % 2)]
        chances = {str(target): share / sum(shares) for target, share in enumerate(shares) if share}
        if discount != "1":
            chances["0"] += chances.pop("6", 0)
        rules[str(state), "go"] = chances, {"reward": Fraction(int(rng.integers(1, 99)), 7)}
    model = from_rules(rules, discount=discount, initial={"0": 1}).pose()
    problem, exact = model.posed.form.problem, RationalPlanner(model, model.posed.form.tabulated().origins)
    values, paid = Planner(problem).optimise(np.ones(1)).values, problem.payoffs
    residuals, noise = certificate._sharp_residuals(problem, np.arange(6), paid, paid, values, 0)
    v = rationals(values[:, 0].tolist())
    for pair, (residual, allowance) in enumerate(zip(residuals[:, 0], noise[:, 0])):
        truth = exact.payoffs[pair, 0] + sum(flow * v[to] for to, flow in exact._flows[pair].items()) - v[pair]
        assert abs(Fraction(residual) - fraction(truth)) <= allowance < EPS * values.min() / 100


@pytest.mark.parametrize("spoiled_by", [0, 1e-9, 0.5])
@pytest.mark.parametrize("discount", ["0.9", "0.999", "0.9999999", "1"])
def test_values_from_visits_are_within_their_errors_whatever_the_visits(monkeypatch, discount, spoiled_by):
    rng = np.random.default_rng(0)
    rules = {}
    for state in range(24):
        for action in "ab":
            shares = [Fraction(int(share)) for share in rng.integers(1, 10**6, 3)]
            targets = (state - 1) % 24, (state + 1) % 24, "end" if discount == "1" and state % 5 == 0 else state
            chances = {str(target): share / sum(shares) for target, share in zip(targets, shares)}
            paid = {"reward": Fraction(int(rng.integers(-99, 99)), 7), f"x{state // 2}": Fraction(1, 3)}
            rules[str(state), action] = chances, paid
    limits = [f"x{zone}>=0" for zone in range(12)]
    model = from_rules(rules, discount=discount, initial={"0": 1}).pose().with_problem(constraints=limits)
    problem, exact = model.posed.form.problem, RationalPlanner(model, model.posed.form.tabulated().origins)
    honest = DenseChain.visits_from

    def spoiled(chain, start):
        return honest(chain, start) * (1 + spoiled_by * rng.uniform(-1, 1, len(start)))

    monkeypatch.setattr(DenseChain, "visits_from", spoiled)
    shares = rationals(rng.integers(1, 9, len(problem.payoffs)).tolist())
    shares = shares / problem.per_state(shares)[problem.pair_state]
    policy = np.array([float(fraction(share)) for share in shares])
    found = certificate.values_from_visits(problem, Chains(problem).of(policy), policy)
    assert problem.has_sparse_limits
    for total, error, truth in zip(found.totals, found.errors, exact.totals(shares), strict=True):
        assert abs(Fraction(total) - fraction(truth)) <= error
    assert spoiled_by or (found.errors <= 100 * EPS * (problem.duration + 1) * found.sizes).all()
    assert (
        spoiled_by
        or discount == "1"
        or (policy_values(Chains(problem), policy).errors < 1e-11 * found.sizes).all()
    )


# Rounding seldom does its worst, so the allowances for it are held to the worst case, term by term.
# U is the relative error of one rounding. A sum of n products errs by n·U of its terms, a typed number by U, and
# a stored row of n probabilities by 3n·U, since it is renormalised only if its computed sum misses 1 by 2n·U.
U = EPS / 2


def uniform(size, actions=1, rewards=0.0, d=0, discount=0.5):
    kernel, shape = np.full((size, actions, size), 1 / size), (size, actions)
    costs = (np.zeros((d, *shape)), np.zeros(d)) if d else (None, None)
    return CMDP.from_arrays(
        kernel, np.broadcast_to(rewards, shape), *costs, kernel[0, 0], discount
    ).posed.form.problem


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n", [1, 16])
@pytest.mark.parametrize(
    ("paid", "here", "ahead", "common", "terms"),
    [(1, 0, 0, 0, 100), (0, 1, 0, 0, 0), (0, 0, 1, 0, 0), (0, 0, 0, 1, 0)],
)
def test_a_residual(sign, n, paid, here, ahead, common, terms):
    row = sparse.csr_array(np.r_[0, 0, np.full(n, 1 / n)][None])
    values = sign * (np.r_[here, 0, np.full(n, ahead)] + float(common))
    problem, payoff = uniform(1, discount=0.125), np.full(1, float(paid))
    _, noise = _residuals(problem, row, np.zeros(1, int), sign * payoff, payoff, values, terms)
    worst = U * ((terms + 5) * paid + 3 * here + (4 * n + 6) * 0.125 * ahead + 6 * 0.875 * common)
    assert worst <= noise[0] <= (2 if ahead else 30) * worst


@pytest.mark.parametrize("size", [1, 2, 32, 4096])
def test_the_sum_over_the_start(size):
    _, error = from_start(replace(uniform(1), start=np.full(size, 1 / size)), np.resize([1.0, -1.0], size))
    depth = min(size - 1, 18 + np.log2(size))  # of the additions, here and where the start was normalised
    assert U * (2 * depth + 5) <= error <= 100 * U


def test_the_sum_over_actions():
    problem = uniform(2, actions=64, rewards=np.resize([1.0, -1.0], 64), discount=0)
    policy = np.r_[np.full(64, 1 / 64), np.eye(1, 64)[0]]
    found = policy_values(Chains(replace(problem, start=np.array([1.0, 0]))), policy)
    mixed_with_pure = policy_values(Chains(problem), policy)
    assert min(found.errors, mixed_with_pure.errors) >= 3 * 64 * U  # the sum, and the probabilities' own


def test_the_sum_over_signals():
    problem = replace(uniform(1, d=100, discount=0), paid=np.resize([1.0, -1.0], (1, 101)))
    weights = np.r_[0.0, np.ones(100)]
    assert excess(problem, np.zeros(1), np.full(1, 100.0), np.zeros(1)) >= 102 * U * 100
    assert upper_bound(problem, weights, np.zeros(1)) >= 102 * U * 100
    assert upper_bound(replace(problem, paid=np.ones((1, 101))), np.r_[0, problem.payoffs[0, 1:]], np.zeros(1)) > 0


@pytest.mark.parametrize("d", [1, 100])
def test_the_sum_over_limits(d):
    limits = np.resize([-1.0, 1.0], d)
    problem = replace(uniform(1, d=d), limits=limits)
    assert upper_bound(problem, np.ones(1 + d), np.zeros(1)) + limits.sum() >= (d + 3) * U * d


@pytest.mark.parametrize("limit", [1000.0, -1000.0])
def test_a_margin(limit):
    problem = replace(uniform(1, d=1), limits=np.array([limit]))
    assert U <= (-limit - assured_margins(problem, policy_values(Chains(problem), np.ones(1)))) / 1000 <= 8 * U


def test_the_longest_duration(monkeypatch):
    monkeypatch.setattr(certificate, "_best_values", lambda *_: np.ones(1))
    monkeypatch.setattr(certificate, "excess", lambda *_: np.zeros(1))
    assert 1 + 3 * U < certificate.longest_duration(uniform(1)) < 1 + 20 * U


def test_the_error_of_a_value_includes_the_sum_over_the_start():
    size = 64
    kernel = sparse.eye_array(size, format="csr")
    problem = CMDP.from_arrays(
        kernel, np.ones((size, 1)), None, None, np.full(size, 1 / size), 0
    ).posed.form.problem
    assert policy_values(Chains(problem), np.ones(size)).errors >= from_start(problem, np.ones(size))[1]
