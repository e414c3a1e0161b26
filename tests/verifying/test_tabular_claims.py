"""Both sides of each claim, against closed forms and against plain linear algebra."""

import math

import numpy as np
import pytest
from models import bandit, random_model
from plain_loop import algorithm_1, greedy, values_of

import cmdp_lp
import verify


def row(report, name, part=None, variant="printed", model=None):
    (found,) = (
        each
        for each in report.rows
        if (each.id, each.variant) == (name, variant) and part in (None, each.part) and model in (None, each.model)
    )
    return found


def sides(*arguments, **keywords):
    found = row(*arguments, **keywords)
    return found.measured.high, found.bound


def values(P, signals, gamma, rho, policy):
    moves, paid = np.einsum("sa,sat->st", policy, P), np.einsum("sa,ksa->sk", policy, signals)
    return rho @ np.linalg.solve(np.identity(len(P)) - gamma * moves, paid)


@pytest.fixture(scope="module", params=["relaxed", "strict"])
def sampled(request):
    """A short sampled run with S = 4, A = 3, d = 2 and h = 10/3, and its policies' values by plain solves."""
    model = random_model(np.random.default_rng(5), d=2)
    parameters = {"N": 10**7, "T": 2000, "U": 8, "eps1": "1e-5", "omega": 0.01, "eps_opt": 0.02}
    parameters["shift"] = 0.03 if request.param == "strict" else -0.04
    report = verify.verify(model, setting=request.param, parameters=parameters)
    P, r, _, b, rho, gamma = model.to_arrays()
    estimate, perturbed, c, *_ = report.run.empirical_model.to_arrays()
    signals = np.stack([perturbed, *c, r])

    def both(mixture):
        return [
            sum(w * values(kernel, signals, gamma, rho, np.asarray(each)) for w, each in mixture)
            for kernel in (P, estimate)
        ]

    return report, b, both(report.run.policy), both(report.optimum.policy.as_mixture())


H = 10 / 3


def test_the_guarantee_measures_the_true_model(sampled):
    report, b, (true, _), _ = sampled
    gap, violation = (each for each in report.rows if each.claim.guarantee and each.id.startswith("buckley"))
    assert gap.measured.high == pytest.approx(report.optimum.value - true[3])
    assert violation.measured.high == pytest.approx((b - true[1:3]).max())
    assert (gap.bound, violation.bound) == (0.1, 0 if report.run.settings.strict else 0.1)
    assert gap.risk == pytest.approx(0.2 if report.run.settings.strict else 0.15)
    assert gap.verdict == "not-applicable" and "N is the recipe's" in gap.failed_premise


def test_the_concentration_claims(sampled):
    report, _, (true, empirical), (best, best_empirical) = sampled
    errors, best_errors, size = abs(true - empirical), abs(best - best_empirical), H**3 / 10**7
    ell = 1 + math.log(H)

    def independent(delta):
        return math.sqrt(72 * math.log(4 * 4 * ell / delta) * size)

    def dependent(delta, iota):
        return math.sqrt(72 * math.log(16 * (1.01 + 2 * 8) * 12 * ell * H**2 / (iota * delta)) * size)

    def iota(delta, points):
        return 0.01 * delta / (H * 30 * points**2 * 4 * 9)

    share = 0.05 / (3 * 800_001**2)
    expected = {
        ("buckley/lemma-4", "reward", "printed"): (best_errors[0], 2 * independent(0.05)),
        ("buckley/lemma-4", "constraints", "printed"): (best_errors[1:3].max(), independent(0.025)),
        ("buckley/theorem-2", "reward", "printed"): (errors[0], 2 * dependent(0.05, iota(0.05, 8e5))),
        ("buckley/theorem-2", "constraints", "printed"): (errors[1:3].max(), dependent(0.025, iota(0.025, 8e5))),
        ("buckley/theorem-2", "reward", "corrected"): (errors[0], 2 * dependent(share, iota(share, 1))),
    }
    for key, pair in expected.items():
        assert sides(report, *key) == pytest.approx(pair, rel=1e-6)
    perturbed = row(report, "buckley/lemma-3", model="true")
    P, r, c, b, rho, gamma = report.optimum.model.to_arrays()
    noise = cmdp_lp.CMDP.from_arrays(P, report.run.empirical_model.to_arrays()[1] - r, c, b, rho, gamma)
    expected_bonus = cmdp_lp.evaluate(noise, perturbed.choices["π"]).value
    assert (perturbed.measured.high, perturbed.bound) == pytest.approx((expected_bonus, 0.01 * H))
    assert row(report, "buckley/lemma-5").bound == pytest.approx(iota(0.05, 800_001), rel=1e-9, abs=0)


