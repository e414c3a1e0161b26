"""Both sides of each claim, against closed forms and against plain linear algebra."""

import math

import numpy as np
import pytest
from models import bandit, random_model
from plain_loop import algorithm_1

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
    assert (gap.bound, violation.bound) == (0.1, 0 if report.run.goal.strict else 0.1)
    assert gap.risk == pytest.approx(0.2 if report.run.goal.strict else 0.15)
    assert gap.verdict == "not-applicable" and "T is the recipe's" in gap.failed_premise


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
    assert sides(report, "buckley/lemma-3", model="true") == pytest.approx((true[0] - true[3], 0.01 * H))
    assert row(report, "buckley/lemma-5").bound == pytest.approx(iota(0.05, 800_001), rel=1e-9, abs=0)


def test_the_dual_regret_and_the_rounding_lemma(sampled):
    report, *_ = sampled
    used, arrays = report.run.trace.parameters, report.run.empirical_model.to_arrays()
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
    if report.run.goal.strict:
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
    assert row(report, "buckley/lemma-1").ratio == pytest.approx(1)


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
        ({"N": 10}, "relaxed", "buckley/lemma-4", "C′(δ/d) ≤ N"),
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