def test_the_dual_regret_and_the_rounding_lemma(sampled):
    report, *_ = sampled
    used, arrays = report.run.details.parameters, report.run.empirical_model.to_arrays()
    _, means, priced = algorithm_1(*arrays, used.T, used.U, used.eta, used.eps1)
    margins, root = means[1:] - arrays[3], math.sqrt(2000)
    regret = priced / 2000 + 8 * np.maximum(-margins, 0).sum()
    bound = 2 * (H * root**3 * (1e-10 + 2e-5 * 8) / 16 + 8 * H * root) / 2000
    assert sides(report, "buckley/dual-regret", "regret / T") == pytest.approx((regret, bound))
    assert sides(report, "buckley/dual-regret", "counted gap") == pytest.approx(
        (report.empirical_optimum.value - means[0], priced / 2000)
    )
    eta = 8 / (H * root)
    theta = 1e-5 / (2 * eta)
    drift = eta * (H + theta) ** 2
    whole = 64 / (eta * 2000) + drift
    reference = cmdp_lp.solve(cmdp_lp.CMDP.from_arrays(*arrays[:3], arrays[3] + theta, *arrays[4:]))
    third = theta + (whole + 2 * theta * reference.multipliers.sum()) / (8 - reference.multipliers.max())
    expected = [
        (reference.value - means[0], drift),
        (-margins.min(), theta + (1.01 * H + whole) / 8),
        (-margins.min(), third),
    ]
    for part, pair in zip(("(i) gap", "(ii) violation", "(iii) violation"), expected):
        assert sides(report, "buckley/rounding-error", part) == pytest.approx(pair)


def test_the_decomposition_sums_to_the_gap_and_gives_the_lemmas_bounds(sampled):
    report, _, (true, empirical), (best, best_empirical) = sampled
    result = report.to_json()
    assert sum(term["measured"][0] for term in result["decomposition"]) == pytest.approx(result["gap"])
    base, ours, theirs = 2 * 0.01 * H + 0.02, true[0] - empirical[0], best[0] - best_empirical[0]
    prices = report.empirical_optimum.multipliers
    if report.run.settings.strict:
        printed, corrected = 0.12 * prices.min() + theirs + ours, 0.06 * prices.sum() + theirs - ours
        assert sides(report, "buckley/lemma-8", "(b) gap") == pytest.approx((result["gap"], base + printed))
        assert sides(report, "buckley/lemma-8", "(b) gap", "corrected")[1] == pytest.approx(base + corrected)
        assert row(report, "buckley/lemma-7", "‖λ*‖∞").bound == pytest.approx(
            2.02 * H / report.optimum.slater.value
        )
    else:
        assert sides(report, "buckley/lemma-6", "(b) gap") == pytest.approx(
            (result["gap"], base + abs(ours) + abs(theirs))
        )
        assert sides(report, "buckley/lemma-7", "‖λ*‖₁") == pytest.approx((prices.sum(), 2.02 * H / 0.04))


def test_lemma_1_is_tight_on_a_bandit():
    report = verify.verify(
        bandit([1, 0], [[0, 0.5]], [0.2]), known_model=True, parameters={"omega": 0, "U": 5, "shift": 0}
    )
    measured, bound = sides(report, "buckley/lemma-1")  # for every policy that misses the limit
    assert measured == pytest.approx(bound) and measured > 0


def test_the_iota_gap_is_the_lead_of_the_best_action():
    report = verify.verify(bandit([0.9, 0.2, 0.6], [[1, 1, 1]], [0.5]), parameters={"omega": 1e-9})
    assert row(report, "buckley/iota-gap").measured.low == pytest.approx(0.3)
    tied = verify.verify(bandit([0.9, 0.9], [[1, 1]], [0.5]), parameters={"omega": 1e-18, "N": 1})
    assert row(tied, "buckley/lemma-5").verdict == "undecided"  # floats can confirm a gap, but never refute one


@pytest.mark.parametrize(
    ("parameters", "setting", "name", "premise"),
    [
        ({"U": 0.5}, "relaxed", "buckley/theorem-1", "‖λ*‖∞ < U"),
        ({"U": 0.5}, "relaxed", "buckley/lemma-1", "‖λ*‖∞ < U"),
        ({"eta": 0.1}, "relaxed", "buckley/dual-regret", "η = U/(h√T)"),
        ({"N": 10}, "relaxed", "buckley/lemma-4", "N ≥ 4h·C′(δ/d)"),
        ({"N": 10}, "relaxed", "buckley/theorem-3", "N is the recipe's"),
        ({"N": 3}, "relaxed", "buckley/lemma-7", "dev_c ≤ ε′/2"),
        ({"N": 3}, "relaxed", "buckley/lemma-6", "dev_c(π̄)"),
        ({"T": 3}, "relaxed", "buckley/lemma-6", "optimisation error"),
        ({"shift": -0.01}, "relaxed", "buckley/lemma-6", "b′ − b"),
        ({"omega": 0, "N": 10}, "relaxed", "buckley/lemma-5", "ω > 0"),
        ({"N": 3}, "strict", "buckley/lemma-8", "dev_c(π"),
        ({"zeta": 4}, "strict", "buckley/theorem-4", "the ζ used"),
        ({"shift": 1.6}, "strict", "buckley/lemma-7", "Δ < ζ/2"),
        ({"shift": 4, "T": 100}, "strict", "buckley/theorem-1", "the empirical CMDP is feasible"),
        ({}, "relaxed", "liu/theorem-2.1.1", "one constraint"),
    ],
)
def test_a_failed_premise_is_named_and_is_never_a_pass(parameters, setting, name, premise):
    report = verify.verify(cmdp_lp.load("example:rover"), setting=setting, parameters=parameters, claims=[name])
    assert report.rows[0].verdict == "not-applicable" and premise in report.rows[0].failed_premise


def test_more_samples_and_a_lower_zeta_keep_the_guarantee():
    settings = {"setting": "strict", "recipe": "corrected", "claims": ["buckley/theorem-4"]}
    report = verify.verify(cmdp_lp.load("example:rover"), parameters={"N": 10**20, "zeta": 1}, **settings)
    assert [(each.variant, each.verdict) for each in report.rows] == [("corrected", "holds")] * 2


@pytest.mark.parametrize("setting", ["relaxed", "strict"])
def test_the_guarantee_is_in_the_users_units(setting):
    """Minimise a cost of up to 50, with at most so much of a signal that runs from −20 to 20."""
    model = bandit([50, 10], [[-20, 20]], [0], 0.5).with_problem(
        minimize="reward", constraints=["c1>=-99", "c1<=-8"]
    )
    report = verify.verify(model, setting=setting, epsilon=0.5)
    assert report.optimum.value == pytest.approx(68)
    gap, violation = report.rows[:2]
    assert gap.measured.high == pytest.approx(report.to_json()["run"]["true"]["value"][1] - 68, abs=1e-9)
    assert (gap.verdict, violation.verdict, report.outcome) == ("holds", "holds", "yes")
    assert not [each for each in report.rows if each.verdict == "violated" and not each.known_false]


@pytest.mark.parametrize(("limit", "setting"), [(1, "strict"), (1.5, "strict"), (1.5, "relaxed")])
def test_without_a_margin_no_guarantee_applies(limit, setting):
    report = verify.verify(bandit([1, 0], [[0, 1]], [limit]), setting=setting)
    assert report.outcome == "yes" and "no guarantee applies" in repr(report)
    assert {each.verdict for each in report.rows if each.claim.guarantee} == {"not-applicable"}


@pytest.mark.parametrize("setting", ["relaxed", "strict"])
def test_without_constraints(setting):
    report = verify.verify(bandit([0.2, 0.9], [], [], 0.5), setting=setting)
    assert report.rows[0].verdict == "holds" and report.to_json()["gap"] == pytest.approx(0, abs=1e-12)


def test_the_thesis_is_judged_with_its_own_constants():
    model = cmdp_lp.load("example:gridworld")
    report = verify.verify(model, recipe="thesis")
    thesis = {each.id: each.verdict for each in report.rows if each.id.startswith("liu/")}
    assert len(thesis) >= 15 and set(thesis.values()) == {"holds"}
    assert row(report, "buckley/theorem-3", "gap").verdict == "not-applicable"
    assert row(report, "liu/multiplier-bound").bound == pytest.approx(16 * 1.00125 / 0.1)
    assert row(report, "liu/multiplier-bound", variant="corrected").bound == pytest.approx(160 * 1.00125 / 0.3)


def test_a_truncated_run_is_undecided():
    model = bandit([1, 0], [[0, 0.05]], [0.02])  # the thesis's strict shift makes it infeasible
    settings = {"setting": "strict", "recipe": "thesis", "epsilon": 0.5, "known_model": True}
    report = verify.verify(model, **settings, parameters={"max_steps": 1})
    assert (report.run.accounting, report.outcome) == ("truncated", "undecided")


@pytest.mark.parametrize("seed", range(12))
def test_no_sound_claim_is_violated_on_random_models(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, d=1 + seed % 3, twist=[None, "ties", "duplicate", "missing"][seed % 4])
    settings = {"setting": ["relaxed", "strict"][seed % 2], "recipe": ["paper", "corrected"][seed // 6]}
    report = verify.verify(model, **settings, seed=seed, parameters={"max_steps": 50_000})
    assert report.outcome == "yes"
    assert [each.verdict for each in report.rows[:2]] == ["holds", "holds"]


def test_the_regret_of_a_long_stay_at_the_cap_keeps_its_digits():
    model = bandit([1, 0], [[0, 0.5]], [900], 0.999)  # infeasible, so that λ climbs to U and the period is 1
    report = verify.verify(model, epsilon=0.01, known_model=True, claims=["buckley/dual-regret"])
    assert 0 < report.rows[0].measured.high < 0.1


@pytest.mark.parametrize("offset", [1e8, 1e9, 1e11])
def test_an_offset_that_swamps_a_signals_span_refutes_nothing(offset):
    model = bandit([offset + 1, offset], [[offset, offset + 1]], [10 * offset + 7], 0.9)
    report = verify.verify(model, setting="strict", epsilon=0.01, known_model=True, parameters={"max_steps": 3000})
    assert report.outcome != "no"


def limits_of_premises(report, name):
    """{what a premise requires: the number that it allows}, for the claim's first row."""
    premises = next(each["premises"] for each in report.to_json()["claims"] if each["id"] == name)
    return {each["condition"]: pytest.approx(each["bound"]) for each in premises if each["bound"] is not None}


def test_the_premises_and_the_budgets(sampled):
    report, *_ = sampled
    budgets, zeta = [term["budget"] for term in report.to_json()["decomposition"]], report.optimum.slater.value
    if report.run.settings.strict:
        assert budgets == pytest.approx([0.02 * H, 0.02, 0.02, 0.02, 0.02])
        assert list(limits_of_premises(report, "buckley/lemma-8").values()) == [0.03, 0.01, 0.03, 0.02]
        assert list(limits_of_premises(report, "buckley/lemma-7").values())[2:] == [0, zeta / 2, zeta / 2 - 0.03]
    else:
        assert budgets == pytest.approx([0.02 * H, 0.025, 0, 0.02, 0.025])
        assert list(limits_of_premises(report, "buckley/lemma-6").values()) == [0.1, -0.04, 0.04, 0.04, 0.02]
        assert limits_of_premises(report, "buckley/lemma-7")["dev_c ≤ ε′/2"] == 0.02
    assert limits_of_premises(report, "buckley/lemma-4")["ω ≤ 1"] == 1
    risks = {each.id.removeprefix("buckley/"): each.risk for each in report.rows}
    expected = {"lemma-2": 0.02, "lemma-4": 0.05, "lemma-5": 0.005, "theorem-2": 0.01, "liu/lemma-2.3.3": 0.15}
    assert {name: risks[name] for name in expected} == pytest.approx(expected)


def test_lemmas_2_and_5(sampled):
    report, *_ = sampled
    P, (estimate, r, c, _, _, gamma) = report.optimum.model.to_arrays()[0], report.run.empirical_model.to_arrays()
    signals, states, exists = np.stack([r, *c]), np.identity(4), np.ones((4, 3), bool)

    def lead(prices):
        reward = r + np.tensordot(prices, c, 1)
        best = values_of(estimate, reward[None], gamma, states, greedy(estimate, reward, gamma, exists))[:, 0]
        return np.diff(np.sort(reward + gamma * estimate @ best))[:, -1].min()

    walk = report.run.details.walk
    leads = [lead(walk.net.multipliers(mark.point)) for mark in walk.history[::-2]]
    assert 24 < len(walk.history) <= 48
    assert row(report, "buckley/lemma-5").measured.low == pytest.approx(min(leads), abs=1e-11)
    assert row(report, "buckley/iota-gap").measured.low == pytest.approx(leads[0], abs=1e-11)
    reward = r + np.tensordot(report.optimum.multipliers, c, 1)
    true, estimated = (
        values_of(each, signals, gamma, states, greedy(estimate, reward, gamma, exists)) for each in (P, estimate)
    )
    size = 16 * reward.max() * 12 * (1 + math.log(H)) * H**2 / (row(report, "buckley/lemma-5").bound * 0.05)
    error = (abs(true - estimated).max(axis=0) / signals.max(axis=(1, 2))).max()
    assert sides(report, "buckley/lemma-2") == pytest.approx(
        (error, math.sqrt(72 * math.log(size) * H**3 / 10**7))
    )


def test_the_dual_regret_of_an_enclosed_run():
    """One step is executed, from λ = 0 with g = −0.3, and the other n are bounded."""
    parameters = {"T": 10_000, "U": 4, "eps1": "0.0008", "omega": 0, "shift": 0, "max_steps": 1}
    report = verify.verify(bandit([1, 0], [[0, 1]], [0.3]), known_model=True, parameters=parameters)
    n, eta, theta, tail = 9999, 0.04, 0.01, report.run.details.tail.values
    high = 4 * 0.3 + (4 - 0.012) ** 2 / (2 * eta) + n * (eta * 0.71**2 / 2 + theta * 4)
    low = n * (0.69 - tail[0].high) + 4 * max(0.3 - n * (tail[1].high - 0.3), 0)
    assert row(report, "buckley/dual-regret", "regret / T").measured.to_json() == pytest.approx(
        [low / 1e4, high / 1e4]
    )


def test_lemma_9_with_two_priced_constraints():
    model = bandit([1, 0, 0], [[0, 1, 0], [0, 0, 0.25]], [0.2, 0.1])  # λ* = (1, 4)
    report = verify.verify(model, "plug-in", known_model=True, parameters={"omega": 0, "shift": -0.03})
    assert sides(report, "buckley/lemma-9") == pytest.approx((0.3, 0.12))
    assert sides(report, "buckley/lemma-9", variant="corrected") == pytest.approx((0.3, 0.3))


def test_an_enclosed_mixtures_errors_contain_the_counted_ones():
    model, parameters = random_model(np.random.default_rng(5), d=2), {"N": 100, "T": 50_000, "omega": 0.05}
    counted, enclosed = (
        verify.verify(model, parameters=parameters | {"eps1": 1e-9, "max_steps": steps}, claims=[]).to_json()
        for steps in (10**6, 10)
    )
    assert (counted["run"]["accounting"], enclosed["run"]["accounting"]) == ("exact", "enclosed")
    for point, interval in zip(counted["decomposition"], enclosed["decomposition"], strict=True):
        assert interval["measured"][0] - 1e-9 <= point["measured"][0] <= interval["measured"][1] + 1e-9
    assert enclosed["decomposition"][-1]["measured"][0] < 0 < enclosed["decomposition"][-1]["measured"][1]


def test_the_tolerances_are_small(sampled):
    rows = [row for row in sampled[0].rows if row.id != "model-based/update-rule"]  # it allows ε₁/2 and ω/2
    assert all(each.tolerance <= 1e-7 * max(1, each.bound) for each in rows if each.measured)
